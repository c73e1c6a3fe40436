//! How much slower programs run under opcost, and under its peers.

use crate::Options;
use crate::measure::{Usage, geometric_mean, in_turn, table};
use crate::support::{JIT_PYTHONS, Scratch, installed, python, repository, sbcls, valgrind};
use opcost::render::Table;
use std::process::Command;

/// pyperformance's benchmarks that need no other package, with loops for about half a second each.
const BENCHMARKS: [(&str, u32); 16] = [
    ("chaos", 12),
    ("comprehensions", 45_000),
    ("coroutines", 32),
    ("deltablue", 240),
    ("fannkuch", 2),
    ("float", 8),
    ("generators", 18),
    ("go", 6),
    ("hexiom", 110),
    ("nbody", 7),
    ("nqueens", 8),
    ("pyflate", 2),
    ("raytrace", 3),
    ("regex_compile", 6),
    ("richards", 18),
    ("spectral_norm", 6),
];

const COUNT_INSTRUCTIONS: &str = "
import collections, runpy, sys
counts, monitoring = collections.Counter(), sys.monitoring
def count(code, offset): counts[code.co_code[offset]] += 1
monitoring.use_tool_id(2, 'count')
monitoring.register_callback(2, monitoring.events.INSTRUCTION, count)
monitoring.set_events(2, monitoring.events.INSTRUCTION)
del sys.argv[0]
runpy.run_path(sys.argv[0], run_name='__main__')";

/// A way to run a workload: its name, and the words that go before the workload's.
type Contender = (String, Vec<String>);

fn words(words: &[&str]) -> Vec<String> {
    words.iter().map(|&word| word.into()).collect()
}

fn counted(name: &str, flags: &[&str], program: &[&str]) -> Contender {
    (name.into(), words(&[&[env!("CARGO_BIN_EXE_opcost"), "run"], flags, &["--"], program].concat()))
}

fn benchmark((name, loops): (&str, u32)) -> (String, Vec<String>) {
    let script =
        installed("packages").join(format!("pyperformance/data-files/benchmarks/bm_{name}/run_benchmark.py"));
    (name.into(), words(&[script.to_str().unwrap(), "--worker", "-w0", "-n1", "-l", &loops.to_string()]))
}

/// For each workload, each contender's wall time over the first one's. The last rows are the geometric means
/// of that, and of the same by the other clocks.
fn slowdowns(
    rounds: usize,
    jit: bool,
    contenders: &[Contender],
    workloads: &[(String, Vec<String>)],
) -> Vec<(String, Vec<f64>)> {
    let scratch = Scratch::new();
    let measure = |(name, workload): &(String, Vec<String>)| {
        let command = |(_, start): &Contender| -> Command {
            let mut command = scratch.command(&start[0]);
            command
                .args(&start[1..])
                .args(workload)
                .env("PYTHONHASHSEED", "0")
                .env("PYTHON_JIT", if jit { "1" } else { "0" });
            command
        };
        let usages = in_turn(rounds, &mut contenders.iter().map(command).collect::<Vec<_>>());
        let ratios = usages[1..].iter().map(|usage| {
            let Usage { wall_seconds, cpu_seconds, own_seconds, .. } = usages[0];
            [
                usage.wall_seconds / wall_seconds,
                usage.cpu_seconds / cpu_seconds,
                usage.own_seconds / own_seconds,
            ]
        });
        (name.clone(), ratios.collect::<Vec<_>>())
    };
    let measured: Vec<_> = workloads.iter().map(measure).collect();
    let means =
        [(0, "geometric mean"), (1, "the same in CPU time"), (2, "the same by the benchmarks' own timers")]
            .map(|(clock, name)| {
                let mean = |contender: usize| {
                    geometric_mean(measured.iter().map(|(_, ratios)| ratios[contender][clock]))
                };
                (name.into(), (0..contenders.len() - 1).map(mean).collect())
            });
    let rows =
        measured.iter().map(|(name, ratios)| (name.clone(), ratios.iter().map(|[wall, ..]| *wall).collect()));
    rows.chain(means.into_iter().filter(|(_, means): &(_, Vec<f64>)| !means[0].is_nan())).collect()
}

