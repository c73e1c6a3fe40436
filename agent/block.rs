//! One thread's counters, which the host can read at any moment.

use crate::shared::layout::block;
use crate::sys::{call, syscall};
use crate::x86_64::segment;
use core::sync::atomic::Ordering::{Acquire, Relaxed, Release};
use core::sync::atomic::{AtomicBool, AtomicU8, AtomicU32, AtomicU64, AtomicUsize};

/// How much of each block is mapped.
static LENGTH: AtomicUsize = AtomicUsize::new(0);
/// Whether any thread has been given a block. Threads inherit the GS base, so from then on new ones have one too.
static IN_USE: AtomicBool = AtomicBool::new(false);
/// Whether GS has been left to the program.
static ABANDONED: AtomicBool = AtomicBool::new(false);

#[derive(Clone, Copy, PartialEq)]
pub struct Block(usize);

/// An integer that is read and written whole.
pub trait Word: Default {
    /// # Safety
    /// `address` is mapped and aligned.
    unsafe fn load(address: usize) -> Self;

    /// # Safety
    /// As for `load`.
    unsafe fn store(self, address: usize);
}

macro_rules! words {
    ($($word:ty: $atomic:ty),*) => {$(
        impl Word for $word {
            unsafe fn load(address: usize) -> Self {
                // SAFETY: the caller's contract.
                unsafe { <$atomic>::from_ptr(address as *mut Self) }.load(Relaxed)
            }

            unsafe fn store(self, address: usize) {
                // SAFETY: the caller's contract.
                unsafe { <$atomic>::from_ptr(address as *mut Self) }.store(self, Release)
            }
        }
    )*};
}
words!(u8: AtomicU8, u32: AtomicU32, u64: AtomicU64, usize: AtomicUsize);

impl Block {
    /// # Safety
    /// [`Self::length`] bytes are mapped at `address`, a page's, for as long as the block is used.
    pub unsafe fn at(address: usize) -> Self {
        Self(address)
    }

    /// The calling thread's, or its creator's if it has none of its own.
    pub fn current() -> Option<Self> {
        // SAFETY: GS points at a block, which holds its own address.
        (IN_USE.load(Relaxed) && !ABANDONED.load(Relaxed))
            .then(|| Self(unsafe { segment::load(block::ADDRESS) }))
    }

    /// Points the calling thread's GS base at it.
    pub fn make_current(self) -> bool {
        // SAFETY: the word is in the block's first page.
        unsafe { self.0.store(self.0 + block::ADDRESS as usize) };
        // SAFETY: it is a block.
        let is_set = !ABANDONED.load(Relaxed) && unsafe { segment::set_base(self.0) };
        IN_USE.fetch_or(is_set, Relaxed);
        is_set
    }

    /// Leaves GS to the program: from now on no thread has a block. False if that was so already.
    pub fn abandon_all() -> bool {
        !ABANDONED.swap(true, Relaxed)
    }

    pub fn address(self) -> usize {
        self.0
    }

    pub fn length() -> usize {
        LENGTH.load(Acquire)
    }

    /// # Safety
    /// Every block is that long.
    pub unsafe fn set_length(length: usize) {
        LENGTH.store(length, Release);
    }

    fn locate<W: Word>(self, offset: u32) -> Option<usize> {
        let offset = offset as usize;
        (offset.is_multiple_of(size_of::<W>()) && offset < Self::length()).then_some(self.0 + offset)
    }

    /// The value at `offset`, or 0 if the block has no such word.
    pub fn get<W: Word>(self, offset: u32) -> W {
        // SAFETY: `locate` checked the bounds and the alignment.
        self.locate::<W>(offset).map_or_else(W::default, |address| unsafe { W::load(address) })
    }

    /// Stores a value where [`Self::get`] reads it, but not over the block's own address. Stores reach the host in
    /// their order.
    pub fn set<W: Word>(self, offset: u32, value: W) {
        if let Some(address) = self.locate::<W>(offset).filter(|_| offset & !7 != block::ADDRESS) {
            // SAFETY: as for `get`.
            unsafe { value.store(address) };
        }
    }

    /// Gives back nearly all its pages, which read as zeros from then on.
    pub fn clear(self) {
        const MADV_REMOVE: usize = 9;
        let (kept, before) = (block::NEVER_CLEARED as usize, self.get::<u64>(block::CLEARINGS));
        self.set(block::CLEARINGS, before + 1);
        // SAFETY: the range is within the block, which nothing refers into.
        let done = unsafe { syscall(call::MADVISE, [self.0 + kept, Self::length() - kept, MADV_REMOVE]) };
        // Locked memory, for one, is refused.
        self.set(block::CLEARINGS, if done.is_some() { before + 2 } else { before });
    }

    /// Adds to a counter. Only the block's own thread may, or counts could be lost.
    pub fn add(self, counter: u32, amount: u64) {
        self.set(counter, self.get::<u64>(counter).wrapping_add(amount));
    }
}
