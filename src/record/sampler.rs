//! Measures CPU time by looking, from outside, at what each thread says it is running.
//!
//! That needs no signal and no perf event. A sample counts only if the thread is runnable, and a thread's
//! samples are scaled to its CPU time, since it may have been waiting for a core.

use super::memory::Memory;
use super::tree::stat_fields;
use crate::profile::Time;
use std::collections::HashMap;
use std::fs::File;
use std::os::unix::fs::FileExt;
use std::path::Path;
use std::time::{Duration, Instant};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(1);
const LONGEST_INTERVAL: Duration = Duration::from_millis(10);
/// The interval grows to this fraction of the time so far, since long runs need no more samples.
const GROWTH: u32 = 2000;
/// Sampling takes at most this fraction of a core, however many threads there are.
const DUTY: u32 = 50;
/// A process's first threads keep their `stat` files open.
const KEPT_OPEN: usize = 4;
/// CPU time is known to a tick, so a thread with fewer than this keeps its wall time if that is less.
const ENOUGH_TICKS: u64 = 10;

/// Says when to sample.
pub struct Schedule {
    started: Instant,
    last: Instant,
    pub next: Instant,
}

impl Schedule {
    pub fn new() -> Self {
        let now = Instant::now();
        Self { started: now, last: now, next: now + SHORTEST_INTERVAL }
    }

    /// If a round is due, runs `round` with the time that its samples stand for.
    pub fn run_if_due(&mut self, round: impl FnOnce(Duration)) {
        let now = Instant::now();
        if now >= self.next {
            // After the host was busy, one sample must not stand for all the time that it missed.
            round((now - self.last).min(4 * (self.next - self.last)));
            let interval = ((now - self.started) / GROWTH).clamp(SHORTEST_INTERVAL, LONGEST_INTERVAL);
            (self.last, self.next) = (now, now + interval.max(now.elapsed() * DUTY));
        }
    }
}

/// The samples of one process.
#[derive(Default)]
pub struct Samples {
    /// By block.
    threads: Vec<Thread>,
    settled: HashMap<u32, Time>,
}

#[derive(Default)]
struct Thread {
    id: u32,
    stat: Option<File>,
    /// Its CPU time when it was first seen, and when last.
    ticks: Option<(u64, u64)>,
    /// Wall time while it was runnable.
    runnable: HashMap<u32, Time>,
}

impl Samples {
    pub fn take(&mut self, proc: &Path, memory: &Memory, weight: Duration) {
        self.threads.resize_with(memory.blocks().max(self.threads.len()), Thread::default);
        for (index, thread) in self.threads.iter_mut().enumerate() {
            let (id, running) = memory.activity(index);
            if id != thread.id {
                std::mem::replace(thread, Thread { id, ..Thread::default() }).settle(&mut self.settled);
            }
            if id != 0 && thread.is_runnable(proc, index < KEPT_OPEN) == Some(true) {
                let time = thread.runnable.entry(running).or_default();
                (time.samples, time.ns) = (time.samples + 1, time.ns + weight.as_nanos() as u64);
            }
        }
    }

    /// CPU time by what was running.
    pub fn finish(mut self) -> HashMap<u32, Time> {
        self.threads.into_iter().for_each(|thread| thread.settle(&mut self.settled));
        self.settled
    }
}

impl Thread {
    fn is_runnable(&mut self, proc: &Path, keep_open: bool) -> Option<bool> {
        let file =
            self.stat.take().or_else(|| File::open(proc.join(format!("task/{}/stat", self.id))).ok())?;
        let mut text = [0; 512];
        let length = file.read_at(&mut text, 0).ok()?;
        self.stat = keep_open.then_some(file);
        let mut fields = stat_fields(&text[..length]);
        let runnable = fields.next()? == "R";
        let ticks = fields.skip(10).take(2).map(|ticks| ticks.parse::<u64>().ok()).sum::<Option<u64>>()?;
        self.ticks = Some((self.ticks.map_or(ticks, |(first, _)| first), ticks));
        Some(runnable)
    }

    fn settle(self, settled: &mut HashMap<u32, Time>) {
        let ticks = self.ticks.map_or(0, |(first, last)| last.saturating_sub(first));
        let tick_ns = 1e9 / rustix::param::clock_ticks_per_second() as f64;
        let wall_ns = self.runnable.values().map(|time| time.ns).sum::<u64>() as f64;
        let cpu_ns = if ticks < ENOUGH_TICKS {
            wall_ns.min((ticks + 1) as f64 * tick_ns)
        } else {
            ticks as f64 * tick_ns
        };
        for (running, time) in self.runnable {
            let total = settled.entry(running).or_default();
            total.samples += time.samples;
            total.ns += (time.ns as f64 * cpu_ns / wall_ns) as u64;
        }
    }
}
