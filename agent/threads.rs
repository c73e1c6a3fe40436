//! Gives every thread and every forked child counters of its own. None of this calls libc; whoever sees threads
//! start and end, and the process fork, calls in here.

use crate::block::Block;
use crate::calls;
use crate::lock::{Fixed, Lock};
use crate::memory::{self, MEMORY, Memory};
use crate::shared::layout::{block, fault};
use crate::sys;
use alloc::vec::Vec;

/// What a VM does at points in a thread's life.
pub struct VmHooks {
    /// The calling thread is about to have this block.
    pub occupied: fn(Block),
    /// The process is about to exit or become another program, on the thread that has this block.
    pub before_exit: fn(&mut Memory, Block),
}

/// A block whose thread is ending or has ended. Its counts stay, and the next thread adds to them.
struct Vacancy {
    block: Block,
    /// The thread, which may still run counted code, or 0.
    thread: u32,
}

static HOOKS: Fixed<&VmHooks> = Fixed::new();
/// Taken only with the memory's lock, which therefore covers it across a `fork`.
static VACANCIES: Lock<Vec<Vacancy>> = Lock::new(Vec::new());

/// Asks the host how to count `vm`. If it has a plan, gives this thread the first block and returns the plan.
pub fn attach(vm: u8, greeting: Vec<u8>, hooks: &'static VmHooks) -> Option<Vec<u8>> {
    let (mut memory, plan) = Memory::request(vm, greeting)?;
    HOOKS.set(hooks);
    if !occupy(*memory.blocks.first()?) {
        memory.fault(fault::NO_SEGMENT);
        return None;
    }
    *MEMORY.lock() = Some(memory);
    Some(plan)
}

/// A block for a thread that is about to be created. Without one it shares its creator's, and may lose counts.
pub fn block_for_new_thread() -> Option<Block> {
    let vacated = memory::with(|memory| {
        let mut vacancies = VACANCIES.lock();
        let index =
            vacancies.iter().position(|vacancy| !sys::thread_exists(memory.process, vacancy.thread))?;
        Some(vacancies.swap_remove(index).block)
    })?;
    vacated.inspect(|&block| calls::hand_over(block)).or_else(|| {
        memory::with(|memory| {
            let block = memory.add_block();
            if block.is_none() {
                memory.fault(fault::NO_ROOM);
            }
            block
        })?
    })
}

/// Gives back a block whose thread could not be created.
pub fn give_back(block: Block) {
    memory::with(|_| VACANCIES.lock().push(Vacancy { block, thread: 0 }));
}

/// Makes a block the calling thread's. Takes no lock.
pub fn occupy(own: Block) -> bool {
    own.set(block::RUNNING, u64::from(block::OUTSIDE));
    own.set(block::THREAD, sys::thread_id());
    if let Some(hooks) = HOOKS.get() {
        (hooks.occupied)(own);
    }
    own.make_current()
}

/// Notes that the calling thread is ending. Its block is not reused until it is gone.
pub fn thread_ends(own: Block) {
    own.set(block::THREAD, 0u32);
    memory::with(|_| VACANCIES.lock().push(Vacancy { block: own, thread: sys::thread_id() }));
}

/// Takes the memory's lock, which [`after_fork_in_parent`] and [`after_fork_in_child`] let go.
pub extern "C" fn before_fork() {
    let bequest = calls::announce_fork();
    let mut memory = MEMORY.lock();
    if let Some(memory) = memory.as_mut() {
        memory.bequest = bequest;
    }
    core::mem::forget(memory);
}

/// Follows a fork, or one that failed.
///
/// # Safety
/// It follows this thread's [`before_fork`], once.
pub unsafe extern "C" fn after_fork_in_parent() {
    // SAFETY: `before_fork` forgot the guard.
    drop(unsafe { MEMORY.recall() });
}

/// Gives the child memory of its own. Its block stays where it is, and is all zeros but for what [`occupy`] sets.
///
/// # Safety
/// It is the first that a child does, after its parent's [`before_fork`].
pub unsafe extern "C" fn after_fork_in_child() {
    // SAFETY: `before_fork` forgot the guard.
    let mut memory = unsafe { MEMORY.recall() };
    if let (Some(memory), Some(own)) = (memory.as_mut(), Block::current()) {
        VACANCIES.lock().clear();
        // SAFETY: a child has one thread, and a VM that keeps blocks checks which process they belong to.
        unsafe { memory.separate(own) };
        occupy(own);
    }
}

/// Whether the calling thread, which has no block, should get one. Not if it has left its own, or is a `vfork` child.
pub fn needs_block() -> bool {
    let (process, thread) = (sys::process_id(), sys::thread_id());
    let has_left = || VACANCIES.lock().iter().any(|vacancy| vacancy.thread == thread);
    memory::with(|memory| memory.process == process && !has_left()) == Some(true)
}

/// The last things to do before the process exits or becomes another program. The caller runs natively.
pub fn before_exit() {
    // A signal handler may get here while its own thread holds the lock.
    if let Some(mut memory) = MEMORY.try_lock()
        && let Some(memory) = memory.as_mut().filter(|memory| memory.process == sys::process_id())
    {
        HOOKS
            .get()
            .zip(Block::current())
            .into_iter()
            .for_each(|(hooks, own)| (hooks.before_exit)(memory, own));
        memory.note_cpu_time();
    }
}
