//! `opcost stress` and `opcost sweep`, on real interpreters.

use crate::support::{PYTHONS, Scratch, python, repository, text};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader, Write};
use std::process::{Output, Stdio};

/// Enough work for the aggressive JIT, and too little for the stock one from 3.14.
const LOOP: &str = "def work():\n    for i in range(100):\n        pass\nwork()\n";

/// A program that does `wrong` once its `x + x` has been specialized, and `right` if not.
fn planted(right: &str, wrong: &str) -> String {
    format!(
        "def guilty(x):
    return x + x
guilty(1), guilty(1), guilty(1)
if guilty.__code__._co_code_adaptive.count({add_int}):
    {wrong}
else:
    {right}
{LOOP}",
        add_int = "__import__('opcode')._specialized_opmap['BINARY_OP_ADD_INT']"
    )
}

fn parsed(output: &Output) -> (Option<i32>, Value) {
    let report = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    (output.status.code(), report)
}

/// Runs an opcost command on `source`, and gives its exit status and its report.
fn on_program(scratch: &Scratch, arguments: &[&str], version: &str, source: &str) -> (Option<i32>, Value) {
    let mut command = scratch.write("app.py", source).opcost(arguments);
    parsed(&command.args(["--format", "json", "--", &python(version), "app.py"]).output().unwrap())
}

fn stress(source: &str) -> (Option<i32>, Value) {
    on_program(&Scratch::new(), &["stress"], "3.14", source)
}

fn rows<'a>(report: &'a Value, view: &str) -> &'a [Value] {
    let table = report["tables"].as_array().unwrap().iter().find(|table| table["view"] == view);
    table.unwrap_or_else(|| panic!("no {view} in {report:#}"))["rows"].as_array().unwrap()
}

#[track_caller]
fn assert_verdict(
    (status, report): &(Option<i32>, Value),
    verdict: &str,
    expected_status: i32,
    reason: &str,
) {
    assert_eq!(
        (&report["verdict"], *status),
        (&json!(verdict), Some(expected_status)),
        "{}",
        report["notes"]
    );
    assert!(report["notes"][0].as_str().unwrap().contains(reason), "{}", report["notes"]);
}

/// Checks a real bug on every build: found on those that have it, and reproduced by the printed command.
fn check_bug(script: &str, faulty: &[&str], guilty: &str, lines: std::ops::RangeInclusive<u64>) {
    let scratch = Scratch::new();
    std::fs::copy(repository("tests/fixtures/stress").join(script), scratch.path(script)).unwrap();
    for version in PYTHONS.into_iter().chain(["3.15.0"]) {
        let mut command =
            scratch.opcost(&["stress", "--format", "json", "--", &python(version), script, "40"]);
        let (status, report) = parsed(&command.output().unwrap());
        if !faulty.contains(&version) {
            assert_eq!(
                (status, &report["culprits"]),
                (Some(0), &json!([])),
                "{version}: {}",
                report["notes"]
            );
            continue;
        }
        assert_eq!((status, &report["minimal"]), (Some(3), &json!(true)), "{version}: {}", report["notes"]);
        let is_guilty = |site: &Value| {
            site["file"] == script
                && site["function"] == guilty
                && lines.contains(&site["line"].as_u64().unwrap())
        };
        let culprits = report["culprits"].as_array().unwrap();
        assert!(culprits.iter().any(is_guilty) && culprits.len() < 10, "{version}: {culprits:?}");
        let line = report["reproduce"].as_str().unwrap().replacen("opcost", "\"$0\"", 1);
        let again = scratch.command("sh").args(["-c", &line, env!("CARGO_BIN_EXE_opcost")]).output().unwrap();
        assert!(line.contains("--only-site") && text(&again.stdout) != "ok\n", "{version}: {again:?}");
        assert!(![Some(2), Some(125)].contains(&again.status.code()), "{version}: {again:?}");
    }
}

#[test]
fn finds_a_global_kept_from_another_namespace() {
    check_bug("foreign_globals.py", &["3.13", "3.14"], "total", 15..=19);
}

