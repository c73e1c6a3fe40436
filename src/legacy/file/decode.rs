//! The file's layout into the model. An error says what is damaged.

use super::layout::{self, Numbers};
use crate::legacy::{
    Counts, Detail, Function, Op, OpFacts, Place, Profile, Recording, Site, Step, StepTally, Tally, Time,
    Trace, TraceTally,
};
use std::collections::BTreeMap;
use std::sync::Arc;

type Result<T> = std::result::Result<T, String>;

pub fn profile(file: layout::File) -> Result<Profile> {
    let recordings = file.recordings.into_iter().map(recording).collect::<Result<_>>()?;
    Ok(Profile { runs: file.runs, recordings })
}

fn recording(stored: layout::Recording) -> Result<Recording> {
    let ops: Vec<_> = stored.ops.iter().map(|op| Op { tier: op.tier, name: op.name.clone() }).collect();
    let facts = ops.iter().zip(stored.ops).filter(|(_, stored)| !stored.unlisted).map(|(op, stored)| {
        let layout::Op { size, data_size, family, role, variant_of, .. } = stored;
        Ok((op.clone(), OpFacts { size, data_size, family, role, variant_of }))
    });
    let regions = stored.regions.into_iter().map(|(name, stored)| Ok((name, counts(stored, &ops)?)));
    Ok(Recording {
        runtime: stored.runtime,
        facts: distinct(facts, "an op")?,
        processes: stored.processes,
        counts: counts(stored.counts, &ops)?,
        regions: regions.collect::<Result<_>>()?,
        compile_time: stored.compile_time.map(|stored| counts(stored, &ops)).transpose()?,
        notes: stored.notes,
    })
}

fn counts(stored: layout::Counts, ops: &[Op]) -> Result<Counts> {
    let pair = |[a, b, count]: [u64; 3]| Ok(((item(ops, Some(a), "op")?, item(ops, Some(b), "op")?), count));
    Ok(Counts {
        ops: distinct(stored.ops.into_iter().map(|row| tally(row.0, ops)), "an op's count")?,
        pairs: stored.pairs.map(|pairs| distinct(pairs.into_iter().map(pair), "a pair")).transpose()?,
        detail: stored.detail.map(|stored| detail(stored, ops)).transpose()?,
        traces_compiled: stored.traces_compiled,
        jit_code_bytes: stored.jit_code_bytes,
        jit_time: stored.jit_time.map(|[samples, ns]| Time { samples, ns }),
        outside_time: stored.outside_time.map(|[samples, ns]| Time { samples, ns }),
        gc_ns: stored.gc_ns,
    })
}

fn tally(row: [Option<u64>; 8], ops: &[Op]) -> Result<(Op, Tally)> {
    let [op, count, misses, samples, ns, bytes, own_cost, routine_bytes] = row;
    let count = required(count, "count")?;
    Ok((
        item(ops, op, "op")?,
        Tally { count, bytes, routine_bytes, own_cost, misses, time: time(samples, ns) },
    ))
}

fn detail(stored: layout::Detail, ops: &[Op]) -> Result<Detail> {
    let (mut functions, mut with_sites) = (Vec::new(), Vec::new());
    for layout::Function { file, name, first_line, package, sites } in stored.functions {
        let function = Arc::new(Function { file, name, first_line, package });
        if let Some(sites) = sites {
            let sites = sites.into_iter().map(|Numbers([offset, line, rest @ ..])| {
                let ((offset, line), (op, tally)) = (position(offset, line)?, tally(rest, ops)?);
                Ok((Site { offset, line, op }, tally))
            });
            with_sites.push((function.clone(), distinct(sites, "a site")?));
        }
        functions.push(function);
    }
    let traces = stored.traces.into_iter().map(|trace| {
        let steps = trace.steps.into_iter().map(|row| step(row, ops, &functions));
        let (steps, tallies) = steps.collect::<Result<_>>()?;
        Ok((Trace { steps }, TraceTally { compiled: trace.compiled, steps: tallies }))
    });
    Ok(Detail {
        functions: distinct(with_sites.into_iter().map(Ok), "a function")?,
        traces: distinct(traces, "a trace")?,
        sources: stored.sources,
    })
}

fn step(row: Numbers<8>, ops: &[Op], functions: &[Arc<Function>]) -> Result<(Step, StepTally)> {
    let [op, count, exits, function, offset, line, samples, ns] = row.0;
    let place = function.map(|_| -> Result<_> {
        let (offset, line) = position(offset, line)?;
        Ok(Place { function: item(functions, function, "function")?, offset, line })
    });
    let (count, exits) = (required(count, "count")?, required(exits, "exit count")?);
    let step = Step { op: item(ops, op, "op")?, place: place.transpose()? };
    Ok((step, StepTally { count, exits, time: time(samples, ns) }))
}

fn position(offset: Option<u64>, line: Option<u64>) -> Result<(u32, Option<u32>)> {
    let narrow = |n: u64| u32::try_from(n).map_err(|_| format!("{n} is too large for an offset or a line"));
    Ok((narrow(required(offset, "offset")?)?, line.map(narrow).transpose()?))
}

fn time(samples: Option<u64>, ns: Option<u64>) -> Option<Time> {
    Some(Time { samples: samples?, ns: ns? })
}

fn required(value: Option<u64>, what: &str) -> Result<u64> {
    value.ok_or_else(|| format!("a row has no {what}"))
}

fn item<T: Clone>(list: &[T], index: Option<u64>, what: &str) -> Result<T> {
    let index = required(index, what)?;
    let item = usize::try_from(index).ok().and_then(|index| list.get(index));
    item.cloned().ok_or_else(|| format!("a row names {what} {index}, and {} are listed", list.len()))
}

/// A map would silently keep only the last of two rows for one key.
fn distinct<K: Ord, V>(rows: impl Iterator<Item = Result<(K, V)>>, what: &str) -> Result<BTreeMap<K, V>> {
    let rows: Vec<_> = rows.collect::<Result<_>>()?;
    let length = rows.len();
    let map = BTreeMap::from_iter(rows);
    if map.len() == length { Ok(map) } else { Err(format!("{what} is listed twice")) }
}
