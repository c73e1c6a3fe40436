//! Turns a CPython process's log and counters into facts.

mod bytecodes;
mod calls;
mod flow;
mod lines;
mod logged;
mod names;
mod places;
mod settle;
mod traces;
mod words;

use super::build::Build;
use super::conditions::Conditions;
use super::plan::call_tree;
use super::plan::translation::activities;
use super::thresholds::Thresholds;
use crate::profile::{
    ContextId, Gap, Jit, Metric, Native, Op, OpFacts, Phase, Recording, Role, Seed, Site, Tally, Tier,
};
use crate::runtime::{
    BlockChange, FiredSite, Gain, Harvest, Index, Reader, Reading, Settings, SiteName, Time, accounts,
};
use crate::shared::cpython::{LoggedSite, counters, marker, vm_fault};
use crate::shared::layout::block;
use calls::Calls;
use logged::{Counted, Logged};
use names::Names;
use std::collections::BTreeMap;
use std::rc::Rc;
use traces::{Passes, Traces};

const FAULTS: [(u64, &str); 4] = [
    (
        vm_fault::PROTECTION_REFUSED,
        "ran uncounted, because a policy of the system's (W^X) forbids making memory executable; exempt it",
    ),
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
    pub build: Rc<Build>,
    pub thresholds: Thresholds,
    seed: Seed,
    detail: bool,
    /// Whether machine instructions are counted. If not, time is sampled.
    translated: bool,
    /// The name of the file that holds the interpreter.
    image_name: String,
    /// By opcode.
    can_miss: [bool; 256],
}

impl Harvester {
    pub fn new(
        build: Rc<Build>,
        settings: &Settings,
        conditions: &Conditions,
        translated: bool,
        image_name: String,
    ) -> Self {
        let role = |number| build.role(build.probe.opcodes.get(&(number as u8))?);
        Self {
            can_miss: std::array::from_fn(|number| role(number) == Some(Role::Specialized)),
            thresholds: Thresholds::new(settings, &build, conditions),
            seed: conditions.described_seed(),
            build,
            detail: settings.detail,
            translated,
            image_name,
        }
    }

    /// Says what is recorded, of which a short process may have no fact.
    fn declare(&self, recording: &mut Recording) {
        let has_jit = self.build.jit.is_some();
        recording.runtime = self.build.runtime();
        (recording.breakdowns.sites, recording.breakdowns.pairs) = (self.detail, self.detail);
        recording.metrics |=
            [Metric::Count].into_iter().chain(self.detail.then_some(Metric::Misses)).collect();
        if has_jit {
            let none = Tally::default().with(Metric::TracesCompiled, 0).with(Metric::JitCodeBytes, 0);
            recording.add(ContextId::ROOT, None, &none);
        }
        if self.translated {
            let known = activities(&self.build.outline);
            accounts::declare_activities(recording, |account| {
                known.iter().any(|(known, ways_in)| *known == account && ways_in.is_none())
            });
        } else {
            let no_time = Time::default().onto(Tally::default());
            recording.add(ContextId::ROOT, None, &no_time);
            if has_jit && !self.detail {
                let jit_code = recording.phase(ContextId::ROOT, Phase::JitCode);
                recording.add(jit_code, None, &no_time);
            }
        }
    }

