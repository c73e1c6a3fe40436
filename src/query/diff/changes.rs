//! The table of changes in one view.

use super::pairing::Counterparts;
use crate::profile::{Id, OpId};
use crate::query::amount::Amount;
use crate::query::compare::{Change, SIDES, join};
use crate::query::field::{self, Field, rounded_for};
use crate::query::group::{Group, RowKey, RowKind};
use crate::query::groups::{Grouper, op_subject};
use crate::query::measure::{CountAndCost, Measure};
use crate::query::options::{Grouping, Options, SortKey, View};
use crate::query::request::{Request, cut, rest_caption};
use crate::query::words::{counted, name_of, whole};
use crate::report::{Audience, Cell, Column, Kind, Meaning, Row, Stream, Table};
use std::cmp::Reverse;
use std::rc::Rc;

/// The figures of one row of the base and the head together.
#[derive(Clone, Copy, Default)]
struct Both {
    sides: [Measure; 2],
    /// The one side that has the row.
    only_in: Option<usize>,
    /// The part of the change in cost that is there because each execution costs more, or less.
    from_unit_cost: Amount,
}

impl Both {
    fn new(sides: [Option<Measure>; 2]) -> Self {
        let only_in = sides.iter().position(Option::is_none).map(|absent| 1 - absent);
        let lacking = || sides.iter().flatten().next().map(Measure::emptied).unwrap_or_default();
        Self { sides: sides.map(|side| side.unwrap_or_else(lacking)), only_in, from_unit_cost: Amount::ZERO }
    }

    fn add(&mut self, other: &Self) {
        self.sides.iter_mut().zip(&other.sides).for_each(|(sum, side)| *sum += side);
        self.from_unit_cost += other.from_unit_cost;
    }

    fn change(&self, key: SortKey) -> Change {
        Change { base: self.sides[0].get(key), head: self.sides[1].get(key) }
    }
}

/// How much more an op's executions in the head cost than they would have in the base.
fn from_unit_cost((base_count, base): CountAndCost, (head_count, head): CountAndCost) -> Amount {
    let costs = base.zip(head).filter(|_| base_count > 0);
    costs.map_or(Amount::ZERO, |(before, now)| now - before.scaled(head_count, base_count))
}

