//! A row before it is ranked or compared: what it is about, and the facts that it is made of.

use super::measure::{Measure, add_known};
use super::priced::{Priced, UNKNOWN_FILE};
use crate::profile::packing::{put, put_tally, take, take_tally};
use crate::profile::{Function, Id, Metric, OpId, Place, Tally, TraceId};

/// What a row is about. Each view fills the fields that it needs; their order is the order by name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subject<'a> {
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

impl<'a> Subject<'a> {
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

    pub fn add_rest(&mut self, rest: &Measure) {
        **self.rest.get_or_insert_default() += rest;
    }

    pub fn absorb(&mut self, other: Self) {
        self.packed.extend(other.packed);
        other.rest.iter().for_each(|rest| self.add_rest(rest));
    }

    /// Adds each fact of an op to the sum that `sum_for` gives for it in `sums`.
    pub fn add_parts<S>(
        &self,
        priced: &Priced,
        sums: &mut S,
        mut sum_for: impl FnMut(&mut S, OpId, Part) -> &mut Measure,
    ) {
        let mut rest = &self.packed[..];
        while let (Some(op), Some(part), Some(tally)) =
            (take(&mut rest), take(&mut rest), take_tally(&mut rest))
        {
            let Some(op) = priced.op(OpId::at(op as usize)) else { continue };
            let part = match (part & 7, part >> 3) {
                (0, _) => Part::Whole,
                (1, _) => Part::Site,
                (2, _) => Part::Step,
                (3, _) => Part::Exits,
                (4, index) => Part::StepOfTrace(index as u32),
                (_, second) => Part::Pair(OpId::at(second as usize)),
            };
            let sum = sum_for(sums, op.id, part);
            match part {
                Part::Whole => *sum += &op.measure,
                Part::Site => op.add(sum, &tally, false, priced.are_sites_timed),
                Part::Step => op.add(sum, &tally, true, priced.are_sites_timed),
                Part::StepOfTrace(_) => op.add(sum, &tally, true, op.is_timed_by_site),
                Part::Exits => sum.exits += u128::from(tally[Metric::Misses]),
                Part::Pair(second) => {
                    let count = tally[Metric::Count].into();
                    let cost = |op: &Measure| op.cost.map(|cost| cost.scaled(count, op.count()));
                    let costs = cost(&op.measure).zip(priced.op(second).and_then(|op| cost(&op.measure)));
                    add_known(&mut sum.cost, costs.map(|(first, second)| first + second));
                    sum.add_figure(Metric::Count, count);
                }
            }
        }
    }

    pub fn measure(&self, priced: &Priced) -> Measure {
        let mut sum = self.rest.as_deref().copied().unwrap_or_default();
        self.add_parts(priced, &mut sum, |sum, _, _| sum);
        sum
    }

    /// The sum of each op in it, with variants rolled up under the id of the first.
    pub fn by_op(&self, priced: &Priced) -> Vec<(OpId, Measure)> {
        let mut sums = (Vec::with_capacity(16), Measure::default());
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
