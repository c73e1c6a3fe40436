//! Recording real CPython builds.

mod behaviour;
mod counting;
mod detail;
mod faults;
mod package;
mod refusals;
mod regions;
mod repeating;
mod thresholds;
mod time;
mod tree;

use crate::support::{Counts, JIT_PYTHONS, PYTHONS, Scratch, Sums, python, text};
use opcost::profile::{Metric, Profile};

/// `mark(n)` runs MATCH_MAPPING n times. The standard library never runs that op here.
const MARK: &str = "
def mark(n):
    for i in range(n):
        match i:
            case {}: pass
";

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

fn marks(profile: &Profile) -> u64 {
    profile.recordings.iter().map(|recording| executions(&recording.counts(), "MATCH_MAPPING")).sum()
}
