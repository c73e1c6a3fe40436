//! What a report or a comparison is asked to show.

use super::{Classes, Pattern, Refusal, Result, View, refuse};
use crate::legacy::{Runtime, Tier};
use crate::render::Format;
use std::path::{Path, PathBuf};

/// The choices that `report` and `diff` share.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The view. The default is `ops`; for HTML, every view that has data; for callgrind, `lines`.
    pub view: Option<View>,
    /// What a row stands for.
    pub by: Option<Grouping>,
    /// The order of the rows.
    pub sort: Option<SortKey>,
    /// How many rows to show, or 0 for all. By default only the formats for people cut any off.
    pub top: Option<usize>,
    /// Rows to show past the cut-off.
    pub keep: Vec<Pattern>,
    /// The format that the report is for.
    pub format: Format,
    /// The part of the profile to look at.
    pub scope: Scope,
    /// The classes.
    pub classes: Classes,
    /// The CPU's clock, for cycles per unit of cost.
    pub clock: Option<Clock>,
}

impl Options {
    pub(super) fn for_people(&self) -> bool {
        matches!(self.format, Format::Table | Format::Markdown | Format::Html)
    }

    /// Whether the format can open a row.
    pub(super) fn nests(&self) -> bool {
        matches!(self.format, Format::Html | Format::Json)
    }
}

/// A part of a profile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// Only what ran in this region.
    pub region: Option<String>,
    /// Only what ran while source was being compiled.
    pub compile_time: bool,
    /// Only code in these files and folders, named as the profile names them.
    pub only: Vec<PathBuf>,
    /// Only the runtimes whose names hold this text, or whose builds start with it.
    pub runtime: Option<String>,
    /// Only the ops of this tier.
    pub tier: Option<Tier>,
}

impl Scope {
    pub(super) fn has_file(&self, file: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|path| Self::holds(path, file))
    }

    /// Whether `file` is at or under `path`. The empty path is the project.
    pub(super) fn holds(path: &Path, file: &str) -> bool {
        match path.as_os_str().is_empty() {
            true => Path::new(file).is_relative() && !file.starts_with('<'),
            false => Path::new(file).starts_with(path),
        }
    }

    pub(super) fn has_runtime(&self, runtime: &Runtime) -> bool {
        self.runtime.as_ref().map(|text| text.to_lowercase()).is_none_or(|text| {
            runtime.to_string().to_lowercase().contains(&text)
                || (text.len() >= 6 && runtime.build.as_ref().is_some_and(|build| build.starts_with(&text)))
        })
    }

    /// Whether it takes all the ops of the counts that it picks.
    pub(super) fn is_unfiltered(&self) -> bool {
        self.only.is_empty() && self.tier.is_none()
    }
}

/// What a row stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Grouping {
    /// An op, with its stack-cache variants rolled up
    Op,
    /// One stack-cache variant of an op
    Variant,
    /// An op with all its specializations
    Family,
    /// A tier
    Tier,
    /// A function
    Function,
    /// A source file
    File,
    /// A Lisp package
    Package,
}

/// An order of rows. A comparison sorts by the absolute change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum SortKey {
    /// Cost
    Cost,
    /// Executions
    Count,
    /// Sampled CPU time
    Time,
    /// Bytes of machine code of one execution
    Size,
    /// Executions in which a guard failed
    Misses,
    /// Executions of a generic op that has specializations
    Unspecialized,
    /// Exits from a trace through a failed guard
    Exits,
    /// Entries into a trace
    Entries,
    /// Name, or place in the source
    Name,
}

/// A CPU's clock rate.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Clock {
    /// Cycles a second.
    pub hz: f64,
    /// Whether it is that of the machine that makes the report, for want of the user's word.
    pub detected: bool,
}

impl std::str::FromStr for Clock {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        let lower = text.trim().to_lowercase();
        let hz = [("ghz", 1e9), ("mhz", 1e6), ("hz", 1.0), ("", 1.0)]
            .into_iter()
            .find_map(|(unit, factor)| Some(lower.strip_suffix(unit)?.trim().parse::<f64>().ok()? * factor));
        match hz {
            Some(hz) if (1e6..1e12).contains(&hz) => Ok(Self { hz, detected: false }),
            _ => refuse(format!("`{text}` is not a clock rate; write it as in 3.2GHz or 3200MHz")),
        }
    }
}
