//! `opcost snapshot`.

use super::output;
use super::run::destination;
use super::stress::duration;
use crate::query;
use crate::record::Snapshot;
use anyhow::{Result, ensure};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// Write a profile of a window of an `opcost run` that is under way
///
/// The program runs on, and its own profile still holds the whole run. The window ends early if the run does, or
/// at Ctrl-C. Only the run's own user can ask.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opcost run --detail -o whole.json -- gunicorn app:app &
  opcost snapshot --for 30s
  opcost report --view functions")]
pub struct Args {
    /// How long the window is
    #[arg(long = "for", value_name = "TIME", default_value = "30s", value_parser = duration)]
    length: Duration,
    /// Write the profile here [default: opcost.json, keeping the one before as opcost.old.json]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The id of `opcost run`, or of any process under it [default: your only run]
    pid: Option<u32>,
}

pub fn execute(args: &Args) -> Result<ExitCode> {
    let destination = destination(args.output.as_deref())?;
    let snapshot = Snapshot::begin(args.pid)?;
    anstream::eprintln!("Recording for {} s; Ctrl-C ends the window early.", args.length.as_secs_f64());
    let profile = snapshot.finish_after(args.length)?;
    ensure!(
        !profile.recordings.is_empty(),
        "no op ran in the window, so {} was not written; give the program work meanwhile",
        destination.path().display()
    );
    destination.save(&profile)?;
    output::print_summary(&query::summary(&profile));
    Ok(ExitCode::SUCCESS)
}
