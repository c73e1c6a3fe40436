//! A grid of thresholds, and what each point costs.

mod point;
mod table;

use super::error::Error;
use super::replay::Replay;
use super::trial_end::TrialEnd;
use super::{judge, trial};
use crate::record::Settings;
use crate::report::Report;
use point::{Measured, Point};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::process::Stdio;
use std::time::Duration;
use table::table;

/// More points than anyone would wait for.
const MOST_POINTS: usize = 10_000;
/// How much longer than usual a run may take: compiling far too early is slow, and worth measuring.
const PATIENCE: u32 = 4;

/// A threshold, and the values to try.
#[derive(Clone, Debug)]
pub struct Axis {
    /// Its name.
    pub name: String,
    /// The values, in the order of the rows.
    pub values: Vec<u32>,
}

/// A sweep to make.
#[derive(Clone, Debug)]
pub struct Sweep {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Every combination of these is run.
    pub axes: Vec<Axis>,
    /// How often each is run.
    pub runs: u32,
    /// Whether the JIT is on at every point.
    pub jit: bool,
}

/// What came of a sweep.
pub struct Swept {
    /// Its tables.
    pub report: Report,
    /// How a run that did not succeed ended: an interruption, if there was one.
    pub failure: Option<TrialEnd>,
}

impl Sweep {
    /// Runs every point once in each round, so that a machine that slows down slows them all.
    pub fn run(&self, mut progress: impl FnMut(String)) -> Result<Swept, Error> {
        let mut points = self.points()?;
        let stdin = Replay::of_stdin();
        let run = |thresholds: &BTreeMap<String, u32>, limit: Option<Duration>| {
            let (input, _feeding) = stdin.play()?;
            let mut command = trial::command(&self.command);
            command.stdin(input).stdout(Stdio::null());
            // The warm-up alone keeps its stderr, so that a command that cannot work says why, once.
            command.stderr(if limit.is_some() { Stdio::null() } else { Stdio::inherit() });
            let settings = Settings {
                light: true,
                jit: self.jit.then_some(true),
                thresholds: thresholds.clone(),
                ..Settings::default()
            };
            trial::record(command, settings, limit)
        };
        progress("warming up".into());
        let warmup = run(&BTreeMap::new(), None)?;
        let stock = &warmup.profile;
        trial::require_cpython(stock, TrialEnd::of(&warmup))?;
        let mut interruption = match TrialEnd::of(&warmup) {
            TrialEnd::SUCCESS => None,
            stop @ TrialEnd::Interrupted(_) => Some(stop),
            ending => {
                return Err(Error::Sweep(format!(
                    "the command gives {ending} at the stock thresholds; make it pass first"
                )));
            }
        };
        let (count, mut notes, mut gaps) = (points.len(), Vec::new(), BTreeSet::new());
        for round in 1..=self.runs {
            for (number, point) in (1..).zip(&mut points).filter(|(_, point)| point.failure.is_none()) {
                if interruption.is_some() {
                    break;
                }
                progress(format!(
                    "round {round} of {}, point {number} of {count}: {}",
                    self.runs,
                    point.name()
                ));
                let outcome = run(&point.thresholds, Some(judge::hang_limit(warmup.elapsed) * PATIENCE))?;
                match TrialEnd::of(&outcome) {
                    TrialEnd::SUCCESS => {
                        let profile = outcome.profile;
                        point.require_in_force(&profile)?;
                        point.measured.add(&profile);
                        gaps.extend(trial::gaps(&profile).map(trial::gap_note));
                    }
                    stop @ TrialEnd::Interrupted(_) => interruption = Some(stop),
                    ending => {
                        notes.push(format!(
                            "With {}, the command gave {ending}. `opcost stress` can say why.",
                            point.name()
                        ));
                        (point.measured, point.failure) = (Measured::default(), Some(ending));
                    }
                }
            }
        }
        notes.extend(interruption.map(|_| "Interrupted, so some points have fewer runs or none.".into()));
        notes.extend(gaps);
        let thresholds: Vec<_> = self.axes.iter().map(|axis| axis.name.as_str()).collect();
        let tables =
            stock.recordings.iter().map(|recording| table(&thresholds, &points, recording)).collect();
        let report = Report {
            title: format!("Sweep of {}", trial::title(&self.command)),
            notes,
            tables,
            ..Report::default()
        };
        Ok(Swept { report, failure: interruption.or(points.iter().find_map(|point| point.failure)) })
    }

    fn points(&self) -> Result<Vec<Point>, Error> {
        let mut grid = vec![BTreeMap::new()];
        for Axis { name, values } in &self.axes {
            if grid.iter().any(|point| point.contains_key(name)) {
                return Err(Error::Sweep(format!(
                    "`{name}` is set twice; give all its values at once, as in {name}=15,63"
                )));
            } else if grid.len() * values.len() > MOST_POINTS {
                return Err(Error::Sweep(format!(
                    "the grid has more than {MOST_POINTS} points; give fewer values"
                )));
            }
            let with = |point: &BTreeMap<String, u32>, &value| {
                point.clone().into_iter().chain([(name.clone(), value)]).collect()
            };
            grid = grid.iter().flat_map(|point| values.iter().map(move |value| with(point, value))).collect();
        }
        let points = [BTreeMap::new()].into_iter().chain(grid);
        Ok(points.map(|thresholds| Point { thresholds, ..Point::default() }).collect())
    }
}
