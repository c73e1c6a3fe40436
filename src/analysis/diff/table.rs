//! The table of changes in one view.

use super::SIDES;
use super::pairing::Pair;
use crate::analysis::breakdown::{self, Entry, Part, RowKind, Subject};
use crate::analysis::field::{self, Field, rounded_for};
use crate::analysis::measure::Measure;
use crate::analysis::notes::{counted, whole};
use crate::analysis::plan::Plan;
use crate::analysis::view::name_of;
use crate::analysis::{Amount, Grouping, Options, SortKey, View, rank};
use crate::render::{Audience, Cell, Column, Format, Kind, Row, Table};
use indexmap::IndexMap;
use std::cmp::Reverse;

/// One row of the base and the head together.
#[derive(Clone, Default)]
struct Change<'a> {
    subject: Subject<'a>,
    sides: [Measure; 2],
    /// The one side that has the row.
    only_in: Option<usize>,
    /// The part of the change in cost that is there because each execution costs more, or less.
    from_unit_cost: Amount,
    parts: [Vec<Part<'a>>; 2],
}

impl<'a> Change<'a> {
    fn new(subject: Subject<'a>, entries: [Option<Entry<'a>>; 2]) -> Self {
        let only_in = entries.iter().position(Option::is_none).map(|absent| 1 - absent);
        let [base, head] = entries.map(Option::unwrap_or_default);
        let mut sides = [base.measure, head.measure];
        if let Some(present) = only_in {
            sides[1 - present] = sides[present].emptied();
        }
        let mut from_unit_cost = Amount::ZERO;
        for new in &head.parts {
            let old =
                base.parts.iter().find(|old| old.name == new.name && old.tier == new.tier && old.count > 0);
            if let Some((old, (before, now))) = old.and_then(|old| Some((old, old.cost.zip(new.cost)?))) {
                from_unit_cost += now - before.scaled(new.count, old.count);
            }
        }
        Self { subject, sides, only_in, from_unit_cost, parts: [base.parts, head.parts] }
    }

    fn sum<'c>(changes: impl IntoIterator<Item = &'c Self>) -> Self
    where
        'a: 'c,
    {
        let mut sum = Self::default();
        for change in changes {
            sum.sides.iter_mut().zip(&change.sides).for_each(|(sum, side)| *sum += side);
            sum.from_unit_cost += change.from_unit_cost;
        }
        sum
    }

    fn delta(&self, key: SortKey) -> Option<Amount> {
        Some(self.sides[1].get(key)? - self.sides[0].get(key)?)
    }

    fn relative(&self, key: SortKey) -> Option<f64> {
        self.delta(key)?.share_of(self.sides[0].get(key)?)
    }

    /// The changes of the ops that it is made of.
    fn of_parts(&self) -> Vec<Self> {
        join(self.parts.each_ref().map(|parts| parts.iter().map(Part::entry).collect()))
    }
}

fn join<'a>(sides: [Vec<Entry<'a>>; 2]) -> Vec<Change<'a>> {
    let mut rows = IndexMap::<Subject, [Option<Entry>; 2]>::with_capacity(sides[0].len());
    for (index, entries) in sides.into_iter().enumerate() {
        for entry in entries {
            match &mut rows.entry(entry.subject).or_default()[index] {
                Some(known) => known.absorb(&entry),
                vacant => *vacant = Some(entry),
            }
        }
    }
    rows.into_iter().map(|(subject, entries)| Change::new(subject, entries)).collect()
}

