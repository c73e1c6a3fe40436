//! Sampled time: its uncertainty, and the cost table that it makes.

use super::cost::{Basis, CostModel};
use super::measure::{Measure, ratio};
use super::options::{Options, Scope};
use super::priced::Priced;
use super::refusal::{Result, refuse};
use super::words::list;
use crate::profile::{Metric, Profile, TierKind};
use crate::report::Cell;
use std::collections::BTreeMap;

/// Standard deviations in a 95% interval.
const Z: f64 = 1.96;
/// With fewer samples than this, a time for each execution is not worth showing or saving.
const FEW_SAMPLES: u128 = 10;
/// With fewer than this in all, a table would be mostly noise.
const SAMPLES_FOR_A_TABLE: u128 = 500;

pub fn share(row: &Measure, all: &Measure) -> Option<f64> {
    ratio(row.sum(Metric::Ns)?, all.sum(Metric::Ns)?)
}

/// How far the share may be off, 95 times in 100: the longer arm of Wilson's interval, which is not 0 even
/// for an op with no sample.
pub fn share_error(row: &Measure, all: &Measure) -> Option<f64> {
    let (p, n) = (share(row, all)?.min(1.0), all[Metric::Samples] as f64);
    let centre = (p + Z * Z / (2.0 * n)) / (1.0 + Z * Z / n);
    let arm = Z * (p * (1.0 - p) / n + Z * Z / (4.0 * n * n)).sqrt() / (1.0 + Z * Z / n);
    // Samples can stand for unequal times, and a large share from few of them is less sure than that.
    let (own, others) =
        (row[Metric::Samples] as f64, all[Metric::Samples].saturating_sub(row[Metric::Samples]) as f64);
    let uneven = if own * others > 0.0 { Z * p * (1.0 - p) * (1.0 / own + 1.0 / others).sqrt() } else { 0.0 };
    Some(uneven.max(arm + (centre - p).abs())).filter(|_| all[Metric::Samples] > 0)
}

/// Nanoseconds for each execution, and how far that may be off. People get only the digits that mean something.
pub fn each(row: &Measure, options: &Options) -> Option<[Cell; 2]> {
    let for_people = options.for_people();
    let each = ratio(row.sum(Metric::Ns)?, row.timed)
        .filter(|_| row[Metric::Samples] >= if for_people { FEW_SAMPLES } else { 1 })?;
    let samples = row[Metric::Samples] as f64;
    // The upper arm of the score interval of a Poisson count.
    let error = each * (Z * Z / 2.0 + Z * (samples + Z * Z / 4.0).sqrt()) / samples;
    if !for_people || error == 0.0 {
        return Some([each.into(), error.into()]);
    }
    let step = 10f64.powf((error / 2.0).log10().floor());
    let rounded = [(each / step).round() * step, (error / step).ceil() * step];
    Some(rounded.map(|ns| match options.medium.is_explorable() {
        _ if step >= 1.0 => Cell::Int(ns as i128),
        // A page sorts by the number.
        true => ns.into(),
        false => format!("{ns:.*}", -step.log10().round() as usize).into(),
    }))
}

/// The text of a cost file that weighs each op by the time that `profile` measured for it.
pub fn measured_costs(profile: &Profile, scope: &Scope) -> Result<String> {
    let model = CostModel::default();
    let all = Priced::all(profile, &model, scope)?;
    let [priced] = &all[..] else {
        let names = list(all.iter().map(|priced| &priced.label));
        return refuse(format!("a cost table is for one runtime; pick one of {names} with --runtime"));
    };
    let jit = priced.jit_time().filter(|_| priced.scope.only.is_empty() && priced.total.in_jit > 0);
    let samples = priced.total[Metric::Samples] + jit.map_or(0, |jit| jit[Metric::Samples]);
    if priced.has(Basis::Instructions) && samples == 0 {
        return refuse(format!("{} has no sampled time; record it with `opcost run --light`", priced.label));
    }
    if samples < SAMPLES_FOR_A_TABLE {
        return refuse(format!(
            "{} has {samples} samples of time in its ops, and a cost table needs {SAMPLES_FOR_A_TABLE}; record \
             a longer run, or give several profiles",
            priced.label
        ));
    }
    let mut ops = BTreeMap::<&str, Measure>::new();
    priced.ran().for_each(|op| *ops.entry(op.name()).or_default() += &op.measure);
    let measured = ops.iter().filter(|(_, op)| op[Metric::Samples] >= FEW_SAMPLES);
    let mut costs: BTreeMap<_, _> = measured
        .filter_map(|(name, op)| {
            Some((*name, (ratio(op.sum(Metric::Ns)?, op.timed)?, format!("{} samples", op[Metric::Samples]))))
        })
        .collect();
    let all_ns =
        priced.total.sum(Metric::Ns).unwrap_or(0) + jit.and_then(|jit| jit.sum(Metric::Ns)).unwrap_or(0);
    let mean = ratio(all_ns, priced.total.count()).unwrap_or(0.0);
    // An op that ran often and was hardly ever sampled is known to be cheap.
    let ns_per_sample = ratio(all_ns, samples).unwrap_or(0.0);
    for (name, op) in ops.iter().filter(|(_, op)| op[Metric::Samples] < FEW_SAMPLES) {
        if op.timed as f64 * mean >= FEW_SAMPLES as f64 * ns_per_sample {
            let ns = op.sum(Metric::Ns).unwrap_or(0) as f64 + ns_per_sample / 2.0;
            costs.insert(name, (ns / op.timed as f64, format!("{} samples", op[Metric::Samples])));
        }
    }
    let uops: Measure = priced.ran().filter(|op| op.tier.kind == TierKind::Jit).map(|op| &op.measure).sum();
    if let Some(ns_per_byte) = jit.and_then(|jit| ratio(jit.sum(Metric::Ns)?, uops.bytes?.floor())) {
        for (op, facts) in priced.recording.facts.iter().filter(|(op, _)| op.tier.kind == TierKind::Jit) {
            let cost = facts.size.map(|size| (size as f64 * ns_per_byte, "JIT time, shared by size".into()));
            costs.extend(cost.map(|cost| (&*op.name, cost)));
        }
    }
    let quoted = |text: &str| serde_json::Value::from(text).to_string();
    let mut text = format!(
        "# Unit costs from {samples} samples of CPU time. Use them with --cost FILE.\nunit = \"ns\"\n\
         runtime = {}\n# The mean, for ops that ran too little to be measured.\ndefault = {mean:.4}\n\n[costs]\n",
        quoted(&priced.recording.runtime.to_string()),
    );
    text.extend(
        costs.iter().map(|(name, (cost, source))| format!("{} = {cost:.4} # {source}\n", quoted(name))),
    );
    Ok(text)
}
