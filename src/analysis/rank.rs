//! Rows into a table: sorted, cut off, and totalled.

use super::breakdown::{self, Entry, Part, RowKind};
use super::field::{self, Context, Field};
use super::measure::Measure;
use super::plan::Plan;
use super::side::Side;
use super::view::{self, Layout, name_of};
use super::{Amount, Basis, Grouping, Options, SortKey, View};
use crate::render::{Audience, Cell, Column, Format, Row, Table, grouped};
use std::cmp::Reverse;
use std::collections::HashMap;

/// Splits sorted `rows` into those to show and the rest. `--keep` looks at a row's `names`.
pub fn cut<'n, T: Copy, Names: IntoIterator<Item = &'n str>>(
    rows: Vec<T>,
    top: usize,
    options: &Options,
    names: impl Fn(T) -> Names,
) -> (Vec<T>, Vec<T>) {
    let is_kept = |row| options.keep.iter().any(|keep| names(row).into_iter().any(|name| keep.matches(name)));
    let mut place = 0..;
    rows.into_iter().partition(|&row| place.next() < Some(top) || is_kept(row))
}

pub fn rest_caption(name: &str, rows: usize, options: &Options) -> String {
    if options.for_people() { format!("{name} ({})", grouped(rows as u64)) } else { name.into() }
}

/// A table with no columns yet.
pub fn titled(plan: &Plan, runtime: &str, options: &Options) -> Table {
    let is_alone = plan.title() == "Ops" && options.format != Format::Html;
    let headings = [runtime, plan.title()].into_iter().take(if is_alone { 1 } else { 2 });
    Table {
        view: name_of(&plan.view),
        runtime: Some(runtime.into()),
        headings: headings.map(String::from).collect(),
        ..Table::default()
    }
}

/// The table of one view of `side`.
pub fn table<'a>(side: &Side<'a>, plan: &Plan, options: &'a Options) -> Table {
    let opens = options.nests()
        && match plan.view {
            View::Classes | View::Lines | View::Specialization | View::Sites => true,
            View::Ops => plan.by == Grouping::Family,
            _ => false,
        };
    let mut entries = breakdown::entries(side, plan, &options.classes, opens);
    entries.retain(|entry| plan.lists(&entry.measure));
    if plan.view == View::Lines && options.format != Format::Callgrind {
        entries = breakdown::one_per_line(entries);
    }
    let traces = if plan.view == View::Traces { breakdown::traces(side) } else { Vec::new() };
    let mut total: Measure = entries.iter().map(|entry| &entry.measure).sum();
    let lead = plan.layout.lead();
    let mut firsts = HashMap::new();
    if plan.view == View::Pairs {
        entries
            .iter()
            .for_each(|entry| *firsts.entry(entry.subject.name).or_default() += entry.measure.count);
    }
    let context = Context {
        side,
        lead: (lead, total.get(lead).unwrap_or_default()),
        largest: entries.iter().filter_map(|entry| entry.measure.get(lead)).max().unwrap_or_default(),
        all_time: side.all_time(),
        traces: &traces,
        firsts,
        options,
    };
    let maker = Maker { context, plan };
    let (shown, rest) = cut(sorted(&entries, plan), plan.top, options, |entry| entry.subject.names());

    let mut table = Table { columns: maker.columns(&plan.layout), ..titled(plan, &side.label, options) };
    let mut so_far = Amount::ZERO;
    for entry in shown {
        so_far += entry.measure.get(lead).unwrap_or_default();
        let inner = maker.inner(entry, opens);
        table.rows.push(Row { inner, ..maker.row(&plan.layout, entry, so_far) });
    }
    if matches!(plan.view, View::Ops | View::Classes) {
        maker.add_time_only(&mut table, &mut total);
    }
    if !rest.is_empty() {
        let other = rest.iter().map(|entry| &entry.measure).sum();
        table.other = Some(maker.summed(rest_caption("Other", rest.len(), options), &other, true));
    }
    if !entries.is_empty() {
        table.total = Some(maker.summed("Total".into(), &total, false));
    }
    field::hide_empty_columns(&mut table);
    table
}

fn sorted<'r, 'a>(entries: &'r [Entry<'a>], plan: &Plan) -> Vec<&'r Entry<'a>> {
    let mut sorted: Vec<_> = entries.iter().collect();
    let ties = plan.layout.compared[1];
    match plan.sort {
        SortKey::Name => sorted.sort_by_key(|entry| entry.subject),
        key => sorted.sort_by_cached_key(|entry| Reverse((entry.measure.get(key), entry.measure.get(ties)))),
    }
    sorted
}

struct Maker<'s, 'a> {
    context: Context<'s, 'a>,
    plan: &'s Plan,
}

