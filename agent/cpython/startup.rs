//! Settings that can only be put in force once the interpreter runs.

use crate::memory;
use crate::shared::cpython::{JitSwitch, Plan};
use crate::shared::layout::fault;
use crate::sys::{self, function, peek, poke};
use core::ffi::c_int;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

static JIT_SETTLED: AtomicBool = AtomicBool::new(false);

pub fn function_starts(plan: &Plan) {
    if let (Some(warmup), Some(running)) = (&plan.startup.warmup, plan.objects.running()) {
        let field = running.code + warmup.field;
        // SAFETY: this version's code objects have the field, and this thread holds the GIL.
        unsafe {
            if peek::<u16>(field) == warmup.stock {
                poke(field, warmup.wanted);
            }
        }
    }
    if let Some(switch) = plan.startup.jit_switch.as_ref().filter(|_| !JIT_SETTLED.load(Relaxed)) {
        turn_jit_on(switch, plan);
    }
}

/// Does what `PYTHON_JIT=1` would have, in a process that did not get it or ignores it (`python -I`).
fn turn_jit_on(switch: &JitSwitch, plan: &Plan) {
    // SAFETY: the host found the functions and the variable by name, and the flag in the code that reads it.
    // This thread holds the GIL.
    unsafe {
        if function::<extern "C" fn() -> c_int>(switch.is_initialized)() == 0 {
            return;
        }
        JIT_SETTLED.store(true, Relaxed);
        if sys::variable(c"PYTHON_JIT").is_some_and(|value| !value.is_empty())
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
            memory::with(|memory| memory.fault(fault::JIT_STAYED_OFF));
        }
    }
}
