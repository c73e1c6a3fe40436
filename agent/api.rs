//! The C functions that code inside the VM calls. All are harmless in a process that is not counted.

use crate::block::Block;
use crate::natively::natively;
use crate::shared::layout::GAP_RECORD;
use crate::{calls, memory, sys};
use core::ffi::c_char;

/// Reserves `count` 64-bit counters in every thread's block. Returns the first one's GS offset, or 0.
#[cfg_attr(preloaded, unsafe(no_mangle))]
pub extern "C" fn opcost_counters(count: u32) -> u32 {
    memory::with(|memory| memory.reserve(count.saturating_mul(8))).flatten().unwrap_or(0)
}

/// Appends a record to the process's log. `kind` is above 0.
///
/// # Safety
/// `length` bytes are readable at `bytes`.
#[cfg_attr(preloaded, unsafe(no_mangle))]
pub unsafe extern "C" fn opcost_log(kind: u32, bytes: *const u8, length: usize) {
    // SAFETY: the caller's contract.
    let bytes = unsafe { core::slice::from_raw_parts(bytes, length) };
    memory::with(|memory| memory.log(kind, bytes));
}

/// Marks the profile incomplete.
///
/// # Safety
/// `reason` is a C string.
#[cfg_attr(preloaded, unsafe(no_mangle))]
pub unsafe extern "C" fn opcost_incomplete(reason: *const c_char) {
    // SAFETY: the caller's contract.
    let reason = unsafe { sys::text(reason) }.unwrap_or_default();
    memory::with(|memory| memory.log(GAP_RECORD, reason));
}

/// Sends `text` to the host and copies its reply, with a NUL, to `reply`. Returns the reply's length, or -1 if
/// there is none or it does not fit.
///
/// # Safety
/// `text` is a C string, and `capacity` bytes are writable at `reply`.
#[cfg_attr(preloaded, unsafe(no_mangle))]
pub unsafe extern "C" fn opcost_call(text: *const c_char, reply: *mut u8, capacity: usize) -> isize {
    // SAFETY: the caller's contract.
    let answer = unsafe { sys::text(text) }.and_then(|text| natively(|| calls::ask(Block::current()?, text)));
    answer.filter(|bytes| !bytes.is_empty() && bytes.len() < capacity).map_or(-1, |mut bytes| {
        bytes.push(0);
        // SAFETY: the caller's contract, and the length is within `capacity`.
        unsafe { sys::poke_bytes(reply as usize, &bytes) };
        bytes.len() as isize - 1
    })
}
