//! Takes the probes out of a running interpreter, so that the program may give GS a meaning of its own.

use super::in_force::PLAN;
use crate::block::Block;
use crate::lock::Lock;
use crate::shared::cpython::Pages;
use crate::shared::layout::{PAGE, fault};
use crate::sys::{self, call, peek, poke, syscall};
use crate::x86_64::code::bypass_probes;
use crate::{memory, translator};
use alloc::collections::BTreeMap;
use core::ops::Range;

struct Trace {
    end: usize,
    /// They name a counter of this trace's alone.
    first_bytes: [u8; 16],
}

/// By start. Freed ones stay until another takes their place. Taken only with the memory's lock.
static TRACES: Lock<BTreeMap<usize, Trace>> = Lock::new(BTreeMap::new());

/// Runs `change` while the pages are writable, if they can be made so.
///
/// # Safety
/// They are mapped, with the protection that they say.
pub unsafe fn while_writable(all: &[Pages], change: impl FnOnce()) -> Option<()> {
    // SAFETY: the caller's contract.
    let protect = |pages: &Pages, more| unsafe {
        syscall(call::MPROTECT, [pages.start, pages.length, pages.protection | more])
    };
    let changed = all.iter().all(|pages| protect(pages, sys::READ_WRITE).is_some()).then(change);
    all.iter().for_each(|pages| _ = protect(pages, 0));
    changed
}

/// Notes where a trace has probes.
///
/// # Safety
/// It has just been written.
pub unsafe fn remember_trace(memory: Range<usize>) {
    // SAFETY: the caller's contract.
    let trace = Trace { end: memory.end, first_bytes: unsafe { peek(memory.start) } };
    memory::with(|_| TRACES.lock().insert(memory.start, trace));
}

/// Nothing in the process is counted after this.
pub fn withdraw() {
    let Some(plan) = PLAN.get().filter(|_| Block::abandon_all()) else { return };
    let dispatches = plan.patches.iter().take(plan.dispatches);
    // SAFETY: each word is one that was patched, and either of its values leads to the handler.
    unsafe {
        while_writable(&plan.sealed, || dispatches.for_each(|patch| poke(patch.address, patch.expected)))
    };

    let traces = memory::with(|_| core::mem::take(&mut *TRACES.lock())).unwrap_or_default();
    for code in translator::sealed_generated_code() {
        for (&start, trace) in traces.range(code.clone()).filter(|(_, trace)| trace.end <= code.end) {
            let page = start & !(PAGE - 1);
            let pages = Pages { start: page, length: trace.end - page, protection: sys::READ_EXECUTE };
            // SAFETY: the kernel has just listed the memory, and its first bytes show that the trace is still there.
            unsafe {
                if peek::<[u8; 16]>(start) == trace.first_bytes {
                    while_writable(&[pages], || bypass_probes(start..trace.end));
                }
            }
        }
    }
}

/// The program is about to have libc set its GS base.
pub fn before_gs_is_set() {
    // The translator sees the system call itself.
    if PLAN.get().is_some() && !translator::is_running() {
        memory::with(|memory| memory.fault(fault::USES_GS));
        withdraw();
    }
}
