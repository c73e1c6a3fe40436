//! The command and its descendants: starting, signalling, reaping and ending them.

use super::Error;
use super::unix::{self, Reaped, Signals, Witness};
use crate::profile::Exit;
use rustix::process::{
    Pid, PidfdFlags, Resource, Rlimit, Signal, getpid, getrlimit, kill_process, pidfd_open,
    set_child_subreaper, setrlimit,
};
use std::collections::HashMap;
use std::os::fd::OwnedFd;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::time::Duration;

pub struct Tree {
    pub command: Pid,
    /// Readable once the command has ended.
    pub command_ended: OwnedFd,
    pub signals: Signals,
    witness: Option<Witness>,
    pub exit: Option<Exit>,
    pub user: Duration,
    pub system: Duration,
    file_limit: Rlimit,
}

impl Tree {
    pub fn spawn(mut command: Command) -> Result<Self, Error> {
        let signals = Signals::hold()?;
        signals.release_in(&mut command);
        // Orphans become this process's children, so that it knows when all have ended and what time they used.
        set_child_subreaper(Some(getpid()))?;
        let program = command.get_program().display().to_string();
        let child = Pid::from_child(&command.spawn().map_err(|cause| Error::Start { program, cause })?);
        drop(command);
        // Each counted process takes a few descriptors here. The command keeps the limit that it was given.
        let file_limit = getrlimit(Resource::Nofile);
        let _ = setrlimit(Resource::Nofile, Rlimit { current: file_limit.maximum, ..file_limit });
        Ok(Self {
            command: child,
            command_ended: pidfd_open(child, PidfdFlags::empty())?,
            witness: Witness::start(&signals).ok(),
            signals,
            exit: None,
            user: Duration::ZERO,
            system: Duration::ZERO,
            file_limit,
        })
    }

    /// Passes on each signal that reached this process alone. Returns one that asks it to stop.
    pub fn pass_signals_on(&mut self) -> Option<u8> {
        let mut stop = None;
        while let Some(number) = self.signals.next() {
            let Some(signal) = Signal::from_named_raw(number.into()) else { continue };
            if self.exit.is_none() && !self.witness.as_mut().is_some_and(|witness| witness.also_got(number)) {
                let _ = kill_process(self.command, signal);
            }
            stop = stop.or((![Signal::USR1, Signal::USR2].contains(&signal)).then_some(number));
        }
        stop
    }

    /// Reaps the children that have ended. Returns whether any is left.
    pub fn reap(&mut self) -> bool {
        loop {
            let (child, status, [user, system]) = match unix::reap() {
                Reaped::Child(child, status, times) => (child, status, times),
                Reaped::StillRunning => return true,
                Reaped::NoChildren => return false,
            };
            (self.user, self.system) = (self.user + user, self.system + system);
            if child == Some(self.command) && self.exit.is_none() {
                let by_signal = status.signal().map(|signal| Exit::Signal(signal as u8));
                self.exit = by_signal.or(status.code().map(|code| Exit::Status(code as u8)));
                self.witness = None;
            }
        }
    }

    /// Kills every descendant that there is now.
    pub fn kill(&self) {
        let mut children: HashMap<i32, Vec<i32>> = HashMap::new();
        for entry in std::fs::read_dir("/proc").into_iter().flatten().flatten() {
            let family = || {
                let process = entry.file_name().to_str()?.parse().ok()?;
                let status = std::fs::read(entry.path().join("stat")).ok()?;
                Some((stat_fields(&status).nth(1)?.parse().ok()?, process))
            };
            if let Some((parent, process)) = family() {
                children.entry(parent).or_default().push(process);
            }
        }
        let mut doomed = children.remove(&getpid().as_raw_pid()).unwrap_or_default();
        while let Some(process) = doomed.pop() {
            doomed.extend(children.remove(&process).unwrap_or_default());
            Pid::from_raw(process).map(|process| kill_process(process, Signal::KILL));
        }
    }
}

impl Drop for Tree {
    fn drop(&mut self) {
        unix::take_short_turns(false);
        let _ = set_child_subreaper(None);
        let _ = setrlimit(Resource::Nofile, self.file_limit);
    }
}

/// The fields of a `/proc` `stat` file, from the state on. The name before them may hold anything.
pub fn stat_fields(stat: &[u8]) -> std::str::SplitAsciiWhitespace<'_> {
    let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    str::from_utf8(after_name).unwrap_or_default().split_ascii_whitespace()
}
