//! Runs commands in turn and measures them.

use crate::support::{Scratch, text, valgrind};
use std::fs::File;
use std::io::{BufRead, BufReader, Read, Seek};
use std::process::{Command, Stdio};
use std::time::Instant;

/// The cost of one run of a whole process tree, opcost's own process included.
#[derive(Clone, Copy)]
pub struct Usage {
    pub wall_seconds: f64,
    pub cpu_seconds: f64,
    /// What a pyperformance benchmark's own timer says, which leaves out start-up; or NaN.
    pub own_seconds: f64,
    /// Of the largest process.
    pub peak_megabytes: f64,
}

/// `words` as a command in `scratch`, with a fixed hash seed.
pub fn command(scratch: &Scratch, jit: bool, words: &[impl AsRef<str>]) -> Command {
    let mut command = scratch.command(words[0].as_ref());
    command.args(words[1..].iter().map(AsRef::as_ref));
    command.env("PYTHONHASHSEED", "0").env("PYTHON_JIT", if jit { "1" } else { "0" });
    command
}

/// The words that run `python` under Cachegrind, which writes `cachegrind.out`.
pub fn under_cachegrind(python: &str) -> Vec<String> {
    let words =
        [&valgrind(), "--tool=cachegrind", "--cache-sim=no", "--cachegrind-out-file=cachegrind.out", python];
    words.map(String::from).into()
}

/// What a command that must succeed prints.
pub fn stdout(command: &mut Command) -> String {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?} failed: {}", text(&output.stderr));
    text(&output.stdout)
}

#[allow(unsafe_code, clippy::zombie_processes, reason = "only `wait4` tells one child's use of resources")]
pub fn once(command: &mut Command) -> Usage {
    let [mut stdout, mut stderr] = [(); 2].map(|()| tempfile::tempfile().unwrap());
    let started = Instant::now();
    let child = command
        .stdin(Stdio::null())
        .stdout(stdout.try_clone().unwrap())
        .stderr(stderr.try_clone().unwrap())
        .spawn()
        .unwrap();
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`, and both pointers are to live values.
    let usage = unsafe {
        let mut usage: libc::rusage = std::mem::zeroed();
        libc::wait4(child.id() as i32, &raw mut status, 0, &raw mut usage);
        usage
    };
    let wall_seconds = started.elapsed().as_secs_f64();
    if status != 0 {
        let mut message = String::new();
        stderr.rewind().and_then(|()| stderr.read_to_string(&mut message)).unwrap();
        panic!("{command:?} failed: {message}");
    }
    let seconds = |time: libc::timeval| time.tv_sec as f64 + time.tv_usec as f64 / 1e6;
    Usage {
        wall_seconds,
        own_seconds: own_timer(&mut stdout).unwrap_or(f64::NAN),
        cpu_seconds: seconds(usage.ru_utime) + seconds(usage.ru_stime),
        peak_megabytes: usage.ru_maxrss as f64 / 1024.0,
    }
}

/// Reads a first line such as `nbody: 61.2 ms`.
fn own_timer(stdout: &mut File) -> Option<f64> {
    stdout.rewind().ok()?;
    let line = BufReader::new(stdout).lines().next()?.ok()?;
    let (number, unit) = line.split_once(": ")?.1.split_once(' ')?;
    let thousandths = ["sec", "ms", "us", "ns"].iter().position(|&known| known == unit)?;
    Some(number.parse::<f64>().ok()? / 1000f64.powi(thousandths as i32))
}

/// The least of each figure for each command. Noise only ever adds.
pub fn in_turn(rounds: u32, commands: &mut [Command]) -> Vec<Usage> {
    let mut least: Vec<Usage> = commands.iter_mut().map(once).collect();
    for _ in 1..rounds {
        for (least, usage) in least.iter_mut().zip(commands.iter_mut().map(once)) {
            least.wall_seconds = least.wall_seconds.min(usage.wall_seconds);
            least.own_seconds = least.own_seconds.min(usage.own_seconds);
            least.cpu_seconds = least.cpu_seconds.min(usage.cpu_seconds);
            least.peak_megabytes = least.peak_megabytes.min(usage.peak_megabytes);
        }
    }
    least
}

pub fn geometric_mean(values: impl ExactSizeIterator<Item = f64>) -> f64 {
    let count = values.len() as f64;
    (values.map(f64::ln).sum::<f64>() / count).exp()
}

/// The factor by which `values` typically depart from their geometric mean, so that 1 is not at all.
pub fn geometric_deviation(values: &[f64]) -> f64 {
    let mean = geometric_mean(values.iter().copied());
    let squares: f64 = values.iter().map(|value| (value / mean).ln().powi(2)).sum();
    (squares / (values.len() as f64 - 1.0)).sqrt().exp()
}
