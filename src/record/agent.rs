//! Puts the embedded agent where the loader can find it.

use super::procfs;
use crate::profile::write_atomically;
use crate::runtime::PrivateFolder;
use rustix::fs::{MemfdFlags, StatVfsMountFlags, memfd_create, statvfs};
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::AsRawFd;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

static LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/agent.so"));
/// Begins the agent's file name in every release.
pub const NAME: &str = "opcost-agent";

pub struct Agent {
    /// A path that `LD_PRELOAD` can hold.
    pub path: PathBuf,
    _in_memory: Option<File>,
}

impl Agent {
    /// The cache is best, since the file is still there for a daemon that outlives the run.
    pub fn install(folder: &PrivateFolder) -> io::Result<Self> {
        if let Some(path) = folder.lasting().and_then(cached) {
            return Ok(Self { path, _in_memory: None });
        }
        let mut file = File::from(memfd_create(NAME, MemfdFlags::CLOEXEC)?);
        file.write_all(LIBRARY)?;
        // Slashes pad it, since the length of the environment moves the stack and changes the work of reading it.
        let path = format!("{:/<16}/fd/{:/>10}", procfs::own_folder().display(), file.as_raw_fd()).into();
        Ok(Self { path, _in_memory: Some(file) })
    }
}

fn cached(folder: &Path) -> Option<PathBuf> {
    let loadable = !statvfs(folder).ok()?.f_flag.contains(StatVfsMountFlags::NOEXEC);
    if !loadable || folder.as_os_str().as_bytes().iter().any(|byte| b" :$".contains(byte)) {
        return None;
    }
    let path = folder.join(format!("{NAME}-{:016x}.so", xxhash_rust::xxh3::xxh3_64(LIBRARY)));
    let is_whole = || std::fs::read(&path).is_ok_and(|bytes| bytes == LIBRARY);
    if !is_whole() {
        // Processes tell the agent by its inode, so of two runs that race to write it, the second must lose.
        let draft = tempfile::NamedTempFile::new_in(folder).ok()?;
        draft.as_file().write_all(LIBRARY).ok()?;
        if draft.persist_noclobber(&path).is_err() && !is_whole() {
            write_atomically(&path, 0o600, |out| out.write_all(LIBRARY)).ok()?;
        }
    }
    Some(path)
}
