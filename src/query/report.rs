//! Reports on one profile.

use super::amount::Amount;
use super::cost::{Basis, CostModel};
use super::measure::Measure;
use super::options::{Options, Scope, SortKey, View};
use super::priced::Priced;
use super::refusal::{Result, refuse};
use super::request::Request;
use super::selection::Selection;
use super::words::list;
use super::{calls, notes, rank};
use crate::profile::{Metric, Phase, Profile, Recording, Tier, Worded};
use crate::report::{Cell, Meaning, Report, Stream, Table};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;
use std::rc::Rc;

/// The views of `profile` that `options` ask for, with ops weighed by `model`.
pub fn report<'a>(
    profile: &'a Profile,
    model: &'a CostModel,
    options: &'a Options,
) -> Result<Report<Stream<'a>>> {
    let all = Priced::all(profile, model, &options.scope)?;
    require_code(&all, &options.scope)?;
    let requests = Request::all(options)?;
    requests.iter().try_for_each(|request| request.require_data(&all))?;
    let mut report = Report::titled(notes::title(profile, options));
    report.notes.extend(notes::about_runs(profile).into_iter().chain(notes::about_scope(&options.scope)));
    report.fields.insert("runs".into(), notes::runs_field(profile, options));
    report.fields.insert("gaps".into(), notes::typed_gaps(profile));
    let mut sorted = Vec::new();
    for priced in all.into_iter().map(Rc::new) {
        for &request in &requests {
            if let Some(lack) = request.view.lack(&priced) {
                report.notes.extend((!request.is_extra).then(|| format!("{} {lack}.", priced.label)));
                continue;
            }
            if let Some(name) = &options.function {
                report.tables.extend(calls::neighbours(&priced, name, request, options)?.map(Into::into));
                continue;
            }
            let (mut table, is_sorted) = match request.view {
                View::Calls => (calls::tree(None, &priced, &priced.label, request, options), true),
                _ => rank::table(&priced, request, options),
            };
            let was_asked = !request.is_extra || options.view.is_none();
            sorted.extend(
                table
                    .total
                    .as_ref()
                    .filter(|_| was_asked)
                    .map(|_| is_sorted && options.sort == Some(request.sort)),
            );
            annotate_view(&mut table, &priced, request.view, options);
            if !request.is_extra {
                annotate(&mut table, profile, &priced, &request, options);
            } else if table.total.is_none() && options.for_people() {
                continue;
            }
            report.tables.push(table);
            if options.medium.annotates_code && request.view == View::Lines && priced.has_inclusive_costs() {
                report.tables.push(calls::graph(&priced).into());
            }
        }
    }
    Request::require_order(&sorted, options)?;
    Ok(report)
}

/// Refuses a path that selects nothing, which is likely a slip.
pub(super) fn require_code<'s, 'a: 's>(
    all: impl IntoIterator<Item = &'s Priced<'a>>,
    scope: &Scope,
) -> Result<()> {
    if scope.only.is_empty() {
        return Ok(());
    }
    let functions = all.into_iter().flat_map(|priced| priced.functions_that_ran());
    let files: BTreeSet<_> = functions.map(|(_, function)| function.file.as_str()).collect();
    let Some(path) = scope.only.iter().find(|path| !files.iter().any(|file| Scope::holds(path, file))) else {
        return Ok(());
    };
    // People give a package's name, or the folder of one that was imported from where it is installed.
    let places = files.iter().flat_map(|file| Path::new(file).ancestors());
    let namesakes: BTreeSet<_> =
        places.filter(|place| place.file_name().is_some_and(|name| path.ends_with(name))).collect();
    let hint = match list(namesakes.iter().map(|place| format!("`{}`", place.display()))) {
        none if none.is_empty() => {
            "`opcost report --by file` lists the files as the profile names them".into()
        }
        namesakes => format!("there is some in {namesakes}"),
    };
    refuse(format!("no counted code is in `{}`; {hint}", path.display()))
}

