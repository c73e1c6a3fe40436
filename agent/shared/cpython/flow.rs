//! The ways in which control can pass through a uop, which decide its probes and how its count is derived.

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flow {
    /// The first of a trace.
    Start,
    /// Goes back to the second uop of the trace.
    Loop,
    /// Leaves the trace by a side exit, which has a temperature.
    SideExit,
    /// Leaves the trace for a place that is known only then.
    DynamicExit,
    /// Leaves the trace to raise an exception.
    ErrorExit,
    /// Leaves the trace for the interpreter.
    Deopt,
    /// A whole executor of its own, which stands at every side exit that has no trace yet.
    ColdExit,
    /// Goes on or jumps to an exit. It runs no Python code, other than a finalizer.
    Plain,
    /// May let other threads and signal handlers run, and so may never return.
    Yielding,
    /// May run any code: the process may fork, die or read its counts meanwhile.
    Calling,
}

impl Flow {
    /// Whether the next uop is not reached from this one.
    pub fn ends(self) -> bool {
        !matches!(self, Self::Start | Self::Plain | Self::Yielding | Self::Calling)
    }
}
