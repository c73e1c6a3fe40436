//! The dumps of a `--enable-pystats` CPython, and their JSON summaries.

mod choice;
mod dump;
mod file;
mod folder;
mod keys;
mod names;
mod raw;
mod recording;
mod release;
mod sizes;
mod source_tree;
mod stats;
mod summary;

pub use choice::Naming;
pub use keys::base_uop;
pub(crate) use keys::{some_of, split_key};
pub use names::BuildNames;
pub use release::{Release, versions};
pub use sizes::apply_sizes;
pub use source_tree::SourceTree;
pub use stats::{OpStats, Stats};

use crate::profile::Profile;
use anyhow::Context;
use file::{read_file, without_bom};
use std::path::Path;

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
        let mut totals = dump::DumpSum::default();
        totals.add_dump(path, text)?;
        totals.finish()
    };
    Stats::new(raw, naming).with_context(place)
}

/// Whether reading `input` takes counts from `file`. Both paths are canonical.
pub fn is_read_from(input: &Path, file: &Path) -> bool {
    input == file || file.parent() == Some(input) && folder::is_dump(file).unwrap_or(true)
}
