//! Which tables to make, and what goes in each.

use super::field::Field;
use super::group::Group;
use super::measure::Measure;
use super::options::{Grouping, Options, SortKey, View};
use super::priced::Priced;
use super::refusal::{Result, refuse};
use super::view::Layout;
use super::words::{list, name_of};
use crate::profile::{Breakdowns, Metric};
use crate::report::{Code, Table, Topic, grouped};
use clap::ValueEnum;

/// The breakdowns that a profile must be read with to answer `options`.
pub fn breakdowns(options: &Options) -> Result<Breakdowns> {
    let requests = Request::all(options)?;
    let has = |view| requests.iter().any(|request| request.view == view);
    let calls =
        [View::Functions, View::Lines, View::Calls].into_iter().any(has) || !options.scope.only.is_empty();
    let sites = calls || requests.iter().any(|request| request.view.is_by_site());
    Ok(Breakdowns { sites, pairs: has(View::Pairs), natives: has(View::Native), calls })
}

/// One table to make for each runtime.
#[derive(Clone, Copy)]
pub struct Request {
    pub view: View,
    pub by: Grouping,
    pub sort: SortKey,
    pub layout: Layout,
    /// How many rows to show.
    pub top: usize,
    /// Whether it only accompanies the view that was asked for.
    pub is_extra: bool,
}

impl Request {
    /// The tables that `options` ask for.
    pub fn all(options: &Options) -> Result<Vec<Self>> {
        let medium = options.medium;
        let view = match (options.view, options.by) {
            _ if medium.is_narrow() && options.function.is_some() => {
                return refuse("this format holds every function; leave out --function");
            }
            (None | Some(View::Calls), _) if options.function.is_some() => View::Calls,
            _ if options.function.is_some() => return refuse("--function goes with --view calls"),
            _ if medium.is_narrow() && (options.top > Some(0) || options.sort.is_some()) => {
                return refuse("this format holds every row, in its own order; leave out --top and --sort");
            }
            (None | Some(View::Calls), _) if medium.holds_stacks => View::Calls,
            _ if medium.holds_stacks => return refuse("this format has only the view `calls`"),
            (None | Some(View::Lines), _) if medium.annotates_code => View::Lines,
            (Some(view), _) if medium.annotates_code && view != View::Native => {
                return refuse("this format has only the views `lines` and `native`");
            }
            (None, _) if medium.is_explorable() => {
                let all = View::value_variants().iter().map(|&view| Self::new(view, options));
                return Ok(all.map(|one| Self { is_extra: one.view != View::Ops, ..one }).collect());
            }
            (None, Some(by)) if View::Functions.groupings().contains(&by) => View::Functions,
            (view, _) => view.unwrap_or(View::Ops),
        };
        if let Some(by) = options.by.filter(|by| !view.groupings().contains(by)) {
            let views = View::value_variants().iter().filter(|view| view.groupings().contains(&by));
            return refuse(format!(
                "--by {} goes with these views: {}",
                name_of(&by),
                list(views.map(name_of))
            ));
        }
        let main = Self::new(view, options);
        if let Some(sort) = options.sort.filter(|sort| *sort != main.sort) {
            let keys: Vec<_> = main.layout.sort_keys().map(|key| name_of(&key)).collect();
            let (view, sort) = (name_of(&view), name_of(&sort));
            return refuse(format!(
                "--view {view} cannot be sorted by {sort}; it can by {}",
                keys.join(", ")
            ));
        }
        let extras: &[_] = match view {
            _ if medium.is_one_grid => &[],
            View::Specialization if medium.for_programs => &[(View::Sites, SortKey::Misses)],
            View::Specialization => &[(View::Sites, SortKey::Misses), (View::Sites, SortKey::Unspecialized)],
            View::Traces => &[(View::Exits, SortKey::Exits)],
            _ => &[],
        };
        let top = if options.for_people() && options.top.is_none() { 10 } else { main.top };
        let extra = |&(view, sort)| Self { sort, top, is_extra: true, ..Self::new(view, options) };
        Ok([main].into_iter().chain(extras.iter().map(extra)).collect())
    }

    pub fn new(view: View, options: &Options) -> Self {
        let by = options.by.filter(|by| view.groupings().contains(by));
        let by = by.or(view.groupings().first().copied()).unwrap_or(Grouping::Op);
        let layout = view.layout(by);
        let sort = options.sort.filter(|sort| layout.sort_keys().any(|key| key == *sort));
        let top = options.top.or(options.medium.is_brief().then_some(20)).filter(|top| *top > 0);
        Self {
            view,
            by,
            sort: sort.unwrap_or(layout.lead()),
            layout,
            top: top.unwrap_or(usize::MAX),
            is_extra: false,
        }
    }

    /// The figures of a row. Where misses or system calls were recorded, a row with none has 0.
    pub fn measure(&self, group: &Group, priced: &Priced) -> Measure {
        let mut sum = group.measure(priced);
        if priced.total.metrics.has(Metric::Misses)
            && !matches!(self.view, View::Ops | View::Time | View::Pairs)
        {
            sum.add_figure(Metric::Misses, 0);
        }
        if matches!(self.view, View::Functions | View::Lines) && priced.has_inclusive_costs() {
            // A line's group has only what is beneath it, and a function's all of its inclusive cost.
            let cost = *sum.cost.get_or_insert_default();
            let beneath = sum.inclusive.filter(|_| self.view == View::Lines).unwrap_or_default();
            sum.inclusive = sum.inclusive.filter(|_| self.view == View::Functions).or(Some(cost + beneath));
        }
        let recorded = if self.view.is_by_site() {
            priced.recording.by_site.metrics()
        } else {
            priced.recording.metrics
        };
        if recorded.has(Metric::Syscalls) && !matches!(self.view, View::Native | View::Pairs) {
            sum.add_figure(Metric::Syscalls, 0);
        }
        sum
    }

