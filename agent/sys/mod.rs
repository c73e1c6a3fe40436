//! What the agent needs of the system.

mod kernel;
mod libc;
pub mod raw;
mod readable;
mod text;
mod unchecked;

pub use crate::x86_64::system_call::call;
pub use kernel::*;
pub use libc::*;
pub use readable::*;
pub use text::Text;
pub use unchecked::*;
