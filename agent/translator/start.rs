//! What a runtime and the rest of the agent call.

use super::areas::Areas;
use super::arrival::Arrival;
use super::banking::{ACCOUNTS, Accounts, accounts};
use super::cache::Cache;
use super::engine::{self, ENGINE, Engine, VM_UNIT};
use super::marks::{Marks, Opening, Owner, Shortcut};
use super::onward::{DEPARTURES, Departures, RUNNING, is_running, step_aside};
use super::state::{State, Stop};
use super::targets::{Targets, WaysIn};
use super::{actions, serve, signals, system_calls, tasks};
use crate::block::Block;
use crate::natively::natively;
use crate::shared::layout::fault;
use crate::x86_64::glue::Glue;
use crate::x86_64::local::Local;
use crate::x86_64::processor::Processor;
use crate::x86_64::tables::Transfer;
use crate::x86_64::{crossing, signal_frame};
use crate::{memory, sys};
use alloc::boxed::Box;
use alloc::vec::Vec;
use core::sync::atomic::Ordering::Relaxed;

/// What the translator needs to know of a VM.
pub struct Setup<'a> {
    pub accounts: Accounts,
    pub marks: Marks,
    pub shortcuts: Vec<Shortcut>,
    /// An address in the code of its ops.
    pub op_code: usize,
    /// The probes that it dispatches to. Each is marked as an op's opening.
    pub gates: &'a [usize],
    /// Whether each C function is to have a counter, and each thread a stretch.
    pub detail: bool,
    /// Takes every probe, and every pointer to translated code, out of the VM.
    pub release_vm: fn(),
}

/// What keeps this process from being translated: one of `layout::fault`, or 0.
pub fn hindrance() -> u64 {
    match (Processor::examine(), sys::thread_count()) {
        (None, _) => fault::UNFIT_PROCESSOR,
        (_, None) => fault::UNREADABLE_CODE,
        (_, Some(2..)) => fault::EARLY_THREAD,
        _ if !sys::allows_writable_code() => fault::NO_WRITABLE_CODE,
        _ => 0,
    }
}

/// Gets ready to translate, and returns the translations of the gates. The VM must dispatch to those alone.
pub fn prepare(setup: Setup<'_>) -> Option<Vec<usize>> {
    try_to_prepare(setup)
        .inspect_err(|stop| {
            let cause = if let Stop::Aside(cause) = *stop { cause } else { fault::UNREADABLE_CODE };
            memory::with(|memory| memory.fault(cause));
        })
        .ok()
}

fn try_to_prepare(
    Setup { accounts, mut marks, shortcuts, op_code, gates, detail, release_vm }: Setup<'_>,
) -> Result<Vec<usize>, Stop> {
    let processor = Processor::examine().ok_or(Stop::Aside(fault::UNFIT_PROCESSOR))?;
    let mut areas = Areas::default();
    areas.read_from_kernel().ok_or(Stop::NotCode)?;
    let extent = |address| areas.find(address).map(|area| area.range.clone()).ok_or(Stop::NotCode);
    let native = crossing::call_natively as *const () as usize;
    marks.set_owner(extent(native)?, Owner::Agent);
    marks.set_opening(native, Opening::Native);
    for start in [extent(op_code)?.start, extent(*gates.first().ok_or(Stop::NotCode)?)?.start] {
        areas.set_unit(start, Some(VM_UNIT));
    }
    let targets = Targets::new(&system_calls::WATCHED)?;
    let mut engine = Engine {
        glue: Glue { tables: targets.tables, processor, keeps_stretch: detail },
        cache: Cache::default(),
        targets,
        areas,
        marks,
        shortcuts,
        units: [(VM_UNIT, Box::default())].into(),
        last_unit: VM_UNIT,
        gates: Default::default(),
        counts_functions: detail,
        equipped: Default::default(),
    };
    write_routines(&mut engine, op_code, release_vm)?;
    let translated = gates.iter().map(|&gate| translate_gate(&mut engine, gate)).collect::<Result<_, _>>()?;
    *ENGINE.lock() = Some(engine);
    tasks::equip(Block::current().ok_or(Stop::NotCode)?)?.account.set(accounts.outside as usize);
    ACCOUNTS.set(accounts);
    signal_frame::prepare(processor.has_wide_vectors);
    Ok(translated)
}

