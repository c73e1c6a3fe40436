//! Runs a command and records what the VMs in its process tree do.

mod agent;
mod escapes;
mod launch;
mod lifetime;
mod memory;
mod natives;
mod outcome;
mod output;
mod pause;
mod process;
mod procfs;
mod regions;
mod sampler;
mod server;
mod session;
mod shadow;
mod shelf;
mod snapshot;
mod sources;
mod tap;
mod totals;
mod tree;
mod tree_time;
mod unix;
mod window;

pub use crate::runtime::{FiredSite, Settings, SiteName};
pub use outcome::{Error, Options, Outcome};
pub use output::Destination;
pub use snapshot::Snapshot;

use crate::profile::{Gap, Run};
use crate::runtime::{PrivateFolder, vms};
use std::process::{Command, Stdio};
use std::time::Instant;

/// Runs `command`, with the standard streams that it has been given, until it and its counted children end.
///
/// Meanwhile this process adopts the command's orphans and reaps every child that ends, so it must start no
/// other. Signals that ask it to stop are passed on, if no other thread takes them.
pub fn record(mut command: Command, options: &Options) -> Result<Outcome, Error> {
    let folder = PrivateFolder::new();
    let agent = agent::Agent::install(&folder)?;
    let server = server::Server::bind()?;
    let mut vms = vms(&options.settings);
    vms.values_mut().for_each(|vm| vm.prepare(&mut command));
    if options.fix_addresses {
        unix::fix_addresses(&mut command);
    }
    launch::join_session(&mut command, &agent, &server);
    let root = sources::project_root(&launch::folder(&command));
    let run = Run {
        command: launch::words(&command),
        root: Some(root.to_string_lossy().into_owned()),
        seed: vms.values().find_map(|vm| vm.seed()),
        jit: options.settings.jit == Some(true),
        light: options.settings.light,
        processor_features: Some(crate::x86_64::features()),
        repeats: 1,
        ..Run::default()
    };
    let (sockets, started) = ((server, snapshot::SnapshotListener::bind()?), Instant::now());
    let mut session = session::Session::new(
        sockets,
        vms,
        &folder,
        totals::Known { run, root },
        tree::ProcessTree::spawn(command)?,
    )?;
    let session::Ending { exit, timed_out, interrupted, elapsed, cpu_time } =
        session.supervise(options, started)?;
    let (mut totals, known) = session.finish(cpu_time)?;

    // Only a build that has a specializer says how its JIT stood.
    let runtimes = || totals.profile.recordings.iter().map(|recording| &recording.runtime);
    if let Some(runtime) = runtimes().next().filter(|_| runtimes().all(|runtime| runtime.jit.is_none())) {
        let refusal = options.settings.refusal_by(&runtime.vm);
        totals.gaps.extend(refusal.map(|reason| Gap::ThresholdNotInForce { reason }));
    }
    Ok(Outcome {
        profile: totals.take_profile(&known, Some(exit), cpu_time),
        exit,
        timed_out,
        interrupted: interrupted.or(totals.interrupted),
        elapsed,
        fired: totals.fired,
        idle_notes: totals.idle_notes,
    })
}

/// Like [`record`], after one run with no input or output that lets the command fill its caches.
/// Both runs have fixed addresses.
pub fn record_warm(command: impl Fn() -> Command, options: &Options) -> Result<Outcome, Error> {
    let options = &Options { fix_addresses: true, ..options.clone() };
    let mut first = command();
    vms(&options.settings).values().for_each(|vm| vm.allow_caches(&mut first));
    first.stdin(Stdio::null()).stdout(Stdio::null()).stderr(Stdio::null());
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
