//! A profile, and all that one build did in it.

use super::call::{Call, Callee};
use super::code::{Function, Native, Site, Trace};
use super::context::{Context, ContextKind, Phase};
use super::op::{Op, OpFacts};
use super::remarks::Note;
use super::run::Run;
use super::runtime::Runtime;
use super::table::{CallId, ContextId, FunctionId, Id, NativeId, OpId, SiteId, Table, TraceId};
use super::tallies::{Pair, Step, Tallies};
use super::tally::{Metric, Metrics, Tally};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// The runs of a program and what each runtime in them did.
#[derive(Clone, Debug, Default)]
pub struct Profile {
    /// How the counts were made. Empty for counts imported from another tool.
    pub runs: Vec<Run>,
    /// One recording per build, in the order of their runtimes.
    pub recordings: Vec<Recording>,
}

/// The tables of facts that a recording may have beside its totals by op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Breakdowns {
    /// By site, and by step of a trace.
    pub sites: bool,
    /// By pair of ops.
    pub pairs: bool,
    /// By function of machine code.
    pub natives: bool,
    /// By path of calls.
    pub calls: bool,
}

impl Breakdowns {
    /// Every one.
    pub const ALL: Self = Self { sites: true, pairs: true, natives: true, calls: true };
}

/// All that one build did: interned tables, and tables of facts that name their items by id.
#[derive(Clone, Debug)]
pub struct Recording {
    /// The build.
    pub runtime: Runtime,
    /// Every op that the build has, run or not. These are compared, never added.
    pub facts: BTreeMap<Op, OpFacts>,
    /// How many processes ran the build.
    pub processes: Option<u64>,
    /// Limits of the recording that every report repeats.
    pub notes: BTreeSet<Note>,
    /// The XXH3-64 digest, in hex, of each source file at the end of the run; empty where runs disagree.
    pub sources: BTreeMap<String, String>,
    /// What was measured. Adding a fact adds its metrics; add any that may have had no fact.
    pub metrics: Metrics,
    /// The breakdowns that were recorded. Likewise.
    pub breakdowns: Breakdowns,
    /// Whether it was read without the sites that its file has.
    pub has_unread_sites: bool,

    /// Regions and phases.
    pub contexts: Table<ContextId, Context>,
    /// The ops that facts name.
    pub ops: Table<OpId, Op>,
    /// The functions that places name.
    pub functions: Table<FunctionId, Function>,
    /// Ops at places, outside traces.
    pub sites: Table<SiteId, Site>,
    /// The JIT's traces.
    pub traces: Table<TraceId, Trace>,
    /// Functions of machine code.
    pub natives: Table<NativeId, Native>,
    /// The call tree.
    pub calls: Table<CallId, Call>,

    /// The total. What belongs to no op has no key.
    pub by_op: Tallies<Option<OpId>>,
    /// Where the ops ran outside traces.
    pub by_site: Tallies<SiteId>,
    /// Where they ran in traces. A trace's first step has its entries, and how often it was compiled.
    pub by_step: Tallies<Step>,
    /// How often one op followed another.
    pub by_pair: Tallies<Pair>,
    /// The total's machine instructions again, by the function that holds them.
    pub by_native: Tallies<NativeId>,
    /// The same again, by path of calls. `Count` is the calls, and `OwnInstructions` all that is in no call below.
    pub by_call: Tallies<CallId>,
}

impl Default for Recording {
    fn default() -> Self {
        Self::new(Runtime::default())
    }
}

impl Recording {
    /// A recording of `runtime` in which nothing has run.
    pub fn new(runtime: Runtime) -> Self {
        let contexts = vec![Context { parent: None, kind: ContextKind::Root }].into();
        let (facts, processes, notes, sources, metrics, breakdowns) = Default::default();
        let (ops, functions, sites, traces, natives, calls) = Default::default();
        let (by_op, by_site, by_step, by_pair, by_native, by_call) = Default::default();
        Self {
            runtime,
            facts,
            processes,
            notes,
            sources,
            metrics,
            breakdowns,
            has_unread_sites: false,
            contexts,
            ops,
            functions,
            sites,
            traces,
            natives,
            calls,
            by_op,
            by_site,
            by_step,
            by_pair,
            by_native,
            by_call,
        }
    }

