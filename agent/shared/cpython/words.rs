//! CPython's words in a thread's block, and its bits in the header.

/// Byte offsets of the words before the counters.
pub mod head {
    use crate::shared::layout::block::{FIRST_OF_VM, RUNNING};

    /// 32 bits: what is running while `CURRENT` is 0. One store can set this and clear that.
    pub const BENEATH: u32 = RUNNING;
    /// The address that probes call for the agent's help.
    pub const HELPER: u32 = FIRST_OF_VM;
    /// The instruction whose cooldown ran out last.
    pub const EXPIRED: u32 = FIRST_OF_VM + 8;
    /// The agent's notes on the trace that the thread is compiling.
    pub const COMPILING: u32 = FIRST_OF_VM + 16;
    /// A digest of the name of the module whose cached form the thread looked for last.
    pub const SOUGHT_MODULE: u32 = FIRST_OF_VM + 24;
    /// 32 bits: what opening that form returned.
    pub const SOUGHT_DESCRIPTOR: u32 = FIRST_OF_VM + 32;
    /// 8 bits: whether it was pytest's.
    pub const SOUGHT_BY_PYTEST: u32 = FIRST_OF_VM + 36;
    /// The frame in which ops need not tell the call tree of themselves, or 0.
    pub const FRAME: u32 = FIRST_OF_VM + 40;
    /// The address that probes call in any other frame.
    pub const FOLLOW_FRAME: u32 = FIRST_OF_VM + 48;
    /// The address that they call before a call of what may be a builtin.
    pub const FOLLOW_CALL: u32 = FIRST_OF_VM + 56;
    /// The 128 bytes from here take the counts for which there was no room.
    pub const SPARE: u32 = FIRST_OF_VM + 64;
}

/// Values of `CURRENT` that are no counter's offset.
pub mod marker {
    /// JIT code is running.
    pub const IN_JIT: u32 = 8;
    /// The agent is running, which is outside any op too.
    pub const IN_AGENT: u32 = 16;
}

/// Why a CPython process's counts are incomplete, beside the reasons that any process may have.
pub mod vm_fault {
    use crate::shared::layout::fault::FIRST_OF_VM;

    /// The process's memory did not hold what the plan expected, so it ran untouched.
    pub const NOT_AS_PLANNED: u64 = FIRST_OF_VM;
    /// A frame or a trace was not laid out as the plan said.
    pub const STRANGE_LAYOUT: u64 = FIRST_OF_VM << 1;
    /// The JIT was asked for and could not be turned on.
    pub const JIT_STAYED_OFF: u64 = FIRST_OF_VM << 2;
    /// The system refused to change the protection of the stubs or of the interpreter's tables, so it ran untouched.
    pub const PROTECTION_REFUSED: u64 = FIRST_OF_VM << 3;
}

/// Byte offsets in the record of one op at one instruction. Each thread has its own copy, among its counters.
pub mod site {
    /// Twice the executions, once the record's share of the [`cached`](super::cached) count is added.
    pub const COUNT: u32 = 0;
    /// The instruction's address; odd once its code is freed; 0 while the record is in no chain.
    pub const KEY: u32 = 8;
    /// 32 bits: the next record in the same slot of the table, or 0.
    pub const NEXT: u32 = 16;
    /// 8 bits: the opcode.
    pub const OPCODE: u32 = 20;
    /// The address of the opcode, argument and counter that any thread last saw at the instruction.
    pub const SEEN: u32 = 24;
    /// Executions in which a guard failed.
    pub const MISSES: u32 = 32;
    /// Its account.
    pub const ACCOUNT: u32 = 40;
    /// The record's size.
    pub const SIZE: u32 = ACCOUNT + crate::shared::layout::account::SIZE;
}

/// Byte offsets in the counters of a node of the call tree.
pub mod call_node {
    /// Instructions in the node alone.
    pub const INSTRUCTIONS: u32 = 0;
    /// Calls.
    pub const CALLS: u32 = 8;
    /// Their size.
    pub const SIZE: u32 = 16;
}

/// Byte offsets in an entry of the cache, which the low 16 bits of an instruction's address index, times 8.
///
/// An entry's count is never reset. A record that takes the entry subtracts [`share`](cached::share) from its own
/// count, and adds it back when it loses the entry. Each is one store, so the sum is right after any death.
pub mod cached {
    /// Tells which op at which instruction may use the entry, or is 0.
    pub const TAG: u32 = 0;
    /// Executions of all the records that have had the entry.
    pub const COUNT: u32 = 8;
    /// 32 bits: the record that has the entry, or 0. These are kept apart from the busy fields.
    pub const RECORD: u32 = 8 << 16;
    /// The distance between entries.
    pub const STRIDE: u32 = 16;
    /// The size of the whole cache.
    pub const SIZE: u32 = 2 * RECORD;

    /// What an entry with this count is worth to a record, whose count is odd while it has an entry.
    pub fn share(count: u64) -> u64 {
        count.wrapping_mul(2).wrapping_sub(1)
    }
}
