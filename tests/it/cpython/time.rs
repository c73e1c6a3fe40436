//! Sampled CPU time reaches the op that took it.
//!
//! Each program spends nearly all its CPU time in one place, so these hold however the sampler is scheduled. The
//! sampler's own tests check its arithmetic, and `cargo bench -- sampling` measures its accuracy.

use super::record;
use crate::support::Sums;
use opcost::profile::Metric;

/// Runs `WORK` until it has taken half a second of CPU time, and then sleeps for longer.
const BUSY: &str = "
import time
big, haystack = 1 << 2_000_000, list(range(30_000))
def work():
    for _ in range(500): WORK
end = time.thread_time() + 0.5
while time.thread_time() < end: work()
time.sleep(0.6)";

#[test]
fn time_goes_to_the_op_that_takes_it_and_sleep_takes_none() {
    let cases = [
        (&["--light", "--no-jit"][..], "~big", "UNARY_INVERT"),
        (&["--light", "--aggressive", "--detail"], "-1 in haystack", "_CONTAINS_OP"),
    ];
    for (flags, work, name) in cases {
        let (_, profile) = record("3.14", flags, &BUSY.replace("WORK", work));
        let counts = &profile.recordings[0].counts();
        let (_, tally) = counts.ops.iter().find(|(op, _)| &*op.name == name).unwrap();
        let (busy, all) = (tally[Metric::Ns], counts.total(Metric::Ns) + counts.no_op[Metric::Ns]);
        assert!(busy > all / 2, "{name} has {busy} of {all} ns");
        let used = profile.runs[0].user_ns.unwrap() + profile.runs[0].system_ns.unwrap();
        assert!(all < used + used / 20, "{all} ns were sampled of {used}");
    }
}

#[test]
fn without_detail_jit_code_is_timed_as_a_whole() {
    let source = "def main():\n    for i in range(100_000_000): i + 1\nmain()";
    let (_, profile) = record("3.15", &["--light", "--jit"], source);
    let counts = &profile.recordings[0].counts();
    assert!(counts.jit_code[Metric::Ns] > 3 * (counts.total(Metric::Ns) + counts.no_op[Metric::Ns]));
}

#[test]
fn time_goes_to_the_region_that_takes_it() {
    let source =
        BUSY.replace("WORK", "~big").replace("\nwhile", "\nimport opcost\nwith opcost.region('r'):\n while");
    let (_, profile) = record("3.14", &["--light"], &source);
    let [inside, outside] =
        [&["r"][..], &[]].map(|path| profile.recordings[0].in_path(path).total(Metric::Ns));
    assert!(inside > outside, "{inside} ns inside and {outside} outside");
}
