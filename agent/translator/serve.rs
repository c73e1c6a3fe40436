//! Serves translated code that cannot go on by itself.

use super::arrival::Arrival;
use super::cache::{Chunk, Exit, ExitKind, Handle};
use super::engine::{self, Engine};
use super::onward::{self, while_running};
use super::state::{Ledger, Stop};
use super::{banking, system_calls, tasks};
use crate::shared::layout::fault;
use crate::sys::{self, peek};
use crate::x86_64::assembler::{Head, Link};
use crate::x86_64::crossing::exit;
use crate::x86_64::local::Local;
use crate::x86_64::tables::Transfer;

/// The length of the instruction that makes a system call.
const SYSTEM_CALL_SIZE: usize = 2;

/// # Safety
/// Only `crossing::enter` calls it.
pub unsafe extern "C" fn serve() {
    // SAFETY: the caller's contract: the thread has a `Local`, which says what it came for.
    unsafe {
        let local = Local::current();
        match local.exit.get() {
            exit::BEGIN => {
                local.vector.set([0; 8]);
                local.unbanked().take();
                let stack = local.stack_pointer();
                onward::go_to(local, peek(stack.replace(stack.get() + 8)));
            }
            exit::CLONED => tasks::after_clone(local),
            miss if miss.wrapping_sub(exit::MISS) < 2 => {
                let transfer = if miss == exit::MISS { Transfer::Jump } else { Transfer::Call };
                let address = local.target.get();
                let code = while_running(|engine| engine.add_landing(transfer, address));
                local.resume.set(code.unwrap_or_else(|stop| onward::depart(local, stop, transfer, address)));
            }
            handle => {
                if let Ok((exit, chunk, rest)) = engine::with(|engine| Ok(engine.cache.exit(Handle(handle))))
                {
                    serve_exit(local, exit, chunk, rest);
                }
            }
        }
    }
}

/// `rest` is the address of what follows the exit.
///
/// # Safety
/// The thread has just taken the exit.
unsafe fn serve_exit(local: &Local, exit: Exit, chunk: Chunk, rest: usize) {
    let place = chunk.0 + usize::from(exit.place);
    let mut state = exit.state;
    // SAFETY: the caller's contract. Native code is called with its argument and a C function of one argument.
    let outcome = unsafe {
        match exit.kind {
            ExitKind::Native => {
                banking::bank(local);
                let [argument, function, _] = local.arguments().map(|register| register.get());
                sys::function::<extern "C" fn(usize)>(function)(argument);
                Ok(place)
            }
            ExitKind::Pause => {
                banking::bank_wait(local, false);
                Ok(place)
            }
            ExitKind::SystemCall if onward::is_running() => {
                let is_counted = state.ledger != Ledger::Nobody;
                system_calls::make(local, exit.address + SYSTEM_CALL_SIZE, place, is_counted)
                    .map(|()| local.resume.get())
            }
            ExitKind::SystemCall => Err(Stop::Aside(0)),
            ExitKind::Unsupported => Err(Stop::Aside(fault::UNKNOWN_INSTRUCTION)),
            ExitKind::UsesGs => Err(Stop::Aside(fault::USES_GS)),
            _ => match while_running(|engine| link(engine, local, exit, chunk, rest)).transpose() {
                Some(outcome) if outcome != Err(Stop::Crowded) => outcome,
                _ => {
                    banking::settle(local, core::mem::take(&mut state));
                    Ok(onward::code_for(local, transfer(exit.kind), exit.address))
                }
            },
        }
    };
    local.resume.set(outcome.unwrap_or_else(|stop| {
        banking::settle(local, state);
        onward::depart(local, stop, transfer(exit.kind), exit.address)
    }));
}

fn transfer(kind: ExitKind) -> Transfer {
    if kind == ExitKind::Call { Transfer::Call } else { Transfer::Jump }
}

/// Translates what the exit leads to, and has its code go there from now on. `None` if that code has been dropped.
///
/// # Safety
/// As for [`serve_exit`].
unsafe fn link(
    engine: &mut Engine,
    local: &Local,
    exit: Exit,
    chunk: Chunk,
    rest: usize,
) -> Result<Option<usize>, Stop> {
    let (unit, place) = (chunk.unit(), chunk.0 + usize::from(exit.place));
    let Some(blocks) = engine.units.get(&unit).map(|unit| &unit.blocks) else { return Ok(None) };
    // SAFETY: the unit is in use, the lock is held, and each kind of exit says what is at its place.
    unsafe {
        let code = match exit.kind {
            ExitKind::Dispatch if engine.gates.contains_key(&local.target.get()) => {
                Head(place).replace(peek(rest));
                return Ok(Some(place));
            }
            ExitKind::Dispatch | ExitKind::Changed => {
                // All that leads to code that changes leads to its first translation.
                let first = blocks.find(exit.address, false).filter(|_| exit.kind == ExitKind::Changed);
                let head = first.map_or(place, |(block, _)| engine.cache.noted(block).0);
                let code = engine.translate(unit, exit.address, exit.state, Arrival::Again)?;
                Head(head).divert(code);
                return Ok(Some(code));
            }
            ExitKind::Call => engine.target(Transfer::Call, exit.address)?,
            _ => engine.translate(unit, exit.address, exit.state, Arrival::Jump)?,
        };
        // A call's target may have moved, and the caller's unit with it.
        if engine.units.contains_key(&unit) {
            Link(place).point_at(code);
        }
        Ok(Some(code))
    }
}
