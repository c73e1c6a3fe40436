//! Sizes from a binary, for counts from a pystats build of the same version.

use super::keys::some_of;
use super::release::{minor, newest_minor};
use super::stats::{Stats, VARIANT};
use crate::profile::{Op, Profile, Recording, Runtime, Tier};
use anyhow::ensure;

const NOTE_START: &str = "Sizes are from ";

/// Gives the counts that `profile` imported from pystats the sizes of `build`, in place of any that they had.
///
/// Says whether it had such counts. Those that opcost recorded keep the sizes of their own binary.
pub fn apply_sizes(profile: &mut Profile, build: &Recording) -> anyhow::Result<bool> {
    let mut applied = false;
    for recording in &mut profile.recordings {
        if recording.runtime.build.is_some() || !is_pystats(&recording.runtime) {
            continue;
        }
        let needs_stencils = recording.ops.items().iter().any(|op| op.tier == Tier::UOP);
        let note = vouch_for(build, &recording.runtime, needs_stencils)?;
        expect_ops(build, recording.ops.items())?;
        recording.notes.retain(|note| !note.to_string().starts_with(NOTE_START));
        recording.notes.insert(note.into());
        for (op, facts) in &mut recording.facts {
            (facts.size, facts.data_size) = sizes(build, op);
        }
        applied = true;
    }
    Ok(applied)
}

impl Stats {
    /// Gives the uops the sizes of `build`, in place of any that they had.
    pub fn apply_sizes(&mut self, build: &Recording) -> anyhow::Result<()> {
        self.size_note = Some(vouch_for(build, &self.runtime(), true)?);
        let tiers = [(Tier::BYTECODE, &self.opcodes), (Tier::UOP, &self.uops)];
        let ran = tiers.iter().flat_map(|(tier, ops)| {
            ops.iter().filter(|(_, op)| op.count > 0).map(|(name, _)| Op::new(tier.clone(), name))
        });
        expect_ops(build, &ran.collect::<Vec<_>>())?;
        for (name, uop) in &mut self.uops {
            (uop.code_size, uop.data_size) = sizes(build, &Op::new(Tier::UOP, name));
        }
        Ok(())
    }
}

fn is_pystats(runtime: &Runtime) -> bool {
    runtime.variant.as_ref().is_some_and(|variant| variant.contains(VARIANT))
}

fn sizes(build: &Recording, op: &Op) -> (Option<u64>, Option<u64>) {
    build.facts.get(op).map_or((None, None), |facts| (facts.size, facts.data_size))
}

/// Nothing else may show that counts which look like the newest release's are of a later one.
fn expect_ops(build: &Recording, ran: &[Op]) -> anyhow::Result<()> {
    let unknown: Vec<_> = ran.iter().filter(|op| !build.facts.contains_key(op)).map(|op| &op.name).collect();
    ensure!(
        unknown.is_empty() || minor(&build.runtime.version) < newest_minor(),
        "{} has no {}, so the counts are from another version, such as a later one; give `--sizes-from` a \
         build of the same source",
        build.runtime,
        some_of(&unknown)
    );
    Ok(())
}

/// Checks that the sizes of `build` suit counts from `counted`, and says where they are from.
fn vouch_for(build: &Recording, counted: &Runtime, needs_stencils: bool) -> anyhow::Result<String> {
    let sized = &build.runtime;
    ensure!(
        sized.vm == counted.vm && minor(&sized.version) == minor(&counted.version),
        "the counts are from CPython {} and the sizes from {sized}; give `--sizes-from` a build of the same version",
        counted.version
    );
    ensure!(
        !needs_stencils || build.facts.iter().any(|(op, facts)| op.tier == Tier::UOP && facts.size.is_some()),
        "{sized} has no JIT, and so no stencils; give `--sizes-from` a build with `--enable-experimental-jit`"
    );
    Ok(if is_pystats(sized) {
        format!(
            "{NOTE_START}{sized}, so they include a pystats build's own counting code, which changes the \
             ranking. Give `--sizes-from` a plain build of the same version."
        )
    } else {
        format!("{NOTE_START}{sized}.")
    })
}
