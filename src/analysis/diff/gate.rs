//! Failing when a cost grows, and never passing for want of data.

use super::conditions::{self, Difference};
use super::pairing::{self, Pair};
use super::{Compared, SIDES};
use crate::analysis::field::rounded_for;
use crate::analysis::measure::Measure;
use crate::analysis::notes::{self, list};
use crate::analysis::report::require_code;
use crate::analysis::side::{Priced, Side};
use crate::analysis::view::name_of;
use crate::analysis::{Amount, Classes, Options, Refusal, Result, refuse};
use crate::render::{Cell, Column, Format, Kind, Report, Table};
use serde_json::json;
use std::collections::BTreeSet;

const SAME_SOURCE: &str = "Both sides ran the same source. If the change is to code that the command runs, \
                           check that each side imports its own checkout and not an installed copy.";

/// The limits that the head must keep to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gate {
    /// The limits.
    pub limits: Vec<Limit>,
    /// How the sides may differ.
    pub allowed: Vec<Difference>,
}

/// How much a cost may grow: `2%` for the total, or `NAME=2%` for an op, a family or a class.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Limit {
    /// What is limited; `None` for the total.
    name: Option<String>,
    percent: Amount,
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

/// Compares `sides` as [`diff`](super::diff) does, and says whether the head keeps to `gate`'s limits.
///
/// Refuses profiles that cannot show it.
pub fn gate(sides: [Compared; 2], gate: &Gate, options: &Options) -> Result<(Report, bool)> {
    let pairs = pairing::pairs(sides, &options.scope)?;
    let mut report = super::compare(sides, &pairs, options)?;
    let mut objections = objections(sides, &pairs, gate);
    // Code that the head imported from another place would look as if it had become free.
    let heads = pairs.iter().filter_map(|pair| pair.present(1));
    objections.extend(require_code(heads, &options.scope).err().map(|lack| format!("In the head, {lack}.")));
    if !objections.is_empty() {
        return refuse(format!("the gate cannot judge these profiles:\n  {}", objections.join("\n  ")));
    }
    let mut checks = Vec::new();
    for limit in &gate.limits {
        checks.extend(check(limit, &pairs, &options.classes)?);
    }
    let passed = checks.iter().all(Check::passed);
    let verdict =
        checks.iter().filter(|check| passed || !check.passed()).map(|check| check.sentence(pairs.len() > 1));
    let verdict = verdict.collect::<Vec<_>>().join("; ");
    report.notes.insert(0, format!("{}: {verdict}.", if passed { "Gate passed" } else { "Gate FAILED" }));
    if passed && pairs.iter().all(conditions::ran_the_same_source) {
        report.notes.insert(1, SAME_SOURCE.into());
    }
    let limits: Vec<_> = checks.iter().map(Check::json).collect();
    report.fields.insert("gate".into(), json!({"passed": passed, "limits": limits}));
    if options.for_people() {
        report.tables.insert(0, table(&checks, pairs.len() > 1, options));
    }
    Ok((report, passed))
}

fn objections(sides: [Compared; 2], pairs: &[Pair], gate: &Gate) -> Vec<String> {
    let mut found = Vec::new();
    for (index, (side, name)) in sides.iter().zip(SIDES).enumerate() {
        let side_name = format!("{} (the {name})", side.name);
        let gaps = notes::gaps(side.profile).into_iter();
        found.extend(gaps.map(|gap| format!("{side_name} is incomplete: {gap}")));
        let mut failures = notes::failures(side.profile);
        failures.extend(
            side.profile.runs.iter().filter(|run| run.exit.is_none()).map(|_| "has no recorded end".into()),
        );
        found.extend(
            failures
                .iter()
                .map(|how| format!("The command of {side_name} {how}: record a run that succeeds.")),
        );
        let present: Vec<_> = pairs.iter().filter_map(|pair| pair.present(index)).collect();
        let unpriced: BTreeSet<_> = present.iter().flat_map(|side| side.unpriced()).collect();
        if !unpriced.is_empty() {
            found.push(format!(
                "{side_name} has no cost for {}: give sizes, or a table with a `default`, or use --ignore, --tier \
                 or --cost count.",
                list(unpriced)
            ));
        }
        for (pair, side) in pairs.iter().filter_map(|pair| Some((pair, pair.present(index)?))) {
            let is_idle = |side: &Side| side.total.cost.unwrap_or_default() == Amount::ZERO;
            // A runtime that is out of the scope on both sides is no gap, so long as another is in it.
            if is_idle(side) && (!pair.sides.iter().all(is_idle) || present.iter().all(|side| is_idle(side)))
            {
                found.push(format!("{side_name} is empty: {} ran nothing with a cost here.", side.label));
            }
        }
    }
    for pair in pairs {
        found.extend(pair.absent.map(|absent| {
            format!(
                "{} ran only in the {}: pick what to compare with --runtime.",
                pair.label,
                SIDES[1 - absent]
            )
        }));
    }
    for difference in conditions::differences(sides, pairs) {
        if let Some(kind) = difference.kind.filter(|kind| !gate.allowed.contains(kind)) {
            found.push(format!(
                "{} (--allow-different {} gates anyway.)",
                difference.sentence,
                name_of(&kind)
            ));
        }
    }
    found
}

