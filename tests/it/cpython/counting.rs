//! Counts of known programs, derived by hand.

use super::{MARK, configurations, count, executions, marks, record};
use crate::support::{JIT_PYTHONS, PYTHONS, Scratch, Sums, python, repository, text};
use opcost::profile::{Exit, Jit, Metric, Op, Profile, Seed, Tier};

const SUM: &str = "
import opcost
def main():
    total = 0
    with opcost.region('sum'):
        for i in range(10_000):
            total += i
main()
";

#[test]
fn a_loop_is_counted_as_dispatched() {
    for version in PYTHONS {
        let (_, profile) = record(version, &["--no-jit"], SUM);
        let counts = &profile.recordings[0].in_region("sum");
        // The run that specializes is dispatched twice. 3.11 waits for 8 events: main's entry and 7 jumps.
        let expected: &[(&str, u64)] = match version {
            "3.11" => &[
                ("BINARY_OP", 7),
                ("BINARY_OP_ADAPTIVE", 1),
                ("BINARY_OP_ADD_INT", 9_993),
                ("FOR_ITER", 10_001),
                ("JUMP_BACKWARD", 7),
                ("JUMP_BACKWARD_QUICK", 9_993),
            ],
            "3.12" | "3.13" | "3.14t" => &[
                ("BINARY_OP", 2),
                ("BINARY_OP_ADD_INT", 9_999),
                ("FOR_ITER", 2),
                ("FOR_ITER_RANGE", 10_000),
                ("JUMP_BACKWARD", 10_000),
            ],
            _ => &[
                ("BINARY_OP", 2),
                ("BINARY_OP_ADD_INT", 9_999),
                ("FOR_ITER", 2),
                ("FOR_ITER_RANGE", 10_000),
                ("JUMP_BACKWARD", 1),
                ("JUMP_BACKWARD_NO_JIT", 10_000),
            ],
        };
        for &(name, times) in expected {
            assert_eq!(count(counts, name), times, "{name} on {version}");
        }
        let has_jit = JIT_PYTHONS.contains(&version);
        assert_eq!(profile.recordings[0].runtime.jit, Some(if has_jit { Jit::Off } else { Jit::Absent }));
    }
}

#[test]
fn a_loop_s_uops_make_up_the_rest_of_its_iterations() {
    // 3.15 runs one more iteration while it records the trace.
    for (version, interpreted) in [("3.13", 17), ("3.14", 4096), ("3.15", 4002)] {
        let (_, profile) = record(version, &["--jit"], SUM);
        let (counts, compiled) = (&profile.recordings[0].in_region("sum"), 10_000 - interpreted);
        let expected = [
            ("BINARY_OP_ADD_INT", interpreted - 1),
            ("_START_EXECUTOR", 1),
            ("_GUARD_NOT_EXHAUSTED_RANGE", compiled + 1),
            ("_ITER_NEXT_RANGE", compiled),
            ("_BINARY_OP_ADD_INT", compiled),
            ("_JUMP_TO_TOP", compiled),
            ("_EXIT_TRACE", 1),
        ];
        for (name, times) in expected {
            assert_eq!(count(counts, name), times, "{name} on {version}");
        }
        assert_eq!(
            (counts.no_op.get(Metric::TracesCompiled), profile.recordings[0].runtime.jit),
            (Some(1), Some(Jit::On))
        );
    }
}

#[test]
fn threads_lose_no_counts() {
    let source = format!(
        "{MARK}
import threading
threads = [threading.Thread(target=mark, args=(300_000,)) for _ in range(4)]
for thread in threads: thread.start()
mark(300_000)
for thread in threads: thread.join()"
    );
    for (version, flags) in configurations() {
        assert_eq!(marks(&record(version, flags, &source).1), 1_500_000, "{version} {flags:?}");
    }
}

/// Two marked ops with a call between them, which in the last of 10,000 rounds is to `last`.
fn interrupted_loop(rounds_after: usize, last: &str) -> String {
    format!(
        "
import os, functools, ctypes
def main(calls):
    for call in calls:
        match call:
            case {{}}: pass
        call()
        match call:
            case []: pass
usual = functools.partial(os.getpid)
main([usual] * 9_999 + [functools.partial({last})] + [usual] * {rounds_after})
try: os.wait()
except ChildProcessError: pass"
    )
}

#[test]
fn counts_are_exact_after_any_death() {
    let deaths = [
        ("os.kill, os.getpid(), 9", Exit::Signal(9), 137),
        ("os._exit, 7", Exit::Status(7), 7),
        ("ctypes.PyDLL(None).strlen, 1", Exit::Signal(11), 139),
    ];
    for (version, flags) in configurations() {
        for (death, exit, status) in deaths {
            let scratch = Scratch::new();
            scratch.write("app.py", &interrupted_loop(0, death));
            let (output, profile) = scratch.record(flags, &[&python(version), "app.py"]);
            assert_eq!((output.status.code(), profile.runs[0].exit), (Some(status), Some(exit)));
            let counts = &profile.recordings[0].counts();
            let found = ["MATCH_MAPPING", "MATCH_SEQUENCE"].map(|name| executions(counts, name));
            assert_eq!(found, [10_000, 9_999], "{version} {flags:?} {death}");
            assert_eq!(count(counts, "_MATCH_MAPPING") > 0, flags == ["--jit"]);
        }
    }
}

