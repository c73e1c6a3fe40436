//! What is asked of a run, and what comes of it.

use crate::profile::{Exit, Note, Profile};
use crate::runtime::{FiredSite, Settings};
use std::collections::BTreeSet;
use std::io;
use std::time::Duration;

/// How to run a command.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What to ask of its VMs.
    pub settings: Settings,
    /// End the whole process tree after this long.
    pub timeout: Option<Duration>,
    /// End processes that outlive the command. Otherwise they run on, and are counted for a moment longer.
    pub end_leftovers: bool,
    /// Turn off the randomization of the command's addresses, where the system allows that.
    pub fix_addresses: bool,
}

/// What came of a run.
#[derive(Debug)]
pub struct Outcome {
    /// One run, with a recording for each build that ran an op. There may be none.
    pub profile: Profile,
    /// How the command ended.
    pub exit: Exit,
    /// Whether the timeout ended it.
    pub timed_out: bool,
    /// The signal, such as Ctrl-C's, that asked this process to stop meanwhile. The command got it too.
    pub interrupted: Option<u8>,
    /// How long the command ran, by the clock on the wall.
    pub elapsed: Duration,
    /// Where the specializer and the JIT fired, with [`Settings::log_sites`].
    pub fired: BTreeSet<FiredSite>,
    /// What runtimes that started, but ran nothing that is counted, say of their limits.
    pub idle_notes: BTreeSet<Note>,
}

/// Why there is no outcome.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command could not be started.
    #[error("cannot run `{program}`: {cause}; {}", remedy(cause))]
    Start {
        /// Its name.
        program: String,
        /// Why not.
        cause: io::Error,
    },
    /// The settings make no sense for the command's runtime, which was stopped before it started.
    #[error("{0}")]
    Settings(String),
    /// The system refused something that recording needs.
    #[error("cannot record (Linux 4.17 or later is needed, with /proc)")]
    System(#[from] io::Error),
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::System(errno.into())
    }
}

fn remedy(error: &io::Error) -> &'static str {
    match error.kind() {
        io::ErrorKind::NotFound => "check its spelling and PATH, or give its path",
        _ => "make it executable, or put its interpreter before it",
    }
}
