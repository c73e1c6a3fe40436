//! The system calls of recording that have no safe wrapper.

#![allow(unsafe_code, reason = "signal masks, `fork` and `wait4` have no safe wrappers")]

use super::tree_time::CpuTime;
use rustix::process::Pid;
use std::fs::File;
use std::io::{self, Read, Write};
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, FromRawFd};
use std::os::unix::net::UnixStream;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::{Command, ExitStatus};
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::time::Duration;
use std::{mem, ptr};

/// The signals that are meant for the command, and the one that tells of its end.
const HELD: [i32; 7] =
    [libc::SIGINT, libc::SIGQUIT, libc::SIGTERM, libc::SIGHUP, libc::SIGUSR1, libc::SIGUSR2, libc::SIGCHLD];

fn signal_set(signals: &[i32]) -> libc::sigset_t {
    // SAFETY: all zeros is the empty set, and the numbers are signals.
    unsafe {
        let mut set = mem::zeroed();
        signals.iter().for_each(|&signal| _ = libc::sigaddset(&raw mut set, signal));
        set
    }
}

fn check(result: i32) -> io::Result<i32> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}

/// What Rust's start-up hides: bits 0 to 2 for the standard streams that were closed, and [`PIPE_IGNORED`].
static AT_START: AtomicU8 = AtomicU8::new(0);
const PIPE_IGNORED: u8 = 1 << 3;

#[used]
#[unsafe(link_section = ".init_array")]
static BEFORE_MAIN: extern "C" fn() = {
    extern "C" fn look() {
        // SAFETY: this only asks about a descriptor.
        let closed = (0..3).filter(|&stream| unsafe { libc::fcntl(stream, libc::F_GETFD) } < 0);
        let streams: u8 = closed.map(|stream| 1 << stream).sum();
        AT_START.store(streams | if is_ignored(libc::SIGPIPE) { PIPE_IGNORED } else { 0 }, Relaxed);
    }
    look
};

fn is_ignored(signal: i32) -> bool {
    // SAFETY: all zeros is a valid `sigaction`, and nothing is changed.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        libc::sigaction(signal, ptr::null(), &raw mut action) == 0 && action.sa_sigaction == libc::SIG_IGN
    }
}

fn ignore(signal: i32, ignored: bool) {
    // SAFETY: no handler is installed.
    unsafe { libc::signal(signal, if ignored { libc::SIG_IGN } else { libc::SIG_DFL }) };
}

/// Holds back the signals that are meant for the command, to be read instead. Handlers are left alone, so the
/// command inherits what it would have.
pub struct Signals {
    file: File,
    old_mask: libc::sigset_t,
    /// Whether SIGCHLD was ignored, which would keep the command's status from this process.
    children_ignored: bool,
}

impl Signals {
    pub fn hold() -> io::Result<Self> {
        let (set, mut old_mask) = (signal_set(&HELD), signal_set(&[]));
        // SAFETY: the sets are valid, and the new descriptor is owned by nothing else.
        unsafe {
            let file = File::from_raw_fd(check(libc::signalfd(
                -1,
                &raw const set,
                libc::SFD_CLOEXEC | libc::SFD_NONBLOCK,
            ))?);
            libc::pthread_sigmask(libc::SIG_BLOCK, &raw const set, &raw mut old_mask);
            let children_ignored = is_ignored(libc::SIGCHLD);
            if children_ignored {
                ignore(libc::SIGCHLD, false);
            }
            Ok(Self { file, old_mask, children_ignored })
        }
    }

    /// Makes the command start with the signals and closed streams that this process was given.
    pub fn release_in(&self, command: &mut Command) {
        let (mask, children_ignored, at_start) =
            (self.old_mask, self.children_ignored, AT_START.load(Relaxed));
        // SAFETY: these calls are safe between `fork` and `exec`, and only the child's descriptors are closed.
        unsafe {
            command.pre_exec(move || {
                ignore(libc::SIGCHLD, children_ignored);
                ignore(libc::SIGPIPE, at_start & PIPE_IGNORED != 0);
                // Rust put /dev/null there. The caller may have put a file or a pipe there since.
                let is_device = |stream| {
                    rustix::fs::fstat(BorrowedFd::borrow_raw(stream)).is_ok_and(|found| found.st_rdev != 0)
                };
                let is_stand_in = |&stream: &i32| at_start & 1 << stream != 0 && is_device(stream);
                (0..3).filter(is_stand_in).for_each(|stream| _ = libc::close(stream));
                check(libc::sigprocmask(libc::SIG_SETMASK, &raw const mask, ptr::null_mut())).map(drop)
            })
        };
    }

    /// A signal that has arrived.
    pub fn next(&mut self) -> Option<u8> {
        let mut info = [0; size_of::<libc::signalfd_siginfo>()];
        self.file.read_exact(&mut info).ok().map(|()| info[0])
    }
}

impl AsFd for Signals {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}

impl Drop for Signals {
    fn drop(&mut self) {
        if self.children_ignored {
            ignore(libc::SIGCHLD, true);
        }
        // What came too late for the command must not end this process before the profile is saved.
        while self.next().is_some() {}
        // SAFETY: the mask is valid.
        unsafe { libc::pthread_sigmask(libc::SIG_SETMASK, &raw const self.old_mask, ptr::null_mut()) };
    }
}

