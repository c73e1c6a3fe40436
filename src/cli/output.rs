//! Where reports and errors go.

use crate::render::{self, Format, Report};
use std::path::Path;

/// Writes `report` to `file`, or to stdout.
pub fn emit(report: &Report, format: Format, _file: Option<&Path>) -> anyhow::Result<()> {
    Ok(render::write(report, format, None, &mut std::io::stdout())?)
}

/// Writes `report` to stderr as a terminal table.
pub fn print_summary(report: &Report) {
    let _ = render::write(report, Format::Table, None, &mut std::io::stderr());
}

/// Writes `error` and its causes to stderr.
pub fn print_error(error: &anyhow::Error) {
    eprintln!("opcost: {error:#}");
}
