//! Cost models, classes, ranking and comparing: pure functions that know no VM.

use crate::profile::{Jit, Profile, Recording, Tier};
use crate::render::{Column, Kind, Report, Table};
use std::collections::BTreeMap;

/// The work done in one tier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TierTotal {
    /// Executions.
    pub count: u128,
    /// Bytes of machine code executed by the ops with a known size. `None` if there is no such op.
    pub cost: Option<u128>,
}

/// The total count and default cost of each tier in which `recording` ran an op.
pub fn tier_totals(recording: &Recording) -> BTreeMap<Tier, TierTotal> {
    let mut totals = BTreeMap::<Tier, TierTotal>::new();
    for (op, tally) in &recording.counts.ops {
        let total = totals.entry(op.tier).or_default();
        total.count += u128::from(tally.count);
        let size = recording.facts.get(op).and_then(|facts| facts.size);
        if let Some(cost) =
            tally.bytes.map(u128::from).or(size.map(|s| u128::from(s) * u128::from(tally.count)))
        {
            total.cost = Some(total.cost.unwrap_or(0).saturating_add(cost));
        }
    }
    totals
}

/// The short ranking of ops that follows a run.
pub fn summary(profile: &Profile) -> Report {
    let tables = profile.recordings.iter().map(|recording| {
        let mut ops: Vec<_> = recording.counts.ops.iter().collect();
        ops.sort_by_key(|(_, tally)| std::cmp::Reverse(tally.count));
        let jit = (recording.runtime.jit == Some(Jit::Off))
            .then(|| "This build has a JIT and it was off: use --jit.".into());
        Table {
            view: "ops".into(),
            runtime: Some(recording.runtime.to_string()),
            headings: vec![recording.runtime.to_string()],
            columns: vec![
                Column::new("name", "Name", Kind::Text),
                Column::new("count", "Count", Kind::Number),
            ],
            rows: ops
                .iter()
                .take(10)
                .map(|(op, tally)| vec![(*op.name).into(), tally.count.into()].into())
                .collect(),
            notes: recording.notes.iter().cloned().chain(jit).collect(),
            ..Table::default()
        }
    });
    let notes = profile.runs.iter().flat_map(|run| run.gaps.iter().cloned()).collect();
    Report { notes, tables: tables.collect(), ..Report::default() }
}
