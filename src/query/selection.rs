//! The facts that a scope picks from a profile.

use super::cost::Basis;
use super::measure::Measure;
use super::options::Scope;
use super::refusal::{Result, refuse};
use super::words::list;
use crate::profile::{
    Context, ContextId, ContextKind, Fact, Function, FunctionId, Id, Key, Metric, Op, OpFacts, OpId, Phase,
    Profile, Recording, Tallies,
};
use std::collections::{BTreeMap, BTreeSet};

const UNKNOWN: &OpFacts =
    &OpFacts { size: None, data_size: None, family: None, role: None, variant_of: None };

/// How a scope sees one context.
#[derive(Clone, Copy)]
pub struct Standing {
    /// It is in one of the scope's regions, or the scope names none.
    is_in_region: bool,
    /// It is in a copy of the root's facts that the scope does not name.
    is_copy: bool,
    /// The phase, kept out of the total, that it is in.
    apart: Option<Phase>,
    /// The innermost phase that it is in.
    pub phase: Option<Phase>,
    pub is_selected: bool,
}

impl Standing {
    pub fn is_excerpt(self) -> bool {
        self.is_copy && self.apart.is_none()
    }
}

/// The facts that a scope picks from one recording.
#[derive(Clone)]
pub struct Selection<'a> {
    /// The runtime's name, with its build where the profile has two of that name.
    pub label: String,
    pub recording: &'a Recording,
    pub scope: &'a Scope,
    /// The scope's regions that the recording has.
    pub regions: BTreeSet<&'a str>,
    /// For each context.
    pub standings: Vec<Standing>,
    /// For each op, whatever the scope says of files and tiers.
    pub sums: Vec<Measure>,
    /// What belongs to no op, by its phase.
    pub beside_ops: BTreeMap<Option<Phase>, Measure>,
    /// What the scope would take, were its phase not kept out of the total.
    pub apart: BTreeMap<Phase, Measure>,
}

pub fn region_names(recording: &Recording) -> impl Iterator<Item = &str> {
    recording.contexts.items().iter().filter_map(|context| context.kind.region())
}

/// The `names` that `pattern` stands for. Tests' names hold brackets, so those are first taken as they stand.
fn matching<'a>(pattern: &str, names: &BTreeSet<&'a str>) -> Vec<&'a str> {
    let mut stars: Vec<_> = pattern.chars().collect();
    stars.dedup_by(|a, b| (*a, *b) == ('*', '*'));
    let glob = String::from_iter(stars);
    let readings = [glob::Pattern::escape(pattern), glob.replace('[', "[[]"), glob];
    let globs = readings.into_iter().filter_map(|reading| glob::Pattern::new(&reading).ok());
    let mut found =
        globs.map(|glob| names.iter().copied().filter(|name| glob.matches(name)).collect::<Vec<_>>());
    found.find(|names| !names.is_empty()).unwrap_or_default()
}

/// The facts of each recording that has what `scope` asks for.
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
    let known: BTreeSet<_> = recordings.iter().flat_map(|recording| region_names(recording)).collect();
    let mut wanted = BTreeSet::new();
    for pattern in &scope.regions {
        match matching(pattern, &known) {
            _ if known.is_empty() => {
                return refuse(format!(
                    "the profile has no region `{pattern}`, nor any other; mark one in the program and record it again"
                ));
            }
            none if none.is_empty() => {
                return refuse(format!("the profile has no region `{pattern}`; it has {}", list(known)));
            }
            names => wanted.extend(names),
        }
    }
    let mut selections = Vec::new();
    for recording in recordings {
        let mut selection = Selection::new(recording, scope, &wanted);
        let kinds = || recording.contexts.items().iter().map(|context| &context.kind);
        let is_excerpt =
            kinds().any(|kind| matches!(kind, ContextKind::Excerpt(name) if wanted.contains(&**name)));
        if is_excerpt && selection.regions.len() > 1 {
            return refuse(format!(
                "a profile of schema 1 does not say how its regions overlap, so {} cannot be added up; name one, \
                 or record it again",
                list(&selection.regions)
            ));
        }
        if names().filter(|name| *name == selection.label).count() > 1 {
            let build = recording.runtime.build.as_deref().unwrap_or("unknown");
            selection.label += &format!(" (build {})", build.chars().take(8).collect::<String>());
        }
        selections
            .extend(selection.standings.iter().any(|standing| standing.is_selected).then_some(selection));
    }
    if selections.is_empty() {
        return refuse("the profile keeps nothing apart as compile time; leave out --compile-time");
    }
    Ok(selections)
}

impl<'a> Selection<'a> {
    /// `wanted` are the names that the scope's regions stand for.
    pub fn new(recording: &'a Recording, scope: &'a Scope, wanted: &BTreeSet<&str>) -> Self {
        Self::taking(scope.compile_time.then_some(Phase::CompileTime), recording, scope, wanted)
    }

    /// What ran outside its regions while they were open.
    pub fn of_other_threads(&self) -> Self {
        Self::taking(Some(Phase::OtherThreads), self.recording, self.scope, &self.regions)
    }

