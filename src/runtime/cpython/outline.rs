//! Where in a build's machine code its ops and its activities are. Addresses are the file's own.

use serde::{Deserialize, Serialize};
use std::ops::Range;

/// What could not be found with confidence is `None`.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Outline {
    pub evaluation: Option<Evaluation>,
    /// Every collection, without the choice of whether to collect.
    pub gc: Option<Activity>,
    /// Recording or projecting a trace, optimizing it and emitting it. Empty in a build with no JIT.
    pub jit_compile: Option<Activity>,
    /// Specializing, and 3.11's quickening. Later versions quicken as part of making a code object.
    pub specialize: Option<Activity>,
    /// From source to a syntax tree or a code object.
    pub compile: Option<Activity>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Evaluation {
    /// `_PyEval_EvalFrameDefault`.
    pub entry: u64,
    /// Functions through which other code gets to the handlers without passing `entry`.
    pub other_entries: Vec<u64>,
    /// The handlers' own code, cold parts included, in rising order.
    pub op_code: Vec<Range<u64>>,
    /// The main dispatch table, then any other that dispatch can go through.
    pub tables: Vec<DispatchTable>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct DispatchTable {
    pub address: u64,
    /// All 256, by opcode.
    pub entries: Vec<u64>,
}

/// The ways into one kind of work. They can nest.
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Activity {
    /// The work lasts until the function returns.
    pub functions: Vec<EntryPoint>,
    /// Places in a handler, where the compiler left no function. The work lasts until the next dispatch.
    pub until_dispatch: Vec<u64>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct EntryPoint {
    pub entry: u64,
    /// How many words of arguments it takes on the stack.
    pub stack_words: u8,
}