fn compare(
    heading: &str,
    rounds: usize,
    jit: bool,
    contenders: &[Contender],
    workloads: &[(String, Vec<String>)],
) -> Table {
    let titles: Vec<&str> =
        ["Workload"].into_iter().chain(contenders[1..].iter().map(|(name, _)| name.as_str())).collect();
    table(heading, &titles, 3, &slowdowns(rounds, jit, contenders, workloads))
}

pub fn pyperformance(options: &Options) -> Vec<Table> {
    let off = options.versions.iter().map(|version| (version, false));
    let on = options
        .versions
        .iter()
        .filter(|version| JIT_PYTHONS.contains(&version.as_str()))
        .map(|version| (version, true));
    let section = |(version, jit): (&String, bool)| {
        let python = [&*python(version)].map(String::from);
        let program = [python[0].as_str()];
        let contenders = [
            ("plain".into(), python.to_vec()),
            counted("run", &[], &program),
            counted("run --detail", &["--detail"], &program),
        ];
        let heading = format!("Slowdown on {version}, JIT {}", if jit { "on" } else { "off" });
        compare(&heading, options.rounds, jit, &contenders, &BENCHMARKS.map(benchmark))
    };
    off.chain(on).map(section).collect()
}

pub fn peers(options: &Options) -> Vec<Table> {
    let python = &python("3.15");
    let contenders = [
        ("plain".into(), words(&[python])),
        counted("opcost", &[], &[python]),
        counted("opcost --detail", &["--detail"], &[python]),
        (
            "profiling.sampling".into(),
            words(&[python, "-m", "profiling.sampling", "run", "--opcodes", "--gecko", "-o", "samples.json"]),
        ),
        ("cProfile".into(), words(&[python, "-m", "cProfile", "-o", "calls.prof"])),
        ("sys.monitoring".into(), words(&[python, "-c", COUNT_INSTRUCTIONS])),
        (
            "Cachegrind".into(),
            words(&[&valgrind(), "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=out", python]),
        ),
    ];
    let few: Vec<_> = BENCHMARKS
        .into_iter()
        .filter(|(name, _)| ["go", "nbody", "richards"].contains(name))
        .map(benchmark)
        .collect();
    let mut tables = vec![compare(
        "Slowdown beside other profilers, on 3.15",
        options.rounds.min(2),
        false,
        &contenders,
        &few,
    )];
    if let [plain, pystats] = &options.pystats[..] {
        let contenders = [
            ("plain".into(), words(&[plain])),
            counted("opcost", &[], &[plain]),
            ("pystats".into(), words(&[pystats, "-X", "pystats"])),
        ];
        tables.push(compare(
            "Slowdown beside a pystats build",
            options.rounds,
            false,
            &contenders,
            &BENCHMARKS.map(benchmark),
        ));
    }
    tables
}

pub fn lisp(options: &Options) -> Vec<Table> {
    let mut files: Vec<_> =
        repository("benches/lisp").read_dir().unwrap().map(|entry| entry.unwrap().path()).collect();
    files.retain(|path| path.is_file());
    files.sort();
    let workload = |path: &std::path::PathBuf| {
        (path.file_stem().unwrap().display().to_string(), vec![path.display().to_string()])
    };
    let workloads: Vec<_> = files.iter().map(workload).collect();
    let section = |(sbcl, version): (String, &str)| {
        let script = [sbcl.as_str(), "--script"];
        let driven = |name: &str, driver: &str| {
            (
                name.into(),
                words(
                    &[
                        &script[..],
                        &[repository(&format!("benches/lisp/drivers/{driver}.lisp")).to_str().unwrap()],
                    ]
                    .concat(),
                ),
            )
        };
        let contenders = [
            ("plain".into(), words(&script)),
            counted("run", &[], &script),
            counted("run --detail", &["--detail"], &script),
            driven("sb-cover", "sb-cover"),
            driven("sb-sprof", "sb-sprof"),
        ];
        compare(&format!("Slowdown on SBCL {version}"), options.rounds, false, &contenders, &workloads)
    };
    sbcls().into_iter().zip(["2.2", "2.6.5"]).map(section).collect()
}
