//! One point of a sweep's grid, and what its runs measured.

use crate::profile::Profile;
use crate::stress::error::Error;
use crate::stress::figures::{BuildKey, Figures};
use crate::stress::trial_end::TrialEnd;
use std::collections::BTreeMap;
use std::time::Duration;

/// One combination of values. The one with none has the stock thresholds.
#[derive(Default)]
pub struct Point {
    pub thresholds: BTreeMap<String, u32>,
    pub measured: Measured,
    pub failure: Option<TrialEnd>,
}

impl Point {
    pub fn name(&self) -> String {
        let values = self.thresholds.iter().map(|(name, value)| format!("{name}={value}"));
        values.reduce(|all, value| all + " " + &value).unwrap_or("the stock thresholds".into())
    }

    /// Behind a wrapper, a build that lacks a threshold runs without it, and would pass for a measurement of it.
    pub fn require_in_force(&self, profile: &Profile) -> Result<(), Error> {
        let is_in_force = |name: &String| profile.runs.iter().any(|run| run.thresholds.contains_key(name));
        match self.thresholds.keys().find(|name| !is_in_force(name)) {
            Some(name) => Err(Error::Sweep(format!(
                "no CPython that the command runs could take `{name}`; `opcost thresholds PYTHON` lists what a build has"
            ))),
            None => Ok(()),
        }
    }
}

/// The runs of one point.
#[derive(Default)]
pub struct Measured {
    pub seconds: Vec<f64>,
    /// For each runtime, its figures in each run.
    figures: BTreeMap<BuildKey, Vec<Figures>>,
}

impl Measured {
    pub fn add(&mut self, profile: &Profile) {
        let nanoseconds: u64 =
            profile.runs.iter().flat_map(|run| [run.user_ns, run.system_ns]).flatten().sum();
        self.seconds.push(Duration::from_nanos(nanoseconds).as_secs_f64());
        for recording in &profile.recordings {
            self.figures.entry(BuildKey::of(recording)).or_default().push(Figures::of(recording));
        }
    }

    /// The figures of the run in which `build` had its median cost.
    pub fn median(&self, build: &BuildKey) -> Figures {
        let mut runs = self.figures.get(build).cloned().unwrap_or_default();
        runs.sort_by_key(|figures| figures.cost);
        runs.get(runs.len() / 2).copied().unwrap_or_default()
    }
}
