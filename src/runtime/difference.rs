//! How a thread's block differs between two moments.

use super::reading::Gain;
use crate::shared::layout::PAGE;
use std::collections::BTreeMap;

pub(crate) type Page = [u64; PAGE / 8];
/// By byte offset in the block. A page that is not here is all zeros.
pub(crate) type PageCopies = BTreeMap<u32, Box<Page>>;

pub(crate) static ZEROS: Page = [0; _];

pub(crate) struct BlockChange<'a> {
    /// The block as it was.
    pub earlier: &'a PageCopies,
    /// The pages that have changed since, as they are now.
    pub changed: &'a PageCopies,
}

fn word(pages: &PageCopies, offset: u32) -> Option<u64> {
    let within = offset % PAGE as u32;
    Some(pages.get(&(offset - within))?[within as usize / 8])
}

/// Without a branch or a call, which `!=` would make.
fn differ<const N: usize>(before: &[u64; N], after: &[u64; N]) -> bool {
    before.iter().zip(after).fold(0, |bits, (before, after)| bits | (before ^ after)) != 0
}

impl BlockChange<'_> {
    pub fn before(&self, offset: u32) -> u64 {
        word(self.earlier, offset).unwrap_or(0)
    }

    pub fn after(&self, offset: u32) -> u64 {
        word(self.changed, offset).unwrap_or_else(|| self.before(offset))
    }

    /// Every word that changed, in order.
    pub fn words(&self) -> impl Iterator<Item = Gain> {
        const LINE: usize = 8;
        self.changed.iter().flat_map(|(&start, after)| {
            let before = self.earlier.get(&start).map_or(&ZEROS, |page| page);
            let lines = (0..).zip(before.as_chunks::<LINE>().0.iter().zip(after.as_chunks().0));
            let changed = lines.filter(|(_, (before, after))| differ::<LINE>(before, after));
            changed.flat_map(move |(line, (before, after))| {
                (0..LINE).filter(|&word| before[word] != after[word]).map(move |word| Gain {
                    counter: start + 8 * (line * LINE + word) as u32,
                    amount: after[word].wrapping_sub(before[word]),
                })
            })
        })
    }
}
