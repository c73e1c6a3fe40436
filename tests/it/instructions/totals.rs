//! The totals of whole Python programs, and how they are shared out.

use super::figures::{gate, instructions, profile, sum_where, table, total};
use super::workshop::{MODES, configurations, counted, fixture, succeeded, varied};
use crate::support::{
    JIT_PYTHONS, PYTHONS, Scratch, installed, python, python_with_extensions, text, valgrind,
};
use opcost::profile::{Metric, Phase, Profile};
use serde_json::Value;
use std::collections::BTreeMap;

const PROGRAMS: [&str; 10] = [
    "calls",
    "floats",
    "big_numbers",
    "dictionaries",
    "sorting",
    "patterns",
    "serializing",
    "compressing",
    "exceptions",
    "compiling",
];

#[test]
fn ten_programs_cost_what_cachegrind_counts_and_repeat() {
    // Valgrind hides AVX-512 and counts each repeat of a string instruction, so libc is to use neither.
    let tunables = "glibc.cpu.hwcaps=-AVX512F,-AVX512VL:glibc.cpu.x86_rep_movsb_threshold=0x10000000:\
                    glibc.cpu.x86_rep_stosb_threshold=0x10000000";
    let scratch = Scratch::new();
    let measure = |program: &str| {
        let run = |mut command: std::process::Command| {
            command.args([&python("3.14"), "-S", &fixture("programs.py"), program]);
            command.env("GLIBC_TUNABLES", tunables).env("PYTHONHASHSEED", "0").output().unwrap()
        };
        let [ours, again] = [(); 2].map(|()| {
            succeeded(run(scratch.opcost(&["run", "-q", "--warmup", "--"])), &program);
            instructions(&total(&profile(&scratch))) as f64
        });
        assert!((ours / again - 1.0).abs() < 0.000_01, "{program}: {ours}, then {again}");
        let mut cachegrind = scratch.command(valgrind());
        cachegrind.args(["--tool=cachegrind", "--cachegrind-out-file=counts"]);
        // By default it counts some instructions that did not run, and its low addresses make `id` cheaper.
        cachegrind.args(["--vex-guest-chase=no", "--aspace-minaddr=0x100000000"]);
        let output = run(cachegrind);
        assert!(output.status.success(), "{}", text(&output.stderr));
        let counts = std::fs::read_to_string(scratch.path("counts")).unwrap();
        let theirs: f64 = counts.rsplit("summary:").next().unwrap().trim().parse().unwrap();
        println!("{program}: {ours}, then {again}; Cachegrind {theirs}");
        (ours, theirs)
    };
    // The loader's work before the agent starts is not counted, and would show in programs as short as these.
    let (ours, theirs) = measure("nothing");
    let loading = theirs - ours;
    assert!((0.0..1.5e6).contains(&loading), "{loading}");
    for program in PROGRAMS {
        let (ours, theirs) = measure(program);
        assert!(((ours + loading) / theirs - 1.0).abs() < 0.005, "{program}: {ours} against {theirs}");
    }
}

fn op_counts(profile: &Profile) -> BTreeMap<String, u64> {
    let totals = profile.recordings[0].op_totals().into_iter();
    totals
        .map(|(op, tally)| (op.name.to_string(), tally[Metric::Count]))
        .filter(|&(_, count)| count > 0)
        .collect()
}

#[test]
fn ops_are_counted_as_in_a_light_recording() {
    let scratch = Scratch::new();
    for (version, jit) in configurations("--jit") {
        // Which traces a new class or module invalidates depends on addresses, so the JIT's programs make none.
        let hot = [
            &python(version),
            "-S",
            &fixture("programs.py"),
            "floats",
            "dictionaries",
            "exceptions",
            "calls",
        ];
        let command = if jit == "--jit" { hot.map(String::from).to_vec() } else { varied(version).to_vec() };
        let [light, full] = [&["--light", "--warmup", jit][..], &["--warmup", jit]].map(|flags| {
            counted(&scratch, flags, &command);
            op_counts(&profile(&scratch))
        });
        let differing: Vec<_> = light.iter().filter(|&(op, count)| full.get(op) != Some(count)).collect();
        let differing: Vec<_> = differing.into_iter().map(|(op, count)| (op, count, full.get(op))).collect();
        assert_eq!((differing, full.len()), (vec![], light.len()), "{version} {jit}");
        let idle = sum_where(&profile(&scratch), |phase| phase == Some(Phase::Idle));
        assert_eq!(instructions(&idle), 0, "{version} {jit}: work was taken for waiting");
        assert_eq!(light.keys().any(|op| op.starts_with('_')), jit != "--no-jit");
    }
}

fn cost(row: &Value) -> u64 {
    row["cost"].as_u64().unwrap()
}

fn rows(table: &Value) -> impl Iterator<Item = &Value> {
    table["rows"].as_array().unwrap().iter()
}

