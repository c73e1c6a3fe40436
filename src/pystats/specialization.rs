//! How each family specialized, and how well specialization did in all.

use super::sheet::{Lines, RowOrder, Sheet, Sheets, ranked, ranked_shares, shares};
use crate::import::pystats::{OpStats, Stats};
use std::collections::BTreeSet;

const FAMILIES: &str = "Specialization stats";
const EFFECTIVENESS: &str = "Specialization effectiveness";
const TOP_INSTRUCTIONS: usize = 10;

pub fn add(sheets: &mut Sheets<'_>) {
    let opcodes = sheets.inputs().flat_map(|stats| &stats.opcodes);
    let families: BTreeSet<_> =
        opcodes.filter(|(_, op)| is_active_family(op)).map(|(name, _)| name).collect();
    if families.is_empty() {
        sheets.add(Sheet::new("family_kinds", &[FAMILIES], "Kind", &[]), |_| None);
    }
    families.into_iter().for_each(|family| add_family(sheets, family));

    let note = "Basic instructions have no specialized form; those that are not specialized have one, or are \
                flagged as if they had. The rows add up to all instructions executed.";
    let sheet = Sheet::new("effectiveness", &[EFFECTIVENESS], "Instructions", &["Ratio"]);
    sheets.add(sheet.noting(note), |side| effectiveness(side.stats));
    let mut add_top = |view, heading, count: fn(&str, &OpStats) -> i128| {
        let sheet = Sheet::new(view, &[EFFECTIVENESS, heading], "Name", &["Ratio"]).sparse();
        sheets.add(sheet.showing(RowOrder::Top(TOP_INSTRUCTIONS)), |side| {
            Some(ranked_shares(side.stats.opcodes.iter().map(|(name, op)| (name, count(name, op)))))
        });
    };
    add_top("deferred", "Deferred by instruction", |name, op| if name == "RESUME" { 0 } else { op.deferred });
    add_top("misses", "Misses by instruction", |_, op| if op.specializable { 0 } else { op.miss });
}

fn is_active_family(op: &OpStats) -> bool {
    !op.failure_kinds.is_empty()
        || op.specializable && op.count + op.hit + op.miss + op.deferred + op.success + op.failure > 0
}

fn add_family(sheets: &mut Sheets<'_>, family: &str) {
    let sheet = |view, label| Sheet::new(view, &[FAMILIES, family], label, &["Ratio"]).sparse();
    let idle = OpStats::default();
    let heads: Vec<_> = sheets.inputs().map(|stats| stats.opcodes.get(family).unwrap_or(&idle)).collect();

    sheets.add_any(sheet("family_kinds", "Kind"), |side| {
        let op = heads[side.place];
        let (unquickened, adaptive) =
            if side.stats.release.has_adaptive_opcodes { (op.count, op.deferred) } else { (0, 0) };
        let kinds = [
            ("unquickened", unquickened),
            ("deferred", op.deferred),
            ("deopt", op.deopt),
            ("hit", op.hit),
            ("miss", op.miss),
        ];
        Some(shares(
            kinds.into_iter().filter(|(_, count)| *count > 0),
            op.count + op.hit + op.miss + adaptive,
        ))
    });
    sheets.add_any(sheet("family_attempts", "Success"), |side| {
        let OpStats { success, failure, .. } = *heads[side.place];
        let attempts = [("Success", success), ("Failure", failure)];
        Some(shares(attempts.into_iter().filter(|_| success + failure > 0), success + failure))
    });
    let mut failure_sheet = sheet("family_failures", "Failure kind");
    if heads.iter().any(|op| op.failure_kinds.values().sum::<i128>() != op.failure) {
        failure_sheet =
            failure_sheet.noting("CPython's counts of these kinds do not add up to its count of failures.");
    }
    sheets.add_any(failure_sheet, |side| {
        let op = heads[side.place];
        let kinds =
            op.failure_kinds.iter().map(|(&kind, &count)| (side.stats.names.failure(family, kind), count));
        Some(shares(ranked(kinds), op.failure))
    });
}

fn effectiveness(stats: &Stats) -> Option<Lines> {
    let (mut basic, mut generic, mut hits, mut misses) = (0, 0, 0, 0);
    for (name, op) in stats.opcodes.iter().filter(|(_, op)| op.count > 0) {
        if op.specializable || stats.names.is_adaptive(name) {
            generic += op.count;
        } else if stats.names.is_specialized(name) {
            hits += op.count - op.miss;
            misses += op.miss;
        } else {
            basic += op.count;
        }
    }
    let rows = [
        ("Basic", basic),
        ("Not specialized", generic),
        ("Specialized hits", hits),
        ("Specialized misses", misses),
    ];
    stats.names.knows_families().then(|| shares(rows, basic + generic + hits + misses))
}
