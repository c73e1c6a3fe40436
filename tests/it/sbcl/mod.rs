//! Counting VOPs on both supported versions of SBCL.

mod counts;
mod detail;
mod starting;
mod systems;

use crate::support::{Counts, Scratch, repository, text};
use opcost::profile::{Metric, Profile, Recording};

fn fixture(name: &str) -> String {
    repository("tests/fixtures/sbcl").join(name).to_str().unwrap().into()
}

/// The one recording of a complete profile.
fn recording(profile: Profile) -> Recording {
    assert_eq!(profile.runs[0].gaps, [].into());
    let [recording] = profile.recordings.try_into().unwrap();
    recording
}

/// Runs a command that must succeed in silence on stderr. Returns its stdout and what was recorded.
fn record(scratch: &Scratch, flags: &[&str], command: &[&str]) -> (String, Recording) {
    let (output, profile) = scratch.record(flags, command);
    assert!(output.status.success() && output.stderr.is_empty(), "{command:?}: {}", text(&output.stderr));
    (text(&output.stdout), recording(profile))
}

fn script(sbcl: &str, name: &str) -> (String, Recording) {
    record(&Scratch::new(), &[], &[sbcl, "--script", &fixture(name)])
}

/// How often `function` ran the VOPs that match `part`: a substring of `$NAME$`.
fn count(counts: &Counts, function: &str, part: &str) -> u64 {
    let sites = counts.sites.iter().filter(|(spot, _)| spot.function.name == function);
    sites
        .filter(|(spot, _)| format!("${}$", spot.op.name).contains(part))
        .map(|(_, tally)| tally[Metric::Count])
        .sum()
}

/// The counts of the two markers that the fixtures put before and after what they test.
fn markers(counts: &Counts, function: &str) -> [u64; 2] {
    ["LOGXOR", "LOGIOR"].map(|marker| count(counts, function, marker))
}
