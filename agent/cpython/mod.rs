//! Carries out the host's plan for a CPython process.

mod cold;
mod helper;
mod in_force;
mod jit;
mod objects;
mod sites;
mod startup;
mod translation;
mod withdrawal;

use crate::block::Block;
use crate::memory::{self, Memory};
use crate::shared::cpython::{ARENA_SIZE, Greeting, Plan, head, marker, vm_fault};
use crate::shared::layout::{PAGE, block};
use crate::shared::messages::vm;
use crate::shared::wire::Wire;
use crate::sys::{self, call, peek, poke, syscall};
use crate::threads::{self, VmHooks};
use alloc::vec::Vec;
use in_force::PLAN;
use withdrawal::{while_writable, withdraw};

static HOOKS: VmHooks = VmHooks { occupied: |own| own.set(head::HELPER, helper::address()), before_exit };

/// If the process holds a CPython, asks the host for a plan and puts it in force.
pub fn attach() -> Option<()> {
    let image = sys::image_of(sys::symbol(c"_PyEval_EvalFrameDefault")?)?;
    let arena = reserve_arena(image.start).unwrap_or(0);
    let greeting = Greeting {
        library: image.path.to_bytes().to_vec(),
        bias: image.bias as u64,
        arena: arena as u64,
        emit_hook: jit::emit as *const () as u64,
        free_hook: sites::free_code as *const () as u64,
        hindrance: crate::translator::hindrance(),
    };
    let mut plan = Plan::from_bytes(&threads::attach(vm::CPYTHON, greeting.to_bytes(), &HOOKS)?)?;
    // SAFETY: the plan is the host's answer to this greeting, and libraries are still being initialized.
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
        let is_ready = syscall(call::MPROTECT, [arena, ARENA_SIZE, sys::READ_EXECUTE]).is_some()
            && plan.patches.iter().all(|patch| peek::<u64>(patch.address) == patch.expected)
            && while_writable(&plan.sealed, || {}).is_some();
        if !is_ready {
            return memory::with(|memory| memory.fault(vm_fault::NOT_AS_PLANNED));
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

fn before_exit(memory: &Memory, own: Block) {
    if let Some(plan) = PLAN.get() {
        sites::take_last_look(plan, memory, own);
        own.set(block::CURRENT, marker::IN_AGENT);
    }
}
