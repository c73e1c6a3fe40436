//! What the processes harvested so far recorded.

use crate::profile::{ColdStart, Gap, Metric, Note, Profile, Seed};
use crate::runtime::{FiredSite, Harvest, Reader};
use std::collections::{BTreeMap, BTreeSet};
use std::io;
use std::rc::Rc;
use std::time::Duration;

#[derive(Default)]
pub struct Totals {
    pub profile: Profile,
    pub gaps: BTreeSet<Gap>,
    pub fired: BTreeSet<FiredSite>,
    pub idle_notes: BTreeSet<Note>,
    pub cold_start: ColdStart,
    pub fixed_addresses: Option<bool>,
    /// The CPU time of the processes that the profile has.
    pub counted_time: Duration,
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

    /// Random if any process's was; otherwise all that they had.
    pub fn seed(&self) -> Option<Seed> {
        self.seeds.iter().cloned().reduce(|all, next| match (all, next) {
            (Seed::Fixed(all), Seed::Fixed(next)) => Seed::Fixed(format!("{all}, {next}")),
            _ => Seed::Random,
        })
    }

    /// Where processes differ, the second value of `name` is under `name (2)`, and so on.
    pub fn thresholds(&self) -> BTreeMap<String, u32> {
        let all = self.thresholds.iter().flat_map(|(&name, values)| {
            let key = move |place| if place == 1 { name.into() } else { format!("{name} ({place})") };
            (1..).map(key).zip(values.iter().copied())
        });
        all.collect()
    }
}
