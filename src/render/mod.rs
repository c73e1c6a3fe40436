//! Reports as text, in each format.

mod bars;
mod callgrind;
mod csv;
mod folded;
mod html;
mod json;
mod layout;
mod markdown;
mod terminal;
mod text;

// The first release had these here.
pub use crate::report::{Audience, Cell, Column, Kind, Report, Row, Source, Table, grouped, harmless};
use crate::report::{Medium, Rows};

/// A way to write a report.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A table that fits the terminal
    #[default]
    Table,
    /// Markdown, ready for a pull request
    #[value(alias = "md")]
    Markdown,
    /// JSON, one table per runtime
    Json,
    /// Comma-separated values
    Csv,
    /// One self-contained web page
    Html,
    /// Costs by line or native function, for callgrind_annotate and KCachegrind
    Callgrind,
    /// The tree of calls as stacks, for inferno, speedscope and flamegraph.pl
    Folded,
}

impl Format {
    /// What it can hold, for a query to know.
    pub fn medium(self) -> Medium {
        Medium {
            for_programs: matches!(self, Self::Json | Self::Csv | Self::Callgrind | Self::Folded),
            nests: matches!(self, Self::Json | Self::Html),
            is_one_grid: matches!(self, Self::Csv | Self::Callgrind | Self::Folded),
            annotates_code: self == Self::Callgrind,
            holds_stacks: self == Self::Folded,
        }
    }

    /// Whether it can hold any report, and not only some of a profile's.
    pub fn is_general(self) -> bool {
        !matches!(self, Self::Callgrind | Self::Folded)
    }

    /// The format that the extension of `file` names, or else the table.
    pub fn for_file(file: Option<&std::path::Path>) -> Self {
        let extension = file.and_then(|file| file.extension()?.to_str());
        extension.and_then(|name| clap::ValueEnum::from_str(name, true).ok()).unwrap_or_default()
    }
}

/// Writes `report` to `out`. Only [`Format::Table`] uses `width`, and writes ANSI styles.
pub fn write(
    report: &Report<impl Rows>,
    format: Format,
    width: Option<usize>,
    out: &mut dyn std::io::Write,
) -> std::io::Result<()> {
    match format {
        Format::Table => terminal::write(&report.stored(false), width, out),
        Format::Markdown => markdown::write(&report.stored(false), out),
        Format::Json => json::write(report, out),
        Format::Csv => csv::write(report, out),
        Format::Html => html::write(report, out),
        Format::Callgrind => callgrind::write(report, out),
        Format::Folded => folded::write(report, out),
    }
}
