//! The counters that a profile has a place for.

use super::keys::base_uop;
use super::stats::{OpStats, Stats};
use crate::legacy::{Counts, Jit, Op, OpFacts, Profile, Recording, Role, Runtime, Tally, Tier};
use anyhow::Context;
use std::collections::{BTreeMap, BTreeSet};

impl Stats {
    /// The ops, pairs and sizes, as a profile of one recording.
    pub fn to_profile(&self) -> anyhow::Result<Profile> {
        let heads: BTreeSet<&str> = self.names.heads.values().flatten().map(String::as_str).collect();
        let mut recording = Recording {
            runtime: Runtime { jit: (!self.uops.is_empty()).then_some(Jit::On), ..self.runtime() },
            processes: self.files.map(|files| narrow(files, "files")).transpose()?,
            notes: self.notes.iter().chain(&self.warnings).chain(&self.size_note).cloned().collect(),
            ..Recording::default()
        };
        let (mut ops, mut pairs) = (BTreeMap::new(), BTreeMap::new());
        let mut add =
            |op: Op, stats: &OpStats, all: &BTreeMap<String, OpStats>, misses| -> anyhow::Result<()> {
                // Entries into the interpreter are booked as pairs with an opcode that never runs.
                if stats.count == 0 {
                    return Ok(());
                }
                let ran = |next: &str| all.get(next).is_some_and(|next| next.count > 0);
                for (next, &count) in stats.successors.iter().filter(|(next, count)| **count > 0 && ran(next))
                {
                    pairs.insert((op.clone(), Op::new(op.tier, next)), narrow(count, &op.name)?);
                }
                let (count, misses) = (narrow(stats.count, &op.name)?, Some(narrow(misses, &op.name)?));
                ops.insert(op, Tally { count, misses, ..Tally::default() });
                Ok(())
            };
        for name in self.names.heads.keys().chain(self.opcodes.keys()) {
            recording.facts.insert(Op::new(Tier::Bytecode, name), self.opcode_facts(name, &heads));
        }
        for (name, stats) in &self.opcodes {
            let repeats_members = stats.specializable || heads.contains(name.as_str());
            add(
                Op::new(Tier::Bytecode, name),
                stats,
                &self.opcodes,
                if repeats_members { 0 } else { stats.miss },
            )?;
        }
        for (name, stats) in &self.uops {
            let op = Op::new(Tier::Uop, name);
            let (size, data_size, variant_of) =
                (stats.code_size, stats.data_size, base_uop(name).map(Into::into));
            recording.facts.insert(op.clone(), OpFacts { size, data_size, variant_of, ..OpFacts::default() });
            add(op, stats, &self.uops, stats.miss)?;
        }
        let counter = |key| self.others.get(key).map(|&value| narrow(value, key)).transpose();
        recording.counts = Counts {
            ops,
            pairs: Some(pairs),
            traces_compiled: counter("Optimization traces created")?,
            jit_code_bytes: counter("JIT code size")?,
            ..Counts::default()
        };
        Ok(Profile { runs: Vec::new(), recordings: vec![recording] })
    }

    fn opcode_facts(&self, name: &str, heads: &BTreeSet<&str>) -> OpFacts {
        let family = self.names.head(name).or(heads.get(name).copied());
        let role = if self.names.is_specialized(name) { Role::Specialized } else { Role::Generic };
        OpFacts { family: family.map(Into::into), role: family.and(Some(role)), ..OpFacts::default() }
    }
}

fn narrow(value: i128, name: &str) -> anyhow::Result<u64> {
    u64::try_from(value).ok().with_context(|| {
        format!("a count of `{name}`, {value}, is too large for a profile; `opcost pystats` can show it")
    })
}
