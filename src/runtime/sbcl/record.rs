//! The records that the Lisp hooks write to a process's log. `lisp/agent.lisp` encodes them.

use serde::Deserialize;

/// The kind of all of them in the log.
pub const LOG_KIND: u32 = 1;
/// The distance between counters. Each has a twin in the next word, which counts while its thread compiles.
pub const COUNTER_BYTES: u32 = 16;

#[derive(Deserialize)]
pub enum Record<'a> {
    /// The hooks are in place.
    Start { version: &'a str, gc_ns_counter: u32 },
    /// `*features*`, for the units that follow.
    Features(Vec<String>),
    /// Code was armed. Its counters start at `base`: one for each probe, then `marks` that stand for its first
    /// sites in samples. `unit` is an encoded [`Unit`], which need not be read unless it ran.
    Unit { base: u32, probes: u32, marks: u32, unit: &'a [u8] },
    /// `counter` counts the traps and interrupts at offset `pc` of the unit at `base` that did not return there.
    Stop { counter: u32, base: u32, pc: u32 },
    /// A FASL without probes was loaded.
    Precompiled(&'a str),
}

/// One of the compiler's components: a few functions in one piece of code.
#[derive(Debug, Default, Deserialize)]
pub struct Unit<'a> {
    /// Empty for code that came from no file.
    pub file: &'a str,
    /// When the file was last written, in seconds since 1900.
    pub written: u64,
    /// For each form, the file position of its top-level form and the way down from there. Empty if unknown.
    pub forms: Vec<Vec<u32>>,
    #[serde(borrow)]
    pub functions: Vec<Function<'a>>,
    #[serde(borrow)]
    pub vops: Vec<Vop<'a>>,
    /// In the order of their code.
    pub sites: Vec<PlacedVop>,
    /// How many straight lines of sites there are.
    pub runs: usize,
    pub probes: Vec<Probe>,
    /// Variable `i` is the count of run `i`, `runs + i` is how often it stopped, and the rest are flows between runs.
    pub variables: usize,
    /// They work out the variables that no counter gives, in order.
    pub equations: Vec<Equation>,
}

#[derive(Debug, Deserialize)]
pub struct Function<'a> {
    pub name: &'a str,
    pub package: &'a str,
    pub form: usize,
}

#[derive(Debug, Deserialize)]
pub struct Vop<'a> {
    pub name: &'a str,
    pub template_cost: u64,
}

/// One VOP in the code. Its first four fields are indices.
#[derive(Debug, Default, Deserialize)]
pub struct PlacedVop {
    pub vop: usize,
    pub function: usize,
    pub form: usize,
    pub run: usize,
    /// The size of its main path, as compiled without probes.
    pub bytes: u64,
    /// The size of the assembly routines that it calls there.
    pub routine_bytes: u64,
    /// Where it starts in the code, any probe included.
    pub pc: u32,
    /// Where its traps and slow paths start, or 0.
    pub elsewhere_pc: u32,
}

/// A counter at the start of a run.
#[derive(Debug, Deserialize)]
pub struct Probe {
    pub run: usize,
    pub pc: u32,
}

/// `variable` is the sum of `added` less that of `subtracted`.
#[derive(Debug, Deserialize)]
pub struct Equation {
    pub variable: usize,
    pub added: Vec<usize>,
    pub subtracted: Vec<usize>,
}
