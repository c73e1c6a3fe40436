//! The command and its descendants: starting, signalling, reaping and ending them.

use super::Error;
use super::procfs;
use super::tree_time::TreeTime;
use super::unix::{self, Children, Signals, Witness};
use crate::profile::Exit;
use rustix::process::{
    Pid, Resource, Rlimit, Signal, getpid, getrlimit, kill_process, set_child_subreaper, setrlimit,
};
use std::os::unix::process::ExitStatusExt;
use std::process::Command;

pub struct ProcessTree {
    pub command: Pid,
    pub signals: Signals,
    witness: Option<Witness>,
    pub exit: Option<Exit>,
    pub time: TreeTime,
    file_limit: Rlimit,
}

impl ProcessTree {
    pub fn spawn(mut command: Command) -> Result<Self, Error> {
        let signals = Signals::hold()?;
        signals.release_in(&mut command);
        // Orphans become this process's children, so that it knows when all have ended and what time they used.
        set_child_subreaper(Some(getpid()))?;
        let program = command.get_program().display().to_string();
        let child = Pid::from_child(&command.spawn().map_err(|cause| Error::Start { program, cause })?);
        drop(command);
        // Each counted process takes a descriptor here, while there are plenty. The command keeps the limit that it was given.
        let file_limit = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: file_limit.maximum, ..file_limit });
        Ok(Self {
            command: child,
            witness: Witness::start(&signals).ok(),
            signals,
            exit: None,
            time: TreeTime::new(),
            file_limit,
        })
    }

    /// Passes on each signal that reached this process alone. Returns one that asks it to stop.
    pub fn pass_signals_on(&mut self) -> Option<u8> {
        let mut stop = None;
        while let Some(number) = self.signals.next() {
            let signal = Signal::from_named_raw(number.into());
            let Some(signal) = signal.filter(|&signal| signal != Signal::CHILD) else { continue };
            if self.exit.is_none() && !self.witness.as_mut().is_some_and(|witness| witness.also_got(number)) {
                let _ = kill_process(self.command, signal);
            }
            stop = stop.or((![Signal::USR1, Signal::USR2].contains(&signal)).then_some(number));
        }
        stop
    }

    /// Reaps the children that have ended, each just after `last_look` has had it. Returns whether any is left.
    pub fn reap(&mut self, mut last_look: impl FnMut(Pid)) -> bool {
        loop {
            let child = match unix::children() {
                Children::Ended(child) => child,
                Children::Running => return true,
                Children::None => return false,
            };
            last_look(child);
            self.time.claim(|| procfs::folder_of(child));
            let (status, time) = unix::reap(child);
            self.time.reaped += time;
            if child == self.command && self.exit.is_none() {
                let by_signal = status.signal().map(|signal| Exit::Signal(signal as u8));
                self.exit = by_signal.or(status.code().map(|code| Exit::Status(code as u8)));
                self.witness = None;
            }
        }
    }

    /// Kills every descendant that there is now.
    pub fn kill(&self) {
        let doomed = procfs::descendants().into_iter().filter_map(|status| procfs::id_of(&status.folder));
        doomed.for_each(|process| _ = kill_process(process, Signal::KILL));
    }
}

impl Drop for ProcessTree {
    fn drop(&mut self) {
        unix::take_short_turns(false);
        let _ = set_child_subreaper(None);
        let _ = setrlimit(Resource::Nofile, self.file_limit);
    }
}
