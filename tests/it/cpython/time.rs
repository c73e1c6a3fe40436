//! Sampled CPU time, against what the program measures of itself.

use super::record;

/// Spends a quarter of its CPU time in `~` and the rest in `in`, sleeps as well, and prints the first share.
const SPLIT: &str = "
import time
big, haystack = 1 << 200_000, list(range(3_000))
def invert(times):
    for _ in range(times): ~big
def search(times):
    for _ in range(times): -1 in haystack
def spend(work, times):
    start = time.thread_time()
    work(times)
    return time.thread_time() - start
first, second = spend(invert, 2000), spend(search, 2000)
inverts, searches = int(2000 * 0.1 / first), int(2000 * 0.3 / second)
for _ in range(8):
    first += spend(invert, inverts)
    time.sleep(0.1)
    second += spend(search, searches)
print(first / (first + second))";

#[test]
fn a_known_split_is_measured_and_sleep_is_not() {
    let tiers = [
        (&["--no-jit"][..], ["UNARY_INVERT", "CONTAINS_OP"]),
        (&["--aggressive", "--detail"], ["_UNARY_INVERT", "_CONTAINS_OP"]),
    ];
    for (flags, names) in tiers {
        let (stdout, profile) = record("3.14", flags, SPLIT);
        let (counts, share) = (&profile.recordings[0].counts, stdout.trim().parse::<f64>().unwrap());
        let time = |name: Option<&str>| -> u64 {
            let ops = counts.ops.iter().filter(|(op, _)| name.is_none_or(|name| &*op.name == name));
            ops.filter_map(|(_, tally)| tally.time).map(|time| time.ns).sum()
        };
        let all = (time(None) + counts.outside_time.unwrap().ns) as f64;
        let measured = names.map(|name| time(Some(name)) as f64 / all);
        assert!(
            (measured[0] - share).abs() < 0.03 && (measured[1] - (1.0 - share)).abs() < 0.03,
            "{flags:?}: {measured:?} for {share}"
        );
        let used = (profile.runs[0].user_ns.unwrap() + profile.runs[0].system_ns.unwrap()) as f64;
        assert!((all / used - 1.0).abs() < 0.05, "{all} ns were sampled of {used}");
    }
}

#[test]
fn by_default_jit_code_is_timed_as_a_whole() {
    let (_, profile) =
        record("3.15", &["--jit"], "def main():\n    for i in range(40_000_000): i + 1\nmain()");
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
