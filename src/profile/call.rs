//! Who called what: the calling-context tree.

use super::code::Place;
use super::context::Phase;
use super::table::{CallId, FunctionId};
use serde::{Deserialize, Serialize};

/// The last call on a path of calls.
///
/// Recursion is flattened: a call to a function that is already on the path may hang higher than it was made. The
/// set of functions on a path is exact, one may be on it twice, and `from` has the true caller.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Call {
    /// The rest of the path, which always has a lower id.
    pub parent: Option<CallId>,
    /// The instruction that made the call, or that was running when a builtin or an activity made it.
    pub from: Option<Place>,
    /// What was called.
    pub callee: Callee,
}

/// What a call runs. Files know a kind by its place here, so a new one goes last.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum Callee {
    /// A function of the VM's code.
    Function(FunctionId),
    /// A function of machine code, by the name that the VM's code has for it.
    Builtin(FunctionId),
    /// Work of the runtime's own.
    Activity(Phase),
    /// The root of the calls that the tree had no room for. Their instructions are in their callers.
    Folded,
}

impl Callee {
    /// Its entry in the table of functions, if it has one.
    pub fn function(self) -> Option<FunctionId> {
        if let Self::Function(function) | Self::Builtin(function) = self { Some(function) } else { None }
    }
}