    /// Whether it was recorded by site, even if it was read without.
    pub fn was_detailed(&self) -> bool {
        self.breakdowns.sites || self.has_unread_sites
    }

    /// The region called `name` inside `parent`.
    pub fn region(&mut self, parent: ContextId, name: &str) -> ContextId {
        self.contexts.intern(Context { parent: Some(parent), kind: ContextKind::Region(name.into()) })
    }

    /// The context of `phase` inside `parent`.
    pub fn phase(&mut self, parent: ContextId, phase: Phase) -> ContextId {
        self.contexts.intern(Context { parent: Some(parent), kind: ContextKind::Phase(phase) })
    }

    /// Adds to the total of an op, or with `None` to what belongs to no op.
    pub fn add(&mut self, context: ContextId, op: impl Into<Option<OpId>>, tally: &Tally) {
        self.metrics |= tally.metrics();
        self.by_op.add(context, op.into(), tally);
    }

    /// Adds to a site, and to its op's total.
    pub fn add_site(&mut self, context: ContextId, site: SiteId, tally: &Tally) {
        self.breakdowns.sites = true;
        self.by_site.add(context, site, tally);
        self.add(context, self.sites[site].op, tally);
    }

    /// Adds to a step of a trace, and to its op's total.
    pub fn add_step(&mut self, context: ContextId, step: Step, tally: &Tally) {
        self.breakdowns.sites = true;
        self.by_step.add(context, step, tally);
        self.add(context, self.traces[step.trace].steps[step.index as usize].op, tally);
    }

    /// Adds to how often `trace` was compiled. The total of all traces is a fact of its own, with no op.
    pub fn add_compilations(&mut self, context: ContextId, trace: TraceId, times: u64) {
        let tally = Tally::default().with(Metric::TracesCompiled, times);
        self.by_step.add(context, Step { trace, index: 0 }, &tally);
    }

    /// Adds to how often `second` ran straight after `first`.
    pub fn add_pair(&mut self, context: ContextId, first: OpId, second: OpId, count: u64) {
        self.breakdowns.pairs = true;
        self.by_pair.add(context, Pair { first, second }, &Tally::count(count));
    }

    /// Adds to a function of machine code. The same instructions belong in the total too.
    pub fn add_native(&mut self, context: ContextId, native: NativeId, tally: &Tally) {
        self.breakdowns.natives = true;
        self.by_native.add(context, native, tally);
    }

    /// The builtin that the VM's code calls `name`.
    pub fn builtin(&mut self, name: &str) -> Callee {
        let function = Function { file: "<builtin>".into(), name: name.into(), ..Function::default() };
        Callee::Builtin(self.functions.intern(function))
    }

    /// Adds to a path of calls. The same instructions belong in the total too.
    pub fn add_call(&mut self, context: ContextId, call: CallId, tally: &Tally) {
        self.breakdowns.calls = true;
        self.by_call.add(context, call, tally);
    }

    /// Notes what a source file held. One with two digests gets an empty one, which no text matches.
    pub fn add_source(&mut self, file: String, digest: String) {
        let known = self.sources.entry(file).or_insert_with(|| digest.clone());
        if *known != digest {
            known.clear();
        }
    }

    /// A value for each context, by its index, made from its parent's value.
    pub fn inherit<T: Copy>(&self, above_root: T, of: impl Fn(T, &ContextKind) -> T) -> Vec<T> {
        let mut values = Vec::with_capacity(self.contexts.items().len());
        for Context { parent, kind } in self.contexts.items() {
            values.push(of(parent.map_or(above_root, |parent| values[parent.index()]), kind));
        }
        values
    }

    /// The total of each op that ran, without what is kept apart. A sum stops short of overflowing.
    pub fn op_totals(&self) -> BTreeMap<&Op, Tally> {
        let is_apart = self.inherit(false, |is_apart, kind| is_apart || kind.is_apart());
        let mut totals = BTreeMap::<_, Tally>::new();
        for fact in self.by_op.iter().filter(|fact| !is_apart[fact.context.index()]) {
            if let Some(op) = fact.key {
                let total = totals.entry(&self.ops[op]).or_default();
                *total = total.plus(&fact.tally).unwrap_or(*total);
            }
        }
        totals
    }
}