/// The table, and if it has rows whether one has a figure to be sorted by. `in_head` names a place in the
/// base's source as the head does.
pub fn table<'a>(
    pair: &Rc<Counterparts<'a>>,
    request: Request,
    options: &'a Options,
    in_head: &dyn Fn(RowKey<'a>) -> RowKey<'a>,
) -> (Table<Stream<'a>>, Option<bool>) {
    let Request { view, by, sort, layout, .. } = request;
    let sides = [0, 1].map(|side| {
        let grouper = Grouper { priced: &pair.sides[side], by, is_compared: true, classes: &options.classes };
        let groups = std::iter::once_with(move || grouper.groups(view)).flatten();
        groups.map(move |(subject, group)| {
            let subject = RowKey { trace: None, offset: None, ..subject };
            match subject.file {
                // A library lies elsewhere in another environment.
                Some(library) if view == View::Native => {
                    (RowKey { file: library.rsplit('/').next(), ..subject }, group)
                }
                Some(_) if side == 0 => (in_head(subject), group),
                _ => (subject, group),
            }
        })
    });
    let mut rows = join(sides, Group::absorb);
    let mut changes = Changes::new(pair, request, options);
    let (lead, mut order) = (layout.lead(), Vec::new());
    let (mut total, mut alone) = (Both::default(), [(0, Measure::default()); 2]);
    for (index, (_, groups)) in rows.iter().enumerate() {
        let Some(both) = changes.listed(groups) else { continue };
        total.add(&both);
        if let Some(side) = both.only_in {
            alone[side].0 += 1;
            alone[side].1 += &both.sides[side];
        }
        changes.largest = changes.largest.max(both.change(lead).size().unwrap_or_default());
        changes.splits |= both.from_unit_cost != Amount::ZERO;
        order.push((changes.rank(&both), index));
    }
    let is_sorted = order.first().map(|_| sort == SortKey::Name || total.change(sort).delta().is_some());
    match sort {
        SortKey::Name => order.sort_unstable_by_key(|(rank, index)| (rank.is_hidden, rows.keys()[*index])),
        _ => order.sort_unstable(),
    }
    let top = request.top.min(order.partition_point(|(rank, _)| !rank.is_hidden));
    let order: Vec<_> = order.into_iter().map(|(rank, index)| (rank.is_hidden, index)).collect();
    let (shown, rest) = cut(order, top, options, |(_, index)| rows.keys()[*index].names());
    if view == View::Regions {
        total.sides = pair.sides.each_ref().map(|side| side.total);
    }
    changes.base_total = total.sides[0].get(lead).unwrap_or_default();

    let mut table = Table { columns: changes.columns(), ..request.table(&pair.label, options) };
    if !rest.is_empty() && !shown.is_empty() {
        let mut other = Both::default();
        rest.iter().filter_map(|(_, index)| changes.unsplit(&rows[*index])).for_each(|both| other.add(&both));
        let splits = shown.iter().map(|(_, index)| changes.split(&rows[*index]));
        other.from_unit_cost = splits.fold(total.from_unit_cost, |rest, split| rest - split);
        let name = if rest.iter().all(|(is_hidden, _)| *is_hidden) { "Unchanged" } else { "Other" };
        table.other = Some(changes.row(&other, Heading::Sum(rest_caption(name, rest.len(), options))));
    }
    if is_sorted.is_some() {
        table.total = Some(changes.row(&total, Heading::Sum("Total".into())));
        table.notes.extend(changes.about(&total, &alone, shown.is_empty()));
    }
    for (side, name) in pair.sides.iter().zip(SIDES) {
        table.fields.insert(format!("{name}_runtime"), side.label.as_str().into());
    }
    if shown.is_empty() && is_sorted.is_some() && options.medium.is_brief() {
        // The notes say that nothing changed, and give the total.
        (table.columns, table.total) = (Vec::new(), None);
    }
    let rows: Vec<_> =
        shown.into_iter().map(|(_, index)| (rows.keys()[index], std::mem::take(&mut rows[index]))).collect();
    let mut table = table.with_rows(Stream::new(rows.len(), move |index, opened| {
        let (subject, groups) = &rows[index];
        let row = changes.row(&changes.listed(groups).unwrap_or_default(), Heading::Of(subject));
        Row { inner: if opened { changes.inner(groups) } else { Vec::new() }, ..row }
    }));
    if options.for_people() {
        table.hide_empty_columns();
    }
    (table, is_sorted)
}

enum Heading<'s> {
    Of(&'s RowKey<'s>),
    Sum(String),
}

/// A row's place: the largest change first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Rank {
    /// People are not shown the rows that stayed the same.
    is_hidden: bool,
    sizes: Reverse<[(i64, u64); 2]>,
}

/// All that the rows of a table are made from.
#[derive(Clone)]
struct Changes<'a> {
    pair: Rc<Counterparts<'a>>,
    request: Request,
    options: &'a Options,
    labels: Vec<Field>,
    /// The view's first figure comes last, next to its split and its bar.
    figures: Vec<SortKey>,
    /// For each op of the head, the base's of that name.
    base_ops: Rc<[Option<OpId>]>,
    /// The base's total of the view's first figure.
    base_total: Amount,
    largest: Amount,
    has_no_costs: bool,
    /// Whether any unit cost changed.
    splits: bool,
}

