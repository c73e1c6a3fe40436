//! The model that `profile` replaces, until nothing builds it.

mod add;
mod counts;
mod detail;
mod file;
mod from_new;
mod merge;
mod op;
#[cfg(test)]
pub(crate) mod properties;
mod run;

pub use crate::profile::{ColdStart, Exit, Jit, Role, Runtime, write_atomically};
pub use add::Overflow;
pub use counts::{Counts, Tally, Time};
pub use detail::{Detail, Function, Place, Site, Step, StepTally, Trace, TraceTally};
pub use file::{FileError, FileProblem};
pub use merge::MergeError;
pub use op::{Op, OpFacts, Tier};
pub use run::Run;

use std::collections::BTreeMap;

/// The runs of a program and what each runtime in them did.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Profile {
    /// How the counts were made. Empty for counts imported from another tool.
    pub runs: Vec<Run>,
    /// One recording per build, in the order of their runtimes.
    pub recordings: Vec<Recording>,
}

/// All that one build did.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Recording {
    /// The build.
    pub runtime: Runtime,
    /// Every op that the build has, run or not. Facts are compared, never added.
    pub facts: BTreeMap<Op, OpFacts>,
    /// How many processes ran the build.
    pub processes: Option<u64>,
    /// What the program ran.
    pub counts: Counts,
    /// What ran inside each named region. It is part of `counts` too.
    pub regions: BTreeMap<String, Counts>,
    /// What ran while source was being compiled, kept out of `counts` so that cold and warm runs agree.
    pub compile_time: Option<Counts>,
    /// Limits of the recording that every report repeats.
    pub notes: std::collections::BTreeSet<String>,
}

impl From<&Profile> for crate::profile::Profile {
    fn from(profile: &Profile) -> Self {
        let mut bytes = Vec::new();
        profile.write_to(&mut bytes).expect("memory takes any write");
        Self::parse(&bytes).expect("schema 1 always opens")
    }
}
