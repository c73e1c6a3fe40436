//! What the agent needs of the system.

mod kernel;
mod libc;
pub mod raw;
mod unchecked;

pub use crate::x86_64::system_call::call;
pub use kernel::*;
pub use libc::*;
pub use unchecked::*;
