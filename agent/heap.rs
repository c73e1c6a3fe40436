//! The agent's allocator. It leaves the program's heap alone, and takes no lock, so it works inside the program's
//! `malloc`, in a signal handler that interrupted it, and in a child that was forked at any moment.

use crate::mapping;
use crate::shared::layout::PAGE;
use crate::sys::{call, syscall};
use core::alloc::{GlobalAlloc, Layout};
use core::cell::UnsafeCell;
use core::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed};
use core::sync::atomic::{AtomicU64, AtomicUsize};

/// The smallest piece, and the alignment of all.
const GRAIN: usize = 16;
/// Anything larger has a mapping to itself.
const LARGEST_PIECE: usize = 32 << 10;
const CLASSES: usize = class(LARGEST_PIECE) + 1;
/// Pieces are cut from mappings of this size.
const CHUNK: usize = 256 << 10;
/// Enough for a process with no VM, which therefore maps nothing.
const STARTER: usize = 2 << 10;
/// A pointer, divided by the grain, fits this many bits. A count goes in the rest of its word.
const POINTER_BITS: u32 = 43;

/// Sizes go up in steps of a half and a third in turn: 16, 32, 48, 64, 96, 128 and so on.
const fn class(size: usize) -> usize {
    match size.saturating_sub(1) / GRAIN {
        last @ 0..2 => last,
        last => 2 * last.ilog2() as usize + (last >> (last.ilog2() - 1) & 1),
    }
}

const fn class_size(class: usize) -> usize {
    GRAIN * if class == 0 { 1 } else { (3 + (class & 1)) << (class / 2) >> 1 }
}

fn pack(address: usize, count: usize) -> u64 {
    (address / GRAIN) as u64 | (count as u64) << POINTER_BITS
}

fn unpack(word: u64) -> (usize, usize) {
    ((word & ((1 << POINTER_BITS) - 1)) as usize * GRAIN, (word >> POINTER_BITS) as usize)
}

#[repr(C, align(16))]
pub struct Heap {
    starter: UnsafeCell<[u8; STARTER]>,
    /// For each class, the first free piece, which holds the next one's address; and a count of changes, so that a
    /// list that changed and changed back is told from one that did not.
    free: [AtomicU64; CLASSES],
    /// The uncut part of the latest chunk and its length, or 0 before the first allocation.
    uncut: AtomicU64,
}

// SAFETY: each part of `starter` is handed out once.
unsafe impl Sync for Heap {}

impl Heap {
    pub const fn new() -> Self {
        let free = [const { AtomicU64::new(0) }; CLASSES];
        Self { starter: UnsafeCell::new([0; STARTER]), free, uncut: AtomicU64::new(0) }
    }

    fn reuse(&self, class: usize) -> Option<usize> {
        let taken = self.free[class].try_update(AcqRel, Acquire, |list| {
            let (first, changes) = unpack(list);
            // SAFETY: chunks stay mapped. If another thread has taken the piece, what is read here is not used.
            let next = (first != 0).then(|| unsafe { AtomicUsize::from_ptr(first as _) }.load(Relaxed))?;
            Some(pack(next, changes + 1))
        });
        taken.ok().map(|list| unpack(list).0)
    }

    fn cut(&self, size: usize) -> Option<usize> {
        let uncut = |word| if word == 0 { (self.starter.get() as usize, STARTER) } else { unpack(word) };
        let taken = self.uncut.try_update(AcqRel, Acquire, |word| {
            let (start, length) = uncut(word);
            Some(pack(start + size, length.checked_sub(size)?))
        });
        taken.map(|word| uncut(word).0).ok().or_else(|| {
            // If two threads get here at once, the rest of one's chunk is never touched.
            let chunk = mapping::map_apart(CHUNK, CHUNK, None)?;
            self.uncut.swap(pack(chunk + size, CHUNK - size), AcqRel);
            Some(chunk)
        })
    }
}

fn has_own_mapping(layout: Layout) -> bool {
    layout.size() > LARGEST_PIECE || layout.align() > GRAIN
}

// SAFETY: a piece is in a free list or has one owner, and is as large and as aligned as was asked.
unsafe impl GlobalAlloc for Heap {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let address = if has_own_mapping(layout) {
            (layout.align() <= PAGE).then(|| mapping::map_apart(layout.size(), layout.size(), None)).flatten()
        } else {
            let class = class(layout.size());
            self.reuse(class).or_else(|| self.cut(class_size(class)))
        };
        address.unwrap_or(0) as *mut u8
    }

    unsafe fn dealloc(&self, piece: *mut u8, layout: Layout) {
        if has_own_mapping(layout) {
            // SAFETY: the caller got the mapping from `alloc`, and is done with it.
            unsafe { syscall(call::MUNMAP, [piece as usize, layout.size()]) };
            return;
        }
        self.free[class(layout.size())].update(AcqRel, Acquire, |list| {
            let (first, changes) = unpack(list);
            // SAFETY: the caller is done with the piece, which has room for a word.
            unsafe { AtomicUsize::from_ptr(piece.cast()) }.store(first, Relaxed);
            pack(piece as usize, changes + 1)
        });
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_size_has_the_smallest_class_that_holds_it() {
        for size in 1..=LARGEST_PIECE {
            assert_eq!(Some(class(size)), (0..CLASSES).find(|&class| class_size(class) >= size));
        }
        assert_eq!([0, 1, 2, 3, 4, 5].map(class_size), [16, 32, 48, 64, 96, 128]);
    }

    #[test]
    fn threads_never_share_a_piece() {
        static HEAP: Heap = Heap::new();
        let churn = |mark: u8| {
            let mut held = std::collections::VecDeque::new();
            for turn in 0..5000 {
                let size = if turn % 500 == 0 { 40_000 } else { 1 + turn * 37 % 300 };
                let layout = Layout::from_size_align(size, GRAIN).unwrap();
                // SAFETY: each piece is used within its size, and freed once.
                unsafe {
                    let piece = HEAP.alloc(layout);
                    assert!(!piece.is_null() && piece.addr().is_multiple_of(GRAIN));
                    piece.write_bytes(mark, size);
                    held.push_back((piece, layout));
                    if turn % 3 != 0 {
                        let (oldest, layout) = held.pop_front().unwrap();
                        assert!(
                            core::slice::from_raw_parts(oldest, layout.size())
                                .iter()
                                .all(|&byte| byte == mark)
                        );
                        HEAP.dealloc(oldest, layout);
                    }
                }
            }
        };
        std::thread::scope(|scope| (1..=4).for_each(|mark| _ = scope.spawn(move || churn(mark))));
    }
}
