//! How much slower programs run under opcost, and under its peers.

use crate::measure::{Usage, command, geometric_mean, in_turn, under_cachegrind};
use crate::options::{Mode, Options};
use crate::support::{Scratch, python, sbcls};
use crate::table::{self, fixed};
use crate::workloads::{self, FEW, USUAL, Workload, benchmarks, source};

const COUNT_INSTRUCTIONS: &str = "
import collections, runpy, sys
counts, monitoring = collections.Counter(), sys.monitoring
def count(code, offset): counts[code.co_code[offset]] += 1
monitoring.use_tool_id(2, 'count')
monitoring.register_callback(2, monitoring.events.INSTRUCTION, count)
monitoring.set_events(2, monitoring.events.INSTRUCTION)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name='__main__')";

/// A way to run a workload.
struct Contender {
    name: String,
    /// The words that go before the workload's.
    start: Vec<String>,
}

impl Contender {
    fn new(name: &str, start: &[impl AsRef<str>]) -> Self {
        Self { name: name.into(), start: start.iter().map(|word| word.as_ref().into()).collect() }
    }
}

/// `program` alone, and then recorded in each of `modes`.
fn plain_and_recorded(options: &Options, modes: &[Mode], program: &[&str]) -> Vec<Contender> {
    let recorded = |mode: &Mode| Contender::new(&mode.name(), &options.recording(mode.flags(), program));
    [Contender::new("plain", program)].into_iter().chain(modes.iter().map(recorded)).collect()
}

/// For each workload, each contender's wall time over the first one's. The last rows are the geometric means
/// of that, and of the same by the other clocks.
fn compare(heading: &str, rounds: u32, jit: bool, contenders: &[Contender], workloads: &[Workload]) {
    let names = contenders[1..].iter().map(|contender| contender.name.as_str());
    table::start(heading, ["Workload"].into_iter().chain(names));
    let scratch = Scratch::new();
    let mut measured = Vec::new();
    for workload in workloads {
        let run = |contender: &Contender| {
            command(&scratch, jit, &[&contender.start[..], &workload.arguments].concat())
        };
        let usages = in_turn(rounds, &mut contenders.iter().map(run).collect::<Vec<_>>());
        let ratios = usages[1..].iter().map(|usage| usage.wall_seconds / usages[0].wall_seconds);
        table::row(&workload.name, ratios.map(|ratio| fixed(ratio, 3)));
        measured.push(usages);
    }
    let add_means = |name: &str, clock: fn(&Usage) -> f64| {
        let mean = |contender: usize| {
            geometric_mean(measured.iter().map(|usages| clock(&usages[contender]) / clock(&usages[0])))
        };
        table::row(name, (1..contenders.len()).map(|contender| fixed(mean(contender), 3)));
    };
    add_means("geometric mean", |usage| usage.wall_seconds);
    add_means("the same in CPU time", |usage| usage.cpu_seconds);
    add_means("the same by the benchmarks' own timers", |usage| usage.own_seconds);
}

pub fn pyperformance(options: &Options) {
    for python in options.interpreters() {
        let contenders = plain_and_recorded(options, &options.modes, &[&python.path]);
        let heading = format!("Slowdown on {}", python.name);
        compare(&heading, options.rounds, python.jit, &contenders, &benchmarks(options, &USUAL));
    }
}

pub fn cachegrind(options: &Options) {
    for python in options.interpreters() {
        let mut contenders = plain_and_recorded(options, &options.modes, &[&python.path]);
        contenders.push(Contender::new("Cachegrind", &under_cachegrind(&python.path)));
        let heading = format!("Slowdown beside Cachegrind on {}", python.name);
        compare(&heading, options.rounds, python.jit, &contenders, &benchmarks(options, &FEW));
    }
}

pub fn peers(options: &Options) {
    let python = &*python("3.15");
    let sampling = [python, "-m", "profiling.sampling", "run", "--opcodes", "--gecko", "-o", "samples.json"];
    let mut contenders = plain_and_recorded(options, &options.modes, &[python]);
    contenders.extend([
        Contender::new("profiling.sampling", &sampling),
        Contender::new("cProfile", &[python, "-m", "cProfile", "-o", "calls.prof"]),
        Contender::new("sys.monitoring", &[python, "-c", COUNT_INSTRUCTIONS]),
    ]);
    let heading = "Slowdown beside other profilers, on 3.15";
    compare(heading, options.rounds, false, &contenders, &benchmarks(options, &FEW));
    if let [plain, pystats] = &options.pystats[..] {
        let mut contenders = plain_and_recorded(options, &options.modes, &[plain]);
        contenders.push(Contender::new("pystats", &[pystats, "-X", "pystats"]));
        compare(
            "Slowdown beside a pystats build",
            options.rounds,
            false,
            &contenders,
            &benchmarks(options, &USUAL),
        );
    }
}

pub fn lisp(options: &Options) {
    for (sbcl, version) in sbcls().iter().zip(["2.2", "2.6.5"]) {
        let mut contenders = plain_and_recorded(options, &[Mode::Default, Mode::Detail], &[sbcl, "--script"]);
        contenders.extend(["sb-cover", "sb-sprof"].map(|driver| {
            Contender::new(driver, &[sbcl, "--script", &source(&format!("lisp/drivers/{driver}.lisp"))])
        }));
        let heading = format!("Slowdown on SBCL {version}");
        compare(&heading, options.rounds, false, &contenders, &workloads::lisp(options));
    }
}
