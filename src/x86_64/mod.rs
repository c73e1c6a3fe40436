//! All that the host knows of x86-64: reading a build's machine code, and writing the code that counts.

mod assembly;
pub mod call_graph;
pub mod cpython;
mod features;
pub mod handlers;
pub mod image;
pub mod stack_arguments;

pub use features::features;
