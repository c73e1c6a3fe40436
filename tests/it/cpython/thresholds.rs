//! Each threshold fires on the event that it names. The values come from the one table.

use super::{count, record};
use crate::support::{Counts, JIT_PYTHONS, PYTHONS, Scratch, Sums, python, text};
use opcost::profile::{Jit, Metric};
use opcost::runtime::cpython::Threshold;

/// Records `source` with the threshold at its stock, aggressive, least and some other values, and has `check` look
/// at the region `it`.
fn at_each_value(
    name: &str,
    versions: &[&str],
    flags: &[&str],
    source: &str,
    check: impl Fn(&str, &Counts) -> u64,
) {
    let threshold = Threshold::named(name).unwrap();
    for &version in versions {
        let minor: u8 = version[2..4].parse().unwrap();
        let stock = threshold.stock.iter().find(|stock| stock.minor == minor).unwrap();
        let others = [threshold.least, 3, 70, stock.value.max(2) - 1, stock.value + 1, stock.greatest];
        let others = others.into_iter().filter(|&value| value <= stock.greatest);
        let set = others.map(|value| (value, vec![format!("--set={name}={value}")]));
        let usual = [(stock.value, vec![]), (threshold.aggressive, vec!["--aggressive".into()])];
        for (value, setting) in usual.into_iter().chain(set) {
            let all: Vec<&str> = flags.iter().copied().chain(setting.iter().map(String::as_str)).collect();
            let said =
                format!("import opcost\nprint(opcost.thresholds.{})\n{source}", name.replace('-', "_"));
            let (stdout, profile) = record(version, &all, &said);
            let fired_on = check(version, &profile.recordings[0].in_region("it"));
            assert_eq!(fired_on, u64::from(value) + 1, "{name} on {version} with {all:?}");
            assert_eq!(stdout, format!("{value}\n"));
            assert_eq!(profile.runs[0].thresholds.get(name), setting.first().map(|_| &value));
        }
    }
}

#[test]
fn warmup_is_the_run_that_specializes() {
    let source = "
def add(x): return x + x
def main():
    with opcost.region('it'):
        for _ in range(9000): add(1)
main()";
    at_each_value("warmup", &PYTHONS, &["--no-jit"], source, |_, counts| {
        count(counts, "BINARY_OP") + count(counts, "BINARY_OP_ADAPTIVE")
    });
}

#[test]
fn cooldown_is_the_miss_that_specializes_again() {
    let source = "
def add(x): return x + x
for _ in range(100): add(1)
with opcost.region('it'):
    for _ in range(9000): add(1.0)";
    at_each_value("cooldown", &PYTHONS, &["--no-jit"], source, |_, counts| {
        count(counts, "BINARY_OP_ADD_INT")
    });
}

const LOOP: &str = "
def main():
    with opcost.region('it'):
        for _ in range(9000): pass
main()";

fn jumps_until_compiled(version: &str, counts: &Counts) -> u64 {
    assert_eq!(counts.no_op.get(Metric::TracesCompiled), Some(1));
    count(counts, if version == "3.13" { "JUMP_BACKWARD" } else { "JUMP_BACKWARD_JIT" })
}

#[test]
fn jump_backward_is_the_jump_that_starts_a_trace() {
    at_each_value("jump-backward", &JIT_PYTHONS, &["--jit"], LOOP, jumps_until_compiled);
}

#[test]
fn side_exit_is_the_exit_that_starts_a_side_trace() {
    let source = "
def run(flags):
    for flag in flags:
        if flag:
            match flag:
                case {}: pass
        # Enough code that the compiler does not copy the loop's end into both branches.
        first = second = third = fourth = flag
run([False] * 5000)
with opcost.region('it'):
    run([False] + [False, True] * 9000)";
    // The exit that fires goes straight into the new trace, except on 3.15, which records it in the interpreter.
    at_each_value("side-exit", &JIT_PYTHONS, &["--jit"], source, |version, counts| {
        count(counts, "MATCH_MAPPING") + u64::from(version != "3.15")
    });
}

#[test]
fn resume_is_the_entry_that_starts_a_trace() {
    let source = "
def twice(x): return x + x
def main():
    with opcost.region('it'):
        list(map(twice, range(9000)))
main()";
    at_each_value("resume", &["3.15"], &["--jit"], source, |_, counts| count(counts, "RESUME_CHECK_JIT"));
}

