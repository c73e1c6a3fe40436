//! The programs that are measured.

use crate::options::Options;
use crate::support::{installed, repository};

/// pyperformance's benchmarks for the slowdown, with loops for about half a second each.
pub const USUAL: [(&str, u32); 16] = [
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

/// More that need no other package.
pub const FURTHER: [(&str, u32); 8] = [
    ("async_generators", 3),
    ("deepcopy", 2_500),
    ("logging", 2_500),
    ("mdp", 1),
    ("meteor_contest", 9),
    ("richards_super", 20),
    ("scimark", 2),
    ("typing_runtime_protocols", 5_000),
];

/// Those that spend their time in C.
pub const C_BOUND: [(&str, u32); 5] =
    [("json_dumps", 100), ("json_loads", 2_000), ("pidigits", 4), ("regex_v8", 40), ("telco", 120)];

/// For peers that are slow.
pub const FEW: [(&str, u32); 3] = [("go", 6), ("nbody", 7), ("richards", 18)];

/// The functions of `benches/programs.py`.
const PROGRAMS: [&str; 10] = [
    "arithmetic",
    "calls",
    "exceptions",
    "collector",
    "integers",
    "sorting",
    "patterns",
    "serializing",
    "compression",
    "compiling",
];

pub struct Workload {
    pub name: String,
    /// What follows the name of the runtime.
    pub arguments: Vec<String>,
}

pub fn benchmarks(options: &Options, benchmarks: &[(&str, u32)]) -> Vec<Workload> {
    let workload = |&(name, loops): &(&str, u32)| {
        let script = format!("pyperformance/data-files/benchmarks/bm_{name}/run_benchmark.py");
        let script = installed("packages").join(script).display().to_string();
        let arguments = [&script, "--worker", "-w0", "-n1", "-l", &loops.to_string()];
        Workload { name: name.into(), arguments: arguments.map(String::from).into() }
    };
    benchmarks.iter().filter(|(name, _)| options.wants(name)).map(workload).collect()
}

/// Unlike pyperformance's, these never read a clock, so their work repeats exactly.
pub fn repeatable(options: &Options) -> Vec<Workload> {
    let workload =
        |name: &str| Workload { name: name.into(), arguments: vec![source("programs.py"), name.into()] };
    PROGRAMS.into_iter().filter(|name| options.wants(name)).map(workload).collect()
}

pub fn lisp(options: &Options) -> Vec<Workload> {
    let paths = repository("benches/lisp").read_dir().unwrap().map(|entry| entry.unwrap().path());
    let workloads = paths.filter(|path| path.is_file()).map(|path| Workload {
        name: path.file_stem().unwrap().display().to_string(),
        arguments: vec![path.display().to_string()],
    });
    let mut workloads: Vec<_> = workloads.filter(|workload| options.wants(&workload.name)).collect();
    workloads.sort_by(|one, other| one.name.cmp(&other.name));
    workloads
}

/// The path of a file in `benches/`.
pub fn source(name: &str) -> String {
    repository("benches").join(name).display().to_string()
}
