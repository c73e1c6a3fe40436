//! Sees threads start and end, and the process fork, through libc, unless the translator sees that itself.

use crate::block::Block;
use crate::natively::natively;
use crate::shared::layout::{block, fault};
use crate::sys::{self, Hidden};
use crate::x86_64::code::{Prelude, Routine, after_prelude};
use crate::{memory, threads, translator};
use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, AtomicU32, Ordering::Relaxed};

const NO_KEY: u32 = u32::MAX;
/// The thread-specific key whose destructor notes a thread's end. It exists once threads are followed.
static LEAVING_KEY: AtomicU32 = AtomicU32::new(NO_KEY);
static IS_FORKING: AtomicBool = AtomicBool::new(false);
static PTHREAD_CREATE: Hidden = Hidden::new(c"pthread_create");

unsafe extern "C" {
    fn pthread_key_create(key: *mut u32, destructor: unsafe extern "C" fn(usize)) -> c_int;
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
        LEAVING_KEY.store(key, Relaxed);
    } else {
        memory::with(|memory| memory.fault(fault::NO_ROOM));
    }
}

extern "C" fn before_fork() {
    if !translator::is_running() {
        threads::before_fork();
        IS_FORKING.store(true, Relaxed);
    }
}

/// # Safety
/// libc calls it after a fork.
unsafe extern "C" fn after_fork<const IN_CHILD: bool>() {
    // SAFETY: `before_fork` did its part.
    unsafe {
        match IS_FORKING.swap(false, Relaxed) {
            true if IN_CHILD => threads::after_fork_in_child(),
            true => threads::after_fork_in_parent(),
            false => {}
        }
    }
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
    let Some(new) = (LEAVING_KEY.load(Relaxed) != NO_KEY).then(threads::block_for_new_thread).flatten()
    else {
        return create(thread, attributes, routine, argument);
    };
    new.set(block::START_ROUTINE, routine);
    new.set(block::START_ARGUMENT, argument);
    let error = create(thread, attributes, after_prelude::<ThreadStart> as *const () as usize, new.address());
    if error != 0 {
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
        threads::occupy(own);
        // SAFETY: the key exists.
        unsafe { pthread_setspecific(LEAVING_KEY.load(Relaxed), address) };
        Routine { address: own.get(block::START_ROUTINE), argument: own.get(block::START_ARGUMENT) }
    }
}

/// # Safety
/// `address` is that of the calling thread's block.
unsafe extern "C" fn thread_ends(address: usize) {
    // SAFETY: the caller's contract.
    threads::thread_ends(unsafe { Block::at(address) });
}
