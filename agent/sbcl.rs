//! Gets opcost's Lisp into an SBCL process before the program's own.
//!
//! The command line is left alone, since a saved core may parse it in any way. Instead, once the runtime has loaded
//! its core and before Lisp starts, a function goes on the front of `*INIT-HOOKS*`. It evaluates the host's plan,
//! which is one Lisp form. The function and its data lie outside the Lisp heap, where the collector ignores them.

use crate::block::Block;
use crate::lock::Lock;
use crate::memory;
use crate::shared::layout::{GAP_RECORD, block};
use crate::shared::messages::vm;
use crate::shared::sbcl::TWIN;
use crate::sys::{self, Hidden, peek, poke};
use crate::threads::{self, VmHooks};
use crate::x86_64::{code, segment};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::ffi::{CStr, c_char, c_int};

// The low four bits of a Lisp pointer.
const TAG: usize = 15;
const LIST: usize = 7;
const FUNCTION: usize = 11;
const OTHER: usize = 15;

// Byte offsets in objects.
const SYMBOL_VALUE: usize = 16;
const SYMBOL_FUNCTION: usize = 24;
const SYMBOL_SIZE: usize = 48;
const FDEFN_FUNCTION: usize = 16;

const UNKNOWN_CORE: &str = "SBCL ran uncounted, because its internals are not those that opcost knows; \
                            use a version from 2.2.9 to 2.6.5, built with immobile space as is usual";

/// The plan, until the core is loaded.
static FORM: Lock<Option<Vec<u8>>> = Lock::new(None);
static HOOKS: VmHooks = VmHooks {
    // A thread that compiles must find its block too.
    occupied: |own| own.set(block::ADDRESS + TWIN, own.address()),
    before_exit: |_, _| {},
};
static TZSET: Hidden = Hidden::new(c"tzset");

/// If the process is an SBCL, asks the host for a plan and puts it in force.
pub fn attach() -> Option<()> {
    sys::symbol(c"lisp_startup_options")?;
    // SAFETY: SBCL's `build_id` is an array that holds a C string.
    let build = unsafe { sys::text(sys::symbol(c"build_id")? as *const c_char) }?;
    *FORM.lock() = Some(threads::attach(vm::SBCL, build.to_vec(), &HOOKS)?);
    Some(())
}

/// The runtime calls this just after it has loaded its core.
#[cfg_attr(preloaded, unsafe(no_mangle))]
pub extern "C" fn tzset() {
    let form = FORM.try_lock().and_then(|mut form| form.take());
    if form.is_some_and(|form| add_init_hook(&form).is_none()) {
        memory::with(|memory| memory.log(GAP_RECORD, UNKNOWN_CORE.as_bytes()));
    }
    // SAFETY: this is its C signature.
    unsafe { sys::function::<extern "C" fn()>(TZSET.address())() }
}

/// Changes nothing unless all that it reads has the tag that it expects.
fn add_init_hook(form: &[u8]) -> Option<()> {
    let untag = |object: usize, tag| (object & TAG == tag).then(|| object - tag);
    // SAFETY: Lisp has not started, so nothing moves. Each read is within a symbol that the runtime found, or
    // within an object whose tag was checked. `symbol_name` has this signature.
    unsafe {
        let hooks = find_symbol(c"*INIT-HOOKS*", |_| true)?;
        let old_hooks = untag(peek(hooks + SYMBOL_VALUE), LIST)? + LIST;
        let eval = find_symbol(c"EVAL", |symbol| peek::<usize>(symbol + SYMBOL_VALUE) == symbol + OTHER)?;
        // It does what `--eval` options ask, given a list of (:EVAL . string).
        let process_options = find_symbol(c"PROCESS-EVAL/LOAD-OPTIONS", |_| true)?;
        let slot = peek(process_options + SYMBOL_FUNCTION);
        let function = untag(slot, OTHER).map_or(slot, |fdefn| peek(fdefn + FDEFN_FUNCTION));
        untag(function, FUNCTION)?;

        let symbol_name: extern "C" fn(usize) -> usize = sys::function(sys::symbol(c"symbol_name")?);
        let string = base_string(peek(symbol_name(eval)), form);
        let options = cons(cons(eval + OTHER, string), end_of(old_hooks));
        let hook = allocate(&[0, code::lisp_closure::<FUNCTION> as *const () as usize, function, options])
            + FUNCTION;
        poke(hooks + SYMBOL_VALUE, cons(hook, old_hooks));
    }
    Some(())
}

/// NIL, which ends `list` and is its own CDR.
///
/// # Safety
/// `list` is a proper list that does not move.
unsafe fn end_of(mut list: usize) -> usize {
    loop {
        // SAFETY: the caller's contract.
        let rest: usize = unsafe { peek(list - LIST + 8) };
        if rest == list {
            return list;
        }
        list = rest;
    }
}

/// The address of a symbol of SBCL's own, from the space where the core keeps them.
///
/// # Safety
/// The core is loaded and Lisp has not started.
unsafe fn find_symbol(name: &CStr, wanted: impl Fn(usize) -> bool) -> Option<usize> {
    // SAFETY: these are the function's signature and the variables' type; the rest is the caller's contract.
    let (search, mut start, end): (extern "C" fn(*const c_char, usize, usize, c_int) -> usize, usize, usize) = unsafe {
        (
            sys::function(sys::symbol(c"search_for_symbol")?),
            peek(sys::symbol(c"FIXEDOBJ_SPACE_START")?),
            peek(sys::symbol(c"fixedobj_free_pointer")?),
        )
    };
    loop {
        match search(name.as_ptr(), start, end, 0) {
            0 => return None,
            symbol if wanted(symbol) => return Some(symbol),
            symbol => start = symbol + SYMBOL_SIZE,
        }
    }
}

/// The address of a lasting copy of `words`, aligned as Lisp objects are.
fn allocate(words: &[usize]) -> usize {
    let pairs: Box<[u128]> =
        words.chunks(2).map(|pair| pair.iter().rfold(0, |high, &low| high << 64 | low as u128)).collect();
    Box::leak(pairs).as_ptr() as usize
}

fn cons(car: usize, cdr: usize) -> usize {
    allocate(&[car, cdr]) + LIST
}

/// `text`, which is ASCII, as a Lisp string with the given header word.
fn base_string(header: usize, text: &[u8]) -> usize {
    let word = |bytes: &[u8]| bytes.iter().rfold(0, |high, &low| high << 8 | usize::from(low));
    let words: Vec<usize> =
        [header, text.len() << 1].into_iter().chain(text.chunks(8).map(word)).chain([0]).collect();
    allocate(&words) + OTHER
}

/// Adds `amount` to the calling thread's counter at GS offset `counter`.
///
/// # Safety
/// `counter` came from `opcost_counters`.
#[cfg_attr(preloaded, unsafe(no_mangle))]
pub unsafe extern "C" fn opcost_sbcl_add(counter: u32, amount: i64) {
    // SAFETY: the caller's contract.
    unsafe { segment::add(counter, amount) }
}

/// While `compiling` is not 0, the calling thread counts in the word after each counter.
///
/// # Safety
/// The process is an SBCL.
#[cfg_attr(preloaded, unsafe(no_mangle))]
pub unsafe extern "C" fn opcost_sbcl_compiling(compiling: c_int) {
    if let Some(own) = Block::current() {
        own.set(block::CURRENT, block::OUTSIDE);
        // SAFETY: the layout of a block allows for this shift, and Lisp reserves its counters in pairs.
        unsafe { segment::set_base(own.address() + if compiling == 0 { 0 } else { TWIN as usize }) };
    }
}
