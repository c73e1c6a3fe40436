//! What changed between two profiles.

mod conditions;
mod gate;
mod matching;
mod pairing;
mod table;

pub use conditions::Difference;
pub use gate::{Gate, Limit, gate};

use super::plan::Plan;
use super::side::Side;
use super::{CostModel, Options, Result, notes, refuse, report};
use crate::legacy::Profile;
use crate::render::{Format, Report};
use pairing::Pair;
use serde_json::json;
use std::collections::BTreeSet;

const SIDES: [&str; 2] = ["base", "head"];

/// One side of a comparison.
#[derive(Clone, Copy, Debug)]
pub struct Compared<'a> {
    /// What people know it by: its file.
    pub name: &'a str,
    /// Its counts.
    pub profile: &'a Profile,
    /// How its ops are weighed.
    pub model: &'a CostModel,
}

/// What changed from the base to the head, which are `sides` in that order.
pub fn diff(sides: [Compared; 2], options: &Options) -> Result<Report> {
    compare(sides, &pairing::pairs(sides, &options.scope)?, options)
}

fn compare<'a>(sides: [Compared; 2], pairs: &[Pair<'a>], options: &'a Options) -> Result<Report> {
    if options.format == Format::Callgrind {
        return refuse("--format callgrind holds one profile; use it with `opcost report`");
    }
    report::require_code(pairs.iter().flat_map(|pair| &pair.sides), &options.scope)?;
    let plans = Plan::all(options)?;
    for (index, name) in SIDES.iter().enumerate() {
        for plan in &plans {
            let present = pairs.iter().filter_map(|pair| pair.present(index));
            plan.require_data(present).or_else(|refusal| refuse(format!("in the {name}, {refusal}")))?;
        }
    }
    let mut report =
        Report { title: format!("{} → {}", sides[0].name, sides[1].name), ..Report::default() };
    for (side, name) in sides.iter().zip(["Base", "Head"]) {
        let gaps = notes::gaps(side.profile).into_iter().map(|gap| format!("{name} is incomplete: {gap}"));
        let failures =
            notes::failures(side.profile).into_iter().map(|how| format!("{name}'s command {how}."));
        report.notes.extend(gaps.chain(failures));
        report.fields.insert(format!("{}_runs", name.to_lowercase()), json!(side.profile.runs));
    }
    report.notes.extend(conditions::differences(sides, pairs).into_iter().map(|found| found.sentence));
    report.notes.extend(notes::about_scope(&options.scope));
    for pair in pairs {
        let matches = std::cell::LazyCell::new(|| matching::Matches::new(&pair.sides));
        for plan in &plans {
            if let Some(lack) = (0..2).find_map(|index| plan.view.lack(pair.present(index)?)) {
                report.notes.extend((!plan.is_extra).then(|| format!("{} {lack}.", pair.label)));
                continue;
            }
            let mut table = table::table(pair, plan, options, &|subject| matches.in_head(subject));
            if !plan.is_extra {
                table.notes.extend(about_sides(&pair.sides));
                let models = pair.sides.each_ref().map(notes::model_name);
                table.fields.insert("base_cost_model".into(), models[0].into());
                table.fields.insert("head_cost_model".into(), models[1].into());
            } else if table.total.is_none() && options.format != Format::Json {
                continue;
            }
            report.tables.push(table);
        }
    }
    Ok(report)
}

/// Each side's notes, said once where both have them.
fn about_sides(sides: &[Side; 2]) -> Vec<String> {
    let [base, head] = sides.each_ref().map(|side| {
        notes::about_costs(side).into_iter().chain(side.recording.notes.iter().cloned()).collect::<Vec<_>>()
    });
    let shared: BTreeSet<_> = base.iter().filter(|note| head.contains(note)).collect();
    let of_base =
        base.iter().map(|note| if shared.contains(note) { note.clone() } else { format!("Base: {note}") });
    of_base
        .chain(head.iter().filter(|note| !shared.contains(note)).map(|note| format!("Head: {note}")))
        .collect()
}
