//! One file's bytes.

use anyhow::{Context, ensure};
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The largest file that is read. A dump has about 100 KB, and a summary of thousands under 1 MB.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// Replaces the contents of `bytes` with those of the file.
pub(super) fn read_file(path: &Path, bytes: &mut Vec<u8>) -> anyhow::Result<()> {
    bytes.clear();
    File::open(path)
        .and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(bytes))
        .with_context(|| format!("cannot read {}", path.display()))?;
    ensure!(
        bytes.len() as u64 <= MAX_FILE_BYTES,
        "{} is over the limit of {} MiB for a pystats file; give many dumps as a folder",
        path.display(),
        MAX_FILE_BYTES >> 20
    );
    Ok(())
}

pub(super) fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}
