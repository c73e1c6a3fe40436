//! What one or more runs recorded. Everything else is computed from it.

mod atomic;
mod call;
mod code;
mod context;
mod file;
mod merge;
mod op;
pub(crate) mod packing;
mod recording;
mod remarks;
mod run;
mod runtime;
mod table;
mod tallies;
mod tally;

pub use atomic::write_atomically;
pub use call::{Call, Callee};
pub use code::{Function, Native, Place, Site, Trace};
pub use context::{Context, ContextKind, Phase};
pub use file::{FileError, FileProblem};
pub use merge::MergeError;
pub use op::{Op, OpFacts, Role, Tier, TierKind};
pub use recording::{Breakdowns, Profile, Recording};
pub use remarks::{Gap, Note, Worded};
pub use run::{ColdStart, Exit, Run, Seed};
pub use runtime::{Jit, Runtime};
pub use table::{CallId, ContextId, FunctionId, Id, NativeId, OpId, SiteId, Table, TraceId};
pub use tallies::{Fact, Key, Pair, Step, Tallies};
pub use tally::{Metric, Metrics, Tally};
