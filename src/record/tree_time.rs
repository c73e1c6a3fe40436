//! The CPU time of the whole process tree. The kernel adds it up as parents reap their children, but for those
//! that are still running at the end, and those whose parents have it reap them.

use super::procfs::{self, Status};
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;
use std::time::{Duration, Instant};

const SHORTEST_INTERVAL: Duration = Duration::from_millis(50);
/// Looking takes at most this fraction of a core, however many processes the machine has.
const DUTY: u32 = 100;

#[derive(Clone, Copy, Default)]
pub struct CpuTime {
    pub user: Duration,
    pub system: Duration,
}

impl CpuTime {
    pub fn since(self, earlier: Self) -> Self {
        Self {
            user: self.user.saturating_sub(earlier.user),
            system: self.system.saturating_sub(earlier.system),
        }
    }
}

impl std::ops::AddAssign for CpuTime {
    fn add_assign(&mut self, other: Self) {
        (self.user, self.system) = (self.user + other.user, self.system + other.system);
    }
}

pub struct TreeTime {
    /// Of this process's children that it has reaped, with all that they had.
    pub reaped: CpuTime,
    /// As they were last seen, by their folders and when they started.
    disowned: HashMap<(PathBuf, u64), CpuTime>,
    next_look: Instant,
}

impl TreeTime {
    pub fn new() -> Self {
        let next_look = Instant::now() + SHORTEST_INTERVAL;
        Self { reaped: CpuTime::default(), disowned: HashMap::new(), next_look }
    }

    pub fn look_if_due(&mut self) {
        let now = Instant::now();
        if now >= self.next_look {
            self.look();
            self.next_look = now + SHORTEST_INTERVAL.max(now.elapsed() * DUTY);
        }
    }

    /// Returns the time of the running processes that will be reaped as usual.
    fn look(&mut self) -> CpuTime {
        let (mut disowners, mut others) = (HashSet::new(), CpuTime::default());
        for Status { folder, parent, start, user, system, disowns_children, .. } in procfs::descendants() {
            if disowns_children {
                disowners.insert(folder.clone());
            }
            if disowners.contains(&parent) {
                self.disowned.insert((folder, start), CpuTime { user, system });
            } else {
                self.disowned.remove(&(folder, start));
                others += CpuTime { user, system };
            }
        }
        others
    }

    /// Says that this process is about to reap the one with this folder, which its parent had left an orphan.
    pub fn claim(&mut self, folder: impl FnOnce() -> PathBuf) {
        if let Some(status) = (!self.disowned.is_empty()).then(|| Status::read(&folder())).flatten() {
            self.disowned.remove(&(status.folder, status.start));
        }
    }

    /// `has_children` says whether any process is left.
    pub fn total(&mut self, has_children: bool) -> CpuTime {
        let mut total = if has_children { self.look() } else { CpuTime::default() };
        total += self.reaped;
        self.disowned.values().for_each(|&time| total += time);
        total
    }
}
