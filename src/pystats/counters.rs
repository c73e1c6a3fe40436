//! The counters that are about no op: calls, objects, the collector, rare events, and those we do not know.

use super::sheet::{Lines, Sheet, Sheets, Side, ratio, shares};
use crate::import::pystats::split_key;
use crate::report::{Cell, Column, Kind};
use std::collections::BTreeMap;

/// Each column's key in JSON, its title, and the end of its key in a dump.
const GC_COLUMNS: [(&str, &str, &str); 5] = [
    ("collections", "Collections", " collections"),
    ("collected", "Objects collected", " objects collected"),
    ("visits", "Object visits", " object visits"),
    ("reachable", "Reachable from roots", " objects reachable from roots"),
    ("unreachable", "Not reachable from roots", " objects not reachable from roots"),
];

/// The order of the rows in every version's dump, which a summary may have lost.
const OBJECT_ORDER: &str = "allocations from freelist,frees to freelist,allocations,allocations to 512 bytes,\
    allocations to 4 kbytes,allocations over 4 kbytes,frees,new values,inline values,interpreter increfs,\
    interpreter decrefs,increfs,decrefs,interpreter mortal increfs,interpreter mortal decrefs,mortal increfs,\
    mortal decrefs,interpreter immortal increfs,interpreter immortal decrefs,immortal increfs,\
    immortal decrefs,materialize dict (on request),materialize dict (new key),materialize dict (too big),\
    materialize dict (str subclass),dematerialize dict,method cache hits,method cache misses,\
    method cache collisions,method cache dunder hits,method cache dunder misses";
const EVENT_ORDER: &str = "set class,set bases,set eval frame func,builtin dict,func modification,\
    watched dict modification,watched globals modification";

pub fn add_runtime(sheets: &mut Sheets<'_>) {
    let note = "Ratios are of all calls, inlined or not. The kinds of call overlap.";
    sheets
        .add(Sheet::new("calls", &["Call stats"], "Name", &["Ratio"]).noting(note), |side| Some(calls(side)));
    let note = "Allocations are those that no freelist served; their ratios are of both kinds together.";
    sheets.add(Sheet::new("objects", &["Object stats"], "Name", &["Ratio"]).noting(note), |side| {
        Some(objects(side))
    });
    add_collector(sheets);
}

/// Comes last, to show whatever no other table has.
pub fn add_rest(sheets: &mut Sheets<'_>) {
    sheets.add(Sheet::new("rare_events", &["Rare events"], "Event", &[]), |side| {
        let event = |key: &str| Some(key.strip_prefix("Rare event (")?.strip_suffix(')')?.replace('_', " "));
        Some(plain(in_order(EVENT_ORDER, side.take_each(event))))
    });
    let note = "No other table has a place for these keys.";
    sheets.add_any(Sheet::new("other_counters", &["Other counters"], "Key", &[]).noting(note), |side| {
        let mut lines = plain(side.take_each(|key| Some(key.into())));
        lines.sort_keys();
        Some(lines)
    });
    sheets.add(Sheet::new("meta", &["Meta stats"], "Name", &[]), |side| {
        Some(plain([("Number of data files".into(), side.stats.files?)]))
    });
}

/// `counts` as they are listed in `order`, and then the rest by name.
fn in_order<T: AsRef<str> + Ord + Clone>(order: &str, mut counts: Vec<(T, i128)>) -> Vec<(T, i128)> {
    let place = |name: &T| order.split(',').position(|known| known == name.as_ref()).unwrap_or(usize::MAX);
    counts.sort_by_cached_key(|(name, _)| (place(name), name.clone()));
    counts
}

pub fn plain(counts: impl IntoIterator<Item = (String, i128)>) -> Lines {
    counts.into_iter().map(|(name, count)| (name, vec![count.into()])).collect()
}

fn calls(side: &Side<'_>) -> Lines {
    const VIA: &str = "Calls via PyEval_EvalFrame";
    let starting =
        |prefix| BTreeMap::from_iter(side.take_each(|key| key.starts_with(prefix).then(|| key.to_owned())));
    let direct = starting("Calls to ");
    let total = direct.values().sum();
    let kinds = BTreeMap::from_iter(side.take_each(|key| numbered(key, VIA)));
    let kinds = kinds
        .into_iter()
        .map(|(kind, count)| (format!("{VIA} ({})", side.stats.names.call_kind(kind)), count));
    shares(direct.into_iter().chain(kinds).chain(starting("Frame")), total)
}

/// The `N` of `table[N]`.
pub fn numbered<N: std::str::FromStr>(key: &str, table: &str) -> Option<N> {
    split_key(key, table).filter(|(_, rest)| rest.is_empty())?.0.parse().ok()
}

fn objects(side: &Side<'_>) -> Lines {
    let counts = in_order(OBJECT_ORDER, side.take_each(|key| key.strip_prefix("Object ")));
    let sum = |is_part: fn(&str) -> bool| -> i128 {
        counts.iter().filter(|(name, _)| is_part(name)).map(|(_, count)| count).sum()
    };
    let wholes = [
        ("materialize", sum(|name| matches!(name, "inline values" | "new values"))),
        ("allocations", sum(|name| matches!(name, "allocations" | "allocations from freelist"))),
        ("increfs", sum(|name| name.ends_with("increfs"))),
        ("decrefs", sum(|name| name.ends_with("decrefs"))),
    ];
    let line = |&(name, count): &(&str, i128)| {
        let whole = wholes.iter().find(|(word, _)| name.contains(word));
        let mut label = name.to_owned();
        label.get_mut(..1).into_iter().for_each(str::make_ascii_uppercase);
        (label, vec![count.into(), whole.map_or(Cell::Blank, |(_, whole)| ratio(count, *whole))])
    };
    counts.iter().map(line).collect()
}

fn add_collector(sheets: &mut Sheets<'_>) {
    let is_recorded =
        |ending: &str| sheets.inputs().any(|stats| stats.others.contains_key(&format!("GC[0]{ending}")));
    let columns: Vec<_> = GC_COLUMNS.into_iter().filter(|(.., ending)| is_recorded(ending)).collect();
    let sheet = Sheet {
        columns: columns.iter().map(|(key, title, _)| Column::new(key, title, Kind::Number)).collect(),
        measure: None,
        ..Sheet::new("gc", &["GC stats"], "Generation", &[])
    };
    sheets.add(sheet, |side| {
        let place = |key| {
            let (generation, ending) = split_key(key, "GC")?;
            Some((generation, columns.iter().position(|column| column.2 == ending)?))
        };
        let mut lines = Lines::new();
        for ((generation, column), count) in side.take_each(place) {
            lines.entry(generation.into()).or_insert_with(|| vec![Cell::Missing; columns.len()])[column] =
                count.into();
        }
        lines.sort_keys();
        Some(lines)
    });
}
