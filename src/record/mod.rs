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
mod sources;
mod tap;
mod totals;
mod tree;
mod tree_time;
mod unix;

pub use crate::runtime::{FiredSite, Settings, SiteName};
pub use outcome::{Error, Options, Outcome};
pub use output::Destination;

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
    let seed_asked = vms.values().find_map(|vm| vm.seed());
    if options.fix_addresses {
        unix::fix_addresses(&mut command);
    }
    launch::join_session(&mut command, &agent, &server);
    let (words, root) = (launch::words(&command), sources::project_root(&launch::folder(&command)));
    let started = Instant::now();
    let mut session = session::Session::new(server, vms, &folder, tree::Tree::spawn(command)?)?;
    let ending = session.supervise(options, started)?;
    let mut totals = session.finish()?;

    // Only a build that has a specializer says how its JIT stood.
    let runtimes = || totals.profile.recordings.iter().map(|recording| &recording.runtime);
    if let Some(runtime) = runtimes().next().filter(|_| runtimes().all(|runtime| runtime.jit.is_none())) {
        let refusal = options.settings.refusal_by(&runtime.vm);
        totals.gaps.extend(refusal.map(|reason| Gap::ThresholdNotInForce { reason }));
    }
    totals.profile.recordings.iter_mut().for_each(|recording| sources::settle(recording, &root));
    let run = Run {
        command: words,
        seed: totals.seed().or(seed_asked),
        thresholds: totals.thresholds(),
        fixed_addresses: totals.fixed_addresses,
        warmed_up: false,
        root: Some(root.to_string_lossy().into_owned()),
        exit: Some(ending.exit),
        jit: options.settings.jit == Some(true),
        cold_start: Some(totals.cold_start),
        light: options.settings.light,
        processor_features: Some(crate::x86_64::features()),
        gaps: totals.gaps,
        repeats: 1,
        user_ns: Some(ending.cpu_time.user.as_nanos() as u64),
        system_ns: Some(ending.cpu_time.system.as_nanos() as u64),
        uncounted_ns: Some(
            (ending.cpu_time.user + ending.cpu_time.system).saturating_sub(totals.counted_time).as_nanos()
                as u64,
        ),
    };
    totals.profile.runs.push(run);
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
