//! `opcost merge`.

use crate::input;
use crate::report::Report;
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  opcost merge -o all.json shards/*.json
  opcost merge -o dumps.json /tmp/py_stats --sizes-from python3.14";

/// Add profiles up into one; different builds stay apart
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Profiles, pystats dumps, folders of them or JSON files, or dyncount tables
    #[arg(value_name = "INPUT", required = true)]
    inputs: Vec<PathBuf>,
    /// Write the profile to FILE
    #[arg(short, long, value_name = "FILE")]
    output: PathBuf,
    /// Take sizes for pystats counts from this JIT build of the same version
    #[arg(long, value_name = "PYTHON")]
    sizes_from: Option<PathBuf>,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    input::protect(&args.inputs, Some(&args.output))?;
    let build = args.sizes_from.as_deref().map(super::pystats::describe).transpose()?;
    let (profile, notes) = input::merge(&args.inputs, build.as_ref(), |_, _| Ok(()))?;
    profile.write(&args.output)?;
    super::output::print_summary(&Report { notes, ..Report::default() });
    Ok(ExitCode::SUCCESS)
}
