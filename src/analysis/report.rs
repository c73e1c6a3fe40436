//! Reports on one profile.

use super::plan::Plan;
use super::selection::Selection;
use super::side::Side;
use super::{Amount, Basis, CostModel, Options, Result, Scope, SortKey, View, notes, rank, refuse};
use crate::legacy::{Profile, Recording, Tier};
use crate::render::{Audience, Cell, Format, Report, Table};
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

/// The views of `profile` that `options` ask for, with ops weighed by `model`.
pub fn report(profile: &Profile, model: &CostModel, options: &Options) -> Result<Report> {
    let sides = Side::all(profile, model, &options.scope)?;
    require_code(&sides, &options.scope)?;
    let plans = Plan::all(options)?;
    plans.iter().try_for_each(|plan| plan.require_data(&sides))?;
    let mut report =
        Report { title: notes::title(profile), notes: notes::about_runs(profile), ..Report::default() };
    report.notes.extend(notes::about_scope(&options.scope));
    report.fields.insert("runs".into(), json!(profile.runs));
    for side in &sides {
        for plan in &plans {
            if let Some(lack) = plan.view.lack(side) {
                report.notes.extend((!plan.is_extra).then(|| format!("{} {lack}.", side.label)));
                continue;
            }
            let mut table = rank::table(side, plan, options);
            annotate_view(&mut table, side, plan, options);
            if !plan.is_extra {
                annotate(&mut table, profile, side, plan, options);
            } else if table.rows.is_empty() && options.format != Format::Json {
                continue;
            }
            report.tables.push(table);
        }
    }
    Ok(report)
}

/// Refuses a path that selects nothing, which is likely a slip.
pub(super) fn require_code<'s, 'a: 's>(
    sides: impl IntoIterator<Item = &'s Side<'a>>,
    scope: &Scope,
) -> Result<()> {
    let sides: Vec<_> = sides.into_iter().collect();
    let files = || {
        let details = sides.iter().flat_map(|side| &side.counts.detail);
        details.flat_map(|detail| detail.functions.keys()).map(|function| function.file.as_str())
    };
    let Some(path) = scope.only.iter().find(|path| !files().any(|file| Scope::holds(path, file))) else {
        return Ok(());
    };
    // People give a package's name, or the folder of one that was imported from where it is installed.
    let places = files().flat_map(|file| Path::new(file).ancestors());
    let namesakes: BTreeSet<_> =
        places.filter(|place| place.file_name().is_some_and(|name| path.ends_with(name))).collect();
    let hint = match notes::list(namesakes.iter().map(|place| format!("`{}`", place.display()))) {
        none if none.is_empty() => {
            "`opcost report --by file` lists the files as the profile names them".into()
        }
        namesakes => format!("there is some in {namesakes}"),
    };
    refuse(format!("no counted code is in `{}`; {hint}", path.display()))
}

/// Adds what a reader of this view should know.
fn annotate_view(table: &mut Table, side: &Side, plan: &Plan, options: &Options) {
    match plan.view {
        View::Classes => {
            table.notes.extend(notes::about_classes(side, &options.classes));
            table
                .fields
                .insert("unclassified_share".into(), json!(notes::unclassified(side, &options.classes)));
        }
        View::Specialization if side.total.misses.is_none() => {
            table.notes.push("Misses and sites were not recorded: use `opcost run --detail`.".into());
        }
        View::Traces | View::Exits if table.rows.is_empty() => {
            table
                .notes
                .push(if plan.view == View::Traces { "No trace ran." } else { "No guard failed." }.into());
        }
        View::Traces if options.for_people() && !options.nests() => {
            table.notes.push("`--format html` and `--format json` list each trace's uops.".into());
        }
        View::Time if side.counts.jit_time.is_some() && side.total.in_jit > 0 => {
            table.notes.push("`opcost run --detail` tells the time in JIT code apart by uop.".into());
        }
        _ => {}
    }
}

/// Adds what is said once for each runtime.
fn annotate(table: &mut Table, profile: &Profile, side: &Side, plan: &Plan, options: &Options) {
    let cycles = options.clock.and_then(|clock| notes::cycles(profile, side, clock));
    let ranks_ops = matches!(plan.view, View::Ops | View::Classes);
    if ranks_ops {
        table.notes.extend(notes::about_tiers(side));
    }
    if plan.layout.lead() == SortKey::Cost {
        table.notes.extend(notes::about_costs(side));
    }
    if table.columns.iter().any(|column| column.key == "time_share" && column.audience == Audience::Everyone)
    {
        table.notes.extend(notes::about_time(side));
    }
    table.notes.extend(cycles.iter().filter(|_| ranks_ops).map(|(_, note)| note.clone()));
    table.notes.extend(notes::about_recording(side));
    table.notes.extend(notes::about_the_rest(side));

    let cost = |cost: Option<Amount>| Cell::from(cost.filter(|_| !side.has_no_costs()));
    let tiers = notes::tiers(side).into_iter().map(|(tier, part)| {
        // A JSON value holds no whole number past 64 bits, so a larger total is rounded.
        let fit = |cell| match cell {
            Cell::Int(number) if number > u64::MAX.into() => Cell::Float(number as f64),
            cell => cell,
        };
        let (count, cost) = (fit(Amount::whole(part.count).into()), fit(cost(part.cost)));
        (tier.name().to_owned(), json!({"count": count, "cost": cost}))
    });
    let runtime = &side.recording.runtime;
    let fields = [
        ("build", json!(runtime.build)),
        ("jit", json!(runtime.jit)),
        ("processes", json!(side.recording.processes)),
        ("cost_model", json!(notes::model_name(side))),
        ("tiers", tiers.collect()),
        ("traces_compiled", json!(side.counts.traces_compiled)),
        ("jit_code_bytes", json!(side.counts.jit_code_bytes)),
        ("gc_ns", json!(side.counts.gc_ns)),
        ("cycles_per_unit", json!(cycles.map(|(cycles, _)| cycles))),
    ];
    table.fields.extend(fields.map(|(key, value)| (key.to_owned(), value)));
}

/// The short ranking of ops that follows a run.
pub fn summary(profile: &Profile) -> Report {
    let (model, options) = (CostModel::default(), Options { top: Some(10), ..Options::default() });
    let mut report = Report { notes: notes::about_runs(profile), ..Report::default() };
    match Side::all(profile, &model, &options.scope) {
        Ok(sides) => report.tables.extend(sides.iter().map(|side| {
            let plan = Plan::new(View::Ops, &options);
            let mut table = rank::table(side, &plan, &options);
            annotate(&mut table, profile, side, &plan, &options);
            table
        })),
        Err(refusal) => report.notes.push(format!("No ranking: {refusal}.")),
    }
    report
}

/// The work done in one tier.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct TierTotal {
    /// Executions.
    pub count: u128,
    /// Bytes of machine code executed by the ops with a known size. `None` if there is no such op.
    pub cost: Option<u128>,
}

/// The total count and default cost of each tier in which `recording` ran an op.
pub fn tier_totals(recording: &Recording) -> BTreeMap<Tier, TierTotal> {
    let (model, scope) = (CostModel::default(), Scope::default());
    let selection = Selection { label: String::new(), recording, counts: &recording.counts, scope: &scope };
    let side = Side::priced(selection, &model, Basis::Size);
    let totals = notes::tiers(&side).into_iter();
    totals
        .map(|(tier, sum)| (tier, TierTotal { count: sum.count, cost: sum.cost.map(Amount::floor) }))
        .collect()
}
