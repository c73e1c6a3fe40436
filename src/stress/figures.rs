//! What `stress` and `sweep` show of one runtime in one run.

use crate::profile::{Jit, Metric, Recording, TierKind};

/// What tells one build's recordings from another's, across runs.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct BuildKey {
    pub name: String,
    digest: Option<String>,
}

impl BuildKey {
    pub fn of(recording: &Recording) -> Self {
        Self { name: recording.runtime.to_string(), digest: recording.runtime.build.clone() }
    }
}

/// `None` is "not recorded".
#[derive(Clone, Copy, Debug, Default)]
pub struct Figures {
    pub traces: Option<u64>,
    pub jit_code_bytes: Option<u64>,
    /// Count × size.
    pub cost: Option<i128>,
    /// The part of the cost that is the JIT's, on a build that has one.
    pub jit_share: Option<f64>,
}

impl Figures {
    pub fn of(recording: &Recording) -> Self {
        let total = |metric| {
            let sum = || recording.by_op.iter().map(|fact| fact.tally[metric]).sum();
            recording.metrics.has(metric).then(sum)
        };
        let (mut cost, mut jit_cost) = (None, 0);
        for (op, tally) in recording.op_totals() {
            let Some(size) = recording.facts.get(op).and_then(|facts| facts.size) else { continue };
            let bytes = i128::from(tally[Metric::Count]) * i128::from(size);
            *cost.get_or_insert(0) += bytes;
            if op.tier.kind == TierKind::Jit {
                jit_cost += bytes;
            }
        }
        Self {
            traces: total(Metric::TracesCompiled),
            jit_code_bytes: total(Metric::JitCodeBytes),
            cost,
            jit_share: cost.filter(|_| has_jit(recording)).map(|cost| jit_cost as f64 / cost as f64),
        }
    }
}

/// Whether the build has a JIT, on or off.
pub fn has_jit(recording: &Recording) -> bool {
    recording.runtime.jit > Some(Jit::Absent)
}
