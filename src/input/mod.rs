//! The files that commands take: profiles of every kind, class files, cost files, and source.

mod merge;
mod settings;
mod sizes;
mod sources;

pub use merge::{merge, merge_with};
pub use settings::{builtin_class_file, builtin_classes, read_classes, read_costs};
pub use sizes::Sizes;
pub use sources::{attach_sources, project_path};

use crate::import::{dyncount, pystats};
use crate::profile::{Breakdowns, FileError, Profile};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

const MB: u64 = 1_000_000;
/// A profile of 500,000 sites takes under 10 MB.
const LARGEST_INPUT_MB: u64 = 1000;
/// How each kind of compressed file starts, and what unpacks it.
const COMPRESSED: [(&[u8], &str); 5] = [
    (b"\x1f\x8b", "gunzip"),
    (b"\x28\xb5\x2f\xfd", "unzstd"),
    (b"\xfd7zXZ", "unxz"),
    (b"BZh", "bunzip2"),
    (b"PK\x03\x04", "unzip"),
];

/// What `--format json` writes, which is easily taken for a profile.
#[derive(serde::Deserialize)]
struct JsonReport {
    #[serde(rename = "tables")]
    _tables: serde::de::IgnoredAny,
}

/// Reads a profile, a pystats dump, a folder of dumps, a pystats JSON file or a dyncount table.
pub fn load(path: &Path) -> Result<Profile> {
    load_with(path, Breakdowns::ALL)
}

/// Like [`load`], but a profile may lack the breakdowns that are not `wanted`.
pub fn load_with(path: &Path, wanted: Breakdowns) -> Result<Profile> {
    if path.is_dir() {
        return pystats::read(path);
    }
    let in_file = |problem| FileError { path: path.into(), problem }.into();
    let mut file = open(path, LARGEST_INPUT_MB)?;
    if file.fill_buf().is_ok_and(|start| start.starts_with(b"{") && Profile::recognises(start)) {
        return Profile::read_from(file.take(LARGEST_INPUT_MB * MB), wanted).map_err(in_file);
    }
    let bytes = read_rest(file, path, LARGEST_INPUT_MB)?;
    if let Some((_, tool)) = COMPRESSED.iter().find(|(start, _)| bytes.starts_with(start)) {
        bail!("{} is compressed; unpack it with `{tool}` first", path.display());
    }
    if Profile::recognises(&bytes) {
        return Profile::read_from(&bytes[..], wanted).map_err(in_file);
    }
    if bytes.trim_ascii().is_empty() {
        bail!("{}: the file is empty; `opcost run -- COMMAND` records a profile", path.display());
    }
    if serde_json::from_slice::<JsonReport>(&bytes).is_ok() {
        bail!("{} is a report, not a profile; give the file that `opcost run` wrote", path.display());
    }
    if dyncount::recognises(&bytes) {
        return dyncount::read(path, &bytes);
    }
    let stats = pystats::parse(path, &bytes, &pystats::Naming::Detected);
    stats.and_then(|stats| stats.to_profile()).map_err(|error| {
        anyhow!("{error:#}\nIt was read as pystats because it is not an opcost profile or a dyncount table.")
    })
}

/// Opens a file of at most `limit_mb`, or a pipe.
fn open(path: &Path, limit_mb: u64) -> Result<BufReader<File>> {
    let file = File::open(path).with_context(|| format!("cannot read {}", path.display()))?;
    require_size(file.metadata()?.len(), path, limit_mb)?;
    Ok(BufReader::with_capacity(1 << 16, file))
}

fn read_rest(file: impl Read, path: &Path, limit_mb: u64) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let size = file.take(limit_mb * MB + 1).read_to_end(&mut bytes);
    require_size(size.with_context(|| format!("cannot read {}", path.display()))? as u64, path, limit_mb)?;
    Ok(bytes)
}

fn require_size(size: u64, path: &Path, limit_mb: u64) -> Result<()> {
    let path = path.display();
    ensure!(size <= limit_mb * MB, "{path} is over the limit of {limit_mb} MB; is it the right file?");
    Ok(())
}

/// Refuses an output that would replace an input.
pub fn protect<'a>(inputs: impl IntoIterator<Item = &'a PathBuf>, output: Option<&Path>) -> Result<()> {
    let Some(output) = output else { return Ok(()) };
    let real = output.canonicalize().or_else(|_| std::path::absolute(output))?;
    let mut inputs = inputs.into_iter().filter_map(|input| input.canonicalize().ok());
    ensure!(
        !inputs.any(|input| pystats::is_read_from(&input, &real)),
        "{} is an input; write to another file",
        output.display()
    );
    Ok(())
}
