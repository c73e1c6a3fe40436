//! Turns a CPython process's log and counters into counts.

mod codes;
mod flow;
mod lines;
mod places;
mod traces;

use super::build::{Build, LEAVES_INTERPRETER};
use super::thresholds::Thresholds;
use super::uops::Uop;
use crate::legacy::{ColdStart, Counts, Detail, Jit, Op, OpFacts, Recording, Role, Site, Tally, Tier, Time};
use crate::runtime::{FiredSite, Harvest, Log, Reader, SiteName, Snapshot};
use crate::shared::cpython::Flow;
use crate::shared::cpython::counters;
use crate::shared::cpython::{self as logged, cached, marker, record, site, vm_fault};
use crate::shared::layout::block;
use crate::shared::wire::Wire;
use codes::Codes;
use std::collections::{BTreeMap, HashMap};

const FAULTS: [(u64, &str); 3] = [
    (
        vm_fault::NOT_AS_PLANNED,
        "ran uncounted, because its memory did not match its file; do not replace or patch the file during a run",
    ),
    (
        vm_fault::STRANGE_LAYOUT,
        "does not lay out its frames or traces as its version does; use a release build",
    ),
    (
        vm_fault::JIT_STAYED_OFF,
        "ignored PYTHON_JIT, and its JIT could not be turned on; run it without -I and -E",
    ),
];

/// Reads the processes of one build.
pub struct Harvester {
    pub build: Build,
    pub thresholds: Thresholds,
    detail: bool,
    bytecodes: BTreeMap<u8, Op>,
    uops: BTreeMap<u16, (Op, Flow)>,
}

/// Adds one site's or step's executions to its op's, or to an equal site's.
fn add(total: &mut Tally, part: Tally) {
    total.count += part.count;
    if let Some(misses) = part.misses {
        *total.misses.get_or_insert(0) += misses;
    }
    add_time(&mut total.time, part.time);
}

fn add_time(total: &mut Option<Time>, part: Option<Time>) {
    if let Some(part) = part {
        let total = total.get_or_insert_default();
        (total.samples, total.ns) = (total.samples + part.samples, total.ns + part.ns);
    }
}

impl Harvester {
    pub fn new(build: Build, thresholds: Thresholds, detail: bool) -> Self {
        let bytecodes = build
            .probe
            .opcodes
            .iter()
            .map(|(&number, opcode)| (number, Op::new(Tier::Bytecode, &opcode.name)));
        let stencils = build.jit.iter().flat_map(|jit| &jit.stencils);
        let uops = stencils
            .map(|(&id, stencil)| (id, (Op::new(Tier::Uop, &stencil.name), Uop::new(&stencil.name).flow())));
        Self { bytecodes: bytecodes.collect(), uops: uops.collect(), build, thresholds, detail }
    }

    fn add_opcodes(&self, snapshot: &Snapshot, counts: &mut Counts) {
        for (&number, op) in &self.bytecodes {
            let counter = counters::opcode(number);
            if let count @ 1.. = snapshot.count(counter) {
                counts.ops.insert(op.clone(), Tally { count, ..Tally::default() });
            }
        }
    }

    fn add_site(
        &self,
        logged: &logged::LoggedSite,
        codes: &Codes<'_>,
        snapshot: &Snapshot,
        counts: &mut Counts,
    ) -> Option<()> {
        let (count, misses) =
            (snapshot.count(logged.counter + site::COUNT) / 2, snapshot.count(logged.counter + site::MISSES));
        let op = self.bytecodes.get(&logged.opcode).filter(|_| count > 0 || misses > 0)?;
        let watched = self.build.role(&self.build.probe.opcodes[&logged.opcode]) == Some(Role::Specialized);
        let tally = Tally { count, misses: watched.then_some(misses), ..Tally::default() };
        let place = codes.place(logged.code, logged.offset);
        let sites = counts.detail.as_mut()?.functions.entry(place.function).or_default();
        add(sites.entry(Site { offset: place.offset, line: place.line, op: op.clone() }).or_default(), tally);
        add(counts.ops.entry(op.clone()).or_default(), tally);
        Some(())
    }

    /// Sites are not timed one by one: that would cost another store for every op.
    fn add_opcode_times(&self, snapshot: &Snapshot, counts: &mut Counts) {
        for (&number, op) in &self.bytecodes {
            let time = snapshot.time_at(if self.detail {
                counters::pair_row(number)
            } else {
                counters::opcode(number)
            });
            let inside = counts.ops.get_mut(op).filter(|_| &*op.name != LEAVES_INTERPRETER);
            add_time(inside.map_or(&mut counts.outside_time, |tally| &mut tally.time), time);
        }
    }

    fn bytecode_pairs(&self, snapshot: &Snapshot) -> BTreeMap<(Op, Op), u64> {
        let pairs = self.bytecodes.iter().flat_map(|(&first, first_op)| {
            self.bytecodes.iter().filter_map(move |(&second, second_op)| {
                let count =
                    snapshot.count(counters::PAIRS + counters::pair_row(first) + 8 * u32::from(second));
                (count > 0).then(|| ((first_op.clone(), second_op.clone()), count))
            })
        });
        pairs.collect()
    }

