//! Every column of a report: its key, its title and its cells.

use super::amount::Amount;
use super::group::{RowKey, RowKind};
use super::measure::{Measure, mean, ratio};
use super::options::{Options, SortKey};
use super::priced::{Priced, UNKNOWN_FILE};
use super::time;
use crate::profile::{Id, Metric};
use crate::report::{Cell, Column, Kind, Meaning};
use std::collections::HashMap;

macro_rules! fields {
    ($($field:ident: $key:literal, $title:literal, $kind:ident $(, $meaning:ident)?;)*) => {
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Field { $($field,)* }

        impl Field {
            pub fn column(self) -> Column {
                match self {
                    $(Self::$field => Column::fixed($key, $title, Kind::$kind)$(.meaning(Meaning::$meaning))?,)*
                }
            }
        }
    };
}

fields! {
    Name: "name", "Name", Text;
    Tier: "tier", "Tier", Text;
    RowKind: "kind", "Kind", Text;
    First: "first", "First", Text;
    Second: "second", "Second", Text;
    Function: "function", "Function", Text, Function;
    Package: "package", "Package", Text;
    File: "file", "File", Text, File;
    Library: "library", "Library", Text, Library;
    Line: "line", "Line", Ordinal, Line;
    Offset: "offset", "Offset", Ordinal;
    Trace: "trace", "Trace", Ordinal;
    Step: "step", "Step", Ordinal;
    Count: "count", "Count", Number, Count;
    Size: "size", "Size", Number;
    DataSize: "data_size", "Data size", Number;
    UnitCost: "unit_cost", "Unit cost", Number;
    Cost: "cost", "Cost", Number, Cost;
    Inclusive: "inclusive", "Inclusive", Number, Inclusive;
    Calls: "calls", "Calls", Number;
    OwnCost: "own_cost", "Not in inner", Number;
    Share: "self", "Self", Percent;
    ShareWithInner: "share", "Share", Percent;
    Cumulative: "cumulative", "Cumulative", Percent, Cumulative;
    Bar: "bar", "", Bar;
    Instructions: "instructions", "Instructions", Number;
    OwnInstructions: "own_instructions", "Own code", Number;
    CalledInstructions: "called_instructions", "In calls", Number;
    CalledShare: "called_share", "In calls", Percent;
    InstructionsEach: "instructions_per_execution", "Instructions each", Number;
    Syscalls: "syscalls", "System calls", Number, Syscalls;
    SizeCost: "size_cost", "Count × size", Number;
    InJit: "jit_share", "In JIT", Percent;
    Hits: "hits", "Hits", Number;
    Misses: "misses", "Misses", Number, Misses;
    Unspecialized: "unspecialized", "Unspecialized", Number;
    HitRate: "hit_rate", "Hit rate", Percent;
    MissRate: "miss_rate", "Miss rate", Percent;
    OfFirst: "share_of_first", "Of first", Percent;
    Length: "length", "Uops", Number;
    CodeSize: "size", "Size", Number;
    Entries: "entries", "Entries", Number;
    Compiled: "compiled", "Compiled", Number;
    Exits: "exits", "Exits", Number, Exits;
    // Under a key that leaves `exits` for a trace's inner table.
    GuardExits: "guard_exits", "Exits", Number, Exits;
    ExitRate: "exit_rate", "Exit rate", Percent;
    TimeShare: "time_share", "Time", Percent;
    TimeError: "time_share_error", "±", Percent;
    NsEach: "ns_per_execution", "ns each", Number;
    NsError: "ns_per_execution_error", "± ns", Number;
    Samples: "samples", "Samples", Number;
    TimeNs: "time_ns", "ns", Number, Time;
}

/// What the figures of a table are relative to.
pub struct Yardsticks<'a> {
    /// The figure that shares are of.
    pub lead: SortKey,
    pub total: Amount,
    /// That figure's largest row, which has a full bar.
    pub largest: Amount,
    pub all_time: Measure,
    /// How many pairs start with each op.
    pub firsts: HashMap<&'a str, u128>,
    pub options: &'a Options,
}

impl Field {
    /// The order that goes by this figure.
    pub fn sort_key(self) -> Option<SortKey> {
        Some(match self {
            Self::Cost => SortKey::Cost,
            Self::Count => SortKey::Count,
            Self::Inclusive => SortKey::Inclusive,
            Self::Calls => SortKey::Calls,
            Self::Instructions => SortKey::Instructions,
            Self::Syscalls => SortKey::Syscalls,
            Self::TimeShare => SortKey::Time,
            Self::Size => SortKey::Size,
            Self::Misses => SortKey::Misses,
            Self::Unspecialized => SortKey::Unspecialized,
            Self::Exits | Self::GuardExits => SortKey::Exits,
            Self::Entries => SortKey::Entries,
            _ => return None,
        })
    }

    pub fn is_time(self) -> bool {
        matches!(
            self,
            Self::TimeShare | Self::TimeError | Self::NsEach | Self::NsError | Self::Samples | Self::TimeNs
        )
    }

