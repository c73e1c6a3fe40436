//! CPython: its bytecodes are counted in stubs behind the dispatch table, and its uops by probes in each trace.

mod build;
mod conditions;
mod harvest;
mod inspect;
mod newcomer;
mod outline;
mod plan;
mod thresholds;
mod uops;
mod versions;

pub use thresholds::{Stock, THRESHOLDS, Threshold};

use super::{Attachment, Newcomer, Rejection, Settings, Vm, accounts, variable};
use crate::profile::{Gap, Recording, Seed};
use crate::report::Report;
use crate::shared::cpython::{Greeting, counters};
use crate::shared::wire::Wire;
use anyhow::{Context, Result, ensure};
use build::Build;
use conditions::{Conditions, HASH_SEED, parse_seed};
use harvest::Harvester;
use inspect::Installation;
use plan::{Arena, Planner};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::rc::Rc;
use thresholds::{rival_variables, sets_jit_threshold};

/// The variable that keeps caches cold.
const DONT_WRITE_BYTECODE: &str = "PYTHONDONTWRITEBYTECODE";

/// For the counters of one thread's sites and traces.
const ROOM: u32 = 256 << 20;

/// The identity of the build that the command `python` runs, and the facts of all its ops.
pub fn describe(python: &Path) -> Result<Recording> {
    let build = build_run_by(python)?;
    Ok(Recording { runtime: build.runtime(), facts: build.facts(), ..Recording::default() })
}

/// The table of thresholds for the build that the command `python` runs, or for every version.
pub fn thresholds_report(python: Option<&Path>) -> Result<Report> {
    Ok(thresholds::report(python.map(build_run_by).transpose()?.as_ref()))
}

fn build_run_by(python: &Path) -> Result<Build> {
    inspect::build_run_by(python)
        .with_context(|| format!("{} is not a CPython that opcost can read", python.display()))
}

/// The CPython processes of one run.
pub(crate) struct CPython {
    settings: Settings,
    /// For processes that have none of their own. `None` if the user asked for random ones.
    seed: Option<u32>,
    /// By the fingerprint of the image.
    builds: BTreeMap<u64, Result<Rc<Build>, String>>,
    /// The programs of those that are interpreters.
    interpreters: Vec<PathBuf>,
    /// Also by the seed.
    harvesters: BTreeMap<(Approach, Option<u32>), Rc<Harvester>>,
    /// Also by the arena's distance from the image.
    arenas: BTreeMap<(Approach, u64), Arena>,
}

/// A build, and how its processes are to be counted.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Approach {
    /// That of the image.
    fingerprint: u64,
    may_translate: bool,
    /// As in [`Conditions`].
    variables: BTreeMap<String, String>,
}

impl CPython {
    pub fn new(settings: &Settings) -> Self {
        let jit = settings.jit.or(sets_jit_threshold(settings).then_some(true));
        let (builds, interpreters, harvesters, arenas) = Default::default();
        Self {
            settings: Settings { jit, ..settings.clone() },
            seed: Some(0),
            builds,
            interpreters,
            harvesters,
            arenas,
        }
    }

    fn harvester(
        &mut self,
        installation: &Installation,
        conditions: &Conditions,
        greeting: &Greeting,
        process: &Newcomer<'_>,
    ) -> Result<(Approach, Rc<Harvester>)> {
        let (fingerprint, may_translate) =
            (installation.fingerprint()?, !self.settings.light && greeting.hindrance == 0);
        let build = self.builds.entry(fingerprint).or_insert_with(|| {
            let build =
                installation.cached_build(process.folder.lasting()).map_err(|error| format!("{error:#}"))?;
            self.interpreters.extend(installation.is_interpreter().then(|| installation.executable.clone()));
            Ok(Rc::new(build))
        });
        let build = build.clone().map_err(anyhow::Error::msg)?;
        let approach = Approach { fingerprint, may_translate, variables: conditions.variables.clone() };
        let harvester = self.harvesters.entry((approach.clone(), conditions.seed)).or_insert_with(|| {
            let translated = may_translate && build.outline.evaluation.is_some();
            let image_name = installation.image.file_name().unwrap_or_default().to_string_lossy().into();
            Rc::new(Harvester::new(build, &self.settings, conditions, translated, image_name))
        });
        Ok((approach, harvester.clone()))
    }

