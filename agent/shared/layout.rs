//! The layout of a process's shared memory: a header, a log of descriptions, then a block for each thread.
//!
//! The file is sparse, and the host can read it after any death of the process.

use super::wire::{Wire, wire_structs};
use alloc::vec::Vec;

/// The size of a page on x86-64.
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
    /// Modules that the runtime compiled for want of a cached form.
    pub const COMPILED: usize = 32;
    /// Modules that pytest rewrote for want of a cached form.
    pub const REWRITTEN: usize = 40;
    /// 1 once the process has become another program.
    pub const REPLACED: usize = 48;
    /// Where the log starts. A record is its kind, its length and its bytes.
    pub const LOG: usize = 64;
}

/// Why a process's counts are incomplete.
pub mod fault {
    /// Counters, the log or a thread's block did not fit.
    pub const NO_ROOM: u64 = 1;
    /// The process's memory did not hold what the plan expected, so it ran untouched.
    pub const NOT_AS_PLANNED: u64 = 2;
    /// A forked child could not reach the host.
    pub const LOST_CHILD: u64 = 4;
    /// A frame or a trace was not laid out as the plan said.
    pub const STRANGE_LAYOUT: u64 = 8;
    /// The JIT was asked for and could not be turned on.
    pub const JIT_STAYED_OFF: u64 = 16;
}

/// The kind of a log record whose bytes say why the counts are incomplete. Other kinds belong to a runtime.
pub const GAP_RECORD: u32 = 0;

/// Byte offsets in a thread's block, which its GS base points at.
pub mod block {
    /// 32 bits: what is running while [`CURRENT`] is 0. One store can set this and clear that.
    pub const BENEATH: u32 = 0;
    /// 32 bits: the offset of the counter of what is running, [`OUTSIDE`] or [`IN_JIT`].
    pub const CURRENT: u32 = 4;
    /// 32 bits: the thread's id, or 0 once it has left.
    pub const THREAD: u32 = 8;
    /// The block's own address, twice: SBCL moves its GS base up a word while it compiles, to count that apart.
    /// The 32 bits before this are unused for the same reason.
    pub const ADDRESS: u32 = 16;
    /// The address that probes call for the agent's help.
    pub const HELPER: u32 = 32;

    /// The instruction whose cooldown ran out last.
    pub const EXPIRED: u32 = 48;
    /// The agent's notes on the trace that the thread is compiling.
    pub const COMPILING: u32 = 56;
    /// 16 bytes on the module whose cached form the thread looked for last.
    pub const SOUGHT_MODULE: u32 = 64;
    /// Whether the program has made a request since the thread began, so that a region may be leaving it out.
    pub const OVERHEARD: u32 = 80;
    /// 16 bytes: the start routine and argument of the thread that is about to have the block.
    pub const START: u32 = 88;
    /// 64 bytes that take the counts for which there was no room.
    pub const SPARE: u32 = 128;
    /// The first counter.
    pub const COUNTERS: u32 = 256;

    /// A value of [`CURRENT`] and [`BENEATH`]: no counted op is running.
    pub const OUTSIDE: u32 = 0;
    /// A value of [`CURRENT`]: JIT code is running.
    pub const IN_JIT: u32 = 8;
    /// A value of [`CURRENT`]: the agent is running, which is outside any op too.
    pub const IN_AGENT: u32 = 16;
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
