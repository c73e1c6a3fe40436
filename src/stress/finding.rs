//! What a stress test found.

use super::mask::Masked;
use super::reference::Difference;
use super::trial::{Mode, Trial};
use super::trial_end::TrialEnd;
use crate::query;
use crate::record::FiredSite;
use std::collections::BTreeMap;
use std::time::Duration;

/// The answer in one word.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Verdict {
    /// Every mode behaved as the reference did.
    Same,
    /// One did not, again and again.
    Diverged,
    /// The command does not behave the same twice.
    Flaky,
    /// The runs show nothing either way.
    Inconclusive,
}

/// The reason for a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Conclusion {
    /// Nothing differed.
    Same,
    /// This mode differed when it was run again, too.
    Diverged(Mode),
    /// This mode differed in some runs only.
    Intermittent(Mode),
    /// A later reference run ended this way, unlike the first.
    UnsteadyReference(TrialEnd),
    /// This mode always printed other times than the reference, which may be results or measurements.
    OtherTimes(Mode),
    /// Nothing differed, but the command fails in the reference too.
    AlwaysFails,
    /// Nothing differed, but the JIT compiled nothing of the program, or nothing was specialized.
    NothingCompiled,
    /// Nothing differed, but some processes ran outside opcost's control.
    Incomplete,
    /// Nothing differed, but much of the CPU time went to processes that were not stressed.
    Uncounted,
    /// The time budget ran out before a verdict.
    OutOfTime,
    /// This signal asked opcost to stop before a verdict.
    Interrupted(u8),
}

impl Conclusion {
    /// The same in one word.
    pub fn verdict(self) -> Verdict {
        match self {
            Self::Same => Verdict::Same,
            Self::Diverged(_) => Verdict::Diverged,
            Self::Intermittent(_) | Self::UnsteadyReference(_) => Verdict::Flaky,
            Self::OtherTimes(_)
            | Self::AlwaysFails
            | Self::NothingCompiled
            | Self::Incomplete
            | Self::Uncounted
            | Self::OutOfTime
            | Self::Interrupted(_) => Verdict::Inconclusive,
        }
    }
}

/// The runs of one mode, those made for narrowing aside.
#[derive(Clone, Debug)]
pub struct Series {
    /// The first of them.
    pub first: Trial,
    /// How many there were.
    pub runs: usize,
    /// How many of them differed from the reference.
    pub differing: usize,
}

/// Sites that bring a divergence about when no others may specialize or start a trace.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Narrowing {
    /// The sites. None are needed if the command itself tells the modes apart.
    pub sites: Vec<FiredSite>,
    /// How many fired in all.
    pub fired: usize,
    /// How many runs the search took.
    pub runs: usize,
    /// Whether each of them is needed. The budget or Ctrl-C may end the search before that is known.
    pub is_minimal: bool,
}

impl Narrowing {
    /// The sites that are known to be needed.
    pub fn culprits(&self) -> &[FiredSite] {
        if self.is_minimal { &self.sites } else { &[] }
    }

    /// The sites that an unfinished search has left, if it has ruled any out. Most may be innocent.
    pub fn suspects(&self) -> &[FiredSite] {
        if !self.is_minimal && self.sites.len() < self.fired { &self.sites } else { &[] }
    }
}

/// What a stress test found.
#[derive(Clone, Debug)]
pub struct Finding {
    /// The verdict and its reason.
    pub conclusion: Conclusion,
    /// Each mode that was run.
    pub series: BTreeMap<Mode, Series>,
    /// The difference that the conclusion is about, and its mode.
    pub difference: Option<(Mode, Difference)>,
    /// Its cause, if the divergence came back with only the logged sites allowed.
    pub narrowing: Option<Narrowing>,
    /// What was left out of the comparison.
    pub masked: Vec<Masked>,
    /// The time budget that was in force.
    pub budget: Duration,
}

impl Finding {
    /// Says how much CPU time went to processes that were not stressed, if that was much in any mode.
    pub fn uncounted(&self) -> Option<String> {
        self.series.values().rev().find_map(|series| query::uncounted(&series.first.profile))
    }
}
