//! Holds one running thread still for a moment, as a debugger would. It gets no signal, and its parent no notice.

#![allow(unsafe_code, reason = "`ptrace` has no safe wrapper")]

use std::time::{Duration, Instant};

/// A thread stops when it next gets a core, unless it is stuck in the kernel, where it counts nothing either.
const PATIENCE: Duration = Duration::from_secs(1);
const POLL: Duration = Duration::from_micros(20);

/// Runs `work` while `thread` is stopped. If the system forbids that, `work` runs all the same.
pub fn while_paused<T: Send>(thread: u32, work: impl FnOnce() -> T + Send) -> T {
    // The kernel lets go when the tracer ends, whatever state the thread is in, and passes on any signal or exit
    // status that came meanwhile. So the tracer is a thread of its own, and it collects no status.
    let tracer = || {
        if request(libc::PTRACE_SEIZE, thread) && request(libc::PTRACE_INTERRUPT, thread) {
            let asked = Instant::now();
            while is_running(thread) && asked.elapsed() < PATIENCE {
                std::thread::sleep(POLL);
            }
        }
        work()
    };
    std::thread::scope(|scope| scope.spawn(tracer).join())
        .unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

fn request(kind: impl Into<i64>, thread: u32) -> bool {
    // SAFETY: with no options, neither of the two requests touches memory.
    unsafe { libc::syscall(libc::SYS_ptrace, kind.into(), i64::from(thread), 0i64, 0i64) == 0 }
}

fn is_running(thread: u32) -> bool {
    let options = libc::WSTOPPED | libc::WEXITED | libc::WNOHANG | libc::WNOWAIT | libc::__WALL;
    // SAFETY: all zeros is a valid `siginfo_t`, in which `waitid` sets the process's id or leaves 0.
    unsafe {
        let mut change: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(libc::P_PID, thread, &raw mut change, options) == 0 && change.si_pid() == 0
    }
}
