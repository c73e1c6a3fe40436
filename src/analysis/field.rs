//! Every column of a report: its key, its title and its cells.

use super::breakdown::{RowKind, Subject};
use super::measure::{Measure, ratio};
use super::side::Side;
use super::{Amount, Options, SortKey, time};
use crate::legacy::{Trace, TraceTally};
use crate::render::{Audience, Cell, Column, Kind, Table};
use std::collections::HashMap;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Field {
    Name,
    Tier,
    RowKind,
    First,
    Second,
    Function,
    Package,
    File,
    Line,
    Offset,
    Trace,
    Step,
    Count,
    Size,
    DataSize,
    UnitCost,
    Cost,
    Share,
    Cumulative,
    Bar,
    InJit,
    Hits,
    Misses,
    Unspecialized,
    HitRate,
    MissRate,
    OfFirst,
    Length,
    CodeSize,
    Entries,
    Compiled,
    Exits,
    /// `Exits`, under a key that leaves `exits` for a trace's inner table.
    GuardExits,
    ExitRate,
    TimeShare,
    TimeError,
    NsEach,
    NsError,
    Samples,
    TimeNs,
}

/// What the figures of a table are relative to.
pub struct Context<'s, 'a> {
    pub side: &'s Side<'a>,
    /// The figure that shares are of, and its total.
    pub lead: (SortKey, Amount),
    /// That figure's largest row, which has a full bar.
    pub largest: Amount,
    pub all_time: Measure,
    pub traces: &'s [(&'a Trace, &'a TraceTally)],
    /// How many pairs start with each op.
    pub firsts: HashMap<&'a str, u128>,
    pub options: &'s Options,
}

impl Field {
    pub fn column(self) -> Column {
        let (key, title, kind) = match self {
            Self::Name => ("name", "Name", Kind::Text),
            Self::Tier => ("tier", "Tier", Kind::Text),
            Self::RowKind => ("kind", "Kind", Kind::Text),
            Self::First => ("first", "First", Kind::Text),
            Self::Second => ("second", "Second", Kind::Text),
            Self::Function => ("function", "Function", Kind::Text),
            Self::Package => ("package", "Package", Kind::Text),
            Self::File => ("file", "File", Kind::Text),
            Self::Line => ("line", "Line", Kind::Ordinal),
            Self::Offset => ("offset", "Offset", Kind::Ordinal),
            Self::Trace => ("trace", "Trace", Kind::Ordinal),
            Self::Step => ("step", "Step", Kind::Ordinal),
            Self::Count => ("count", "Count", Kind::Number),
            Self::Size => ("size", "Size", Kind::Number),
            Self::DataSize => ("data_size", "Data size", Kind::Number),
            Self::UnitCost => ("unit_cost", "Unit cost", Kind::Number),
            Self::Cost => ("cost", "Cost", Kind::Number),
            Self::Share => ("self", "Self", Kind::Percent),
            Self::Cumulative => ("cumulative", "Cumulative", Kind::Percent),
            Self::Bar => return Column::new("bar", "", Kind::Bar).only_for(Audience::People),
            Self::InJit => ("jit_share", "In JIT", Kind::Percent),
            Self::Hits => ("hits", "Hits", Kind::Number),
            Self::Misses => ("misses", "Misses", Kind::Number),
            Self::Unspecialized => ("unspecialized", "Unspecialized", Kind::Number),
            Self::HitRate => ("hit_rate", "Hit rate", Kind::Percent),
            Self::MissRate => ("miss_rate", "Miss rate", Kind::Percent),
            Self::OfFirst => ("share_of_first", "Of first", Kind::Percent),
            Self::Length => ("length", "Uops", Kind::Number),
            Self::CodeSize => ("size", "Size", Kind::Number),
            Self::Entries => ("entries", "Entries", Kind::Number),
            Self::Compiled => ("compiled", "Compiled", Kind::Number),
            Self::Exits => ("exits", "Exits", Kind::Number),
            Self::GuardExits => ("guard_exits", "Exits", Kind::Number),
            Self::ExitRate => ("exit_rate", "Exit rate", Kind::Percent),
            Self::TimeShare => ("time_share", "Time", Kind::Percent),
            Self::TimeError => ("time_share_error", "±", Kind::Percent),
            Self::NsEach => ("ns_per_execution", "ns each", Kind::Number),
            Self::NsError => ("ns_per_execution_error", "± ns", Kind::Number),
            Self::Samples => ("samples", "Samples", Kind::Number),
            Self::TimeNs => return Column::new("time_ns", "ns", Kind::Number).only_for(Audience::Programs),
        };
        Column::new(key, title, kind)
    }

