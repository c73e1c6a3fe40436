//! How the command behaves with no specialization and no JIT, and how a run departs from that.

use super::expected::{Expected, Hunk};
use super::mask::{Mask, Masked};
use super::trial::{Ending, STREAMS, Trial};

/// How a run departs from the reference.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Difference {
    /// How it ended, if not as the reference did.
    pub ending: Option<Ending>,
    /// The lines of stdout that differ, and those of stderr.
    pub streams: [Vec<Hunk>; 2],
}

pub struct Reference {
    pub ending: Ending,
    streams: [Expected; 2],
}

impl Reference {
    pub fn new(first: &Trial, masks: &[Mask]) -> Self {
        let streams = [0, 1].map(|stream| Expected::new(STREAMS[stream], &first.streams[stream], masks));
        Self { ending: first.ending, streams }
    }

    pub fn learn(&mut self, trial: &Trial) {
        self.streams.iter_mut().zip(&trial.streams).for_each(|(expected, text)| expected.learn(text));
    }

    pub fn compare(&self, trial: &Trial) -> Option<Difference> {
        let ending = Some(trial.ending).filter(|&ending| ending != self.ending);
        let streams = [0, 1].map(|stream| self.streams[stream].differences(&trial.streams[stream]));
        (ending.is_some() || streams.iter().any(|hunks| !hunks.is_empty()))
            .then_some(Difference { ending, streams })
    }

    pub fn masked(&self) -> Vec<Masked> {
        self.streams.iter().flat_map(Expected::masked).collect()
    }
}
