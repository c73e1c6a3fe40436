//! Carries out the host's plan for a CPython process.

mod builtins;
mod cold;
mod helper;
mod in_force;
mod jit;
mod objects;
mod seed;
mod sites;
mod startup;
mod trail;
mod translation;
mod tree;
mod withdrawal;

use crate::block::Block;
use crate::memory::{self, Memory};
use crate::shared::cpython::{ARENA_SIZE, Greeting, Plan, head, marker, vm_fault};
use crate::shared::layout::{PAGE, block};
use crate::shared::messages::vm;
use crate::shared::wire::Wire;
use crate::sys::{self, call, peek, poke, syscall};
use crate::threads::{self, VmHooks};
use crate::x86_64::watching::follow;
use alloc::vec::Vec;
use core::ffi::CStr;
use in_force::PLAN;
pub use seed::supply_secret;
pub use withdrawal::before_gs_is_set;
use withdrawal::{while_writable, withdraw};

/// The function by which a CPython is known.
pub const EVALUATOR: &CStr = c"_PyEval_EvalFrameDefault";

static HOOKS: VmHooks = VmHooks { occupied, before_exit };

/// Asks the host for a plan, and puts it in force.
///
/// # Safety
/// `evaluator` is the [`EVALUATOR`] of an interpreter that has not started, and stays loaded.
pub unsafe fn attach(evaluator: usize) -> Option<()> {
    // SAFETY: the caller's contract.
    let image = unsafe { sys::image_of(evaluator) }?;
    let arena = reserve_arena(image.start).unwrap_or(0);
    let greeting = Greeting {
        evaluator: evaluator as u64,
        bias: image.bias as u64,
        arena: arena as u64,
        emit_hook: jit::emit as *const () as u64,
        free_hook: sites::free_code as *const () as u64,
        hindrance: crate::translator::hindrance(),
    };
    let mut plan = Plan::from_bytes(&threads::attach(vm::CPYTHON, greeting.to_bytes(), &HOOKS)?)?;
    // SAFETY: the plan is the host's answer to this greeting, and the interpreter has not started.
    unsafe { install(&mut plan, arena) };
    plan.stubs = Vec::new();
    PLAN.set(plan);
    Some(())
}

/// Finds room for the stubs within reach of a 32-bit jump, below the interpreter so that its heap can grow.
fn reserve_arena(image_start: usize) -> Option<usize> {
    let mut candidates =
        (1..4096).map_while(|step| (image_start & !(PAGE - 1)).checked_sub(step * ARENA_SIZE));
    candidates.find(|&address| sys::map_free(address, ARENA_SIZE))
}

/// Puts all of the plan in force, or none.
///
/// # Safety
/// The plan is for this process and `arena`, and the interpreter has not started.
unsafe fn install(plan: &mut Plan, arena: usize) -> Option<()> {
    // SAFETY: the host read the addresses from this process's interpreter, which has not started; the words are
    // changed only if all hold what the host saw there. The stubs fit the arena.
    unsafe {
        sys::poke_bytes(arena, plan.stubs.get(..plan.stubs.len().min(ARENA_SIZE))?);
        if !plan.patches.iter().all(|patch| peek::<u64>(patch.address) == patch.expected) {
            return memory::with(|memory| memory.fault(vm_fault::NOT_AS_PLANNED));
        }
        if syscall(call::MPROTECT, [arena, ARENA_SIZE, sys::READ_EXECUTE]).is_none()
            || while_writable(&plan.sealed, || {}).is_none()
        {
            return memory::with(|memory| memory.fault(vm_fault::PROTECTION_REFUSED));
        }
        if let Some(translation) = &plan.translation {
            let translated = translation::prepare(translation, arena, withdraw)?;
            for patch in &mut plan.patches {
                let gate = translation.gates.binary_search_by_key(&(patch.value as usize), |gate| gate.stub);
                patch.value = gate.map_or(patch.value, |index| translated[index] as u64);
            }
        }
        while_writable(&plan.sealed, || {
            plan.patches.iter().for_each(|patch| poke(patch.address, patch.value))
        })
    }
}

fn occupied(own: Block) {
    own.set(head::HELPER, helper::address());
    own.set(head::FOLLOW_FRAME, follow::<trail::Arrive> as *const () as usize);
    own.set(head::FOLLOW_CALL, follow::<trail::Call> as *const () as usize);
}

fn before_exit(memory: &mut Memory, own: Block) {
    if let Some(plan) = PLAN.get() {
        sites::take_last_look(plan, memory, own);
        // SAFETY: the host found it in this process.
        plan.secret.iter().for_each(|secret| unsafe { seed::check(secret, memory) });
        own.set(block::CURRENT, marker::IN_AGENT);
    }
}