    fn attach(
        &mut self,
        greeting: &Greeting,
        approach: Approach,
        conditions: &Conditions,
        harvester: Rc<Harvester>,
    ) -> Result<Attachment> {
        ensure!(greeting.arena != 0, "there is no free address space near it");
        let Harvester { build, thresholds, .. } = &*harvester;
        let translated = build.outline.evaluation.as_ref().filter(|_| approach.may_translate);
        let planner = Planner { build, settings: &self.settings, thresholds, translated };
        let distance = greeting.arena.wrapping_sub(greeting.bias);
        let arena = match self.arenas.entry((approach, distance)) {
            Entry::Occupied(known) => known.into_mut(),
            Entry::Vacant(new) => new.insert(planner.arena(distance)?),
        };
        let room = if self.settings.detail || build.jit.is_some() { ROOM } else { 0 };
        let refusals = thresholds.refusals.iter().map(|why| Gap::ThresholdNotInForce { reason: why.clone() });
        let untranslated = (translated.is_none() && !self.settings.light).then(|| {
            let hindrance = accounts::reasons_to_stop(greeting.hindrance).next();
            let reason = hindrance.unwrap_or("the bounds of its interpreter's loop were not found");
            Gap::InstructionsStopped { reason: reason.into() }
        });
        Ok(Attachment {
            plan: planner.plan(arena, greeting, conditions.secret())?.to_bytes(),
            fixed_end: if self.settings.detail { counters::SITE_TABLE_END } else { counters::OPCODES_END },
            room,
            unread: if self.settings.detail { counters::SITE_TABLE..counters::SITE_TABLE_END } else { 0..0 },
            gaps: refusals.chain(untranslated).collect(),
            reader: harvester,
        })
    }
}

impl Vm for CPython {
    fn prepare(&mut self, command: &mut Command) {
        let seed = variable(command, HASH_SEED).filter(|seed| !seed.is_empty()).unwrap_or("0".into());
        self.seed = parse_seed(&seed.to_string_lossy()).unwrap_or(self.seed);
        command.env(HASH_SEED, seed);
        if let Some(on) = self.settings.jit {
            command.env("PYTHON_JIT", if on { "1" } else { "0" });
        }
        if sets_jit_threshold(&self.settings) {
            rival_variables().for_each(|name| _ = command.env_remove(name));
        }
    }

    fn allow_caches(&self, command: &mut Command) {
        command.env_remove(DONT_WRITE_BYTECODE);
    }

    fn is_named(&self, file_name: &str) -> bool {
        inspect::is_interpreter_name(file_name)
    }

    fn plan(&mut self, greeting: &[u8], process: &Newcomer<'_>) -> Result<Attachment, Rejection> {
        let greeting = Greeting::from_bytes(greeting).unwrap_or_default();
        let (installation, conditions) = newcomer::examine(&process.proc, greeting.evaluator, self.seed);
        let installation = Installation { acquaintances: self.interpreters.clone(), ..installation };
        let refuse = |error: anyhow::Error| {
            let (image, range) = (installation.image.display(), versions::Version::range());
            Rejection::Build(format!(
                "{image} ran uncounted: {error:#}. Use a release build of CPython {range}"
            ))
        };
        let (approach, harvester) =
            self.harvester(&installation, &conditions, &greeting, process).map_err(refuse)?;
        if let Some(why) = harvester.thresholds.refusals.first().filter(|_| process.is_command) {
            return Err(Rejection::Settings(format!(
                "{why}. `opcost thresholds PYTHON` lists what a build has"
            )));
        }
        self.attach(&greeting, approach, &conditions, harvester).map_err(refuse)
    }

    fn seed(&self) -> Option<Seed> {
        Some(Conditions { seed: self.seed, ..Conditions::default() }.described_seed())
    }
}
