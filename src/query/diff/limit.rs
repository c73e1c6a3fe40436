//! How much a cost may grow, and whether it did.

use super::pairing::Counterparts;
use crate::query::amount::Amount;
use crate::query::classes::Classes;
use crate::query::compare::Change;
use crate::query::field::rounded_for;
use crate::query::priced::Priced;
use crate::query::refusal::{Refusal, Result, refuse};
use crate::query::words::{list, name_of};
use crate::report::{Cell, Column, Kind, Table, Topic};
use serde_json::json;
use std::collections::BTreeSet;
use std::rc::Rc;

/// How much a cost may grow: `2%` for the total, or `NAME=2%` for an op, a family, a class or an activity.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    /// What is limited; `None` for the total.
    name: Option<String>,
    pub(super) percent: Amount,
}

impl std::str::FromStr for Limit {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        let (name, limit) =
            text.rsplit_once('=').map_or((None, text), |(name, limit)| (Some(name.trim()), limit));
        let percent = match limit.trim().strip_suffix('%') {
            _ if name == Some("") => return refuse("name an op or a class before `=`, as in LOAD_ATTR=5%"),
            Some(number) => number.parse()?,
            None if limit.trim() == "0" => Amount::ZERO,
            None => return refuse("give a percentage with its sign, as in 2% or LOAD_ATTR=5%"),
        };
        Ok(Self { name: name.filter(|name| !name.eq_ignore_ascii_case("total")).map(String::from), percent })
    }
}

/// One limit, on one runtime.
pub struct Check {
    name: String,
    kind: Option<Target>,
    runtime: String,
    costs: [Amount; 2],
    percent: Amount,
}

/// What a limit can name.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, clap::ValueEnum)]
enum Target {
    Activity,
    Class,
    Family,
    Op,
}

/// Each name of this `kind` among what ran, with a part of its cost.
fn members<'n>(side: &Priced<'n>, kind: Target, classes: &'n Classes) -> Vec<(&'n str, Option<Amount>)> {
    let of_ops = side.ran().flat_map(|op| {
        let names = match kind {
            Target::Op => BTreeSet::from(op.names),
            Target::Class => side.class(op, classes).into_iter().collect(),
            Target::Family => [op.family()].into(),
            Target::Activity => side.activities.first().map(|_| "ops").into_iter().collect(),
        };
        names.into_iter().map(|name| (name, op.measure.cost))
    });
    let activities = side.activities.iter().filter(|_| kind == Target::Activity);
    of_ops.chain(activities.map(|(name, sum)| (*name, sum.cost))).collect()
}

/// The kind and the spelling of what `written` names, among what ran.
fn resolve<'n>(
    written: &str,
    pairs: &[Rc<Counterparts<'n>>],
    classes: &'n Classes,
) -> Result<(Target, &'n str)> {
    let prefixed = written
        .split_once(':')
        .and_then(|(prefix, name)| Some((clap::ValueEnum::from_str(prefix, true).ok()?, name.trim())));
    // A family has its head's name, so it needs its prefix.
    let bare = vec![Target::Op, Target::Class, Target::Activity];
    let (kinds, wanted) = prefixed.map_or((bare, written), |(kind, name)| (vec![kind], name));
    let mut known = BTreeSet::new();
    for side in pairs.iter().flat_map(|pair| &pair.sides) {
        for &kind in &kinds {
            known.extend(members(side, kind, classes).into_iter().map(|(name, _)| (kind, name)));
        }
    }
    let mut found: Vec<_> =
        known.iter().copied().filter(|(_, name)| name.eq_ignore_ascii_case(wanted)).collect();
    if found.iter().any(|(_, name)| *name == wanted) {
        found.retain(|(_, name)| *name == wanted);
    }
    match found[..] {
        [only] => Ok(only),
        [] => {
            let near = known.iter().filter(|(_, name)| name.to_lowercase().contains(&wanted.to_lowercase()));
            let near = list(near.map(|(_, name)| name));
            let hint = if near.is_empty() {
                "`opcost report` lists the ops and `opcost classes` the classes; to gate a part of the program, use \
                 --only or --region".into()
            } else {
                format!("these did: {near}")
            };
            refuse(format!(
                "--fail-over names `{written}`, but no such op or class ran on either side; {hint}"
            ))
        }
        _ => {
            let ways = list(found.iter().map(|(kind, name)| format!("`{}:{name}`", name_of(kind))));
            refuse(format!("--fail-over names `{written}`, which is ambiguous; write one of {ways}"))
        }
    }
}