#[test]
fn finds_a_yield_from_that_fails_at_its_end() {
    check_bug("yield_from.py", &["3.15.0"], "flatten", 7..=11);
}

#[test]
fn finds_a_skipped_property_with_no_help_from_the_jit() {
    check_bug("module_property.py", &["3.14", "3.14t", "3.15", "3.15.0"], "<genexpr>", 17..=17);
}

#[test]
fn every_kind_of_difference_is_traced_to_its_line() {
    for (wrong, reason) in [
        ("print('stderr', file=__import__('sys').stderr)", "differed"),
        ("__import__('os').write(1, b'\\xfe')", "differed"),
        ("raise SystemExit(7)", "exit status 7 in place of exit status 0"),
        ("__import__('os').kill(__import__('os').getpid(), 9)", "signal 9 (SIGKILL)"),
    ] {
        let found = stress(&planted("__import__('os').write(1, b'\\xff')", wrong));
        assert_verdict(&found, "diverged", 3, reason);
        assert_eq!(
            found.1["culprits"],
            json!([{"file": "app.py", "line": 2, "function": "guilty", "op": "BINARY_OP"}])
        );
    }
}

#[test]
fn what_varies_is_masked_and_hides_no_wrong_result() {
    let noise = "import os, tempfile, time, uuid
with tempfile.TemporaryDirectory() as folder:
    print(object(), f'in {time.process_time():.2f}s', folder, uuid.uuid4(), time.time(), os.getpid(), end=' ')
";
    let same = stress(&(noise.to_owned() + &planted("print(42)", "print(42)")));
    assert_verdict(&same, "same", 0, "Same");
    let masked: Vec<_> = rows(&same.1, "masked").iter().map(|row| &row["what"]).collect();
    assert_eq!(masked, ["duration", "address", "words that vary"]);

    let diverged = stress(&(noise.to_owned() + &planted("print(42)", "print(43)")));
    assert_verdict(&diverged, "diverged", 3, "differed");
    assert!(rows(&diverged.1, "stdout")[2]["text"].as_str().unwrap().ends_with(" 43"));

    let ignored = on_program(
        &Scratch::new(),
        &["stress", "--ignore", r"seed \d+"],
        "3.14",
        &planted("print('seed 1')", "print('seed 2')"),
    );
    assert_verdict(&ignored, "same", 0, "Same");
}

#[test]
fn a_result_with_a_unit_of_time_is_compared() {
    let source = planted("print('timeout is 30000s')", "print('timeout is 5000s')");
    let diverged = stress(&source);
    assert_verdict(&diverged, "diverged", 3, "differed");
    assert_eq!(rows(&diverged.1, "stdout")[2]["text"], "+timeout is 5000s");
    assert_eq!(diverged.1["culprits"][0]["function"], "guilty");
    let ignored = on_program(&Scratch::new(), &["stress", "--ignore", r"\d+s"], "3.14", &source);
    assert_verdict(&ignored, "same", 0, "Same");

    let short = stress(&planted("print('delay is 30us')", "print('delay is 5us')"));
    assert_verdict(&short, "inconclusive", 4, "--ignore");
    assert_eq!(rows(&short.1, "stdout")[2]["text"], "+delay is 5us");
    let measured = "import time\nprint('waited', time.monotonic_ns(), 'ns')\n";
    assert_verdict(&stress(&[measured, LOOP].concat()), "same", 0, "Same");
}

