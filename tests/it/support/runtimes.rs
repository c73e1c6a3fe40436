//! The programs that the tests run. `tools/install-runtimes` installs each at its first use.

use super::repository;
use std::collections::BTreeSet;
use std::path::PathBuf;
use std::process::Command;
use std::sync::{LazyLock, Mutex, PoisonError};

/// Every supported CPython, by the names that [`python`] takes.
pub const PYTHONS: [&str; 6] = ["3.11", "3.12", "3.13", "3.14", "3.14t", "3.15"];
/// Those that have the JIT.
pub const JIT_PYTHONS: [&str; 3] = ["3.13", "3.14", "3.15"];

/// Debian 12's stripped 3.11, which has CPython's test suite. A test that names it is `#[ignore]`d, for `.ci/run`.
pub const DEBIAN_PYTHON: &str = "/usr/bin/python3";
const DEBIAN_SBCL: &str = "/usr/bin/sbcl";

static RUNTIMES: LazyLock<PathBuf> = LazyLock::new(|| {
    let variable = |name| std::env::var_os(name).map(PathBuf::from);
    let cache = || variable("XDG_CACHE_HOME").unwrap_or_else(|| variable("HOME").unwrap().join(".cache"));
    std::path::absolute(variable("OPCOST_RUNTIMES").unwrap_or_else(|| cache().join("opcost-dev"))).unwrap()
});

/// The folder of something that `tools/pins` names.
pub fn installed(name: &str) -> PathBuf {
    static CHECKED: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut checked = CHECKED.lock().unwrap_or_else(PoisonError::into_inner);
    if !checked.contains(name) {
        let mut install = Command::new(repository("tools/install-runtimes"));
        let status = install.arg(name).env("OPCOST_RUNTIMES", &*RUNTIMES).status().unwrap();
        assert!(status.success(), "tools/install-runtimes {name} failed");
        checked.insert(name.into());
    }
    RUNTIMES.join(name)
}

fn program(name: &str, program: &str) -> String {
    installed(name).join("bin").join(program).to_str().unwrap().into()
}

/// Whether Debian's builds stand in for the oldest CPython and SBCL, as in the second pass of `.ci/run`.
fn uses_debian() -> bool {
    std::env::var_os("OPCOST_TEST_DEBIAN").is_some()
}

/// The path of one of [`PYTHONS`], or of `3.13.2t` or `3.15.0`.
pub fn python(name: &str) -> String {
    if name == "3.11" && uses_debian() { DEBIAN_PYTHON.into() } else { program(name, "python3") }
}

/// The path of a 3.14 that can import numpy, greenlet, gevent, numba and cffi.
pub fn python_with_extensions() -> String {
    program("extensions", "python3")
}

/// The paths of SBCL 2.2 and 2.6.5.
pub fn sbcls() -> [String; 2] {
    let oldest = if uses_debian() { DEBIAN_SBCL.into() } else { program("sbcl-2.2", "sbcl") };
    [oldest, program("sbcl", "sbcl")]
}

/// The folder of glibc 2.17's libraries, and the path of patchelf.
pub fn old_glibc() -> (PathBuf, String) {
    (installed("glibc-2.17").join("x86_64-conda-linux-gnu/sysroot/lib64"), program("glibc-2.17", "patchelf"))
}

/// The path of Valgrind.
pub fn valgrind() -> String {
    program("valgrind", "valgrind")
}

/// Valgrind's reader of callgrind files, which is a Perl script.
pub fn callgrind_annotate() -> Command {
    let mut command = Command::new(program("valgrind", "perl"));
    command.arg(program("valgrind", "callgrind_annotate"));
    command
}

/// The path of a C++ compiler. For C there is `cc`, which Rust needs too.
pub fn cxx() -> String {
    program("c++", "g++")
}
