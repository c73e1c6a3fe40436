//! Rows into a table: sorted, cut off, and totalled.

use super::amount::Amount;
use super::cost::Basis;
use super::field::{self, Field, Yardsticks};
use super::group::{Group, Part, RowKey, RowKind};
use super::groups::{self, Grouper, Groups, op_subject};
use super::measure::Measure;
use super::options::{Grouping, Options, SortKey, View};
use super::priced::Priced;
use super::request::{Request, cut, rest_caption};
use super::view::{self, Layout};
use crate::profile::{Metric, OpId};
use crate::report::{Audience, Cell, Column, Row, Stream, Table};
use std::cmp::Reverse;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

/// The table of one view of `priced`, and whether a row has a figure to be sorted by.
pub fn table<'a>(
    priced: &Rc<Priced<'a>>,
    request: Request,
    options: &'a Options,
) -> (Table<Stream<'a>>, bool) {
    let Request { view, by, sort, layout, .. } = request;
    let grouper = Grouper { priced, by, is_compared: false, classes: &options.classes };
    let mut groups = grouper.groups(view);
    if view == View::Lines && !options.medium.annotates_code {
        groups::one_per_line(&mut groups, priced);
    }
    let (mut total, mut largest, mut firsts) = (Measure::default(), Amount::ZERO, HashMap::new());
    let (lead, mut order) = (layout.lead(), Vec::with_capacity(groups.len()));
    for (index, (subject, group)) in groups.iter().enumerate() {
        let sum = request.measure(group, priced);
        if request.lists(&sum) {
            total += &sum;
            largest = largest.max(sum.get(lead).unwrap_or_default());
            if view == View::Pairs {
                *firsts.entry(subject.name).or_default() += sum.count();
            }
            order.push((Reverse([sort, layout.compared[1]].map(|key| Amount::rank(sum.get(key)))), index));
        }
    }
    let is_sorted = sort == SortKey::Name || total.get(sort).is_some();
    let subject = |index: usize| groups.keys()[index];
    match sort {
        SortKey::Name => order.sort_unstable_by_key(|(_, index)| subject(*index)),
        _ => order.sort_unstable(),
    }
    let order: Vec<_> = order.into_iter().map(|(_, index)| index).collect();
    let (has_rows, (mut shown, rest)) =
        (!order.is_empty(), cut(order, request.top, options, |&index| subject(index).names()));
    let mut other = Measure::default();
    rest.iter().for_each(|&index| other += &request.measure(&groups[index], priced));
    if rest.len() > shown.len() {
        // The next table needs the room.
        let kept = shown.iter().map(|&index| (groups.keys()[index], std::mem::take(&mut groups[index])));
        (groups, shown) = (kept.collect(), (0..shown.len()).collect());
    }
    let nests_regions = view == View::Regions && total.cost != total.own_cost;
    if view == View::Regions {
        // Regions overlap, and leave some of the run out.
        total = priced.total;
    }

    let all_time = priced.all_time();
    let yardsticks =
        Yardsticks { lead, total: total.get(lead).unwrap_or_default(), largest, all_time, firsts, options };
    let has_packages = priced.recording.functions.items().iter().any(|function| function.package.is_some());
    let last_sum = Default::default();
    let mut ranking = Ranking {
        priced: priced.clone(),
        request,
        yardsticks,
        nests_regions,
        has_packages,
        groups,
        shown,
        last_sum,
    };
    let mut table = Table { columns: ranking.columns(&layout), ..request.table(&priced.label, options) };
    let is_timed_by_place = matches!(view, View::Functions | View::Lines) && total.metrics.has(Metric::Ns);
    if matches!(view, View::Ops | View::Classes) || is_timed_by_place {
        ranking.add_time_only(&mut table, &mut total);
    }
    table.other =
        (!rest.is_empty()).then(|| ranking.summed(rest_caption("Other", rest.len(), options), &other, true));
    table.total = has_rows.then(|| ranking.summed("Total".into(), &total, false));
    let mut table =
        table.with_rows(Stream::new(ranking.shown.len(), move |index, opened| ranking.ranked(index, opened)));
    if options.for_people() {
        table.hide_empty_columns();
    }
    (table, is_sorted)
}

/// All that the rows of a table are made from.
struct Ranking<'a> {
    priced: Rc<Priced<'a>>,
    request: Request,
    yardsticks: Yardsticks<'a>,
    nests_regions: bool,
    has_packages: bool,
    groups: Groups<'a>,
    /// The indices of the groups to show, in order.
    shown: Vec<usize>,
    /// A number of rows, and the sum of the main figure over them. Rows are read in order, so it saves adding anew.
    last_sum: std::cell::Cell<(usize, Amount)>,
}

