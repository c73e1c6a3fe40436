//! The rows of each view, before they are ranked or compared.

use super::measure::{Measure, add_known};
use super::plan::Plan;
use super::side::{Priced, Side, Spot};
use super::{Amount, Classes, Grouping, View};
use crate::legacy::{Function, Tier, Trace, TraceTally};
use indexmap::IndexMap;
use std::cmp::Reverse;
use std::collections::HashMap;

/// What a row is about. Each view fills the fields that it needs; their order is the order by name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Subject<'a> {
    pub file: Option<&'a str>,
    pub line: Option<u32>,
    pub function: Option<&'a Function>,
    /// An op, family, class or package.
    pub name: &'a str,
    /// The second op of a pair.
    pub second: &'a str,
    pub tier: Option<Tier>,
    /// A trace's place in [`traces`].
    pub trace: Option<usize>,
    /// An instruction's offset, or a step's index.
    pub offset: Option<u32>,
    pub kind: RowKind,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum RowKind {
    #[default]
    Plain,
    Class,
    /// Time that belongs to no one op.
    TimeOnly,
    /// A line of the base that the head no longer has, whatever has its number now.
    Removed,
}

impl<'a> Subject<'a> {
    fn named(name: &'a str) -> Self {
        Self { name, ..Self::default() }
    }

    fn at(spot: Spot<'a>) -> Self {
        let file = Some(spot.function.map_or("<unknown>", |function| &function.file));
        Self { file, line: spot.line, function: spot.function, ..Self::default() }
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

/// One op's part in a row.
#[derive(Clone, Copy, Debug)]
pub struct Part<'a> {
    pub tier: Tier,
    pub name: &'a str,
    pub count: u128,
    pub cost: Option<Amount>,
    pub misses: Option<u128>,
}

impl<'a> Part<'a> {
    /// As a row of its own.
    pub fn entry(&self) -> Entry<'a> {
        let Self { tier, name, count, cost, misses } = *self;
        Entry {
            subject: Subject { tier: Some(tier), ..Subject::named(name) },
            measure: Measure { count, cost, misses, ..Measure::default() },
            parts: vec![*self],
        }
    }
}

/// One row.
#[derive(Clone, Debug, Default)]
pub struct Entry<'a> {
    pub subject: Subject<'a>,
    pub measure: Measure,
    pub parts: Vec<Part<'a>>,
}

impl<'a> Entry<'a> {
    fn add_part(&mut self, part: Part<'a>) {
        match self.parts.iter_mut().find(|known| known.name == part.name && known.tier == part.tier) {
            Some(known) => {
                known.count += part.count;
                add_known(&mut known.cost, part.cost);
                add_known(&mut known.misses, part.misses);
            }
            None => self.parts.push(part),
        }
    }

    pub fn absorb(&mut self, other: &Self) {
        self.measure += &other.measure;
        other.parts.iter().for_each(|part| self.add_part(*part));
    }
}

/// Sums measures by subject, in the order that the subjects come.
struct Collector<'a> {
    places: IndexMap<Subject<'a>, Entry<'a>>,
    with_parts: bool,
}

impl<'a> Collector<'a> {
    fn new(with_parts: bool) -> Self {
        Self { places: IndexMap::new(), with_parts }
    }

    fn entry(&mut self, subject: Subject<'a>) -> &mut Entry<'a> {
        // Sites come in runs of one subject, and comparing is cheaper than hashing.
        match self.places.last() {
            Some((last, _)) if *last == subject => {
                let last = self.places.len() - 1;
                &mut self.places[last]
            }
            _ => self.places.entry(subject).or_insert_with(|| Entry { subject, ..Entry::default() }),
        }
    }

    fn add(&mut self, subject: Subject<'a>, op: &Priced<'a>, measure: &Measure) {
        let with_parts = self.with_parts;
        let entry = self.entry(subject);
        entry.measure += measure;
        if with_parts {
            let Measure { count, cost, misses, .. } = *measure;
            entry.add_part(Part { tier: op.tier, name: op.name(), count, cost, misses });
        }
    }

    fn finish(self) -> Vec<Entry<'a>> {
        self.places.into_values().collect()
    }
}