    /// The cell of a column that says what a row is.
    pub fn label(self, subject: &RowKey) -> Cell {
        let number = |number: Option<u32>| number.map(u64::from).into();
        let name = || match subject.kind {
            RowKind::Activity | RowKind::TimeOnly => format!("({})", subject.name).into(),
            _ => Cell::from(subject.name),
        };
        match (self, subject.function) {
            (Self::Name | Self::First, _) => name(),
            (Self::Second, _) => subject.second.into(),
            (Self::Tier, _) => subject.tier.map_or(Cell::Blank, |tier| tier.as_ref().into()),
            (Self::RowKind, _) => match subject.kind {
                RowKind::Class => "class".into(),
                RowKind::Plain => "op".into(),
                RowKind::Activity => "activity".into(),
                _ => Cell::Blank,
            },
            (Self::Function, Some(function)) => function.name.as_str().into(),
            (Self::Package, Some(function)) => function.package.as_deref().into(),
            (Self::Function | Self::Package, None) if subject.file == Some(UNKNOWN_FILE) => Cell::Missing,
            (Self::Function | Self::Package, None) => name(),
            (Self::File | Self::Library, _) => subject.file.into(),
            (Self::Line, _) if matches!(subject.kind, RowKind::Activity | RowKind::TimeOnly) => Cell::Blank,
            (Self::Line, _) => number(subject.line),
            (Self::Offset | Self::Step, _) => number(subject.offset),
            (Self::Trace, _) => number(subject.trace.map(|(number, _)| number)),
            _ => Cell::Blank,
        }
    }

    /// The cell of a figure. The rows for the rest and the totals have no `subject`.
    pub fn figure(
        self,
        subject: Option<&RowKey>,
        row: &Measure,
        priced: &Priced,
        table: &Yardsticks,
    ) -> Cell {
        let whole = |number: u128| Cell::Int(number as i128);
        let sum = |metric| row.sum(metric).map(whole).into();
        let (is_summed, for_people) = (subject.is_none(), table.options.for_people());
        let steps = || Some(&priced.recording.traces[subject?.trace?.1].steps);
        let share = |of: Amount| row.get(table.lead).and_then(|part| part.share_of(of));
        let has_no_op = row.count() == 0 && subject.is_some() && row.instructions() > Some(0);
        let each = |sum, executions| match mean(sum, executions) {
            _ if is_summed || has_no_op => Cell::Blank,
            Some(mean) if for_people && mean >= Amount::whole(10u8) => (mean.to_f64().round() as i128).into(),
            mean => mean.into(),
        };
        match self {
            Self::Cost | Self::OwnCost | Self::UnitCost if priced.has_no_costs() => Cell::Missing,
            Self::Count
            | Self::InJit
            | Self::Misses
            | Self::Unspecialized
            | Self::Exits
            | Self::CalledShare
            | Self::CalledInstructions
            | Self::SizeCost
                if has_no_op && for_people =>
            {
                Cell::Blank
            }
            Self::Count => whole(row.count()),
            Self::Size => each(row.bytes, row.sized),
            Self::DataSize => each(row.data_bytes, row.count()),
            Self::UnitCost => each(row.cost, row.count()),
            Self::Cost => rounded_for(for_people, row.cost),
            Self::Inclusive if is_summed => Cell::Blank,
            Self::Inclusive => row.inclusive.into(),
            Self::Calls => {
                row.calls.map_or(if row.inclusive.is_some() { Cell::Blank } else { Cell::Missing }, whole)
            }
            Self::OwnCost => rounded_for(for_people, row.own_cost),
            Self::Share | Self::ShareWithInner => share(table.total).into(),
            Self::Bar => share(table.largest).filter(|_| !is_summed).map_or(Cell::Blank, Cell::from),
            Self::Instructions => row.instructions().map(whole).into(),
            Self::OwnInstructions => row.instructions().map(|_| whole(row[Metric::OwnInstructions])).into(),
            Self::CalledInstructions => {
                row.instructions().map(|_| whole(row[Metric::CalledInstructions])).into()
            }
            Self::CalledShare => {
                row.instructions().and_then(|all| ratio(row[Metric::CalledInstructions], all)).into()
            }
            Self::InstructionsEach => each(row.instructions().map(Amount::whole), row.count()),
            Self::Syscalls => sum(Metric::Syscalls),
            Self::SizeCost => rounded_for(for_people, row.bytes),
            Self::InJit => ratio(row.in_jit, row.count()).into(),
            Self::Hits => row.hits().map(whole).into(),
            Self::Misses => sum(Metric::Misses),
            Self::Unspecialized => whole(row.unspecialized),
            Self::HitRate => row.hits().and_then(|hits| ratio(hits, row.count())).into(),
            Self::MissRate => row.sum(Metric::Misses).and_then(|misses| ratio(misses, row.count())).into(),
            Self::OfFirst => subject.map_or(Cell::Blank, |s| ratio(row.count(), table.firsts[s.name]).into()),
            Self::Length => steps().map_or(Cell::Blank, |steps| (steps.len() as u64).into()),
            Self::CodeSize => steps().map_or(Cell::Blank, |steps| {
                steps
                    .iter()
                    .map(|step| priced.sizes[step.op.index()].map(i128::from))
                    .sum::<Option<i128>>()
                    .into()
            }),
            Self::Entries => whole(row.entries),
            Self::Compiled => whole(row[Metric::TracesCompiled]),
            Self::Exits | Self::GuardExits => whole(row.exits),
            Self::ExitRate => ratio(row.exits, row.count()).into(),
            Self::TimeShare => time::share(row, &table.all_time).into(),
            Self::TimeError => time::share_error(row, &table.all_time).into(),
            Self::NsEach | Self::NsError if is_summed || row.count() == 0 => Cell::Blank,
            Self::NsEach => time::each(row, table.options).map_or(Cell::Missing, |[each, _]| each),
            Self::NsError => time::each(row, table.options).map_or(Cell::Missing, |[_, error]| error),
            Self::Samples => sum(Metric::Samples),
            Self::TimeNs => sum(Metric::Ns),
            _ => subject.map_or(Cell::Blank, |subject| self.label(subject)),
        }
    }
}

/// People get no decimals on a large cost.
pub fn rounded_for(people: bool, amount: Option<Amount>) -> Cell {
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
