//! The Python package.

use super::{MARK, count, executions, record};
use crate::support::{PYTHONS, Scratch, Sums, python, text};
use opcost::profile::Metric;

#[test]
fn a_region_counts_its_block_and_nothing_of_the_package() {
    let source = format!(
        "{MARK}
import contextlib, opcost, threading
stop = []
def noise():
    while not stop: mark(100)
stranger = threading.Thread(target=noise)
stranger.start()
with opcost.region('outer') as outer:
    mark(50_000)
    for _ in range(2):
        with opcost.region('inner, with spaces') as inner:
            worker = threading.Thread(target=mark, args=(3,))
            worker.start()
            worker.join()
stop.append(True)
with contextlib.suppress(KeyError), opcost.region() as failing:
    mark(1)
    raise KeyError
with contextlib.ExitStack() as stack:
    stacked = stack.enter_context(opcost.region())
    mark(2)
with opcost.region('empty'): pass
print(*(r.counts.get('MATCH_MAPPING', 0) + r.counts.get('_MATCH_MAPPING', 0) for r in (outer, inner, failing, stacked)))"
    );
    for version in PYTHONS {
        let (stdout, profile) = record(version, &["--jit"], &source);
        assert_eq!(stdout, "50006 3 1 2\n", "{version}");
        let recording = &profile.recordings[0];
        let names = recording.contexts.items().iter().filter_map(|context| context.kind.region());
        assert_eq!(names.collect::<Vec<_>>(), ["empty", "outer", "inner, with spaces"]);
        assert_eq!(executions(&recording.in_region("inner, with spaces"), "MATCH_MAPPING"), 6);
        // Only the `with` statement's own instructions: drop the result, load three Nones, call.
        let empty = recording.in_region("empty");
        let own = empty.total(Metric::Count);
        assert!((5..=7).contains(&own) && count(&empty, "RETURN_VALUE") == 0, "{version}: {own}");
    }
}

const COOLING: &str = "
import gc, opcost, sys
def outer(x):
    def inner(): return x + x
    return inner()
def warm():
    with opcost.region() as region:
        for _ in range(50): outer(1)
    return region.counts.get('BINARY_OP', 0)
first, second = warm(), warm()
opcost.reset_code(outer)
print(first == warm(), second, opcost.active(), opcost.thresholds.warmup is None)
def blocks_after(resets):
    for _ in range(resets):
        opcost.reset_code(outer)
        for _ in range(20): outer(1)
    gc.collect()
    return sys.getallocatedblocks(), sys.getrefcount(outer.__code__.co_linetable)
before, after = blocks_after(100), blocks_after(5000)
print(after[0] - before[0] < 100 and after[1] == before[1])";

#[test]
fn reset_code_makes_a_function_cold_and_leaks_nothing() {
    for version in PYTHONS {
        assert_eq!(
            record(version, &["--no-jit", "--detail"], COOLING).0,
            "True 0 True False\nTrue\n",
            "{version}"
        );
    }
}

#[test]
fn it_is_harmless_without_opcost() {
    for stale_session in [None, Some(("OPCOST_SESSION", "gone"))] {
        let output = Scratch::new()
            .command(python("3.14"))
            .args(["-c", COOLING])
            .envs(stale_session)
            .output()
            .unwrap();
        assert_eq!(
            (text(&output.stdout), text(&output.stderr)),
            ("True 0 False True\nTrue\n".into(), String::new())
        );
    }
}
