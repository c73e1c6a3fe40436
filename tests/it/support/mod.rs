//! The pinned runtimes, and a scratch folder to run opcost in.

use opcost::profile::Profile;
use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::sync::LazyLock;

/// Where `tools/install-runtimes` puts what the tests run. The first use installs whatever is missing.
pub static RUNTIMES: LazyLock<PathBuf> = LazyLock::new(|| {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let cache = || variable("XDG_CACHE_HOME").unwrap_or_else(|| variable("HOME").unwrap().join(".cache"));
    let folder = variable("OPCOST_RUNTIMES").unwrap_or_else(|| cache().join("opcost-dev"));
    let status = Command::new(repository("tools/install-runtimes")).env("OPCOST_RUNTIMES", &folder).status();
    assert!(status.unwrap().success(), "tools/install-runtimes failed");
    folder
});

/// Every supported CPython, by the names that [`python`] takes.
pub const PYTHONS: [&str; 6] = ["3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"];
/// Those that have the JIT.
pub const JIT_PYTHONS: [&str; 3] = ["3.13", "3.14", "3.15"];

/// The path of one of [`PYTHONS`], or of `3.15.0`.
pub fn python(name: &str) -> String {
    let pinned = RUNTIMES.join(name).join("bin/python3");
    if name == "3.11" { "/usr/bin/python3".into() } else { pinned.to_str().unwrap().into() }
}

/// The paths of Debian's SBCL 2.2.9 and conda-forge's 2.6.5.
pub fn sbcls() -> [String; 2] {
    ["/usr/bin/sbcl".into(), RUNTIMES.join("sbcl/bin/sbcl").to_str().unwrap().into()]
}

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
        let packages = std::env::join_paths([repository("python"), RUNTIMES.join("packages")]).unwrap();
        command
            .env("PYTHONPATH", packages)
            .env("XDG_CACHE_HOME", Path::new(env!("CARGO_TARGET_TMPDIR")).join("cache"));
        command.current_dir(self.0.path());
        command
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
