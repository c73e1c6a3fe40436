//! The model into the file's layout.

use super::layout::{self, Numbers};
use crate::legacy::{Counts, Detail, Function, Op, OpFacts, Profile, Recording, Tally, Time};
use indexmap::IndexSet;

pub fn profile(profile: &Profile) -> layout::File {
    layout::File {
        format: layout::FORMAT.into(),
        schema: layout::SCHEMA,
        runs: profile.runs.clone(),
        recordings: profile.recordings.iter().map(recording).collect(),
    }
}

fn recording(recording: &Recording) -> layout::Recording {
    let mut ops = Ops(recording.facts.keys().collect());
    let counts = ops.counts(&recording.counts);
    let regions = recording.regions.iter().map(|(name, counts)| (name.clone(), ops.counts(counts))).collect();
    let compile_time = recording.compile_time.as_ref().map(|counts| ops.counts(counts));
    let ops = ops.0.into_iter().map(|op| {
        let facts = recording.facts.get(op);
        let OpFacts { size, data_size, family, role, variant_of } = facts.cloned().unwrap_or_default();
        let (tier, name, unlisted) = (op.tier, op.name.clone(), facts.is_none());
        layout::Op { tier, name, size, data_size, family, role, variant_of, unlisted }
    });
    layout::Recording {
        runtime: recording.runtime.clone(),
        processes: recording.processes,
        notes: recording.notes.clone(),
        ops: ops.collect(),
        counts,
        regions,
        compile_time,
    }
}

/// Numbers each op as it is first met.
struct Ops<'a>(IndexSet<&'a Op>);

impl<'a> Ops<'a> {
    fn index(&mut self, op: &'a Op) -> u64 {
        self.0.insert_full(op).0 as u64
    }

    fn tally(&mut self, op: &'a Op, tally: &Tally) -> [Option<u64>; 8] {
        let [samples, ns] = time(tally.time);
        let Tally { count, misses, bytes, own_cost, routine_bytes, .. } = *tally;
        [Some(self.index(op)), Some(count), misses, samples, ns, bytes, own_cost, routine_bytes]
    }

    fn counts(&mut self, counts: &'a Counts) -> layout::Counts {
        layout::Counts {
            ops: counts.ops.iter().map(|(op, tally)| Numbers(self.tally(op, tally))).collect(),
            pairs: counts.pairs.as_ref().map(|pairs| {
                pairs.iter().map(|((a, b), count)| [self.index(a), self.index(b), *count]).collect()
            }),
            traces_compiled: counts.traces_compiled,
            jit_code_bytes: counts.jit_code_bytes,
            jit_time: counts.jit_time.map(|time| [time.samples, time.ns]),
            outside_time: counts.outside_time.map(|time| [time.samples, time.ns]),
            gc_ns: counts.gc_ns,
            detail: counts.detail.as_ref().map(|detail| self.detail(detail)),
        }
    }

    fn detail(&mut self, detail: &'a Detail) -> layout::Detail {
        let mut functions: IndexSet<&Function> = detail.functions.keys().map(|f| &**f).collect();
        let traces = detail.traces.iter().map(|(trace, tally)| {
            let steps = trace.steps.iter().enumerate().map(|(index, step)| {
                let ran = tally.steps.get(index).copied().unwrap_or_default();
                let place = step.place.as_ref();
                let [samples, ns] = time(ran.time);
                Numbers([
                    Some(self.index(&step.op)),
                    Some(ran.count),
                    Some(ran.exits),
                    place.map(|place| functions.insert_full(&place.function).0 as u64),
                    place.map(|place| place.offset.into()),
                    place.and_then(|place| place.line).map(u64::from),
                    samples,
                    ns,
                ])
            });
            layout::Trace { compiled: tally.compiled, steps: steps.collect() }
        });
        let traces = traces.collect();
        // Functions that only traces name come after those with sites.
        let mut sites = detail.functions.values();
        let functions = functions.into_iter().map(|function| layout::Function {
            file: function.file.clone(),
            name: function.name.clone(),
            first_line: function.first_line,
            package: function.package.clone(),
            sites: sites.next().map(|sites| {
                let rows = sites.iter().map(|(site, tally)| {
                    let mut row = [None; 10];
                    row[..2].copy_from_slice(&[Some(site.offset.into()), site.line.map(u64::from)]);
                    row[2..].copy_from_slice(&self.tally(&site.op, tally));
                    Numbers(row)
                });
                rows.collect()
            }),
        });
        layout::Detail { functions: functions.collect(), traces, sources: detail.sources.clone() }
    }
}

fn time(time: Option<Time>) -> [Option<u64>; 2] {
    [time.map(|time| time.samples), time.map(|time| time.ns)]
}
