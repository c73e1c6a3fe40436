//! A folder that no other user can read or write, for what is cached between runs.

use std::cell::OnceCell;
use std::fs::DirBuilder;
use std::io;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub(crate) struct PrivateFolder {
    lasting: Option<PathBuf>,
    temporary: OnceCell<TempDir>,
}

impl PrivateFolder {
    pub fn new() -> Self {
        let absolute = |name| std::env::var_os(name).map(PathBuf::from).filter(|path| path.is_absolute());
        let cache = absolute("XDG_CACHE_HOME").or_else(|| Some(absolute("HOME")?.join(".cache")));
        Self { lasting: cache.and_then(|cache| claim(&cache.join("opcost"))), temporary: OnceCell::new() }
    }

    /// The user's cache folder for opcost, if there is one that is writable and theirs alone.
    pub fn lasting(&self) -> Option<&Path> {
        self.lasting.as_deref()
    }

    /// That folder, or else one that is removed when the run ends.
    pub fn any(&self) -> io::Result<&Path> {
        if let Some(folder) = self.lasting().or(self.temporary.get().map(TempDir::path)) {
            return Ok(folder);
        }
        let folder = tempfile::Builder::new()
            .prefix("opcost-")
            .permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700))
            .tempdir()?;
        Ok(self.temporary.get_or_init(|| folder).path())
    }
}

/// Code is loaded from the folder, so nobody else may be able to write to it, or to swap it or a folder above it.
fn claim(folder: &Path) -> Option<PathBuf> {
    const STICKY: u32 = 0o1000;
    let user = rustix::process::geteuid().as_raw();
    let is_safe = |path: &Path| {
        path.metadata().is_ok_and(|found| {
            let own_group = found.gid() == rustix::process::getegid().as_raw() && found.gid() == found.uid();
            let others_write = found.mode() & if own_group { 0o002 } else { 0o022 } != 0;
            [0, user].contains(&found.uid()) && (!others_write || found.mode() & STICKY != 0)
        })
    };
    // Under `sudo`, nothing is made in another user's home.
    let existing = folder.ancestors().find_map(|path| path.canonicalize().ok())?;
    existing.ancestors().all(is_safe).then_some(())?;
    DirBuilder::new().recursive(true).mode(0o700).create(folder).ok()?;
    let (folder, found) = (folder.canonicalize().ok()?, folder.metadata().ok()?);
    let writable = rustix::fs::access(&folder, rustix::fs::Access::WRITE_OK).is_ok();
    (writable && found.uid() == user && found.mode() & 0o077 == 0 && folder.ancestors().all(is_safe))
        .then_some(folder)
}
