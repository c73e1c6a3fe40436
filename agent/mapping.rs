//! Where the agent's mappings go: far from the program's, so that those lie where they would have, and so that
//! each of the agent's can grow where it is. Only what is used is mapped, which spares any limit on address space.
//!
//! Threads' blocks go down from one origin. The log and the heap go up from it.

use crate::shared::layout::PAGE;
use crate::sys::{self, Descriptor, call, syscall};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const MREMAP_MAYMOVE: usize = 1;
pub const MREMAP_FIXED: usize = 2;
/// The address space that is free directly below each block when it is placed.
pub const BELOW_BLOCK: usize = 256 << 10;
/// How far the origin is below the agent's own code.
const DISTANCE: usize = 1 << 40;
/// How many places are tried for one block.
const ATTEMPTS: usize = 64;
/// The longest mapping that is made just to step along the file.
const STRIDE: usize = 2 << 20;

/// How much address space has been handed out above the origin.
static ABOVE: AtomicUsize = AtomicUsize::new(0);

fn origin() -> usize {
    (origin as *const () as usize / PAGE * PAGE).checked_sub(DISTANCE).unwrap_or(DISTANCE)
}

/// # Safety
/// With `MAP_FIXED` in `flags`, as for [`replace`].
unsafe fn map(
    at: usize,
    length: usize,
    flags: usize,
    file: Option<&Descriptor>,
    offset: usize,
) -> Option<usize> {
    let (kind, file) =
        file.map_or((sys::MAP_PRIVATE_ANONYMOUS, sys::NO_FILE), |file| (sys::MAP_SHARED, file.number()));
    // SAFETY: the caller's contract.
    unsafe { syscall(call::MMAP, [at, length, sys::READ_WRITE, kind | flags, file, offset]) }
}

/// Maps the start of `file`, or private memory, with `room` bytes to grow in.
pub fn map_apart(length: usize, room: usize, file: Option<&Descriptor>) -> Option<usize> {
    let hint = origin() + ABOVE.fetch_add(room.next_multiple_of(PAGE), Relaxed) % (DISTANCE / 2);
    // SAFETY: a hint replaces nothing.
    unsafe { map(hint, length, 0, file, 0) }
}

/// Maps part of `file`, or private memory, in place of what is at `address`.
///
/// # Safety
/// What is there is the agent's, and nothing relies on its contents.
pub unsafe fn replace(
    address: usize,
    length: usize,
    file: Option<&Descriptor>,
    offset: usize,
) -> Option<usize> {
    // SAFETY: the caller's contract.
    unsafe { map(address, length, sys::MAP_FIXED, file, offset) }
}

/// Maps `length` bytes of private memory, with `size` bytes to grow in, below the block that was placed last.
pub fn place_block(last: Option<usize>, size: usize, length: usize) -> Option<usize> {
    let top = last.unwrap_or_else(origin);
    let mut places =
        (1..ATTEMPTS).map_while(|attempt| top.checked_sub(attempt * (size + BELOW_BLOCK) + BELOW_BLOCK));
    let below = places.find(|&below| sys::map_free(below, BELOW_BLOCK + length))?;
    // SAFETY: this part was mapped just now, only to see that it is free.
    unsafe { syscall(call::MUNMAP, [below, BELOW_BLOCK]) };
    Some(below + BELOW_BLOCK)
}

/// Replaces the `length` bytes at `to` by the part of the file that is `distance` past what `from` maps.
///
/// The file is closed, but a second, longer mapping of one of its pages reaches further into it.
///
/// # Safety
/// `from` is a shared mapping, and `to` is as [`replace`] asks.
pub unsafe fn map_further(from: usize, distance: usize, to: usize, length: usize) -> Option<usize> {
    let (mut page, mut left) = (from, distance);
    // SAFETY: an old size of 0 leaves the old mapping alone. All else that is changed is the agent's and unused.
    unsafe {
        while left > 0 {
            let step = left.min(STRIDE);
            let copy = syscall(call::MREMAP, [page, 0, step + PAGE, MREMAP_MAYMOVE]);
            if page != from {
                syscall(call::MUNMAP, [page, PAGE]);
            }
            syscall(call::MUNMAP, [copy?, step]);
            (page, left) = (copy? + step, left - step);
        }
        syscall(call::MREMAP, [page, PAGE, length, MREMAP_MAYMOVE | MREMAP_FIXED, to])
    }
}

/// Makes a mapping longer without moving it, while its thread goes on counting.
///
/// # Safety
/// It is the agent's, and `new_length` is the greater.
pub unsafe fn extend(address: usize, length: usize, new_length: usize) -> bool {
    // SAFETY: the caller's contract.
    unsafe { syscall(call::MREMAP, [address, length, new_length, 0]) }.is_some()
}
