//! Failing when a cost grows, and never passing for want of data.

use super::conditions::{self, Difference};
use super::limit::{self, Check, Limit};
use super::pairing::{self, Compared, Counterparts};
use super::report::{add_causes, compare};
use super::unseen;
use crate::query::amount::Amount;
use crate::query::compare::SIDES;
use crate::query::notes;
use crate::query::options::Options;
use crate::query::priced::Priced;
use crate::query::refusal::{Result, refuse};
use crate::query::report::require_code;
use crate::query::words::{list, name_of};
use crate::report::{Report, Stream, Tone};
use serde_json::json;
use std::collections::BTreeSet;
use std::rc::Rc;

const SAME_SOURCE: &str = "Both sides ran the same source. If the change is to code that the command runs, \
                           check that each side imports its own checkout and not an installed copy.";
const OPS_ALONE: &str = "Costs weigh the VM's ops alone: work inside C functions is not in them.";
const NO_LINES: &str = "Record both sides with `opcost run --detail` to see the lines behind this.";
const RANDOM_ADDRESSES: &str = "Addresses were random, which can move the cost by a few per cent: record both sides \
                                with `opcost run --warmup`.";
/// Random addresses do not explain more growth than this.
const LAYOUT_NOISE: f64 = 0.05;

/// The limits that the head must keep to.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Gate {
    /// The limits.
    pub limits: Vec<Limit>,
    /// How the sides may differ.
    pub allowed: Vec<Difference>,
}

/// Compares `sides` as [`diff`](super::report::diff) does, and says whether the head keeps to `gate`'s limits.
///
/// Refuses profiles that cannot show it.
pub fn gate<'a>(
    sides: [Compared<'a>; 2],
    gate: &Gate,
    options: &'a Options,
) -> Result<(Report<Stream<'a>>, bool)> {
    let pairs = pairing::pairs(sides, &options.scope)?;
    let mut report = compare(sides, &pairs, options)?;
    let mut objections = objections(sides, &pairs, gate, options);
    // Code that the head imported from another place would look as if it had become free.
    let heads = pairs.iter().filter_map(|pair| pair.present(1));
    objections.extend(require_code(heads, &options.scope).err().map(|lack| format!("In the head, {lack}.")));
    if !objections.is_empty() {
        return cannot_judge(&objections);
    }
    let mut checks = Vec::new();
    for limit in &gate.limits {
        checks.extend(limit::check(limit, &pairs, &options.classes)?);
    }
    let passed = checks.iter().all(Check::passed);
    let strictest = gate.limits.iter().map(|limit| limit.percent).min().unwrap_or_default();
    let signs = unseen::signs(sides, &pairs, strictest);
    let doubts = signs.iter().filter(|(kind, _)| passed && !gate.allowed.contains(kind));
    let doubts: Vec<_> = doubts.map(|(kind, sign)| unless_allowed(sign, *kind)).collect();
    if !doubts.is_empty() {
        return cannot_judge(&doubts);
    }
    report.notes.extend(signs.into_iter().map(|(_, sign)| sign));
    add_causes(&mut report, pairs.iter().filter(|_| !passed));
    let is_detailed = pairs.iter().flat_map(|pair| &pair.sides).all(|side| side.recording.was_detailed());
    report.notes.extend((!passed && !is_detailed).then(|| NO_LINES.into()));
    let is_random =
        sides.iter().flat_map(|side| &side.profile.runs).any(|run| run.fixed_addresses == Some(false));
    if !passed
        && is_random
        && checks
            .iter()
            .all(|check| check.passed() || check.change().is_some_and(|change| change < LAYOUT_NOISE))
    {
        report.notes.push(RANDOM_ADDRESSES.into());
    }
    let verdict =
        checks.iter().filter(|check| passed || !check.passed()).map(|check| check.sentence(pairs.len() > 1));
    let verdict = verdict.collect::<Vec<_>>().join("; ");
    report.notes.insert(0, format!("{}: {verdict}.", if passed { "Gate passed" } else { "Gate FAILED" }));
    report.tone = Some(if passed { Tone::Good } else { Tone::Bad });
    if passed && pairs.iter().all(|pair| conditions::ran_the_same_source(pair)) {
        report.notes.insert(1, SAME_SOURCE.into());
    }
    let limits: Vec<_> = checks.iter().map(Check::json).collect();
    report.fields.insert("gate".into(), json!({"passed": passed, "limits": limits}));
    if options.for_people() {
        let mut table = limit::table(&checks, pairs.len() > 1);
        let sees_c = pairs.iter().all(|pair| pair.sides[1].costs_instructions());
        table.notes.extend((!sees_c).then(|| OPS_ALONE.into()));
        report.tables.insert(0, table.into());
    }
    Ok((report, passed))
}

fn cannot_judge<T>(objections: &[String]) -> Result<T> {
    refuse(format!("the gate cannot judge these profiles:\n  {}", objections.join("\n  ")))
}

fn unless_allowed(sentence: &str, kind: Difference) -> String {
    format!("{sentence} (--allow-different {} gates anyway.)", name_of(&kind))
}

fn objections(
    sides: [Compared; 2],
    pairs: &[Rc<Counterparts>],
    gate: &Gate,
    options: &Options,
) -> Vec<String> {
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
            let is_idle = |side: &Priced| side.total.cost.unwrap_or_default() == Amount::ZERO;
            // A runtime that is out of the scope on both sides is no gap, so long as another is in it.
            if is_idle(side) && (!pair.sides.iter().all(is_idle) || present.iter().all(|side| is_idle(side)))
            {
                found.push(format!("{side_name} is empty: {} ran nothing with a cost here.", side.label));
            }
        }
    }
    for pair in pairs {
        // A region that is gone would look like a gain.
        let odd = list(pair.sides[0].regions.symmetric_difference(&pair.sides[1].regions));
        if !odd.is_empty() {
            found.push(format!(
                "These regions are on one side only: {odd}. Name those that both have with --region."
            ));
        }
        found.extend(pair.absent.map(|absent| {
            format!(
                "{} ran only in the {}: pick what to compare with --runtime.",
                pair.label,
                SIDES[1 - absent]
            )
        }));
    }
    for difference in conditions::differences(sides, pairs, options) {
        if let Some(kind) = difference.kind.filter(|kind| !gate.allowed.contains(kind)) {
            found.push(unless_allowed(&difference.sentence, kind));
        }
    }
    found
}