fn write_routines(engine: &mut Engine, near: usize, release_vm: fn()) -> Result<(), Stop> {
    let glue = engine.glue;
    let mut cursor = engine.cache.new_chunk(glue, 0, near, near)?;
    engine.cache.reserve(VM_UNIT, near);
    let (misses, code) = (cursor.chunk.region(), &mut cursor.code);
    glue.tables.open_scope.store(code.here(), Relaxed);
    let return_address = crossing::scope_return_address();
    let closing = glue.scope_routine(code, return_address, misses);
    engine.targets.publish(Transfer::Jump, return_address, WaysIn::at_landing(closing))?;
    let [to_fault, for_good] = [false, true].map(|for_good| {
        let called = code.here();
        glue.drop_own_return_address(code);
        let jumped = code.here();
        glue.departure_routine(code, for_good);
        [jumped, called]
    });
    DEPARTURES.set(Departures { to_fault, for_good, release_vm });
    Ok(())
}

fn translate_gate(engine: &mut Engine, gate: usize) -> Result<usize, Stop> {
    engine.translate(VM_UNIT, gate, State::default(), Arrival::Jump)?;
    let (block, _) =
        engine.units.get(&VM_UNIT).and_then(|unit| unit.blocks.find(gate, false)).ok_or(Stop::NotCode)?;
    // SAFETY: blocks are the unit's notes.
    let (code, _) = unsafe { engine.cache.noted(block) };
    engine.gates.insert(code, gate);
    Ok(code)
}

/// Whether [`prepare`] succeeded. It stays so after the translator has stepped aside.
pub fn is_prepared() -> bool {
    ACCOUNTS.get().is_some()
}

/// If [`prepare`] succeeded, returns into translated code, and has all that follows in the process translated.
///
/// # Safety
/// This is the thread that prepared, and it holds no lock of the agent's.
pub unsafe fn begin() {
    if !is_prepared() {
        return;
    }
    crossing::SERVE.store(serve::serve as *const () as usize, Relaxed);
    crossing::TAKE_SIGNAL.store(signals::take as *const () as usize, Relaxed);
    // SAFETY: the caller's contract.
    unsafe {
        // A signal that comes before translated code runs must wait for it.
        Local::current().inside.set(true);
        RUNNING.store(true, Relaxed);
        actions::take_over();
        crossing::begin();
    }
}

/// Changes the marks on code that has not run yet. The caller runs natively.
pub fn mark(change: impl FnOnce(&mut Marks)) {
    let _ = engine::with(|engine| {
        change(&mut engine.marks);
        Ok(())
    });
}

/// Says which routine the calling thread is about to start a thread in. The caller runs natively.
pub fn expect_thread(routine: usize) {
    let unit = engine::with(|engine| Ok(engine.areas.find(routine).and_then(|area| area.unit)));
    if is_running() {
        // SAFETY: while the translator runs, every thread has one.
        let local = unsafe { Local::current() };
        local.next_thread_account.set(if unit == Ok(Some(VM_UNIT)) { accounts().outside } else { 0 });
    }
}

/// The program has opened a file. Through one of them it could change its code unseen.
pub fn note_opening(path: &[u8], flags: i32) {
    const MAY_WRITE: i32 = 3;
    if flags & MAY_WRITE != 0 && path.starts_with(b"/proc/") && path.ends_with(b"/mem") {
        natively(|| step_aside(fault::WRITES_THROUGH_PROC));
    }
}