#[test]
fn a_jit_threshold_turns_the_jit_on_in_an_isolated_child() {
    for version in JIT_PYTHONS {
        let scratch = Scratch::new();
        let package = crate::support::repository("python");
        scratch
            .write("child.py", &format!("import sys; sys.path.append({package:?}); import opcost\n{LOOP}"));
        let command = format!("{} -I child.py; true", python(version));
        let (_, profile) = scratch.record(&["--set", "JUMP_BACKWARD=40"], &["sh", "-c", &command]);
        assert_eq!(profile.recordings[0].runtime.jit, Some(Jit::On));
        assert_eq!(jumps_until_compiled(version, &profile.recordings[0].in_region("it")), 41, "{version}");
    }
}

#[test]
fn no_specialize_leaves_every_op_generic() {
    for version in PYTHONS {
        let (_, profile) =
            record(version, &["--no-specialize"], include_str!("../../fixtures/cpython/varied.py"));
        let recording = &profile.recordings[0];
        let specialized = |op| recording.facts[op].role == Some(opcost::profile::Role::Specialized);
        assert_eq!(recording.counts().ops.keys().find(|&op| specialized(op)), None, "{version}");
        assert!(count(&recording.counts(), "CALL") + count(&recording.counts(), "CALL_ADAPTIVE") > 10_000);
    }
}

#[test]
fn bad_values_and_missing_thresholds_are_refused_before_the_program_runs() {
    let cases = [
        ("3.14", "cooldown=0", "hangs"),
        ("3.14", "warmup=0", "STORE_ATTR"),
        ("3.14", "jump-backward=5000", "from 1 to 4095"),
        ("3.15", "side-exit=8192", "13 from 3.15"),
        ("3.14", "resume=31", "came with 3.15"),
        ("3.12", "side-exit=15", "came with 3.13"),
        ("3.14t", "jump-backward=15", "has no JIT"),
        ("3.14", "warm=1", "use one of warmup"),
        ("3.14", "warmup=-1", "whole number"),
    ];
    for (version, setting, reason) in cases {
        let output = Scratch::new()
            .opcost(&["run", "--set", setting, "--", &python(version), "-c", "print('ran')"])
            .output()
            .unwrap();
        assert_eq!((output.status.code(), text(&output.stdout)), (Some(2), String::new()), "{setting}");
        assert!(text(&output.stderr).contains(reason), "{setting}: {}", text(&output.stderr));
    }
}

#[test]
fn the_command_lists_what_a_build_has_and_the_docs_show_its_table() {
    let names = |version| {
        let output =
            Scratch::new().opcost(&["thresholds", &python(version), "--format", "json"]).output().unwrap();
        let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
        report["tables"][0]["rows"]
            .as_array()
            .unwrap()
            .iter()
            .map(|row| row["name"].to_string())
            .collect::<Vec<_>>()
            .join(" ")
    };
    assert_eq!(names("3.12"), r#""warmup" "cooldown""#);
    assert_eq!(names("3.15"), r#""warmup" "cooldown" "jump-backward" "side-exit" "resume""#);
    let table =
        text(&Scratch::new().opcost(&["thresholds", "--format", "markdown"]).output().unwrap().stdout);
    let page = std::fs::read_to_string(crate::support::repository("docs/thresholds.md")).unwrap();
    assert!(table.lines().all(|line| page.contains(line)), "docs/thresholds.md must hold:\n{table}");
}

#[test]
fn values_from_cpython_s_own_variables_are_recorded_and_give_way_to_ours() {
    let (own, stress) = (("PYTHON_JIT_JUMP_BACKWARD_INITIAL_VALUE", "200"), ("PYTHON_JIT_STRESS", "1"));
    for (variables, flag) in [
        (&[own][..], "--jit"),
        (&[stress], "--jit"),
        (&[own, stress], "--jit"),
        (&[own, stress], "--aggressive"),
    ] {
        let scratch = Scratch::new();
        let mut run =
            scratch.opcost(&["run", flag, "--", &python("3.15"), "-c", &format!("import opcost{LOOP}")]);
        assert!(run.envs(variables.iter().copied()).output().unwrap().status.success());
        let profile = opcost::profile::Profile::read(scratch.path("opcost.json")).unwrap();
        let jumps = jumps_until_compiled("3.15", &profile.recordings[0].in_region("it"));
        assert_eq!(jumps, u64::from(profile.runs[0].thresholds["jump-backward"]) + 1, "{variables:?} {flag}");
    }
}