/// `in_head` names a place in the base's source as the head does.
pub fn table<'a>(
    pair: &Pair<'a>,
    plan: &Plan,
    options: &'a Options,
    in_head: &dyn Fn(Subject<'a>) -> Subject<'a>,
) -> Table {
    let mut sides = pair.sides.each_ref().map(|side| breakdown::entries(side, plan, &options.classes, true));
    // Offsets and the numbers of traces mean nothing on the other side.
    for entry in sides.iter_mut().flatten() {
        entry.subject = Subject { trace: None, offset: None, ..entry.subject };
    }
    for entry in sides[0].iter_mut().filter(|entry| entry.subject.file.is_some()) {
        entry.subject = in_head(entry.subject);
    }
    let mut changes = join(sides);
    changes.retain(|change| change.sides.iter().any(|side| plan.lists(side)));
    let total = Change::sum(&changes);
    let lead = plan.layout.lead();
    let has_no_costs = pair.sides.iter().all(|side| side.has_no_costs());
    let maker = Maker {
        plan,
        options,
        labels: plan
            .layout
            .labels
            .iter()
            .copied()
            .filter(|f| ![Field::Trace, Field::Step, Field::Offset].contains(f))
            .collect(),
        base_total: total.sides[0].get(lead).unwrap_or_default(),
        largest: changes
            .iter()
            .filter_map(|change| change.delta(lead))
            .map(Amount::abs)
            .max()
            .unwrap_or_default(),
        has_no_costs,
        splits: changes.iter().any(|change| change.from_unit_cost != Amount::ZERO),
    };
    let (shown, rest) = maker.rank(&changes, plan.top);
    let mut table = Table { columns: maker.columns(), ..rank::titled(plan, &pair.label, options) };
    table.rows =
        shown.iter().map(|change| Row { inner: maker.inner(change), ..maker.row(change, None) }).collect();
    if !rest.is_empty() && !shown.is_empty() {
        let is_same = options.for_people() && !rest.iter().any(|change| maker.has_changed(change));
        let caption = rank::rest_caption(if is_same { "Unchanged" } else { "Other" }, rest.len(), options);
        table.other = Some(maker.row(&Change::sum(rest), Some(caption)));
    }
    if !changes.is_empty() {
        table.total = Some(maker.row(&total, Some("Total".into())));
        table.notes.extend(maker.about(&changes, &total, shown.is_empty()));
    }
    for (side, name) in pair.sides.iter().zip(SIDES) {
        table.fields.insert(format!("{name}_runtime"), side.label.as_str().into());
    }
    field::hide_empty_columns(&mut table);
    if shown.is_empty() && !changes.is_empty() && matches!(options.format, Format::Table | Format::Markdown) {
        // The notes say that nothing changed, and give the total.
        (table.columns, table.total) = (Vec::new(), None);
    }
    table
}

#[derive(Clone)]
struct Maker<'s> {
    plan: &'s Plan,
    options: &'s Options,
    labels: Vec<Field>,
    /// The base's total of the view's first figure.
    base_total: Amount,
    largest: Amount,
    has_no_costs: bool,
    /// Whether any unit cost changed.
    splits: bool,
}

