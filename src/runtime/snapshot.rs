//! A copy of what a process has written to its shared memory.

use crate::legacy::Time;
use crate::shared::wire::Wire;
use std::collections::HashMap;

/// The descriptions that a process has logged.
#[derive(Default)]
pub(crate) struct Log(pub Vec<u8>);

impl Log {
    /// Each record's kind and bytes, in order.
    pub fn records(&self) -> impl Iterator<Item = (u32, &[u8])> {
        self.records_from(0)
    }

    /// The records that were added once the log was `length` bytes long.
    pub fn records_from(&self, length: usize) -> impl Iterator<Item = (u32, &[u8])> {
        let mut rest = self.0.get(length..).unwrap_or_default();
        std::iter::from_fn(move || {
            let (kind, length) = (u32::take(&mut rest)?, usize::take(&mut rest)?);
            Some((kind, rest.split_off(..length)?))
        })
    }
}

/// The counters of some of a process's threads, added up.
#[derive(Default)]
pub(crate) struct Snapshot {
    /// Each 64-bit word of a block.
    pub words: Vec<u64>,
    /// Sampled CPU time, by what the blocks said was running. Regions have none.
    pub time: Option<HashMap<u32, Time>>,
    /// How long the log was before these counts began: at the fork, or on entering a region.
    pub earlier_log: usize,
    /// How many threads' blocks were added.
    pub threads: usize,
}

impl Snapshot {
    /// The counter at a byte offset in the blocks.
    pub fn count(&self, counter: u32) -> u64 {
        self.words.get(counter as usize / 8).copied().unwrap_or(0)
    }

    /// The time sampled while `counter` was current.
    pub fn time_at(&self, counter: u32) -> Option<Time> {
        self.time.as_ref()?.get(&counter).copied()
    }

    /// What was counted after `earlier`, a snapshot of the same threads.
    pub fn since(mut self, earlier: &Self) -> Self {
        self.words.iter_mut().zip(&earlier.words).for_each(|(now, then)| *now = now.wrapping_sub(*then));
        self
    }
}