/// The rows of `plan`'s view, `with_parts` if they are to be opened or compared.
pub fn entries<'a>(side: &Side<'a>, plan: &Plan, classes: &'a Classes, with_parts: bool) -> Vec<Entry<'a>> {
    let mut rows = Collector::new(with_parts);
    match plan.view {
        View::Ops | View::Time => {
            side.ran().for_each(|op| rows.add(op_subject(op, plan.by), op, &op.measure))
        }
        View::Classes => side.ran().for_each(|op| {
            let class = op.class(classes, &side.recording.runtime.vm);
            let class = class.map(|name| Subject { kind: RowKind::Class, ..Subject::named(name) });
            rows.add(class.unwrap_or_else(|| op_subject(op, Grouping::Op)), op, &op.measure);
        }),
        View::Specialization => {
            let ops = side.ran().filter(|op| op.facts.role.is_some());
            ops.for_each(|op| rows.add(Subject::named(op.family()), op, &op.measure));
        }
        View::Functions | View::Lines => {
            side.each_site(|spot, index, measure| {
                rows.add(place_subject(spot, plan), &side.ops[index], &measure)
            });
        }
        View::Sites => sites(side, &mut rows),
        View::Pairs => pairs(side, plan.by, &mut rows),
        View::Traces => whole_traces(side, &mut rows),
        View::Exits => traces(side).into_iter().enumerate().for_each(|(number, trace)| {
            steps(side, number, trace, plan.by, &mut rows);
        }),
    }
    let mut entries = rows.finish();
    if !matches!(plan.view, View::Ops | View::Time | View::Pairs) && side.total.misses.is_some() {
        // Misses were recorded, so a group of ops that cannot miss has none.
        entries.iter_mut().for_each(|entry| _ = entry.measure.misses.get_or_insert(0));
    }
    if plan.view == View::Time {
        entries.extend(time_only(side));
    }
    entries
}

/// The rows for time that belongs to no one op.
pub fn time_only<'a>(side: &Side) -> impl Iterator<Item = Entry<'a>> + use<'a> {
    let [jit, outside] = side.time_beside_ops();
    let has_jit = side.scope.only.is_empty() && side.total.in_jit > 0;
    let rows = [
        ("(JIT code)", jit.filter(|jit| has_jit || (side.scope.is_unfiltered() && jit.samples > 0))),
        ("(outside any op)", outside.filter(|_| side.scope.is_unfiltered())),
    ];
    rows.into_iter().filter_map(|(name, measure)| {
        let subject = Subject { kind: RowKind::TimeOnly, ..Subject::named(name) };
        Some(Entry { subject, measure: measure?, parts: Vec::new() })
    })
}

fn op_subject<'a>(op: &Priced<'a>, by: Grouping) -> Subject<'a> {
    let name = match by {
        Grouping::Variant => op.names[0],
        Grouping::Family => op.family(),
        Grouping::Tier => op.tier.name(),
        _ => op.name(),
    };
    Subject { tier: Some(op.tier), ..Subject::named(name) }
}

fn place_subject<'a>(spot: Spot<'a>, plan: &Plan) -> Subject<'a> {
    let place = Subject::at(spot);
    match (plan.view, plan.by) {
        (View::Lines, _) => place,
        (_, Grouping::File) => Subject { file: place.file, ..Subject::default() },
        (_, Grouping::Package) => {
            Subject::named(spot.function.and_then(|f| f.package.as_deref()).unwrap_or("(no package)"))
        }
        _ => Subject { line: spot.function.and_then(|function| function.first_line), ..place },
    }
}

/// Joins the rows of the functions that share a line, under the name of the one that ran most.
pub fn one_per_line<'a>(mut entries: Vec<Entry<'a>>) -> Vec<Entry<'a>> {
    entries
        .sort_by_cached_key(|entry| (entry.subject.file, entry.subject.line, Reverse(entry.measure.count)));
    entries.dedup_by(|next, kept| {
        let is_same = (next.subject.line, next.subject.file) == (kept.subject.line, kept.subject.file);
        if is_same {
            kept.absorb(next);
        }
        is_same
    });
    entries
}

