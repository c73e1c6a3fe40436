//! Measures CPU time by looking, from outside, at what each thread says it is running.
//!
//! That needs no signal and no perf event. A sample counts only if the thread is runnable and was not waiting
//! for a core, and a thread's samples are scaled to its CPU time.

use super::procfs::{self, stat_fields, ticks_to_time};
use super::shelf;
use crate::runtime::Time;
use std::collections::{HashMap, VecDeque};
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);
const LONGEST_INTERVAL: Duration = Duration::from_millis(10);
/// The interval grows to this fraction of the time so far, since long runs need no more samples.
const GROWTH: u32 = 1000;
/// Sampling takes at most this fraction of a core, however many threads there are.
const DUTY: u32 = 50;
/// A process's first threads keep their `/proc` files open.
const KEPT_OPEN: usize = 4;
/// How many samples back a wait for a core can reach.
const RECENT: usize = 256;
/// Samples are scaled to the thread's CPU time in stretches of this much, since that time is known only to a tick.
const STRETCH_NS: u64 = 100_000_000;

/// Says when to sample.
pub struct Schedule {
    started: Instant,
    last: Instant,
    /// How long the last round took.
    took: Duration,
    pub next: Instant,
}

impl Schedule {
    pub fn new() -> Self {
        let now = Instant::now();
        Self { started: now, last: now, took: Duration::ZERO, next: now + SHORTEST_INTERVAL }
    }

    /// If a round is due, runs `round` with the time that its samples stand for.
    pub fn run_if_due(&mut self, round: impl FnOnce(Duration)) {
        let now = Instant::now();
        if now >= self.next {
            // After the host was busy, one sample must not stand for all the time that it missed.
            round((now - self.last).min(2 * (self.next - self.last)));
            let interval = ((now - self.started) / GROWTH).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
            // One slow round may only mean that the host lost its core.
            let usual = std::mem::replace(&mut self.took, now.elapsed()).min(self.took);
            (self.last, self.next) = (now, now + interval.max(usual * DUTY));
        }
    }
}

/// What a thread was found running.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub struct Sampled {
    /// The index of the part of the run that it was in.
    pub part: usize,
    /// What its block said.
    pub counter: u32,
}

/// The samples of one process.
#[derive(Default)]
pub struct Samples {
    /// By block.
    threads: Vec<Thread>,
    settled: HashMap<Sampled, Time>,
}

#[derive(Default)]
struct Thread {
    id: u32,
    /// Its folder under `/proc`.
    folder: Option<PathBuf>,
    /// Its `stat` and `schedstat`.
    files: [Option<File>; 2],
    /// Its CPU time when it was last seen, and how much of that has been shared out.
    cpu_ns: u64,
    settled_ns: u64,
    /// What it was last found running on a core or waiting for one.
    last_runnable: Option<Sampled>,
    /// How long it had waited for a core when last seen. A wait shows only once it is over.
    waited_ns: Option<u64>,
    /// The latest samples and their weights, which may yet turn out to have fallen in such a wait.
    recent: VecDeque<(Sampled, u64)>,
    /// Wall time while it ran.
    running: HashMap<Sampled, Time>,
}

impl Samples {
    /// Takes a sample of the thread that has `block`, whose id is 0 if there is none.
    pub fn take(&mut self, proc: &Path, block: usize, id: u32, current: Sampled, weight: Duration) {
        self.threads.resize_with(self.threads.len().max(block + 1), Thread::default);
        let thread = &mut self.threads[block];
        if id != thread.id {
            let folder = (id != 0).then(|| procfs::thread_folder(proc, id)).flatten();
            std::mem::replace(thread, Thread { id, folder, ..Thread::default() }).settle(&mut self.settled);
            if block == 0 {
                // The first thread may have run another program before this one.
                thread.settled_ns = thread.sample(current, 0).map_or(0, |()| thread.cpu_ns);
            }
        }
        thread.sample(current, weight.as_nanos() as u64);
        // The sampler's own share of a busy machine changes, so each stretch is scaled by itself.
        if thread.cpu_ns >= thread.settled_ns + STRETCH_NS && !thread.recent.is_empty() {
            thread.settle(&mut self.settled);
        }
        if block >= KEPT_OPEN || thread.files.iter().flatten().any(shelf::is_scarce) {
            thread.files = [None, None];
        }
    }

