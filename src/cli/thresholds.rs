//! `opcost thresholds`.

use super::output;
use crate::render::Format;
use crate::runtime::cpython;
use std::path::PathBuf;
use std::process::ExitCode;

/// Show when CPython specializes and compiles, and what `--set` and `--aggressive` can change
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opcost thresholds
  opcost thresholds python3.14 --format json")]
pub struct Args {
    /// The interpreter [default: every supported version]
    python: Option<PathBuf>,
    /// How to write the table
    #[arg(long, value_enum, default_value_t)]
    format: Format,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    output::emit(&cpython::thresholds_report(args.python.as_deref())?, args.format, None)?;
    Ok(ExitCode::SUCCESS)
}