    /// The cell of a column that says what a row is.
    pub fn label(self, subject: &Subject) -> Cell {
        let number = |number: Option<u32>| number.map(u64::from).into();
        match self {
            Self::Name | Self::First => subject.name.into(),
            Self::Second => subject.second.into(),
            Self::Tier => subject.tier.map_or(Cell::Blank, |tier| tier.name().into()),
            Self::RowKind => match subject.kind {
                RowKind::Class => "class".into(),
                RowKind::Plain => "op".into(),
                _ => Cell::Blank,
            },
            Self::Function => subject.function.map(|function| function.name.as_str()).into(),
            Self::Package => subject.function.map_or(Some(subject.name), |f| f.package.as_deref()).into(),
            Self::File => subject.file.into(),
            Self::Line => number(subject.line),
            Self::Offset | Self::Step => number(subject.offset),
            Self::Trace => subject.trace.map(|number| number as u64 + 1).into(),
            _ => Cell::Blank,
        }
    }

    /// The cell of a figure. The rows for the rest and the totals have no `subject`.
    pub fn figure(self, subject: Option<&Subject>, row: &Measure, so_far: Amount, table: &Context) -> Cell {
        let (lead, total) = table.lead;
        let whole = |number: u128| Cell::from(Amount::whole(number));
        let is_summed = subject.is_none();
        let trace =
            subject.and_then(|subject| table.traces.get(subject.trace?)).map(|(trace, _)| &trace.steps);
        let mean = |sum, executions| match Measure::mean(sum, executions) {
            _ if is_summed => Cell::Blank,
            Some(mean) if table.options.for_people() && mean >= Amount::whole(10u8) => {
                (mean.to_f64().round() as i128).into()
            }
            mean => mean.into(),
        };
        match self {
            Self::Cost | Self::UnitCost if table.side.has_no_costs() => Cell::Missing,
            Self::Count => whole(row.count),
            Self::Size => mean(row.bytes, row.sized),
            Self::DataSize => mean(row.data_bytes, row.count),
            Self::UnitCost => mean(row.cost, row.count),
            Self::Cost => row.cost.map(|cost| rounded_for(table.options.for_people(), cost)).into(),
            Self::Share => row.get(lead).and_then(|part| part.share_of(total)).into(),
            Self::Cumulative => row.get(lead).and_then(|_| so_far.share_of(total)).into(),
            Self::Bar if is_summed => Cell::Blank,
            Self::Bar => {
                row.get(lead).and_then(|part| part.share_of(table.largest)).map_or(Cell::Blank, Cell::from)
            }
            Self::InJit => ratio(row.in_jit, row.count).into(),
            Self::Hits => row.hits().map(whole).into(),
            Self::Misses => row.misses.map(whole).into(),
            Self::Unspecialized => whole(row.unspecialized),
            Self::HitRate => row.hits().and_then(|hits| ratio(hits, row.count)).into(),
            Self::MissRate => row.misses.and_then(|misses| ratio(misses, row.count)).into(),
            Self::OfFirst => subject.map_or(Cell::Blank, |s| ratio(row.count, table.firsts[s.name]).into()),
            Self::Length => trace.map_or(Cell::Blank, |steps| (steps.len() as u64).into()),
            Self::CodeSize => trace.map_or(Cell::Blank, |steps| {
                let sizes = steps.iter().map(|step| table.side.facts(&step.op).size.map(i128::from));
                sizes.sum::<Option<i128>>().into()
            }),
            Self::Entries => whole(row.entries),
            Self::Compiled => whole(row.compiled),
            Self::Exits | Self::GuardExits => whole(row.exits),
            Self::ExitRate => ratio(row.exits, row.count).into(),
            Self::TimeShare => time::share(row, &table.all_time).into(),
            Self::TimeError => time::share_error(row, &table.all_time).into(),
            Self::NsEach | Self::NsError if is_summed || row.count == 0 => Cell::Blank,
            Self::NsEach => time::each(row, table.options).map_or(Cell::Missing, |[each, _]| each),
            Self::NsError => time::each(row, table.options).map_or(Cell::Missing, |[_, error]| error),
            Self::Samples => row.ns.map(|_| whole(row.samples)).into(),
            Self::TimeNs => row.ns.map(whole).into(),
            _ => subject.map_or(Cell::Blank, |subject| self.label(subject)),
        }
    }
}

/// People get no decimals on a large cost.
pub fn rounded_for(people: bool, amount: Amount) -> Cell {
    match amount.into() {
        Cell::Float(number) if people && number.abs() >= 100.0 => Cell::Int(number.round() as i128),
        exact => exact,
    }
}

/// The cells that say what the row for the rest, or for the totals, is.
pub fn caption(labels: &[Field], text: String) -> impl Iterator<Item = Cell> {
    let place = labels.iter().position(|field| field.column().kind == Kind::Text);
    (0..labels.len()).map(move |index| if Some(index) == place { text.clone().into() } else { Cell::Blank })
}

/// Keeps from people the columns that have no value in any row.
pub fn hide_empty_columns(table: &mut Table) {
    let rows = || table.rows.iter().chain(&table.other).chain(&table.total);
    for (place, column) in table.columns.iter_mut().enumerate() {
        let is_empty = rows().all(|row| matches!(row.cells[place], Cell::Missing | Cell::Blank));
        if is_empty && column.audience == Audience::Everyone {
            column.audience = Audience::Programs;
        }
    }
}
