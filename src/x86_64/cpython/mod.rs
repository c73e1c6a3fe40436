//! The machine code that goes into a CPython, and the patterns that are looked for in its own.

pub mod patterns;
pub mod probes;
mod requests;
mod site_probe;
pub mod specializing;
pub mod stubs;
pub mod tree_probe;
