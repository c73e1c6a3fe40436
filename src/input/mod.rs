//! The files that commands take: profiles of every kind, class files, cost files, and source.

mod merge;
mod settings;
mod sizes;
mod sources;

pub use merge::merge;
pub use settings::{builtin_class_file, builtin_classes, read_classes, read_costs};
pub use sizes::Sizes;
pub use sources::{project_path, read_sources};

use crate::import::{dyncount, pystats};
use crate::legacy::{FileError, Profile};
use anyhow::{Context, Result, anyhow, bail, ensure};
use std::io::Read;
use std::path::{Path, PathBuf};

/// A profile of 500,000 sites takes 10 MB.
const LARGEST_INPUT_MB: u64 = 1000;

/// What `--format json` writes, which is easily taken for a profile.
#[derive(serde::Deserialize)]
struct JsonReport {
    #[serde(rename = "tables")]
    _tables: serde::de::IgnoredAny,
}

/// Reads a profile, a pystats dump, a folder of dumps, a pystats JSON file or a dyncount table.
pub fn load(path: &Path) -> Result<Profile> {
    if path.is_dir() {
        return pystats::read(path);
    }
    let bytes = read(path, LARGEST_INPUT_MB)?;
    if Profile::recognises(&bytes) {
        return Profile::parse(&bytes).map_err(|problem| FileError { path: path.into(), problem }.into());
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

/// The contents of a file, or of a pipe, of at most `limit_mb`.
fn read(path: &Path, limit_mb: u64) -> Result<Vec<u8>> {
    let limit = limit_mb * 1_000_000;
    let within_limit = || {
        let file = std::fs::File::open(path)?;
        let size = file.metadata()?.len();
        let mut bytes = Vec::new();
        if size <= limit {
            bytes.reserve(size as usize);
            file.take(limit + 1).read_to_end(&mut bytes)?;
        }
        std::io::Result::Ok((size.max(bytes.len() as u64) <= limit).then_some(bytes))
    };
    let bytes = within_limit().with_context(|| format!("cannot read {}", path.display()))?;
    bytes.with_context(|| {
        format!("{} is over the limit of {limit_mb} MB; is it the right file?", path.display())
    })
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
