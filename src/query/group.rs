//! A row before it is ranked or compared: what it is about, and the facts that it is made of.

use super::amount::Amount;
use super::measure::{CountAndCost, Measure, add_known};
use super::priced::{Priced, UNKNOWN_FILE};
use super::priced_op::{PricedOp, add_machine_work};
use crate::profile::packing::{put, put_tally, take, take_tally};
use crate::profile::{Function, Id, Metric, OpId, Place, Tally, TraceId};
use std::hash::{Hash, Hasher};

/// The bytes of facts up to which a row grows by no more than it must.
const SMALL: usize = 1024;
/// In place of a part: the figures that follow are from the call tree, and of no op.
const CALLED: u64 = 6;

/// What a row is about. Each view fills the fields that it needs; their order is the order by name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct RowKey<'a> {
    /// A source file, or a native function's library.
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    pub function: Option<&'a Function>,
    /// An op, family, class, package, region, activity or native function.
    pub name: &'a str,
    /// The second op of a pair.
    pub second: &'a str,
    pub tier: Option<&'a std::borrow::Cow<'static, str>>,
    /// A trace's number in reports, and its id.
    pub trace: Option<(u32, TraceId)>,
    /// An instruction's offset, or a step's index.
    pub offset: Option<u32>,
    pub kind: RowKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RowKind {
    #[default]
    Plain,
    Class,
    /// Instructions that belong to no op, among rows of ops or of code.
    Activity,
    /// Time that belongs to no one op.
    TimeOnly,
    /// A line of the base that the head no longer has, whatever has its number now.
    Removed,
}

impl Default for RowKey<'_> {
    fn default() -> Self {
        // `""` points to no memory, which makes comparing it a hundred times slower on some processors.
        let none = &UNKNOWN_FILE[..0];
        let (file, line, function, tier, trace, offset, kind) = Default::default();
        Self { file, line, function, name: none, second: none, tier, trace, offset, kind }
    }
}

/// By as little as tells most rows apart.
impl Hash for RowKey<'_> {
    fn hash<H: Hasher>(&self, state: &mut H) {
        let function = self.function.map_or(self.second, |function| &function.name);
        (self.file, function, self.name, self.line, self.offset, self.trace).hash(state);
    }
}

impl<'a> RowKey<'a> {
    pub fn named(name: &'a str, kind: RowKind) -> Self {
        Self { name, kind, ..Self::default() }
    }

    pub fn at(place: Option<Place>, priced: &Priced<'a>) -> Self {
        let function = place.map(|place| &priced.recording.functions[place.function]);
        let file = Some(function.map_or(UNKNOWN_FILE, |function| &function.file));
        Self { file, line: place.and_then(|place| place.line), function, ..Self::default() }
    }

    /// The texts that `--keep` looks at.
    pub fn names(self) -> impl Iterator<Item = &'a str> {
        let function = self.function.map(|function| function.name.as_str());
        [Some(self.name), Some(self.second), function, self.file]
            .into_iter()
            .flatten()
            .filter(|n| !n.is_empty())
    }
}

/// How a fact of an op counts toward a row.
#[derive(Clone, Copy)]
pub enum Part {
    /// All that the op ran in the scope.
    Whole,
    Site,
    /// A step, in a row that may hold sites too.
    Step,
    /// The step at this index, in a row of one trace.
    StepOfTrace(u32),
    /// Only the exits of a step.
    Exits,
    /// Its executions before this op.
    Pair(OpId),
}

/// The facts of a row. They are packed, and priced only when they are read, so that a row is small.
#[derive(Clone, Default)]
pub struct Group {
    packed: Vec<u8>,
    /// What belongs to no op.
    pub rest: Option<Box<Measure>>,
}

impl Group {
    pub fn push(&mut self, op: OpId, part: Part, tally: &Tally) {
        let (kind, number) = match part {
            Part::Whole => (0, 0),
            Part::Site => (1, 0),
            Part::Step => (2, 0),
            Part::Exits => (3, 0),
            Part::StepOfTrace(index) => (4, index.into()),
            Part::Pair(second) => (5, second.index() as u64),
        };
        put(&mut self.packed, op.index() as u64);
        put(&mut self.packed, number << 3 | kind);
        put_tally(&mut self.packed, tally);
    }

    /// Adds figures from the call tree: calls, inclusive instructions, and those of other code that it is charged.
    pub fn push_called(&mut self, calls: Option<u128>, inclusive: Option<u128>, charged: u128) {
        let figures = [
            (Metric::Count, calls),
            (Metric::OwnInstructions, inclusive),
            (Metric::CalledInstructions, Some(charged)),
        ];
        let narrow = |figure: u128| u64::try_from(figure).unwrap_or(u64::MAX);
        let tally = figures
            .into_iter()
            .fold(Tally::default(), |tally, (metric, figure)| tally.with(metric, figure.map(narrow)));
        let mut called = Self { packed: vec![0, CALLED as u8], rest: None };
        put_tally(&mut called.packed, &tally);
        self.take_from(&mut called);
    }

    pub fn is_empty(&self) -> bool {
        self.packed.is_empty() && self.rest.is_none()
    }

    pub fn add_rest(&mut self, rest: &Measure) {
        **self.rest.get_or_insert_default() += rest;
    }

