//! Uops by count × the size of their machine code.

use super::sheet::{Lines, Sheet, Sheets, ratio};
use crate::import::pystats::{OpStats, Stats, some_of};
use crate::report::{Audience, Cell, Column, Kind};
use std::cmp::Reverse;
use std::collections::BTreeMap;

const TITLE: &str = "Total Bytes Executed per JIT'ed UOp";

/// `row_name` gives the row that each uop is part of.
pub fn add<'a>(sheets: &mut Sheets<'a>, section: &str, row_name: impl Fn(&'a str) -> &'a str) {
    let sheet = Sheet {
        columns: vec![
            Column::new("count", "Count", Kind::Number),
            Column::new("size", "Stencil Size (Bytes)", Kind::Number),
            Column::new("cost", "Total Size", Kind::Number),
            Column::new("self", "Self (Total Size)", Kind::Percent),
            Column::new("cumulative", "Cumulative (Total Size)", Kind::Percent),
            Column::new("data_size", "Data Size (Bytes)", Kind::Number).only_for(Audience::Programs),
        ],
        compared: 3,
        measure: Some(2),
        absent: vec![Cell::Int(0), Cell::Blank, Cell::Int(0)],
        totalled: &[0, 2],
        notes: sheets.notes(notes),
        ..Sheet::new("uop_cost", &[section, TITLE], "Name", &[])
    };
    sheets.add(sheet, |side| side.stats.has_tier2().then(|| lines(side.stats, &row_name)));
}

fn executed(stats: &Stats) -> impl Iterator<Item = (&str, &OpStats)> {
    stats.uops.iter().filter(|(_, uop)| uop.count > 0).map(|(name, uop)| (name.as_str(), uop))
}

fn lines<'a>(stats: &'a Stats, row_name: impl Fn(&'a str) -> &'a str) -> Lines {
    let mut groups = BTreeMap::<_, Vec<_>>::new();
    executed(stats).for_each(|(name, uop)| groups.entry(row_name(name)).or_default().push(uop));
    let row = |(name, uops): (&'a str, Vec<&OpStats>)| {
        let count: i128 = uops.iter().map(|uop| uop.count).sum();
        let bytes = |size: fn(&OpStats) -> Option<u64>| -> Option<i128> {
            uops.iter().map(|uop| Some(uop.count * i128::from(size(uop)?))).sum()
        };
        (name, count, bytes(|uop| uop.code_size), bytes(|uop| uop.data_size))
    };
    let mut rows: Vec<_> = groups.into_iter().map(row).collect();
    rows.sort_by_key(|&(_, count, cost, _)| Reverse((cost, count)));

    let total = rows.iter().filter_map(|&(_, _, cost, _)| cost).sum();
    let mut so_far = 0;
    let line = |(name, count, cost, data): (&str, i128, Option<i128>, Option<i128>)| {
        so_far += cost.unwrap_or(0);
        let mean =
            |bytes: i128| if bytes % count == 0 { Cell::Int(bytes / count) } else { ratio(bytes, count) };
        let (share, cumulative) = (cost.map(|cost| ratio(cost, total)), cost.map(|_| ratio(so_far, total)));
        let (size, data_size) = (cost.map(mean), data.map(mean));
        (
            name.into(),
            vec![count.into(), size.into(), cost.into(), share.into(), cumulative.into(), data_size.into()],
        )
    };
    rows.into_iter().map(line).collect()
}

fn notes(stats: &Stats) -> Vec<String> {
    let unknown: Vec<_> =
        executed(stats).filter(|(_, uop)| uop.code_size.is_none()).map(|(name, _)| name).collect();
    match &stats.size_note {
        _ if executed(stats).next().is_none() => Vec::new(),
        None => vec![
            "Every stencil size is unknown, so the uops are ranked by count. Give `--sizes-from` a JIT build of \
             the same version."
                .into(),
        ],
        Some(source) if unknown.is_empty() => vec![source.clone()],
        Some(source) => {
            vec![source.clone(), format!("Size unknown, and left out of the Total Size: {}.", some_of(&unknown))]
        }
    }
}
