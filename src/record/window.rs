//! A window of the run that a snapshot has asked for: what has been counted since it opened.

use super::natives::Catalogue;
use super::process::{Moment, Process};
use super::snapshot::Petitioner;
use super::totals::Totals;
use super::tree_time::CpuTime;
use std::collections::HashMap;
use std::io;
use std::time::Instant;

pub struct Window {
    pub asker: Petitioner,
    pub opened: Instant,
    /// That of the tree when it opened.
    pub cpu_time: CpuTime,
    /// Of the processes that have been added.
    pub totals: Totals,
    /// By id, for those that were running when it opened.
    moments: HashMap<i32, Moment>,
}

impl Window {
    pub fn open(
        asker: Petitioner,
        processes: &mut HashMap<i32, Process>,
        cpu_time: CpuTime,
    ) -> io::Result<Self> {
        let moments = processes.iter_mut().map(|(&id, process)| Ok((id, process.moment()?)));
        let moments = moments.collect::<io::Result<_>>()?;
        asker.say_whether_opened(true);
        Ok(Self { asker, opened: Instant::now(), cpu_time, totals: Totals::default(), moments })
    }

    /// Adds a process as it was at `now`, which is when it ended or the window closed.
    pub fn add(&mut self, id: i32, process: &Process, now: Moment, catalogue: &Catalogue) -> io::Result<()> {
        let stretch = now.since(self.moments.remove(&id).unwrap_or_default());
        let cpu_time = stretch.cpu_time;
        self.totals.add(process.harvest(stretch, catalogue), process.reader.clone(), cpu_time)
    }
}