#[test]
fn an_unfinished_search_blames_no_line() {
    // A narrowing run is told by the sites that it does not let specialize. It asks opcost to stop.
    let stop = "import os, opcode, time
def innocent(x):
    return x * x
for _ in range(9):
    innocent(1)
def has(function, op):
    return opcode._specialized_opmap[op] in function.__code__._co_code_adaptive[::2]
if has(guilty, 'BINARY_OP_ADD_INT') and not has(innocent, 'BINARY_OP_MULTIPLY_INT'):
    os.kill(os.getppid(), 15)
    time.sleep(600)
";
    let (_, report) = stress(&(planted("print(1)", "print(2)") + stop));
    assert_eq!((&report["verdict"], &report["minimal"]), (&json!("diverged"), &json!(false)));
    assert!(report["culprits"] == json!([]) && rows(&report, "culprits").is_empty(), "{report:#}");
    assert!(report["suspects"] == json!([]) && report.to_string().contains("before it had ruled out any"));
    assert!(!report["reproduce"].as_str().unwrap().contains("--only-site"));
}

#[test]
fn a_passing_test_suite_raises_no_alarm() {
    let scratch = Scratch::new();
    let suite = "import unittest
class Sums(unittest.TestCase):
    def test_range(self):
        self.assertEqual(sum(n for n in range(100)), 4950)
";
    scratch.write("test_sums.py", suite);
    for runner in ["pytest", "unittest"] {
        let mut command = scratch.opcost(&["stress", "--format", "json", "--", &python("3.14")]);
        let found = parsed(&command.args(["-m", runner, "-v", "--durations=3"]).output().unwrap());
        assert_verdict(&found, "same", 0, "Same");
        assert!(rows(&found.1, "masked").iter().any(|row| row["what"] == "the slowest tests"), "{runner}");
    }
}

#[test]
fn a_hang_is_a_divergence_and_its_children_are_ended() {
    let scratch = Scratch::new();
    // Only the two runs that confirm it hang: narrowing would wait for many more.
    let source = "import os, sys, time
for i in range(100):
    if sys._jit.is_active():
        if len(open('pids').read().split()) == 4:
            sys.exit(1)
        os.fork()
        open('pids', 'a').write(f'{os.getpid()} ')
        time.sleep(600)
";
    let found = on_program(scratch.write("pids", ""), &["stress"], "3.14", source);
    assert_verdict(&found, "diverged", 3, "a hang");
    assert_eq!(found.1["culprits"][0]["op"], "JUMP_BACKWARD");
    let pids = std::fs::read_to_string(scratch.path("pids")).unwrap();
    assert!(pids.split_whitespace().all(|pid| !std::path::Path::new("/proc").join(pid).exists()), "{pids}");
}

#[test]
fn chance_is_not_a_divergence() {
    let count = "import os\nopen('runs', 'a').write('.')\nrun = os.path.getsize('runs')\n";
    assert_verdict(
        &stress(&format!("{count}{LOOP}raise SystemExit(run % 2 == 0)")),
        "flaky",
        4,
        "later exit status 1",
    );
    assert_verdict(&stress(&format!("{count}{LOOP}print(run == 3)")), "flaky", 4, "1 of ");
}

#[test]
fn it_never_passes_emptily() {
    let failing = stress(&format!("{LOOP}raise SystemExit('broken')"));
    assert_verdict(&failing, "inconclusive", 4, "fails in the reference too");
    assert_eq!(rows(&failing.1, "stderr"), [json!({"text": "broken"})]);
    assert_verdict(&stress("pass"), "inconclusive", 4, "compiled nothing");
    let slow =
        on_program(&Scratch::new(), &["stress", "--budget", "0.5"], "3.14", "import time; time.sleep(600)");
    assert_verdict(&slow, "inconclusive", 4, "--budget");

    let output = Scratch::new().opcost(&["stress", "--", "true"]).output().unwrap();
    assert!(output.status.code() == Some(2) && text(&output.stderr).contains("no CPython"), "{output:?}");
}

