//! Delivers signals as the kernel would have, with the program's own registers and addresses.
//!
//! That is possible only between two of the program's instructions. A signal that comes anywhere else is blocked
//! and sent again, and the processor steps the thread on, with SIGTRAP, to where it can be unblocked.

use super::actions::{self, Action, DEFAULT, IGNORE, NO_DEFER, RESET, TRAP};
use super::cache::{Lead, Note, Situation};
use super::engine::ENGINE;
use super::state::State;
use super::{banking, onward};
use crate::shared::layout::fault;
use crate::sys::{self, call, peek, syscall};
use crate::x86_64::crossing::{OPEN_TO_SIGNALS, return_from_signal, signal_handler, then};
use crate::x86_64::decode::{Vector15, decode};
use crate::x86_64::local::{Local, RAX, RCX, RSP, Register};
use crate::x86_64::signal_frame::{Context, Info, PLAIN_FLAGS};
use core::sync::atomic::Ordering::Relaxed;

/// SIGILL, SIGTRAP, SIGBUS, SIGFPE, SIGSEGV and SIGSYS: what an instruction can raise.
const RAISED: [usize; 6] = [4, TRAP, 7, 8, 11, 31];
/// The code of a SIGTRAP that follows a step.
const AFTER_STEP: i32 = 2;
/// Marks a frame in which the translator has kept the current account.
const KEPT: usize = 0x6f70_636f_7374;

/// Where in the program a thread is.
struct Position {
    address: usize,
    state: State,
    situation: Situation,
    /// How far past the start of its note the thread is.
    offset: usize,
}

fn bit(signal: usize) -> u64 {
    1 << (signal - 1)
}

fn locate(code: usize) -> Option<Position> {
    let (Note { mut state, situation, .. }, mut address, start) =
        ENGINE.lock().as_ref()?.cache.note_on(code)?;
    if let Situation::Copied { .. } | Situation::InProbe = situation {
        address += code - start;
        let mut at = start;
        while at < code && matches!(situation, Situation::Copied { counted: true, .. }) {
            // SAFETY: the thread is running this chunk, and more of the cache follows every chunk.
            at += decode(&unsafe { peek(at) }).length;
            state.pending += 1;
        }
    }
    if code == start && matches!(situation, Situation::Copied { lead: Lead::Prepayment, .. }) {
        let is_owed = ENGINE.lock().as_ref()?.glue.keeps_stretch;
        state =
            State { pending: 0, owed: state.owed + if is_owed { state.pending as i8 } else { 0 }, ..state };
    }
    Some(Position { address, state, situation, offset: code - start })
}

/// Takes a signal for the stand-in, and tells it what to do then. All signals are blocked; `mask` is what was.
///
/// # Safety
/// The arguments are the kernel's.
pub unsafe extern "C" fn take(signal: i32, info: &mut Info, context: &mut Context, mask: u64) -> usize {
    let signal = signal as usize;
    let follows_step = signal == TRAP && info.code == AFTER_STEP;
    if !onward::is_running() && !follows_step {
        return pass_on(signal, info, mask);
    }
    // SAFETY: while the translator runs, every thread has one.
    let local = unsafe { Local::current() };
    let is_nested = context.instruction.wrapping_sub(signal_handler as *const () as usize) <= OPEN_TO_SIGNALS;
    let is_outside = !local.inside.get() && !is_nested;
    let position = is_outside.then(|| locate(context.instruction)).flatten();
    let is_between = position.as_ref().is_some_and(|position| match position.situation {
        Situation::Copied { lead, .. } => lead != Lead::Watcher || position.offset > 0,
        situation => matches!(situation, Situation::Repeating { .. }),
    });
    if follows_step && local.stepping.get() {
        context.set_stepping(true);
        if is_between || !onward::is_running() {
            stop_stepping(local, context);
            context.mask &= !local.deferred.swap(0, Relaxed);
        } else if !is_outside {
            // The translator unblocks what was deferred as it leaves.
            stop_stepping(local, context);
        }
    } else if follows_step && is_between {
        // The program steps itself, and would never get past what comes between its instructions.
        onward::step_aside(fault::UNKNOWN_INSTRUCTION);
        return deliver(local, signal, info, context, position, mask);
    } else if follows_step {
        if !onward::is_running() && is_outside && !is_translated(context.instruction) {
            return pass_on(signal, info, mask);
        }
    } else if is_between || is_outside && info.code > 0 && RAISED.contains(&signal) {
        return deliver(local, signal, info, context, position, mask);
    } else if info.code > 0 && RAISED.contains(&signal) {
        // SAFETY: it has no handler. The fault is the translator's own, and recurs.
        unsafe { actions::give_kernel(signal, Action::default()) };
    } else {
        defer(local, signal, info, context);
        if is_outside {
            start_stepping(local, context);
        }
    }
    then::RETURN
}

/// Gives a signal to the program's own handler, untranslated.
fn pass_on(signal: usize, info: &Info, mask: u64) -> usize {
    let handler = handler_for(signal, info);
    sys::swap_signal_mask(mask);
    handler.map_or(then::RETURN, |action| action.handler)
}

fn is_translated(code: usize) -> bool {
    ENGINE.lock().as_ref().is_some_and(|engine| engine.cache.overlaps(&(code..code + 1)))
}

fn send_again(signal: usize, info: &Info) {
    let arguments = [sys::process_id(), sys::thread_id() as usize, signal, &raw const *info as usize];
    // SAFETY: it only reads the information.
    unsafe { syscall(call::TGSIGQUEUEINFO, arguments) };
}

