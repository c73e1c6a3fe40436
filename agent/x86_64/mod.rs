//! All that the agent knows of x86-64.

pub mod assembler;
#[cfg(any(preloaded, test))]
mod bytes;
pub mod code;
pub mod crossing;
pub mod decode;
pub mod entries;
pub mod glue;
pub mod local;
pub mod plain;
pub mod processor;
pub mod segment;
pub mod signal_frame;
pub mod system_call;
pub mod tables;
pub mod waiting;
pub mod watching;
