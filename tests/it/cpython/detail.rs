//! Counts by line, pair and trace.

use super::{configurations, count, record};
use crate::support::{Counts, JIT_PYTHONS, PYTHONS, Sums};
use opcost::profile::{Metric, Op, Tier};
use std::collections::BTreeMap;

type FileAndLine<'a> = (&'a str, u32);

/// Each op's executions with their file and line, from sites and trace steps.
fn placed(counts: &Counts) -> Vec<(&Op, Option<FileAndLine<'_>>, u64)> {
    let spots = counts.sites.iter().chain(&counts.steps).filter(|(_, tally)| tally[Metric::Count] > 0);
    spots
        .map(|(spot, tally)| {
            (&spot.op, spot.line.map(|line| (&*spot.function.file, line)), tally[Metric::Count])
        })
        .collect()
}

/// The executions of a bytecode, or of the uop of the same name, by file and line.
fn by_line<'a>(counts: &'a Counts, bytecode: &str) -> BTreeMap<FileAndLine<'a>, u64> {
    let mut lines = BTreeMap::new();
    for (op, place, count) in placed(counts) {
        if op.name.trim_start_matches('_').split("_r").next() == Some(bytecode) {
            *lines.entry(place.unwrap()).or_default() += count;
        }
    }
    lines
}

#[test]
fn code_that_is_made_and_freed_in_a_loop_keeps_its_own_counts() {
    // Each round's code is the size of the last one's, so it takes over its address.
    let source = r#"
for round in range(300):
    blank = "\n" * (round % 3)
    source = f"{blank}def f(n):\n for i in range(n):\n  match i:\n   case {{}}: pass\nf({100 * (1 + round % 2)})"
    names = {}
    exec(compile(source, f"<made{round % 2}>", "exec"), names)
    names.clear()
"#;
    let made = |file, times: u64| (4..7).map(move |line| ((file, line), 50 * times));
    for (version, flags) in configurations() {
        let pushed: &[&str] = if flags == ["--jit"] { &["--aggressive"] } else { flags };
        let (_, profile) = record(version, &[pushed, &["--detail"]].concat(), source);
        let counts = &profile.recordings[0].counts();
        assert_eq!(
            by_line(counts, "MATCH_MAPPING"),
            made("<made0>", 100).chain(made("<made1>", 200)).collect(),
            "{version} {flags:?}"
        );
        let mut totals: BTreeMap<&Op, u64> = BTreeMap::new();
        placed(counts).into_iter().for_each(|(op, _, count)| *totals.entry(op).or_default() += count);
        assert_eq!(totals, counts.ops.iter().map(|(op, tally)| (op, tally[Metric::Count])).collect());
        assert_eq!(count(counts, "_MATCH_MAPPING") > 30_000, flags == ["--jit"]);
    }
}

#[test]
fn uops_of_an_inlined_callee_go_to_its_lines() {
    let source = "def callee(x):
    y = x
    return ~y
def main():
    for i in range(20_000):
        callee(i)
        j = ~i
main()";
    for version in JIT_PYTHONS {
        let (_, profile) = record(version, &["--jit", "--detail"], source);
        let counts = &profile.recordings[0].counts();
        assert!(count(counts, "_PUSH_FRAME") > 10_000, "{version}");
        let ours: Vec<_> =
            by_line(counts, "UNARY_INVERT").into_iter().filter(|((file, _), _)| *file == "app.py").collect();
        assert_eq!(ours, [(("app.py", 3), 20_000), (("app.py", 7), 20_000)], "{version}");
        let hot = placed(counts).into_iter().filter(|&(op, _, count)| op.tier == Tier::UOP && count > 10_000);
        assert!(
            hot.map(|(_, place, _)| place.unwrap())
                .all(|(file, line)| file == "app.py" && ![4, 8].contains(&line))
        );
    }
}

#[test]
fn every_miss_is_counted_the_last_one_too() {
    let source = "import os, threading
def add(x): return x + x
for _ in range(100): add(1)
def miss():
    for x in [1.0, 1, 1] * 5: add(x)
for _ in range(2):
    thread = threading.Thread(target=miss)
    thread.start()
    thread.join()
miss()
add(1.0)
os._exit(0)";
    for version in PYTHONS {
        let (_, profile) = record(version, &["--no-jit", "--detail"], source);
        let sites = profile.recordings[0].counts().sites;
        let mut of_add =
            sites.iter().filter(|(spot, _)| spot.function.file == "app.py" && spot.function.name == "add");
        let (_, tally) = of_add.find(|(spot, _)| &*spot.op.name == "BINARY_OP_ADD_INT").unwrap();
        // Without the GIL the threads share a fresh copy of the code, whose first float finds it unspecialized.
        assert_eq!(tally.get(Metric::Misses), Some(if version == "3.14t" { 15 } else { 16 }), "{version}");
    }
}

