//! The rows of each view: a key for each fact, and a filter.

use super::classes::Classes;
use super::group::{Group, Part, RowKey, RowKind};
use super::measure::Measure;
use super::options::{Grouping, View};
use super::priced::{Priced, SiteFact};
use super::priced_op::{MACHINE_METRICS, PricedOp, add_machine_work};
use super::regions::regions;
use super::tree::{Line, Sums};
use crate::profile::{Callee, Id, Metric, Place, Tally, TierKind, TraceId};
use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::IndexMap;
use std::cmp::Reverse;
use std::collections::BTreeMap;

/// The file of the rows for work that no source line set off.
pub const RUNTIME_FILE: &str = "<runtime>";

/// Rows, in the order that their first facts came.
pub type Groups<'a> = IndexMap<RowKey<'a>, Group, DefaultHashBuilder>;

/// What to group, and how.
pub struct Grouper<'s, 'a> {
    pub priced: &'s Priced<'a>,
    pub by: Grouping,
    /// Whether rows are to meet those of another profile, to which offsets and traces' numbers mean nothing.
    pub is_compared: bool,
    pub classes: &'a Classes,
}

impl<'a> Grouper<'_, 'a> {
    pub fn groups(&self, view: View) -> Groups<'a> {
        let (priced, mut rows) = (self.priced, Groups::default());
        let mut whole_ops = |subject: &dyn Fn(&PricedOp<'a>) -> Option<RowKey<'a>>| {
            for (op, subject) in priced.ran().filter_map(|op| Some((op, subject(op)?))) {
                rows.entry(subject).or_default().push(op.id, Part::Whole, &Tally::default());
            }
        };
        match view {
            View::Ops | View::Time => whole_ops(&|op| Some(op_subject(op, self.by))),
            View::Classes => whole_ops(&|op| {
                let class = priced.class(op, self.classes).map(|name| RowKey::named(name, RowKind::Class));
                class.or(Some(op_subject(op, Grouping::Op)))
            }),
            View::Specialization => {
                whole_ops(&|op| op.facts.role.map(|_| RowKey::named(op.family(), RowKind::Plain)))
            }
            View::Activities => whole_ops(&|_| Some(RowKey::named("ops", RowKind::Plain))),
            View::Functions | View::Lines => self.places(view, &mut rows),
            View::Calls => {}
            View::Sites => self.sites(&mut rows),
            View::Pairs => self.pairs(&mut rows),
            View::Traces => self.traces(&mut rows),
            View::Exits => self.exits(&mut rows),
            View::Native => self.natives(&mut rows),
            View::Regions => {
                for (name, sum) in regions(priced) {
                    rows.entry(RowKey::named(name, RowKind::Plain)).or_default().add_rest(&sum);
                }
            }
        }
        for (name, sum) in &priced.activities {
            let subject = match view {
                View::Activities => RowKey::named(name, RowKind::Plain),
                _ if !sum.is_any() => continue,
                View::Ops | View::Classes => RowKey::named(name, RowKind::Activity),
                View::Functions | View::Lines if priced.scope.only.is_empty() => self.runtime_row(name),
                _ => break,
            };
            rows.entry(subject).or_default().add_rest(sum);
        }
        for (subject, sum) in time_only(priced).filter(|_| view == View::Time) {
            rows.entry(subject).or_default().add_rest(&sum);
        }
        rows
    }

    fn runtime_row(&self, name: &'a str) -> RowKey<'a> {
        let name = if matches!(self.by, Grouping::File | Grouping::Package) { "runtime" } else { name };
        RowKey { file: Some(RUNTIME_FILE), ..RowKey::named(name, RowKind::Activity) }
    }

    /// Adds each site and step that `key` takes to the row of its `subject`. Facts come in runs of one key.
    fn add_sites<K: PartialEq>(
        &self,
        rows: &mut Groups<'a>,
        mut key: impl FnMut(&SiteFact<'_, 'a>) -> Option<(K, Part)>,
        subject: impl Fn(&SiteFact<'_, 'a>) -> RowKey<'a>,
    ) {
        let (mut last, mut run) = (None, Group::default());
        self.priced.each_site(|fact| {
            let Some((key, part)) = key(&fact) else { return };
            if last.as_ref().is_none_or(|(known, _)| *known != key) {
                let entry = rows.entry(subject(&fact));
                let ended = last.replace((key, entry.index()));
                entry.or_default();
                ended.into_iter().for_each(|(_, index)| rows[index].take_from(&mut run));
            }
            run.push(fact.op.id, part, fact.tally);
        });
        last.into_iter().for_each(|(_, index)| rows[index].take_from(&mut run));
    }

    fn places(&self, view: View, rows: &mut Groups<'a>) {
        let mut placed = Measure::default();
        let machine_metrics = MACHINE_METRICS.into_iter().collect();
        let key = |fact: &SiteFact| {
            placed.add_tally(fact.tally, machine_metrics);
            let line = |place: Place| place.line.filter(|_| view == View::Lines);
            Some((fact.site.place.map(|place| (place.function, line(place))), part_of(fact)))
        };
        self.add_sites(rows, key, |fact| self.row_of(view, fact.site.place));
        self.add_unplaced(rows, &self.priced.ran().map(|op| &op.measure).sum(), &placed);
        self.add_called(view, rows);
    }

    fn row_of(&self, view: View, place: Option<Place>) -> RowKey<'a> {
        let place = RowKey::at(place, self.priced);
        match (view, self.by) {
            (View::Lines, _) => place,
            (_, Grouping::File) => RowKey { file: place.file, ..RowKey::default() },
            (_, Grouping::Package) => {
                let package = place.function.and_then(|function| function.package.as_deref());
                RowKey::named(package.unwrap_or("(no package)"), RowKind::Plain)
            }
            _ => RowKey { line: place.function.and_then(|function| function.first_line), ..place },
        }
    }

    /// Adds what the call tree knows of each function or line.
    fn add_called(&self, view: View, rows: &mut Groups<'a>) {
        let (priced, Some(tree)) = (self.priced, self.priced.tree()) else { return };
        let row_of = |(function, line)| self.row_of(view, Some(Place { function, offset: 0, line }));
        let mut lines = BTreeMap::<Line, [u128; 2]>::new();
        for (_, place, tally) in priced.charges().filter(|(context, ..)| priced.is_selected(*context)) {
            lines.entry((place.function, place.line)).or_default()[0] +=
                u128::from(tally[Metric::CalledInstructions]);
        }
        if priced.has_inclusive_costs() && view == View::Lines {
            let beneath =
                tree.beneath_lines().into_iter().filter(|(line, _)| priced.in_scope[line.0.index()]);
            beneath.for_each(|(line, beneath)| lines.entry(line).or_default()[1] = beneath);
        }
        for (line, [charged, beneath]) in lines {
            let beneath = (beneath > charged).then(|| beneath - charged);
            rows.entry(row_of(line)).or_default().push_called(None, beneath, charged);
        }
        if priced.has_inclusive_costs() && view == View::Functions {
            let mut indices = vec![None; priced.in_scope.len()];
            for (_, call, _) in tree.iter() {
                if let Callee::Function(function) = call.callee
                    && priced.in_scope[function.index()]
                    && indices[function.index()].is_none()
                {
                    let row = rows.entry(row_of((function, None)));
                    indices[function.index()] = Some(row.index());
                    row.or_default();
                }
            }
            let mut sums = vec![None::<Sums>; rows.len()];
            let row = |callee: Callee| indices[callee.function()?.index()];
            tree.each_once(row, |row, _, more| *sums[row].get_or_insert_default() += more);
            for (group, sums) in rows.values_mut().zip(sums).filter_map(|(group, sums)| Some((group, sums?)))
            {
                group.push_called(Some(sums.calls), Some(sums.inclusive), 0);
            }
        }
    }

    /// A row for the instructions of `all` that a breakdown lacks, so that it still adds up.
    fn add_unplaced(&self, rows: &mut Groups<'a>, all: &Measure, placed: &Measure) {
        let lack =
            |all: u128, placed: u128| u64::try_from(all.saturating_sub(placed)).ok().filter(|lack| *lack > 0);
        let instructions = lack(all.instructions().unwrap_or(0), placed.instructions().unwrap_or(0));
        let syscalls = lack(all[Metric::Syscalls], placed[Metric::Syscalls]);
        if self.priced.costs_instructions() && instructions.is_some() {
            let tally =
                Tally::default().with(Metric::OwnInstructions, instructions).with(Metric::Syscalls, syscalls);
            let row = rows.entry(self.runtime_row("no known place")).or_default();
            add_machine_work(row.rest.get_or_insert_default(), &tally);
        }
    }

    /// Each instruction that specializes, with the exits of the guards that traces have for it.
    fn sites(&self, rows: &mut Groups<'a>) {
        let mut exits = HashMap::<_, Group>::new();
        let key = |fact: &SiteFact<'_, 'a>| {
            let specializes = fact.op.facts.role.is_some() && fact.op.tier.kind != TierKind::Jit;
            if !specializes && fact.step.is_some() && fact.tally[Metric::Misses] > 0 {
                let function = RowKey::at(fact.site.place, self.priced).function;
                let key = (fact.site.place.map(|place| place.offset), function.map(std::ptr::from_ref));
                exits.entry(key).or_default().push(fact.op.id, Part::Exits, fact.tally);
            }
            specializes.then(|| ((fact.site.place, fact.op.family()), part_of(fact)))
        };
        self.add_sites(rows, key, |fact| {
            let offset = fact.site.place.map(|place| place.offset);
            RowKey { name: fact.op.family(), offset, ..RowKey::at(fact.site.place, self.priced) }
        });
        for (subject, group) in rows {
            exits
                .remove(&(subject.offset, subject.function.map(std::ptr::from_ref)))
                .into_iter()
                .for_each(|exits| group.absorb(exits));
        }
    }

    fn pairs(&self, rows: &mut Groups<'a>) {
        for fact in self.priced.among(&self.priced.recording.by_pair) {
            if let Some((first, second)) = self.priced.op(fact.key.first).zip(self.priced.op(fact.key.second))
            {
                let subject =
                    RowKey { second: op_subject(second, self.by).name, ..op_subject(first, self.by) };
                rows.entry(subject).or_default().push(first.id, Part::Pair(second.id), &fact.tally);
            }
        }
    }

    /// The number, entries and compilations of each trace. The one that ran most ops is the first.
    fn numbered_traces(&self) -> IndexMap<TraceId, Measure, DefaultHashBuilder> {
        let mut traces = IndexMap::<_, Measure, _>::default();
        let mut counts = vec![0u128; self.priced.recording.traces.items().len()];
        for fact in self.priced.among(&self.priced.recording.by_step) {
            let count = u128::from(fact.tally[Metric::Count]);
            if fact.key.index == 0 || counts[fact.key.trace.index()] == 0 {
                let sum = traces.entry(fact.key.trace).or_default();
                sum.add_figure(Metric::TracesCompiled, fact.tally[Metric::TracesCompiled].into());
                sum.entries += if fact.key.index == 0 { count } else { 0 };
            }
            counts[fact.key.trace.index()] += count;
        }
        traces.sort_by_cached_key(|trace, _| (Reverse(counts[trace.index()]), *trace));
        traces
    }

    fn traces(&self, rows: &mut Groups<'a>) {
        let traces = self.numbered_traces();
        let mut groups = vec![Group::default(); self.priced.recording.traces.items().len()];
        let mut is_shown = vec![self.priced.scope.is_unfiltered(); groups.len()];
        self.priced.each_site(|SiteFact { step, op, tally, .. }| {
            if let Some(step) = step {
                groups[step.trace.index()].push(op.id, Part::StepOfTrace(step.index), tally);
                is_shown[step.trace.index()] = true;
            }
        });
        for (number, (trace, sum)) in (1..).zip(traces).filter(|(_, (trace, _))| is_shown[trace.index()]) {
            let origin = self.priced.recording.traces[trace].steps.iter().find_map(|step| step.place);
            let mut group = std::mem::take(&mut groups[trace.index()]);
            group.add_rest(&sum);
            rows.insert(RowKey { trace: Some((number, trace)), ..RowKey::at(origin, self.priced) }, group);
        }
    }

    fn exits(&self, rows: &mut Groups<'a>) {
        let traces = self.numbered_traces();
        let steps = self.priced.among(&self.priced.recording.by_step);
        let left: hashbrown::HashSet<_> =
            steps.filter(|fact| fact.tally[Metric::Misses] > 0).map(|fact| fact.key).collect();
        // A guard that held on one side is still compared with one that failed on the other.
        let key = |fact: &SiteFact| {
            let step = fact.step.filter(|step| self.is_compared || left.contains(step))?;
            Some((step, Part::StepOfTrace(step.index)))
        };
        self.add_sites(rows, key, |fact| {
            let step = fact.step.filter(|_| !self.is_compared);
            let trace =
                step.and_then(|step| Some((traces.get_index_of(&step.trace)? as u32 + 1, step.trace)));
            let (name, offset) = (op_subject(fact.op, self.by).name, step.map(|step| step.index));
            RowKey { name, trace, offset, ..RowKey::at(fact.site.place, self.priced) }
        });
        rows.sort_by_cached_key(|subject, _| (subject.trace, subject.offset));
    }

    fn natives(&self, rows: &mut Groups<'a>) {
        let mut placed = Measure::default();
        for fact in self.priced.among(&self.priced.recording.by_native) {
            let native = &self.priced.recording.natives[fact.key];
            let subject =
                RowKey { file: Some(&native.library), ..RowKey::named(&native.function, RowKind::Plain) };
            add_machine_work(rows.entry(subject).or_default().rest.get_or_insert_default(), &fact.tally);
            add_machine_work(&mut placed, &fact.tally);
        }
        self.add_unplaced(rows, &self.priced.total, &placed);
    }
}

