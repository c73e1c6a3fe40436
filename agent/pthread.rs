//! Sees threads start and end, and the process fork, through libc, unless the translator sees that itself.
//!
//! Signals are held back wherever the memory's lock is taken here. A VM may stop threads by a signal, and then wait
//! for one that needs the lock.

use crate::block::Block;
use crate::lock::Lock;
use crate::natively::natively;
use crate::shared::layout::{block, fault};
use crate::sys::{self, HeldSignals, Hidden};
use crate::x86_64::code::{Prelude, Routine, after_prelude};
use crate::{memory, threads, translator};
use core::ffi::c_int;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

const NO_KEY: u32 = u32::MAX;
/// The thread-specific key whose destructor notes a thread's end. It exists once threads are followed.
static LEAVING_KEY: AtomicU32 = AtomicU32::new(NO_KEY);
/// Has a value while a fork holds the memory's lock.
static FORKING: Lock<Option<HeldSignals>> = Lock::new(None);
static PTHREAD_CREATE: Hidden = Hidden::new(c"pthread_create");

unsafe extern "C" {
    fn pthread_key_create(key: *mut u32, destructor: unsafe extern "C" fn(usize)) -> c_int;
    fn pthread_getspecific(key: u32) -> usize;
    fn pthread_setspecific(key: u32, value: usize) -> c_int;
}

/// Follows new threads and forks from now on.
pub fn follow() {
    type Handler = unsafe extern "C" fn();
    let mut key = NO_KEY;
    // Looked up, not linked, so that the agent loads harmlessly under a libc that lacks it.
    // SAFETY: these are the functions' C signatures, and libc calls the handlers in the order that they need.
    let is_ready = sys::symbol(c"__register_atfork").is_some_and(|register| unsafe {
        let register: extern "C" fn(Handler, Handler, Handler, usize) -> c_int = sys::function(register);
        register(before_fork, after_fork::<false>, after_fork::<true>, 0) == 0
            && pthread_key_create(&raw mut key, thread_ends) == 0
    });
    if is_ready {
        // SAFETY: the key exists.
        Block::current().map(|own| unsafe { pthread_setspecific(key, own.address()) });
        LEAVING_KEY.store(key, Relaxed);
    } else {
        memory::with(|memory| memory.fault(fault::NO_ROOM));
    }
}

/// Gives the calling thread a block, if it was made in a way that the agent did not see: by libc for itself, by a
/// library that is bound to libc's own functions, or before the VM was found.
pub fn adopt() {
    let key = LEAVING_KEY.load(Relaxed);
    // SAFETY: the key exists.
    if key == NO_KEY || translator::is_prepared() || unsafe { pthread_getspecific(key) } != 0 {
        return;
    }
    let (_held, _errno) = (HeldSignals::new(), sys::KeptErrno::new());
    if let Some(own) = threads::needs_block().then(threads::block_for_new_thread).flatten() {
        move_in(own);
    }
}

fn move_in(own: Block) {
    threads::occupy(own);
    // SAFETY: blocks are handed out only once the key exists.
    unsafe { pthread_setspecific(LEAVING_KEY.load(Relaxed), own.address()) };
}

/// The last things to do before the process exits or becomes another program.
pub extern "C" fn before_exit() {
    adopt();
    natively(threads::before_exit);
}

extern "C" fn before_fork() {
    if !translator::is_running() {
        adopt();
        let held = HeldSignals::new();
        threads::before_fork();
        *FORKING.lock() = Some(held);
    }
}

/// # Safety
/// libc calls it after a fork.
unsafe extern "C" fn after_fork<const IN_CHILD: bool>() {
    // Under the translator another thread may have been here as this one forked.
    let Some(_held) = FORKING.try_lock().and_then(|mut forking| forking.take()) else { return };
    // SAFETY: `before_fork` did its part.
    unsafe { if IN_CHILD { threads::after_fork_in_child() } else { threads::after_fork_in_parent() } }
}

/// # Safety
/// As for the C function.
#[cfg_attr(preloaded, unsafe(no_mangle))]
pub unsafe extern "C" fn pthread_create(
    thread: usize,
    attributes: usize,
    routine: usize,
    argument: usize,
) -> c_int {
    // SAFETY: this is its C signature.
    let create: extern "C" fn(usize, usize, usize, usize) -> c_int =
        unsafe { sys::function(PTHREAD_CREATE.address()) };
    if translator::is_running() {
        natively(|| translator::expect_thread(routine));
        return create(thread, attributes, routine, argument);
    }
    let new = (LEAVING_KEY.load(Relaxed) != NO_KEY).then(|| {
        let _held = HeldSignals::new();
        threads::block_for_new_thread()
    });
    let Some(new) = new.flatten() else {
        return create(thread, attributes, routine, argument);
    };
    new.set(block::START_ROUTINE, routine);
    new.set(block::START_ARGUMENT, argument);
    let error = create(thread, attributes, after_prelude::<ThreadStart> as *const () as usize, new.address());
    if error != 0 {
        let _held = HeldSignals::new();
        threads::give_back(new);
    }
    error
}

/// Its argument is the address of the new thread's block.
struct ThreadStart;

impl Prelude for ThreadStart {
    unsafe extern "C" fn run(address: usize) -> Routine {
        // SAFETY: the caller's contract.
        let own = unsafe { Block::at(address) };
        move_in(own);
        Routine { address: own.get(block::START_ROUTINE), argument: own.get(block::START_ARGUMENT) }
    }
}

/// # Safety
/// `address` is that of the calling thread's block.
unsafe extern "C" fn thread_ends(address: usize) {
    let _held = HeldSignals::new();
    // SAFETY: the caller's contract.
    threads::thread_ends(unsafe { Block::at(address) });
}