#[test]
fn pairs_are_counted_in_both_tiers() {
    let source = "import opcost\ndef main():\n    for i in range(10_000):\n        j = ~-i\nwith opcost.region('it'): main()";
    for (version, flags) in configurations() {
        let (_, profile) = record(version, &[flags, &["--detail"]].concat(), source);
        let counts = &profile.recordings[0].in_region("it");
        let leaving = |tier| {
            let pairs = counts.pairs.iter();
            let pairs = pairs
                .filter(move |((first, _), _)| first.tier == tier && first.name.contains("UNARY_NEGATIVE"));
            pairs.map(|((_, second), &count)| (&*second.name, count))
        };
        assert!(leaving(Tier::BYTECODE).eq([("UNARY_INVERT", count(counts, "UNARY_NEGATIVE"))]), "{version}");
        let in_jit: u64 = leaving(Tier::UOP).map(|(_, count)| count).sum();
        assert_eq!(in_jit + count(counts, "UNARY_NEGATIVE"), 10_000, "{version} {flags:?}");
    }
}

#[test]
fn a_planted_polymorphic_load_and_unstable_guard_lead_their_views() {
    let source = "class A:
    def __init__(self): self.x = 1
class B:
    __slots__ = ['x']
    def __init__(self): self.x = 2
def polymorphic(items):
    for item in items:
        steady = len(items)
        value = item.x
def unstable(values):
    for value in values:
        steady = len(values)
        if value:
            steady = 0
import sys
if sys.argv[1] == 'load': polymorphic((A(), A(), B()) * 30_000)
else: unstable([False] * 10_000 + [False, False, True] * 30_000)";
    let scratch = crate::support::Scratch::new();
    scratch.write("app.py", source);
    let first_row = |version, flag, planted, view, table: &str| {
        scratch.record(&[flag, "--detail"], &[&crate::support::python(version), "app.py", planted]);
        let output = scratch.opcost(&["report", "--view", view, "--format", "json"]).output().unwrap();
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        let found = report["tables"].as_array().unwrap().iter().find(|each| each["view"] == table);
        let row = &found.unwrap_or_else(|| panic!("no {table} table"))["rows"][0];
        (row["file"].as_str().unwrap().to_owned(), row["line"].as_u64().unwrap())
    };
    for version in PYTHONS {
        assert_eq!(
            first_row(version, "--no-jit", "load", "specialization", "sites"),
            ("app.py".into(), 9),
            "{version}"
        );
    }
    for version in JIT_PYTHONS {
        assert_eq!(
            first_row(version, "--jit", "guard", "traces", "exits"),
            ("app.py".into(), 13),
            "{version}"
        );
    }
}

#[test]
fn a_relative_file_name_is_taken_from_where_the_code_ran() {
    let scratch = crate::support::Scratch::new();
    scratch.write("m.py", "").write("sub/m.py", "match 1:\n case {}: pass");
    let source = "import os, runpy; os.chdir('sub'); runpy.run_path('m.py')";
    let (_, profile) = scratch.record(&["--detail"], &[&crate::support::python("3.14"), "-c", source]);
    assert_eq!(by_line(&profile.recordings[0].counts(), "MATCH_MAPPING"), [(("sub/m.py", 2), 1)].into());
}

#[test]
fn a_build_that_keeps_its_instruction_pointer_on_the_stack_has_lines() {
    for flags in [&["--detail"][..], &["--detail", "--light"]] {
        let (_, profile) = record("3.13.2t", flags, &format!("{}mark(700)", super::MARK));
        let sites = profile.recordings[0].counts().sites;
        let marks = sites.iter().filter(|(spot, _)| &*spot.op.name == "MATCH_MAPPING");
        assert_eq!(
            Vec::from_iter(marks.map(|(spot, tally)| (spot.line, tally[Metric::Count]))),
            [(Some(5), 700)]
        );
    }
}
