//! A table is described once, for one input. A comparison joins the rows of its two sides.

use super::subject::Subject;
use crate::import::pystats::Stats;
use crate::query::Amount;
use crate::query::compare::{self, Change, SIDES};
use crate::report::{Cell, Column, Kind, Row, Table};
use indexmap::IndexMap;
use std::cell::RefCell;
use std::cmp::Reverse;
use std::collections::HashSet;
use std::iter::{once, repeat};

/// The cells of each row, by the row's name.
pub type Lines = IndexMap<String, Vec<Cell>>;

/// Which rows a table shows, and in what order.
#[derive(Clone, Copy, PartialEq)]
pub enum RowOrder {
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
    pub rows: RowOrder,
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
            rows: RowOrder::All,
            absent: Vec::new(),
            totalled: &[],
            notes: Vec::new(),
        }
    }

    /// The same table, of counters that dumps leave out when they are 0.
    pub fn sparse(self) -> Self {
        Self { absent: vec![Cell::Int(0), Cell::Float(0.0)], ..self }
    }

    pub fn showing(self, rows: RowOrder) -> Self {
        Self { rows, ..self }
    }

    pub fn noting(mut self, note: &str) -> Self {
        self.notes.push(note.into());
        self
    }

    /// The table of one input.
    fn alone(self, lines: Lines) -> Table {
        let totals = self.totals(&lines);
        let mut shown: Vec<_> = lines.into_iter().take(self.limit()).collect();
        if self.rows == RowOrder::Histogram {
            trim(&mut shown, |cells| self.measured(cells) > Some(Amount::ZERO));
        }
        let columns = self.columns.clone();
        self.table(columns, shown, totals)
    }

    /// The table of a base and a head. A side is `None` if it did not record these figures.
    fn side_by_side(self, sides: [Option<Lines>; 2]) -> Table {
        let width = self.columns.len().min(self.compared);
        let lines = sides.each_ref().map(|lines| {
            lines.iter().flatten().enumerate().map(|(rank, (name, cells))| (name, (rank, cells)))
        });
        let mut shown = Vec::new();
        for (name, found) in compare::join(lines, |_, _| unreachable!("a side's names are distinct")) {
            if found.iter().flatten().any(|&(rank, _)| rank < self.limit()) {
                let absent = |side: usize| sides[side].as_ref().map(|_| &self.absent);
                let cells = |side: usize| found[side].map(|(_, cells)| cells).or(absent(side));
                shown.push((name.clone(), [0, 1].map(|side| cells(side).cloned().unwrap_or_default())));
            }
        }
        if self.rows == RowOrder::Histogram {
            trim(&mut shown, |pair| pair.iter().any(|cells| self.measured(cells) > Some(Amount::ZERO)));
        } else {
            // A row that one side did not record ranks by what the other has.
            let size = |Change { base, head }| {
                Change { base: base.or(Some(Amount::ZERO)), head: head.or(Some(Amount::ZERO)) }.size()
            };
            shown.sort_by_key(|(_, pair)| Reverse(size(self.change(pair))));
        }

        let flattened = |pair: [Vec<Cell>; 2]| -> Vec<Cell> {
            let change = self.measure.map(|_| self.change(&pair));
            let padded =
                pair.into_iter().flat_map(|cells| cells.into_iter().chain(repeat(Cell::Missing)).take(width));
            padded
                .chain(
                    change.into_iter().flat_map(|change| [change.delta().into(), change.relative().into()]),
                )
                .collect()
        };
        let totals =
            flattened(sides.each_ref().map(|lines| self.totals(lines.as_ref().unwrap_or(&Lines::new()))));
        let shown = shown.into_iter().map(|(name, pair)| (name, flattened(pair))).collect();
        let columns = self.compared_columns(width);
        self.table(columns, shown, totals)
    }

    fn limit(&self) -> usize {
        if let RowOrder::Top(limit) = self.rows { limit } else { usize::MAX }
    }

    fn measured(&self, cells: &[Cell]) -> Option<Amount> {
        whole(cells.get(self.measure?)?).map(Amount::from)
    }

    fn change(&self, [base, head]: &[Vec<Cell>; 2]) -> Change {
        Change { base: self.measured(base), head: self.measured(head) }
    }

    fn totals(&self, lines: &Lines) -> Vec<Cell> {
        let total = |column| match self.totalled.contains(&column) {
            true => lines.values().filter_map(|cells| whole(&cells[column])).reduce(|a, b| a + b).into(),
            false => Cell::Blank,
        };
        (0..self.columns.len()).map(total).collect()
    }

    fn compared_columns(&self, width: usize) -> Vec<Column> {
        let mut columns = Vec::new();
        for side in SIDES {
            columns.extend(self.columns[..width].iter().map(|column| Column {
                key: format!("{side}_{}", column.key).into(),
                title: format!("{}{} {}", side[..1].to_uppercase(), &side[1..], column.title).into(),
                ..column.clone()
            }));
        }
        if self.measure.is_some() {
            columns.push(Column::new("difference", "Difference", Kind::Delta));
            columns.push(Column::new("change", "Change", Kind::Change));
        }
        columns
    }

    fn table(self, columns: Vec<Column>, lines: Vec<(String, Vec<Cell>)>, totals: Vec<Cell>) -> Table {
        let row = |(name, cells): (String, Vec<Cell>)| {
            let cells = cells.into_iter().chain(repeat(Cell::Missing)).take(columns.len());
            Row::from(once(name.into()).chain(cells).collect::<Vec<_>>())
        };
        Table {
            view: self.view.into(),
            total: (!self.totalled.is_empty() && !lines.is_empty()).then(|| row(("Total".into(), totals))),
            notes: if lines.is_empty() { Vec::new() } else { self.notes },
            rows: lines.into_iter().map(row).collect(),
            columns: once(Column::new("name", self.label, Kind::Text)).chain(columns).collect(),
            headings: self.headings,
            ..Table::default()
        }
    }
}

/// Leaves the rows from the first that counts to the last.
fn trim<T>(rows: &mut Vec<(String, T)>, counts: impl Fn(&T) -> bool) {
    rows.truncate(rows.iter().rposition(|(_, row)| counts(row)).map_or(0, |last| last + 1));
    rows.drain(..rows.iter().position(|(_, row)| counts(row)).unwrap_or(0));
}

fn whole(cell: &Cell) -> Option<i128> {
    if let Cell::Int(number) = cell { Some(*number) } else { None }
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
        let table = match &self.sides[..] {
            [base, head] => sheet.side_by_side([lines(base), lines(head)]),
            sides => sheet.alone(lines(&sides[0]).unwrap_or_default()),
        };
        self.tables.push(Table { runtime: Some(self.runtime.clone()), ..table });
    }

    /// Adds a table if it has rows.
    pub fn add_any(&mut self, sheet: Sheet, lines: impl Fn(&Side<'a>) -> Option<Lines>) {
        self.add(sheet, lines);
        self.tables.pop_if(|table| table.rows.is_empty());
    }

    /// The notes of each side, saying which side unless both have them.
    pub fn notes(&self, of: impl Fn(&Stats) -> Vec<String>) -> Vec<String> {
        match &self.sides[..] {
            [base, head] => compare::notes([of(base.stats), of(head.stats)]),
            _ => self.inputs().flat_map(of).collect(),
        }
    }
}
