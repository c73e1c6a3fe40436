//! Writing a file whole or not at all.

use std::io::{self, Write};
use std::path::Path;

/// Replaces the file at `path` with what `fill` writes, or leaves it as it was.
///
/// A new file gets the Unix `mode`, less the umask, and an old one keeps its permissions. Links are
/// followed, and a device or pipe is written in place.
pub fn write_atomically(
    path: &Path,
    mode: u32,
    fill: impl FnOnce(&mut dyn Write) -> io::Result<()>,
) -> io::Result<()> {
    let old = std::fs::metadata(path).ok();
    // These may lead to a log that the shell has opened, which must be added to and not replaced.
    let is_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name));
    if is_descriptor || old.as_ref().is_some_and(|old| !old.is_file()) {
        return fill(&mut std::fs::OpenOptions::new().append(true).open(path)?);
    }
    let path = std::fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(mode));
    // The library's message names the temporary file, which means nothing to the user.
    let mut file = builder
        .prefix(".opcost-")
        .tempfile_in(path.parent().unwrap_or(&path))
        .map_err(|error| io::Error::from(error.kind()))?;
    fill(file.as_file_mut())?;
    if let Some(old) = old {
        file.as_file().set_permissions(old.permissions())?;
    }
    file.persist(path)?;
    Ok(())
}
