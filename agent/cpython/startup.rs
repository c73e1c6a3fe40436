//! Settings that can only be put in force once the interpreter runs.

use super::objects::Running;
use crate::memory;
use crate::shared::cpython::{JitSwitch, Plan, vm_fault};
use crate::sys::{self, function, peek, poke};
use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

static JIT_SETTLED: AtomicBool = AtomicBool::new(false);

/// # Safety
/// The calling thread is in the evaluation loop.
pub unsafe fn function_starts(plan: &Plan, running: Option<Running>) {
    if let (Some(warmup), Some(running)) = (&plan.startup.warmup, running) {
        let field = running.code() + warmup.field;
        // SAFETY: this version's code objects have the field, and this thread holds the GIL.
        unsafe {
            if peek::<u16>(field) == warmup.stock {
                poke(field, warmup.wanted);
            }
        }
    }
    if let Some(switch) = plan.startup.jit_switch.as_ref().filter(|_| !JIT_SETTLED.load(Relaxed)) {
        // SAFETY: the caller's contract.
        unsafe { turn_jit_on(switch, plan) };
    }
}

/// Does what `PYTHON_JIT=1` would have, in a process that did not get it or ignores it (`python -I`).
///
/// # Safety
/// The calling thread is in the evaluation loop.
unsafe fn turn_jit_on(switch: &JitSwitch, plan: &Plan) {
    // SAFETY: the host found the functions and the variable by name, and the flag in the code that reads it.
    // This thread holds the GIL.
    unsafe {
        if function::<extern "C" fn() -> c_int>(switch.is_initialized)() == 0 {
            return;
        }
        JIT_SETTLED.store(true, Relaxed);
        let _errno = sys::KeptErrno::new();
        if sys::variable(b"PYTHON_JIT").is_some_and(|value| !value.is_empty())
            && peek::<c_int>(switch.ignores_environment) == 0
        {
            return;
        }
        if switch.flag != 0 {
            poke(peek::<usize>(plan.objects.thread_state() + switch.interpreter) + switch.flag, true);
        } else if switch.new_optimizer != 0 && switch.set_optimizer != 0 {
            let optimizer = function::<extern "C" fn() -> usize>(switch.new_optimizer)();
            function::<extern "C" fn(usize) -> c_int>(switch.set_optimizer)(optimizer);
        } else {
            memory::with(|memory| memory.fault(vm_fault::JIT_STAYED_OFF));
        }
    }
}
