//! Everything that adds up when runs are merged.

use super::{Detail, Op};
use std::collections::BTreeMap;

/// What ran on one build. `None` is "not recorded", never 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Counts {
    /// Each op that ran.
    pub ops: BTreeMap<Op, Tally>,
    /// How often the second op ran straight after the first.
    pub pairs: Option<BTreeMap<(Op, Op), u64>>,
    /// Where in the source they ran.
    pub detail: Option<Detail>,
    /// How many traces the JIT compiled.
    pub traces_compiled: Option<u64>,
    /// Bytes of machine code in those traces.
    pub jit_code_bytes: Option<u64>,
    /// Sampled time in JIT code that is not told apart by uop.
    pub jit_time: Option<Time>,
    /// Sampled time outside any counted op. It is there exactly when time was sampled, and then an op with
    /// no `time` had no sample, except for uops while there is a `jit_time`.
    pub outside_time: Option<Time>,
    /// CPU time in the garbage collector.
    pub gc_ns: Option<u64>,
}

/// The executions of one op.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Tally {
    /// How often it ran.
    pub count: u64,
    /// Bytes of machine code over all executions, where the size differs by site.
    pub bytes: Option<u64>,
    /// Bytes of the assembly routines that it called, over all executions. They are not in `bytes`.
    pub routine_bytes: Option<u64>,
    /// The runtime's own unit costs, summed over all executions.
    pub own_cost: Option<u64>,
    /// Executions in which a guard failed.
    pub misses: Option<u64>,
    /// CPU time, with the C functions that it called.
    pub time: Option<Time>,
}

/// CPU time measured by sampling.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Time {
    /// How many samples the figure rests on.
    pub samples: u64,
    /// The estimate.
    pub ns: u64,
}