/// One limit, on one runtime.
struct Check {
    name: String,
    kind: &'static str,
    runtime: String,
    costs: [Amount; 2],
    percent: Amount,
}

const KINDS: [&str; 3] = ["op", "class", "family"];

/// The names that `op` has as a member of `kind`.
fn names<'n>(op: &Priced<'n>, kind: &str, side: &Side, classes: &'n Classes) -> Vec<&'n str> {
    match kind {
        "op" => op.names.into(),
        "class" => op.class(classes, &side.recording.runtime.vm).into_iter().collect(),
        _ => vec![op.family()],
    }
}

/// The kind and the spelling of what `written` names, among what ran.
fn resolve<'n>(written: &str, pairs: &[Pair<'n>], classes: &'n Classes) -> Result<(&'static str, &'n str)> {
    let prefixed = written.split_once(':').and_then(|(prefix, name)| {
        Some((KINDS.into_iter().find(|kind| kind.eq_ignore_ascii_case(prefix))?, name.trim()))
    });
    // A family has its head's name, so it needs its prefix.
    let (kinds, wanted) = prefixed.map_or((vec!["op", "class"], written), |(kind, name)| (vec![kind], name));
    let mut known = BTreeSet::new();
    for (kind, side) in
        kinds.iter().flat_map(|kind| pairs.iter().flat_map(|p| &p.sides).map(move |s| (*kind, s)))
    {
        known.extend(side.ran().flat_map(|op| names(op, kind, side, classes)).map(|name| (kind, name)));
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
            let ways = list(found.iter().map(|(kind, name)| format!("`{kind}:{name}`")));
            refuse(format!("--fail-over names `{written}`, which is ambiguous; write one of {ways}"))
        }
    }
}

fn check<'a>(limit: &Limit, pairs: &[Pair<'a>], classes: &'a Classes) -> Result<Vec<Check>> {
    let target = limit.name.as_deref().map(|name| resolve(name, pairs, classes)).transpose()?;
    let (kind, name) = target.unwrap_or(("total", "Total"));
    let checks = pairs.iter().filter_map(|pair| {
        let sums = pair.sides.each_ref().map(|side| {
            let members =
                side.ran().filter(|op| target.is_none() || names(op, kind, side, classes).contains(&name));
            members.map(|op| &op.measure).sum::<Measure>()
        });
        let (runtime, costs) = (pair.label.clone(), sums.map(|sum| sum.cost.unwrap_or_default()));
        (costs != [Amount::ZERO; 2]).then(|| Check {
            name: name.into(),
            kind,
            runtime,
            costs,
            percent: limit.percent,
        })
    });
    match checks.collect::<Vec<_>>() {
        checks if checks.is_empty() => refuse(format!(
            "--fail-over names `{name}`, which costs 0 on both sides; to limit its count, use --cost count"
        )),
        checks => Ok(checks),
    }
}

impl Check {
    fn passed(&self) -> bool {
        let [base, head] = self.costs;
        !(head - base).exceeds(self.percent, base)
    }

    fn change(&self) -> Option<f64> {
        let [base, head] = self.costs;
        (head - base).share_of(base)
    }

    fn sentence(&self, names_runtime: bool) -> String {
        let what = if self.kind == "total" {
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

    fn json(&self) -> serde_json::Value {
        json!({
            "name": self.name, "kind": self.kind, "runtime": self.runtime, "passed": self.passed(),
            "base_cost": self.costs[0].to_f64(), "head_cost": self.costs[1].to_f64(),
            "change": self.change(), "limit": self.percent.to_f64() / 100.0,
        })
    }
}

fn table(checks: &[Check], names_runtime: bool, options: &Options) -> Table {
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
        let result = match (check.passed(), options.format == Format::Markdown) {
            (true, true) => "✅ passed",
            (true, false) => "passed",
            (false, true) => "❌ FAILED",
            (false, false) => "FAILED",
        };
        let [base, head] = check.costs.map(|cost| rounded_for(true, cost));
        let limit: Cell = format!("+{}%", check.percent).into();
        vec![name.into(), result.into(), base, head, check.change().into(), limit].into()
    });
    Table {
        view: "gate".into(),
        headings: vec!["Limits".into()],
        columns: columns.map(|(key, title, kind)| Column::new(key, title, kind)).into(),
        rows: rows.collect(),
        notes: vec!["Costs weigh the VM's ops alone: work inside C functions is not in them.".into()],
        ..Table::default()
    }
}
