//! The socket on which a run's own user asks for a profile of a window of it, and the side that asks.
//!
//! The host answers a connection with one byte, which says whether the window has opened. It closes when the asker
//! stops writing or the run ends, and the host then sends the profile's file. The socket's name has the user's id and
//! the host's, so that runs can be listed without disturbing them.

use super::procfs::{self, Status};
use super::server::random_hex;
use super::unix::Signals;
use crate::profile::Profile;
use crate::shared::messages::PATIENCE_SECONDS;
use anyhow::{Context, Result, bail, ensure};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::net::sockopt::socket_peercred;
use rustix::process::{Pid, geteuid};
use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::net::Shutdown;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::{Duration, Instant};

const OPENED: u8 = b'o';
const BUSY: u8 = b'b';

fn name_prefix() -> String {
    format!("opcost-snapshot-{}-", geteuid().as_raw())
}

fn is_own_user(stream: &UnixStream) -> bool {
    socket_peercred(stream).is_ok_and(|peer| peer.uid == geteuid())
}

pub struct SnapshotListener(UnixListener);

/// Someone who waits for a window's profile. It is readable once they want the window closed.
pub struct Petitioner(UnixStream);

impl SnapshotListener {
    pub fn bind() -> io::Result<Self> {
        // Nobody can take the name first.
        let name = format!("{}{}-{}", name_prefix(), std::process::id(), random_hex()?);
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(name)?)?;
        listener.set_nonblocking(true)?;
        Ok(Self(listener))
    }

    /// Another user's connection is dropped.
    pub fn accept(&self) -> Option<Petitioner> {
        let (stream, _) = self.0.accept().ok().filter(|(stream, _)| is_own_user(stream))?;
        stream.set_write_timeout(Some(Duration::from_secs(PATIENCE_SECONDS))).ok()?;
        Some(Petitioner(stream))
    }
}

impl Petitioner {
    /// An asker who has gone is noticed when the window closes.
    pub fn say_whether_opened(&self, has_opened: bool) {
        let _ = (&self.0).write_all(&[if has_opened { OPENED } else { BUSY }]);
    }

    pub fn send(self, profile: &Profile) {
        let _ = profile.write_to(self.0);
    }
}

impl AsFd for SnapshotListener {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

impl AsFd for Petitioner {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.0.as_fd()
    }
}

/// A window of a run that is under way, in this process or another.
pub struct Snapshot {
    stream: UnixStream,
    signals: Signals,
}

impl Snapshot {
    /// Opens a window of the user's run that holds `process`, or else of their only one.
    pub fn begin(process: Option<u32>) -> Result<Self> {
        let (host, name) = choose_run(process)?;
        let trouble = || format!("cannot reach the `opcost run` with id {host}; it may have ended");
        let mut stream =
            UnixStream::connect_addr(&SocketAddr::from_abstract_name(name)?).with_context(trouble)?;
        ensure!(is_own_user(&stream), "the process with id {host} is another user's");
        let mut answer = [0];
        stream.read_exact(&mut answer).with_context(trouble)?;
        ensure!(answer == [OPENED], "another snapshot of run {host} is under way; wait for it to end");
        Ok(Self { stream, signals: Signals::hold()? })
    }

    /// Waits for `length`, or until the run ends or a signal asks this process to stop, and closes the window.
    pub fn finish_after(self, length: Duration) -> Result<Profile> {
        let (Self { mut stream, mut signals }, started) = (self, Instant::now());
        while let Some(left) = length.checked_sub(started.elapsed()) {
            let mut sources = [PollFd::new(&stream, PollFlags::IN), PollFd::new(&signals, PollFlags::IN)];
            let _ = poll(&mut sources, Timespec::try_from(left).ok().as_ref());
            if !sources[0].revents().is_empty()
                || signals.next().is_some_and(|signal| i32::from(signal) != libc::SIGCHLD)
            {
                break;
            }
        }
        drop(signals);
        let mut bytes = Vec::new();
        let _ = stream.shutdown(Shutdown::Write).and(stream.read_to_end(&mut bytes));
        Profile::parse(&bytes).ok().context("the run was killed before it could send the snapshot")
    }
}

/// The id of a run's host, and the name of its socket.
fn choose_run(process: Option<u32>) -> Result<(i32, String)> {
    let sockets = std::fs::read("/proc/net/unix").context("cannot list runs")?;
    let (sockets, prefix) = (String::from_utf8_lossy(&sockets), name_prefix());
    let names = sockets.lines().filter_map(|line| line.rsplit(' ').next()?.strip_prefix('@'));
    let host = |name: &str| name.strip_prefix(&prefix)?.split_once('-')?.0.parse::<i32>().ok();
    let mut runs: BTreeSet<(i32, String)> =
        names.filter_map(|name| Some((host(name)?, name.into()))).collect();
    if let Some(process) = process {
        let start = Pid::from_raw(process.try_into().unwrap_or(0))
            .and_then(|id| Status::read(&procfs::folder_of(id)));
        let line = std::iter::successors(start, |child| Status::read(&child.parent));
        let mut ids = line.filter_map(|status| procfs::id_of(&status.folder)).map(Pid::as_raw_pid);
        let nearest = ids.find(|id| runs.iter().any(|(host, _)| host == id));
        runs.retain(|(host, _)| Some(*host) == nearest);
        ensure!(
            !runs.is_empty(),
            "process {process} is in no `opcost run` of yours; start the program with one"
        );
    }
    if runs.len() > 1 {
        let hosts = Vec::from_iter(runs.iter().map(|(host, _)| host.to_string()));
        bail!("you have several runs under way ({}); give the id of one", hosts.join(", "));
    }
    runs.pop_first().context("you have no run under way; start the program with `opcost run`")
}
