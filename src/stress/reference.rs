//! How the command behaves with no specialization and no JIT, and how a run departs from that.

use super::expected::{Expected, Hunk};
use super::mask::{Mask, Masked, survey_rankings, without_rankings};
use super::times::SteadyTimes;
use super::trial::{Mode, STREAMS, Trial};
use super::trial_end::TrialEnd;
use std::borrow::Cow;

/// How a run departs from the reference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// How it ended, if not as the reference did.
    pub ending: Option<TrialEnd>,
    /// The lines of stdout that differ, and those of stderr.
    pub streams: [Vec<Hunk>; 2],
    /// Whether they differ only in times that the command could have measured.
    pub may_be_measured: bool,
}

pub struct Reference {
    pub ending: TrialEnd,
    streams: [Expected; 2],
    times: [SteadyTimes; 2],
    rankings: Vec<Masked>,
}

impl Reference {
    pub fn new(first: &Trial, masks: &[Mask]) -> Self {
        let streams = [0, 1].map(|stream| Expected::new(STREAMS[stream], &compared(first, stream), masks));
        let rankings =
            STREAMS.iter().zip(&first.streams).filter_map(|(name, text)| survey_rankings(name, text));
        let times =
            [0, 1].map(|stream| SteadyTimes::new(&compared(first, stream), first.longest_clock(), masks));
        Self { ending: first.ending, streams, times, rankings: rankings.collect() }
    }

    /// Finds what varies by itself, from one more run in any mode.
    pub fn learn(&mut self, mode: Mode, trial: &Trial) {
        for stream in 0..STREAMS.len() {
            let text = compared(trial, stream);
            self.times[stream].learn(mode, &text);
            if mode == Mode::Reference {
                self.streams[stream].learn(&text);
            }
        }
    }

    pub fn compare(&self, trial: &Trial) -> Option<Difference> {
        let ending = Some(trial.ending).filter(|&ending| ending != self.ending);
        let mut doubtful = [Vec::new(), Vec::new()];
        let streams = [0, 1].map(|stream| {
            let text = compared(trial, stream);
            let hunks = self.streams[stream].differences(&text);
            if !hunks.is_empty() {
                return hunks;
            }
            let times = self.times[stream].changes(&text, trial.longest_clock());
            doubtful[stream] = times.doubtful;
            times.certain
        });
        let has_hunks = |streams: &[Vec<Hunk>; 2]| streams.iter().any(|hunks| !hunks.is_empty());
        if ending.is_some() || has_hunks(&streams) {
            return Some(Difference { ending, streams, may_be_measured: false });
        }
        has_hunks(&doubtful).then_some(Difference { ending, streams: doubtful, may_be_measured: true })
    }

    pub fn masked(&self) -> Vec<Masked> {
        self.streams.iter().flat_map(Expected::masked).chain(self.rankings.clone()).collect()
    }
}

fn compared(trial: &Trial, stream: usize) -> Cow<'_, str> {
    without_rankings(&trial.streams[stream])
}
