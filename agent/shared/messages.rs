//! What the agent and the host say to each other.
//!
//! A request is one connection: the session's secret, a kind, then the kind's bytes up to the end of the stream.

use super::layout::Shape;
use super::wire::{Wire, wire_structs};
use alloc::vec::Vec;

/// The variable that holds `SOCKET:SECRET:UID`. The socket's name is in the abstract namespace.
pub const SESSION_VARIABLE: &str = "OPCOST_SESSION";
/// The length of the secret, which keeps other users from talking to the host.
pub const SECRET_LENGTH: usize = 32;
/// How long the agent waits for the host before the program goes on without it.
pub const PATIENCE_SECONDS: u64 = 20;

/// The kinds of request.
pub mod request {
    /// A [`Hello`](super::Hello). The reply is an [`Admission`](super::Admission) with the memory's descriptor, or nothing.
    pub const HELLO: u8 = 1;
    /// A [`Forked`](super::Forked). The reply carries the memory's descriptor.
    pub const FORKED: u8 = 2;
    /// A [`ApiCall`](super::ApiCall). The reply is an [`Answer`](super::Answer), or nothing.
    pub const CALL: u8 = 3;
    /// A program about to start without the agent: its path and arguments, each ended by NUL. No reply.
    pub const ESCAPED: u8 = 4;
    /// A program about to start under another session. No reply.
    pub const NESTED: u8 = 5;
    /// The sender gave up waiting for a plan. No reply.
    pub const GAVE_UP: u8 = 6;
    /// The index of the block of a thread that is about to fork. The reply is the child's `bequest`.
    pub const FORKING: u8 = 7;
    /// An address in a file's code. The reply is a [`LibraryCode`](super::LibraryCode), or nothing.
    pub const FUNCTIONS: u8 = 8;
}

/// The VMs that the agent knows.
pub mod vm {
    /// CPython.
    pub const CPYTHON: u8 = 1;
    /// SBCL.
    pub const SBCL: u8 = 2;
}

wire_structs! {
    /// A process that has a VM in it asks how to count.
    pub struct Hello {
        /// One of [`vm`].
        pub vm: u8,
        /// What that VM's half of the host needs to know.
        pub greeting: Vec<u8>,
    }

    /// How a process counts.
    pub struct Admission {
        /// The host's name for this way of counting, which forked children repeat.
        pub setup: usize,
        /// The layout of its memory.
        pub shape: Shape,
        /// What that VM's half of the agent needs to know.
        pub plan: Vec<u8>,
    }

    /// Where the functions of a library are.
    pub struct LibraryCode {
        /// The host's name for it, from 1. Generated code is 0.
        pub number: u32,
        /// The address of its code.
        pub base: usize,
        /// How far from there each function starts, in rising order.
        pub starts: Vec<u32>,
    }

    /// A C function that has a counter of its instructions.
    pub struct CountedFunction {
        /// The counter's offset.
        pub counter: u32,
        /// The `number` of its library.
        pub library: u32,
        /// Its index in the library's `starts`.
        pub index: Option<usize>,
    }

    /// A forked child asks for memory of its own.
    pub struct Forked {
        /// The `setup` of its parent's admission.
        pub setup: usize,
        /// The host's name for the regions that it was forked in, if its parent has used any.
        pub bequest: Option<u64>,
    }

    /// A request from the program, through the in-process API.
    pub struct ApiCall {
        /// The index of the calling thread's block.
        pub block: usize,
        /// The request.
        pub text: Vec<u8>,
    }

    /// The reply to a call.
    pub struct Answer {
        /// What the program gets.
        pub text: Vec<u8>,
        /// Whether to clear the block, all of whose counts the host has taken.
        pub clear: bool,
    }
}