/// Makes the command start with the same addresses every time. Where the system refuses, it starts all the same.
pub fn fix_addresses(command: &mut Command) {
    const ONLY_ASK: libc::c_ulong = 0xffff_ffff;
    // SAFETY: the call is safe between `fork` and `exec`, and changes only the child.
    unsafe {
        command.pre_exec(|| {
            if let flags @ 0.. = libc::personality(ONLY_ASK) {
                libc::personality((flags | libc::ADDR_NO_RANDOMIZE) as libc::c_ulong);
            }
            Ok(())
        })
    };
}

/// An idle child in the command's process group. A signal that it got too was sent to the whole group, as
/// Ctrl-C is, so the command has it already. It ends when this is dropped or this process dies.
pub struct Witness(UnixStream);

impl Witness {
    pub fn start(_held: &Signals) -> io::Result<Self> {
        let (ours, theirs) = UnixStream::pair()?;
        // SAFETY: the child makes only calls that are safe after `fork`, on its own stack, and never returns.
        unsafe {
            if check(libc::fork())? == 0 {
                libc::prctl(libc::PR_SET_NAME, c"signal witness".as_ptr());
                libc::close(ours.as_raw_fd());
                libc::dup2(theirs.as_raw_fd(), 0);
                libc::syscall(libc::SYS_close_range, 1, u32::MAX, 0);
                let (mut byte, moment) = (0u8, libc::timespec { tv_sec: 0, tv_nsec: 10_000_000 });
                while libc::read(0, (&raw mut byte).cast(), 1) == 1 {
                    byte = u8::from(
                        libc::sigtimedwait(&signal_set(&[byte.into()]), ptr::null_mut(), &raw const moment)
                            > 0,
                    );
                    libc::write(0, (&raw const byte).cast(), 1);
                }
                libc::_exit(0);
            }
        }
        ours.set_read_timeout(Some(Duration::from_secs(1)))?;
        Ok(Self(ours))
    }

    pub fn also_got(&mut self, signal: u8) -> bool {
        let mut answer = [0];
        self.0.write_all(&[signal]).and_then(|()| self.0.read_exact(&mut answer)).is_ok() && answer == [1]
    }
}

/// How this process's children stand.
pub enum Children {
    /// This one has ended, and is still to be reaped.
    Ended(Pid),
    Running,
    None,
}

pub fn children() -> Children {
    // SAFETY: all zeros is a valid `siginfo_t`, in which `waitid` sets the process's id or leaves 0.
    unsafe {
        let mut change: libc::siginfo_t = mem::zeroed();
        if libc::waitid(libc::P_ALL, 0, &raw mut change, libc::WEXITED | libc::WNOHANG | libc::WNOWAIT) < 0 {
            return Children::None;
        }
        Pid::from_raw(change.si_pid()).map_or(Children::Running, Children::Ended)
    }
}

/// The status of a child that has ended, and the time of it and the children that it waited for.
pub fn reap(child: Pid) -> (ExitStatus, CpuTime) {
    let mut status = 0;
    // SAFETY: all zeros is a valid `rusage`, and both pointers are to live values.
    let usage = unsafe {
        let mut usage: libc::rusage = mem::zeroed();
        libc::wait4(child.as_raw_pid(), &raw mut status, libc::WNOHANG, &raw mut usage);
        usage
    };
    let duration = |time: libc::timeval| Duration::new(time.tv_sec as u64, time.tv_usec as u32 * 1000);
    (
        ExitStatus::from_raw(status),
        CpuTime { user: duration(usage.ru_utime), system: duration(usage.ru_stime) },
    )
}

/// Asks the scheduler for short turns, or for the usual ones again. With short turns this thread runs as soon
/// as it wakes, even on a busy core, so samples do not bunch where the program makes system calls. Kernels
/// before 6.12 ignore it.
pub fn take_short_turns(short: bool) {
    const SHORTEST_TURN_NS: u64 = 100_000;
    // SAFETY: all zeros is a valid `sched_attr`, and the size given is its own.
    unsafe {
        let mut attributes: libc::sched_attr = mem::zeroed();
        let known =
            libc::syscall(libc::SYS_sched_getattr, 0, &raw mut attributes, size_of::<libc::sched_attr>(), 0)
                == 0;
        if known && attributes.sched_policy == libc::SCHED_OTHER as u32 {
            attributes.sched_runtime = if short { SHORTEST_TURN_NS } else { 0 };
            libc::syscall(libc::SYS_sched_setattr, 0, &raw const attributes, 0);
        }
    }
}

/// Gives the calling thread, which is new, a table with only the standard streams, and runs `work` if it could.
/// No descriptor may pass between `work` and any other thread.
pub fn with_own_descriptors(work: impl FnOnce()) {
    // SAFETY: other threads keep their table, and this one has opened nothing.
    if unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_UNSHARE) } == 0 {
        work();
    }
}

/// All the CPU time that a process has used, until it is reaped.
pub fn cpu_time(process: Pid) -> Option<Duration> {
    let (mut clock, mut time) = (0, libc::timespec { tv_sec: 0, tv_nsec: 0 });
    // SAFETY: both pointers are to live values.
    let is_read = unsafe {
        libc::clock_getcpuclockid(process.as_raw_pid(), &raw mut clock) == 0
            && libc::clock_gettime(clock, &raw mut time) == 0
    };
    is_read.then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
}
