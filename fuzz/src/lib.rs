//! What the pystats targets do with an input that parses.

use opcost::import::pystats::{self, Naming};
use opcost::pystats::{Options, Subject, report};
use std::path::Path;

/// Reports on `bytes` in every way, and checks that its JSON summary holds the same counters.
pub fn exercise_pystats(bytes: &[u8]) {
    let parse = |bytes| pystats::parse(Path::new("input"), bytes, &Naming::Detected);
    let Ok(stats) = parse(bytes) else { return };
    let _ = stats.to_profile();
    report(Subject::One(&stats), Options { roll_up: true });
    let mut json = Vec::new();
    stats.write_json(&mut json).expect("memory takes any summary");
    if let Ok(again) = parse(&json) {
        assert_eq!(again.others, stats.others);
        report(Subject::Comparison(&stats, &again), Options::default());
    }
}
