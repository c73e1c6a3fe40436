//! The socket on which agents reach the host. It has no file, so nothing is left behind.

use crate::shared::messages::{PATIENCE_SECONDS, SECRET_LENGTH};
use rustix::net::{SendAncillaryBuffer, SendAncillaryMessage, SendFlags, sendmsg, sockopt};
use rustix::process::Pid;
use rustix::rand::{GetRandomFlags, getrandom};
use std::io::{self, IoSlice, Read, Write};
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::linux::net::SocketAddrExt;
use std::os::unix::net::{SocketAddr, UnixListener, UnixStream};
use std::time::Duration;

/// No request of the agent's comes near this.
const LONGEST_REQUEST: usize = 1 << 20;

pub struct Server {
    listener: UnixListener,
    name: String,
    secret: String,
}

/// A connection whose request has not all arrived.
pub struct Connection {
    stream: UnixStream,
    received: Vec<u8>,
}

/// A whole request from a process that knows the session's secret.
pub struct Incoming {
    pub kind: u8,
    pub body: Vec<u8>,
    pub sender: Pid,
    stream: UnixStream,
}

pub fn random_hex() -> io::Result<String> {
    let mut bytes = [0; SECRET_LENGTH / 2];
    getrandom(&mut bytes, GetRandomFlags::empty())?;
    Ok(format!("{:032x}", u128::from_le_bytes(bytes)))
}

impl Server {
    pub fn bind() -> io::Result<Self> {
        let name = format!("opcost-{}", random_hex()?);
        let listener = UnixListener::bind_addr(&SocketAddr::from_abstract_name(&name)?)?;
        listener.set_nonblocking(true)?;
        Ok(Self { listener, name, secret: random_hex()? })
    }

    /// What an agent needs to find and trust this host. The user's id has one width, so that programs which
    /// walk their environment do the same work for everyone.
    pub fn variable(&self) -> String {
        format!("{}:{}:{:010}", self.name, self.secret, rustix::process::geteuid().as_raw())
    }

    pub fn accept(&self) -> Option<Connection> {
        let (stream, _) = self.listener.accept().ok()?;
        stream.set_nonblocking(true).ok()?;
        Some(Connection { stream, received: Vec::new() })
    }

    /// Reads what has arrived, without waiting. Gives the connection back if there is more to come.
    pub fn receive(&self, mut connection: Connection) -> Result<Option<Incoming>, Connection> {
        let room = LONGEST_REQUEST.saturating_sub(connection.received.len()) as u64;
        let outcome = (&connection.stream).take(room).read_to_end(&mut connection.received);
        let known = connection.received.len().min(SECRET_LENGTH);
        if connection.received[..known] != self.secret.as_bytes()[..known]
            || (1..SECRET_LENGTH).contains(&known)
        {
            return Ok(None);
        }
        if outcome.is_err_and(|error| error.kind() == io::ErrorKind::WouldBlock) {
            return Err(connection);
        }
        let Connection { stream, received } = connection;
        let request =
            received.get(SECRET_LENGTH..).and_then(<[u8]>::split_first).and_then(|(&kind, body)| {
                Some(Incoming {
                    kind,
                    body: body.to_vec(),
                    sender: sockopt::socket_peercred(&stream).ok()?.pid,
                    stream,
                })
            });
        Ok(request)
    }
}

impl AsFd for Server {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.listener.as_fd()
    }
}

impl AsFd for Connection {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.stream.as_fd()
    }
}

impl Incoming {
    /// Answers with `bytes`, which are not empty, and perhaps a descriptor. Dropping a request answers nothing.
    pub fn reply(mut self, bytes: &[u8], descriptor: Option<BorrowedFd<'_>>) -> io::Result<()> {
        self.stream.set_nonblocking(false)?;
        self.stream.set_write_timeout(Some(Duration::from_secs(PATIENCE_SECONDS)))?;
        let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
        let mut control = SendAncillaryBuffer::new(&mut space);
        if descriptor.is_some() {
            control.push(SendAncillaryMessage::ScmRights(descriptor.as_slice()));
        }
        let sent = sendmsg(&self.stream, &[IoSlice::new(bytes)], &mut control, SendFlags::NOSIGNAL)?;
        self.stream.write_all(&bytes[sent..])
    }
}
