//! The pinned runtimes, and a scratch folder to run opcost in.

mod counts;
#[allow(dead_code, reason = "the tests and the benchmarks each use a part")]
mod runtimes;

#[allow(unused_imports, reason = "the benchmarks do not use these")]
pub use counts::{Counts, Sums};
pub use runtimes::*;

use opcost::profile::Profile;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};

/// A path in this repository.
pub fn repository(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

pub fn text(bytes: &[u8]) -> String {
    String::from_utf8_lossy(bytes).into_owned()
}

/// A temporary working folder.
pub struct Scratch(tempfile::TempDir);

impl Scratch {
    pub fn new() -> Self {
        Self(tempfile::tempdir().unwrap())
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn write(&self, name: &str, contents: &str) -> &Self {
        std::fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        std::fs::write(self.path(name), contents).unwrap();
        self
    }

    /// A command that runs here, with no variable that would sway a runtime. It can import `opcost` and pytest.
    pub fn command(&self, program: impl AsRef<std::ffi::OsStr>) -> Command {
        let mut command = Command::new(program);
        let swaying =
            std::env::vars().filter(|(name, _)| name.starts_with("PYTHON") || name.starts_with("RUST_"));
        swaying.for_each(|(name, _)| _ = command.env_remove(name));
        let packages = std::env::join_paths([repository("python"), installed("packages")]).unwrap();
        command
            .env("PYTHONPATH", packages)
            .env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.current_dir(self.0.path());
        command
    }

    /// Runs the C compiler here.
    pub fn compile(&self, arguments: &[&str]) -> &Self {
        let output = self.command("cc").args(arguments).output().unwrap();
        assert!(output.status.success(), "{}", text(&output.stderr));
        self
    }

    /// `opcost` with these arguments, to run here.
    pub fn opcost(&self, arguments: &[&str]) -> Command {
        let mut command = self.command(env!("CARGO_BIN_EXE_opcost"));
        command.args(arguments);
        command
    }

    /// Runs `opcost run -q FLAGS -- COMMAND`, and returns its output and the profile that it must have written.
    pub fn record(&self, flags: &[&str], command: &[&str]) -> (Output, Profile) {
        let _ = std::fs::remove_file(self.path("opcost.json"));
        let output = self.opcost(&["run", "-q"]).args(flags).arg("--").args(command).output().unwrap();
        let profile = Profile::read(self.path("opcost.json"));
        let profile =
            profile.unwrap_or_else(|error| panic!("{command:?}: {error}\n{}", text(&output.stderr)));
        (output, profile)
    }
}
