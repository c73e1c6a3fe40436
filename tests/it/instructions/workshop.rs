//! Builds the fixtures, and runs them with and without opcost.

use crate::support::{JIT_PYTHONS, PYTHONS, Scratch, cxx, python, repository, text};
use std::process::Output;

/// The flags of the two ways to count instructions.
pub const MODES: [&[&str]; 2] = [&[], &["--detail"]];

/// Every version with its JIT off, then those that have one with the flag that turns it on.
pub fn configurations(on: &'static str) -> impl Iterator<Item = (&'static str, &'static str)> {
    PYTHONS.map(|version| (version, "--no-jit")).into_iter().chain(JIT_PYTHONS.map(|version| (version, on)))
}

/// The command of a program that uses much of the standard library.
pub fn varied(version: &str) -> [String; 2] {
    [python(version), repository("tests/fixtures/cpython/varied.py").to_str().unwrap().into()]
}

pub fn fixture(name: &str) -> String {
    repository("tests/fixtures/instructions").join(name).to_str().unwrap().into()
}

/// The standard output of a command that must have gone well.
pub fn succeeded(output: Output, what: &impl std::fmt::Debug) -> String {
    let (stdout, stderr) = (text(&output.stdout), text(&output.stderr));
    assert!(output.status.success() && stderr.is_empty(), "{what:?}: {}\n{stderr}", output.status);
    stdout
}

/// A folder in which `./library.so` is built from `sources`.
pub fn build_in(scratch: Scratch, sources: &[&str]) -> Scratch {
    let compiler = if sources[0].ends_with(".cpp") { cxx() } else { "cc".into() };
    let mut command = scratch.command(compiler);
    command.args(["-O1", "-shared", "-fPIC", "-pthread", "-Wl,-Bsymbolic,-z,now", "-o", "library.so"]);
    succeeded(command.args(["-I", &fixture("")]).args(sources).output().unwrap(), &sources);
    scratch
}

/// A folder in which `./library.so` is built from these fixtures.
pub fn build(names: &[&str]) -> Scratch {
    let sources: Vec<String> = names.iter().map(|name| fixture(name)).collect();
    build_in(Scratch::new(), &sources.iter().map(String::as_str).collect::<Vec<_>>())
}

/// The command that calls a function of `./library.so`. `call` is its name and its numbers.
pub fn calling(call: &str) -> Vec<String> {
    let start = [python("3.14"), "-S".into(), fixture("call.py"), "./library.so".into()];
    start.into_iter().chain(call.split(' ').map(String::from)).collect()
}

/// Hashes and allocations depend on addresses, and so does a count.
pub fn at_fixed_addresses(command: Vec<String>) -> Vec<String> {
    ["setarch", "-R"].map(String::from).into_iter().chain(command).collect()
}

/// The output of a command that runs without opcost.
pub fn alone(scratch: &Scratch, command: &[String]) -> String {
    succeeded(scratch.command(&command[0]).args(&command[1..]).output().unwrap(), &("alone", command))
}

/// The output of a command that opcost counts to its end: it would warn of a gap.
pub fn counted(scratch: &Scratch, flags: &[&str], command: &[String]) -> String {
    let output = scratch.opcost(&["run", "-q"]).args(flags).arg("--").args(command).output().unwrap();
    succeeded(output, &(flags, command))
}
