//! What recording needs of each VM.

use super::{BlockChange, FiredSite, Gain, PrivateFolder, Reading};
use crate::profile::{ColdStart, ContextId, Gap, Metric, Op, OpFacts, Recording, Seed, Tally};
use std::collections::{BTreeMap, BTreeSet};
use std::ffi::OsString;
use std::ops::Range;
use std::path::PathBuf;
use std::process::Command;
use std::rc::Rc;

/// One VM's half of the host, for one run.
pub(crate) trait Vm {
    /// Prepares the command's environment.
    fn prepare(&mut self, _command: &mut Command) {}

    /// Lets a command that only warms up write the VM's caches.
    fn allow_caches(&self, _command: &mut Command) {}

    /// Whether a program with this file name is one of the VM's builds.
    fn is_named(&self, file_name: &str) -> bool;

    /// Decides how to count a process that is waiting to start. `greeting` comes from the VM's half of the agent.
    fn plan(&mut self, greeting: &[u8], process: &Newcomer<'_>) -> Result<Attachment, Rejection>;

    /// The seed of the VM's own randomness that the run asks for.
    fn seed(&self) -> Option<Seed> {
        None
    }
}

/// A process that has a VM in it and has not started yet.
pub(crate) struct Newcomer<'a> {
    /// Its folder under `/proc`.
    pub proc: PathBuf,
    /// Where to keep files for it.
    pub folder: &'a PrivateFolder,
    /// Whether it is the command's own process, which a refusal of the settings can still stop cleanly.
    pub is_command: bool,
}

/// Why a process is not counted.
pub(crate) enum Rejection {
    /// The build cannot be counted, for this reason and with this remedy. It runs untouched.
    Build(String),
    /// The settings make no sense for the build, so the run stops.
    Settings(String),
}

/// How to count one process.
pub(crate) struct Attachment {
    /// Reads its memory, and that of its forked children.
    pub reader: Rc<dyn Reader>,
    /// Where the counters that the plan itself places in each thread's block end.
    pub fixed_end: u32,
    /// How many bytes of further counters the agent may want. Only those used take memory.
    pub room: u32,
    /// Whole pages of each block that hold no counter, and so need not be read.
    pub unread: Range<u32>,
    /// The plan for the VM's half of the agent.
    pub plan: Vec<u8>,
    /// Ways in which the counts will fall short of what was asked.
    pub gaps: Vec<Gap>,
}

/// Turns the memory of one build's processes into counts.
pub(crate) trait Reader {
    /// Every op of the build.
    fn facts(&self) -> BTreeMap<Op, OpFacts>;

    /// The VM's own bits of a process's faults, and what each says of the process.
    fn faults(&self) -> &'static [(u64, &'static str)] {
        &[]
    }

    /// Whether the time of its processes is sampled.
    fn is_sampled(&self) -> bool;

    /// What is running, given the word in which a block says so.
    fn running(&self, word: u64) -> u32 {
        (word >> 32) as u32
    }

    /// An index for one process, whose log is still empty.
    fn index(self: Rc<Self>) -> Box<dyn Index>;

    /// The reply to an in-process request that is particular to the VM. `counts` gives what the process has run
    /// since its counts were last cleared.
    fn answer(&self, request: &str, counts: &mut dyn FnMut() -> Option<Recording>) -> Option<String>;
}

/// What the counters of one process mean. Nothing here may take longer for counters that have not moved.
pub(crate) trait Index {
    /// Takes in the next record of the log.
    fn note(&mut self, kind: u32, bytes: &[u8]);

    /// What a block's plain counters gained, which can be added to any other gains. A counter may come up twice.
    fn settle(&self, difference: &BlockChange<'_>) -> Vec<Gain> {
        difference.words().collect()
    }

    /// Adds to `recording` the facts of each part, in its context. The ops' own facts are left to the caller.
    fn harvest(&self, recording: Recording, parts: &[(ContextId, &Reading)]) -> Harvest;
}

/// What one process recorded.
#[derive(Default)]
pub(crate) struct Harvest {
    /// Its counts. A recording in which nothing ran is dropped.
    pub recording: Recording,
    /// Why they are incomplete.
    pub gaps: BTreeSet<Gap>,
    /// Where its specializer or JIT fired, if that was logged.
    pub fired: Vec<FiredSite>,
    /// What it did for want of caches.
    pub cold_start: ColdStart,
    /// What its own randomness started from.
    pub seed: Option<Seed>,
    /// What was set of its specializer and its JIT, by name.
    pub thresholds: Vec<(&'static str, u32)>,
}

/// Counts as the in-process APIs read them: a line of `TIER NAME COUNT` for each op.
pub(crate) fn counts_as_text(totals: BTreeMap<&Op, Tally>) -> String {
    let ran = totals.iter().filter(|(_, tally)| tally[Metric::Count] > 0);
    ran.map(|(op, tally)| format!("{} {} {}\n", op.tier.name, op.name, tally[Metric::Count])).collect()
}

/// The value that a variable will have in the command.
pub(crate) fn variable(command: &Command, name: &str) -> Option<OsString> {
    let set = command.get_envs().find(|(key, _)| *key == name);
    set.map_or_else(|| std::env::var_os(name), |(_, value)| value.map(Into::into))
}
