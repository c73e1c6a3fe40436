//! Where in a run something happened.

use super::table::ContextId;
use serde::{Deserialize, Serialize};

/// The last part of a path of regions and phases.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Context {
    /// The rest of the path, which always has a lower id. Only the root has none.
    pub parent: Option<ContextId>,
    /// What it is.
    pub kind: ContextKind,
}

/// What a context is. Files know a kind by its place here, so a new one goes last.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum ContextKind {
    /// The run itself.
    Root,
    /// A named part of the program. Regions that overlap are nested in the order that they were entered.
    Region(String),
    /// Work of the runtime's own.
    Phase(Phase),
    /// A region of schema 1: a copy of facts that the root has too, and that other excerpts may have.
    Excerpt(String),
}

impl ContextKind {
    /// Its name, if it is a region of either kind.
    pub fn region(&self) -> Option<&str> {
        if let Self::Region(name) | Self::Excerpt(name) = self { Some(name) } else { None }
    }

    /// Whether what it holds is kept out of the total.
    pub fn is_apart(&self) -> bool {
        matches!(self, Self::Excerpt(_) | Self::Phase(Phase::CompileTime | Phase::Idle | Phase::OtherThreads))
    }
}

/// Work of the runtime's own. Files know a phase by its place here, so a new one goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Phase {
    /// Collecting garbage.
    Gc,
    /// Making traces and compiling them.
    JitCompile,
    /// Specializing instructions.
    Specialize,
    /// Compiling source.
    Compile,
    /// Start-up and exit: a thread of the VM outside any op.
    StartExit,
    /// Threads that run none of the VM's code.
    NativeThreads,
    /// Spinning while waiting for another thread. Kept out of the total, since it never repeats.
    Idle,
    /// Ops that ran while source was being compiled. Kept out of the total, so that cold and warm runs agree.
    CompileTime,
    /// JIT code whose sampled time is not told apart by op.
    JitCode,
    /// Under a region, a copy of what ran outside it while it was open. Kept out of the total, which has the original.
    OtherThreads,
}

impl Phase {
    /// Its name in reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Gc => "gc",
            Self::JitCompile => "jit-compile",
            Self::Specialize => "specialize",
            Self::Compile => "compile",
            Self::StartExit => "start-exit",
            Self::NativeThreads => "native-threads",
            Self::Idle => "idle",
            Self::CompileTime => "compile-time",
            Self::JitCode => "JIT code",
            Self::OtherThreads => "other-threads",
        }
    }
}
