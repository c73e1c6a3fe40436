//! Reads the figures of the last run in a folder.

use crate::support::{Scratch, text};
use opcost::profile::{ContextKind, Id, Metric, Phase, Profile, Tally};
use serde_json::Value;

pub fn profile(scratch: &Scratch) -> Profile {
    Profile::read(scratch.path("opcost.json")).unwrap()
}

pub fn instructions(tally: &Tally) -> u64 {
    tally[Metric::OwnInstructions] + tally[Metric::CalledInstructions]
}

/// The sum of the facts whose phase, or lack of one, is `wanted`.
pub fn sum_where(profile: &Profile, wanted: impl Fn(Option<Phase>) -> bool) -> Tally {
    let mut sum = Tally::default();
    for recording in &profile.recordings {
        let phases =
            recording.inherit(
                None,
                |outer, kind| if let ContextKind::Phase(phase) = kind { Some(*phase) } else { outer },
            );
        for fact in recording.by_op.iter().filter(|fact| wanted(phases[fact.context.index()])) {
            sum = sum.plus(&fact.tally).unwrap();
        }
    }
    sum
}

pub fn total(profile: &Profile) -> Tally {
    sum_where(profile, |phase| phase != Some(Phase::Idle))
}

/// The first table of `opcost report`.
pub fn table(scratch: &Scratch, view: &str) -> Value {
    let output = scratch.opcost(&["report", "--format", "json", "--view", view]).output().unwrap();
    assert!(output.status.success(), "{view}: {}", text(&output.stderr));
    serde_json::from_slice::<Value>(&output.stdout).unwrap()["tables"][0].take()
}

/// The exit status and the output of a gate at 2%.
pub fn gate(scratch: &Scratch, base: &str, head: &str) -> (i32, String) {
    let output = scratch.opcost(&["diff", "--fail-over", "2%", base, head]).output().unwrap();
    (output.status.code().unwrap(), text(&output.stdout) + &text(&output.stderr))
}
