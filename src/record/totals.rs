//! What the processes harvested so far recorded.

use super::sources;
use super::tree_time::CpuTime;
use crate::profile::{ColdStart, Exit, Gap, Metric, Note, Profile, Run, Seed};
use crate::runtime::{FiredSite, Harvest, Reader};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

/// What is known of a run before it starts.
pub struct Known {
    pub run: Run,
    /// The project's folder.
    pub root: PathBuf,
}

#[derive(Default)]
pub struct Totals {
    pub profile: Profile,
    pub gaps: BTreeSet<Gap>,
    pub fired: BTreeSet<FiredSite>,
    pub idle_notes: BTreeSet<Note>,
    cold_start: ColdStart,
    pub fixed_addresses: Option<bool>,
    /// The CPU time of the processes that the profile has.
    counted_time: Duration,
    /// A signal that asked this process to stop during the last harvest.
    pub interrupted: Option<u8>,
    seeds: BTreeSet<Seed>,
    thresholds: BTreeMap<&'static str, BTreeSet<u32>>,
    /// The readers whose facts the profile has.
    described: Vec<Rc<dyn Reader>>,
}

impl Totals {
    pub fn add(
        &mut self,
        mut harvest: Harvest,
        reader: Rc<dyn Reader>,
        cpu_time: Duration,
    ) -> io::Result<()> {
        self.gaps.extend(harvest.gaps);
        self.fired.extend(harvest.fired);
        self.cold_start.compiled += harvest.cold_start.compiled;
        self.cold_start.rewritten += harvest.cold_start.rewritten;
        if harvest.recording.op_totals().values().all(|tally| tally[Metric::Count] == 0) {
            self.idle_notes.extend(harvest.recording.notes);
            return Ok(());
        }
        self.counted_time += cpu_time;
        self.seeds.extend(harvest.seed);
        harvest
            .thresholds
            .into_iter()
            .for_each(|(name, value)| _ = self.thresholds.entry(name).or_default().insert(value));
        if !self.described.iter().any(|known| Rc::ptr_eq(known, &reader)) {
            harvest.recording.facts.extend(reader.facts());
            self.described.push(reader);
        }
        self.profile
            .merge(Profile { runs: Vec::new(), recordings: vec![harvest.recording] })
            .map_err(io::Error::other)
    }

    /// `cpu_time` is that of the whole tree.
    pub fn take_profile(
        &mut self,
        Known { run, root }: &Known,
        exit: Option<Exit>,
        cpu_time: CpuTime,
    ) -> Profile {
        let mut profile = std::mem::take(&mut self.profile);
        profile.recordings.iter_mut().for_each(|recording| sources::settle(recording, root));
        let ns = |time: Duration| Some(time.as_nanos() as u64);
        profile.runs.push(Run {
            exit,
            seed: self.seed().or(run.seed.clone()),
            thresholds: self.thresholds(),
            fixed_addresses: self.fixed_addresses,
            cold_start: Some(self.cold_start),
            gaps: self.gaps.clone(),
            user_ns: ns(cpu_time.user),
            system_ns: ns(cpu_time.system),
            uncounted_ns: ns((cpu_time.user + cpu_time.system).saturating_sub(self.counted_time)),
            ..run.clone()
        });
        profile
    }

    /// Random if any process's was; otherwise all that they had.
    fn seed(&self) -> Option<Seed> {
        self.seeds.iter().cloned().reduce(|all, next| match (all, next) {
            (Seed::Fixed(all), Seed::Fixed(next)) => Seed::Fixed(format!("{all}, {next}")),
            _ => Seed::Random,
        })
    }

    /// Where processes differ, the second value of `name` is under `name (2)`, and so on.
    fn thresholds(&self) -> BTreeMap<String, u32> {
        let all = self.thresholds.iter().flat_map(|(&name, values)| {
            let key = move |place| if place == 1 { name.into() } else { format!("{name} ({place})") };
            (1..).map(key).zip(values.iter().copied())
        });
        all.collect()
    }
}
