//! The counts of schema 1, which other VMs write too. Files of this shape must open in every later release.

use crate::profile::code::{Function, Place, Site, Trace};
use crate::profile::context::{Context, ContextKind, Phase};
use crate::profile::recording::Recording;
use crate::profile::table::{ContextId, FunctionId, Id, OpId};
use crate::profile::tallies::{Key, Pair, Step, Tallies};
use crate::profile::tally::{Metric, Tally};
use serde::Deserialize;
use std::collections::BTreeMap;

type Result<T> = std::result::Result<T, String>;

/// What follows the op in an op's or a site's row.
const FIGURES: [Metric; 7] = {
    use Metric::*;
    [Count, Misses, Samples, Ns, Bytes, OwnCost, RoutineBytes]
};

#[derive(Deserialize)]
pub struct Counts {
    /// `[op, FIGURES...]`
    ops: Vec<Row>,
    /// `[first op, second op, count]`
    pairs: Option<Vec<[u64; 3]>>,
    traces_compiled: Option<u64>,
    jit_code_bytes: Option<u64>,
    /// `[samples, ns]`
    jit_time: Option<[u64; 2]>,
    outside_time: Option<[u64; 2]>,
    gc_ns: Option<u64>,
    detail: Option<Detail>,
}

#[derive(Deserialize)]
struct Detail {
    /// Steps name a function by its index here.
    functions: Vec<StoredFunction>,
    #[serde(default)]
    traces: Vec<StoredTrace>,
    #[serde(default)]
    sources: BTreeMap<String, String>,
}

#[derive(Deserialize)]
struct StoredFunction {
    file: String,
    name: String,
    first_line: Option<u32>,
    package: Option<String>,
    /// `[offset, line, op, FIGURES...]`
    sites: Option<Vec<Row>>,
}

#[derive(Deserialize)]
struct StoredTrace {
    compiled: u64,
    /// `[op, count, exits, function, offset, line, samples, ns]`
    steps: Vec<Row>,
}

/// Numbers and nulls, without the last nulls.
#[derive(Deserialize)]
struct Row(Box<[Option<u64>]>);

impl Row {
    fn get(&self, index: usize) -> Option<u64> {
        *self.0.get(index)?
    }

    fn required(&self, index: usize, what: &str) -> Result<u64> {
        self.get(index).ok_or_else(|| format!("a row has no {what}"))
    }

    /// The place whose offset and line start at `index`.
    fn place(&self, function: FunctionId, index: usize) -> Result<Place> {
        let narrow =
            |n: u64| u32::try_from(n).map_err(|_| format!("{n} is too large for an offset or a line"));
        let (offset, line) = (narrow(self.required(index, "offset")?)?, self.get(index + 1).map(narrow));
        Ok(Place { function, offset, line: line.transpose()? })
    }
}

pub fn read(
    into: &mut Recording,
    counts: Counts,
    regions: BTreeMap<String, Counts>,
    compile_time: Option<Counts>,
) -> Result<()> {
    (into.breakdowns.sites, into.breakdowns.pairs) = (counts.detail.is_some(), counts.pairs.is_some());
    let regions = regions.into_iter().map(|(name, counts)| (ContextKind::Excerpt(name), counts));
    let others = regions.chain(compile_time.map(|counts| (ContextKind::Phase(Phase::CompileTime), counts)));
    BlockReader::read(into, ContextId::ROOT, counts)?;
    for (kind, counts) in others {
        let context = into.contexts.intern(Context { parent: Some(ContextId::ROOT), kind });
        BlockReader::read(into, context, counts)?;
    }
    Ok(())
}

/// Reads the counts of one context.
struct BlockReader<'a> {
    into: &'a mut Recording,
    context: ContextId,
    is_timed: bool,
}

