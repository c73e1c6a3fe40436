//! Turns a process's log and counters into counts by VOP, function and line.

use super::flow::{self, Stop};
use super::forms::Source;
use super::log::{Armed, Records};
use super::record::{COUNTER_BYTES, Unit};
use crate::legacy::{Counts, Detail, Function, Op, Recording, Runtime, Site, Tally, Tier, Time};
use crate::runtime::{Harvest, Log, Snapshot};
use crate::shared::layout::block;
use crate::shared::sbcl::TWIN;
use std::collections::HashMap;
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

/// Lisp's universal time at the Unix epoch.
const UNIX_EPOCH: i64 = 2_208_988_800;
const NO_FILE: &str = "<eval>";
const PRECOMPILED: &str = "Only code compiled under opcost is counted. SBCL's own functions and contribs are precompiled, and were not.";
const DAMAGED: &str =
    "SBCL's description of some code was damaged, so that code was left out; clear opcost's cache";

/// What `snapshot` holds. With `detail`, sites are kept apart by form and have their sampled time.
pub fn harvest(runtime: &Runtime, detail: bool, log: &Log, snapshot: &Snapshot) -> Harvest {
    let records = Records::read(log);
    let mut tallier =
        Tallier { records: &records, snapshot, detail, sources: HashMap::new(), damaged: records.damaged };
    let (mut counts, compile_time) = (tallier.counts(0), tallier.counts(TWIN));
    // User time includes the compiler's, so GC time does too.
    counts.gc_ns =
        records.gc_ns_counter.map(|counter| snapshot.count(counter) + snapshot.count(counter + TWIN));
    if detail && snapshot.time.is_some() {
        counts.outside_time = Some(snapshot.time_at(block::OUTSIDE).unwrap_or_default());
    }
    let mut notes = vec![PRECOMPILED.to_owned()];
    if let [first, others @ ..] = &records.precompiled[..] {
        let others = if others.is_empty() { String::new() } else { format!(" and {} more", others.len()) };
        notes.push(format!(
            "FASLs made without opcost were not counted: {first}{others}. Compile them under opcost."
        ));
    }
    let recording = Recording {
        runtime: Runtime { version: records.version.into(), ..runtime.clone() },
        counts,
        compile_time: Some(compile_time),
        notes: notes.into_iter().collect(),
        ..Recording::default()
    };
    Harvest {
        recording,
        gaps: tallier.damaged.then(|| DAMAGED.into()).into_iter().collect(),
        ..Harvest::default()
    }
}

struct Tallier<'a> {
    records: &'a Records<'a>,
    snapshot: &'a Snapshot,
    detail: bool,
    /// By name and date. A file that has changed or gone since it was compiled has no source, and so no lines.
    sources: HashMap<(&'a str, u64), Option<Source>>,
    damaged: bool,
}

impl<'a> Tallier<'a> {
    /// The counts in the counters themselves, with a `shift` of 0, or in their twins.
    fn counts(&mut self, shift: u32) -> Counts {
        let (mut counts, mut detail) = (Counts::default(), Detail::default());
        for armed in &self.records.units {
            self.damaged |= self.add_unit(armed, shift, &mut detail).is_none();
        }
        for (site, tally) in detail.functions.values().flatten() {
            self.damaged |= counts.ops.entry(site.op.clone()).or_default().add(tally).is_err();
        }
        Counts { detail: Some(detail), ..counts }
    }

    fn add_unit(&mut self, armed: &Armed<'a>, shift: u32, detail: &mut Detail) -> Option<()> {
        let snapshot = self.snapshot;
        let counter = |index: u32| armed.base + index * COUNTER_BYTES + shift;
        let probes: Vec<u64> = (0..armed.probes).map(|index| snapshot.count(counter(index))).collect();
        let stops = self.records.stops.get(&armed.base).into_iter().flatten();
        let stops: Vec<Stop> =
            stops.map(|&(counter, pc)| Stop { pc, count: snapshot.count(counter + shift) as i64 }).collect();
        if probes.iter().all(|&count| count == 0) && stops.iter().all(|stop| stop.count == 0) {
            return Some(());
        }
        let unit: Unit<'a> = postcard::from_bytes(armed.unit).ok()?;
        let lines = self.lines(&unit, &self.records.features[armed.features]);
        let functions = functions(&unit, &lines)?;
        let ops: Vec<Op> = unit.vops.iter().map(|vop| Op::new(Tier::Vop, vop.name)).collect();
        for ((site, count), index) in
            unit.sites.iter().zip(flow::site_counts(&unit, &probes, &stops)?).zip(0..)
        {
            if count == 0 {
                continue;
            }
            let is_timed = self.detail && index < armed.marks;
            let time: Option<Time> =
                is_timed.then(|| snapshot.time_at(counter(armed.probes + index))).flatten();
            let tally = Tally {
                count,
                bytes: Some(count.checked_mul(site.bytes)?),
                own_cost: Some(count.checked_mul(unit.vops.get(site.vop)?.template_cost)?),
                routine_bytes: Some(count.checked_mul(site.routine_bytes)?),
                time,
                ..Tally::default()
            };
            let offset = if self.detail { site.form as u32 } else { 0 };
            let place = Site { offset, line: *lines.get(site.form)?, op: ops[site.vop].clone() };
            let sites = detail.functions.entry(functions.get(site.function)?.clone()).or_default();
            sites.entry(place).or_default().add(&tally).ok()?;
        }
        Some(())
    }

    /// The line of each of the unit's forms.
    fn lines(&mut self, unit: &Unit<'a>, features: &[String]) -> Vec<Option<u32>> {
        let source = self.sources.entry((unit.file, unit.written)).or_insert_with(|| {
            let found = std::fs::metadata(unit.file).ok()?;
            let is_unchanged = found.is_file() && found.mtime() + UNIX_EPOCH == unit.written as i64;
            is_unchanged.then(|| std::fs::read(unit.file).ok().map(Source::new))?
        });
        unit.forms.iter().map(|form| source.as_mut()?.line(form, features)).collect()
    }
}

fn functions(unit: &Unit, lines: &[Option<u32>]) -> Option<Vec<Arc<Function>>> {
    let file = if unit.file.is_empty() { NO_FILE } else { unit.file };
    let functions = unit.functions.iter().map(|function| {
        Some(Arc::new(Function {
            file: file.into(),
            name: function.name.into(),
            first_line: *lines.get(function.form)?,
            package: Some(function.package.into()),
        }))
    });
    functions.collect()
}