fn defer(local: &Local, signal: usize, info: &Info, context: &mut Context) {
    if signal == TRAP && !local.inside.get() {
        return local.trap_was_sent.set(true);
    }
    send_again(signal, info);
    context.mask |= bit(signal);
    local.deferred.fetch_or(bit(signal), Relaxed);
}

fn start_stepping(local: &Local, context: &mut Context) {
    if !local.stepping.replace(true) {
        actions::take_trap();
        local.trap_was_blocked.set(context.mask & !local.deferred.load(Relaxed) & bit(TRAP) != 0);
        context.mask &= !bit(TRAP);
    }
    context.set_stepping(true);
}

fn stop_stepping(local: &Local, context: &mut Context) {
    if local.stepping.take() {
        context.set_stepping(false);
        context.mask |= if local.trap_was_blocked.get() { bit(TRAP) } else { 0 };
    }
    if local.trap_was_sent.take() {
        // SAFETY: it touches no memory.
        unsafe { syscall(call::TGKILL, [sys::process_id(), sys::thread_id() as usize, TRAP]) };
    }
}

/// The program's action, if that has a handler. Otherwise does what the kernel would have.
fn handler_for(signal: usize, info: &Info) -> Option<Action> {
    let action = actions::asked(signal);
    if action.handler == DEFAULT || action.handler == IGNORE && info.code > 0 {
        // SAFETY: it has no handler.
        unsafe { actions::give_kernel(signal, Action::default()) };
        send_again(signal, info);
    } else if action.flags & RESET != 0 {
        actions::install(signal, Action { handler: DEFAULT, ..action });
    }
    (action.handler > IGNORE).then_some(action)
}

fn deliver(
    local: &Local,
    signal: usize,
    info: &mut Info,
    context: &mut Context,
    position: Option<Position>,
    mask: u64,
) -> usize {
    stop_stepping(local, context);
    let deferred = local.deferred.swap(0, Relaxed);
    context.mask &= !deferred;
    let Some(action) = handler_for(signal, info) else { return then::RETURN };

    let code = context.instruction;
    let vector = context.swap_vector(local.vector.get());
    local.xmm.iter().for_each(|register| _ = register.take());
    local.unbanked().set(vector.into());
    if let Some(position) = position {
        restore(local, context, &position, vector);
        banking::settle(local, position.state);
    }
    banking::bank(local);
    if info.code > 0 && RAISED.contains(&signal) && info.address == code {
        info.address = context.instruction;
    }
    (context.unused[0], context.unused[1]) = (KEPT, local.account.get());

    (0..16).for_each(|number| local.register(Register(number)).set(*context.register(Register(number))));
    let arguments = [signal, &raw mut *info as usize, &raw mut *context as usize];
    local.arguments().into_iter().zip(arguments).for_each(|(register, value)| register.set(value));
    local.register(RAX).set(0);
    local.flags.set(PLAIN_FLAGS);
    let itself = if action.flags & NO_DEFER == 0 { bit(signal) } else { 0 };
    local.deferred.store(!(mask & !deferred | action.mask as u64 | itself), Relaxed);
    onward::go_to(local, action.handler);
    then::LEAVE
}

/// Undoes, in the frame, what translated code had done ahead of the program's instruction. `vector` is what
/// vector register 15 held.
fn restore(local: &Local, context: &mut Context, position: &Position, vector: [u64; 8]) {
    let code = core::mem::replace(&mut context.instruction, position.address);
    match position.situation {
        Situation::Copied { .. } | Situation::InProbe => {
            // A system call leaves the address after it there, and goes back two bytes to be restarted.
            let rcx = context.register(RCX);
            if let past @ (0 | 2) = rcx.wrapping_sub(code) {
                *rcx = position.address + past;
            }
        }
        Situation::Repeating { shift } => {
            banking::count(
                local,
                position.state.ledger,
                ((context.repeats_left() >> shift) as i64).wrapping_neg(),
            );
        }
        Situation::LookingUp => *context.register(RCX) = local.borrowed[0].get(),
        Situation::Calling { looks_up } => {
            *context.register(RSP) += if position.offset > 0 { 8 } else { 0 };
            if looks_up {
                *context.register(RCX) = local.borrowed[0].get();
            }
        }
        Situation::Borrowing { vector: lent, register } => {
            register.into_iter().for_each(|register| *context.register(register) = local.spare.get());
            if lent != Vector15::Untouched {
                local.unbanked().set(local.parked.get());
            }
            if lent == Vector15::Whole {
                context.swap_vector(vector);
            }
        }
    }
}

/// Does what `rt_sigreturn` does, into the translation of wherever the frame says now.
///
/// # Safety
/// The program is making that call.
pub unsafe fn finish(local: &Local) -> ! {
    sys::swap_signal_mask(!0);
    local.deferred.store(0, Relaxed);
    // SAFETY: the call takes the context at the top of the stack.
    let context = unsafe { &mut *(local.stack_pointer().get() as *mut Context) };
    if core::mem::take(&mut context.unused[0]) == KEPT {
        local.account.set(context.unused[1]);
    }
    local.vector.set(context.swap_vector([0; 8]));
    if !is_translated(context.instruction) {
        onward::go_to(local, context.instruction);
        context.instruction = local.resume.get();
    }
    local.inside.set(false);
    // SAFETY: as above.
    unsafe { return_from_signal(local.stack_pointer().get()) }
}
