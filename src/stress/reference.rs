//! How the command behaves with no specialization and no JIT, and how a run departs from that.

use super::expected::{Expected, Hunk};
use super::mask::{Mask, Masked, survey_rankings, without_rankings};
use super::trial::{STREAMS, Trial};
use super::trial_end::TrialEnd;
use std::borrow::Cow;

/// How a run departs from the reference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// How it ended, if not as the reference did.
    pub ending: Option<TrialEnd>,
    /// The lines of stdout that differ, and those of stderr.
    pub streams: [Vec<Hunk>; 2],
}

pub struct Reference {
    pub ending: TrialEnd,
    streams: [Expected; 2],
    rankings: Vec<Masked>,
}

impl Reference {
    pub fn new(first: &Trial, masks: &[Mask]) -> Self {
        let streams = [0, 1].map(|stream| Expected::new(STREAMS[stream], &compared(first, stream), masks));
        let rankings =
            STREAMS.iter().zip(&first.streams).filter_map(|(name, text)| survey_rankings(name, text));
        Self { ending: first.ending, streams, rankings: rankings.collect() }
    }

    pub fn learn(&mut self, trial: &Trial) {
        (0..2).for_each(|stream| self.streams[stream].learn(&compared(trial, stream)));
    }

    pub fn compare(&self, trial: &Trial) -> Option<Difference> {
        let ending = Some(trial.ending).filter(|&ending| ending != self.ending);
        let streams = [0, 1].map(|stream| self.streams[stream].differences(&compared(trial, stream)));
        (ending.is_some() || streams.iter().any(|hunks| !hunks.is_empty()))
            .then_some(Difference { ending, streams })
    }

    pub fn masked(&self) -> Vec<Masked> {
        self.streams.iter().flat_map(Expected::masked).chain(self.rankings.clone()).collect()
    }
}

fn compared(trial: &Trial, stream: usize) -> Cow<'_, str> {
    without_rankings(&trial.streams[stream])
}
