//! The in-process API: requests from code inside the VM, to count a region or read counts.
//!
//! | Request | Reply |
//! |---|---|
//! | `enter ID` | nothing |
//! | `leave ID NAME` | the region's counts, which the profile keeps too unless `NAME` is empty |
//! | `arrive` | nothing; the agent sends it when a new thread takes over an ended one's block |
//! | `read` | the process's counts since they were last cleared |
//! | `clear` | the same; the profile's counts are never cleared |
//!
//! Every reply begins with a line that says `ok`. Other requests go to the VM's reader.

use super::memory::Memory;
use crate::legacy::Counts;
use crate::runtime::{Log, Snapshot, counts_as_text};
use std::collections::{BTreeMap, BTreeSet, HashMap};

#[derive(Default)]
pub struct Regions {
    open: HashMap<String, Mark>,
    cleared: Option<Mark>,
    /// The counts of the regions that have ended, by name.
    pub closed: BTreeMap<String, Counts>,
}

/// The counters at one moment.
#[derive(Default)]
struct Mark {
    /// The blocks of other threads that were already running, which a region leaves out.
    strangers: BTreeSet<usize>,
    snapshot: Snapshot,
    log_length: usize,
}

/// A process that is waiting for an answer.
pub struct Caller<'a> {
    pub memory: &'a Memory,
    pub log: &'a Log,

    /// The calling thread's block.
    pub block: usize,
}

impl Caller<'_> {
    fn mark(&self, strangers: BTreeSet<usize>) -> Option<Mark> {
        let snapshot = self.memory.snapshot(|index| !strangers.contains(&index)).ok()?;
        Some(Mark { strangers, snapshot, log_length: self.log.0.len() })
    }

    fn counts_since(&self, mark: &Mark) -> Option<Counts> {
        let now = self.mark(mark.strangers.clone())?.snapshot;
        let snapshot = Snapshot { earlier_log: mark.log_length, ..now.since(&mark.snapshot) };
        Some(self.memory.reader.harvest(self.log, &snapshot).recording.counts)
    }
}

impl Regions {
    pub fn answer(&mut self, request: &str, caller: &Caller<'_>) -> Option<String> {
        let since_cleared = || caller.counts_since(self.cleared.as_ref().unwrap_or(&Mark::default()));
        let mut words = request.splitn(3, ' ');
        let reply = match (words.next()?, words.next()) {
            ("enter", Some(id)) => {
                let is_stranger =
                    |&index: &usize| index != caller.block && caller.memory.activity(index).0 != 0;
                self.open.insert(
                    id.into(),
                    caller.mark((0..caller.memory.blocks()).filter(is_stranger).collect())?,
                );
                String::new()
            }
            ("leave", Some(id)) => {
                // A child forked inside a region has no mark, and all that it ran is in the region.
                let counts = caller.counts_since(&self.open.remove(id).unwrap_or_default())?;
                if let Some(name) = words.next().filter(|name| !name.is_empty()) {
                    self.closed.entry(name.into()).or_default().add(&counts).ok()?;
                }
                counts_as_text(&counts)
            }
            ("arrive", None) => {
                // What the block holds so far is not the regions' that left it out, but what it gains now is.
                for mark in self.open.values_mut().filter(|mark| mark.strangers.contains(&caller.block)) {
                    mark.strangers.remove(&caller.block);
                    caller.memory.add_block(caller.block, &mut mark.snapshot).ok()?;
                }
                String::new()
            }
            ("read", None) => counts_as_text(&since_cleared()?),
            ("clear", None) => {
                let counts = since_cleared()?;
                self.cleared = Some(caller.mark(BTreeSet::new())?);
                counts_as_text(&counts)
            }
            _ => caller.memory.reader.answer(request, &|| since_cleared().unwrap_or_default())?,
        };
        Some(format!("ok\n{reply}"))
    }
}
