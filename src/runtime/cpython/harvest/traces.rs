//! Adds a JIT trace's uops to a recording.

use super::flow::{LOOP_TOP, step_counts};
use super::logged::Logged;
use super::names::{KnownUop, Names};
use super::places::places;
use super::words;
use crate::profile::{ContextId, Metric, Recording, Site, Step, Tally, Trace, TraceId};
use crate::runtime::{Gains, Reading};
use crate::shared::cpython::{Flow, LoggedUop};
use crate::shared::wire::Wire;
use hashbrown::HashMap;

/// How many passes a thread may have under way in one trace: one, and more inside finalizers.
const PASSES_UNDER_WAY: u64 = 4;

pub struct Traces<'a> {
    logged: &'a Logged,
    detail: bool,
    /// By index in the log.
    ids: HashMap<u32, TraceId>,
    /// The instructions in the traces' own code, since this was last taken.
    pub own_instructions: u64,
}

/// What one trace did in one context.
pub struct Passes<'a> {
    /// The trace's index in the log.
    pub trace: u32,
    /// Its first counter, which counts its compilation.
    pub compiled: u32,
    pub context: ContextId,
    pub reading: &'a Reading,
    /// Those of the reading's gains that are the trace's.
    pub gains: Gains<'a>,
}

impl<'a> Traces<'a> {
    pub fn new(logged: &'a Logged, detail: bool) -> Self {
        Self { logged, detail, ids: HashMap::new(), own_instructions: 0 }
    }

    /// Returns `None` if the counts cannot be trusted.
    pub fn add(&mut self, names: &mut Names<'_>, passes: &Passes<'_>) -> Option<()> {
        let Passes { context, reading, gains, .. } = *passes;
        let steps = Vec::<LoggedUop>::from_bytes(&self.logged.traces[passes.trace as usize])?;
        let uops: Vec<KnownUop<'_>> = steps.iter().map(|step| names.uop(step.uop)).collect::<Option<_>>()?;
        let flows: Vec<Flow> = uops.iter().map(|uop| uop.flow).collect();
        let mut edges = steps.iter().flat_map(|step| step.jump.iter().chain(&step.error));
        edges.all(|edge| steps.get(usize::from(edge.to)).is_some_and(|exit| exit.entry != 0)).then_some(())?;
        let compiled = if *flows.first()? == Flow::Start { gains.of(passes.compiled) } else { 0 };
        if compiled > 0 {
            let bytes = compiled * uops.iter().map(|uop| uop.code_size).sum::<u64>();
            let tally =
                Tally::default().with(Metric::TracesCompiled, compiled).with(Metric::JitCodeBytes, bytes);
            names.recording.add(context, None, &tally);
        }
        let (counts, imbalance) = step_counts(&steps, &flows, |counter| gains.of(counter));
        let tally = |(step, count): (&LoggedUop, u64)| {
            let tally = words::of_uop(gains, step, count, self.detail, &self.logged.prepaid);
            if self.detail { reading.timed(step.label, tally) } else { tally }
        };
        let tallies: Vec<Tally> = steps.iter().zip(counts).map(tally).collect();
        self.own_instructions += tallies.iter().map(|tally| tally[Metric::OwnInstructions]).sum::<u64>();
        let mut ran = (0..).zip(&tallies).filter(|(_, tally)| !words::is_nothing(tally)).peekable();
        if !self.detail {
            ran.for_each(|(index, tally)| names.recording.add(context, uops[index as usize].op, tally));
        } else if compiled > 0 || ran.peek().is_some() {
            let trace = *self.ids.entry(passes.trace).or_insert_with(|| {
                let places = places(&steps, &uops, &self.logged.frames, names);
                let steps = uops.iter().zip(places).map(|(uop, place)| Site { op: uop.op, place }).collect();
                names.recording.traces.intern(Trace { steps })
            });
            names.recording.add_compilations(context, trace, compiled);
            ran.for_each(|(index, tally)| names.recording.add_step(context, Step { trace, index }, tally));
            add_pairs(&mut names.recording, context, &steps, &uops, &tallies);
        }
        (imbalance <= PASSES_UNDER_WAY * reading.blocks_read).then_some(())
    }
}

/// Pairs within the trace. What follows an exit is in another trace, or is a bytecode.
fn add_pairs(
    into: &mut Recording,
    context: ContextId,
    steps: &[LoggedUop],
    uops: &[KnownUop<'_>],
    tallies: &[Tally],
) {
    let count = |index: usize| tallies[index][Metric::Count];
    let loops: u64 = (0..uops.len()).filter(|&index| uops[index].flow == Flow::Loop).map(count).sum();
    for (index, (step, first)) in steps.iter().zip(uops).enumerate() {
        let mut pair = |to: usize, count: u64| {
            if let Some(second) = uops.get(to).filter(|_| count > 0) {
                into.add_pair(context, first.op, second.op, count);
            }
        };
        if first.flow == Flow::Loop {
            pair(LOOP_TOP, count(index));
        } else if index + 1 < steps.len() && !first.flow.ends() {
            let onward = count(index + 1).saturating_sub(if index + 1 == LOOP_TOP { loops } else { 0 });
            let exits = tallies[index][Metric::Misses];
            pair(index + 1, onward);
            if let Some(edge) = &step.jump {
                pair(edge.to.into(), exits);
            }
            // A pass that is still in this uop has not gone on, and has raised nothing either.
            if let Some(error) = step.error.as_ref().map(|edge| usize::from(edge.to)) {
                pair(error, count(index).saturating_sub(onward + exits).min(count(error)));
            }
        }
    }
}