impl Maker<'_> {
    fn figures(&self) -> impl Iterator<Item = SortKey> {
        // The first figure comes last, next to its split and its bar.
        let compared = self.plan.layout.compared;
        compared[1..].iter().chain(&compared[..1]).copied()
    }

    fn has_changed(&self, change: &Change) -> bool {
        self.figures().any(|key| change.delta(key).is_some_and(|delta| delta != Amount::ZERO))
    }

    /// The largest change first. People are not shown the rows that stayed the same.
    fn rank<'c, 'a>(
        &self,
        changes: &'c [Change<'a>],
        top: usize,
    ) -> (Vec<&'c Change<'a>>, Vec<&'c Change<'a>>) {
        let mut sorted: Vec<_> = changes.iter().collect();
        let size = |change: &Change, key| change.delta(key).map(Amount::abs);
        let (key, ties) = (self.plan.sort, self.plan.layout.compared[1]);
        if key == SortKey::Name {
            sorted.sort_by_key(|change| change.subject);
        } else {
            sorted.sort_by_cached_key(|change| Reverse((size(change, key), size(change, ties))));
        }
        let mut top = top;
        if self.options.for_people() {
            sorted.sort_by_cached_key(|change| !self.has_changed(change));
            top = top.min(sorted.partition_point(|change| self.has_changed(change)));
        }
        rank::cut(sorted, top, self.options, |change| change.subject.names())
    }

    fn columns(&self) -> Vec<Column> {
        let is_page = self.options.format == Format::Html;
        let seen_if = |is_seen: bool, column: Column| {
            if is_seen { column } else { column.only_for(Audience::Programs) }
        };
        let spare_if = |is_spare: bool, column: Column| if is_spare { column.spare() } else { column };
        let label = |&field: &Field| {
            let is_minor = matches!(field, Field::Tier | Field::RowKind | Field::Package);
            // Functions that share a line have a row each.
            let is_spare = self.plan.view != View::Lines && self.plan.can_spare(field, &self.labels);
            let column = spare_if(is_spare, field.column());
            seen_if(!is_minor || self.labels.len() == 1, column)
        };
        let mut columns: Vec<_> = self.labels.iter().map(label).collect();
        columns.push(Column::new("only_in", "Only in", Kind::Text));
        let lead = self.plan.layout.lead();
        for figure in self.figures() {
            let name = name_of(&figure);
            let key = if figure == SortKey::Time { "time_ns" } else { &name };
            let title = if figure == SortKey::Time { "ns" } else { &name };
            let is_main = [lead, self.plan.layout.compared[1], self.plan.sort].contains(&figure);
            let has_sides = is_page && figure == lead;
            let is_spare =
                figure == SortKey::Count && ![lead, self.plan.sort].contains(&figure) && !self.has_no_costs;
            let column =
                |key: String, title: String, kind| spare_if(is_spare, Column::new(&key, &title, kind));
            columns.extend([
                seen_if(has_sides, column(format!("base_{key}"), format!("Base {title}"), Kind::Number)),
                seen_if(has_sides, column(format!("head_{key}"), format!("Head {title}"), Kind::Number)),
                seen_if(
                    is_main || is_page,
                    column(format!("{key}_delta"), format!("Δ {title}"), Kind::Delta),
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

    fn row(&self, change: &Change, caption: Option<String>) -> Row {
        let is_summed = caption.is_some();
        let mut cells: Vec<_> = match caption {
            Some(caption) => field::caption(&self.labels, caption).collect(),
            None => self.labels.iter().map(|field| field.label(&change.subject)).collect(),
        };
        cells.push(change.only_in.map_or(Cell::Blank, |side| SIDES[side].into()));
        let number = |amount: Option<Amount>| {
            amount.map(|amount| rounded_for(self.options.for_people(), amount)).into()
        };
        for key in self.figures() {
            let [base, head] = change.sides.map(|side| side.get(key));
            match key {
                SortKey::Cost if self.has_no_costs => cells.extend(vec![Cell::Missing; 4]),
                SortKey::Count if change.subject.kind == RowKind::TimeOnly => {
                    cells.extend(vec![Cell::Blank; 4])
                }
                _ => cells.extend([
                    number(base),
                    number(head),
                    number(change.delta(key)),
                    change.relative(key).into(),
                ]),
            }
        }
        let cost = change.delta(SortKey::Cost).filter(|_| !self.has_no_costs);
        let lead = change.delta(self.plan.layout.lead());
        let bar = lead.and_then(|delta| delta.share_of(self.largest)).filter(|_| !is_summed);
        cells.extend([
            number(cost.map(|delta| delta - change.from_unit_cost)),
            number(cost.map(|_| change.from_unit_cost)),
            lead.and_then(|delta| delta.share_of(self.base_total)).into(),
            bar.map_or(Cell::Blank, Cell::from),
        ]);
        cells.into()
    }

    /// On a page, a row that sums several ops opens to their changes.
    fn inner(&self, change: &Change) -> Vec<Table> {
        let is_one_op = matches!(self.plan.view, View::Ops | View::Time) && self.plan.by != Grouping::Family;
        let has_ops = !is_one_op && !matches!(self.plan.view, View::Pairs | View::Exits);
        if self.options.format != Format::Html || !has_ops {
            return Vec::new();
        }
        let plan = Plan::new(View::Ops, self.options);
        let maker = Maker { plan: &plan, labels: plan.layout.labels.into(), ..self.clone() };
        let parts = change.of_parts();
        let (shown, _) = maker.rank(&parts, usize::MAX);
        let mut columns = maker.columns();
        // The last two, the share and the bar, are relative to the outer table.
        columns.truncate(columns.len() - 2);
        let rows = shown
            .into_iter()
            .map(|part| maker.row(part, None).cells[..columns.len()].to_vec().into())
            .collect();
        let mut table =
            Table { view: "ops".into(), headings: vec!["Ops".into()], columns, rows, ..Table::default() };
        field::hide_empty_columns(&mut table);
        vec![table]
    }

    fn about(&self, changes: &[Change], total: &Change, is_same: bool) -> Vec<String> {
        let lead = if self.has_no_costs { self.plan.layout.compared[1] } else { self.plan.layout.lead() };
        let unit = if lead == SortKey::Time { " ns" } else { "" };
        let figure =
            |change: &Change, side: usize| change.sides[side].get(lead).map(|sum| whole(sum.floor()) + unit);
        let mut notes = Vec::from_iter(is_same.then(|| "Nothing changed.".into()));
        if let Some((base, head)) = figure(total, 0).zip(figure(total, 1)) {
            let ratio =
                total.relative(lead).map(|change| format!(" (×{:.4})", 1.0 + change)).unwrap_or_default();
            notes.push(format!("Total {}: {base} → {head}{ratio}.", name_of(&lead)));
        }
        for (side, name) in SIDES.iter().enumerate() {
            let alone: Vec<_> = changes.iter().filter(|change| change.only_in == Some(side)).collect();
            if let Some(sum) = figure(&Change::sum(alone.iter().copied()), side).filter(|_| !alone.is_empty())
            {
                let rows = counted(alone.len() as u128, "row");
                notes.push(format!("Only in the {name}: {rows}, {} {sum}.", name_of(&lead)));
            }
        }
        if lead == SortKey::Cost && !self.splits && !is_same {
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
