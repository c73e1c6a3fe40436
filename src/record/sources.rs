//! Makes source paths relative to the project, so that two checkouts compare, and notes what the files held.

use crate::profile::Recording;
use std::collections::HashMap;
use std::path::{Path, PathBuf};

/// The top of the Git work tree that holds `folder`, or else `folder` itself.
pub fn project_root(folder: &Path) -> PathBuf {
    folder.ancestors().find(|ancestor| ancestor.join(".git").exists()).unwrap_or(folder).into()
}

struct SettledFile {
    /// Its name in the profile.
    name: String,
    digest: Option<String>,
}

pub fn settle(recording: &mut Recording, root: &Path) {
    let mut sources = HashMap::new();
    recording
        .rename_files(|file| sources.entry(file.to_owned()).or_insert_with(|| find(file, root)).name.clone());
    for SettledFile { name, digest } in sources.into_values() {
        if let Some(digest) = digest {
            recording.add_source(name, digest);
        }
    }
}

/// Runtimes give files' absolute paths. Any other name is a label, such as `<string>`.
fn find(file: &str, root: &Path) -> SettledFile {
    let path = Some(PathBuf::from(file)).filter(|path| path.is_absolute());
    let found = path.as_ref().and_then(|path| path.canonicalize().ok()).filter(|path| path.is_file());
    let contents = found.as_ref().and_then(|path| std::fs::read(path).ok());
    // A link out of the project keeps the name that it has inside.
    let inside = found.iter().chain(&path).find_map(|path| path.strip_prefix(root).ok());
    SettledFile {
        name: inside.or(found.as_deref()).map_or(file.into(), |path| path.to_string_lossy().into_owned()),
        digest: contents.map(|bytes| format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&bytes))),
    }
}