#[test]
fn every_view_adds_up_to_a_total_that_detail_does_not_change() {
    let scratch = Scratch::new();
    for (version, jit) in [("3.11", "--no-jit"), ("3.14t", "--no-jit"), ("3.13", "--jit"), ("3.15", "--jit")]
    {
        let views =
            [&["ops", "classes", "activities"][..], &["ops", "activities", "functions", "lines", "native"]];
        let totals = [0, 1].map(|mode| {
            counted(&scratch, &[&["--warmup", jit], MODES[mode]].concat(), &varied(version));
            let total = instructions(&total(&profile(&scratch)));
            for view in views[mode] {
                let table = table(&scratch, view);
                let sums = [rows(&table).map(cost).sum(), cost(&table["total"])];
                assert_eq!(sums, [total; 2], "{version} {view} {:?}", MODES[mode]);
            }
            // A free-threaded build collects by the size of the process, which opcost adds to.
            (total - instructions(&sum_where(&profile(&scratch), |phase| phase == Some(Phase::Gc)))) as f64
        });
        assert!((totals[0] / totals[1] - 1.0).abs() < 0.002, "{version}: {totals:?}");
    }
}

fn cost_of(table: &Value, name: &str) -> f64 {
    rows(table).find(|row| row["name"] == name).map_or(0, cost) as f64
}

/// The share of an activity in the cost of a command.
fn share(activity: &str, flags: &[&str], command: &[String]) -> f64 {
    let scratch = Scratch::new();
    counted(&scratch, flags, command);
    let table = table(&scratch, "activities");
    cost_of(&table, activity) / cost(&table["total"]) as f64
}

fn source(version: &str, source: &str) -> [String; 4] {
    [python(version), "-S".into(), "-c".into(), source.into()]
}

#[test]
fn the_collector_is_apart_from_the_op_that_set_it_off() {
    let collector = std::fs::read_to_string(fixture("collector.py")).unwrap();
    for version in PYTHONS {
        let [with, without] = ["enable", "disable"].map(|verb| {
            let scratch = Scratch::new();
            counted(&scratch, &[], &source(version, &format!("import gc; gc.{verb}()\n{collector}")));
            let table = table(&scratch, "activities");
            [cost_of(&table, "gc"), cost(&table["total"]) as f64]
        });
        // What turning it off saves is what it costs.
        let (gc, saved) = (with[0] - without[0], with[1] - without[1]);
        assert!(gc > 0.1 * with[1] && (gc / saved - 1.0).abs() < 0.05, "{version}: {gc} against {saved}");
    }
}

#[test]
fn compilers_and_the_specializer_are_apart_too() {
    let compiles = "for _ in range(300): compile('def f(x): return [y + 1 for y in x]', '', 'exec')";
    // Each new copy of the function starts cold.
    let specializes = |calls| {
        format!(
            "def f(x): return x.real + x.imag, len([x])\n\
             for _ in range(5000):\n    g = type(f)(f.__code__.replace(), globals()) if {calls} else f\n    \
             for n in range(20): g(n)"
        )
    };
    for version in PYTHONS {
        assert!(share("compile", &[], &source(version, compiles)) > 0.5, "{version}");
        let [cold, warm] =
            ["True", "False"].map(|cold| share("specialize", &[], &source(version, &specializes(cold))));
        assert!(cold > 0.005 && cold > 5.0 * warm, "{version}: {cold} against {warm}");
    }
    for version in JIT_PYTHONS {
        let command = [python(version), fixture("compiler.py")];
        let [on, off] = ["--aggressive", "--no-jit"].map(|flag| share("jit-compile", &[flag], &command));
        assert!(on > 0.2 && off < 0.001, "{version}: {on} against {off}");
    }
}

#[test]
fn the_spinning_of_openblas_does_not_sway_a_gate() {
    let source = "import numpy
square = numpy.random.default_rng(0).random((300, 300))
for _ in range(3): numpy.linalg.solve(square @ square, square)";
    let scratch = Scratch::new();
    let command =
        ["env", "OPENBLAS_NUM_THREADS=2", &python_with_extensions(), "-c", source].map(String::from);
    let [first, second] = [(); 2].map(|()| {
        counted(&scratch, &["--warmup"], &command);
        instructions(&total(&profile(&scratch))) as f64
    });
    assert!((first / second - 1.0).abs() < 0.001, "{first}, then {second}");
}

#[test]
fn real_changes_get_the_right_verdict() {
    const PASSES: i32 = 0;
    const FAILS: i32 = 3;
    let scratch = Scratch::new();
    let record = |side: &str, packages: &str, name: &str| {
        let mut run = scratch.opcost(&["run", "-q", "-o", side, "--", &python("3.14")]);
        run.arg(fixture(&format!("changes/{name}.py"))).arg(side).env("PYTHONPATH", installed(packages));
        succeeded(run.output().unwrap(), &name);
    };
    let check = |name: &str, worse: &str, better: &str| {
        for (base, head, expected) in [(better, worse, FAILS), (worse, better, PASSES)] {
            let (status, said) = gate(&scratch, base, head);
            assert_eq!(status, expected, "{name}, {base} to {head}: {said}");
        }
    };
    for name in
        ["backtracking", "cycles", "list_for_set", "lost_specialization", "quadratic_concat", "sort_for_heap"]
    {
        ["base", "head"].into_iter().for_each(|side| record(side, "packages", name));
        check(name, "head", "base");
    }
    ["base", "head"].into_iter().for_each(|side| record(side, "packages", "regex_for_loop"));
    check("regex_for_loop", "base", "head");
    record("base", "sqlparse-0.4.4", "sqlparse_release");
    record("head", "sqlparse-0.4.3", "sqlparse_release");
    check("sqlparse_release", "head", "base");
}
