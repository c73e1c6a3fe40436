//! Reads from `/proc` what a CPython process is, and what it was started with.

use super::conditions::Conditions;
use super::inspect::{Installation, is_interpreter_name};
use crate::native::file_at;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

/// What an interpreter may need to start.
const NEEDED_VARIABLES: [&str; 2] = ["LD_LIBRARY_PATH", "PYTHONHOME"];

/// `evaluator` is an address in its evaluation loop. `run_seed` is for a process that has no seed of its own.
pub fn examine(proc: &Path, evaluator: u64, run_seed: Option<u32>) -> (Installation, Conditions) {
    let [words, entries] =
        ["cmdline", "environ"].map(|name| std::fs::read(proc.join(name)).unwrap_or_default());
    let variables = entries.split(|&byte| byte == 0).filter_map(|entry| {
        let (name, value) = entry.split_at(entry.iter().position(|&byte| byte == b'=')?);
        Some((str::from_utf8(name).ok()?, OsStr::from_bytes(&value[1..])))
    });
    let mut words = words.split(|&byte| byte == 0).map(|word| String::from_utf8_lossy(word).into_owned());
    let mut executable = proc.join("exe").read_link().unwrap_or_default();
    let image = file_at(proc, evaluator).unwrap_or(executable.clone());
    if executable.file_name().is_some_and(|name| name.as_bytes().starts_with(b"ld-")) {
        // The loader was run by name, and the program is among its arguments.
        let program = words.find(|word| word.rsplit('/').next().is_some_and(is_interpreter_name));
        executable =
            program.and_then(|path| proc.join("cwd").join(path).canonicalize().ok()).unwrap_or(executable);
    } else {
        words.next();
    }
    let needed = variables.clone().filter(|(name, _)| NEEDED_VARIABLES.contains(name));
    let environment = needed.map(|(name, value)| (name.into(), OsString::from(value))).collect();
    let installation = Installation { image, executable, environment, acquaintances: Vec::new() };
    // Of two variables with one name, `getenv` finds the first.
    let environment =
        variables.rev().map(|(name, value)| (name.into(), value.to_string_lossy().into_owned()));
    let arguments: Vec<String> = words.filter(|_| installation.is_interpreter()).collect();
    (installation, Conditions::new(&environment.collect(), &arguments, run_seed))
}