    /// The time that has been seen, by what was running.
    pub fn so_far(&mut self) -> HashMap<Sampled, Time> {
        self.threads.iter_mut().for_each(|thread| thread.settle(&mut self.settled));
        self.settled.clone()
    }
}

/// Shares out a process's CPU time as what was `seen` of it is shared. With no sample, it all goes to `idle`.
pub fn share_out(
    cpu_time: Duration,
    mut seen: HashMap<Sampled, Time>,
    idle: Sampled,
) -> HashMap<Sampled, Time> {
    let seen_ns = seen.values().map(|time| u128::from(time.ns)).sum::<u128>();
    if seen_ns == 0 {
        return [(idle, Time { samples: 0, ns: cpu_time.as_nanos() as u64 })].into();
    }
    seen.values_mut().for_each(|time| time.ns = (u128::from(time.ns) * cpu_time.as_nanos() / seen_ns) as u64);
    seen
}

impl Thread {
    fn read<'a>(&mut self, which: usize, buffer: &'a mut [u8]) -> Option<&'a [u8]> {
        let folder = self.folder.as_ref()?;
        let file = self.files[which]
            .take()
            .or_else(|| File::open(folder.join(["stat", "schedstat"][which])).ok())?;
        let length = self.files[which].insert(file).read_at(buffer, 0).ok()?;
        Some(&buffer[..length])
    }

    fn sample(&mut self, current: Sampled, weight_ns: u64) -> Option<()> {
        let mut buffer = [0; 512];
        let mut fields = stat_fields(self.read(0, &mut buffer)?);
        let runnable = fields.next()? == "R";
        let ticks = fields.skip(10).take(2).map(|ticks| ticks.parse::<u64>().ok()).sum::<Option<u64>>()?;
        self.cpu_ns = self.cpu_ns.max(ticks_to_time(ticks).as_nanos() as u64);
        if runnable || !self.recent.is_empty() {
            // Not every kernel has this file.
            let mut figures =
                stat_fields(self.read(1, &mut buffer).unwrap_or_default()).flat_map(str::parse::<u64>);
            self.cpu_ns = self.cpu_ns.max(figures.next().unwrap_or(0));
            let waited = figures.next();
            let before = std::mem::replace(&mut self.waited_ns, waited.filter(|_| runnable));
            self.discount(waited.zip(before).map_or(0, |(now, before)| now.saturating_sub(before)));
        }
        if runnable && weight_ns > 0 {
            self.last_runnable = Some(current);
            self.recent.push_back((current, weight_ns));
        }
        self.accept(if runnable { RECENT } else { 0 });
        Some(())
    }

    /// Takes a wait for a core off the latest samples, which all saw the op at which the thread was stopped.
    fn discount(&mut self, mut wait_ns: u64) {
        while let Some((current, weight_ns)) = self.recent.pop_back() {
            if weight_ns > wait_ns {
                return self.recent.push_back((current, weight_ns - wait_ns));
            }
            wait_ns -= weight_ns;
        }
    }

    /// Accepts all but the latest `keep` samples.
    fn accept(&mut self, keep: usize) {
        for (current, weight_ns) in self.recent.drain(..self.recent.len().saturating_sub(keep)) {
            let time = self.running.entry(current).or_default();
            (time.samples, time.ns) = (time.samples + 1, time.ns + weight_ns);
        }
    }

    /// Shares out the CPU time since the last call among the samples since then.
    fn settle(&mut self, settled: &mut HashMap<Sampled, Time>) {
        self.accept(0);
        let cpu_ns = (self.cpu_ns - std::mem::replace(&mut self.settled_ns, self.cpu_ns)) as f64;
        if let Some(last) = self.last_runnable.filter(|_| self.running.is_empty() && cpu_ns > 0.0) {
            // On a busy machine every sample may have fallen in a wait.
            self.running.insert(last, Time { samples: 1, ns: 1 });
        }
        let wall_ns = self.running.values().map(|time| time.ns).sum::<u64>() as f64;
        for (current, time) in self.running.drain() {
            let total = settled.entry(current).or_default();
            total.samples += time.samples;
            total.ns += (time.ns as f64 * cpu_ns / wall_ns) as u64;
        }
    }
}

#[cfg(test)]
mod tests;
