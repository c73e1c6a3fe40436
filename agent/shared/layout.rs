//! The layout of a process's shared memory: a header, a log of descriptions, then a block for each thread.
//!
//! The file is sparse, and the host can read it after any death of the process.

use super::wire::{Wire, wire_structs};
use alloc::vec::Vec;

/// The size of a page.
pub const PAGE: usize = 4096;

/// Byte offsets of the 64-bit words at the start of the file.
pub mod header {
    /// How many bytes of the log hold whole records.
    pub const LOG_LENGTH: usize = 0;
    /// The offset in each block at which the counters handed out so far end.
    pub const COUNTERS_END: usize = 8;
    /// How many blocks have been used.
    pub const BLOCKS: usize = 16;
    /// Bits of [`fault`](super::fault).
    pub const FAULTS: usize = 24;
    /// 1 once the process has become another program.
    pub const REPLACED: usize = 32;
    /// Where the log starts. A record is its kind, its length and its bytes.
    pub const LOG: usize = 64;
}

/// Why a process's counts are incomplete.
pub mod fault {
    /// Counters, the log or a thread's block did not fit.
    pub const NO_ROOM: u64 = 1;
    /// A forked child could not reach the host.
    pub const LOST_CHILD: u64 = 2;
    /// This bit and those above it belong to the VM.
    pub const FIRST_OF_VM: u64 = 1 << 32;
}

/// The kind of a log record whose bytes say why the counts are incomplete. Other kinds belong to a runtime.
pub const GAP_RECORD: u32 = 0;

/// Byte offsets in a thread's block, which its GS base points at.
pub mod block {
    /// A word that says what is running. The VM may give its low half a meaning.
    pub const RUNNING: u32 = 0;
    /// Its high half: the offset of the counter of what is running, or [`OUTSIDE`].
    pub const CURRENT: u32 = 4;
    /// 32 bits: the thread's id, or 0 once it has left.
    pub const THREAD: u32 = 8;
    /// The block's own address. The 32 bits before it and the word after it are free, so that a VM may move the GS
    /// base up by a word.
    pub const ADDRESS: u32 = 16;
    /// The start routine of the thread that is about to have the block.
    pub const START_ROUTINE: u32 = 32;
    /// Its argument.
    pub const START_ARGUMENT: u32 = 40;
    /// Goes up by one as the thread starts to clear its block, and by one when it has.
    pub const CLEARINGS: u32 = 48;
    /// From here to the counters, the words are the VM's.
    pub const FIRST_OF_VM: u32 = 64;
    /// The first counter.
    pub const COUNTERS: u32 = 256;
    /// How much of a block is kept when it is cleared. The rest must be fit for use as zeros.
    pub const NEVER_CLEARED: u32 = super::PAGE as u32;

    /// A value of [`CURRENT`]: no counted op is running.
    pub const OUTSIDE: u32 = 0;
}

wire_structs! {
    /// The sizes of the parts of one process's file.
    pub struct Shape {
        /// Where the first block starts, and so where the log must end.
        pub blocks_start: usize,
        /// The most that a block can hold, in whole pages.
        pub block_size: usize,
        /// How many blocks fit.
        pub block_limit: usize,
        /// The first offset in a block that the agent may hand out. Counters before it are the plan's.
        pub first_free: u32,
    }
}
