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
    /// The CPU time that the process had used as it was about to exit or become another program, or 0.
    pub const CPU_NS: usize = 40;
    /// Where the log starts. A record is its kind, its length and its bytes.
    pub const LOG: usize = 64;
}

/// Why a process's counts are incomplete.
pub mod fault {
    /// Counters, the log or a thread's block did not fit.
    pub const NO_ROOM: u64 = 1;
    /// A forked child could not reach the host.
    pub const LOST_CHILD: u64 = 2;
    /// The system refused to set the GS base.
    pub const NO_SEGMENT: u64 = 4;
    /// The processor lacks AVX, or the process has a shadow stack.
    pub const UNFIT_PROCESSOR: u64 = 1 << 8;
    /// A thread was running before the translator could start.
    pub const EARLY_THREAD: u64 = 1 << 9;
    /// The system forbids memory that is writable and executable.
    pub const NO_WRITABLE_CODE: u64 = 1 << 10;
    /// Translated code did not fit, or the program wanted its place.
    pub const NO_ROOM_FOR_CODE: u64 = 1 << 11;
    /// The program's code, or the list of its mappings, could not be read.
    pub const UNREADABLE_CODE: u64 = 1 << 12;
    /// The program was about to do something that cannot be translated.
    pub const UNKNOWN_INSTRUCTION: u64 = 1 << 13;
    /// The program was about to use the GS segment.
    pub const USES_GS: u64 = 1 << 14;
    /// The program changed the protection of the VM's own code.
    pub const VM_CODE_CHANGED: u64 = 1 << 15;
    /// The program can change any of its code through `/proc`.
    pub const WRITES_THROUGH_PROC: u64 = 1 << 16;
    /// This bit and those above it belong to the VM.
    pub const FIRST_OF_VM: u64 = 1 << 32;
}

/// The kind of a log record whose bytes say why the counts are incomplete. Other kinds belong to a runtime.
pub const GAP_RECORD: u32 = 0;

/// The kind of a log record that is a [`CountedFunction`](super::messages::CountedFunction).
pub const FUNCTION_RECORD: u32 = 127;

/// Byte offsets in an account, which has what the translator counts for one op, site or activity.
pub mod account {
    /// Instructions in the op's own code, less those that its count pays for. It can be negative.
    pub const OWN: u32 = 0;
    /// Instructions in what it called.
    pub const CALLED: u32 = 8;
    /// System calls.
    pub const SYSTEM_CALLS: u32 = 16;
    /// The account's size.
    pub const SIZE: u32 = 24;
}

/// The accounts of what is not an op. They are a block's first counters.
pub mod activity {
    const fn nth(index: u32) -> u32 {
        super::block::COUNTERS + 32 * index
    }

    /// The VM's own threads, outside any op.
    pub const OUTSIDE: u32 = nth(0);
    /// Other threads, outside any op.
    pub const FOREIGN_THREADS: u32 = nth(1);
    /// Loops that only wait.
    pub const IDLE: u32 = nth(2);
    /// Collecting garbage.
    pub const GC: u32 = nth(3);
    /// Making machine code.
    pub const JIT_COMPILE: u32 = nth(4);
    /// Specializing.
    pub const SPECIALIZE: u32 = nth(5);
    /// Compiling source.
    pub const COMPILE: u32 = nth(6);
    /// Where they end.
    pub const END: u32 = nth(7);
}

/// Byte offsets in a block of what a call tree needs: a clock of all that is counted, in three parts.
pub mod stretch {
    /// Two parts, which XMM15 is added to.
    pub const BANKED: u32 = super::activity::END;
    /// The third. It is apart, since a wide load has to wait for a narrow store.
    pub const PAID: u32 = BANKED + 16;
    /// What the clock said when the thread got to its node.
    pub const SINCE: u32 = BANKED + 24;
    /// The counter of that node, or 0 for [`ROOT`].
    pub const NODE: u32 = BANKED + 32;
    /// The counter of what is outside any call.
    pub const ROOT: u32 = BANKED + 40;
    /// Where these end.
    pub const END: u32 = BANKED + 64;

    /// What the clock says.
    #[inline(always)]
    pub fn clock(read: impl Fn(u32) -> u64) -> u64 {
        read(BANKED).wrapping_add(read(BANKED + 8)).wrapping_add(read(PAID))
    }
}

/// Byte offsets in a thread's block, which its GS base points at.
pub mod block {
    /// Below the block, in a translated process: the offset of the account that instructions go to.
    pub const ACCOUNT: i32 = -928;
    /// Likewise: a word of the VM's that a forked child keeps, and a new thread takes over with the block.
    pub const KEPT: i32 = -920;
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
