//! `opcost sweep`.

use super::stress::{Common, DIVERGED, progress};
use crate::runtime::cpython::Threshold;
use crate::stress::{Axis, Sweep, TrialEnd};
use std::process::ExitCode;

/// Run a command over a grid of thresholds, and tabulate CPU time, traces, JIT code bytes and cost
///
/// The command runs once to warm up, then --runs times at the stock thresholds and at each combination of values,
/// so it must be safe to repeat. Each run gets the same stdin; a terminal counts as empty. Its stdout is dropped.
///
/// Exit status: 0 fine, 3 the command failed or hung at some point, 2 bad usage.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opcost sweep --set jump-backward=15,255,4095 -- python3 bench.py
  opcost sweep --set jump-backward=63,1023 --set side-exit=63,1023 --format csv -- python3 bench.py
  opcost sweep --jit --set cooldown=1,52,500 --runs 10 -- python3 bench.py")]
pub struct Args {
    /// A threshold and the values to try (see `opcost thresholds`); a JIT threshold turns the JIT on
    #[arg(long, required = true, value_name = "NAME=V1,V2,...", value_parser = axis)]
    set: Vec<(bool, Axis)>,
    /// How often to run each point
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    /// Turn CPython's JIT on
    #[arg(long)]
    jit: bool,
    #[command(flatten)]
    common: Common,
}

/// Whether the threshold belongs to the JIT, and its values.
fn axis(text: &str) -> Result<(bool, Axis), String> {
    let (name, values) =
        text.split_once('=').ok_or("write it as NAME=V1,V2, such as jump-backward=15,255")?;
    let threshold = Threshold::named(name)?;
    let values = values.split(',').map(|value| threshold.parse_value(value)).collect::<Result<_, _>>()?;
    Ok((threshold.jit, Axis { name: threshold.name.into(), values }))
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    args.common.check_output()?;
    let jit = args.jit || args.set.iter().any(|&(is_jit, _)| is_jit);
    let axes = args.set.into_iter().map(|(_, axis)| axis).collect();
    let swept = Sweep { command: args.common.command.clone(), axes, runs: args.runs, jit }.run(progress())?;
    args.common.emit(&swept.report)?;
    Ok(ExitCode::from(match swept.failure {
        None => 0,
        Some(TrialEnd::Interrupted(signal)) => 128 + signal,
        Some(_) => DIVERGED,
    }))
}
