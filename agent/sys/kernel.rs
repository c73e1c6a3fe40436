//! System calls, made directly so that `errno` and cancellation are left alone.

use super::raw::Plain;
use crate::x86_64::system_call::{self, FileStatus, call};
use alloc::vec::Vec;
use core::ffi::CStr;

pub const READ_WRITE: usize = 3;
pub const READ_EXECUTE: usize = 5;
pub const ALL_ACCESS: usize = 7;
pub const MAP_SHARED: usize = 1;
pub const MAP_PRIVATE_ANONYMOUS: usize = 0x4022;
pub const MAP_FIXED: usize = 0x10;
pub const NO_FILE: usize = usize::MAX;
const EINTR: isize = -4;

/// Makes a system call, again if a signal interrupts it.
///
/// # Safety
/// The arguments must be valid for the call, and its effects must not break Rust's view of memory.
pub unsafe fn syscall<const N: usize>(number: usize, given: [usize; N]) -> Option<usize> {
    let mut args = [0; 6];
    args[..N].copy_from_slice(&given);
    loop {
        // SAFETY: the caller's contract.
        let result = unsafe { system_call::raw(number, args) };
        if result != EINTR {
            return (!(-4095..0).contains(&result)).then_some(result as usize);
        }
    }
}

pub fn process_id() -> usize {
    // SAFETY: it touches no memory.
    unsafe { syscall(call::GETPID, []) }.unwrap_or(0)
}

pub fn thread_id() -> u32 {
    // SAFETY: it touches no memory.
    unsafe { syscall(call::GETTID, []) }.unwrap_or(0) as u32
}

pub fn user_id() -> u32 {
    // SAFETY: it touches no memory.
    unsafe { syscall(call::GETEUID, []) }.unwrap_or(0) as u32
}

/// The CPU time that the process has used.
pub fn cpu_ns() -> u64 {
    const CLOCK_PROCESS_CPUTIME_ID: usize = 2;
    let mut time = [0u64; 2];
    // SAFETY: the array is laid out as a `struct timespec`.
    unsafe { syscall(call::CLOCK_GETTIME, [CLOCK_PROCESS_CPUTIME_ID, &raw mut time as usize]) };
    let [seconds, nanoseconds] = time;
    seconds * 1_000_000_000 + nanoseconds
}

pub fn yield_core() {
    // SAFETY: it touches no memory.
    unsafe { syscall(call::SCHED_YIELD, []) };
}

pub fn thread_exists(process: usize, thread: u32) -> bool {
    // SAFETY: signal 0 only asks.
    unsafe { syscall(call::TGKILL, [process, thread as usize, 0]) }.is_some()
}

/// Holds back the calling thread's signals until it is dropped.
pub struct HeldSignals {
    old_mask: u64,
}

impl HeldSignals {
    pub fn new() -> Self {
        Self { old_mask: swap_signal_mask(u64::MAX) }
    }
}

/// Replaces the calling thread's mask, and returns the old one.
pub fn swap_signal_mask(new: u64) -> u64 {
    const SIG_SETMASK: usize = 2;
    let mut old = 0u64;
    // SAFETY: both pointers are to sets of the size given.
    unsafe { syscall(call::SIGPROCMASK, [SIG_SETMASK, &raw const new as usize, &raw mut old as usize, 8]) };
    old
}

impl Drop for HeldSignals {
    fn drop(&mut self) {
        swap_signal_mask(self.old_mask);
    }
}

/// What tells a file from one that has taken its name.
#[derive(PartialEq)]
pub struct FileIdentity {
    device: u64,
    inode: u64,
}

pub fn identity(path: &CStr) -> Option<FileIdentity> {
    let mut status = FileStatus::default();
    // SAFETY: the arguments are a C string and a `struct stat`.
    unsafe { syscall(call::STAT, [path.as_ptr() as usize, &raw mut status as usize]) }?;
    Some(FileIdentity { device: status.device, inode: status.inode })
}

/// A descriptor that is closed when it is dropped.
pub struct Descriptor(usize);

impl Descriptor {
    /// # Safety
    /// The descriptor is open, and nothing else will close it.
    pub unsafe fn own(number: usize) -> Self {
        Self(number)
    }

    /// Opens a file to read.
    pub fn open(path: &CStr) -> Option<Self> {
        const READ_ONLY_CLOEXEC: usize = 0o200_0000;
        // SAFETY: the argument is a C string.
        unsafe { syscall(call::OPEN, [path.as_ptr() as usize, READ_ONLY_CLOEXEC]) }.map(Self)
    }

    pub fn number(&self) -> usize {
        self.0
    }

    /// What lies past the end of the file reads as zeros.
    pub fn read_at<T: Plain>(&self, offset: usize) -> Option<T> {
        // SAFETY: any bytes are a `T`, and the kernel writes no more than its size.
        unsafe {
            let mut value: T = core::mem::zeroed();
            syscall(call::PREAD, [self.0, &raw mut value as usize, size_of::<T>(), offset]).map(|_| value)
        }
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        // SAFETY: the descriptor is ours.
        unsafe { syscall(call::CLOSE, [self.0]) };
    }
}

/// Maps private memory at `address`, if nothing is there.
pub fn map_free(address: usize, length: usize) -> bool {
    const MAP_FIXED_NOREPLACE: usize = 0x10_0000;
    let flags = MAP_PRIVATE_ANONYMOUS | MAP_FIXED_NOREPLACE;
    // SAFETY: the flags forbid replacing a mapping.
    unsafe { syscall(call::MMAP, [address, length, READ_WRITE, flags, NO_FILE, 0]) == Some(address) }
}

/// `name` with the working folder before it, if it is the relative name of a file that exists.
pub fn absolute(name: Vec<u8>) -> Vec<u8> {
    if matches!(name.first(), None | Some(b'/' | b'<')) {
        return name;
    }
    let (terminated, mut folder) = ([&name[..], &[0]].concat(), alloc::vec![0; 4096]);
    // SAFETY: the first is a C string, and the second has the length given.
    let length = unsafe {
        syscall(call::ACCESS, [terminated.as_ptr() as usize, 0])
            .and_then(|_| syscall(call::GETCWD, [folder.as_mut_ptr() as usize, folder.len()]))
    };
    length
        .and_then(|length| folder.get(..length.checked_sub(1)?))
        .map(|folder| [folder, b"/", &name].concat())
        .unwrap_or(name)
}

/// How many threads the process has. The folder that lists them has two links more.
pub fn thread_count() -> Option<u64> {
    let mut status = FileStatus::default();
    // SAFETY: the arguments are a C string and a `struct stat`.
    unsafe { syscall(call::STAT, [c"/proc/self/task".as_ptr() as usize, &raw mut status as usize]) }?;
    Some(status.links.saturating_sub(2))
}

/// Whether memory can be writable and executable at once.
pub fn allows_writable_code() -> bool {
    // SAFETY: it maps and unmaps a page that nothing uses.
    unsafe {
        let page = syscall(call::MMAP, [0, 1, ALL_ACCESS, MAP_PRIVATE_ANONYMOUS, NO_FILE, 0]);
        page.and_then(|page| syscall(call::MUNMAP, [page, 1])).is_some()
    }
}

/// The size of a huge page.
pub const HUGE_PAGE: usize = 2 << 20;

/// Fewer faults, and fewer misses in the processor's cache of pages. The system may not grant them.
pub fn ask_for_huge_pages(start: usize, length: usize) {
    const MADV_HUGEPAGE: usize = 14;
    // SAFETY: it changes no contents.
    unsafe { syscall(call::MADVISE, [start, length, MADV_HUGEPAGE]) };
}
