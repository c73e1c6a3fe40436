//! The counts that a scope picks from a profile.

use super::notes::list;
use super::{Basis, Result, Scope, refuse};
use crate::legacy::{Counts, Op, OpFacts, Profile, Recording};
use std::collections::BTreeSet;

static NOTHING: std::sync::LazyLock<Counts> = std::sync::LazyLock::new(Counts::default);
const UNKNOWN: &OpFacts =
    &OpFacts { size: None, data_size: None, family: None, role: None, variant_of: None };

/// The counts that a scope picks from one recording.
#[derive(Clone)]
pub struct Selection<'a> {
    /// The runtime's name, with its build where the profile has two of that name.
    pub label: String,
    pub recording: &'a Recording,
    pub counts: &'a Counts,
    pub scope: &'a Scope,
}

/// The counts of each recording that has what `scope` asks for.
pub fn select<'a>(profile: &'a Profile, scope: &'a Scope) -> Result<Vec<Selection<'a>>> {
    let names = || profile.recordings.iter().map(|recording| recording.runtime.to_string());
    let recordings: Vec<_> = profile.recordings.iter().filter(|r| scope.has_runtime(&r.runtime)).collect();
    if recordings.is_empty() {
        return match &scope.runtime {
            Some(text) if names().len() > 0 => {
                refuse(format!("--runtime {text} matches no runtime; the profile has {}", list(names())))
            }
            _ => refuse("the profile is empty: no runtime was recorded; record it again with `opcost run`"),
        };
    }
    let selections = recordings.iter().filter_map(|&recording| {
        let counts = match &scope.region {
            Some(region) => recording.regions.get(region)?,
            None if scope.compile_time => recording.compile_time.as_ref()?,
            None => &recording.counts,
        };
        let mut label = recording.runtime.to_string();
        if names().filter(|name| *name == label).count() > 1 {
            let build = recording.runtime.build.as_deref().unwrap_or("unknown");
            label += &format!(" (build {})", build.chars().take(8).collect::<String>());
        }
        Some(Selection { label, recording, counts, scope })
    });
    let selections: Vec<_> = selections.collect();
    let regions: BTreeSet<_> = recordings.iter().flat_map(|recording| recording.regions.keys()).collect();
    match &scope.region {
        _ if !selections.is_empty() => Ok(selections),
        Some(region) if regions.is_empty() => refuse(format!(
            "the profile has no region `{region}`, nor any other; mark one in the program and record it again"
        )),
        Some(region) => refuse(format!("the profile has no region `{region}`; it has {}", list(regions))),
        None => refuse("the profile keeps nothing apart as compile time; leave out --compile-time"),
    }
}

impl<'a> Selection<'a> {
    pub fn facts(&self, op: &Op) -> &'a OpFacts {
        self.recording.facts.get(op).unwrap_or(UNKNOWN)
    }

    /// An op's own name, and the one that it is rolled up into.
    pub fn names(&self, op: &'a Op) -> [&'a str; 2] {
        [&op.name, self.facts(op).variant_of.as_deref().unwrap_or(&op.name)]
    }

    pub fn has(&self, basis: Basis) -> bool {
        self.counts.ops.is_empty()
            || self.counts.ops.iter().any(|(op, tally)| match basis {
                Basis::Size => tally.bytes.or(self.facts(op).size).is_some(),
                Basis::Own => tally.own_cost.is_some(),
                Basis::Count => true,
            })
    }

    /// The same build, having run nothing.
    pub fn emptied(&self) -> Self {
        Self { counts: &NOTHING, ..self.clone() }
    }
}

/// The best basis that all of `selections` have.
pub fn best_basis(selections: &[&Selection]) -> Basis {
    let shared = |basis: &Basis| selections.iter().all(|selection| selection.has(*basis));
    [Basis::Size, Basis::Own].into_iter().find(shared).unwrap_or(Basis::Count)
}
