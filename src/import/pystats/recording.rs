//! The counters that a profile has a place for.

use super::keys::base_uop;
use super::stats::{OpStats, Stats};
use crate::profile::{
    ContextId, Jit, Metric, Note, Op, OpFacts, Profile, Recording, Role, Runtime, Tally, Tier,
};
use anyhow::Context;
use std::collections::{BTreeMap, BTreeSet};

const JIT_COUNTERS: [(Metric, &str); 2] =
    [(Metric::TracesCompiled, "Optimization traces created"), (Metric::JitCodeBytes, "JIT code size")];

impl Stats {
    /// The ops, pairs and sizes, as a profile of one recording.
    pub fn to_profile(&self) -> anyhow::Result<Profile> {
        let heads: BTreeSet<&str> = self.names.heads.values().flatten().map(String::as_str).collect();
        let mut recording = Recording {
            runtime: Runtime { jit: (!self.uops.is_empty()).then_some(Jit::On), ..self.runtime() },
            processes: self.files.map(|files| narrow(files, "files")).transpose()?,
            notes: self
                .notes
                .iter()
                .chain(&self.warnings)
                .chain(&self.size_note)
                .cloned()
                .map(Note::from)
                .collect(),
            ..Recording::default()
        };
        recording.breakdowns.pairs = true;
        for name in self.names.heads.keys().chain(self.opcodes.keys()) {
            recording.facts.insert(Op::new(Tier::BYTECODE, name), self.opcode_facts(name, &heads));
        }
        for (name, stats) in &self.uops {
            let variant_of = base_uop(name).map(Into::into);
            let facts = OpFacts {
                size: stats.code_size,
                data_size: stats.data_size,
                variant_of,
                ..OpFacts::default()
            };
            recording.facts.insert(Op::new(Tier::UOP, name), facts);
        }
        let repeats_members = |name: &str, stats: &OpStats| stats.specializable || heads.contains(name);
        add_tier(&mut recording, &Tier::BYTECODE, &self.opcodes, repeats_members)?;
        add_tier(&mut recording, &Tier::UOP, &self.uops, |_, _| false)?;
        for (metric, key) in JIT_COUNTERS {
            if let Some(&value) = self.others.get(key) {
                recording.add(ContextId::ROOT, None, &Tally::default().with(metric, narrow(value, key)?));
            }
        }
        Ok(Profile { runs: Vec::new(), recordings: vec![recording] })
    }

    fn opcode_facts(&self, name: &str, heads: &BTreeSet<&str>) -> OpFacts {
        let family = self.names.head(name).or(heads.get(name).copied());
        let role = if self.names.is_specialized(name) { Role::Specialized } else { Role::Generic };
        OpFacts { family: family.map(Into::into), role: family.and(Some(role)), ..OpFacts::default() }
    }
}

/// Adds the counts and pairs of `ops`. Misses are left out where they only repeat those of a family's members.
fn add_tier(
    recording: &mut Recording,
    tier: &Tier,
    ops: &BTreeMap<String, OpStats>,
    repeats_members: impl Fn(&str, &OpStats) -> bool,
) -> anyhow::Result<()> {
    // Entries into the interpreter are booked as pairs with an opcode that never runs.
    let ran = |name: &str| ops.get(name).is_some_and(|stats| stats.count > 0);
    for (name, stats) in ops.iter().filter(|(name, _)| ran(name)) {
        let op = recording.ops.intern(Op::new(tier.clone(), name));
        let misses = if repeats_members(name, stats) { 0 } else { narrow(stats.miss, name)? };
        recording.add(
            ContextId::ROOT,
            op,
            &Tally::count(narrow(stats.count, name)?).with(Metric::Misses, misses),
        );
        for (next, &count) in stats.successors.iter().filter(|(next, count)| **count > 0 && ran(next)) {
            let next = recording.ops.intern(Op::new(tier.clone(), next));
            recording.add_pair(ContextId::ROOT, op, next, narrow(count, name)?);
        }
    }
    Ok(())
}

fn narrow(value: i128, name: &str) -> anyhow::Result<u64> {
    u64::try_from(value).ok().with_context(|| {
        format!("a count of `{name}`, {value}, is too large for a profile; `opcost pystats` can show it")
    })
}
