//! One point of a sweep's grid, and what its runs measured.

use crate::analysis;
use crate::legacy::Profile;
use crate::render::Cell;
use crate::stress::ending::Ending;
use crate::stress::error::Error;
use crate::stress::push::{self, Identity, identity};
use std::collections::BTreeMap;
use std::time::Duration;

/// One combination of values. The one with none has the stock thresholds.
#[derive(Default)]
pub struct Point {
    pub thresholds: BTreeMap<String, u32>,
    pub measured: Measured,
    pub failure: Option<Ending>,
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
    pub figures: BTreeMap<Identity, Vec<Figures>>,
}

/// Traces, their bytes, the JIT's share and the cost.
pub type Figures = [Cell; 4];

impl Measured {
    pub fn add(&mut self, profile: &Profile) {
        let nanoseconds: u64 =
            profile.runs.iter().flat_map(|run| [run.user_ns, run.system_ns]).flatten().sum();
        self.seconds.push(Duration::from_nanos(nanoseconds).as_secs_f64());
        for recording in &profile.recordings {
            let cost: Option<u128> = analysis::tier_totals(recording).values().map(|total| total.cost).sum();
            let counts = &recording.counts;
            let figures = [
                counts.traces_compiled.into(),
                counts.jit_code_bytes.into(),
                push::jit_share(recording).into(),
                cost.and_then(|cost| i128::try_from(cost).ok()).into(),
            ];
            self.figures.entry(identity(recording)).or_default().push(figures);
        }
    }
}