    /// Moves the facts of ops from `run`, which keeps its room. A hundred thousand rows have none to spare.
    pub fn take_from(&mut self, run: &mut Self) {
        if self.packed.len() < SMALL {
            self.packed.reserve_exact(run.packed.len());
        }
        self.packed.append(&mut run.packed);
    }

    pub fn absorb(&mut self, mut other: Self) {
        self.take_from(&mut other);
        other.rest.iter().for_each(|rest| self.add_rest(rest));
    }

    /// Each fact of an op. Those from the call tree go to `called`.
    fn parts<'p, 'a>(
        &self,
        priced: &'p Priced<'a>,
        mut called: impl FnMut(&Tally),
    ) -> impl Iterator<Item = (&'p PricedOp<'a>, Part, Tally)> {
        let mut rest = &self.packed[..];
        std::iter::from_fn(
            #[inline(always)]
            move || loop {
                let (op, part, tally) = (take(&mut rest)?, take(&mut rest)?, take_tally(&mut rest)?);
                let part = match (part & 7, part >> 3) {
                    (0, _) => Part::Whole,
                    (1, _) => Part::Site,
                    (2, _) => Part::Step,
                    (3, _) => Part::Exits,
                    (4, index) => Part::StepOfTrace(index as u32),
                    (5, second) => Part::Pair(OpId::at(second as usize)),
                    _ => {
                        called(&tally);
                        continue;
                    }
                };
                return Some((priced.op(OpId::at(op as usize))?, part, tally));
            },
        )
    }

    /// Adds each fact of an op to the sum that `sum_for` gives for it in `sums`.
    pub fn add_parts<S>(
        &self,
        priced: &Priced,
        sums: &mut S,
        mut sum_for: impl FnMut(&mut S, OpId, Part) -> &mut Measure,
    ) {
        for (op, part, tally) in self.parts(priced, |_| {}) {
            add_part(priced, op, part, &tally, sum_for(sums, op.id, part));
        }
    }

    /// Like [`Self::by_op`], but much quicker.
    pub fn costs_by_op(&self, priced: &Priced) -> Vec<(OpId, CountAndCost)> {
        let mut sums = Vec::<(_, CountAndCost)>::with_capacity(12);
        for (op, part, tally) in self.parts(priced, |_| {}) {
            let (count, cost) = match part {
                Part::Exits => continue,
                Part::Whole => op.measure.count_and_cost(),
                Part::Pair(second) => (tally[Metric::Count].into(), cost_of_pair(priced, op, second, &tally)),
                _ => (tally[Metric::Count].into(), op.cost(&tally)),
            };
            match sums.iter_mut().find(|(known, _)| *known == op.rolled_up) {
                Some((_, sum)) => {
                    sum.0 += count;
                    add_known(&mut sum.1, cost);
                }
                None => sums.push((op.rolled_up, (count, cost))),
            }
        }
        sums
    }

    pub fn measure(&self, priced: &Priced) -> Measure {
        let mut sum = self.rest.as_deref().copied().unwrap_or_default();
        let mut called = None;
        let add_called = |tally: &Tally| called = called.map_or(Some(*tally), |sum: Tally| sum.plus(tally));
        self.parts(priced, add_called)
            .for_each(|(op, part, tally)| add_part(priced, op, part, &tally, &mut sum));
        if let Some(called) = called {
            add_known(&mut sum.calls, called.get(Metric::Count).map(u128::from));
            add_known(&mut sum.inclusive, called.get(Metric::OwnInstructions).map(Amount::whole));
            add_machine_work(
                &mut sum,
                &Tally::default().with(Metric::CalledInstructions, called[Metric::CalledInstructions]),
            );
        }
        sum
    }

    /// The sum of each op in it, with variants rolled up under the id of the first.
    pub fn by_op(&self, priced: &Priced) -> Vec<(OpId, Measure)> {
        let mut sums = (Vec::with_capacity(8), Measure::default());
        self.add_parts(priced, &mut sums, |(sums, dropped), op, part| {
            let op = priced.op(op).map_or(op, |op| op.rolled_up);
            let index = match sums.iter().position(|(known, _)| *known == op) {
                _ if matches!(part, Part::Exits) => return dropped,
                Some(index) => index,
                None => {
                    sums.push((op, Measure::default()));
                    sums.len() - 1
                }
            };
            &mut sums[index].1
        });
        sums.0
    }
}

fn cost_of_pair(priced: &Priced, first: &PricedOp, second: OpId, tally: &Tally) -> Option<Amount> {
    let cost = |op: &PricedOp| Some(op.measure.cost?.scaled(tally[Metric::Count].into(), op.measure.count()));
    Some(cost(first)? + cost(priced.op(second)?)?)
}

#[inline]
fn add_part(priced: &Priced, op: &PricedOp, part: Part, tally: &Tally, sum: &mut Measure) {
    match part {
        Part::Whole => *sum += &op.measure,
        Part::Site => op.add(sum, tally, false, priced.are_sites_timed),
        Part::Step => op.add(sum, tally, true, priced.are_sites_timed),
        Part::StepOfTrace(_) => op.add(sum, tally, true, op.is_timed_by_site),
        Part::Exits => sum.exits += u128::from(tally[Metric::Misses]),
        Part::Pair(second) => {
            add_known(&mut sum.cost, cost_of_pair(priced, op, second, tally));
            sum.add_figure(Metric::Count, tally[Metric::Count].into());
        }
    }
}
