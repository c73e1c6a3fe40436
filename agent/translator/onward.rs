//! Where a thread goes when the translator is done with it: into translated code, or out of it for good.

use super::engine::{self, ENGINE};
use super::state::Stop;
use super::{actions, banking};
use crate::lock::Fixed;
use crate::memory;
use crate::x86_64::local::Local;
use crate::x86_64::tables::Transfer;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

pub struct Departures {
    /// Code that jumps to the thread's `departure`, where it will fault. By [`Transfer`].
    pub to_fault: [usize; 2],
    /// The same, with all of the program's registers.
    pub for_good: [usize; 2],
    /// Takes every probe, and every pointer to translated code, out of the VM.
    pub release_vm: fn(),
}

pub static DEPARTURES: Fixed<Departures> = Fixed::new();
pub static RUNNING: AtomicBool = AtomicBool::new(false);

/// Whether the process is being translated.
pub fn is_running() -> bool {
    RUNNING.load(Relaxed)
}

/// Has every thread leave translated code at its next chance. `cause` is one of `layout::fault`.
pub fn step_aside(cause: u64) {
    let engine = ENGINE.lock();
    if RUNNING.swap(false, Relaxed) {
        memory::with(|memory| memory.fault(cause));
        DEPARTURES.get().into_iter().for_each(|departures| (departures.release_vm)());
        actions::hand_back();
        engine.iter().for_each(|engine| engine.targets.withdraw_all());
    }
}

/// Code that takes the thread to the program's own `address`. All must be settled.
pub fn depart(local: &Local, stop: Stop, transfer: Transfer, address: usize) -> usize {
    banking::bank(local);
    let original = ENGINE.lock().as_ref().and_then(|engine| engine.gates.get(&address).copied());
    local.departure.set(original.unwrap_or(address));
    if let Stop::Aside(cause) = stop {
        step_aside(cause);
    }
    let routines = DEPARTURES.get().map(|all| if is_running() { all.to_fault } else { all.for_good });
    routines.unwrap_or_default()[transfer as usize]
}

/// Runs `work` on the engine, unless the translator has stepped aside.
pub fn while_running<T>(work: impl FnOnce(&mut engine::Engine) -> Result<T, Stop>) -> Result<T, Stop> {
    engine::with(|engine| if is_running() { work(engine) } else { Err(Stop::Aside(0)) })
}

/// Code that takes the thread on from `address`. All must be settled.
pub fn code_for(local: &Local, transfer: Transfer, address: usize) -> usize {
    while_running(|engine| engine.target(transfer, address))
        .unwrap_or_else(|stop| depart(local, stop, transfer, address))
}

pub fn go_to(local: &Local, address: usize) {
    local.resume.set(code_for(local, Transfer::Jump, address));
}