pub fn check<'a>(limit: &Limit, pairs: &[Rc<Counterparts<'a>>], classes: &'a Classes) -> Result<Vec<Check>> {
    let target = limit.name.as_deref().map(|name| resolve(name, pairs, classes)).transpose()?;
    let (kind, name) = (target.map(|(kind, _)| kind), target.map_or("Total", |(_, name)| name));
    let checks = pairs.iter().filter_map(|pair| {
        let costs = pair.sides.each_ref().map(|side| match kind {
            None => side.total.cost.unwrap_or_default(),
            Some(kind) => {
                let parts = members(side, kind, classes).into_iter().filter(|(member, _)| *member == name);
                parts.filter_map(|(_, cost)| cost).fold(Amount::ZERO, |sum, cost| sum + cost)
            }
        });
        let (name, runtime) = (name.into(), pair.label.clone());
        (costs != [Amount::ZERO; 2]).then_some(Check { name, kind, runtime, costs, percent: limit.percent })
    });
    match checks.collect::<Vec<_>>() {
        checks if checks.is_empty() => refuse(format!(
            "--fail-over names `{name}`, which costs 0 on both sides; to limit its count, use --cost count"
        )),
        checks => Ok(checks),
    }
}

impl Check {
    pub fn passed(&self) -> bool {
        let [base, head] = self.costs;
        !(head - base).exceeds(self.percent, base)
    }

    pub fn change(&self) -> Option<f64> {
        Change { base: Some(self.costs[0]), head: Some(self.costs[1]) }.relative()
    }

    pub fn sentence(&self, names_runtime: bool) -> String {
        let what = if self.kind.is_none() {
            "the total cost".into()
        } else {
            format!("the cost of `{}`", self.name)
        };
        let place = if names_runtime { format!(" on {}", self.runtime) } else { String::new() };
        let how = match self.change().map(|change| change * 100.0) {
            None => "grew from nothing".into(),
            Some(0.0) => "did not change".into(),
            Some(change) => {
                // Enough decimals to tell the change from the limit, and from none.
                let gap = (change - self.percent.to_f64()).abs().min(change.abs());
                let decimals = if gap == 0.0 { 2.0 } else { (-gap.log10().floor()).clamp(2.0, 12.0) };
                format!(
                    "{} by {:.*}%",
                    if change > 0.0 { "grew" } else { "fell" },
                    decimals as usize,
                    change.abs()
                )
            }
        };
        format!("{what}{place} {how} (limit {}%)", self.percent)
    }

    pub fn json(&self) -> serde_json::Value {
        json!({
            "name": self.name, "kind": self.kind.as_ref().map_or("total".into(), name_of),
            "runtime": self.runtime, "passed": self.passed(),
            "base_cost": self.costs[0].to_f64(), "head_cost": self.costs[1].to_f64(),
            "change": self.change(), "limit": self.percent.to_f64() / 100.0,
        })
    }
}

pub fn table(checks: &[Check], names_runtime: bool) -> Table {
    let columns = [
        ("name", "Cost of", Kind::Text),
        ("result", "Result", Kind::Text),
        ("base_cost", "Base", Kind::Number),
        ("head_cost", "Head", Kind::Number),
        ("change", "Change", Kind::Change),
        ("limit", "Limit", Kind::Text),
    ];
    let rows = checks.iter().map(|check| {
        let name =
            if names_runtime { format!("{} on {}", check.name, check.runtime) } else { check.name.clone() };
        let [base, head] = check.costs.map(|cost| rounded_for(true, Some(cost)));
        let limit: Cell = format!("+{}%", check.percent).into();
        vec![name.into(), Cell::Passed(check.passed()), base, head, check.change().into(), limit].into()
    });
    Table {
        view: "gate".into(),
        headings: vec!["Limits".into()],
        topic: Some(Topic::Overview),
        columns: columns.map(|(key, title, kind)| Column::new(key, title, kind)).into(),
        rows: rows.collect(),
        ..Table::default()
    }
}
