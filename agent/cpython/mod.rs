//! Carries out the host's plan for a CPython process.

mod cold;
mod helper;
mod jit;
mod objects;
mod sites;
mod startup;

pub use helper::helper_address;

use crate::lock::Fixed;
use crate::memory::{self, MEMORY};
use crate::shared::cpython::{ARENA_SIZE, Greeting, Plan};
use crate::shared::layout::{PAGE, block, fault};
use crate::shared::messages::vm;
use crate::shared::wire::Wire;
use crate::sys::{self, call, peek, poke, syscall};
use crate::threads::Block;

static PLAN: Fixed<Plan> = Fixed::new();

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
    };
    let mut plan = Plan::from_bytes(&memory::attach(vm::CPYTHON, greeting.to_bytes())?)?;
    if install(&plan, arena).is_none() {
        memory::with(|memory| memory.fault(fault::NOT_AS_PLANNED));
    }
    (plan.stubs, plan.patches) = Default::default();
    PLAN.set(plan);
    Some(())
}

/// Finds room for the stubs within reach of a 32-bit jump, below the interpreter so that its heap can grow.
fn reserve_arena(image_start: usize) -> Option<usize> {
    let mut candidates =
        (1..4096).map_while(|step| (image_start & !(PAGE - 1)).checked_sub(step * ARENA_SIZE));
    candidates.find(|&address| sys::map_free(address, ARENA_SIZE))
}

/// Changes every word of the plan, or none.
fn install(plan: &Plan, arena: usize) -> Option<()> {
    const READ_EXECUTE: usize = 5;
    // SAFETY: the host read the addresses from this process's interpreter, which has not started; the words are
    // changed only if all hold what the host saw there. The stubs fit the arena.
    unsafe {
        sys::poke_bytes(arena, plan.stubs.get(..plan.stubs.len().min(ARENA_SIZE))?);
        syscall(call::MPROTECT, [arena, ARENA_SIZE, READ_EXECUTE])?;
        let ready = plan.sealed.iter().all(|pages| {
            syscall(call::MPROTECT, [pages.start, pages.length, pages.protection | sys::READ_WRITE]).is_some()
        }) && plan.patches.iter().all(|patch| peek::<u64>(patch.address) == patch.expected);
        if ready {
            plan.patches.iter().for_each(|patch| poke(patch.address, patch.value));
        }
        for pages in &plan.sealed {
            syscall(call::MPROTECT, [pages.start, pages.length, pages.protection]);
        }
        ready.then_some(())
    }
}

/// The last things to do before the process exits or becomes another program.
pub extern "C" fn before_exit() {
    // A signal handler may get here while its own thread holds the lock.
    if let (Some(plan), Some(block), Some(memory)) = (PLAN.get(), Block::current(), MEMORY.try_lock())
        && memory.as_ref().is_some_and(|memory| memory.process == sys::ask(call::GETPID))
    {
        sites::take_last_look(plan, block);
        block.set(block::CURRENT, block::IN_AGENT);
    }
}