    /// Takes the facts of a phase that is kept apart, or with `None` those of the total.
    fn taking(
        taken: Option<Phase>,
        recording: &'a Recording,
        scope: &'a Scope,
        wanted: &BTreeSet<&str>,
    ) -> Self {
        let root = Standing {
            is_in_region: wanted.is_empty(),
            is_copy: false,
            apart: None,
            phase: None,
            is_selected: false,
        };
        let standings = recording.inherit(root, |mut standing, kind| {
            let is_wanted = kind.region().is_some_and(|name| wanted.contains(name));
            standing.is_in_region |= is_wanted;
            match kind {
                ContextKind::Excerpt(_) => standing.is_copy = !is_wanted,
                _ if kind.is_apart() && standing.apart == Some(Phase::OtherThreads) => {
                    standing.is_copy = true
                }
                ContextKind::Phase(phase) if kind.is_apart() => standing.apart = Some(*phase),
                ContextKind::Phase(phase) => standing.phase = Some(*phase),
                _ => {}
            }
            let is_taken = standing.apart == taken;
            Standing { is_selected: standing.is_in_region && !standing.is_copy && is_taken, ..standing }
        });
        let mut sums = vec![Measure::default(); recording.ops.items().len()];
        let (mut beside_ops, mut apart) = (BTreeMap::new(), BTreeMap::new());
        for Fact { context, key, tally } in recording.by_op.iter() {
            let standing = standings[context.index()];
            let sum = match (key, standing.apart) {
                (Some(op), _) if standing.is_selected => &mut sums[op.index()],
                (None, _) if standing.is_selected => beside_ops.entry(standing.phase).or_default(),
                (_, Some(phase)) if standing.is_in_region && !standing.is_copy => {
                    apart.entry(phase).or_default()
                }
                _ => continue,
            };
            sum.add_tally(&tally, tally.metrics());
        }
        let regions = region_names(recording).filter(|name| wanted.contains(name)).collect();
        Self {
            label: recording.runtime.to_string(),
            recording,
            scope,
            regions,
            standings,
            sums,
            beside_ops,
            apart,
        }
    }

    /// The same build, having run nothing.
    pub fn emptied(&self) -> Self {
        let mut empty = Self { beside_ops: BTreeMap::new(), apart: BTreeMap::new(), ..self.clone() };
        empty.standings.iter_mut().for_each(|standing| standing.is_selected = false);
        empty.sums.fill(Measure::default());
        empty
    }

    pub fn is_selected(&self, context: ContextId) -> bool {
        self.standings[context.index()].is_selected
    }

    /// Its facts in `table`.
    pub fn among<K: Key>(&self, table: &'a Tallies<K>) -> impl Iterator<Item = Fact<K>> {
        table.iter().filter(|fact| self.is_selected(fact.context))
    }

    /// Each op that has a fact, and the sum of those.
    pub fn ops(&self) -> impl Iterator<Item = (OpId, &'a Op, &Measure)> {
        let ops = self.recording.ops.iter().zip(&self.sums);
        ops.filter(|(_, sum)| sum.metrics != Default::default()).map(|((id, op), sum)| (id, op, sum))
    }

    pub fn facts(&self, op: &Op) -> &'a OpFacts {
        self.recording.facts.get(op).unwrap_or(UNKNOWN)
    }

    /// An op's own name, and the one that it is rolled up into.
    pub fn names(&self, op: &'a Op) -> [&'a str; 2] {
        [&op.name, self.facts(op).variant_of.as_deref().unwrap_or(&op.name)]
    }

    pub fn has(&self, basis: Basis) -> bool {
        let is_any = |has: &dyn Fn(&Op, &Measure) -> bool| {
            self.ops().next().is_none() || self.ops().any(|(_, op, sum)| has(op, sum))
        };
        match basis {
            Basis::Instructions => self.recording.metrics.has(Metric::OwnInstructions),
            Basis::Size => is_any(&|op, sum| sum.metrics.has(Metric::Bytes) || self.facts(op).size.is_some()),
            Basis::Own => is_any(&|_, sum| sum.metrics.has(Metric::OwnCost)),
            Basis::Count => true,
        }
    }

    /// Whether `table` breaks its facts down. In schema 1, a region may differ in that from the whole.
    pub fn is_covered<K: Key>(&self, table: &'a Tallies<K>, is_recorded: bool) -> bool {
        let is_excerpt = |(id, context): (_, &Context)| {
            matches!(context.kind, ContextKind::Excerpt(_)) && self.is_selected(id)
        };
        let may_differ =
            !is_recorded || self.scope.compile_time || self.recording.contexts.iter().any(is_excerpt);
        !may_differ || self.among(table).next().is_some() || (is_recorded && self.ops().next().is_none())
    }

    pub fn has_sites(&self) -> bool {
        let Recording { by_site, by_step, breakdowns, .. } = self.recording;
        self.is_covered(by_site, breakdowns.sites) || self.is_covered(by_step, false)
    }

    /// The functions that have a site or a step among its facts, whatever the scope says of files.
    pub fn functions_that_ran(&self) -> impl Iterator<Item = (FunctionId, &'a Function)> + use<'a> {
        let recording = self.recording;
        let mut traces: Vec<_> = self.among(&recording.by_step).map(|fact| fact.key.trace).collect();
        traces.dedup();
        let steps = traces.into_iter().flat_map(|trace| &recording.traces[trace].steps);
        let sites = self.among(&recording.by_site).map(|fact| &recording.sites[fact.key]).chain(steps);
        let mut ran = vec![false; recording.functions.items().len()];
        sites.filter_map(|site| site.place).for_each(|place| ran[place.function.index()] = true);
        recording.functions.iter().filter(move |(id, _)| ran[id.index()])
    }

    pub fn idle_instructions(&self) -> u128 {
        self.apart.get(&Phase::Idle).and_then(Measure::instructions).unwrap_or(0)
    }

    /// The sum of all that belongs to no op.
    pub fn rest(&self) -> Measure {
        self.beside_ops.values().sum()
    }
}

/// The best basis that all of `selections` have.
pub fn best_basis(selections: &[&Selection]) -> Basis {
    let shared = |basis: &Basis| selections.iter().all(|selection| selection.has(*basis));
    Basis::ALL.into_iter().find(shared).unwrap_or(Basis::Count)
}
