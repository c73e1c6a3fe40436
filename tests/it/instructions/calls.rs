//! The call tree against Python's own view of its stack, and against cProfile.

use super::figures::{instructions, profile, total};
use super::workshop::{alone, configurations, counted, fixture, varied};
use crate::support::{Scratch, python, python_with_extensions};
use opcost::profile::{CallId, Callee, Function, Metric, Recording};
use std::collections::{BTreeMap, BTreeSet};

type Counts = BTreeMap<String, u64>;

fn name(recording: &Recording, call: CallId) -> Option<&str> {
    let Callee::Function(function) = recording.calls[call].callee else { return None };
    recording.functions[function].name.rsplit('.').next()
}

/// Adds up lines of a key and a count.
fn counts(lines: &str) -> Counts {
    let mut counts = BTreeMap::new();
    for (key, count) in lines.lines().map(|line| line.rsplit_once(' ').unwrap()) {
        *counts.entry(key.into()).or_default() += count.parse::<u64>().unwrap();
    }
    counts
}

fn differences<'a>(found: &'a Counts, expected: &'a Counts) -> Vec<(&'a String, [Option<&'a u64>; 2])> {
    let keys: BTreeSet<_> = found.keys().chain(expected.keys()).collect();
    let both = keys.into_iter().map(|key| (key, [found.get(key), expected.get(key)]));
    both.filter(|(_, [found, expected])| found != expected).collect()
}

/// The tree of the last run, which must add up to its total.
fn tree(scratch: &Scratch) -> Recording {
    let mut profile = profile(scratch);
    let in_calls: u64 = profile.recordings[0].by_call.iter().map(|fact| instructions(&fact.tally)).sum();
    assert_eq!(in_calls, instructions(&total(&profile)));
    profile.recordings.remove(0)
}

fn assert_stacks_agree(flags: &[&str], command: &[String]) {
    let scratch = Scratch::new();
    let expected = counts(&alone(&scratch, &[command, &["--oracle".into()]].concat()));
    counted(&scratch, &[flags, &["--detail"]].concat(), command);
    let recording = tree(&scratch);
    let mut found = BTreeMap::new();
    for fact in recording.by_call.iter().filter(|fact| name(&recording, fact.key) == Some("f_leaf")) {
        let path = std::iter::successors(Some(fact.key), |&call| recording.calls[call].parent);
        let names: BTreeSet<_> =
            path.filter_map(|call| name(&recording, call)).filter(|name| name.starts_with("f_")).collect();
        *found.entry(Vec::from_iter(names).join(" ")).or_default() += fact.tally[Metric::Count];
    }
    assert!(expected.len() > 15);
    assert_eq!(differences(&found, &expected), [], "{flags:?} {command:?}");
}

#[test]
fn each_call_is_under_the_functions_on_its_stack() {
    for (version, jit) in configurations("--aggressive") {
        assert_stacks_agree(&[jit], &[python(version), fixture("callers.py")]);
    }
}

#[test]
fn a_greenlet_has_a_stack_of_its_own() {
    for jit in ["--no-jit", "--aggressive"] {
        assert_stacks_agree(&[jit], &[python_with_extensions(), fixture("callers.py"), "--greenlets".into()]);
    }
}

#[test]
fn functions_are_called_as_often_as_cprofile_says() {
    const FILES: [&str; 6] =
        ["ast.py ", "_ast_unparse.py ", "difflib.py ", "pprint.py ", "fractions.py ", "varied.py "];
    let is_compared =
        |key: &String, count: &mut u64| *count > 0 && FILES.iter().any(|file| key.starts_with(file));
    let scratch = Scratch::new();
    for (version, jit) in configurations("--aggressive") {
        let [python, script] = varied(version);
        let mut expected = counts(&alone(&scratch, &[python, fixture("profiled.py"), script]));
        counted(&scratch, &[jit, "--detail"], &varied(version));
        let (recording, mut found) = (tree(&scratch), Counts::new());
        for fact in recording.by_call.iter() {
            if let Callee::Function(function) = recording.calls[fact.key].callee {
                let Function { file, name, .. } = &recording.functions[function];
                let key = format!("{} {name}", file.rsplit('/').next().unwrap());
                *found.entry(key).or_default() += fact.tally[Metric::Count];
            }
        }
        expected.retain(is_compared);
        found.retain(is_compared);
        assert!(expected.len() > 100);
        assert_eq!(differences(&found, &expected), [], "{version} {jit}");
    }
}
