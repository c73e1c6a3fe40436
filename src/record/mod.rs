//! Runs a command and records what the VMs in its process tree do.

mod agent;
mod escapes;
mod launch;
mod memory;
mod output;
mod process;
mod regions;
mod sampler;
mod server;
mod session;
mod sources;
mod tree;
mod unix;

pub use crate::runtime::{FiredSite, Settings, SiteName};
pub use output::Destination;

use crate::profile::{Exit, Profile, Run};
use crate::runtime::cpython::{DONT_WRITE_BYTECODE, HASH_SEED};
use crate::runtime::{PrivateFolder, vms};
use std::collections::BTreeSet;
use std::io;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

/// How to run a command.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// What to ask of its VMs.
    pub settings: Settings,
    /// End the whole process tree after this long.
    pub timeout: Option<Duration>,
    /// End processes that outlive the command. Otherwise they run on, and are counted for a moment longer.
    pub end_leftovers: bool,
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
    pub idle_notes: BTreeSet<String>,
}

/// Why there is no outcome.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The command could not be started.
    #[error("cannot run `{program}`: {cause}; {}", launch::remedy(cause))]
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
    #[error("cannot record (Linux 5.3 or later is needed, with /proc)")]
    System(#[from] io::Error),
}

impl From<rustix::io::Errno> for Error {
    fn from(errno: rustix::io::Errno) -> Self {
        Self::System(errno.into())
    }
}

/// Runs `command`, with the standard streams that it has been given, until it and its counted children end.
///
/// Meanwhile this process adopts the command's orphans and reaps every child that ends, so it must start no
/// other. Signals that ask it to stop are passed on, if no other thread takes them.
pub fn record(mut command: Command, options: &Options) -> Result<Outcome, Error> {
    let folder = PrivateFolder::new();
    let agent = agent::Agent::install(&folder)?;
    let server = server::Server::bind()?;
    let vms = vms(&options.settings);
    vms.values().for_each(|vm| vm.prepare(&mut command));
    let hash_seed =
        launch::variable(&command, HASH_SEED).filter(|seed| !seed.is_empty()).unwrap_or("0".into());
    command.env(HASH_SEED, &hash_seed);
    launch::join_session(&mut command, &agent, &server);
    let (words, root) = (launch::words(&command), sources::project_root(&launch::folder(&command)));
    let started = Instant::now();
    let mut session = session::Session::new(server, vms, &folder, tree::Tree::spawn(command)?)?;
    let ending = session.supervise(options, started)?;
    let mut totals = session.finish()?;

    sources::settle(&mut totals.profile, &root);
    totals.profile.runs.push(Run {
        command: words,
        root: Some(root.to_string_lossy().into_owned()),
        exit: Some(ending.exit),
        hash_seed: Some(hash_seed.to_string_lossy().into_owned()),
        thresholds: totals.thresholds,
        jit: options.settings.jit == Some(true),
        cold_start: Some(totals.cold_start),
        warmed_up: false,
        gaps: totals.gaps,
        repeats: 1,
        user_ns: Some(ending.user.as_nanos() as u64),
        system_ns: Some(ending.system.as_nanos() as u64),
    });
    let session::Ending { exit, timed_out, interrupted, elapsed, .. } = ending;
    let interrupted = interrupted.or(totals.interrupted);
    Ok(Outcome {
        profile: totals.profile,
        exit,
        timed_out,
        interrupted,
        elapsed,
        fired: totals.fired,
        idle_notes: totals.idle_notes,
    })
}

/// Like [`record`], after one run with no input or output that lets the command fill its caches.
pub fn record_warm(command: impl Fn() -> Command, options: &Options) -> Result<Outcome, Error> {
    let mut first = command();
    first.env_remove(DONT_WRITE_BYTECODE).stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
    let mut warmup = record(first, options)?;
    if warmup.interrupted.is_some() {
        warmup.profile.recordings.clear();
        return Ok(warmup);
    }
    let mut outcome = record(command(), options)?;
    // A warm-up that ended another way may have stopped early.
    outcome.profile.runs.iter_mut().for_each(|run| run.warmed_up = warmup.exit == outcome.exit);
    Ok(outcome)
}

/// Runs `work` with the signals that [`record`] passes on held back, so that threads started in it never take them.
pub fn with_signals_held<T>(work: impl FnOnce() -> T) -> T {
    let _held = unix::Signals::hold();
    work()
}