impl<'a> Maker<'_, 'a> {
    fn columns(&self, layout: &Layout) -> Vec<Column> {
        let fields = layout.labels.iter().chain(layout.brief).chain(layout.more);
        let column = |&field: &Field| match self.is_for_people(field, layout) {
            true if self.plan.can_spare(field, layout.labels) => field.column().spare(),
            true => field.column(),
            false => field.column().only_for(Audience::Programs),
        };
        fields.map(column).collect()
    }

    fn is_for_people(&self, field: Field, layout: &Layout) -> bool {
        let side = self.context.side;
        let is_page = self.context.options.format == Format::Html;
        let costs_are_sizes =
            side.basis() == Some(Basis::Size) && side.model.extra.is_empty() && !side.model.charge_routines;
        match (field, self.plan.sort) {
            (Field::Tier, _) => is_page && side.total.in_jit > 0,
            (Field::RowKind, _) => false,
            (Field::Package, _) => is_page || self.plan.by == Grouping::Package,
            (Field::Step, _) => is_page,
            (Field::UnitCost, _) => !costs_are_sizes && side.basis() != Some(Basis::Count),
            (Field::InJit | Field::Exits, _) if side.total.in_jit == 0 => false,
            (Field::Unspecialized, _) if side.total.unspecialized + side.total.specialized == 0 => false,
            (Field::DataSize, _) => is_page || side.total.in_jit == side.total.count,
            (Field::Samples | Field::NsError, _) if self.plan.view != View::Time => false,
            (Field::Size, SortKey::Size)
            | (Field::Count, SortKey::Count)
            | (Field::Misses, SortKey::Misses)
            | (Field::Unspecialized, SortKey::Unspecialized)
            | (Field::Exits, SortKey::Exits)
            | (Field::NsEach, SortKey::Time) => true,
            _ => is_page || !layout.more.contains(&field),
        }
    }

    fn row(&self, layout: &Layout, entry: &Entry, so_far: Amount) -> Row {
        let Entry { subject, measure, .. } = entry;
        let figures = layout.brief.iter().chain(layout.more).map(|&field| {
            let is_timely = Layout::is_time(field) || (field == Field::Bar && self.plan.view == View::Time);
            match subject.kind {
                RowKind::TimeOnly if !is_timely => Cell::Blank,
                _ => field.figure(Some(subject), measure, so_far, &self.context),
            }
        });
        layout.labels.iter().map(|field| field.label(subject)).chain(figures).collect::<Vec<_>>().into()
    }

    fn summed(&self, caption: String, measure: &Measure, is_other: bool) -> Row {
        let layout = &self.plan.layout;
        let figures = layout.brief.iter().chain(layout.more).map(|&field| match field {
            Field::Cumulative | Field::TimeError if !is_other => Cell::Blank,
            _ => field.figure(None, measure, self.context.lead.1, &self.context),
        });
        field::caption(layout.labels, caption).chain(figures).collect::<Vec<_>>().into()
    }

    /// People get rows for the time beside the ops. Programs, which sum the rows' counts, get it as a field.
    fn add_time_only(&self, table: &mut Table, total: &mut Measure) {
        for entry in breakdown::time_only(self.context.side) {
            if self.context.options.for_people() {
                table.rows.push(self.row(&self.plan.layout, &entry, Amount::ZERO));
                *total += &entry.measure;
            } else if let Some(rows) =
                table.fields.entry("time_rows").or_insert([(); 0].into()).as_array_mut()
            {
                let figure = |field: Field| field.figure(None, &entry.measure, Amount::ZERO, &self.context);
                rows.push(serde_json::json!({
                    "name": entry.subject.name,
                    "time_share": figure(Field::TimeShare),
                    "time_share_error": figure(Field::TimeError),
                    "samples": entry.measure.samples as u64,
                    "time_ns": entry.measure.ns.map(|ns| ns as u64),
                }));
            }
        }
    }

    fn inner(&self, entry: &Entry<'a>, opens: bool) -> Vec<Table> {
        let trace = entry.subject.trace.and_then(|number| Some((number, *self.context.traces.get(number)?)));
        match trace {
            Some((number, trace)) if self.context.options.nests() => {
                let uops = breakdown::uops(self.context.side, number, trace, self.plan.by);
                let mut exits: Vec<_> = uops.iter().filter(|uop| uop.measure.exits > 0).collect();
                exits.sort_by_key(|exit| Reverse(exit.measure.exits));
                vec![
                    self.listing("exits", "Exits", &view::EXITS, exits),
                    self.listing("uops", "Uops", &view::UOPS, &uops),
                ]
            }
            _ if opens => vec![self.parts(entry)],
            _ => Vec::new(),
        }
    }

    fn parts(&self, entry: &Entry<'a>) -> Table {
        let mut parts: Vec<_> = entry.parts.iter().map(Part::entry).collect();
        parts.sort_by_key(|part| Reverse((part.measure.cost, part.measure.count)));
        self.listing("ops", "Ops", &view::PARTS, &parts)
    }

    fn listing<'e>(
        &self,
        view: &str,
        title: &str,
        layout: &Layout,
        entries: impl IntoIterator<Item = &'e Entry<'e>>,
    ) -> Table {
        let mut table = Table {
            view: view.into(),
            headings: vec![title.into()],
            columns: self.columns(layout),
            rows: entries.into_iter().map(|entry| self.row(layout, entry, Amount::ZERO)).collect(),
            ..Table::default()
        };
        field::hide_empty_columns(&mut table);
        table
    }
}
