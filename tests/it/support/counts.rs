//! A recording's facts added up in the plainest way, so that tests of recording do not rest on the queries.

use opcost::profile::{ContextId, ContextKind, Function, Id, Metric, Op, Phase, Recording, Site, Tally};
use std::collections::BTreeMap;

/// An op at a place, spelled out.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Spot {
    pub function: Function,
    pub offset: u32,
    pub line: Option<u32>,
    pub op: Op,
}

#[derive(Debug, Default)]
pub struct Counts {
    pub ops: BTreeMap<Op, Tally>,
    /// What belongs to no op, JIT code that was timed as a whole aside.
    pub no_op: Tally,
    pub jit_code: Tally,
    pub sites: BTreeMap<Spot, Tally>,
    /// The steps of traces. One whose place is unknown has a function with no name.
    pub steps: BTreeMap<Spot, Tally>,
    pub pairs: BTreeMap<(Op, Op), u64>,
}

pub trait Sums {
    /// All but compile time.
    fn counts(&self) -> Counts;
    /// All that ran while a region of this name was open.
    fn in_region(&self, name: &str) -> Counts;
    /// What ran with just these regions open, in this order.
    fn in_path(&self, names: &[&str]) -> Counts;
    /// What other threads ran while a region of this name was open.
    fn beside_region(&self, name: &str) -> Counts;
    fn compile_time(&self) -> Counts;
}

const COMPILING: ContextKind = ContextKind::Phase(Phase::CompileTime);
const BESIDE: ContextKind = ContextKind::Phase(Phase::OtherThreads);

fn is_apart(path: &[&ContextKind]) -> bool {
    path.contains(&&COMPILING) || path.contains(&&BESIDE)
}

impl Sums for Recording {
    fn beside_region(&self, name: &str) -> Counts {
        sum(self, |path| path.contains(&&BESIDE) && regions(path).contains(&name))
    }

    fn counts(&self) -> Counts {
        sum(self, |path| !is_apart(path))
    }

    fn in_region(&self, name: &str) -> Counts {
        sum(self, |path| !is_apart(path) && regions(path).contains(&name))
    }

    fn in_path(&self, names: &[&str]) -> Counts {
        sum(self, |path| !is_apart(path) && regions(path) == names)
    }

    fn compile_time(&self) -> Counts {
        sum(self, |path| path.contains(&&COMPILING))
    }
}

impl Counts {
    /// The sum of one metric over all ops.
    pub fn total(&self, metric: Metric) -> u64 {
        self.ops.values().map(|tally| tally[metric]).sum()
    }
}

fn regions<'a>(path: &[&'a ContextKind]) -> Vec<&'a str> {
    path.iter().rev().filter_map(|kind| kind.region()).collect()
}

fn add(total: &mut Tally, part: &Tally) {
    *total = total.plus(part).unwrap();
}

/// `wanted` gets a context's path from the inside out.
fn sum(recording: &Recording, wanted: impl Fn(&[&ContextKind]) -> bool) -> Counts {
    let Recording { contexts, ops, functions, .. } = recording;
    let path = |id| {
        std::iter::successors(Some(id), |&id: &ContextId| contexts[id].parent).map(|id| &contexts[id].kind)
    };
    let is_wanted: Vec<bool> = contexts.iter().map(|(id, _)| wanted(&path(id).collect::<Vec<_>>())).collect();
    let spot = |Site { op, place }| Spot {
        function: place.map(|place| functions[place.function].clone()).unwrap_or_default(),
        offset: place.map_or(0, |place| place.offset),
        line: place.and_then(|place| place.line),
        op: ops[op].clone(),
    };
    let mut counts = Counts::default();
    for fact in recording.by_op.iter().filter(|fact| is_wanted[fact.context.index()]) {
        let total = match fact.key {
            Some(op) => counts.ops.entry(ops[op].clone()).or_default(),
            None if contexts[fact.context].kind == ContextKind::Phase(Phase::JitCode) => &mut counts.jit_code,
            None => &mut counts.no_op,
        };
        add(total, &fact.tally);
    }
    for fact in recording.by_site.iter().filter(|fact| is_wanted[fact.context.index()]) {
        add(counts.sites.entry(spot(recording.sites[fact.key])).or_default(), &fact.tally);
    }
    for fact in recording.by_step.iter().filter(|fact| is_wanted[fact.context.index()]) {
        let site = recording.traces[fact.key.trace].steps[fact.key.index as usize];
        add(counts.steps.entry(spot(site)).or_default(), &fact.tally);
    }
    for fact in recording.by_pair.iter().filter(|fact| is_wanted[fact.context.index()]) {
        let pair = (ops[fact.key.first].clone(), ops[fact.key.second].clone());
        *counts.pairs.entry(pair).or_default() += fact.tally[Metric::Count];
    }
    counts
}
