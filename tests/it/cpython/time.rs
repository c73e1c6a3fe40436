//! Sampled CPU time reaches the op that took it.
//!
//! Each program spends nearly all its CPU time in one place, so these hold however the sampler is scheduled. The
//! sampler's own tests check its arithmetic, and `cargo bench -- sampling` measures its accuracy.

use super::record;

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
        (&["--no-jit"][..], "~big", "UNARY_INVERT"),
        (&["--aggressive", "--detail"], "-1 in haystack", "_CONTAINS_OP"),
    ];
    for (flags, work, name) in cases {
        let (_, profile) = record("3.14", flags, &BUSY.replace("WORK", work));
        let counts = &profile.recordings[0].counts;
        let time = |name: Option<&str>| -> u64 {
            let ops = counts.ops.iter().filter(|(op, _)| name.is_none_or(|name| &*op.name == name));
            ops.filter_map(|(_, tally)| tally.time).map(|time| time.ns).sum()
        };
        let (busy, all) = (time(Some(name)), time(None) + counts.outside_time.unwrap().ns);
        assert!(busy > all / 2, "{name} has {busy} of {all} ns");
        let used = profile.runs[0].user_ns.unwrap() + profile.runs[0].system_ns.unwrap();
        assert!(all < used + used / 20, "{all} ns were sampled of {used}");
    }
}

#[test]
fn by_default_jit_code_is_timed_as_a_whole() {
    let source = "def main():\n    for i in range(100_000_000): i + 1\nmain()";
    let (_, profile) = record("3.15", &["--jit"], source);
    let counts = &profile.recordings[0].counts;
    let elsewhere: u64 = counts
        .ops
        .values()
        .filter_map(|tally| tally.time)
        .chain(counts.outside_time)
        .map(|time| time.ns)
        .sum();
    assert!(counts.jit_time.unwrap().ns > 3 * elsewhere);
}