#[test]
fn a_fork_in_the_middle_of_a_loop_counts_each_side_once() {
    for (version, flags) in configurations() {
        for detail in [&[][..], &["--detail"]] {
            let (_, profile) = record(version, &[flags, detail].concat(), &interrupted_loop(500, "os.fork"));
            let recording = &profile.recordings[0];
            let found = ["MATCH_MAPPING", "MATCH_SEQUENCE"].map(|name| executions(&recording.counts(), name));
            assert_eq!(found, [11_000, 11_001], "{version} {flags:?} {detail:?}");
            assert_eq!(recording.processes, Some(2));
        }
    }
}

fn op_counts(profile: &Profile) -> Vec<(Op, u64)> {
    profile.recordings[0].counts().ops.iter().map(|(op, tally)| (op.clone(), tally[Metric::Count])).collect()
}

#[test]
fn counts_repeat_and_are_the_same_by_site_as_by_op() {
    let workload = repository("tests/fixtures/cpython/varied.py");
    for version in PYTHONS {
        let run =
            |flags: &[&str]| Scratch::new().record(flags, &[&python(version), workload.to_str().unwrap()]).1;
        let derived = run(&["--aggressive", "--warmup"]);
        assert_eq!(derived.runs[0].seed, Some(Seed::Fixed("0".into())));
        // The JIT drops traces through a Bloom filter of addresses, so now and then a run takes another course.
        let tries = if JIT_PYTHONS.contains(&version) { 20 } else { 1 };
        let (mut by_op, mut by_site) = (Vec::new(), Vec::new());
        let have_met = |_| {
            by_op.push(op_counts(&run(&["--aggressive"])));
            by_site.push(op_counts(&run(&["--aggressive", "--detail"])));
            by_op.iter().any(|counts| by_site.contains(counts))
        };
        assert!((0..tries).any(have_met), "{version}");
        if JIT_PYTHONS.contains(&version) {
            assert!(derived.recordings[0].counts().no_op.get(Metric::TracesCompiled) > Some(50));
        }
    }
}

#[test]
fn sizes_are_those_of_the_binary_without_probes() {
    let (_, profile) = record("3.14", &["--jit", "--detail"], SUM);
    let facts = |tier, name| profile.recordings[0].facts[&Op::new(tier, name)].clone();
    for (name, size) in [("_NOP", 0), ("_SET_IP", 15), ("_CHECK_VALIDITY", 24), ("_BINARY_OP_ADD_INT", 211)] {
        assert_eq!(facts(Tier::UOP, name).size, Some(size), "{name}");
        assert!(facts(Tier::UOP, name).data_size.is_some());
    }
    for (name, size) in [("NOP", 32), ("LOAD_FAST_BORROW", 51), ("STORE_FAST", 110)] {
        assert_eq!(facts(Tier::BYTECODE, name).size, Some(size), "{name}");
    }
}

#[test]
fn the_profile_holds_the_run_but_not_the_environment() {
    let scratch = Scratch::new();
    let mut run = scratch.opcost(&[
        "run",
        "--",
        &python("3.14"),
        "-c",
        "import os; print(os.environ['PYTHONHASHSEED'])",
    ]);
    let output = run.env("PYTHONHASHSEED", "42").env("PASSWORD", "swordfish").output().unwrap();
    assert_eq!(text(&output.stdout), "42\n");
    assert!(text(&output.stderr).contains("--jit"), "the summary says that the JIT was off");
    assert!(!text(&std::fs::read(scratch.path("opcost.json")).unwrap()).contains("swordfish"));
    let profile = Profile::read(scratch.path("opcost.json")).unwrap();
    let run = &profile.runs[0];
    assert_eq!((run.seed.clone(), run.command[1].as_str()), (Some(Seed::Fixed("42".into())), "-c"));
    assert!(run.user_ns.unwrap() + run.system_ns.unwrap() > 0);
    assert_eq!(profile.recordings[0].runtime.to_string(), "CPython 3.14.8");
}

#[test]
fn cold_modules_are_noticed_and_a_warm_up_leaves_none() {
    let scratch = Scratch::new();
    scratch.write("helper.py", "").write("test_it.py", "import helper\ndef test(): assert helper");
    let cold_start = |flags: &[&str]| {
        let mut run = scratch.opcost(&["run", "-q"]);
        run.args(flags)
            .args(["--", &python("3.14"), "-m", "pytest", "-q"])
            .env("PYTHONDONTWRITEBYTECODE", "1");
        assert!(run.output().unwrap().status.success());
        let run = Profile::read(scratch.path("opcost.json")).unwrap().runs.remove(0);
        (run.cold_start.unwrap(), run.warmed_up)
    };
    let (cold, warmed_up) = cold_start(&[]);
    assert!(cold.compiled >= 1 && cold.rewritten == 1 && !warmed_up, "{cold:?}");
    assert_eq!(cold_start(&["--warmup"]), (Default::default(), true));
}
