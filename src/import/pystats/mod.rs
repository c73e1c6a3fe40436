//! The dumps of a `--enable-pystats` CPython, and their JSON summaries.

use crate::profile::Profile;
use std::path::Path;

/// Reads a dump, a folder of dumps or a JSON summary.
pub fn read(_path: &Path) -> anyhow::Result<Profile> {
    unimplemented!()
}
