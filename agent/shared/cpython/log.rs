//! The records that the agent logs in a CPython process.

use crate::shared::wire::{Wire, wire_structs};
use alloc::vec::Vec;

/// The kinds of log record.
pub mod record {
    /// A [`LoggedCode`](super::LoggedCode). They are numbered from 1; 0 is the interpreter's own bytecode.
    pub const CODE: u32 = 1;
    /// A [`LoggedSite`](super::LoggedSite).
    pub const SITE: u32 = 2;
    /// The offsets at which a trace's counters start and end, then a `Vec` of [`LoggedUop`](super::LoggedUop).
    /// The first counter counts its compilation.
    pub const TRACE: u32 = 3;
    /// A [`LoggedFrame`](super::LoggedFrame).
    pub const FRAME: u32 = 4;
    /// A [`LoggedSite`](super::LoggedSite), with no counter, at which the specializer or the JIT fired.
    pub const FIRED: u32 = 5;
    /// A `Vec` of [`Prepaid`](super::Prepaid).
    pub const PREPAID: u32 = 6;
    /// A `u32` digest of the interpreter's [`HashSecret`](crate::shared::cpython::HashSecret), if it is not as planned.
    pub const OTHER_SECRET: u32 = 7;
    /// A [`LoggedCall`](super::LoggedCall).
    pub const CALL: u32 = 8;
    /// The name of a builtin. They are numbered from 0.
    pub const BUILTIN: u32 = 9;
}

/// The kinds of what a [`LoggedCall`] calls, and what its number is then.
pub mod callee {
    /// That of some code.
    pub const CODE: u8 = 0;
    /// That of a builtin.
    pub const BUILTIN: u8 = 1;
    /// The account of an activity.
    pub const ACTIVITY: u8 = 2;
    /// None: its children are the calls that the tree had no room for.
    pub const FOLDED: u8 = 3;
}

wire_structs! {
    /// The instructions that an op's accounts leave out for each time that it ran.
    pub struct Prepaid {
        /// Whether it is a uop.
        pub is_uop: bool,
        /// Its opcode or id.
        pub op: u16,
        /// How many.
        pub instructions: u16,
    }

    /// A node of the call tree.
    pub struct LoggedCall {
        /// The offset of its [`call_node`](super::call_node) counters.
        pub counters: u32,
        /// That of its parent's.
        pub parent: Option<u32>,
        /// The number of the code that makes the call.
        pub code: Option<u32>,
        /// The byte offset of the instruction that does.
        pub offset: u32,
        /// One of [`callee`].
        pub kind: u8,
        /// Its number.
        pub callee: u32,
    }

    /// A code object. Equal ones are logged once.
    pub struct LoggedCode {
        /// `co_filename` in UTF-8, made absolute if it names a file.
        pub file: Vec<u8>,
        /// `co_qualname` in UTF-8.
        pub name: Vec<u8>,
        /// `co_firstlineno`.
        pub first_line: u32,
        /// `co_linetable`.
        pub line_table: Vec<u8>,
    }

    /// One op at one instruction.
    pub struct LoggedSite {
        /// The offset of its [`site`](super::site) record.
        pub counter: u32,
        /// The number of its code.
        pub code: u32,
        /// The instruction's byte offset.
        pub offset: u32,
        /// The op.
        pub opcode: u8,
    }

    /// One uop of a trace. Counters are offsets in a block, or 0 where there is none.
    pub struct LoggedUop {
        /// The uop's id.
        pub uop: u16,
        /// Counts each time that it starts.
        pub entry: u32,
        /// Counts each time that it goes on to the next.
        pub after: u32,
        /// Says that it is running. The counter there is set once its frame has been logged.
        pub label: u32,
        /// Its account, in a translated process.
        pub account: u32,
        /// Where a failed guard goes.
        pub jump: Option<Edge>,
        /// Where an error goes.
        pub error: Option<Edge>,
        /// The index of a bytecode instruction: the uop's own, or where an exit resumes.
        pub target: Option<u32>,
        /// Its first operand, if that is small: an error exit has its instruction's index here.
        pub operand: Option<u32>,
    }

    /// A jump within a trace.
    pub struct Edge {
        /// The index of the step that it goes to.
        pub to: u16,
        /// Counts each time that it is taken.
        pub counter: u32,
    }

    /// The code that a trace runs in, from one uop on.
    pub struct LoggedFrame {
        /// The `label` of that uop.
        pub label: u32,
        /// The number of the code.
        pub code: u32,
    }
}
