//! Finds the process's VM: as the agent is loaded, or as one that the program loaded later starts up.

use crate::sys::{self, Hidden, SymbolScope};
use crate::x86_64::entries::with_caller;
use crate::{cpython, exec, link, pthread, sbcl, stowaway, syscalls, translator};
use core::ffi::{c_char, c_int};
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether the process is in a run, and has shown no VM yet.
static IS_LOOKING: AtomicBool = AtomicBool::new(false);
static SETLOCALE: Hidden = Hidden::new(c"setlocale");

/// # Safety
/// Only the loader calls it, as it initializes libraries.
pub unsafe extern "C" fn on_load() {
    let errno = sys::KeptErrno::new();
    // SAFETY: the caller's contract.
    link::join(unsafe { stowaway::take() });
    exec::prepare();
    exec::look_up_hidden();
    syscalls::look_up_hidden();
    if link::session().is_some() {
        let evaluator = sys::symbol(cpython::EVALUATOR);
        // SAFETY: the interpreter came with the program, and has not started.
        let attached = evaluator.map_or_else(sbcl::attach, |evaluator| unsafe { cpython::attach(evaluator) });
        IS_LOOKING.store(evaluator.is_none() && attached.is_none(), Relaxed);
        follow(attached, errno);
    }
}

fn follow(attached: Option<()>, errno: sys::KeptErrno) {
    if attached.is_some() {
        pthread::follow();
        drop(errno);
        // SAFETY: this is the thread that attached, and it holds no lock.
        unsafe { translator::begin() };
    }
}

with_caller!(setlocale => before_setlocale);

/// CPython asks for the locale before it does anything else. A wrapper for `dlopen` would change where that looks.
///
/// # Safety
/// As for `setlocale`.
unsafe extern "C" fn before_setlocale(
    category: c_int,
    locale: *const c_char,
    _: usize,
    _: usize,
    _: usize,
    _: usize,
    caller: usize,
) -> usize {
    if IS_LOOKING.load(Relaxed) {
        let errno = sys::KeptErrno::new();
        // SAFETY: the caller's code is in use.
        let image = unsafe { sys::image_of(caller) }.filter(|image| image.has_name(cpython::EVALUATOR));
        let evaluator = image.and_then(|image| SymbolScope::keep(image.path)?.symbol(cpython::EVALUATOR));
        let evaluator = evaluator.filter(|_| IS_LOOKING.swap(false, Relaxed));
        // SAFETY: it stays loaded, and would have been here before if it had started.
        follow(evaluator.and_then(|evaluator| unsafe { cpython::attach(evaluator) }), errno);
    }
    // SAFETY: this is its C signature.
    unsafe {
        sys::function::<extern "C" fn(c_int, *const c_char) -> usize>(SETLOCALE.address())(category, locale)
    }
}
