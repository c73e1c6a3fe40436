//! The part of the file that is plain JSON in every schema: the runs, and each build with its ops.

use super::schema1::Counts;
use crate::profile::op::{Op, OpFacts, Tier};
use crate::profile::recording::{Breakdowns, Recording};
use crate::profile::remarks::{Note, worded};
use crate::profile::run::Run;
use crate::profile::runtime::Runtime;
use crate::profile::table::Id;
use crate::profile::tally::Metric;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::mem::take;
use std::sync::Arc;

pub const FORMAT: &str = "opcost-profile";
pub const SCHEMA: u64 = 2;

/// What every schema has.
#[derive(Deserialize)]
pub struct Stamp {
    pub format: String,
    pub schema: u64,
}

#[derive(Serialize, Deserialize)]
pub struct Head {
    pub format: String,
    pub schema: u64,
    pub runs: Vec<Run>,
    pub recordings: Vec<StoredRecording>,
    #[serde(default)]
    pub blocks: Vec<String>,
}

#[derive(Serialize, Deserialize)]
pub struct StoredRecording {
    runtime: Runtime,
    processes: Option<u64>,
    #[serde(default, with = "worded")]
    notes: BTreeSet<Note>,
    #[serde(default)]
    tiers: BTreeSet<Tier>,
    /// Facts name an op by its index here.
    ops: Vec<StoredOp>,
    #[serde(default)]
    sources: BTreeMap<String, String>,
    #[serde(default)]
    metrics: Vec<String>,
    #[serde(default)]
    breakdowns: Breakdowns,
    /// The names of its blocks, in their order.
    #[serde(default)]
    pub blocks: Vec<String>,
    // Schema 1 has these in place of blocks.
    #[serde(skip_serializing)]
    pub counts: Option<Counts>,
    #[serde(default, skip_serializing)]
    pub regions: BTreeMap<String, Counts>,
    #[serde(skip_serializing)]
    pub compile_time: Option<Counts>,
}

#[derive(Serialize, Deserialize)]
struct StoredOp {
    tier: String,
    name: Arc<str>,
    #[serde(flatten)]
    facts: OpFacts,
    /// It is not among the ops that the build is known to have.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    unlisted: bool,
}

impl Head {
    /// The `recordings` are sorted, so their tables of ops have every op.
    pub fn of(runs: &[Run], recordings: &[Recording], blocks: &[&str]) -> Self {
        let recordings = recordings.iter().map(|r| StoredRecording::of(r, blocks)).collect();
        Self { format: FORMAT.into(), schema: SCHEMA, runs: runs.into(), recordings, blocks: Vec::new() }
    }
}

impl StoredRecording {
    fn of(recording: &Recording, blocks: &[&str]) -> Self {
        let stored = |op: &Op| StoredOp {
            tier: op.tier.name.to_string(),
            name: op.name.clone(),
            facts: recording.facts.get(op).cloned().unwrap_or_default(),
            unlisted: !recording.facts.contains_key(op),
        };
        Self {
            runtime: recording.runtime.clone(),
            processes: recording.processes,
            notes: recording.notes.clone(),
            tiers: recording.ops.items().iter().map(|op| op.tier.clone()).collect(),
            ops: recording.ops.items().iter().map(stored).collect(),
            sources: recording.sources.clone(),
            metrics: recording.metrics.iter().map(|metric| metric.name().into()).collect(),
            breakdowns: recording.breakdowns,
            blocks: blocks.iter().map(|name| name.to_string()).collect(),
            counts: None,
            regions: BTreeMap::new(),
            compile_time: None,
        }
    }

    /// The recording, with its ops and no facts yet.
    pub fn start(&mut self) -> Result<Recording, String> {
        let is_listed = |metric: &Metric| self.metrics.iter().any(|name| name == metric.name());
        let mut recording = Recording {
            metrics: Metric::ALL.iter().copied().filter(is_listed).collect(),
            breakdowns: self.breakdowns,
            processes: self.processes,
            notes: take(&mut self.notes),
            sources: take(&mut self.sources),
            ..Recording::new(take(&mut self.runtime))
        };
        let mut listed = Vec::with_capacity(self.ops.len());
        for (index, StoredOp { tier, name, facts, unlisted }) in take(&mut self.ops).into_iter().enumerate() {
            let known =
                Tier::USUAL.into_iter().chain(self.tiers.iter().cloned()).find(|known| known.name == tier);
            let tier = known.ok_or_else(|| format!("the tier `{tier}` of {name} is not in `tiers`"))?;
            let op = Op { tier, name };
            if recording.ops.intern(op.clone()).index() != index {
                return Err(format!("the op {} is listed twice", op.name));
            }
            listed.extend((!unlisted).then_some((op, facts)));
        }
        recording.facts = listed.into_iter().collect();
        Ok(recording)
    }
}