impl<'a> Changes<'a> {
    fn new(pair: &Rc<Counterparts<'a>>, request: Request, options: &'a Options) -> Self {
        let [base, head] = &pair.sides;
        let by_name: hashbrown::HashMap<_, _> = base
            .ops()
            .filter_map(|(id, ..)| base.op(id))
            .map(|op| ((op.tier, op.name()), op.rolled_up))
            .collect();
        let base_op = |(id, _)| by_name.get(&head.op(id).map(|op| (op.tier, op.name()))?).copied();
        let compared = request.layout.compared;
        let mut figures = compared[1..].to_vec();
        let of_calls =
            request.layout.brief.iter().filter(|field| matches!(field, Field::Inclusive | Field::Calls));
        let machine = request.layout.machine.iter().chain(of_calls).filter_map(|field| field.sort_key());
        for key in
            machine.chain([request.sort]).filter(|key| *key != SortKey::Name && !compared.contains(key))
        {
            figures.extend((!figures.contains(&key)).then_some(key));
        }
        figures.push(compared[0]);
        let is_shared = |field: &Field| ![Field::Trace, Field::Step, Field::Offset].contains(field);
        Self {
            pair: pair.clone(),
            request,
            options,
            labels: request.layout.labels.iter().copied().filter(is_shared).collect(),
            figures,
            base_ops: head.recording.ops.iter().map(base_op).collect(),
            base_total: Amount::ZERO,
            largest: Amount::ZERO,
            has_no_costs: pair.sides.iter().all(|side| side.has_no_costs()),
            splits: false,
        }
    }

    /// Whether its rows are made of ops, so that a change in cost can be split.
    fn has_ops(&self) -> bool {
        !matches!(self.request.view, View::Regions | View::Activities | View::Native)
    }

    /// Whether rows lead to the head's source, where a deleted line's number is now another's.
    fn marks_deleted(&self) -> bool {
        self.options.medium.is_explorable() && self.labels.contains(&Field::Line)
    }

    /// A row's figures, if it has anything to say in this view.
    fn listed(&self, groups: &[Option<Group>; 2]) -> Option<Both> {
        let mut both = self.unsplit(groups)?;
        both.from_unit_cost = self.split(groups);
        Some(both)
    }

    fn unsplit(&self, groups: &[Option<Group>; 2]) -> Option<Both> {
        let measure =
            |side: usize| Some(self.request.measure(groups[side].as_ref()?, &self.pair.sides[side]));
        let both = Both::new([measure(0), measure(1)]);
        both.sides.iter().any(|side| self.request.lists(side)).then_some(both)
    }

    /// The part of a row's change in cost that is there because each execution of an op costs more, or less.
    fn split(&self, groups: &[Option<Group>; 2]) -> Amount {
        let ([Some(base), Some(head)], true) = (groups, self.has_ops()) else { return Amount::ZERO };
        let base = base.costs_by_op(&self.pair.sides[0]);
        head.costs_by_op(&self.pair.sides[1]).into_iter().fold(Amount::ZERO, |sum, (op, now)| {
            let before = base.iter().find(|(known, _)| Some(*known) == self.base_ops[op.index()]);
            sum + before.map_or(Amount::ZERO, |(_, before)| from_unit_cost(*before, now))
        })
    }

    fn rank(&self, both: &Both) -> Rank {
        let size = |key| both.change(key).size();
        let is_its_own =
            |key: &&SortKey| **key != SortKey::Inclusive || self.request.sort == SortKey::Inclusive;
        let is_hidden = self.options.for_people()
            && self.figures.iter().filter(is_its_own).all(|key| size(*key) <= Some(Amount::ZERO));
        Rank {
            is_hidden,
            sizes: Reverse([self.request.sort, self.request.layout.compared[1]].map(size).map(Amount::rank)),
        }
    }