impl BlockReader<'_> {
    fn read(into: &mut Recording, context: ContextId, counts: Counts) -> Result<()> {
        let mut this = BlockReader { into, context, is_timed: counts.outside_time.is_some() };
        let ops = counts.ops.iter().map(|row| this.tally(row, 0));
        for (op, tally) in distinct(ops, "an op's count")? {
            this.into.add(context, op, &tally);
        }
        let timed =
            |[samples, ns]: [u64; 2]| Tally::default().with(Metric::Samples, samples).with(Metric::Ns, ns);
        let rest = counts.outside_time.map(timed).unwrap_or_default();
        let rest = rest.with(Metric::TracesCompiled, counts.traces_compiled).with(Metric::GcNs, counts.gc_ns);
        this.into.add(context, None, &rest.with(Metric::JitCodeBytes, counts.jit_code_bytes));
        if let Some(time) = counts.jit_time {
            let jit_code = this.into.phase(context, Phase::JitCode);
            this.into.add(jit_code, None, &timed(time));
        }
        let pair = |&[first, second, count]: &[u64; 3]| {
            Ok((Pair { first: this.op(first)?, second: this.op(second)? }, Tally::count(count)))
        };
        let pairs = distinct(counts.pairs.iter().flatten().map(pair), "a pair")?;
        add_all(&mut this.into.by_pair, context, pairs);
        counts.detail.map_or(Ok(()), |detail| this.detail(detail))
    }

    fn op(&self, index: u64) -> Result<OpId> {
        in_range(index, self.into.ops.items().len(), "op").map(OpId::at)
    }

    /// The op at `start` of `row`, and the figures after it.
    fn tally(&self, row: &Row, start: usize) -> Result<(OpId, Tally)> {
        row.required(start + 1, "count")?;
        let has_time = self.is_timed && row.get(start + 3).and(row.get(start + 4)).is_some();
        let figures = FIGURES.into_iter().zip(start + 1..);
        let figures =
            figures.filter(|(metric, _)| has_time || !matches!(metric, Metric::Samples | Metric::Ns));
        let tally =
            figures.fold(Tally::default(), |tally, (metric, index)| tally.with(metric, row.get(index)));
        Ok((self.op(row.required(start, "op")?)?, tally))
    }

    fn detail(&mut self, detail: Detail) -> Result<()> {
        for (file, digest) in detail.sources {
            self.into.add_source(file, digest);
        }
        let mut functions = Vec::new();
        for StoredFunction { file, name, first_line, package, sites } in detail.functions {
            let function = self.into.functions.intern(Function { file, name, first_line, package });
            functions.push(function);
            let sites = sites.iter().flatten().map(|row| {
                let ((op, tally), place) = (self.tally(row, 2)?, Some(row.place(function, 0)?));
                Ok((self.into.sites.intern(Site { op, place }), tally))
            });
            let sites = distinct(sites, "a site")?;
            add_all(&mut self.into.by_site, self.context, sites);
        }
        let traces = detail.traces.into_iter().map(|trace| self.trace(trace, &functions).map(|id| (id, ())));
        distinct(traces, "a trace").map(drop)
    }

    fn trace(&mut self, stored: StoredTrace, functions: &[FunctionId]) -> Result<usize> {
        let site = |row: &Row| {
            let place = |index| row.place(functions[in_range(index, functions.len(), "function")?], 4);
            Ok(Site { op: self.op(row.required(0, "op")?)?, place: row.get(3).map(place).transpose()? })
        };
        let mut steps: Vec<_> = stored.steps.iter().map(site).collect::<Result<_>>()?;
        steps.shrink_to_fit();
        let trace = self.into.traces.intern(Trace { steps });
        self.into.add_compilations(self.context, trace, stored.compiled);
        for (index, row) in (0..).zip(&stored.steps) {
            let mut tally =
                Tally::count(row.required(1, "count")?).with(Metric::Misses, row.required(2, "exit count")?);
            if let Some((samples, ns)) = row.get(6).zip(row.get(7)).filter(|_| self.is_timed) {
                tally = tally.with(Metric::Samples, samples).with(Metric::Ns, ns);
            }
            if tally != Tally::count(0).with(Metric::Misses, 0) {
                self.into.by_step.add(self.context, Step { trace, index }, &tally);
            }
        }
        Ok(trace.index())
    }
}

fn add_all<K: Key>(table: &mut Tallies<K>, context: ContextId, rows: BTreeMap<K, Tally>) {
    rows.into_iter().for_each(|(key, tally)| table.add(context, key, &tally));
}

fn in_range(index: u64, length: usize, what: &str) -> Result<usize> {
    let found = usize::try_from(index).ok().filter(|index| *index < length);
    found.ok_or_else(|| format!("a row names {what} {index}, and {length} are listed"))
}

/// Two rows for one key are a slip of the writer's, and there is no telling which one is right.
fn distinct<K: Ord, V>(rows: impl Iterator<Item = Result<(K, V)>>, what: &str) -> Result<BTreeMap<K, V>> {
    let rows: Vec<_> = rows.collect::<Result<_>>()?;
    let length = rows.len();
    let map = BTreeMap::from_iter(rows);
    if map.len() == length { Ok(map) } else { Err(format!("{what} is listed twice")) }
}