    /// Whether a row has anything to say in this view.
    pub fn lists(&self, row: &Measure) -> bool {
        match (self.view, self.sort) {
            (View::Sites, SortKey::Unspecialized) => row.unspecialized > 0,
            (View::Sites, _) => row.unspecialized > 0 || row.exits > 0 || row[Metric::Misses] > 0,
            (View::Exits, _) => row.exits > 0,
            (View::Time, _) => row.metrics.has(Metric::Ns),
            _ => true,
        }
    }

    /// Whether a narrow terminal may leave `field` out of a table with these `labels`.
    pub fn can_spare(&self, field: Field, labels: &[Field]) -> bool {
        match field {
            // Where a row is a place in the source, its file and line say where.
            Field::Function => labels[0] != field,
            Field::TimeShare | Field::TimeError => {
                self.sort != SortKey::Time && !matches!(self.view, View::Time | View::Traces)
            }
            Field::InJit | Field::HitRate | Field::OfFirst | Field::CodeSize | Field::Length => true,
            Field::CalledShare | Field::SizeCost | Field::OwnCost => true,
            Field::Calls | Field::Inclusive => field.sort_key() != Some(self.sort),
            Field::Syscalls => self.sort != SortKey::Syscalls,
            _ => false,
        }
    }

    fn title(&self) -> &'static str {
        match (self.view, self.by, self.sort) {
            (View::Ops, Grouping::Family, _) => "Families",
            (View::Ops, Grouping::Tier, _) => "Tiers",
            (View::Ops, ..) => "Ops",
            (View::Classes, ..) => "Classes",
            (View::Time, ..) => "Time",
            (View::Functions, Grouping::File, _) => "Files",
            (View::Functions, Grouping::Package, _) => "Packages",
            (View::Functions, ..) => "Functions",
            (View::Lines, ..) => "Lines",
            (View::Calls, ..) => "Calls",
            (View::Specialization, ..) => "Specialization",
            (View::Sites, _, SortKey::Unspecialized) => "Sites that stay unspecialized",
            (View::Sites, ..) => "Worst sites",
            (View::Pairs, ..) => "Pairs",
            (View::Traces, ..) => "Traces",
            (View::Exits, ..) => "Trace exits",
            (View::Regions, ..) => "Regions",
            (View::Activities, ..) => "Activities",
            (View::Native, ..) => "C functions",
        }
    }

    /// Its table, with no columns yet.
    pub fn table(&self, runtime: &str, options: &Options) -> Table {
        let is_alone = self.title() == "Ops" && !options.medium.is_explorable();
        let headings = [runtime, self.title()].into_iter().take(if is_alone { 1 } else { 2 });
        Table {
            view: name_of(&self.view),
            runtime: Some(runtime.into()),
            headings: headings.map(String::from).collect(),
            topic: Some(match self.view {
                View::Activities => Topic::Overview,
                View::Ops | View::Classes | View::Pairs | View::Time => Topic::What,
                View::Specialization | View::Sites | View::Traces | View::Exits => Topic::Why,
                _ => Topic::Where,
            }),
            code: [(View::Lines, Code::Lines), (View::Native, Code::Native)]
                .into_iter()
                .find_map(|(view, code)| (view == self.view).then_some(code)),
            ..Table::default()
        }
    }

    /// Refuses a view that was asked for when none of `all` has data for it.
    pub fn require_data<'s, 'a: 's>(&self, all: impl IntoIterator<Item = &'s Priced<'a>>) -> Result<()> {
        let lack = |priced: &Priced| Some(format!("{} {}", priced.label, self.view.lack(priced)?));
        match all.into_iter().map(lack).collect::<Option<Vec<_>>>() {
            Some(lacks) if !self.is_extra => refuse(lacks.join("\n")),
            _ => Ok(()),
        }
    }

    /// Refuses an order that was asked for when no row has a figure for it. `sorted` says of each table with
    /// rows whether one has.
    pub fn require_order(sorted: &[bool], options: &Options) -> Result<()> {
        let remedy = match options.sort {
            _ if sorted.is_empty() || sorted.contains(&true) => return Ok(()),
            None => return Ok(()),
            Some(SortKey::Time) => {
                "`opcost run --light` samples time, by op on every runtime and by line on some"
            }
            Some(SortKey::Misses) => "`opcost run --detail` records them",
            Some(SortKey::Inclusive | SortKey::Calls) => {
                "`opcost run --detail` records calls, with instructions as the cost"
            }
            Some(SortKey::Instructions | SortKey::Syscalls) => "`opcost run` counts them without --light",
            Some(_) => "sort by another key",
        };
        let key = options.sort.iter().map(name_of).collect::<String>();
        refuse(format!("--sort {key} has nothing to go by: no row of this view has that figure; {remedy}"))
    }
}

/// Splits sorted `rows` into those to show and the rest. `--keep` looks at a row's `names`.
pub fn cut<'n, T, Names: IntoIterator<Item = &'n str>>(
    rows: Vec<T>,
    top: usize,
    options: &Options,
    names: impl Fn(&T) -> Names,
) -> (Vec<T>, Vec<T>) {
    let is_kept =
        |row: &T| options.keep.iter().any(|keep| names(row).into_iter().any(|name| keep.matches(name)));
    let mut place = 0..;
    rows.into_iter().partition(|row| place.next() < Some(top) || is_kept(row))
}

pub fn rest_caption(name: &str, rows: usize, options: &Options) -> String {
    if options.for_people() { format!("{name} ({})", grouped(rows as u64)) } else { name.into() }
}
