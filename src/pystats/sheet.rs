//! A table is described once, for one input. A comparison joins the rows of its two sides.

use super::subject::Subject;
use crate::import::pystats::Stats;
use crate::render::{Cell, Column, Kind, Row, Table};
use indexmap::IndexMap;
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::HashSet;

const SIDE_NAMES: [&str; 2] = ["Base", "Head"];

/// The cells of each row, by the row's name.
pub type Lines = IndexMap<String, Vec<Cell>>;

/// Which rows a table shows, and in what order.
#[derive(Clone, Copy, PartialEq)]
pub enum Rows {
    /// All, as given; in a comparison, the largest difference first.
    All,
    /// The same, of those that are among the first few of either side.
    Top(usize),
    /// As given, from the first that is not 0 to the last.
    Histogram,
}

/// The layout of a table.
pub struct Sheet {
    pub view: &'static str,
    pub headings: Vec<String>,
    /// The title of the first column, which names the row.
    pub label: &'static str,
    pub columns: Vec<Column>,
    /// How many of the columns a comparison shows for each side.
    pub compared: usize,
    /// The column whose change a comparison shows.
    pub measure: Option<usize>,
    pub rows: Rows,
    /// The cells of a row that a side lacks, where that means 0 and not "not recorded".
    pub absent: Vec<Cell>,
    /// The columns that have a total.
    pub totalled: &'static [usize],
    pub notes: Vec<String>,
}

impl Sheet {
    /// A table of counts, with a column of ratios for each of `ratios`.
    pub fn new(view: &'static str, headings: &[&str], label: &'static str, ratios: &[&str]) -> Self {
        let ratio = |title: &&str| Column::new(&title.to_lowercase().replace(' ', "_"), title, Kind::Percent);
        Self {
            view,
            headings: headings.iter().map(|&heading| heading.into()).collect(),
            label,
            columns: [Column::new("count", "Count", Kind::Number)]
                .into_iter()
                .chain(ratios.iter().map(ratio))
                .collect(),
            compared: usize::MAX,
            measure: Some(0),
            rows: Rows::All,
            absent: Vec::new(),
            totalled: &[],
            notes: Vec::new(),
        }
    }

    /// The same table, of counters that dumps leave out when they are 0.
    pub fn sparse(self) -> Self {
        Self { absent: vec![Cell::Int(0), Cell::Float(0.0)], ..self }
    }

    pub fn showing(self, rows: Rows) -> Self {
        Self { rows, ..self }
    }

    pub fn noting(mut self, note: &str) -> Self {
        self.notes.push(note.into());
        self
    }

    /// `sides` has the lines of each input, or `None` for one that did not record them.
    fn fill(self, sides: &[Option<Lines>]) -> Table {
        let is_comparison = sides.len() > 1;
        let width = self.columns.len().min(if is_comparison { self.compared } else { usize::MAX });
        let cells = |side: &Option<Lines>, name: &str| -> Vec<Cell> {
            let cells = side.as_ref().map_or(&[][..], |lines| lines.get(name).unwrap_or(&self.absent));
            (0..width).map(|column| cells.get(column).cloned().unwrap_or_default()).collect()
        };
        let limit = if let Rows::Top(limit) = self.rows { limit } else { usize::MAX };
        let mut joined: IndexMap<&str, Vec<Vec<Cell>>> = IndexMap::new();
        for name in sides.iter().flatten().flat_map(|lines| lines.keys().take(limit)) {
            joined.entry(name).or_insert_with(|| sides.iter().map(|side| cells(side, name)).collect());
        }
        let mut joined: Vec<_> = joined.into_iter().collect();

        let measured = |side: &[Cell]| self.measure.and_then(|column| whole(&side[column]));
        if self.rows == Rows::Histogram {
            let counts = |(_, sides): &(_, Vec<Vec<Cell>>)| sides.iter().any(|side| measured(side) > Some(0));
            joined.truncate(joined.iter().rposition(counts).map_or(0, |last| last + 1));
            joined.drain(..joined.iter().position(counts).unwrap_or(0));
        } else if is_comparison {
            let amount = |side: &[Cell]| measured(side).unwrap_or(0);
            joined.sort_by_key(|(_, sides)| Reverse(amount(&sides[0]).abs_diff(amount(&sides[1]))));
        }

        let row = |name: &str, sides: &[Vec<Cell>]| {
            let mut cells = [vec![name.into()], sides.concat()].concat();
            if let ([base, head], Some(_)) = (sides, self.measure) {
                cells.extend(change(measured(base), measured(head)));
            }
            Row::from(cells)
        };
        let total = |side: usize, column: usize| match self.totalled.contains(&column) {
            true => {
                let lines = sides[side].iter().flat_map(Lines::values);
                lines.filter_map(|cells| whole(&cells[column])).reduce(|a, b| a + b).into()
            }
            false => Cell::Blank,
        };
        let totals: Vec<Vec<_>> =
            (0..sides.len()).map(|side| (0..width).map(|column| total(side, column)).collect()).collect();
        Table {
            view: self.view.into(),
            columns: self.joined_columns(width, is_comparison),
            rows: joined.iter().map(|(name, sides)| row(name, sides)).collect(),
            total: (!self.totalled.is_empty() && !joined.is_empty()).then(|| row("Total", &totals)),
            notes: if joined.is_empty() { Vec::new() } else { self.notes },
            headings: self.headings,
            ..Table::default()
        }
    }

