//! Lets the queries that still take this model read what is recorded now.

use super::{
    Counts, Function, Op, OpFacts, Place, Profile, Recording, Run, Site, Step, Tally, Tier, Time, Trace,
};
use crate::profile::{self as new, ContextId, ContextKind, Id, Metric, Phase, Seed, TierKind};
use std::collections::BTreeMap;
use std::sync::Arc;

impl From<&new::Profile> for Profile {
    fn from(profile: &new::Profile) -> Self {
        Self {
            runs: profile.runs.iter().map(run).collect(),
            recordings: profile.recordings.iter().map(Into::into).collect(),
        }
    }
}

fn run(run: &new::Run) -> Run {
    Run {
        command: run.command.clone(),
        root: run.root.clone(),
        exit: run.exit,
        hash_seed: run
            .seed
            .clone()
            .map(|seed| if let Seed::Fixed(seed) = seed { seed } else { "random".into() }),
        thresholds: run.thresholds.clone(),
        jit: run.jit,
        cold_start: run.cold_start,
        warmed_up: run.warmed_up,
        gaps: run.gaps.iter().map(ToString::to_string).collect(),
        repeats: run.repeats,
        user_ns: run.user_ns,
        system_ns: run.system_ns,
    }
}

fn op(op: &new::Op) -> Op {
    let tier = match op.tier.kind {
        TierKind::Interpreter => Tier::Bytecode,
        TierKind::Jit => Tier::Uop,
        TierKind::Compiler => Tier::Vop,
    };
    Op::new(tier, &op.name)
}

impl From<&new::Recording> for Recording {
    fn from(from: &new::Recording) -> Self {
        let facts = from.facts.iter().map(|(name, facts)| {
            let new::OpFacts { size, data_size, family, role, variant_of } = facts.clone();
            (op(name), OpFacts { size, data_size, family, role, variant_of })
        });
        let compiles = |kind: &ContextKind| *kind == ContextKind::Phase(Phase::CompileTime);
        let kinds = || from.contexts.items().iter().map(|context| &context.kind);
        let apart = from.inherit(false, |is, kind| is || kind.is_apart());
        let region = |name: &str| {
            let inside =
                from.inherit(false, |is, kind| (is || kind.region() == Some(name)) && !compiles(kind));
            (name.to_owned(), counts(from, |context| inside[context.index()]))
        };
        let compiling = from.inherit(false, |is, kind| is || compiles(kind));
        Self {
            runtime: from.runtime.clone(),
            facts: facts.collect(),
            processes: from.processes,
            counts: counts(from, |context| !apart[context.index()]),
            regions: kinds().filter_map(ContextKind::region).take(100).map(region).collect(),
            compile_time: kinds().any(compiles).then(|| counts(from, |context| compiling[context.index()])),
            notes: from.notes.iter().map(ToString::to_string).collect(),
        }
    }
}

fn sums<K: new::Key + Ord>(
    table: &new::Tallies<K>,
    wanted: impl Fn(ContextId) -> bool,
) -> BTreeMap<K, new::Tally> {
    let mut sums = BTreeMap::<K, new::Tally>::new();
    for fact in table.iter().filter(|fact| wanted(fact.context)) {
        let sum = sums.entry(fact.key).or_default();
        *sum = sum.plus(&fact.tally).unwrap_or(*sum);
    }
    sums
}

fn time(tally: &new::Tally) -> Time {
    Time { samples: tally[Metric::Samples], ns: tally[Metric::Ns] }
}

fn tally(tally: &new::Tally) -> Tally {
    Tally {
        count: tally[Metric::Count],
        bytes: tally.get(Metric::Bytes),
        routine_bytes: tally.get(Metric::RoutineBytes),
        own_cost: tally.get(Metric::OwnCost),
        misses: tally.get(Metric::Misses),
        time: Some(time(tally)).filter(|time| time.samples > 0),
    }
}

fn counts(from: &new::Recording, wanted: impl Fn(ContextId) -> bool + Copy) -> Counts {
    let is_jit_code = |id: ContextId| from.contexts[id].kind == ContextKind::Phase(Phase::JitCode);
    let by_op = sums(&from.by_op, |id| wanted(id) && !is_jit_code(id));
    let rest = by_op.get(&None).copied().unwrap_or_default();
    let named = |id| op(&from.ops[id]);
    let place = |place: new::Place| {
        let new::Function { file, name, first_line, package } = from.functions[place.function].clone();
        let function = Arc::new(Function { file, name, first_line, package });
        Place { function, offset: place.offset, line: place.line }
    };
    let mut detail = super::Detail { sources: from.sources.clone(), ..Default::default() };
    for (site, sum) in sums(&from.by_site, wanted) {
        let site = from.sites[site];
        if let Some(Place { function, offset, line }) = site.place.map(place) {
            detail
                .functions
                .entry(function)
                .or_default()
                .insert(Site { offset, line, op: named(site.op) }, tally(&sum));
        }
    }
    let mut traces = BTreeMap::<_, super::TraceTally>::new();
    for (step, sum) in sums(&from.by_step, wanted) {
        let trace = traces.entry(step.trace).or_default();
        trace.steps.resize(from.traces[step.trace].steps.len(), Default::default());
        trace.compiled += sum[Metric::TracesCompiled];
        let Tally { count, time, .. } = tally(&sum);
        trace.steps[step.index as usize] = super::StepTally { count, exits: sum[Metric::Misses], time };
    }
    for (id, sum) in traces {
        let steps = from.traces[id]
            .steps
            .iter()
            .map(|site| Step { op: named(site.op), place: site.place.map(place) });
        detail.traces.insert(Trace { steps: steps.collect() }, sum);
    }
    let pairs = sums(&from.by_pair, wanted).into_iter();
    let pairs = pairs.map(|(pair, sum)| ((named(pair.first), named(pair.second)), sum[Metric::Count]));
    let recorded = |metric| from.metrics.has(metric).then(|| rest[metric]);
    Counts {
        ops: by_op.iter().filter_map(|(id, sum)| Some((named((*id)?), tally(sum)))).collect(),
        pairs: from.breakdowns.pairs.then(|| pairs.collect()),
        detail: from.breakdowns.sites.then_some(detail),
        traces_compiled: recorded(Metric::TracesCompiled),
        jit_code_bytes: recorded(Metric::JitCodeBytes),
        jit_time: sums(&from.by_op, |id| wanted(id) && is_jit_code(id)).get(&None).map(time),
        outside_time: from.metrics.has(Metric::Ns).then(|| time(&rest)),
        gc_ns: recorded(Metric::GcNs),
    }
}