fn part_of(fact: &SiteFact) -> Part {
    if fact.step.is_some() { Part::Step } else { Part::Site }
}

pub fn op_subject<'a>(op: &PricedOp<'a>, by: Grouping) -> RowKey<'a> {
    let name = match by {
        Grouping::Variant => op.names[0],
        Grouping::Family => op.family(),
        Grouping::Tier => &op.tier.name,
        _ => op.name(),
    };
    RowKey { tier: Some(&op.tier.name), ..RowKey::named(name, RowKind::Plain) }
}

/// The rows for time that belongs to no one op.
pub fn time_only<'a>(priced: &Priced) -> impl Iterator<Item = (RowKey<'a>, Measure)> + use<'a> {
    let (has_jit, is_whole) =
        (priced.scope.only.is_empty() && priced.total.in_jit > 0, priced.scope.is_unfiltered());
    let rows = [
        ("JIT code", priced.jit_time().filter(|jit| has_jit || (is_whole && jit.is_any()))),
        ("outside any op", priced.outside_time().filter(|_| is_whole)),
    ];
    rows.into_iter().filter_map(|(name, sum)| Some((RowKey::named(name, RowKind::TimeOnly), sum?)))
}

/// Joins the rows of the functions that share a line, under the name of the one that ran most.
pub fn one_per_line(rows: &mut Groups, priced: &Priced) {
    rows.sort_unstable_keys();
    let line =
        |index: &usize| rows.get_index(*index).map(|(subject, _)| (subject.line, subject.file, subject.name));
    let indices = Vec::from_iter(0..rows.len());
    let shared: Vec<_> =
        indices.chunk_by(|a, b| line(a) == line(b)).filter(|shared| shared.len() > 1).collect();
    for shared in shared {
        let kept = shared.iter().copied().min_by_key(|&index| Reverse(rows[index].measure(priced).count()));
        let mut all = Group::default();
        if priced.has_inclusive_costs() {
            // One of them most likely called the others, so their inclusive costs overlap.
            let sums: Vec<_> = shared.iter().map(|&index| rows[index].measure(priced)).collect();
            let inclusive = |sum: &Measure| sum.cost.unwrap_or_default() + sum.inclusive.unwrap_or_default();
            let (greatest, together): (_, Measure) = (sums.iter().map(inclusive).max(), sums.iter().sum());
            let mut overlap = Measure::default();
            overlap.inclusive = greatest.max(together.cost).map(|greatest| greatest - inclusive(&together));
            all.add_rest(&overlap);
        }
        shared.iter().for_each(|&index| all.absorb(std::mem::take(&mut rows[index])));
        rows[kept.unwrap_or(shared[0])] = all;
    }
    rows.retain(|_, group| !group.is_empty());
}
