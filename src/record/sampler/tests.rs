//! The sampler's arithmetic, on a thread whose every millisecond is scripted.

use super::{Sampled, Thread};
use std::collections::HashMap;

const MILLISECOND: u64 = 1_000_000;

/// Plays the kernel's part: keeps a thread's files in a `/proc` of its own, and samples it each millisecond.
struct Script {
    proc: tempfile::TempDir,
    thread: Thread,
    cpu_ms: u64,
    waited_ms: u64,
}

impl Script {
    fn new() -> Self {
        let proc = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(proc.path().join("task/7")).unwrap();
        let thread = Thread { folder: Some(proc.path().join("task/7")), ..Thread::default() };
        let mut script = Self { proc, thread, cpu_ms: 0, waited_ms: 0 };
        script.sample('S', 0);
        script
    }

    fn sample(&mut self, state: char, op: u32) {
        let ticks = self.cpu_ms * rustix::param::clock_ticks_per_second() / 1000;
        let (user, system) = (ticks - ticks / 3, ticks / 3);
        let stat = format!("7 (a) b) {state} 1 7 7 0 -1 0 90 0 0 0 {user} {system} 0 0 20 0 1");
        let schedstat = format!("{} {} 5\n", self.cpu_ms * MILLISECOND, self.waited_ms * MILLISECOND);
        std::fs::write(self.proc.path().join("task/7/stat"), stat).unwrap();
        std::fs::write(self.proc.path().join("task/7/schedstat"), schedstat).unwrap();
        self.thread.sample(Sampled { part: 0, counter: op }, MILLISECOND).unwrap();
    }

    fn runs(mut self, op: u32, milliseconds: u64) -> Self {
        for _ in 0..milliseconds {
            self.cpu_ms += 1;
            self.sample('R', op);
        }
        self
    }

    fn sleeps(mut self, op: u32, milliseconds: u64) -> Self {
        (0..milliseconds).for_each(|_| self.sample('S', op));
        self
    }

    /// It looks runnable meanwhile, and the kernel tells of the wait only when it is over.
    fn waits_for_a_core(mut self, op: u32, milliseconds: u64) -> Self {
        (0..milliseconds).for_each(|_| self.sample('R', op));
        self.waited_ms += milliseconds;
        self
    }

    fn runs_unseen(mut self, milliseconds: u64) -> Self {
        self.cpu_ms += milliseconds;
        self
    }

    /// The milliseconds charged to ops 1, 2 and 3.
    fn charged(mut self) -> [u64; 3] {
        let mut settled = HashMap::new();
        self.thread.settle(&mut settled);
        [1, 2, 3].map(|op| {
            settled
                .get(&Sampled { part: 0, counter: op })
                .map_or(0, |time| (time.ns + MILLISECOND / 2) / MILLISECOND)
        })
    }
}

#[test]
fn a_split_is_measured_and_sleep_is_not() {
    assert_eq!(Script::new().runs(1, 100).sleeps(3, 200).runs(2, 300).charged(), [100, 300, 0]);
}

#[test]
fn a_wait_for_a_core_is_not_charged_to_the_op_that_was_stopped() {
    let script = Script::new().runs(1, 100).waits_for_a_core(1, 200).runs(2, 300);
    assert_eq!(script.waits_for_a_core(3, 50).sleeps(3, 1).charged(), [100, 300, 0]);
}

#[test]
fn time_that_the_sampler_missed_is_shared_among_its_samples() {
    assert_eq!(Script::new().runs(1, 50).runs_unseen(200).runs(2, 150).charged(), [100, 300, 0]);
}

#[test]
fn a_thread_that_runs_for_less_than_a_tick_keeps_its_time() {
    assert_eq!(Script::new().runs(1, 1).runs(2, 3).charged(), [1, 3, 0]);
}

#[test]
fn a_short_run_that_mostly_waited_for_a_core_keeps_its_time() {
    let script = Script::new().runs(1, 1).runs_unseen(80).waits_for_a_core(1, 200).sleeps(3, 1);
    assert_eq!(script.charged(), [81, 0, 0]);
}
