//! Whether a counted process still runs, and how much CPU time it has used since it was admitted.

use super::procfs::Status;
use super::unix;
use rustix::process::Pid;
use std::path::Path;
use std::time::Duration;

/// A process's time before it is admitted is its own up to this much, which loading it takes. More than that
/// was another program's, or went by before the VM was loaded.
const LOADING: Duration = Duration::from_millis(5);
/// What the kernel spends on ending a process, after the last that can be known of its time unless this process
/// reaps it: this, and more for each page that a forked child has of its parent's.
const ENDING: Duration = Duration::from_micros(500);
const ENDING_A_PAGE: Duration = Duration::from_nanos(50);

pub struct Lifetime {
    id: Pid,
    /// Tells it from a later process with its id.
    start: u64,
    /// Readings of its CPU clock: the part that is not its own, and the latest.
    before: Duration,
    latest: Duration,
    ending: Duration,
    is_reaped: bool,
}

impl Lifetime {
    /// `None` if it is gone already.
    pub fn new(id: Pid, status: &Status) -> Option<Self> {
        let latest = unix::cpu_time(id)?;
        let ending = ENDING + ENDING_A_PAGE * status.resident_pages as u32;
        Some(Self {
            id,
            start: status.start,
            before: latest.saturating_sub(LOADING),
            latest,
            ending,
            is_reaped: false,
        })
    }

    /// Reads its clock. The reading is kept if it then still `is_counted`, and has not become another program.
    pub fn look(&mut self, is_counted: impl FnOnce() -> bool) {
        match unix::cpu_time(self.id).filter(|&time| time >= self.latest && !self.is_reaped) {
            Some(time) if is_counted() => self.latest = time,
            Some(_) => {}
            None => self.is_reaped = true,
        }
    }

    /// Whether the last look found it gone.
    pub fn is_reaped(&self) -> bool {
        self.is_reaped
    }

    /// Slower, but also true while it waits to be reaped.
    pub fn has_ended(&self, proc: &Path) -> bool {
        self.is_reaped
            || Status::read(proc).is_none_or(|status| status.is_zombie || status.start != self.start)
    }

    /// `at_exit` is the reading that its agent took last, or 0.
    pub fn cpu_time(&self, at_exit: Duration) -> Duration {
        self.latest.max(at_exit + self.ending).saturating_sub(self.before)
    }
}
