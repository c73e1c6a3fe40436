//! The optimizer, its traces and their uops.

use super::counters::{numbered, plain};
use super::executions::{Ops, count_lines, count_sheet, pair_lines, pair_sheet, pairs};
use super::sheet::{Lines, RowOrder, Sheet, Sheets, Side, ranked, ratio, shares};
use super::subject::Options;
use super::uop_cost;
use crate::import::pystats::{OpStats, Stats, base_uop, split_key};
use crate::report::{Cell, Column, Kind, grouped};
use std::collections::BTreeMap;

const HEADING: &str = "Optimization (Tier 2) stats";

const ATTEMPTS: &str = "Optimization attempts";
const CREATED: &str = "Optimization traces created";
const EXECUTED: &str = "Optimization traces executed";
const UOPS: &str = "Optimization uops executed";
const OPTIMIZER: &str = "Optimization optimizer attempts";
const MEMORY: &str = "JIT total memory size";

/// A row's name, its counter, and the counter that it is a share of.
type Share = (&'static str, &'static str, Option<&'static str>);

const TRACE_ROWS: [Share; 13] = [
    ("Optimization attempts", ATTEMPTS, None),
    ("Traces created", CREATED, Some(ATTEMPTS)),
    ("Trace stack overflow", "Optimization trace stack overflow", Some(ATTEMPTS)),
    ("Trace stack underflow", "Optimization trace stack underflow", Some(ATTEMPTS)),
    ("Trace too long", "Optimization trace too long", Some(ATTEMPTS)),
    ("Trace too short", "Optimization trace too short", Some(ATTEMPTS)),
    ("Inner loop found", "Optimization inner loop", Some(ATTEMPTS)),
    ("Recursive call", "Optimization recursive call", Some(ATTEMPTS)),
    ("Low confidence", "Optimization low confidence", Some(ATTEMPTS)),
    ("Unknown callee", "Optimization unknown callee", Some(ATTEMPTS)),
    ("Executors invalidated", "Executors invalidated", Some(CREATED)),
    ("Traces executed", EXECUTED, None),
    ("Uops executed", UOPS, None),
];

const OPTIMIZER_ROWS: [Share; 5] = [
    ("Optimizer attempts", OPTIMIZER, None),
    ("Optimizer successes", "Optimization optimizer successes", Some(OPTIMIZER)),
    ("Optimizer no memory", "Optimization optimizer failure no memory", Some(OPTIMIZER)),
    ("Remove globals builtins changed", "Optimizer remove globals builtins changed", Some(OPTIMIZER)),
    ("Remove globals incorrect keys", "Optimizer remove globals incorrect keys", Some(OPTIMIZER)),
];

const MEMORY_ROWS: [Share; 6] = [
    ("Total memory size", MEMORY, None),
    ("Code size", "JIT code size", Some(MEMORY)),
    ("Trampoline size", "JIT trampoline size", Some(MEMORY)),
    ("Data size", "JIT data size", Some(MEMORY)),
    ("Padding size", "JIT padding size", Some(MEMORY)),
    ("Freed memory size", "JIT freed memory size", Some(MEMORY)),
];

pub fn add(sheets: &mut Sheets<'_>, options: Options) {
    let mut sheet = Sheet::new("traces", &[HEADING], "Name", &["Ratio"]);
    sheet.columns.push(Column::new("per_trace", "Per trace", Kind::Number));
    let note = "Ratios are of the attempts, but that of invalidated executors is of the traces created.";
    sheets.add(sheet.noting(note), |side| Some(traces(side)));
    if !sheets.inputs().any(Stats::has_tier2) {
        return;
    }
    let sheet = Sheet::new("optimizer", &[HEADING], "Name", &["Ratio"]);
    sheets.add_any(sheet, |side| Some(share_lines(side, &OPTIMIZER_ROWS)));

    if sheets.inputs().any(|stats| stats.others.contains_key(MEMORY)) {
        let mut sheet = Sheet::new("jit_memory", &[HEADING, "JIT memory stats"], "Name", &["Ratio"]);
        sheet.columns[0] = Column::new("bytes", "Size (bytes)", Kind::Number);
        sheets.add(sheet, |side| Some(share_lines(side, &MEMORY_ROWS)));
        let heading = "JIT trace total memory histogram";
        let sheet = Sheet::new("trace_memory", &[HEADING, heading], "Size (bytes)", &["Ratio"]);
        sheets
            .add(sheet.showing(RowOrder::Histogram), |side| histogram(side, "Trace total memory size", None));
    }
    for (view, table, whole) in [
        ("trace_length", "Trace length", CREATED),
        ("optimized_trace_length", "Optimized trace length", CREATED),
        ("trace_run_length", "Trace run length", EXECUTED),
    ] {
        let sheet = Sheet::new(view, &[HEADING, &format!("{table} histogram")], "Range", &["Ratio"]);
        sheets.add(sheet.showing(RowOrder::Histogram), |side| histogram(side, table, Some(whole)));
    }
    add_uops(sheets, options);
    for (view, heading, table) in [
        ("unsupported_opcodes", "Unsupported opcodes", "unsupported_opcode"),
        ("optimizer_errors", "Optimizer errored out with opcode", "error_in_opcode"),
    ] {
        sheets.add(Sheet::new(view, &[HEADING, heading], "Opcode", &[]).sparse(), |side| {
            let name =
                |key| split_key(key, table).and_then(|(name, field)| (field == ".count").then_some(name));
            side.stats.has_tier2().then(|| plain(ranked(side.take_each(name))))
        });
    }
}

fn add_uops(sheets: &mut Sheets<'_>, options: Options) {
    let row_name = |name| base_uop(name).filter(|_| options.roll_up).unwrap_or(name);
    let uops: Vec<_> =
        sheets.inputs().map(|stats| stats.has_tier2().then(|| regrouped(&stats.uops, row_name))).collect();
    let sheet = count_sheet("uop_counts", &[HEADING, "Uop execution stats"]);
    sheets.add(sheet, |side| uops[side.place].as_ref().map(count_lines));
    uop_cost::add(sheets, HEADING, row_name);
    sheets.add(pair_sheet("uop_pairs", &[HEADING, "Pair counts"]), |side| {
        let uops = uops[side.place].as_ref()?;
        // Machine code counts no pairs; only the tier-2 interpreter does.
        pairs(uops).next().map(|_| pair_lines(pairs(uops), uops))
    });
}

fn regrouped<'a>(uops: &'a Ops, row_name: impl Fn(&'a str) -> &'a str) -> Ops {
    let mut rows = Ops::new();
    for (name, uop) in uops {
        let row: &mut OpStats = rows.entry(row_name(name).into()).or_default();
        row.count += uop.count;
        row.miss += uop.miss;
        for (next, count) in &uop.successors {
            *row.successors.entry(row_name(next).into()).or_default() += count;
        }
    }
    rows
}

fn share_lines(side: &Side<'_>, rows: &[Share]) -> Lines {
    let line = |&(name, key, whole): &Share| {
        let count = side.take(key)?;
        let share = whole.map_or(Cell::Blank, |whole| ratio(count, side.take(whole).unwrap_or(0)));
        Some((name.into(), vec![count.into(), share]))
    };
    rows.iter().filter_map(line).collect()
}

fn traces(side: &Side<'_>) -> Lines {
    let mut lines = share_lines(side, &TRACE_ROWS);
    let rate = side.take(UOPS).zip(side.take(EXECUTED)).map(|(uops, traces)| ratio(uops, traces));
    for (name, cells) in &mut lines {
        cells.push(if name == "Uops executed" { rate.clone().into() } else { Cell::Blank });
    }
    lines
}

/// The buckets of `table`, as shares of the counter `whole` or else of their sum.
fn histogram(side: &Side<'_>, table: &str, whole: Option<&str>) -> Option<Lines> {
    let buckets = BTreeMap::<u64, _>::from_iter(side.take_each(|key| numbered(key, table)));
    let total = whole.map_or(buckets.values().sum(), |whole| side.take(whole).unwrap_or(0));
    Some(shares(buckets.into_iter().map(|(limit, count)| (format!("<= {}", grouped(limit)), count)), total))
}