#[test]
fn work_that_was_not_stressed_is_not_the_same() {
    let scratch = Scratch::new();
    scratch.write("burn.c", "#include <time.h>\nint main(void) { while (clock() < CLOCKS_PER_SEC / 2); }");
    assert!(scratch.command("cc").args(["burn.c", "-o", "burn"]).status().unwrap().success());
    let source = format!("{LOOP}import os\nos.system('./burn')");
    let refused = on_program(&scratch, &["stress"], "3.14", &source);
    assert_verdict(&refused, "inconclusive", 4, "--allow-uncounted");
    let allowed = on_program(&scratch, &["stress", "--allow-uncounted"], "3.14", &source);
    assert_verdict(&allowed, "same", 0, "Same");
    for (_, report) in [refused, allowed] {
        assert!(report["notes"][1].as_str().unwrap().contains("of the CPU time"), "{}", report["notes"]);
    }
    assert_verdict(&stress(&source.replace("./burn", "ls")), "same", 0, "Same");
}

#[test]
fn reports_keep_secrets_in_the_command_to_themselves() {
    let (scratch, python) = (Scratch::new(), python("3.14"));
    scratch.write("app.py", &planted("print(1)", "print(2)"));
    let report = |opcost: &[&str], format, arguments: &[&str]| {
        let mut command = scratch.opcost(opcost);
        text(
            &command
                .args(["--format", format, "--", &python, "app.py"])
                .args(arguments)
                .output()
                .unwrap()
                .stdout,
        )
    };
    for (format, arguments) in [
        ("json", &["--token", "Hunter2"][..]),
        ("table", &["postgres://me:Hunter2@db/x"]),
        ("markdown", &["-p", "Hunter2"]),
    ] {
        let diverged = report(&["stress"], format, arguments);
        assert!(diverged.contains("Put back the arguments") && !diverged.contains("Hunter2"), "{diverged}");
    }
    let swept = report(&["sweep", "--runs", "1", "--set", "warmup=2"], "table", &["-p", "Hunter2"]);
    assert!(swept.contains("app.py -p …") && !swept.contains("Hunter2"), "{swept}");
    assert!(report(&["stress"], "json", &["-k", "a or b"]).contains("app.py -k 'a or b'"));
}

#[test]
fn it_says_how_hard_it_pushed() {
    let (_, report) = stress(LOOP);
    let [stock, aggressive] = rows(&report, "push") else { panic!("{report:#}") };
    assert_eq!(
        (&stock["traces"], &stock["jit_share"], &stock["uops_run"]),
        (&json!(0), &json!(0.0), &json!(0))
    );
    assert!(aggressive["traces"].as_u64() > Some(0) && aggressive["jit_share"].as_f64() > Some(0.0));
    let coverage = rows(&report, "coverage");
    let ran = coverage.iter().filter(|op| op["tier"] == "uop" && op["aggressive"] != 0);
    assert_eq!(aggressive["uops_run"], ran.clone().count());
    assert!(ran.map(|op| &op["name"]).any(|name| name == "_ITER_NEXT_RANGE"));

    let without_jit = on_program(&Scratch::new(), &["stress"], "3.12", LOOP);
    assert_verdict(&without_jit, "same", 0, "Same");
    assert!(
        without_jit.1.to_string().contains("has no JIT")
            && rows(&without_jit.1, "push")[1]["traces"].is_null()
    );
}

#[test]
fn every_run_gets_the_same_stdin_though_it_never_closes() {
    let scratch = Scratch::new();
    scratch.write("app.py", &format!("{LOOP}open('seen', 'a').write(input())"));
    let mut command = scratch.opcost(&["stress", "--", &python("3.14"), "app.py"]);
    let mut child =
        command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let mut stdin = child.stdin.take().unwrap();
    stdin.write_all(b"abc\n").unwrap();
    assert!(child.wait_with_output().unwrap().status.success());
    assert_eq!(std::fs::read_to_string(scratch.path("seen")).unwrap(), "abcabcabc");
}

#[test]
fn a_request_to_stop_ends_the_command_too() {
    let scratch = Scratch::new();
    scratch.write(
        "app.py",
        "import os, time\nprint(os.getpid(), file=open('fifo', 'w'), flush=True)\ntime.sleep(600)",
    );
    assert!(scratch.command("mkfifo").arg("fifo").status().unwrap().success());
    let mut command = scratch.opcost(&["stress", "--format", "json", "--", &python("3.14"), "app.py"]);
    let child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
    let pid =
        BufReader::new(std::fs::File::open(scratch.path("fifo")).unwrap()).lines().next().unwrap().unwrap();
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::TERM)
        .unwrap();
    assert_verdict(&parsed(&child.wait_with_output().unwrap()), "inconclusive", 143, "interrupted");
    assert!(!std::path::Path::new("/proc").join(pid).exists());
}

