//! What to measure, and on what.

use crate::support::{JIT_PYTHONS, PYTHONS, python};
use clap::{Parser, ValueEnum};

/// Each comparison runs its contenders in turn, round after round, and keeps each one's least time.
#[derive(Parser)]
pub struct Options {
    /// What to measure [default: everything]
    pub sections: Vec<Section>,
    /// How many rounds
    #[arg(long, default_value_t = 3, value_parser = clap::value_parser!(u32).range(1..))]
    pub rounds: u32,
    /// The CPython versions to measure
    #[arg(long, value_delimiter = ',', default_values = PYTHONS)]
    pub versions: Vec<String>,
    /// The states of the JIT to measure, where a build has one
    #[arg(long, value_delimiter = ',', default_value = "off,on")]
    jit: Vec<Jit>,
    /// The ways of recording to measure
    #[arg(long, value_delimiter = ',', default_value = "default,detail,light")]
    pub modes: Vec<Mode>,
    /// Only the workloads, programs or commands whose names contain one of these
    #[arg(long, value_delimiter = ',', value_name = "TEXT")]
    only: Vec<String>,
    /// The numbers of functions in the inputs of `commands`
    #[arg(long, value_delimiter = ',', default_value = "100,1000,10000")]
    pub functions: Vec<usize>,
    /// The numbers of regions for `regions`
    #[arg(long, value_delimiter = ',', default_value = "200,2000,20000")]
    pub regions: Vec<usize>,
    /// Two builds of one source, without and with --enable-pystats, to compare opcost with
    #[arg(long, num_args = 2, value_names = ["PLAIN", "PYSTATS"])]
    pub pystats: Vec<String>,
    /// The absolute path of another opcost to measure, such as an earlier release
    #[arg(long, default_value = env!("CARGO_BIN_EXE_opcost"), hide_default_value = true)]
    pub opcost: String,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Section {
    /// The slowdown of 16 pyperformance benchmarks in each mode
    Overhead,
    /// The slowdown of three of them, beside Cachegrind's
    Cachegrind,
    /// The slowdown of those three beside other Python profilers, and of all beside a pystats build if one is given
    Peers,
    /// Time and memory added to a process and to a thread
    Startup,
    /// How well each cost predicts CPU time, over 29 pyperformance benchmarks
    Prediction,
    /// Total instructions beside Cachegrind's, and how well they repeat
    Instructions,
    /// Sampled time, on programs whose split is known
    Sampling,
    /// The slowdown of SBCL, beside sb-cover and sb-sprof
    Lisp,
    /// Every command and view, on small and large inputs
    Commands,
    /// Recording and reporting many regions
    Regions,
}

#[derive(Clone, Copy, PartialEq, ValueEnum)]
enum Jit {
    Off,
    On,
}

/// A way of recording.
#[derive(Clone, Copy, ValueEnum)]
pub enum Mode {
    Default,
    Detail,
    Light,
    LightDetail,
}

impl Mode {
    pub fn flags(self) -> &'static [&'static str] {
        match self {
            Self::Default => &[],
            Self::Detail => &["--detail"],
            Self::Light => &["--light"],
            Self::LightDetail => &["--light", "--detail"],
        }
    }

    /// `run --detail`.
    pub fn name(self) -> String {
        [&["run"], self.flags()].concat().join(" ")
    }
}

/// A CPython, with its JIT off or on.
pub struct Interpreter {
    /// `3.14, JIT on`.
    pub name: String,
    pub path: String,
    pub jit: bool,
}

impl Options {
    pub fn interpreters(&self) -> Vec<Interpreter> {
        let mut interpreters = Vec::new();
        for jit in self.jit.iter().map(|&jit| jit == Jit::On) {
            for version in
                self.versions.iter().filter(|version| !jit || JIT_PYTHONS.contains(&version.as_str()))
            {
                let name = format!("{version}, JIT {}", if jit { "on" } else { "off" });
                interpreters.push(Interpreter { name, path: python(version), jit });
            }
        }
        interpreters
    }

    /// Whether `--only` keeps `name`.
    pub fn wants(&self, name: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|part| name.contains(part))
    }

    /// The words that record `program`.
    pub fn recording<'a>(&'a self, flags: &[&'a str], program: &[&'a str]) -> Vec<&'a str> {
        [&[&self.opcost, "run"], flags, &["--"], program].concat()
    }
}
