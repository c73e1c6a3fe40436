//! How opcost's figures compare with measurements that owe nothing to it.

use crate::measure::{command, geometric_deviation, in_turn, once, stdout, under_cachegrind};
use crate::options::{Interpreter, Options};
use crate::support::{Scratch, python, sbcls};
use crate::table::{self, fixed};
use crate::workloads::{self, C_BOUND, FURTHER, USUAL, Workload, benchmarks, source};
use serde_json::Value;
use std::process::Command;

/// Makes glibc choose the same routines with and without Valgrind, which hides AVX-512, and keeps it from string
/// instructions, which the two tools charge differently.
const SAME_ROUTINES: &str = "glibc.cpu.hwcaps=-AVX512F,-AVX512VL,-AVX512BW,-AVX512DQ,-AVX512CD,-FSRM\
    :glibc.cpu.x86_rep_movsb_threshold=0x10000000000:glibc.cpu.x86_rep_stosb_threshold=0x10000000000";

/// The first table of the report on the last run in `scratch`.
fn reported(options: &Options, scratch: &Scratch, flags: &[&str]) -> Value {
    let json = stdout(scratch.command(&options.opcost).args(["report", "--format", "json"]).args(flags));
    serde_json::from_str::<Value>(&json).unwrap()["tables"][0].take()
}

/// NaN for a figure that the report lacks.
fn number(figure: &Value) -> f64 {
    figure.as_f64().unwrap_or(f64::NAN)
}

fn running(
    scratch: &Scratch,
    python: &Interpreter,
    start: &[impl AsRef<str>],
    workload: &Workload,
) -> Command {
    let mut command = command(scratch, python.jit, start);
    command.args(&workload.arguments);
    command
}

/// A plain run's CPU time for each unit of each cost.
struct Rates {
    is_c_bound: bool,
    /// By count, by count × size and by instructions.
    picoseconds: [f64; 3],
}

pub fn prediction(options: &Options) {
    for python in options.interpreters() {
        let titles = ["Benchmark", "CPU seconds", "ps an op", "ps a byte", "ps an instruction"];
        table::start(&format!("CPU time ÷ cost on {}", python.name), titles);
        let (scratch, mut all) = (Scratch::new(), Vec::new());
        for workload in benchmarks(options, &[&USUAL[..], &FURTHER, &C_BOUND].concat()) {
            once(&mut running(&scratch, &python, &options.recording(&[], &[&python.path]), &workload));
            let plain = running(&scratch, &python, &[&python.path], &workload);
            let seconds = in_turn(options.rounds, &mut [plain])[0].cpu_seconds;
            let [usual, sized] =
                [&[][..], &["--cost", "size"]].map(|flags| reported(options, &scratch, flags));
            let costs = [&usual["total"]["count"], &sized["total"]["cost"], &usual["total"]["instructions"]];
            let picoseconds = costs.map(|cost| 1e12 * seconds / number(cost));
            table::row(
                &workload.name,
                [fixed(seconds, 2)].into_iter().chain(picoseconds.map(|rate| fixed(rate, 1))),
            );
            all.push(Rates {
                is_c_bound: C_BOUND.iter().any(|(name, _)| *name == workload.name),
                picoseconds,
            });
        }
        for (name, has_c) in [("geometric standard deviation", true), ("the same without the C-bound", false)]
        {
            let kept: Vec<_> = all.iter().filter(|rates| has_c || !rates.is_c_bound).collect();
            let deviation = |cost: usize| {
                geometric_deviation(&Vec::from_iter(kept.iter().map(|rates| rates.picoseconds[cost])))
            };
            let cells = [String::new()].into_iter().chain((0..3).map(|cost| fixed(deviation(cost), 3)));
            table::row(&format!("{name}, of {}", kept.len()), cells);
        }
    }
}

