//! Linux's system calls.

use core::arch::asm;

/// Their numbers.
pub mod call {
    pub const READ: usize = 0;
    pub const OPEN: usize = 2;
    pub const CLOSE: usize = 3;
    pub const STAT: usize = 4;
    pub const MMAP: usize = 9;
    pub const MPROTECT: usize = 10;
    pub const MUNMAP: usize = 11;
    pub const SIGACTION: usize = 13;
    pub const SIGPROCMASK: usize = 14;
    pub const SIGRETURN: usize = 15;
    pub const PREAD: usize = 17;
    pub const ACCESS: usize = 21;
    pub const SCHED_YIELD: usize = 24;
    pub const MREMAP: usize = 25;
    pub const MADVISE: usize = 28;
    pub const SHMAT: usize = 30;
    pub const GETPID: usize = 39;
    pub const SOCKET: usize = 41;
    pub const CONNECT: usize = 42;
    pub const SENDTO: usize = 44;
    pub const RECVMSG: usize = 47;
    pub const SHUTDOWN: usize = 48;
    pub const SETSOCKOPT: usize = 54;
    pub const GETSOCKOPT: usize = 55;
    pub const CLONE: usize = 56;
    pub const FORK: usize = 57;
    pub const VFORK: usize = 58;
    pub const EXIT: usize = 60;
    pub const GETCWD: usize = 79;
    pub const GETEUID: usize = 107;
    pub const SIGALTSTACK: usize = 131;
    pub const ARCH_PRCTL: usize = 158;
    pub const GETTID: usize = 186;
    pub const GETXATTR: usize = 191;
    pub const CLOCK_GETTIME: usize = 228;
    pub const TGKILL: usize = 234;
    pub const TGSIGQUEUEINFO: usize = 297;
    pub const GETRANDOM: usize = 318;
    pub const EXECVEAT: usize = 322;
    pub const PKEY_MPROTECT: usize = 329;
    pub const RSEQ: usize = 334;
    pub const CLONE3: usize = 435;
}

/// What an ELF file for this processor has in `e_machine`.
pub const ELF_MACHINE: u16 = 62;
/// The file name of glibc's loader.
pub const LOADER: &[u8] = b"ld-linux-x86-64.so.2";

/// `struct stat`.
#[derive(Default)]
#[repr(C)]
pub struct FileStatus {
    pub device: u64,
    pub inode: u64,
    pub links: u64,
    pub mode: u32,
    unread: [u32; 29],
}

/// Makes a system call once. An error is its negated number.
///
/// # Safety
/// The arguments must be valid for the call, and its effects must not break Rust's view of memory.
pub unsafe fn raw(number: usize, args: [usize; 6]) -> isize {
    let result;
    // SAFETY: this is Linux's calling convention; the rest is the caller's contract.
    unsafe {
        asm!("syscall", inlateout("rax") number => result, in("rdi") args[0], in("rsi") args[1],
            in("rdx") args[2], in("r10") args[3], in("r8") args[4], in("r9") args[5],
            out("rcx") _, out("r11") _, options(nostack));
    }
    result
}
