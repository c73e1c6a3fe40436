//! Gives every thread and every forked child counters of its own, through the GS base.

use crate::cpython;
use crate::memory::{self, MEMORY, Memory};
use crate::shared::layout::{block, fault};
use crate::sys::{self, Hidden, call, peek, poke, syscall};
use core::arch::{asm, naked_asm};
use core::ffi::c_int;
use core::sync::atomic::{AtomicU32, Ordering::Relaxed};

const NO_KEY: u32 = u32::MAX;
/// The thread-specific key whose destructor notes a thread's end. It exists once the process counts.
static LEAVING_KEY: AtomicU32 = AtomicU32::new(NO_KEY);
static PTHREAD_CREATE: Hidden = Hidden::new(c"pthread_create");

unsafe extern "C" {
    fn pthread_key_create(key: *mut u32, destructor: extern "C" fn(usize)) -> c_int;
    fn pthread_setspecific(key: u32, value: usize) -> c_int;
}

/// The calling thread's block.
#[derive(Clone, Copy)]
pub struct Block(pub usize);

impl Block {
    pub fn current() -> Option<Self> {
        (LEAVING_KEY.load(Relaxed) != NO_KEY).then(|| {
            let address;
            // SAFETY: once the key exists, GS points at a block: the thread's own or its creator's.
            unsafe {
                asm!("mov {}, gs:[{}]", out(reg) address, const block::ADDRESS, options(nostack, readonly))
            };
            Self(address)
        })
    }

    /// The value at `offset`, which is a constant of the layout or comes from `Memory::reserve`.
    pub fn get<T: Copy>(self, offset: u32) -> T {
        // SAFETY: such offsets are within every block, and blocks stay mapped.
        unsafe { peek(self.0 + offset as usize) }
    }

    /// Stores a value where [`Self::get`] reads it.
    pub fn set<T: Copy>(self, offset: u32, value: T) {
        // SAFETY: as for `get`.
        unsafe { poke(self.0 + offset as usize, value) };
        // The host may read the block at any moment, so stores must stay in order.
        core::sync::atomic::compiler_fence(core::sync::atomic::Ordering::Release);
    }

    /// Makes it the calling thread's.
    fn occupy(self) -> bool {
        const ARCH_SET_GS: usize = 0x1001;
        self.set(block::ADDRESS, [self.0; 2]);
        self.set(block::HELPER, cpython::helper_address());
        self.set(block::CURRENT, block::OUTSIDE);
        self.set(block::BENEATH, block::OUTSIDE);
        self.set(block::THREAD, sys::ask(call::GETTID) as u32);
        // SAFETY: neither libc nor the supported VMs use GS on x86-64.
        unsafe { syscall(call::ARCH_PRCTL, [ARCH_SET_GS, self.0]) }.is_some()
    }
}

/// Gives the first thread the block at `address`, and follows new threads and forks from now on.
pub fn follow(address: usize) -> bool {
    type Handler = extern "C" fn();
    // Looked up, not linked, so that the agent loads harmlessly under a libc that lacks it.
    let Some(register) = sys::symbol(c"__register_atfork") else { return false };
    let mut key = NO_KEY;
    // SAFETY: these are the functions' C signatures.
    let ready = unsafe {
        let register: extern "C" fn(Handler, Handler, Handler, usize) -> c_int = sys::function(register);
        Block(address).occupy()
            && pthread_key_create(&raw mut key, thread_ends) == 0
            && register(before_fork, after_fork_in_parent, after_fork_in_child, 0) == 0
    };
    if ready {
        LEAVING_KEY.store(key, Relaxed);
    }
    ready
}

/// A thread's start routine and its argument.
#[derive(Clone, Copy)]
#[repr(C)]
struct Start(usize, usize);

/// All that allocates is done here, in the creator: a thread's first `malloc` can reserve 64 MB of address space.
///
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
    let Some(address) = Block::current().and_then(|_| memory::with(block_for_new_thread)?) else {
        return create(thread, attributes, routine, argument);
    };
    Block(address).set(block::START, Start(routine, argument));
    let error = create(thread, attributes, start_thread as *const () as usize, address);
    if error != 0 {
        memory::with(|memory| memory.leaving.push((address, 0)));
    }
    error
}

fn block_for_new_thread(memory: &mut Memory) -> Option<usize> {
    let address = vacated(memory).or_else(|| memory.add_block());
    if address.is_none() {
        // The thread shares its creator's counters, and may lose counts.
        memory.fault(fault::NO_ROOM);
    }
    memory.leaving.reserve(memory.blocks.len());
    address
}

/// Jumps to the real routine, so that no frame of the agent's is there when the thread unwinds.
#[unsafe(naked)]
extern "C" fn start_thread(address: usize) {
    naked_asm!("push rax", "call {}", "pop rcx", "mov rdi, rdx", "jmp rax", sym thread_starts)
}

extern "C" fn thread_starts(address: usize) -> Start {
    let block = Block(address);
    let overheard = block.get(block::OVERHEARD);
    block.set(block::OVERHEARD, false);
    block.occupy();
    // SAFETY: the key exists.
    unsafe { pthread_setspecific(LEAVING_KEY.load(Relaxed), address) };
    if overheard {
        crate::api::call(b"arrive");
    }
    block.get(block::START)
}

/// The block of a thread that has ended. Its counts stay, and the next thread adds to them.
fn vacated(memory: &mut Memory) -> Option<usize> {
    // SAFETY: signal 0 only asks whether the thread exists.
    let gone = |thread| unsafe { syscall(call::TGKILL, [memory.process, thread, 0]) }.is_none();
    // Other destructors may run counted code after ours.
    let index = memory.leaving.iter().position(|&(_, thread)| gone(thread))?;
    Some(memory.leaving.swap_remove(index).0)
}

extern "C" fn thread_ends(address: usize) {
    Block(address).set(block::THREAD, 0u32);
    memory::with(|memory| memory.leaving.push((address, sys::ask(call::GETTID))));
}

extern "C" fn before_fork() {
    core::mem::forget(MEMORY.lock());
}

extern "C" fn after_fork_in_parent() {
    // SAFETY: `before_fork` forgot the guard.
    drop(unsafe { MEMORY.recall() });
}

extern "C" fn after_fork_in_child() {
    // SAFETY: `before_fork` forgot the guard.
    let mut memory = unsafe { MEMORY.recall() };
    if let (Some(memory), Some(block)) = (memory.as_mut(), Block::current()) {
        memory.separate(block.0);
        block.occupy();
    }
}
