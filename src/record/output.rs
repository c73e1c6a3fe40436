//! Where a run's profile goes.

use crate::profile::Profile;
use anyhow::{Context, Result, ensure};
use std::io::Read;
use std::path::{Path, PathBuf};

/// A file that was found to be writable before the run.
pub struct Destination {
    path: PathBuf,
    /// Where the profile that is there now goes.
    previous: Option<PathBuf>,
}

impl Destination {
    /// Checks that a profile can be written to `path`, and would replace nothing but a profile.
    pub fn check(path: &Path, previous: Option<&Path>) -> Result<Self> {
        let remedy = || format!("cannot write {}; choose another file with -o", path.display());
        let found = path.metadata().ok();
        ensure!(
            !path.is_dir() && !path.as_os_str().as_encoded_bytes().ends_with(b"/"),
            "{}: it is a folder",
            remedy()
        );
        ensure!(may_replace(path).with_context(remedy)?, "{}: it exists and is not a profile", remedy());
        if let Some(previous) = previous.filter(|_| path.is_file()) {
            ensure!(
                !previous.is_dir() && may_replace(previous).with_context(|| keeping_remedy(previous))?,
                "{}: it exists and is not a profile",
                keeping_remedy(previous)
            );
        }
        if found.is_some() {
            rustix::fs::access(path, rustix::fs::Access::WRITE_OK).with_context(remedy)?;
        }
        if found.is_none_or(|found| found.is_file()) {
            tempfile::tempfile_in(folder_of(&path.canonicalize().unwrap_or(path.into())))
                .with_context(remedy)?;
        }
        Ok(Self { path: path.into(), previous: previous.map(Into::into) })
    }

    /// The file.
    pub fn path(&self) -> &Path {
        &self.path
    }

    /// Writes the profile. If that fails, the files are as they were.
    pub fn save(&self, profile: &Profile) -> Result<()> {
        let Some(previous) = &self.previous else { return Ok(profile.write(&self.path)?) };
        // Runs that end at once in one folder take turns, so that both profiles are kept.
        let folder = std::fs::File::open(folder_of(&self.path));
        let _ = folder.as_ref().map(std::fs::File::lock);
        let kept = self.path.canonicalize().ok().filter(|path| path.is_file()).map(|current| {
            let link = |name: &Path| {
                std::fs::hard_link(&current, name).or_else(|_| std::fs::copy(&current, name).map(drop))
            };
            tempfile::Builder::new().make_in(folder_of(previous), link)
        });
        let remedy = || keeping_remedy(previous);
        let kept = kept.transpose().with_context(remedy)?;
        profile.write(&self.path)?;
        kept.into_iter()
            .try_for_each(|kept| kept.persist(previous).map_err(|failure| failure.error))
            .with_context(remedy)
    }
}

fn keeping_remedy(previous: &Path) -> String {
    format!("cannot keep the last profile as {}; choose another file with -o", previous.display())
}

/// Whether nothing but a profile would be lost.
fn may_replace(path: &Path) -> std::io::Result<bool> {
    let mut start = Vec::new();
    if path.is_file() {
        std::fs::File::open(path)?.take(4096).read_to_end(&mut start)?;
    }
    Ok(start.is_empty() || Profile::recognises(&start))
}

fn folder_of(file: &Path) -> &Path {
    file.parent().filter(|parent| !parent.as_os_str().is_empty()).unwrap_or(Path::new("."))
}
