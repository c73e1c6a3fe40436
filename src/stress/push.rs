//! How hard the runs pushed each runtime: stock against aggressive.

use super::figures::{BuildKey, Figures, has_jit};
use super::finding::Finding;
use super::trial::Mode;
use crate::profile::{Metric, Op, Recording, Role, Tier};
use crate::report::{Cell, Column, Kind, Row, Table};
use std::collections::BTreeMap;

/// How many ops a sentence names.
const NAMED_OPS: usize = 6;

/// The stock run and the aggressive one of a runtime. Either may have ended before it started that runtime.
type BothRuns<'a> = [Option<&'a Recording>; 2];

/// A summary for each runtime, followed by a row for each of its ops if `lists_ops`.
pub fn tables(finding: &Finding, lists_ops: bool) -> Vec<Table> {
    let mut builds: BTreeMap<_, BothRuns> = BTreeMap::new();
    for (side, mode) in [Mode::Stock, Mode::Aggressive].iter().enumerate() {
        for recording in finding.series.get(mode).iter().flat_map(|series| &series.first.profile.recordings) {
            builds.entry(BuildKey::of(recording)).or_default()[side] = Some(recording);
        }
    }
    let mut tables = Vec::new();
    for (BuildKey { name: runtime, .. }, runs) in builds {
        let ops = ops(runs);
        let placed = |view: &str, title: &str, table: Table| Table {
            view: view.into(),
            headings: vec![format!("{title}: {runtime}")],
            runtime: Some(runtime.clone()),
            ..table
        };
        tables.push(placed("push", "How hard it pushed", summary(runs, &ops, lists_ops)));
        tables.extend(lists_ops.then(|| placed("coverage", "Specializations and uops", listing(&ops))));
    }
    tables
}

/// Every specialization and uop that the build has, with its counts in the two runs.
fn ops(runs: BothRuns) -> BTreeMap<Op, [u64; 2]> {
    let mut ops: BTreeMap<Op, [u64; 2]> = BTreeMap::new();
    for (side, recording) in runs.iter().enumerate().filter_map(|(side, each)| Some((side, (*each)?))) {
        let totals = recording.op_totals();
        for (op, facts) in &recording.facts {
            if op.tier == Tier::UOP || facts.role == Some(Role::Specialized) {
                let name = facts.variant_of.as_ref().unwrap_or(&op.name).clone();
                let count = totals.get(op).map_or(0, |tally| tally[Metric::Count]);
                let counts = ops.entry(Op { tier: op.tier.clone(), name }).or_default();
                counts[side] = counts[side].saturating_add(count);
            }
        }
    }
    ops
}

fn summary(runs: BothRuns, ops: &BTreeMap<Op, [u64; 2]>, lists_ops: bool) -> Table {
    let has_jit = runs.iter().flatten().any(|recording| has_jit(recording));
    let of_tier = |tier| ops.iter().filter(move |(op, _)| op.tier == tier).map(|(_, counts)| counts);
    let if_jit = |cell: Cell| if has_jit { cell } else { Cell::Missing };
    let row = |(side, mode): (usize, Mode)| {
        let recording = runs[side]?;
        let figures = Figures::of(recording);
        let ran = |tier| Cell::from(of_tier(tier).filter(|counts| counts[side] > 0).count() as u64);
        let exist = |tier| Cell::from(of_tier(tier).count() as u64);
        Some(Row::from(vec![
            mode.to_string().into(),
            if_jit(figures.traces.into()),
            figures.jit_share.into(),
            ran(Tier::BYTECODE),
            exist(Tier::BYTECODE),
            if_jit(ran(Tier::UOP)),
            if_jit(exist(Tier::UOP)),
        ]))
    };
    let mut notes = Vec::new();
    notes.extend((!has_jit).then(|| "This build has no JIT, so only its specializer was tested.".into()));
    for (tier, plural) in [(Tier::BYTECODE, "Specializations"), (Tier::UOP, "Uops")] {
        let is_new =
            |(op, [stock, aggressive]): &(&Op, &[u64; 2])| op.tier == tier && *stock == 0 && *aggressive > 0;
        let mut new: Vec<_> = ops.iter().filter(is_new).collect();
        new.sort_by_key(|(_, counts)| std::cmp::Reverse(counts[1]));
        let names: Vec<_> = new.iter().take(NAMED_OPS).map(|(op, _)| &*op.name).collect();
        let more = if new.len() > NAMED_OPS {
            format!(" and {} more", new.len() - NAMED_OPS)
        } else {
            String::new()
        };
        notes.extend(
            (!new.is_empty())
                .then(|| format!("{plural} that ran only when aggressive: {}{more}.", names.join(", "))),
        );
    }
    notes.extend((!lists_ops).then(|| "`--ops` lists every one, run or not.".into()));
    let columns = vec![
        Column::new("mode", "Mode", Kind::Text),
        Column::new("traces", "Traces compiled", Kind::Number),
        Column::new("jit_share", "Cost in the JIT", Kind::Percent),
        Column::new("specializations_run", "Specializations run", Kind::Number),
        Column::new("specializations", "of", Kind::Number),
        Column::new("uops_run", "Uops run", Kind::Number),
        Column::new("uops", "of", Kind::Number),
    ];
    let rows = [Mode::Stock, Mode::Aggressive].into_iter().enumerate().filter_map(row).collect();
    Table {
        columns,
        rows,
        notes,
        fields: [("has_jit".into(), has_jit.into())].into_iter().collect(),
        ..Table::default()
    }
}

fn listing(ops: &BTreeMap<Op, [u64; 2]>) -> Table {
    let row = |(op, &[stock, aggressive]): (&Op, &[u64; 2])| {
        Row::from(vec![(*op.tier.name).into(), (*op.name).into(), stock.into(), aggressive.into()])
    };
    let columns = vec![
        Column::new("tier", "Tier", Kind::Text),
        Column::new("name", "Name", Kind::Text),
        Column::new("stock", "Stock", Kind::Number),
        Column::new("aggressive", "Aggressive", Kind::Number),
    ];
    Table { columns, rows: ops.iter().map(row).collect(), ..Table::default() }
}