    fn fired(&self, logged: &LoggedSite, names: &mut Names<'_>) -> Option<FiredSite> {
        let (opcode, place) =
            (self.build.probe.opcodes.get(&logged.opcode)?, names.place(logged.code, logged.offset));
        let function = &names.recording.functions[place.function];
        Some(FiredSite {
            name: SiteName {
                file: function.file.clone(),
                function: function.name.clone(),
                first_line: function.first_line?,
                offset: place.offset,
            },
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

    fn is_sampled(&self) -> bool {
        !self.translated
    }

    fn running(&self, word: u64) -> u32 {
        match (word >> 32) as u32 {
            marker::IN_AGENT => block::OUTSIDE,
            block::OUTSIDE => word as u32,
            current => current,
        }
    }

    fn index(self: Rc<Self>) -> Box<dyn Index> {
        Box::new(ProcessIndex { harvester: self, logged: Logged::default() })
    }

    fn answer(&self, request: &str, _: &mut dyn FnMut() -> Option<Recording>) -> Option<String> {
        let values =
            self.thresholds.values.iter().map(|(name, in_force)| format!("{name} {}\n", in_force.value));
        (request == "thresholds").then(|| values.collect())
    }
}

struct ProcessIndex {
    harvester: Rc<Harvester>,
    logged: Logged,
}

impl ProcessIndex {
    /// Adds what one context counted. Says whether all its traces balanced.
    fn add(
        &self,
        names: &mut Names<'_>,
        traces: &mut Traces<'_>,
        calls: &mut Calls<'_>,
        context: ContextId,
        reading: &Reading,
    ) -> bool {
        let Harvester { ref build, detail, translated, ref can_miss, .. } = *self.harvester;
        let prepaid = &self.logged.prepaid;
        bytecodes::add_opcodes(names, context, reading, prepaid);
        let mut in_handlers = accounts::add_activities(&mut names.recording, context, reading.gains());
        bytecodes::add_time(names, build, detail, context, reading);
        if detail {
            bytecodes::add_pairs(names, context, reading);
        }
        let mut is_balanced = true;
        for (meaning, gains) in self.logged.counted.moved(reading.gains()) {
            let first = meaning.counters.start;
            match meaning.of {
                Counted::Site { code, offset, opcode } => {
                    let tally =
                        words::of_site(gains, first, can_miss[usize::from(opcode)], prepaid.bytecode(opcode));
                    in_handlers += tally[Metric::OwnInstructions];
                    if let Some(op) = (!words::is_nothing(&tally)).then(|| names.bytecode(opcode)).flatten() {
                        let place = Some(names.place(code, offset));
                        let site = names.recording.sites.intern(Site { op, place });
                        names.recording.add_site(context, site, &tally);
                    }
                }
                Counted::Call(index) => calls.add(names, context, index as usize, gains),
                Counted::Trace(trace) => {
                    let passes = Passes { trace, compiled: first, context, reading, gains };
                    is_balanced &= traces.add(names, &passes).is_some();
                }
            }
        }
        if detail && translated {
            if call_tree::is_possible(build) {
                Calls::add_root(names, context, reading.gains());
            }
            let in_traces = std::mem::take(&mut traces.own_instructions);
            self.add_op_code(&mut names.recording, context, in_handlers, in_traces);
        }
        is_balanced
    }

    /// The translator has a counter for every function of machine code but these two.
    fn add_op_code(&self, recording: &mut Recording, context: ContextId, in_handlers: u64, in_traces: u64) {
        let evaluation = ("_PyEval_EvalFrameDefault", &*self.harvester.image_name, in_handlers);
        for (function, library, instructions) in [evaluation, ("<traces>", "<jit>", in_traces)] {
            if instructions > 0 {
                let native =
                    recording.natives.intern(Native { function: function.into(), library: library.into() });
                recording.add_native(
                    context,
                    native,
                    &Tally::default().with(Metric::OwnInstructions, instructions),
                );
            }
        }
    }
}

impl Index for ProcessIndex {
    fn note(&mut self, kind: u32, bytes: &[u8]) {
        self.logged.note(kind, bytes);
    }

    fn settle(&self, difference: &BlockChange<'_>) -> Vec<Gain> {
        if self.harvester.detail {
            settle::settle(&self.logged, difference)
        } else {
            difference.words().collect()
        }
    }

    fn harvest(&self, mut recording: Recording, parts: &[(ContextId, &Reading)]) -> Harvest {
        let Harvester { ref build, detail, .. } = *self.harvester;
        self.harvester.declare(&mut recording);
        let runtime = recording.runtime.to_string();
        let (mut names, mut traces) =
            (Names::new(recording, build, &self.logged.codes), Traces::new(&self.logged, detail));
        let other_seed =
            self.logged.other_secret.map(|digest| Seed::Fixed(format!("its own ({digest:08x})")));
        let mut calls = Calls::new(&self.logged);
        let mut harvest = Harvest {
            seed: other_seed.or(Some(self.harvester.seed.clone())),
            thresholds: self.harvester.thresholds.unusual.clone(),
            ..Harvest::default()
        };
        for &(context, reading) in parts {
            if !self.add(&mut names, &mut traces, &mut calls, context, reading) {
                harvest.gaps.insert(Gap::UnbalancedTraces { runtime: runtime.clone() });
            }
            harvest.cold_start.compiled += reading.gains().of(counters::COMPILED);
            harvest.cold_start.rewritten += reading.gains().of(counters::REWRITTEN);
        }
        // In a recording of their own, since they are no part of the profile.
        let mut fired_names = Names::new(Recording::default(), build, &self.logged.codes);
        harvest
            .fired
            .extend(self.logged.fired.iter().filter_map(|site| self.harvester.fired(site, &mut fired_names)));
        harvest.recording = names.recording;
        let ran = |name| harvest.recording.ops.items().iter().any(|op| &*op.name == name);
        if build.jit.is_none() && ran("ENTER_EXECUTOR") {
            let (tier, remedy) = (Tier::UOP.name.into(), "set PYTHON_JIT=0".into());
            harvest.gaps.insert(Gap::UncountedTier { runtime, tier, remedy });
        }
        if build.jit.is_some() && (!self.logged.traces.is_empty() || ran("JUMP_BACKWARD_JIT")) {
            harvest.recording.runtime.jit = Some(Jit::On);
        }
        harvest
    }
}
