//! What the runs of a sweep measured, as a table.

use super::point::Point;
use crate::profile::Recording;
use crate::report::{Audience, Cell, Column, Kind, Row, Table};
use crate::stress::figures::BuildKey;

/// The table for the runtime of `recording`, which starts with a column for each of `thresholds`.
pub fn table(thresholds: &[&str], points: &[Point], recording: &Recording) -> Table {
    let mut columns: Vec<_> = thresholds.iter().map(|name| Column::new(name, name, Kind::Ordinal)).collect();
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
    let stock = mean(&points[0].measured.seconds);
    let row = |point: &Point| {
        let value = |name: &&str| {
            point.thresholds.get(*name).map_or("stock".into(), |&value| u64::from(value).into())
        };
        let (seconds, extreme) = (mean(&point.measured.seconds), |pick: fn(f64, f64) -> f64| {
            point.measured.seconds.iter().copied().reduce(pick).into()
        });
        let change = if point.thresholds.is_empty() { Cell::Blank } else { (seconds / stock - 1.0).into() };
        let mut cells: Vec<Cell> = thresholds.iter().map(value).collect();
        cells.extend([
            seconds.into(),
            deviation(&point.measured.seconds).into(),
            extreme(f64::min),
            extreme(f64::max),
            change,
        ]);
        let median = point.measured.median(&BuildKey::of(recording));
        cells.extend([
            median.traces.into(),
            median.jit_code_bytes.into(),
            median.jit_share.into(),
            median.cost.into(),
            (point.measured.seconds.len() as u64).into(),
            point.failure.map(|ending| ending.to_string()).into(),
        ]);
        Row::from(cells)
    };
    let note = "CPU time is the whole process tree's: the mean of a point's runs, ± their standard deviation. The other \
                figures are from the run with the median cost.";
    let runtime = Some(recording.runtime.to_string());
    Table {
        view: "sweep".into(),
        runtime,
        columns,
        rows: points.iter().map(row).collect(),
        notes: vec![note.into()],
        ..Table::default()
    }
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
