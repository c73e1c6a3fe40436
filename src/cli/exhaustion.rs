//! Running out of memory or of threads, which Rust and rayon answer with an abort or a panic.

use super::output::BAD_INPUT;
use std::alloc::{GlobalAlloc, Layout, System};
use std::io::Write;
use std::sync::atomic::{AtomicU8, Ordering::Relaxed};
use std::thread;

const OUT_OF_MEMORY: &[u8] =
    b"opcost: out of memory. Raise the limit on memory (`ulimit -v`, or the container's), or give it less to read\n";

/// No more inputs than this are read at once.
const MOST_THREADS: usize = 8;

static STATUS: AtomicU8 = AtomicU8::new(BAD_INPUT);

/// The system's allocator, which ends the process with a message and a failure status when it has no more.
pub struct Allocator;

/// Sets the status with which [`Allocator`] ends the process.
#[cfg(recording)]
pub fn fail_with(status: u8) {
    STATUS.store(status, Relaxed);
}

fn granted(memory: *mut u8) -> *mut u8 {
    if memory.is_null() { give_up() } else { memory }
}

#[cold]
fn give_up() -> ! {
    // Stderr has no buffer, so this allocates nothing.
    let _ = std::io::stderr().write_all(OUT_OF_MEMORY);
    std::process::exit(STATUS.load(Relaxed).into())
}

#[allow(unsafe_code, reason = "an allocator is unsafe to implement")]
// SAFETY: each method passes its arguments, and so its contract, to the same method of `System`. None unwinds.
unsafe impl GlobalAlloc for Allocator {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.alloc(layout) })
    }

    unsafe fn alloc_zeroed(&self, layout: Layout) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.alloc_zeroed(layout) })
    }

    unsafe fn realloc(&self, memory: *mut u8, layout: Layout, size: usize) -> *mut u8 {
        // SAFETY: as above.
        granted(unsafe { System.realloc(memory, layout, size) })
    }

    unsafe fn dealloc(&self, memory: *mut u8, layout: Layout) {
        // SAFETY: as above.
        unsafe { System.dealloc(memory, layout) }
    }
}

/// Gives rayon this thread, and as many more as are of use and can be started.
pub fn start_threads() {
    let count = thread::available_parallelism().map_or(1, usize::from).min(MOST_THREADS);
    let pool =
        rayon::ThreadPoolBuilder::new().num_threads(count).use_current_thread().spawn_handler(|worker| {
            // A worker only takes jobs from others, so none is lost if it never starts.
            let _ = thread::Builder::new().spawn(|| worker.run());
            Ok(())
        });
    std::mem::forget(pool.build());
}
