//! Reports as text, in each format.

mod report;

pub use report::{Audience, Cell, Column, Kind, Report, Row, Source, Table};

/// A way to write a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A table that fits the terminal
    #[default]
    Table,
    /// Markdown, ready for a pull request
    Markdown,
    /// JSON, one table per runtime
    Json,
    /// Comma-separated values
    Csv,
    /// One self-contained web page
    Html,
    /// Counts by line, for callgrind_annotate and KCachegrind
    Callgrind,
}

/// Writes `report` to `out`. Only [`Format::Table`] uses `width`, and writes ANSI styles.
pub fn write(
    report: &Report,
    format: Format,
    width: Option<usize>,
    out: &mut dyn std::io::Write,
) -> std::io::Result<()> {
    writeln!(out, "{format:?} {width:?} {report:#?}")
}
