//! What translated code reads, wherever it lies. It is in the lowest 2 GB, so an instruction can hold its address.

use super::local::Unbanked;
use core::sync::atomic::{AtomicU32, AtomicUsize};

/// Translated code can add any number from minus this up to it.
pub const LARGEST_ADDEND: i16 = 319;
pub const SLOTS: usize = 1 << 16;
/// A landing checks the next 32 bits, so no code may be this high.
pub const ADDRESS_LIMIT: usize = 1 << 48;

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
    /// The first of the targets that have each slot, or 0.
    pub buckets: [AtomicU32; SLOTS],
}

/// Functions and traces are aligned, so an address's low bits alone would crowd a few slots. `crc32` mixes them
/// and leaves the flags alone. Addresses that differ only in their low 16 bits never share a slot.
pub fn slot(address: usize) -> usize {
    // SAFETY: a processor that has AVX has `crc32`.
    unsafe { core::arch::x86_64::_mm_crc32_u8(address as u32, 0) as usize % SLOTS }
}

#[repr(C)]
pub struct Tables {
    /// For adding to each lane of XMM15.
    pub addends: [[Unbanked; 2 * LARGEST_ADDEND as usize + 1]; 2],
    /// The routines that translated code jumps to.
    pub enter: usize,
    pub miss: [usize; 2],
    pub open_scope: AtomicUsize,
    pub zero: u8,
    /// By [`Transfer`].
    pub lookups: [Lookup; 2],
    /// By the low 16 bits of its number: whether the translator must see a system call.
    pub watched_calls: [bool; 1 << 16],
}

#[cfg(test)]
mod tests {
    use super::*;
    use std::collections::BTreeSet;

    #[test]
    fn a_slot_and_a_landing_s_check_leave_one_address() {
        for high in [0, 0x7f12_3456_0000] {
            assert_eq!((0..1 << 16).map(|low| slot(high + low)).collect::<BTreeSet<_>>().len(), 1 << 16);
        }
    }
}