impl<'a> Ranking<'a> {
    fn columns(&self, layout: &Layout) -> Vec<Column> {
        let column = |field: Field| match self.is_for_people(field, layout) {
            true if field == Field::Bar => field.column().only_for(Audience::People),
            true if self.request.can_spare(field, layout.labels) => field.column().spare(),
            true => field.column(),
            false => field.column().only_for(Audience::Programs),
        };
        layout.labels.iter().copied().chain(layout.figures()).map(column).collect()
    }

    fn is_for_people(&self, field: Field, layout: &Layout) -> bool {
        let (total, model, basis) = (&self.priced.total, self.priced.model, self.priced.basis());
        let Request { view, by, sort, .. } = self.request;
        let has_room = self.yardsticks.options.medium.is_explorable();
        let costs_are = |plain| basis == Some(plain) && model.extra.is_empty() && !model.charge_routines;
        let has_instructions = total.instructions().is_some();
        match field {
            Field::Tier => has_room && total.in_jit > 0,
            Field::RowKind | Field::TimeNs => false,
            Field::Package => by == Grouping::Package || (has_room && self.has_packages),
            Field::Inclusive | Field::Calls if !self.priced.has_inclusive_costs() => false,
            _ if field.is_time() && !self.yardsticks.all_time.metrics.has(Metric::Ns) => false,
            Field::Step => has_room,
            Field::UnitCost => !costs_are(Basis::Size) && basis != Some(Basis::Count),
            Field::OwnCost => self.nests_regions,
            Field::InJit | Field::Exits if total.in_jit == 0 => false,
            Field::Unspecialized if total.unspecialized + total.specialized == 0 => false,
            Field::DataSize => has_room || (total.in_jit == total.count() && !has_instructions),
            Field::Samples | Field::NsError if view != View::Time => false,
            Field::Instructions | Field::InstructionsEach if !has_instructions => false,
            Field::Instructions if costs_are(Basis::Instructions) && layout.brief.contains(&Field::Cost) => {
                false
            }
            Field::InstructionsEach if costs_are(Basis::Instructions) && view == View::Ops => false,
            Field::SizeCost if costs_are(Basis::Size) || !has_instructions => false,
            Field::OwnInstructions | Field::CalledInstructions => false,
            Field::NsEach if sort == SortKey::Time => true,
            _ if field.sort_key() == Some(sort) && field != Field::Cost => true,
            Field::Syscalls => total[Metric::Syscalls] > 0 && (has_room || view != View::Traces),
            Field::Size if view == View::Ops && basis == Some(Basis::Instructions) => has_room,
            Field::SizeCost => has_room || view == View::Ops,
            Field::Instructions | Field::InstructionsEach => has_room || layout.brief.contains(&Field::Cost),
            _ => {
                has_room
                    || !layout.more.contains(&field)
                    || (field == Field::Cost && sort == SortKey::Cost && view != View::Traces)
            }
        }
    }

    fn ranked(&self, index: usize, opened: bool) -> Row {
        let measure = |row: usize| self.request.measure(&self.groups[self.shown[row]], &self.priced);
        let lead = |sum: &Measure| sum.get(self.yardsticks.lead).unwrap_or_default();
        let (summed, before) =
            Some(self.last_sum.get()).filter(|(rows, _)| *rows <= index).unwrap_or_default();
        let sum = measure(index);
        let so_far = (summed..index).fold(before + lead(&sum), |so_far, row| so_far + lead(&measure(row)));
        self.last_sum.set((index + 1, so_far));
        let (subject, group) = (&self.groups.keys()[self.shown[index]], &self.groups[self.shown[index]]);
        let row = self.row(&self.request.layout, subject, &sum, so_far);
        Row { inner: if opened { self.inner(subject, group) } else { Vec::new() }, ..row }
    }

    fn figure(&self, field: Field, subject: Option<&RowKey>, sum: &Measure, so_far: Amount) -> Cell {
        match field {
            Field::Cumulative => {
                sum.get(self.yardsticks.lead).and_then(|_| so_far.share_of(self.yardsticks.total)).into()
            }
            _ => field.figure(subject, sum, &self.priced, &self.yardsticks),
        }
    }

