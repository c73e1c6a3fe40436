//! Maps threads' blocks. Each is mapped only as far as counters reach, so it takes little of any limit on address
//! space, and lies far from other mappings, so it can grow where it is.

use crate::link::Descriptor;
use crate::shared::layout::PAGE;
use crate::sys::{self, call, syscall};

pub const MREMAP_MAYMOVE: usize = 1;
const MREMAP_FIXED: usize = 2;
/// How far below the kernel's own choice of addresses blocks begin.
const DISTANCE: usize = 1 << 40;
/// How many places are tried for one block.
const ATTEMPTS: usize = 64;
/// The longest mapping that is made just to step along the file.
const STRIDE: usize = 2 << 20;

/// Maps part of `file`, or private memory. With `over`, it replaces a mapping of the agent's at that address.
pub fn map(over: Option<usize>, length: usize, file: Option<&Descriptor>, offset: usize) -> Option<usize> {
    let (flags, file) =
        file.map_or((sys::MAP_PRIVATE_ANONYMOUS, sys::NO_FILE), |file| (sys::MAP_SHARED, file.0));
    let flags = flags | over.map_or(0, |_| sys::MAP_FIXED);
    // SAFETY: only the agent's own mappings are replaced, and it holds no references into them.
    unsafe { syscall(call::MMAP, [over.unwrap_or(0), length, sys::READ_WRITE, flags, file, offset]) }
}

/// Maps `length` bytes of private memory, with `size` bytes to grow in, below the last block or else far below
/// the mapping at `usual`.
pub fn place(last_block: Option<usize>, usual: usize, size: usize, length: usize) -> Option<usize> {
    let top = last_block.or(usual.checked_sub(DISTANCE)).unwrap_or(DISTANCE);
    (1..ATTEMPTS)
        .map_while(|attempt| top.checked_sub(attempt * size))
        .find(|&address| sys::map_free(address, length))
}

/// Replaces the `length` bytes at `to` by the part of the file that is `distance` past what `from` maps.
///
/// The file is closed, but a second, longer mapping of one of its pages reaches further into it.
pub fn map_further(from: usize, distance: usize, to: usize, length: usize) -> Option<usize> {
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

/// Makes a block longer without moving it, while its thread goes on counting.
pub fn extend(block: usize, length: usize, new_length: usize) -> bool {
    // SAFETY: the mapping is the agent's, and does not move.
    unsafe { syscall(call::MREMAP, [block, length, new_length, 0]) }.is_some()
}
