//! A grid of thresholds, and what each point costs.

use super::replay::Replay;
use super::trial::{self, Ending};
use super::{Error, judge, push};
use crate::analysis;
use crate::profile::{Profile, Recording};
use crate::record::Settings;
use crate::render::{Audience, Cell, Column, Kind, Report, Row, Table};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::process::Stdio;
use std::time::Duration;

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
    pub failure: Option<Ending>,
}

/// One combination of values. The one with none has the stock thresholds.
#[derive(Default)]
struct Point {
    thresholds: BTreeMap<String, u32>,
    seconds: Vec<f64>,
    /// For each runtime, its figures in each run.
    figures: BTreeMap<(String, Option<String>), Vec<Figures>>,
    failure: Option<Ending>,
}

/// Traces, their bytes, the JIT's share and the cost.
type Figures = [Cell; 4];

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
                jit: self.jit.then_some(true),
                thresholds: thresholds.clone(),
                ..Settings::default()
            };
            trial::record(command, settings, limit)
        };
        progress("warming up".into());
        let warmup = run(&BTreeMap::new(), None)?;
        trial::require_cpython(&warmup.profile, Ending::of(&warmup))?;
        match Ending::of(&warmup) {
            Ending::SUCCESS => {}
            stop @ Ending::Interrupted(_) => {
                return Ok(Swept { report: Report::default(), failure: Some(stop) });
            }
            ending => {
                return Err(Error::Sweep(format!(
                    "the command gives {ending} at the stock thresholds; make it pass first"
                )));
            }
        }
        let mut notes: Vec<_> = warmup
            .profile
            .runs
            .iter()
            .flat_map(|run| &run.gaps)
            .map(|gap| format!("Incomplete: {gap}."))
            .collect();
        let (count, mut interruption) = (points.len(), None);
        'rounds: for round in 1..=self.runs {
            for (number, point) in (1..).zip(&mut points).filter(|(_, point)| point.failure.is_none()) {
                progress(format!(
                    "round {round} of {}, point {number} of {count}: {}",
                    self.runs,
                    point.name()
                ));
                let outcome = run(&point.thresholds, Some(judge::hang_limit(warmup.elapsed) * PATIENCE))?;
                match Ending::of(&outcome) {
                    Ending::SUCCESS => point.add(&outcome.profile),
                    stop @ Ending::Interrupted(_) => {
                        notes.push(format!("Interrupted in round {round} of {}.", self.runs));
                        interruption = Some(stop);
                        break 'rounds;
                    }
                    ending => {
                        notes.push(format!(
                            "With {}, the command gave {ending}. `opcost stress` can say why.",
                            point.name()
                        ));
                        *point = Point {
                            thresholds: point.thresholds.clone(),
                            failure: Some(ending),
                            ..Point::default()
                        };
                    }
                }
            }
        }
        let tables =
            warmup.profile.recordings.iter().map(|recording| self.table(&points, recording)).collect();
        let report = Report {
            title: format!("Sweep of {}", trial::quoted(&self.command)),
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

    fn table(&self, points: &[Point], recording: &Recording) -> Table {
        let mut columns: Vec<_> =
            self.axes.iter().map(|axis| Column::new(&axis.name, &axis.name, Kind::Ordinal)).collect();
        columns.extend([
            Column::new("cpu_seconds", "CPU seconds", Kind::Number),
            Column::new("cpu_seconds_stdev", "±", Kind::Number),
            Column::new("cpu_seconds_min", "Min", Kind::Number).only_for(Audience::Programs),
            Column::new("cpu_seconds_max", "Max", Kind::Number).only_for(Audience::Programs),
            Column::new("cpu_change", "Against stock", Kind::Change),
            Column::new("traces", "Traces", Kind::Number),
            Column::new("jit_code_bytes", "JIT code bytes", Kind::Number),
            Column::new("jit_share", "Cost in the JIT", Kind::Percent),
            Column::new("cost", "Cost", Kind::Number),
            Column::new("runs", "Runs", Kind::Number).only_for(Audience::Programs),
            Column::new("failure", "Failure", Kind::Text).only_for(Audience::Programs),
        ]);
        let stock = mean(&points[0].seconds);
        let row = |point: &Point| {
            let value = |axis: &Axis| {
                point.thresholds.get(&axis.name).map_or("stock".into(), |&value| u64::from(value).into())
            };
            let (seconds, extreme) = (mean(&point.seconds), |pick: fn(f64, f64) -> f64| {
                point.seconds.iter().copied().reduce(pick).into()
            });
            let change =
                if point.thresholds.is_empty() { Cell::Blank } else { (seconds / stock - 1.0).into() };
            let mut cells: Vec<Cell> = self.axes.iter().map(value).collect();
            cells.extend([
                seconds.into(),
                deviation(&point.seconds).into(),
                extreme(f64::min),
                extreme(f64::max),
                change,
            ]);
            cells
                .extend(point.figures.get(&identity(recording)).map(|runs| median(runs)).unwrap_or_default());
            cells.extend([
                (point.seconds.len() as u64).into(),
                point.failure.map(|ending| ending.to_string()).into(),
            ]);
            Row::from(cells)
        };
        let note = format!(
            "CPU time is the whole process tree's: the mean of {} runs, ± their standard deviation. The other \
             figures are from the run with the median cost.",
            self.runs
        );
        let runtime = Some(recording.runtime.to_string());
        Table {
            view: "sweep".into(),
            runtime,
            columns,
            rows: points.iter().map(row).collect(),
            notes: vec![note],
            ..Table::default()
        }
    }
}

impl Point {
    fn name(&self) -> String {
        let values = self.thresholds.iter().map(|(name, value)| format!("{name}={value}"));
        values.reduce(|all, value| all + " " + &value).unwrap_or("the stock thresholds".into())
    }

    fn add(&mut self, profile: &Profile) {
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

fn identity(recording: &Recording) -> (String, Option<String>) {
    (recording.runtime.to_string(), recording.runtime.build.clone())
}

fn median(runs: &[Figures]) -> Figures {
    let mut runs: Vec<_> = runs.iter().collect();
    runs.sort_by_key(|[.., cost]| if let Cell::Int(cost) = cost { *cost } else { 0 });
    runs[runs.len() / 2].clone()
}

fn mean(samples: &[f64]) -> f64 {
    samples.iter().sum::<f64>() / samples.len() as f64
}

/// The sample standard deviation, which one run does not have.
fn deviation(samples: &[f64]) -> Option<f64> {
    let mean = mean(samples);
    let squares: f64 = samples.iter().map(|sample| (sample - mean).powi(2)).sum();
    (samples.len() > 1).then(|| (squares / (samples.len() - 1) as f64).sqrt())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_spread_is_the_sample_standard_deviation() {
        assert_eq!(super::deviation(&[1.0, 3.0, 5.0]), Some(2.0));
        assert_eq!(super::deviation(&[1.0]), None);
    }
}