#[test]
fn a_sweep_runs_every_point_of_its_grid() {
    let source = "def work():\n    for i in range(3000):\n        pass\nwork()\n";
    let arguments =
        ["sweep", "--runs", "2", "--set", "jump-backward=2000,3500", "--set", "side_exit=100,200"];
    let (status, report) = on_program(&Scratch::new(), &arguments, "3.14", source);
    let points = rows(&report, "sweep");
    let seen: Vec<_> =
        points.iter().map(|row| json!([row["jump-backward"], row["side-exit"], row["traces"]])).collect();
    let expected =
        json!([["stock", "stock", 0], [2000, 100, 1], [2000, 200, 1], [3500, 100, 0], [3500, 200, 0]]);
    assert_eq!((status, json!(seen)), (Some(0), expected));
    assert!(points[1]["jit_code_bytes"].as_u64() > Some(0) && points[3]["jit_code_bytes"] == 0);
    assert!(points[0]["cost"] == points[3]["cost"] && points[0]["cost"] != points[1]["cost"]);
    let is_timed = |row: &Value| row["cpu_seconds"].as_f64() > Some(0.0) && row["cpu_seconds_stdev"].is_f64();
    assert!(points.iter().all(|row| is_timed(row) && row["runs"] == 2));
}

#[test]
fn a_sweep_gives_no_figures_for_a_point_that_fails() {
    let source = "import sys\nfor i in range(100):\n    if sys._jit.is_active():\n        sys.exit(5)\n";
    let (status, report) = on_program(
        &Scratch::new(),
        &["sweep", "--runs", "1", "--set", "jump-backward=15,500"],
        "3.14",
        source,
    );
    let points = rows(&report, "sweep");
    assert_eq!((status, &points[1]["failure"]), (Some(3), &json!("exit status 5")));
    assert!(points[1]["cpu_seconds"].is_null() && points[1]["cost"].is_null() && points[2]["cost"].is_u64());
}

#[test]
fn a_sweep_never_passes_stock_runs_off_as_a_threshold() {
    let sweep = |versions: &[&str]| {
        let script: String =
            versions.iter().map(|version| format!("{} -c pass; ", python(version))).collect();
        let arguments = ["sweep", "--runs", "1", "--set", "resume=31", "--", "sh", "-c", &(script + "true")];
        Scratch::new().opcost(&arguments).output().unwrap()
    };
    let none = sweep(&["3.14"]);
    assert!(none.status.code() == Some(2) && text(&none.stderr).contains("could take `resume`"), "{none:?}");
    let one = sweep(&["3.14", "3.15"]);
    assert!(one.status.success() && text(&one.stdout).contains("was not in force"), "{one:?}");
}

#[test]
fn bad_requests_are_refused_with_the_cause() {
    let (scratch, python) = (Scratch::new(), python("3.14"));
    scratch.write("app.py", LOOP);
    for (arguments, cause) in [
        (&["sweep", "--set", "cooldown=5,0"][..], "hangs"),
        (&["sweep", "--set", "resume=31"], "no threshold `resume`"),
        (&["sweep", "--set", "warmup=1", "--set", "warmup=2"], "set twice"),
        (&["stress", "--budget", "soon"], "90s"),
        (&["stress", "-o", "app.py"], "is an input"),
        (&["stress", "-o", "nowhere/report.txt"], "cannot write"),
    ] {
        let output = scratch.opcost(arguments).args(["--", &python, "app.py"]).output().unwrap();
        assert!(output.status.code() == Some(2) && text(&output.stderr).contains(cause), "{output:?}");
    }
}
