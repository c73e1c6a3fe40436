//! What a process asks the kernel, through libc, at moments that matter to the agent: for the secret of a VM's hashes,
//! for the id of a thread that is about to run its code, and to have GS for itself.

use crate::sys::{self, Hidden, call, wrappers};
use crate::x86_64::segment::ARCH_SET_GS;
use crate::{cpython, pthread};

static SYSCALL: Hidden = Hidden::new(c"syscall");
static GETRANDOM: Hidden = Hidden::new(c"getrandom");
static ARCH_PRCTL: Hidden = Hidden::new(c"arch_prctl");
static GETTID: Hidden = Hidden::new(c"gettid");

/// Allocators call these as they start, when looking for a symbol could call them back. So the wrappers never look.
pub fn look_up_hidden() {
    for function in [&SYSCALL, &GETRANDOM, &ARCH_PRCTL, &GETTID] {
        function.address();
    }
}

/// # Safety
/// The arguments suit the call, and `real` is the function that makes it or else `syscall`.
unsafe fn make(real: &Hidden, number: usize, arguments: [usize; 6]) -> isize {
    let [a, b, c, d, e, f] = arguments;
    match number {
        // SAFETY: the caller's contract.
        call::GETRANDOM if unsafe { cpython::supply_secret(a, b) } => return b as isize,
        call::GETTID => pthread::adopt(),
        call::ARCH_PRCTL if a as u32 as usize == ARCH_SET_GS => cpython::before_gs_is_set(),
        _ => {}
    }
    // SAFETY: the caller's contract. A C function ignores arguments beyond its own.
    unsafe {
        let call = |real| {
            sys::function::<extern "C" fn(usize, usize, usize, usize, usize, usize, usize) -> isize>(real)
        };
        match real.known_address() {
            0 => sys::syscall_as_libc(number, arguments),
            address if core::ptr::eq(real, &SYSCALL) => call(address)(number, a, b, c, d, e, f),
            address => call(address)(a, b, c, d, e, f, 0),
        }
    }
}

wrappers! {
    fn syscall(number: usize, a: usize, b: usize, c: usize, d: usize, e: usize, f: usize) -> isize {
        make(&SYSCALL, number, [a, b, c, d, e, f])
    }
    fn getrandom(buffer: usize, length: usize, flags: u32) -> isize {
        make(&GETRANDOM, call::GETRANDOM, [buffer, length, flags as usize, 0, 0, 0])
    }
    fn arch_prctl(request: u32, address: usize) -> isize {
        make(&ARCH_PRCTL, call::ARCH_PRCTL, [request as usize, address, 0, 0, 0, 0])
    }
    fn gettid() -> isize {
        make(&GETTID, call::GETTID, [0; 6])
    }
}
