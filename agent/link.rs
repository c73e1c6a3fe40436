//! Talking to the host. Each request is a connection of its own, so no descriptor stays open.

use crate::lock::Fixed;
use crate::shared::messages::{PATIENCE_SECONDS, SECRET_LENGTH, SESSION_VARIABLE, request};
use crate::sys::raw::{Buffer, Credentials, Message, PassedDescriptor, TimeValue};
use crate::sys::{self, Descriptor, call, syscall};
use alloc::vec::Vec;
use core::ffi::c_int;
use core::mem::offset_of;

const AF_UNIX: usize = 1;
const SOL_SOCKET: usize = 1;

/// The run that this process belongs to, as its environment said at the start.
pub struct HostAddress {
    /// The variable's whole value.
    pub variable: Vec<u8>,
    /// A `struct sockaddr_un`.
    address: Vec<u8>,
    secret: Vec<u8>,
    owner: u32,
}

static SESSION: Fixed<HostAddress> = Fixed::new();

/// Joins the run that the environment names, unless the process was brought into one unseen.
pub fn join(unseen: Option<Vec<u8>>) {
    let variable = unseen.or_else(|| sys::variable(SESSION_VARIABLE.as_bytes()));
    variable.as_deref().and_then(parse).into_iter().for_each(|session| SESSION.set(session));
}

pub fn session() -> Option<&'static HostAddress> {
    SESSION.get()
}

fn parse(variable: &[u8]) -> Option<HostAddress> {
    let mut parts = variable.split(|&byte| byte == b':');
    let address = [&[AF_UNIX as u8, 0, 0], parts.next()?].concat();
    let secret = parts.next().filter(|secret| secret.len() == SECRET_LENGTH)?.to_vec();
    let owner = str::from_utf8(parts.next()?).ok()?.parse().ok()?;
    Some(HostAddress { variable: variable.to_vec(), address, secret, owner })
}

/// A request being sent. Sending allocates nothing, so a `vfork` child may do it.
pub struct Outgoing(Descriptor);

/// What the host answered.
pub struct Reply {
    pub bytes: Vec<u8>,
    pub memory: Option<Descriptor>,
}

impl Outgoing {
    pub fn begin(kind: u8) -> Option<Self> {
        const STREAM_CLOEXEC: usize = 1 | 0o200_0000;
        const SO_PEERCRED: usize = 17;
        const SO_RCVTIMEO: usize = 20;
        const SO_SNDTIMEO: usize = 21;
        let HostAddress { address, secret, owner, .. } = session()?;
        let patience = TimeValue { seconds: PATIENCE_SECONDS, microseconds: 0 };
        let (mut peer, mut peer_size) = (Credentials::default(), size_of::<Credentials>() as u32);
        // SAFETY: the socket is new, and each pointer is to a live value of the size given with it.
        let socket = unsafe {
            let socket = Descriptor::own(syscall(call::SOCKET, [AF_UNIX, STREAM_CLOEXEC, 0])?);
            let (number, patience) = (socket.number(), &raw const patience as usize);
            for option in [SO_RCVTIMEO, SO_SNDTIMEO] {
                syscall(call::SETSOCKOPT, [number, SOL_SOCKET, option, patience, size_of::<TimeValue>()])?;
            }
            syscall(call::CONNECT, [number, address.as_ptr() as usize, address.len()])?;
            let (peer, peer_size) = (&raw mut peer as usize, &raw mut peer_size as usize);
            syscall(call::GETSOCKOPT, [number, SOL_SOCKET, SO_PEERCRED, peer, peer_size])?;
            socket
        };
        // Once the host is gone anyone can take its name, and a plan is code.
        if peer.user != *owner && peer.user != sys::user_id() {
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
                syscall(call::SENDTO, [self.0.number(), bytes.as_ptr() as usize, bytes.len(), MSG_NOSIGNAL])
            };
            bytes = bytes.get(sent?..)?;
        }
        Some(())
    }

    fn end(&self) -> Option<usize> {
        const SHUT_WR: usize = 1;
        // SAFETY: no memory is involved.
        unsafe { syscall(call::SHUTDOWN, [self.0.number(), SHUT_WR]) }
    }

    /// Waits until the host has dealt with a request that has no reply.
    pub fn wait(self) -> Option<usize> {
        let mut byte = 0u8;
        self.end()?;
        // SAFETY: the pointer is to one byte.
        unsafe { syscall(call::READ, [self.0.number(), &raw mut byte as usize, 1]) }
    }

    fn receive(self) -> Option<Reply> {
        const MSG_CMSG_CLOEXEC: usize = 0x4000_0000;
        self.end()?;
        let mut reply = Reply { bytes: Vec::new(), memory: None };
        loop {
            reply.bytes.try_reserve(16 * 1024).ok()?;
            let room = reply.bytes.spare_capacity_mut();
            let buffer = Buffer { start: room.as_mut_ptr().cast(), length: room.len() };
            let mut control = PassedDescriptor::default();
            let mut message = Message {
                name: 0,
                name_length: 0,
                buffers: &raw const buffer,
                buffer_count: 1,
                control: &raw mut control,
                // Without the padding, which would make room for a second descriptor.
                control_length: offset_of!(PassedDescriptor, descriptor) + size_of::<c_int>(),
                flags: 0,
            };
            // SAFETY: the kernel writes within `room` and `control`, and says how much of each it filled.
            // A descriptor that it passes is new.
            let received = unsafe {
                let received =
                    syscall(call::RECVMSG, [self.0.number(), &raw mut message as usize, MSG_CMSG_CLOEXEC])?;
                reply.bytes.set_len(reply.bytes.len() + received);
                if message.control_length != 0 {
                    reply.memory = Some(Descriptor::own(control.descriptor as usize));
                }
                received
            };
            if received == 0 {
                return Some(reply);
            }
        }
    }
}

/// Sends a request and waits, for a bounded time, for its reply.
pub fn exchange(kind: u8, bytes: &[u8]) -> Option<Reply> {
    let request = Outgoing::begin(kind)?;
    let reply = request.send(bytes).and_then(|()| request.receive());
    if reply.is_none() {
        Outgoing::begin(request::GAVE_UP);
    }
    reply
}
