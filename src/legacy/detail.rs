//! Counts by instruction and by JIT trace.

use super::{Op, Tally, Time};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Where ops ran. Sites and trace steps together add up to the op totals.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Detail {
    /// Bytecodes and VOPs, by function and instruction. Uops are in `traces` alone.
    pub functions: BTreeMap<Arc<Function>, BTreeMap<Site, Tally>>,
    /// Each distinct trace that the JIT compiled.
    pub traces: BTreeMap<Trace, TraceTally>,
    /// The XXH3-64 digest, in hex, of each source file as it was at the end of the run.
    pub sources: BTreeMap<String, String>,
}

/// A function, or other unit of compiled code.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Function {
    /// Relative to the run's root inside the project, absolute outside it; or a label such as `<string>`.
    pub file: String,
    /// Its qualified name.
    pub name: String,
    /// The line that it starts on.
    pub first_line: Option<u32>,
    /// Its Lisp package.
    pub package: Option<String>,
}

/// One op at one instruction of a function.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Site {
    /// The instruction's position in its function: a byte offset in CPython, an index in SBCL.
    pub offset: u32,
    /// Its source line, if it has one.
    pub line: Option<u32>,
    /// The op that ran there.
    pub op: Op,
}

/// A place in the source.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Place {
    /// The function.
    pub function: Arc<Function>,
    /// The instruction's byte offset in it.
    pub offset: u32,
    /// Its source line, if it has one.
    pub line: Option<u32>,
}

/// The code of a JIT trace. Traces with the same code share one tally.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Trace {
    /// Its uops in order, exit stubs last. The first one's place is the trace's origin.
    pub steps: Vec<Step>,
}

/// One uop of a trace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Step {
    /// The uop.
    pub op: Op,
    /// The instruction that it came from, inlined callees included. Unknown if it never ran.
    pub place: Option<Place>,
}

/// The executions of a trace.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct TraceTally {
    /// How often it was compiled.
    pub compiled: u64,
    /// One for each of its steps. The first one's count is the trace's entries.
    pub steps: Vec<StepTally>,
}

/// The executions of one uop of a trace.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct StepTally {
    /// How often it ran.
    pub count: u64,
    /// How often it left the trace because its guard failed.
    pub exits: u64,
    /// CPU time, if it had a sample.
    pub time: Option<Time>,
}
