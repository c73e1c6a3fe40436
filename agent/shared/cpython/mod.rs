//! What the two halves of CPython's counting agree on.

pub mod counters;
mod flow;
mod log;
mod plan;
mod words;

pub use flow::Flow;
pub use log::*;
pub use plan::*;
pub use words::*;
