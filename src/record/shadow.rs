//! The host's copy of a thread's block, against which it finds what has changed.
//!
//! Only pages that exist are compared. Those pile up, so once comparing idle ones has cost about as much as
//! starting afresh would, the thread is asked to clear its block. The cost of a reading then follows what ran,
//! and not how long the process has lived.

use super::memory::SharedFile;
use crate::runtime::{BlockChange, PageCopies, ZEROS};
use crate::shared::layout::block;
use std::io;

/// Bringing a busy page back into use costs about as much as comparing this many.
const COST_OF_RETURN: usize = 16;
/// A block of so few pages is never worth clearing.
const FEW_PAGES: usize = 16;

#[derive(Default)]
pub struct Shadow {
    /// Without the words before the counters.
    pages: PageCopies,
    /// The block's count of clearings when the pages were copied.
    clearings: u64,
    /// Since the last clearing: how many pages were compared in vain, and the most that changed at once.
    idle: usize,
    busiest: usize,
}

/// One pass over a block. If two in a row are equal, the block was just so at some moment between them.
#[derive(PartialEq)]
pub struct Look {
    clearings: u64,
    changed: PageCopies,
    unchanged: usize,
}

impl Shadow {
    pub fn look(&mut self, memory: &SharedFile, index: usize) -> io::Result<Look> {
        let clearings = memory.block_word(index, block::CLEARINGS);
        let mut look = Look { clearings, changed: PageCopies::new(), unchanged: 0 };
        if clearings % 2 == 1 {
            // The thread has run nothing since it was asked to clear the block.
            return Ok(look);
        }
        if clearings != self.clearings {
            self.pages.retain(|&offset, _| offset < block::NEVER_CLEARED);
            (self.clearings, self.idle, self.busiest) = (clearings, 0, 0);
        }
        memory.read_pages(index, |offset, page| {
            if offset == 0 {
                page[..block::COUNTERS as usize / 8].fill(0);
            }
            if page == self.pages.get(&offset).map_or(&ZEROS, |known| known) {
                look.unchanged += 1;
            } else {
                look.changed.insert(offset, Box::new(*page));
            }
        })?;
        Ok(look)
    }

    /// Gives `read` what the latest look found, which then counts as known.
    pub fn advance<T>(&mut self, look: Look, read: impl FnOnce(&BlockChange<'_>) -> T) -> T {
        let result = read(&BlockChange { earlier: &self.pages, changed: &look.changed });
        self.idle += look.unchanged.saturating_sub(FEW_PAGES);
        self.busiest = self.busiest.max(look.changed.len());
        self.pages.extend(look.changed);
        result
    }

    /// Whether a look costs more than asking the kernel about the thread.
    pub fn is_large(&self) -> bool {
        self.pages.len() > FEW_PAGES
    }

    pub fn is_worth_clearing(&self) -> bool {
        self.idle > COST_OF_RETURN * self.busiest
    }
}