    fn row(&self, layout: &Layout, subject: &RowKey, sum: &Measure, so_far: Amount) -> Row {
        let figures = layout.figures().map(|field| {
            let is_timely = field.is_time() || (field == Field::Bar && self.request.view == View::Time);
            match subject.kind {
                RowKind::TimeOnly if !is_timely => Cell::Blank,
                _ => self.figure(field, Some(subject), sum, so_far),
            }
        });
        layout.labels.iter().map(|field| field.label(subject)).chain(figures).collect::<Vec<_>>().into()
    }

    fn summed(&self, caption: String, sum: &Measure, is_other: bool) -> Row {
        let layout = &self.request.layout;
        let figures = layout.figures().map(|field| match field {
            Field::Cumulative | Field::TimeError | Field::OwnCost if !is_other => Cell::Blank,
            _ => self.figure(field, None, sum, self.yardsticks.total),
        });
        field::caption(layout.labels, caption).chain(figures).collect::<Vec<_>>().into()
    }

    /// People get rows for the time beside the ops. Programs, which sum the rows' counts, get it as a field.
    fn add_time_only(&mut self, table: &mut Table, total: &mut Measure) {
        let mut for_programs = Vec::new();
        for (subject, sum) in groups::time_only(&self.priced) {
            if self.yardsticks.options.for_people() {
                let row = self.groups.entry(RowKey { file: Some(groups::RUNTIME_FILE), ..subject });
                self.shown.push(row.index());
                row.or_default().add_rest(&sum);
                *total += &sum;
            } else {
                let figures = [Field::TimeShare, Field::TimeError, Field::Samples, Field::TimeNs]
                    .map(|field| (field, self.figure(field, None, &sum, Amount::ZERO)));
                let cells = [(Field::Name, Field::Name.label(&subject))].into_iter().chain(figures);
                for_programs.push(
                    cells.map(|(field, cell)| (field.column().key.into_owned(), cell.to_value())).collect(),
                );
            }
        }
        table.fields.extend(
            (!for_programs.is_empty()).then(|| ("time_rows".into(), serde_json::Value::Array(for_programs))),
        );
    }

    fn inner(&self, subject: &RowKey<'a>, group: &Group) -> Vec<Table> {
        let Request { view, by, .. } = self.request;
        let priced = &*self.priced;
        let opens = matches!(view, View::Classes | View::Lines | View::Specialization | View::Sites)
            || (view, by) == (View::Ops, Grouping::Family);
        match subject.trace.filter(|_| view == View::Traces) {
            _ if !self.yardsticks.options.medium.nests => Vec::new(),
            Some((_, trace)) => {
                let mut steps = BTreeMap::<(u32, OpId), Box<Measure>>::new();
                group.add_parts(priced, &mut steps, |steps, op, part| {
                    steps
                        .entry((if let Part::StepOfTrace(index) = part { index } else { 0 }, op))
                        .or_default()
                });
                let uops = steps.iter().filter_map(|(&(index, op), sum)| {
                    let place = priced.recording.traces[trace].steps[index as usize].place;
                    let name = op_subject(priced.op(op)?, by).name;
                    Some((RowKey { name, offset: Some(index), ..RowKey::at(place, priced) }, &**sum))
                });
                let mut exits: Vec<_> = uops.clone().filter(|(_, sum)| sum.exits > 0).collect();
                exits.sort_by_key(|(_, sum)| Reverse(sum.exits));
                vec![
                    self.listing("exits", "Exits", &view::EXITS, exits),
                    self.listing("uops", "Uops", &view::UOPS, uops),
                ]
            }
            None if opens && (subject.kind != RowKind::Activity || !self.yardsticks.options.for_people()) => {
                let sums = group.by_op(priced);
                let parts = sums
                    .iter()
                    .filter_map(|(op, sum)| Some((op_subject(priced.op(*op)?, Grouping::Op), sum)));
                let mut parts: Vec<_> = parts.collect();
                parts.sort_by_key(|(_, sum)| Reverse((sum.cost, sum.count())));
                vec![self.listing("ops", "Ops", &view::PARTS, parts)]
            }
            None => Vec::new(),
        }
    }

    fn listing<'m>(
        &self,
        view: &str,
        title: &str,
        layout: &Layout,
        rows: impl IntoIterator<Item = (RowKey<'a>, &'m Measure)>,
    ) -> Table {
        let mut table = Table {
            view: view.into(),
            headings: vec![title.into()],
            columns: self.columns(layout),
            rows: rows
                .into_iter()
                .map(|(subject, sum)| self.row(layout, &subject, sum, Amount::ZERO))
                .collect(),
            ..Table::default()
        };
        table.hide_empty_columns();
        table
    }
}
