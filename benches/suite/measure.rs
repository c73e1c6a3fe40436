//! Runs commands in turn and measures them.

use opcost::render::{Cell, Column, Kind, Table};
use std::fs::File;
use std::io::{BufRead, BufReader, Seek};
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

#[allow(unsafe_code, clippy::zombie_processes, reason = "only `wait4` tells one child's use of resources")]
pub fn once(command: &mut Command) -> Usage {
    let mut stdout = tempfile::tempfile().unwrap();
    let started = Instant::now();
    let child = command
        .stdin(Stdio::null())
        .stdout(stdout.try_clone().unwrap())
        .stderr(Stdio::null())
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
    assert_eq!(status, 0, "{command:?} failed");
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
pub fn in_turn(rounds: usize, commands: &mut [Command]) -> Vec<Usage> {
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

/// A table whose rows are a name and numbers, shown to `decimals` places.
pub fn table(
    heading: &str,
    titles: &[impl AsRef<str>],
    decimals: usize,
    rows: &[(String, Vec<f64>)],
) -> Table {
    let column = |title: &str| Column::new(title, title, Kind::Text);
    let row = |(name, numbers): &(String, Vec<f64>)| {
        let numbers = numbers.iter().map(|number| Cell::from(format!("{number:.decimals$}")));
        [Cell::from(name.as_str())].into_iter().chain(numbers).collect::<Vec<_>>().into()
    };
    Table {
        headings: vec![heading.into()],
        columns: titles.iter().map(|title| column(title.as_ref())).collect(),
        rows: rows.iter().map(row).collect(),
        ..Table::default()
    }
}
