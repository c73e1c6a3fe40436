//! Watches programs start. One whose environment has lost the agent gets it back unseen; where that cannot be done,
//! the host hears of it. The loader is kept from complaining about an agent that it cannot use.
//!
//! All but `system` and `popen` may run in a `vfork` child, so they allocate nothing and change nothing of the parent's.

mod environment;
mod launch;
mod program;
mod shell;
mod wrappers;

pub use environment::prepare;
pub use wrappers::look_up_hidden;

type Strings = *const *const core::ffi::c_char;
