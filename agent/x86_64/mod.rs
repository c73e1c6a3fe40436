//! All that the agent knows of x86-64.

#[cfg(any(preloaded, test))]
mod bytes;
pub mod code;
pub mod segment;
pub mod system_call;