/// Adds what a reader of this view should know.
fn annotate_view(table: &mut Table<Stream>, priced: &Priced, view: View, options: &Options) {
    let note = match view {
        View::Classes => {
            let share = notes::unclassified(priced, &options.classes);
            table.fields.insert("unclassified_share".into(), json!(share));
            return table.notes.extend(notes::about_classes(priced, &options.classes));
        }
        View::Specialization if !priced.total.metrics.has(Metric::Misses) => {
            "Misses and sites were not recorded: use `opcost run --detail`."
        }
        View::Traces if table.total.is_none() => "No trace ran.",
        View::Exits if table.total.is_none() => "No guard failed.",
        View::Traces if options.medium.is_brief() => {
            "`--format html` and `--format json` list each trace's uops."
        }
        View::Time if priced.beside_ops.contains_key(&Some(Phase::JitCode)) && priced.total.in_jit > 0 => {
            "`opcost run --light --detail` tells the time in JIT code apart by uop."
        }
        View::Native if priced.idle_instructions() > 0 => "These rows include the spinning of idle threads.",
        View::Regions => notes::REGIONS,
        _ => return,
    };
    table.notes.push(note.into());
}

/// Adds what is said once for each runtime.
fn annotate(
    table: &mut Table<Stream>,
    profile: &Profile,
    priced: &Priced,
    request: &Request,
    options: &Options,
) {
    let cycles = options.clock.and_then(|clock| notes::cycles(profile, priced, clock));
    let ranks_ops = matches!(request.view, View::Ops | View::Classes);
    if ranks_ops {
        table.notes.extend(notes::about_tiers(priced));
    }
    if matches!(request.layout.lead(), SortKey::Cost | SortKey::Inclusive) {
        table.notes.extend(notes::about_costs(priced));
    }
    let time = table.place_of(Meaning::Time);
    if table.total.as_ref().zip(time).is_some_and(|(total, time)| total.cell(time).number().is_some()) {
        table.notes.extend(notes::about_time(priced));
    }
    table.notes.extend(cycles.iter().filter(|_| ranks_ops).map(|(_, note)| note.clone()));
    table.notes.extend(notes::about_recording(priced));
    table.notes.extend(notes::about_the_rest(priced, request.view == View::Regions));

    let whole = |number: Option<u128>| Cell::from(number.map(Amount::whole)).to_value();
    let tiers = notes::tiers(priced).into_iter().map(|(tier, part)| {
        let cost = Cell::from(part.cost.filter(|_| !priced.has_no_costs())).to_value();
        (tier.name.clone(), json!({"count": whole(Some(part.count())), "cost": cost}))
    });
    let (recording, rest) = (priced.recording, priced.rest());
    let fields = [
        ("build", json!(recording.runtime.build)),
        ("jit", json!(recording.runtime.jit)),
        ("processes", json!(recording.processes)),
        ("cost_model", json!(notes::model_name(priced))),
        ("tiers", tiers.collect()),
        ("traces_compiled", whole(rest.sum(Metric::TracesCompiled))),
        ("jit_code_bytes", whole(rest.sum(Metric::JitCodeBytes))),
        ("gc_ns", whole(rest.sum(Metric::GcNs))),
        ("idle_instructions", whole(priced.has(Basis::Instructions).then(|| priced.idle_instructions()))),
        ("cycles_per_unit", json!(cycles.map(|(cycles, _)| cycles))),
        ("limits", recording.notes.iter().map(|note| json!(Worded(note))).collect()),
    ];
    table.fields.extend(fields.map(|(key, value)| (key.to_owned(), value)));
}

/// The short ranking of ops that follows a run.
pub fn summary(profile: &Profile) -> Report {
    let (model, options) = (CostModel::default(), Options { top: Some(10), ..Options::default() });
    match report(profile, &model, &options) {
        Ok(report) => Report { title: String::new(), ..report.stored(false) },
        Err(refusal) => {
            let notes = notes::about_runs(profile).into_iter().chain([format!("No ranking: {refusal}.")]);
            Report { notes: notes.collect(), ..Report::default() }
        }
    }
}

/// The work done in one tier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TierTotal {
    /// Executions.
    pub count: u128,
    /// Bytes of machine code executed by the ops with a known size. `None` if there is no such op.
    pub cost: Option<u128>,
}

/// The total count and count × size of each tier in which `recording` ran an op.
pub fn tier_totals(recording: &Recording) -> BTreeMap<Tier, TierTotal> {
    let (model, scope) = (CostModel::default(), Scope::default());
    let priced =
        Priced::as_far_as_known(Selection::new(recording, &scope, &BTreeSet::new()), &model, Basis::Size);
    let total = |sum: Measure| TierTotal { count: sum.count(), cost: sum.cost.map(Amount::floor) };
    notes::tiers(&priced).into_iter().map(|(tier, sum)| (tier.clone(), total(sum))).collect()
}
