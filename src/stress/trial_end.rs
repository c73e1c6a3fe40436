//! How a run ended.

use crate::profile::Exit;
use crate::record::Outcome;
use std::fmt;

/// The signals that a miscompiled program dies of.
const CRASHES: [(i32, &str); 6] = [
    (libc::SIGSEGV, "SIGSEGV"),
    (libc::SIGBUS, "SIGBUS"),
    (libc::SIGILL, "SIGILL"),
    (libc::SIGFPE, "SIGFPE"),
    (libc::SIGABRT, "SIGABRT"),
    (libc::SIGKILL, "SIGKILL"),
];

/// How a run ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TrialEnd {
    /// By itself.
    Exit(Exit),
    /// At its time limit.
    Hang,
    /// After this signal asked opcost to stop.
    Interrupted(u8),
}

impl TrialEnd {
    /// The ending of a command that succeeds.
    pub const SUCCESS: Self = Self::Exit(Exit::Status(0));

    pub(super) fn of(outcome: &Outcome) -> Self {
        let unasked = if outcome.timed_out { Self::Hang } else { Self::Exit(outcome.exit) };
        outcome.interrupted.map_or(unasked, Self::Interrupted)
    }
}

impl fmt::Display for TrialEnd {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Exit(Exit::Status(status)) => write!(f, "exit status {status}"),
            Self::Exit(Exit::Signal(signal)) => {
                write!(f, "signal {signal}")?;
                let name = CRASHES.iter().find(|&&(number, _)| number == i32::from(signal));
                name.map_or(Ok(()), |(_, name)| write!(f, " ({name})"))
            }
            Self::Hang => f.write_str("a hang"),
            Self::Interrupted(_) => f.write_str("an interruption"),
        }
    }
}
