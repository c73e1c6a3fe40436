//! Talking to the host. Each request is a connection of its own, so no descriptor stays open.

use crate::lock::Fixed;
use crate::shared::messages::{PATIENCE_SECONDS, SECRET_LENGTH, request};
use crate::sys::{self, call, syscall};
use alloc::vec::Vec;

const AF_UNIX: usize = 1;
const SOL_SOCKET: usize = 1;

/// The run that this process belongs to, as its environment said at the start.
pub struct Session {
    /// The variable's whole value.
    pub variable: Vec<u8>,
    /// A `struct sockaddr_un`.
    address: Vec<u8>,
    secret: Vec<u8>,
    owner: u32,
}

static SESSION: Fixed<Option<Session>> = Fixed::new();

pub fn session() -> Option<&'static Session> {
    if SESSION.get().is_none() {
        SESSION.set(sys::variable(c"OPCOST_SESSION").and_then(parse));
    }
    SESSION.get()?.as_ref()
}

fn parse(variable: &[u8]) -> Option<Session> {
    let mut parts = variable.split(|&byte| byte == b':');
    let address = [&[AF_UNIX as u8, 0, 0], parts.next()?].concat();
    let secret = parts.next().filter(|secret| secret.len() == SECRET_LENGTH)?.to_vec();
    let owner = str::from_utf8(parts.next()?).ok()?.parse().ok()?;
    Some(Session { variable: variable.to_vec(), address, secret, owner })
}

/// A descriptor that is closed when it is dropped.
pub struct Descriptor(pub usize);

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { syscall(call::CLOSE, [self.0]) };
    }
}

/// A request being sent. Sending allocates nothing, so a `vfork` child may do it.
pub struct Request(Descriptor);

/// What the host answered.
pub struct Reply {
    pub bytes: Vec<u8>,
    pub memory: Option<Descriptor>,
}

impl Request {
    pub fn begin(kind: u8) -> Option<Self> {
        const STREAM_CLOEXEC: usize = 1 | 0o200_0000;
        const SO_PEERCRED: usize = 17;
        const TIMEOUTS: [usize; 2] = [20, 21];
        let Session { address, secret, owner, .. } = session()?;
        let patience = [PATIENCE_SECONDS, 0];
        let (mut peer, mut peer_size) = ([0u32; 3], 12u32);
        // SAFETY: each pointer is to a live value of the size given with it.
        let socket = unsafe {
            let socket = Descriptor(syscall(call::SOCKET, [AF_UNIX, STREAM_CLOEXEC, 0])?);
            for option in TIMEOUTS {
                syscall(call::SETSOCKOPT, [socket.0, SOL_SOCKET, option, &raw const patience as usize, 16])?;
            }
            syscall(call::CONNECT, [socket.0, address.as_ptr() as usize, address.len()])?;
            let (peer, peer_size) = (&raw mut peer as usize, &raw mut peer_size as usize);
            syscall(call::GETSOCKOPT, [socket.0, SOL_SOCKET, SO_PEERCRED, peer, peer_size])?;
            socket
        };
        // Once the host is gone anyone can take its name, and a plan is code.
        let user = peer[1];
        if user != *owner && user as usize != sys::ask(call::GETEUID) {
            return None;
        }
        let mut opening = [kind; SECRET_LENGTH + 1];
        opening[..SECRET_LENGTH].copy_from_slice(secret);
        let request = Self(socket);
        request.send(&opening)?;
        Some(request)
    }

    pub fn send(&self, mut bytes: &[u8]) -> Option<()> {
        const MSG_NOSIGNAL: usize = 0x4000;
        while !bytes.is_empty() {
            // SAFETY: the pointer and length are those of `bytes`.
            let sent = unsafe {
                syscall(call::SENDTO, [self.0.0, bytes.as_ptr() as usize, bytes.len(), MSG_NOSIGNAL])
            };
            bytes = bytes.get(sent?..)?;
        }
        Some(())
    }

    fn receive(self) -> Option<Reply> {
        const SHUT_WR: usize = 1;
        const MSG_CMSG_CLOEXEC: usize = 0x4000_0000;
        // SAFETY: no memory is involved.
        unsafe { syscall(call::SHUTDOWN, [self.0.0, SHUT_WR]) }?;
        let mut reply = Reply { bytes: Vec::new(), memory: None };
        loop {
            reply.bytes.try_reserve(16 * 1024).ok()?;
            let room = reply.bytes.spare_capacity_mut();
            let buffer = [room.as_mut_ptr() as usize, room.len()];
            // A `struct cmsghdr` with one descriptor, and a `struct msghdr`.
            let mut control = [0usize; 3];
            let mut message = [0, 0, &raw const buffer as usize, 1, &raw mut control as usize, 20, 0];
            // SAFETY: the kernel writes within `room` and `control`, and says how much of `room` it filled.
            let received = unsafe {
                let received =
                    syscall(call::RECVMSG, [self.0.0, &raw mut message as usize, MSG_CMSG_CLOEXEC])?;
                reply.bytes.set_len(reply.bytes.len() + received);
                received
            };
            if message[5] != 0 {
                reply.memory = Some(Descriptor(control[2]));
            }
            if received == 0 {
                return Some(reply);
            }
        }
    }
}

/// Sends a request and waits, for a bounded time, for its reply.
pub fn exchange(kind: u8, bytes: &[u8]) -> Option<Reply> {
    let request = Request::begin(kind)?;
    let reply = request.send(bytes).and_then(|()| request.receive());
    if reply.is_none() {
        Request::begin(request::GAVE_UP);
    }
    reply
}