pub fn instructions(options: &Options) {
    for python in options.interpreters() {
        let titles =
            ["Program", "Cachegrind", "opcost", "Difference, %", "Range of opcost's runs", "The same, %"];
        table::start(&format!("Instructions on {}", python.name), titles);
        let scratch = Scratch::new();
        for workload in workloads::repeatable(options) {
            // `--warmup` fixes the addresses.
            let recording = options.recording(&["--warmup"], &[&python.path]);
            let mut recorded = running(&scratch, &python, &recording, &workload);
            let count = |_| {
                once(recorded.env("GLIBC_TUNABLES", SAME_ROUTINES));
                number(&reported(options, &scratch, &[])["total"]["instructions"])
            };
            let mut totals: Vec<f64> = (0..options.rounds.max(2)).map(count).collect();
            totals.sort_by(f64::total_cmp);
            let (ours, range) = (totals[0], totals[totals.len() - 1] - totals[0]);

            let mut cachegrind = under_cachegrind(&python.path);
            // By default it counts some instructions that did not run, and its low addresses make `id` cheaper.
            cachegrind
                .splice(1..1, ["--vex-guest-chase=no", "--aspace-minaddr=0x100000000"].map(String::from));
            let mut simulated = running(&scratch, &python, &cachegrind, &workload);
            once(simulated.env("GLIBC_TUNABLES", SAME_ROUTINES));
            let counts = std::fs::read_to_string(scratch.path("cachegrind.out")).unwrap();
            let theirs: f64 = counts.rsplit_once("summary:").unwrap().1.trim().parse().unwrap();
            let difference = 100.0 * (ours / theirs - 1.0);
            let cells = [
                fixed(theirs, 0),
                fixed(ours, 0),
                fixed(difference, 3),
                fixed(range, 0),
                fixed(100.0 * range / ours, 5),
            ];
            table::row(&workload.name, cells);
        }
    }
}

/// A program that splits its time between two ops or functions, and prints what it measured of that.
struct Split<'a> {
    name: &'a str,
    flags: &'a [&'a str],
    program: &'a [&'a str],
    view: &'a str,
    /// The key that names a row of the view.
    key: &'a str,
    rows: [&'a str; 2],
}

pub fn sampling(options: &Options) {
    table::start("Sampled time", ["Of", "Known share, %", "Sampled share, %", "Sampled time ÷ CPU time"]);
    let (python, [_, sbcl]) = (python("3.14"), sbcls());
    let bytecodes = Split {
        name: "bytecodes",
        flags: &["--light", "--no-jit"],
        program: &[&python, &source("time/split.py")],
        view: "time",
        key: "name",
        rows: ["UNARY_INVERT", "CONTAINS_OP"],
    };
    let uops = Split {
        name: "uops",
        flags: &["--light", "--aggressive", "--detail"],
        rows: ["_UNARY_INVERT", "_CONTAINS_OP"],
        ..bytecodes
    };
    let lisp = Split {
        name: "Lisp functions",
        flags: &["--detail"],
        program: &[&sbcl, "--script", &source("time/split.lisp")],
        view: "functions",
        key: "function",
        rows: ["DIVIDE", "ROOT"],
    };
    for split in [bytecodes, uops, lisp].into_iter().filter(|split| options.wants(split.name)) {
        let scratch = Scratch::new();
        let printed = stdout(&mut command(&scratch, false, &options.recording(split.flags, split.program)));
        let (known, used) = printed.trim().split_once(' ').unwrap();
        let [known, used] = [known, used].map(|figure| figure.parse::<f64>().unwrap());
        let report = reported(options, &scratch, &["--view", split.view]);
        let [first, second] = split.rows.map(|name| {
            let row = report["rows"].as_array().unwrap().iter().find(|row| row[split.key] == name);
            row.map_or(f64::NAN, |row| number(&row["time_ns"]) / 1e9)
        });
        let both = first + second;
        table::row(
            split.name,
            [fixed(100.0 * known, 1), fixed(100.0 * first / both, 1), fixed(both / used, 3)],
        );
    }
}
