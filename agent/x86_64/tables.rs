//! What translated code reads, wherever it lies. It is in the lowest 2 GB, so an instruction can hold its address.

use super::local::Unbanked;
use core::sync::atomic::{AtomicU32, AtomicUsize};

/// Translated code can add any number from minus this up to it.
pub const LARGEST_ADDEND: i16 = 255;
/// One slot for each value of an address's low 16 bits.
pub const SLOTS: usize = 1 << 16;
/// A landing checks the next 32 bits, so no code may be this high.
pub const ADDRESS_LIMIT: usize = 1 << 48;
pub const BUCKETS: usize = 1 << 14;

/// How translated code gets somewhere. A call leaves one word more on the stack for its target to drop.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Transfer {
    Jump,
    Call,
}

/// Where the translation of one address is. It is never freed, nor used for another address.
#[repr(C)]
pub struct Target {
    /// With [`Self::DEAD`] set while it has no translation.
    pub address: AtomicUsize,
    pub code: AtomicUsize,
    /// The landing that leads to `code`, or 0 if no lookup has needed one.
    pub landing: AtomicUsize,
    /// The next in its bucket, or 0.
    pub next: AtomicU32,
}

impl Target {
    pub const DEAD: usize = 1 << 62;
}

#[repr(C)]
pub struct Lookup {
    /// The landing that was used last for each slot, or the routine for a miss.
    pub slots: [AtomicUsize; SLOTS],
    pub buckets: [AtomicU32; BUCKETS],
}

/// The machine code in `crossing` computes this too.
pub fn bucket(address: usize) -> usize {
    (address ^ address >> 4) % BUCKETS
}

#[repr(C)]
pub struct Tables {
    /// For adding to each lane of XMM15.
    pub addends: [[Unbanked; 2 * LARGEST_ADDEND as usize + 1]; 2],
    /// The routines that translated code jumps to.
    pub enter: usize,
    pub miss: [usize; 2],
    pub open_scope: AtomicUsize,
    /// By [`Transfer`].
    pub lookups: [Lookup; 2],
    /// By the low 16 bits of its number: whether the translator must see a system call.
    pub watched_calls: [bool; SLOTS],
}
