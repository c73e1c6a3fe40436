//! What a report or a comparison is asked to show.

use super::classes::Classes;
use super::pattern::Pattern;
use super::refusal::{Refusal, Result, refuse};
use crate::profile::Runtime;
use crate::report::Medium;
use clap::ValueEnum;
use std::path::{Path, PathBuf};

/// The choices that `report` and `diff` share.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// The view. The default is `ops`, or what else suits the medium: every view that has data, or `lines`.
    pub view: Option<View>,
    /// What a row stands for.
    pub by: Option<Grouping>,
    /// The order of the rows.
    pub sort: Option<SortKey>,
    /// How many rows to show, or 0 for all. By default only a brief medium cuts any off.
    pub top: Option<usize>,
    /// The function whose callers and callees to show, in place of the tree of calls.
    pub function: Option<String>,
    /// Rows to show past the cut-off.
    pub keep: Vec<Pattern>,
    /// What the report's format can hold.
    pub medium: Medium,
    /// The part of the profile to look at.
    pub scope: Scope,
    /// The classes.
    pub classes: Classes,
    /// The CPU's clock, for cycles per unit of cost.
    pub clock: Option<Clock>,
    /// Whether to show the arguments of a command that could be secrets.
    pub shows_command: bool,
}

impl Options {
    pub(super) fn for_people(&self) -> bool {
        !self.medium.for_programs
    }
}

/// A way to break a profile down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum View {
    /// Each op
    Ops,
    /// Each class of ops; with several inputs, their cost shares side by side
    Classes,
    /// Each op's measured CPU time
    Time,
    /// Each function (needs --detail)
    Functions,
    /// Each source line (needs --detail)
    Lines,
    /// The tree of calls; with --function, one function's callers and callees (needs --detail)
    Calls,
    /// Hits, misses and unspecialized runs of each family, and the worst sites
    Specialization,
    /// Each instruction that missed or stayed unspecialized (needs --detail)
    Sites,
    /// Ops that ran one after the other (needs --detail)
    Pairs,
    /// Each JIT trace, and the guards that left them (needs --detail)
    Traces,
    /// Each guard that left a JIT trace (needs --detail)
    Exits,
    /// Each region that the program marked, with those inside it
    Regions,
    /// Ops, garbage collection, compiling and the runtime's other work
    Activities,
    /// Each C function (needs --detail)
    Native,
}

/// A part of a profile.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Scope {
    /// Only what ran in these regions, each given by its name or by a glob.
    pub regions: Vec<String>,
    /// Only what ran while source was being compiled.
    pub compile_time: bool,
    /// Only code in these files and folders, named as the profile names them.
    pub only: Vec<PathBuf>,
    /// Only the runtimes whose names hold this text, or whose builds start with it.
    pub runtime: Option<String>,
    /// Only the ops of the tier of this name.
    pub tier: Option<String>,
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
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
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
    /// A package, where functions have one
    Package,
}

/// An order of rows. A comparison sorts by the absolute change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum SortKey {
    /// Cost
    Cost,
    /// Executions
    Count,
    /// Cost, with that of the functions called
    Inclusive,
    /// Calls of a function
    Calls,
    /// Machine instructions, with those of the functions called
    Instructions,
    /// System calls
    Syscalls,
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
