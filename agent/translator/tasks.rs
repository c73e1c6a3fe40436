//! New threads and processes, seen at the system call, so that it does not matter who makes them.

use super::engine::{self, ENGINE};
use super::state::Stop;
use super::{banking, onward};
use crate::block::Block;
use crate::shared::layout::fault;
use crate::sys::{self, call, peek};
use crate::threads;
use crate::x86_64::local::{Cloning, Local, RAX, RCX, Unbanked};
use crate::x86_64::{crossing, system_call};
use core::sync::atomic::Ordering::Relaxed;

/// The translator's stack for one thread, with the thread's `Local` at its top.
const STACK: usize = 128 << 10;
const SHARES_MEMORY: usize = 0x100;
const PARENT_WAITS: usize = 0x4000;

/// Makes a fresh `Local` below a block that no running thread has.
pub fn equip(block: Block) -> Result<&'static Local, Stop> {
    engine::with(|engine| {
        let address = block.address();
        if !engine.equipped.contains(&address) && !sys::map_free(address - STACK, STACK) {
            return Err(Stop::Aside(fault::NO_ROOM));
        }
        engine.equipped.insert(address);
        // SAFETY: the memory below the block is the translator's, and no thread is using it.
        Ok(unsafe { Local::create(address) })
    })
}

/// Whether the thread is a `vfork` child, which borrows its parent's memory and `Local`.
pub fn in_vfork_child(local: &Local) -> bool {
    local.cloning_depth.get() > 0
}

/// Gets ready for `clone`, `clone3`, `fork` or `vfork`, and has the thread make the call as it leaves.
pub fn before_clone(local: &Local, resume: usize) -> Result<(), Stop> {
    let flags = match local.system_call() {
        (call::CLONE, [flags, ..]) => flags,
        // SAFETY: the arguments are readable, and start with the flags.
        (call::CLONE3, [arguments, ..]) if sys::is_readable(arguments) => unsafe { peek(arguments) },
        (call::FORK, _) => 0,
        _ => SHARES_MEMORY | PARENT_WAITS,
    };
    let depth = local.cloning_depth.get();
    let record = local.clonings.get(depth).ok_or(Stop::Aside(fault::UNKNOWN_INSTRUCTION))?;
    let child = if flags & (SHARES_MEMORY | PARENT_WAITS) == SHARES_MEMORY {
        Some(equip(threads::block_for_new_thread().ok_or(Stop::Aside(fault::NO_ROOM))?)?)
    } else {
        None
    };
    let open_signals = !sys::swap_signal_mask(!0) | local.deferred.swap(0, Relaxed);
    let cloning = Cloning { flags, resume, open_signals, block: child.map_or(0, Local::block) };
    record.set(cloning);
    local.cloning_depth.set(depth + 1);
    if let Some(child) = child {
        let own_account = Some(local.next_thread_account.take()).filter(|&account| account != 0);
        child.account.set(own_account.unwrap_or(banking::accounts().foreign_threads) as usize);
        child.vector.set(local.vector.get());
        child.clonings[0].set(cloning);
        child.cloning_depth.set(1);
        child.is_new.set(true);
    }
    if flags & SHARES_MEMORY == 0 {
        core::mem::forget(ENGINE.lock());
        threads::before_fork();
    }
    local.unbanked().set(Unbanked { own: cloning.block as i64, called: 0 });
    local.resume.set(crossing::clone as *const () as usize);
    Ok(())
}

/// # Safety
/// The thread, or its parent, has just made the call that [`before_clone`] got ready for.
pub unsafe fn after_clone(local: &Local) {
    let depth = local.cloning_depth.get() - 1;
    let Cloning { flags, resume, open_signals, block } = local.clonings[depth].get();
    let result = local.register(RAX).get() as isize;
    let is_borrowing = result == 0 && flags & SHARES_MEMORY != 0 && block == 0;
    local.cloning_depth.set(if result != 0 {
        depth
    } else if is_borrowing {
        depth + 1
    } else {
        0
    });
    local.unbanked().take();
    // SAFETY: `before_clone` took the two locks for a fork, and got the block for a thread.
    unsafe {
        match (flags & SHARES_MEMORY != 0, result) {
            (false, 0) => threads::after_fork_in_child(),
            (false, _) => threads::after_fork_in_parent(),
            (true, 0) if block != 0 => _ = threads::occupy(Block::at(block)),
            (true, ..0) if block != 0 => threads::give_back(Block::at(block)),
            (true, _) => {}
        }
        if flags & SHARES_MEMORY == 0 {
            drop(ENGINE.recall());
        }
    }
    local.register(RCX).set(resume);
    local.deferred.store(open_signals, Relaxed);
    onward::go_to(local, resume);
}

/// Ends the calling thread.
pub fn exit(local: &Local, status: usize) -> isize {
    sys::swap_signal_mask(!0);
    if !in_vfork_child(local) {
        threads::thread_ends(banking::block(local));
    }
    // SAFETY: the program asked for it.
    unsafe { system_call::raw(call::EXIT, [status, 0, 0, 0, 0, 0]) }
}
