//! What the agent and the host must agree on. Both compile this one module.

#![allow(dead_code, unused_imports, reason = "each side uses its own half")]

pub mod cpython;
pub mod layout;
pub mod messages;
pub mod sbcl;
pub mod wire;
