//! Adds a JIT trace's uops to a process's counts.

use super::codes::Codes;
use super::flow::{LOOP_TOP, step_counts};
use super::places::places;
use super::{Harvester, add, add_time};
use crate::legacy::{self as profile, Counts, Op, StepTally, Tally, Trace};
use crate::runtime::Snapshot;
use crate::runtime::cpython::uops::Uop;
use crate::shared::cpython::Flow;
use crate::shared::cpython::LoggedUop;
use crate::shared::wire::Wire;
use std::collections::{BTreeMap, HashMap};

/// How many passes a thread may have under way in one trace: one, and more inside finalizers.
const PASSES_UNDER_WAY: u64 = 4;

pub struct TraceReader<'a> {
    pub harvester: &'a Harvester,
    pub snapshot: &'a Snapshot,
    pub codes: &'a Codes<'a>,
    /// The code that was running at a uop, by the uop's label.
    pub frames: &'a HashMap<u32, u32>,
}

impl TraceReader<'_> {
    /// Adds the trace in `record`. Returns `None` if its counts cannot be trusted.
    pub fn add(&self, mut record: &[u8], is_new: bool, counts: &mut Counts) -> Option<()> {
        // A forked child, or a region, inherits many traces and runs few.
        let mut counters = (u32::take(&mut record)?..u32::take(&mut record)?).step_by(8);
        if !is_new && counters.all(|counter| self.snapshot.count(counter) == 0) {
            return Some(());
        }
        let steps = Vec::<LoggedUop>::from_bytes(record)?;
        let known: Option<Vec<_>> = steps
            .iter()
            .map(|step| self.harvester.uops.get(&step.uop).map(|(op, flow)| (op, *flow)))
            .collect();
        let (ops, flows): (Vec<&Op>, Vec<Flow>) = known?.into_iter().unzip();
        let mut edges = steps.iter().flat_map(|step| step.jump.iter().chain(&step.error));
        edges.all(|edge| steps.get(usize::from(edge.to)).is_some_and(|exit| exit.entry != 0)).then_some(())?;
        let compiled = u64::from(is_new && *flows.first()? == Flow::Start);
        let stencils = &self.harvester.build.jit.as_ref()?.stencils;
        *counts.traces_compiled.as_mut()? += compiled;
        *counts.jit_code_bytes.as_mut()? +=
            compiled * steps.iter().map(|step| stencils[&step.uop].code_size).sum::<u64>();
        let (ran, imbalance) = step_counts(&steps, &flows, |counter| self.snapshot.count(counter));
        let detail = self.harvester.detail;
        let tally = |(step, &count): (&LoggedUop, &u64)| StepTally {
            count,
            exits: step.jump.as_ref().filter(|_| detail).map_or(0, |edge| self.snapshot.count(edge.counter)),
            time: self.snapshot.time_at(step.label).filter(|_| detail),
        };
        let tallies: Vec<StepTally> = steps.iter().zip(&ran).map(tally).collect();
        for (&op, &StepTally { count, exits, time }) in
            ops.iter().zip(&tallies).filter(|(_, tally)| tally.count > 0)
        {
            let tally = Tally { count, misses: detail.then_some(exits), time, ..Tally::default() };
            add(counts.ops.entry(op.clone()).or_default(), tally);
        }
        if detail && (compiled > 0 || ran.iter().any(|&count| count > 0)) {
            add_pairs(&steps, &ops, &flows, &tallies, counts.pairs.as_mut()?);
            let uops: Vec<Uop<'_>> = ops.iter().map(|op| Uop::new(&op.name)).collect();
            let placed = ops.iter().zip(places(&steps, &uops, self.frames, self.codes));
            let trace =
                Trace { steps: placed.map(|(&op, place)| profile::Step { op: op.clone(), place }).collect() };
            let total = counts.detail.as_mut()?.traces.entry(trace).or_default();
            total.compiled += compiled;
            total.steps.resize(tallies.len(), StepTally::default());
            for (total, tally) in total.steps.iter_mut().zip(tallies) {
                (total.count, total.exits) = (total.count + tally.count, total.exits + tally.exits);
                add_time(&mut total.time, tally.time);
            }
        }
        (imbalance <= PASSES_UNDER_WAY * self.snapshot.threads as u64).then_some(())
    }
}

/// Pairs within the trace. What follows an exit is in another trace, or is a bytecode.
fn add_pairs(
    steps: &[LoggedUop],
    ops: &[&Op],
    flows: &[Flow],
    tallies: &[StepTally],
    pairs: &mut BTreeMap<(Op, Op), u64>,
) {
    let loops: u64 = flows
        .iter()
        .zip(tallies)
        .filter(|&(&flow, _)| flow == Flow::Loop)
        .map(|(_, tally)| tally.count)
        .sum();
    for (index, (step, tally)) in steps.iter().zip(tallies).enumerate() {
        let mut pair = |to: usize, count: u64| {
            if let Some(&second) = ops.get(to).filter(|_| count > 0) {
                *pairs.entry((ops[index].clone(), second.clone())).or_default() += count;
            }
        };
        if flows[index] == Flow::Loop {
            pair(LOOP_TOP, tally.count);
        } else if let Some(next) = tallies.get(index + 1).filter(|_| !flows[index].ends()) {
            let onward = next.count.saturating_sub(if index + 1 == LOOP_TOP { loops } else { 0 });
            pair(index + 1, onward);
            step.jump.iter().for_each(|edge| pair(edge.to.into(), tally.exits));
            step.error
                .iter()
                .for_each(|edge| pair(edge.to.into(), tally.count.saturating_sub(onward + tally.exits)));
        }
    }
}