    fn columns(&self) -> Vec<Column> {
        let Request { view, sort, layout, .. } = self.request;
        let has_room = self.options.medium.is_explorable();
        let seen_if = |is_seen: bool, column: Column| {
            if is_seen { column } else { column.only_for(Audience::Programs) }
        };
        let spare_if = |is_spare: bool, column: Column| if is_spare { column.spare() } else { column };
        let label = |&field: &Field| {
            let is_minor = matches!(field, Field::Tier | Field::RowKind | Field::Package);
            // Functions that share a line have a row each.
            let is_spare = view != View::Lines && self.request.can_spare(field, &self.labels);
            seen_if(!is_minor || self.labels.len() == 1, spare_if(is_spare, field.column()))
        };
        let mut columns: Vec<_> = self.labels.iter().map(label).collect();
        columns.push(Column::new("only_in", "Only in", Kind::Text));
        let deleted = Column::new("deleted", "Deleted", Kind::Text).only_for(Audience::Programs);
        columns.extend(self.marks_deleted().then(|| deleted.meaning(Meaning::Deleted)));
        let lead = layout.lead();
        for &figure in &self.figures {
            let name = name_of(&figure);
            let (key, title) = if figure == SortKey::Time { ("time_ns", "ns") } else { (&*name, &*name) };
            let is_main = [lead, layout.compared[1], sort].contains(&figure);
            let is_the_cost = figure == SortKey::Instructions && self.pair.sides[1].costs_instructions();
            let is_spare = ![lead, sort].contains(&figure)
                && !self.has_no_costs
                && matches!(figure, SortKey::Count | SortKey::Syscalls);
            let column =
                |key: String, title: String, kind| spare_if(is_spare, Column::new(&key, &title, kind));
            let meaning = match figure {
                SortKey::Cost => Some(Meaning::Cost),
                SortKey::Inclusive => Some(Meaning::Inclusive),
                SortKey::Count => Some(Meaning::Count),
                SortKey::Misses => Some(Meaning::Misses),
                _ => None,
            };
            let (has_sides, has_delta) = (has_room && figure == lead, is_main || (has_room && !is_the_cost));
            columns.extend([
                seen_if(has_sides, column(format!("base_{key}"), format!("Base {title}"), Kind::Number)),
                seen_if(has_sides, column(format!("head_{key}"), format!("Head {title}"), Kind::Number)),
                seen_if(
                    has_delta,
                    column(format!("{key}_delta"), format!("Δ {title}"), Kind::Delta).meaning(meaning),
                ),
                seen_if(is_main, column(format!("{key}_change"), "Change".into(), Kind::Change)),
            ]);
        }
        let splits = self.splits && lead == SortKey::Cost;
        columns.extend([
            seen_if(splits, Column::new("cost_from_count", "Ran more often", Kind::Delta)),
            seen_if(splits, Column::new("cost_from_unit_cost", "Each run costs more", Kind::Delta)),
            Column::new("share_of_total", "Of total", Kind::Change).spare(),
            Column::new("bar", "", Kind::Bar).only_for(Audience::People),
        ]);
        columns
    }

    fn row(&self, both: &Both, heading: Heading) -> Row {
        let (kind, mut cells): (_, Vec<_>) = match heading {
            Heading::Of(subject) => {
                (Some(subject.kind), self.labels.iter().map(|field| field.label(subject)).collect())
            }
            Heading::Sum(caption) => (None, field::caption(&self.labels, caption).collect()),
        };
        cells.push(both.only_in.map_or(Cell::Blank, |side| SIDES[side].into()));
        let deleted = if kind == Some(RowKind::Removed) { "deleted".into() } else { Cell::Blank };
        cells.extend(self.marks_deleted().then_some(deleted));
        let number = |amount| rounded_for(self.options.for_people(), amount);
        let has_no_ops =
            kind == Some(RowKind::TimeOnly) || (kind == Some(RowKind::Activity) && self.options.for_people());
        for &key in &self.figures {
            let change = both.change(key);
            cells.extend(match key {
                SortKey::Cost if self.has_no_costs => [const { Cell::Missing }; 4],
                SortKey::Inclusive if kind.is_none() => [const { Cell::Blank }; 4],
                SortKey::Count if has_no_ops => [const { Cell::Blank }; 4],
                _ => [
                    number(change.base),
                    number(change.head),
                    number(change.delta()),
                    change.relative().into(),
                ],
            });
        }
        let cost = both.change(SortKey::Cost).delta().filter(|_| !self.has_no_costs && self.has_ops());
        let split = |part| if has_no_ops { Cell::Blank } else { number(part) };
        let lead = both.change(self.request.layout.lead()).delta();
        cells.extend([
            split(cost.map(|delta| delta - both.from_unit_cost)),
            split(cost.and(Some(both.from_unit_cost))),
            lead.and_then(|delta| delta.share_of(self.base_total)).into(),
            lead.and_then(|delta| delta.share_of(self.largest))
                .filter(|_| kind.is_some())
                .map_or(Cell::Blank, Cell::from),
        ]);
        cells.into()
    }

