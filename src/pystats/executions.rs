//! How often each op and each pair of ops ran.

use super::sheet::{Lines, RowOrder, Sheet, Sheets, ranked, ranked_shares, ratio};
use crate::import::pystats::{OpStats, Stats};
use crate::report::Cell;
use std::collections::BTreeMap;

const TOP_PAIRS: usize = 100;
const TOP_NEIGHBOURS: usize = 5;

pub type Ops = BTreeMap<String, OpStats>;

/// A first op, the one that ran next, and how often.
type Pair<'a> = (&'a str, &'a str, i128);

pub fn add(sheets: &mut Sheets<'_>) {
    let note =
        "A miss is an execution whose guard failed. The generic instruction that then runs is not counted.";
    let sheet = count_sheet("execution_counts", &["Execution counts"]).noting(note);
    sheets.add(sheet, |side| Some(count_lines(&side.stats.opcodes)));
    sheets.add(pair_sheet("pair_counts", &["Pair counts"]), |side| {
        Some(pair_lines(opcode_pairs(side.stats), &side.stats.opcodes))
    });
    add_neighbours(sheets);
}

pub fn count_sheet(view: &'static str, headings: &[&str]) -> Sheet {
    Sheet {
        compared: 1,
        ..Sheet::new(view, headings, "Name", &["Self", "Cumulative", "Miss ratio"]).sparse()
    }
}

pub fn count_lines(ops: &Ops) -> Lines {
    // A head's misses are those of its family.
    let misses = |op: &OpStats| if op.specializable { 0 } else { op.miss };
    let mut counts = ranked(ops.iter().map(|(name, op)| (name, op.count)));
    counts.sort_by_cached_key(|name, count| (-count, -misses(&ops[name])));
    let mut lines = cumulative(counts, ops);
    for (name, cells) in &mut lines {
        let op = &ops[name];
        cells.push(if misses(op) == 0 { Cell::Blank } else { ratio(op.miss, op.count) });
    }
    lines
}

pub fn pair_sheet(view: &'static str, headings: &[&str]) -> Sheet {
    let sheet = Sheet::new(view, headings, "Pair", &["Self", "Cumulative"]).sparse();
    Sheet { compared: 1, ..sheet.showing(RowOrder::Top(TOP_PAIRS)) }
}

pub fn pair_lines<'a>(pairs: impl Iterator<Item = Pair<'a>>, ops: &Ops) -> Lines {
    cumulative(ranked(pairs.map(|(first, next, count)| (format!("{first} {next}"), count))), ops)
}

pub fn pairs(ops: &Ops) -> impl Iterator<Item = Pair<'_>> {
    ops.iter()
        .flat_map(|(first, op)| op.successors.iter().map(move |(next, &count)| (&**first, &**next, count)))
}

fn opcode_pairs(stats: &Stats) -> impl Iterator<Item = Pair<'_>> {
    pairs(&stats.opcodes)
        .filter(|(first, ..)| stats.release.shows_entry_pairs || !matches!(*first, "CACHE" | "0"))
}

/// Each count, with its own and the running share of all executions of `ops`.
fn cumulative(counts: impl IntoIterator<Item = (String, i128)>, ops: &Ops) -> Lines {
    let total = ops.values().map(|op| op.count).sum();
    let mut so_far = 0;
    let line = |(name, count): (String, i128)| {
        so_far += count;
        (name, vec![count.into(), ratio(count, total), ratio(so_far, total)])
    };
    counts.into_iter().map(line).collect()
}

fn add_neighbours(sheets: &mut Sheets<'_>) {
    const HEADING: &str = "Predecessor/Successor Pairs";
    // By opcode, and then by side: its predecessors and its successors.
    let mut neighbours = BTreeMap::<&str, [[Vec<(&str, i128)>; 2]; 2]>::new();
    for (side, stats) in sheets.inputs().enumerate() {
        for (first, next, count) in opcode_pairs(stats) {
            neighbours.entry(next).or_default()[side][0].push((first, count));
            neighbours.entry(first).or_default()[side][1].push((next, count));
        }
    }
    if neighbours.is_empty() {
        sheets.add(Sheet::new("predecessors", &[HEADING], "Predecessors", &[]), |_| None);
    }
    for (opcode, sides) in neighbours {
        for (direction, (view, label)) in
            [("predecessors", "Predecessors"), ("successors", "Successors")].into_iter().enumerate()
        {
            let sheet = Sheet::new(view, &[HEADING, opcode], label, &["Percentage"]).sparse();
            sheets.add_any(sheet.showing(RowOrder::Top(TOP_NEIGHBOURS)), |side| {
                Some(ranked_shares(sides[side.place][direction].iter().copied()))
            });
        }
    }
}
