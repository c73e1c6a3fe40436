//! What the two halves of SBCL's counting agree on.

/// How far a thread's GS base moves up while it compiles, and so how far a counter's compile-time twin is from it.
pub const TWIN: u32 = 8;
