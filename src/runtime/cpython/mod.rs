//! CPython: its bytecodes are counted in stubs behind the dispatch table, and its uops by probes in each trace.

mod build;
mod harvest;
mod inspect;
mod outline;
mod plan;
mod thresholds;
mod uops;
mod versions;

pub use thresholds::{Stock, THRESHOLDS, Threshold};

use super::{Attachment, Newcomer, Refusal, Settings, Vm, accounts, variable};
use crate::profile::{Gap, Recording, Run, Seed};
use crate::report::Report;
use crate::shared::cpython::{Greeting, counters};
use crate::shared::wire::Wire;
use anyhow::{Context, Result, ensure};
use harvest::Harvester;
use inspect::Installation;
use plan::{Arena, Planner};
use std::collections::BTreeMap;
use std::collections::btree_map::Entry;
use std::ffi::OsStr;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::process::Command;
use std::rc::Rc;
use thresholds::{STRESS_VARIABLE, Thresholds, sets_jit_threshold};

/// The variable that fixes the order of sets and so the counts.
const HASH_SEED: &str = "PYTHONHASHSEED";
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

fn build_run_by(python: &Path) -> Result<build::Build> {
    inspect::build_run_by(python)
        .with_context(|| format!("{} is not a CPython that opcost can read", python.display()))
}

/// The CPython processes of one run.
pub(crate) struct CPython {
    settings: Settings,
    hash_seed: Option<Seed>,
    builds: BTreeMap<Approach, Result<Rc<Harvester>, String>>,
    /// Also by the arena's distance from the image.
    arenas: BTreeMap<(Approach, u64), Arena>,
}

/// A build, and how its processes are to be counted.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
struct Approach {
    /// That of the image.
    fingerprint: u64,
    may_translate: bool,
}

impl CPython {
    pub fn new(settings: &Settings) -> Self {
        let jit = settings.jit.or(sets_jit_threshold(settings).then_some(true));
        Self {
            settings: Settings { jit, ..settings.clone() },
            hash_seed: None,
            builds: BTreeMap::new(),
            arenas: BTreeMap::new(),
        }
    }

    fn harvester(
        &mut self,
        installation: &Installation,
        greeting: &Greeting,
        process: &Newcomer<'_>,
    ) -> Result<(Approach, Rc<Harvester>)> {
        let may_translate = !self.settings.light && greeting.hindrance == 0;
        let approach = Approach { fingerprint: installation.fingerprint()?, may_translate };
        let known = self.builds.entry(approach).or_insert_with(|| {
            let build =
                installation.cached_build(process.folder.lasting()).map_err(|error| format!("{error:#}"))?;
            let translated = may_translate && build.outline.evaluation.is_some();
            let image_name = installation.image.file_name().unwrap_or_default().to_string_lossy().into();
            Ok(Rc::new(Harvester::new(build, &self.settings, translated, image_name)))
        });
        Ok((approach, known.clone().map_err(anyhow::Error::msg)?))
    }

    fn attach(
        &mut self,
        greeting: &Greeting,
        approach: Approach,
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
            plan: planner.plan(arena, greeting)?.to_bytes(),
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
        self.hash_seed = Some(if seed == "random" {
            Seed::Random
        } else {
            Seed::Fixed(seed.to_string_lossy().into_owned())
        });
        command.env(HASH_SEED, seed);
        if let Some(on) = self.settings.jit {
            command.env("PYTHON_JIT", if on { "1" } else { "0" });
        }
        // CPython's own ways to set a threshold would hide the stock counter that a stub looks for.
        if sets_jit_threshold(&self.settings) {
            let variables =
                THRESHOLDS.iter().flat_map(|threshold| threshold.stock).filter_map(|stock| stock.variable);
            variables
                .map(|(name, _)| name)
                .chain([STRESS_VARIABLE])
                .for_each(|name| _ = command.env_remove(name));
        }
    }

    fn allow_caches(&self, command: &mut Command) {
        command.env_remove(DONT_WRITE_BYTECODE);
    }

    fn is_named(&self, file_name: &str) -> bool {
        inspect::is_interpreter_name(file_name)
    }

    fn plan(&mut self, greeting: &[u8], process: &Newcomer<'_>) -> Result<Attachment, Refusal> {
        let greeting = Greeting::from_bytes(greeting).unwrap_or_default();
        let installation = installation(&greeting, process);
        let refuse = |error: anyhow::Error| {
            let (image, range) = (installation.image.display(), versions::Version::range());
            Refusal::Build(format!(
                "{image} ran uncounted: {error:#}. Use a release build of CPython {range}"
            ))
        };
        let (approach, harvester) = self.harvester(&installation, &greeting, process).map_err(refuse)?;
        if let Some(why) = harvester.thresholds.refusals.first().filter(|_| process.is_command) {
            return Err(Refusal::Settings(format!(
                "{why}. `opcost thresholds PYTHON` lists what a build has"
            )));
        }
        self.attach(&greeting, approach, harvester).map_err(refuse)
    }

    fn describe(&self, run: &mut Run) {
        let asked = |name: &str| self.settings.aggressive || self.settings.thresholds.contains_key(name);
        let set = self.builds.values().flatten().flat_map(|harvester| {
            let Thresholds { values, by_variable, .. } = &harvester.thresholds;
            values.iter().filter(|(name, _)| asked(name) || by_variable.contains(name))
        });
        run.thresholds.extend(set.map(|(name, in_force)| (name.to_string(), in_force.value)));
        run.seed.clone_from(&self.hash_seed);
    }
}

fn installation(greeting: &Greeting, process: &Newcomer<'_>) -> Installation {
    let executable = process.proc.join("exe").read_link().unwrap_or_default();
    let image = match greeting.library.as_slice() {
        [] => executable.clone(),
        library => process.proc.join("cwd").join(OsStr::from_bytes(library)),
    };
    let variables = std::fs::read(process.proc.join("environ")).unwrap_or_default();
    let environment = variables.split(|&byte| byte == 0).filter_map(|entry| {
        let name = ["LD_LIBRARY_PATH=", "PYTHONHOME="]
            .into_iter()
            .find(|name| entry.starts_with(name.as_bytes()))?;
        Some((name.trim_end_matches('=').into(), OsStr::from_bytes(&entry[name.len()..]).into()))
    });
    Installation {
        image: image.canonicalize().unwrap_or(image),
        executable,
        environment: environment.collect(),
    }
}