    fn joined_columns(&self, width: usize, is_comparison: bool) -> Vec<Column> {
        let mut columns = vec![Column::new("name", self.label, Kind::Text)];
        if !is_comparison {
            return [columns, self.columns.clone()].concat();
        }
        for side in SIDE_NAMES {
            columns.extend(self.columns[..width].iter().map(|column| Column {
                key: format!("{}_{}", side.to_lowercase(), column.key),
                title: format!("{side} {}", column.title),
                ..column.clone()
            }));
        }
        if self.measure.is_some() {
            columns.push(Column::new("difference", "Difference", Kind::Delta));
            columns.push(Column::new("change", "Change", Kind::Change));
        }
        columns
    }
}

fn whole(cell: &Cell) -> Option<i128> {
    if let Cell::Int(number) = cell { Some(*number) } else { None }
}

fn change(base: Option<i128>, head: Option<i128>) -> [Cell; 2] {
    base.zip(head)
        .map_or_else(Default::default, |(base, head)| [(head - base).into(), ratio(head - base, base)])
}

/// `part / whole`, which is missing where `whole` is 0.
pub fn ratio(part: i128, whole: i128) -> Cell {
    (part as f64 / whole as f64).into()
}

/// The counts that are not 0, largest first and then by name. Those with one name are added.
pub fn ranked(counts: impl IntoIterator<Item = (impl Into<String>, i128)>) -> IndexMap<String, i128> {
    let mut ranked = IndexMap::new();
    for (name, count) in counts.into_iter().filter(|(_, count)| *count != 0) {
        *ranked.entry(name.into()).or_default() += count;
    }
    ranked.sort_unstable_by(|name, count: &i128, other_name, other| {
        other.cmp(count).then(name.cmp(other_name))
    });
    ranked
}

/// A line for each count, with its share of `total`.
pub fn shares(counts: impl IntoIterator<Item = (impl Into<String>, i128)>, total: i128) -> Lines {
    counts.into_iter().map(|(name, count)| (name.into(), vec![count.into(), ratio(count, total)])).collect()
}

/// A line for each count that is not 0, largest first, with its share of their sum.
pub fn ranked_shares(counts: impl IntoIterator<Item = (impl Into<String>, i128)>) -> Lines {
    let counts = ranked(counts);
    let total = counts.values().sum();
    shares(counts, total)
}

/// One input, and which of its other counters a table has shown.
pub struct Side<'a> {
    pub stats: &'a Stats,
    /// 0 for the only input or the base, 1 for the head.
    pub place: usize,
    shown: RefCell<HashSet<&'a str>>,
}

impl<'a> Side<'a> {
    /// The counter called `key`, which now counts as shown.
    pub fn take(&self, key: &str) -> Option<i128> {
        let (key, value) = self.stats.others.get_key_value(key)?;
        self.shown.borrow_mut().insert(key);
        Some(*value)
    }

    /// The counters that are not yet shown and whose keys `read` understands, which now count as shown.
    pub fn take_each<T>(&self, read: impl Fn(&'a str) -> Option<T>) -> Vec<(T, i128)> {
        let mut shown = self.shown.borrow_mut();
        let counters = self.stats.others.iter();
        counters
            .filter_map(|(key, &value)| read(key).filter(|_| shown.insert(key)).map(|read| (read, value)))
            .collect()
    }
}

/// The tables so far.
pub struct Sheets<'a> {
    pub sides: Vec<Side<'a>>,
    pub runtime: String,
    pub tables: Vec<Table>,
}

impl<'a> Sheets<'a> {
    pub fn new(subject: Subject<'a>) -> Self {
        let inputs = match subject {
            Subject::One(stats) => vec![stats],
            Subject::Comparison(base, head) => vec![base, head],
        };
        let runtimes: Vec<_> = inputs.iter().map(|stats| format!("CPython {}", stats.version)).collect();
        let runtime = match &runtimes[..] {
            [base, head] => format!("{base} (base) and {head} (head)"),
            _ => runtimes.concat(),
        };
        let sides = inputs
            .into_iter()
            .enumerate()
            .map(|(place, stats)| Side { stats, place, shown: RefCell::default() })
            .collect();
        Self { sides, runtime, tables: Vec::new() }
    }

    pub fn inputs(&self) -> impl Iterator<Item = &'a Stats> {
        self.sides.iter().map(|side| side.stats)
    }

    /// Adds a table. `lines` is `None` for a side that did not record it.
    pub fn add(&mut self, sheet: Sheet, lines: impl Fn(&Side<'a>) -> Option<Lines>) {
        let table = sheet.fill(&self.sides.iter().map(lines).collect::<Vec<_>>());
        self.tables.push(Table { runtime: Some(self.runtime.clone()), ..table });
    }

    /// Adds a table if it has rows.
    pub fn add_any(&mut self, sheet: Sheet, lines: impl Fn(&Side<'a>) -> Option<Lines>) {
        self.add(sheet, lines);
        self.tables.pop_if(|table| table.rows.is_empty());
    }

    /// The notes of each side, saying which side unless both have them.
    pub fn notes(&self, of: impl Fn(&Stats) -> Vec<String>) -> Vec<String> {
        let sides: Vec<_> = self.inputs().map(of).collect();
        if sides.iter().all(|notes| *notes == sides[0]) {
            return sides[0].clone();
        }
        let labelled = |(side, notes): (&str, Vec<String>)| -> Vec<_> {
            notes.iter().map(|note| format!("{side}: {note}")).collect()
        };
        SIDE_NAMES.into_iter().zip(sides).flat_map(labelled).collect()
    }
}
