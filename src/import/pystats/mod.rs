//! The dumps of a `--enable-pystats` CPython, and their JSON summaries.

mod choice;
mod dump;
mod folder;
mod names;
mod recording;
mod release;
mod sizes;
mod source_tree;
mod stats;
mod summary;

pub use names::Names;
pub use release::{Release, versions};
pub use sizes::apply_sizes;
pub use source_tree::SourceTree;
pub(crate) use stats::split_key;
pub use stats::{OpStats, Stats, base_uop};

use crate::legacy::Profile;
use anyhow::{Context, ensure};
use indexmap::IndexMap;
use std::fs::File;
use std::io::Read;
use std::path::Path;

/// The largest file that is read. A dump has about 100 KB, and a summary of thousands under 1 MB.
const MAX_FILE_BYTES: u64 = 64 << 20;

/// Where the names of opcodes and failure kinds come from.
#[derive(Clone, Debug, Default)]
pub enum Naming {
    /// The input's own tables, or else those of the version that its keys show.
    #[default]
    Detected,
    /// The tables of one of [`versions`].
    Version(String),
    /// The source of the build.
    Source(SourceTree),
}

/// The keys and values of one input, before anything is named.
#[derive(Debug, Default)]
struct Raw {
    counters: IndexMap<String, i128>,
    files: Option<i128>,
    embedded: summary::Embedded,
    notes: Vec<String>,
    warnings: Vec<String>,
}

/// Reads a dump, a folder of dumps or a JSON summary as a profile.
pub fn read(path: &Path) -> anyhow::Result<Profile> {
    load(path, &Naming::Detected)?.to_profile().with_context(|| path.display().to_string())
}

/// Reads a dump, a folder of dumps or a JSON summary, with every counter in it.
pub fn load(path: &Path, naming: &Naming) -> anyhow::Result<Stats> {
    if path.is_dir() {
        return Stats::new(folder::read(path)?, naming).with_context(|| path.display().to_string());
    }
    let mut bytes = Vec::new();
    read_file(path, &mut bytes)?;
    parse(path, &bytes, naming)
}

/// Reads the dump or JSON summary in `bytes`, which came from `path`.
pub fn parse(path: &Path, bytes: &[u8], naming: &Naming) -> anyhow::Result<Stats> {
    let place = || path.display().to_string();
    let text = without_bom(bytes);
    let raw = if text.trim_ascii_start().starts_with(b"{") {
        summary::read(text).with_context(place)?
    } else {
        let mut totals = dump::Totals::default();
        totals.add_dump(path, text)?;
        totals.finish()
    };
    Stats::new(raw, naming).with_context(place)
}

/// Whether reading `input` takes counts from `file`. Both paths are canonical.
pub fn is_read_from(input: &Path, file: &Path) -> bool {
    input == file || file.parent() == Some(input) && folder::is_dump(file).unwrap_or(true)
}

/// Replaces the contents of `bytes` with those of the file.
fn read_file(path: &Path, bytes: &mut Vec<u8>) -> anyhow::Result<()> {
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

fn without_bom(bytes: &[u8]) -> &[u8] {
    bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)
}

/// The first few of `names`, for a message.
pub(crate) fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let shown = names.iter().take(SHOWN).map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