    fn fired(&self, logged: &logged::LoggedSite, codes: &Codes<'_>) -> Option<FiredSite> {
        let (opcode, place) =
            (self.build.probe.opcodes.get(&logged.opcode)?, codes.place(logged.code, logged.offset));
        let (file, function) = (place.function.file.clone(), place.function.name.clone());
        Some(FiredSite {
            name: SiteName { file, function, first_line: place.function.first_line?, offset: place.offset },
            line: place.line,
            op: opcode.family.clone().unwrap_or(opcode.name.clone()),
            starts_trace: !opcode.adapts(),
        })
    }
}

impl Reader for Harvester {
    fn facts(&self) -> BTreeMap<Op, OpFacts> {
        self.build.facts()
    }

    fn faults(&self) -> &'static [(u64, &'static str)] {
        &FAULTS
    }

    fn running(&self, word: u64) -> u32 {
        match (word >> 32) as u32 {
            marker::IN_AGENT => block::OUTSIDE,
            block::OUTSIDE => word as u32,
            current => current,
        }
    }

    fn settle(&self, block: &mut [u64]) {
        let entries =
            (counters::SITE_CACHE..counters::SITE_CACHE + cached::RECORD).step_by(16).filter(|_| self.detail);
        for entry in entries {
            let word = |field: u32| block.get((entry + field) as usize / 8).copied().unwrap_or(0);
            let (record, share) = (word(cached::RECORD) as u32, cached::share(word(cached::COUNT)));
            if let Some(count) = block
                .get_mut((record + site::COUNT) as usize / 8)
                .filter(|count| record != 0 && **count % 2 == 1)
            {
                *count = count.wrapping_add(share);
            }
        }
    }

    fn harvest(&self, log: &Log, snapshot: &Snapshot) -> Harvest {
        let has_jit = self.build.jit.is_some();
        let sampled = |marker| snapshot.time.as_ref().map(|_| snapshot.time_at(marker).unwrap_or_default());
        let mut counts = Counts {
            pairs: self.detail.then(|| self.bytecode_pairs(snapshot)),
            detail: self.detail.then(Detail::default),
            traces_compiled: has_jit.then_some(0),
            jit_code_bytes: has_jit.then_some(0),
            jit_time: sampled(marker::IN_JIT).filter(|_| has_jit && !self.detail),
            outside_time: sampled(block::OUTSIDE),
            ..Counts::default()
        };
        self.add_opcodes(snapshot, &mut counts);
        let (mut harvest, mut codes, mut frames, mut traces) =
            (Harvest::default(), Codes::new(), HashMap::new(), Vec::new());
        for (kind, bytes) in log.records() {
            let site = || logged::LoggedSite::from_bytes(bytes);
            match kind {
                record::CODE => codes.push(bytes),
                record::SITE => {
                    _ = site().and_then(|site| self.add_site(&site, &codes, snapshot, &mut counts))
                }
                record::FIRED => harvest.fired.extend(site().and_then(|site| self.fired(&site, &codes))),
                record::FRAME => frames
                    .extend(logged::LoggedFrame::from_bytes(bytes).map(|frame| (frame.label, frame.code))),
                record::TRACE => traces.push(bytes),
                _ => {}
            }
        }
        self.add_opcode_times(snapshot, &mut counts);
        let ran = |name: &str| counts.ops.contains_key(&Op::new(Tier::Bytecode, name));
        let jit_was_on = !traces.is_empty() || ran("JUMP_BACKWARD_JIT");
        if !has_jit && ran("ENTER_EXECUTOR") {
            let runtime = self.build.runtime();
            harvest.gaps.push(format!(
                "{runtime} ran uops, but has no JIT stencils to count them in; set PYTHON_JIT=0"
            ));
        }
        let reader = traces::TraceReader { harvester: self, snapshot, codes: &codes, frames: &frames };
        let new = log.records_from(snapshot.earlier_log).filter(|&(kind, _)| kind == record::TRACE).count();
        let newest_first = traces.into_iter().rev().enumerate();
        let unsound =
            newest_first.filter(|&(age, bytes)| reader.add(bytes, age < new, &mut counts).is_none()).count();
        if unsound > 0 {
            let runtime = self.build.runtime();
            harvest.gaps.push(format!(
                "the counters of some traces of {runtime} do not balance; run it with the JIT off"
            ));
        }
        harvest.recording = Recording { runtime: self.build.runtime(), counts, ..Recording::default() };
        harvest.cold_start = ColdStart {
            compiled: snapshot.count(counters::COMPILED),
            rewritten: snapshot.count(counters::REWRITTEN),
        };
        if has_jit && jit_was_on {
            harvest.recording.runtime.jit = Some(Jit::On);
        }
        harvest
    }

    fn answer(&self, request: &str, _: &dyn Fn() -> Counts) -> Option<String> {
        let values =
            self.thresholds.values.iter().map(|(name, in_force)| format!("{name} {}\n", in_force.value));
        (request == "thresholds").then(|| values.collect())
    }
}