/// Each instruction that specializes, with the exits of the guards that traces have for it.
fn sites<'a>(side: &Side<'a>, rows: &mut Collector<'a>) {
    let mut exits = HashMap::<_, u128>::new();
    side.each_site(|spot, index, measure| {
        let (op, offset) = (&side.ops[index], Some(spot.offset));
        if op.facts.role.is_some() && op.tier != Tier::Uop {
            rows.add(Subject { name: op.family(), offset, ..Subject::at(spot) }, op, &measure);
        } else if measure.exits > 0 {
            *exits.entry((spot.function, offset)).or_default() += measure.exits;
        }
    });
    for Entry { subject, measure, .. } in rows.places.values_mut().filter(|_| side.total.in_jit > 0) {
        measure.exits = exits.remove(&(subject.function, subject.offset)).unwrap_or(0);
    }
}

fn pairs<'a>(side: &Side<'a>, by: Grouping, rows: &mut Collector<'a>) {
    for ((first, second), &count) in side.counts.pairs.iter().flatten() {
        let Some((first, second)) = side.ops.get(first).zip(side.ops.get(second)) else { continue };
        let count = u128::from(count);
        let cost = |op: &Priced| op.measure.cost.map(|cost| cost.scaled(count, op.measure.count));
        let cost = cost(first).zip(cost(second)).map(|(a, b)| a + b);
        let subject = Subject { second: op_subject(second, by).name, ..op_subject(first, by) };
        rows.add(subject, first, &Measure { count, cost, ..Measure::default() });
    }
}

/// The traces, the one that ran most uops first. Reports number them in this order.
pub fn traces<'a>(side: &Side<'a>) -> Vec<(&'a Trace, &'a TraceTally)> {
    let mut traces: Vec<_> = side.counts.detail.iter().flat_map(|detail| &detail.traces).collect();
    traces.sort_by_cached_key(|(_, tally)| {
        Reverse(tally.steps.iter().map(|s| u128::from(s.count)).sum::<u128>())
    });
    traces
}

fn whole_traces<'a>(side: &Side<'a>, rows: &mut Collector<'a>) {
    for (number, (trace, tally)) in traces(side).into_iter().enumerate() {
        let origin = trace.steps.iter().find_map(|step| step.place.as_ref());
        let origin = origin.map(|at| Spot { function: Some(&at.function), line: at.line, offset: at.offset });
        let subject = Subject { trace: Some(number), ..Subject::at(origin.unwrap_or_default()) };
        let mut is_shown = side.scope.is_unfiltered();
        for (_, index, measure) in
            trace.steps.iter().zip(&tally.steps).filter_map(|(s, t)| side.step(s, t, true))
        {
            rows.add(subject, &side.ops[index], &measure);
            is_shown = true;
        }
        if is_shown {
            let measure = &mut rows.entry(subject).measure;
            measure.entries = tally.steps.first().map_or(0, |first| first.count.into());
            measure.compiled = tally.compiled.into();
        }
    }
}

/// A row for each step of a trace that ran.
pub fn uops<'a>(
    side: &Side<'a>,
    number: usize,
    trace: (&'a Trace, &TraceTally),
    by: Grouping,
) -> Vec<Entry<'a>> {
    let mut rows = Collector::new(false);
    steps(side, number, trace, by, &mut rows);
    rows.finish()
}

fn steps<'a>(
    side: &Side<'a>,
    number: usize,
    (trace, tally): (&'a Trace, &TraceTally),
    by: Grouping,
    rows: &mut Collector<'a>,
) {
    for (position, (step, tally)) in (0..).zip(trace.steps.iter().zip(&tally.steps)) {
        if let Some((spot, index, measure)) = side.step(step, tally, true) {
            let (op, trace, offset) = (&side.ops[index], Some(number), Some(position));
            rows.add(
                Subject { name: op_subject(op, by).name, trace, offset, ..Subject::at(spot) },
                op,
                &measure,
            );
        }
    }
}