    /// Where there is room, a row that sums several ops opens to their changes.
    fn inner(&self, groups: &[Option<Group>; 2]) -> Vec<Table> {
        let Request { view, by, .. } = self.request;
        let is_one_op = matches!(view, View::Ops | View::Time) && by != Grouping::Family;
        if !self.options.medium.is_explorable()
            || is_one_op
            || !self.has_ops()
            || matches!(view, View::Pairs | View::Exits)
        {
            return Vec::new();
        }
        let request = Request::new(View::Ops, self.options);
        let figures = vec![SortKey::Count, SortKey::Cost];
        let of_ops = Self { request, labels: request.layout.labels.into(), figures, ..self.clone() };
        let sides = [0, 1].map(|side| {
            let priced = &self.pair.sides[side];
            let sums = groups[side].iter().flat_map(|group| group.by_op(priced));
            sums.filter_map(|(op, sum)| Some((op_subject(priced.op(op)?, Grouping::Op), Box::new(sum))))
        });
        let mut columns = of_ops.columns();
        // The last two, the share and the bar, are relative to the outer table.
        columns.truncate(columns.len() - 2);
        let mut rows = Vec::new();
        for (subject, sides) in join(sides, |sum, more| **sum += &more) {
            let mut both = Both::new(sides.map(|side| side.map(|sum| *sum)));
            both.from_unit_cost =
                from_unit_cost(both.sides[0].count_and_cost(), both.sides[1].count_and_cost());
            let rank = Some(of_ops.rank(&both)).filter(|rank| !rank.is_hidden);
            rows.extend(rank.map(|rank| (rank, of_ops.row(&both, Heading::Of(&subject)))));
        }
        rows.sort_by(|a, b| a.0.cmp(&b.0));
        let rows = rows.into_iter().map(|(_, row)| row).collect();
        let mut table =
            Table { view: "ops".into(), headings: vec!["Ops".into()], columns, rows, ..Table::default() };
        table.hide_empty_columns();
        vec![table]
    }

    /// `alone` has the number and the sum of the rows that only each side has.
    fn about(&self, total: &Both, alone: &[(u128, Measure); 2], is_same: bool) -> Vec<String> {
        let lead = self.request.layout.compared[usize::from(self.has_no_costs)];
        let unit = if lead == SortKey::Time { " ns" } else { "" };
        let figure = |sum: &Measure| sum.get(lead).map(|sum| whole(sum.floor()) + unit);
        let mut notes = Vec::from_iter(is_same.then(|| "Nothing changed.".into()));
        if let Some((base, head)) = figure(&total.sides[0]).zip(figure(&total.sides[1])) {
            let ratio = total.change(lead).relative().map(|change| format!(" (×{:.4})", 1.0 + change));
            notes.push(format!("Total {}: {base} → {head}{}.", name_of(&lead), ratio.unwrap_or_default()));
        }
        for ((rows, sum), name) in alone.iter().zip(SIDES) {
            if let Some(sum) = figure(sum).filter(|_| *rows > 0) {
                notes.push(format!(
                    "Only in the {name}: {}, {} {sum}.",
                    counted(*rows, "row"),
                    name_of(&lead)
                ));
            }
        }
        if lead == SortKey::Cost && !self.splits && !is_same && self.has_ops() {
            notes.push("No op's unit cost changed: each ran more often, or less.".into());
        }
        if lead == SortKey::Time {
            notes.push(
                "Sampled time is noisy: `opcost report --view time` gives each side's uncertainty.".into(),
            );
        }
        notes
    }
}
