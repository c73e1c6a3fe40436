//! Recording real CPython builds.

mod accounting;
mod behaviour;
mod conditions;
mod counting;
mod detail;
mod faults;
mod following;
mod harm;
mod package;
mod refusals;
mod regions;
mod repeating;
mod snapshot;
mod thresholds;
mod time;
mod tree;

use crate::support::{Counts, JIT_PYTHONS, PYTHONS, Scratch, Sums, python, repository, text};
use opcost::profile::{Metric, Profile};

/// `mark(n)` runs MATCH_MAPPING n times. The standard library never runs that op here.
const MARK: &str = "
def mark(n):
    for i in range(n):
        match i:
            case {}: pass
";

/// Counting instructions, and not.
const MODES: [&[&str]; 2] = [&[], &["--light"]];

fn fixture(name: &str) -> String {
    repository("tests/fixtures/cpython").join(name).to_str().unwrap().into()
}

/// Every version with its JIT off, then those that have one with it on.
fn configurations() -> impl Iterator<Item = (&'static str, &'static [&'static str])> {
    let off = PYTHONS.map(|version| (version, &["--no-jit"][..]));
    off.into_iter().chain(JIT_PYTHONS.map(|version| (version, &["--jit"][..])))
}

/// Records `source`, which must leave the profile complete. Returns its stdout too.
fn record(version: &str, flags: &[&str], source: &str) -> (String, Profile) {
    let scratch = Scratch::new();
    let (output, profile) = scratch.write("app.py", source).record(flags, &[&python(version), "app.py"]);
    assert_eq!(text(&output.stderr), "", "{version} {flags:?}");
    assert!(profile.runs[0].gaps.is_empty());
    (text(&output.stdout), profile)
}

/// How often the op with this name ran, its stack-cache variants included.
fn count(counts: &Counts, name: &str) -> u64 {
    let named = counts.ops.iter().filter(|(op, _)| op.name.split("_r").next() == Some(name));
    named.map(|(_, tally)| tally[Metric::Count]).sum()
}

/// How often a bytecode ran, in the interpreter or as the uop of the same name.
fn executions(counts: &Counts, bytecode: &str) -> u64 {
    count(counts, bytecode) + count(counts, &format!("_{bytecode}"))
}

/// The exit status of a gate at 2% on the last two runs, and what it said.
fn gate(scratch: &Scratch, options: &[&str]) -> (Option<i32>, String) {
    let output = scratch.opcost(&["diff", "--fail-over", "2%"]).args(options).output().unwrap();
    (output.status.code(), text(&output.stdout) + &text(&output.stderr))
}

/// Records a run that the next one is to be compared with.
fn record_next(scratch: &Scratch, flags: &[&str], command: &[&str]) -> Profile {
    let output = scratch.opcost(&["run", "-q"]).args(flags).arg("--").args(command).output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", text(&output.stderr));
    Profile::read(scratch.path("opcost.json")).unwrap()
}

fn marks(profile: &Profile) -> u64 {
    profile.recordings.iter().map(|recording| executions(&recording.counts(), "MATCH_MAPPING")).sum()
}
