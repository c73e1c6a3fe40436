//! The program's handlers for signals. The kernel has the translator's in their place, and the program cannot tell.

use crate::sys::{call, is_readable, peek, poke};
use crate::x86_64::crossing::{restorer, signal_handler};
use crate::x86_64::system_call::raw;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const TRAP: usize = 5;
const LAST: usize = 64;
const SET_SIZE: usize = 8;

pub const DEFAULT: usize = 0;
pub const IGNORE: usize = 1;

const WITH_INFO: usize = 4;
const WITH_RESTORER: usize = 0x0400_0000;
const ON_STACK: usize = 0x0800_0000;
pub const NO_DEFER: usize = 0x4000_0000;
pub const RESET: usize = 0x8000_0000;
/// The flags that the kernel may have differently.
const ALTERED: usize = WITH_INFO | WITH_RESTORER | ON_STACK | RESET;

/// The kernel's `struct sigaction`.
#[derive(Clone, Copy, Default)]
#[repr(C)]
pub struct Action {
    pub handler: usize,
    pub flags: usize,
    pub restorer: usize,
    pub mask: usize,
}

/// What the program asked for, where the kernel has the stand-in.
static ASKED: [[AtomicUsize; 4]; LAST + 1] = [const { [const { AtomicUsize::new(0) }; 4] }; LAST + 1];

fn stand_in() -> usize {
    signal_handler as *const () as usize
}

pub fn asked(signal: usize) -> Action {
    let [handler, flags, restorer, mask] = ASKED[signal].each_ref().map(|word| word.load(Relaxed));
    Action { handler, flags, restorer, mask }
}

fn in_kernel(signal: usize) -> Action {
    let mut action = Action::default();
    // SAFETY: it only writes the action.
    unsafe { raw(call::SIGACTION, [signal, 0, &raw mut action as usize, SET_SIZE, 0, 0]) };
    action
}

/// # Safety
/// A handler in the action is the program's or the stand-in.
pub unsafe fn give_kernel(signal: usize, action: Action) -> isize {
    // SAFETY: the caller's contract.
    unsafe { raw(call::SIGACTION, [signal, &raw const action as usize, 0, SET_SIZE, 0, 0]) }
}

fn stand_in_for(signal: usize, action: Action) -> isize {
    let Some(words) = ASKED.get(signal) else { return 0 };
    let Action { handler, flags, restorer: theirs, mask } = action;
    words.iter().zip([handler, flags, theirs, mask]).for_each(|(word, value)| word.store(value, Relaxed));
    // Some runtimes run on stacks that have no room for a signal's frame.
    let own_flags = if handler > IGNORE { 0 } else { ON_STACK };
    let flags = (flags | WITH_INFO | WITH_RESTORER | own_flags) & !RESET;
    let restorer = if action.flags & WITH_RESTORER == 0 { restorer as *const () as usize } else { theirs };
    // SAFETY: it is the stand-in.
    unsafe { give_kernel(signal, Action { handler: stand_in(), flags, restorer, mask }) }
}

/// Puts an action of the program's in force.
pub fn install(signal: usize, action: Action) -> isize {
    // Another thread may be being stepped.
    if action.handler > IGNORE || signal == TRAP && in_kernel(TRAP).handler == stand_in() {
        return stand_in_for(signal, action);
    }
    // SAFETY: it has no handler.
    unsafe { give_kernel(signal, action) }
}

/// Stands in for the handlers that there are already.
pub fn take_over() {
    let handled =
        (1..=LAST).map(|signal| (signal, in_kernel(signal))).filter(|(_, action)| action.handler > IGNORE);
    handled.for_each(|(signal, action)| _ = stand_in_for(signal, action));
}

/// Has SIGTRAP come to the translator, which steps with it.
pub fn take_trap() {
    let action = in_kernel(TRAP);
    if action.handler != stand_in() {
        stand_in_for(TRAP, action);
    }
}

/// Gives the kernel the program's own handlers. SIGTRAP stays, for any thread that is being stepped.
pub fn hand_back() {
    for signal in (1..=LAST).filter(|&signal| signal != TRAP && in_kernel(signal).handler == stand_in()) {
        // SAFETY: it is the program's.
        unsafe { give_kernel(signal, asked(signal)) };
    }
}

/// Does what `rt_sigaction` does. A `vfork` child shares this memory and not its parent's handlers, so it keeps its own.
///
/// # Safety
/// The arguments are the program's.
pub unsafe fn change([signal, new, old, size, ..]: [usize; 6], in_vfork_child: bool) -> isize {
    // SAFETY: the kernel checks both pointers before they are used here.
    unsafe {
        if size != SET_SIZE || !(1..=LAST).contains(&signal) || new != 0 && !is_readable(new) {
            return raw(call::SIGACTION, [signal, new, old, size, 0, 0]);
        }
        let mut before = in_kernel(signal);
        if before.handler == stand_in() {
            let asked = asked(signal);
            before =
                Action { flags: before.flags & !ALTERED | asked.flags & ALTERED, mask: before.mask, ..asked };
        }
        let result = match new {
            0 => 0,
            _ if in_vfork_child => give_kernel(signal, peek(new)),
            _ => install(signal, peek(new)),
        };
        if result != 0 || old == 0 {
            return result;
        }
        let result = raw(call::SIGACTION, [signal, 0, old, size, 0, 0]);
        if result == 0 {
            poke(old, before);
        }
        result
    }
}
