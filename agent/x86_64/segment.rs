//! The GS segment, through which a thread reaches its own counters.

use super::system_call::{self, call};
use core::arch::asm;

pub const ARCH_SET_GS: usize = 0x1001;

/// Sets the calling thread's GS base.
///
/// # Safety
/// Every offset that probes use stays mapped from `address` on.
pub unsafe fn set_base(address: usize) -> bool {
    // SAFETY: neither libc nor the supported VMs use GS; the rest is the caller's contract.
    unsafe { system_call::raw(call::ARCH_PRCTL, [ARCH_SET_GS, address, 0, 0, 0, 0]) == 0 }
}

/// The word at `offset` from the base.
///
/// # Safety
/// It is mapped.
#[inline(always)]
pub unsafe fn load(offset: u32) -> usize {
    let word;
    // SAFETY: the caller's contract.
    unsafe { asm!("mov {}, gs:[{}]", out(reg) word, in(reg) u64::from(offset), options(nostack, readonly)) };
    word
}

/// Adds to the word at `offset` from the base, in one instruction.
///
/// # Safety
/// It is a counter.
#[inline(always)]
pub unsafe fn add(offset: u32, amount: i64) {
    // SAFETY: the caller's contract.
    unsafe { asm!("add gs:[{}], {}", in(reg) u64::from(offset), in(reg) amount, options(nostack)) }
}

/// The word at a fixed offset from the base.
///
/// # Safety
/// It is mapped.
#[inline(always)]
pub unsafe fn load_at<const OFFSET: i32>() -> usize {
    let word;
    // SAFETY: the caller's contract.
    unsafe { asm!("mov {}, gs:[{}]", out(reg) word, const OFFSET, options(nostack, readonly)) };
    word
}

/// # Safety
/// As for [`load_at`], and the word is the caller's.
#[inline(always)]
pub unsafe fn store_at<const OFFSET: i32>(word: usize) {
    // SAFETY: the caller's contract.
    unsafe { asm!("mov gs:[{}], {}", const OFFSET, in(reg) word, options(nostack)) }
}
