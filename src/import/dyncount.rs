//! The table files of SBCL's `dyncount.lisp`.

use crate::profile::Profile;
use std::path::Path;

/// Whether `bytes` look like a dyncount table.
pub fn recognises(_bytes: &[u8]) -> bool {
    false
}

/// Reads the table in `bytes`, which came from `path`.
pub fn read(_path: &Path, _bytes: &[u8]) -> anyhow::Result<Profile> {
    unimplemented!()
}
