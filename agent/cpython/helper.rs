//! The way from a probe into the agent, for what is too rare to do in the probe itself.

use super::{PLAN, sites, startup};
use crate::memory;
use crate::shared::cpython::help;
use crate::shared::layout::block;
use crate::sys::KeptErrno;
use crate::threads::Block;

pub fn helper_address() -> usize {
    helper as *const () as usize
}

/// A probe pushes an argument and a request, calls this, and pops the result. Only the flags change.
#[unsafe(naked)]
extern "C" fn helper() {
    core::arch::naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
        "push \\register",
        ".endr",
        "and rsp, -16",
        "sub rsp, 512",
        "fxsave64 [rsp]",
        "mov rdi, [rbp + 16]",
        "mov rsi, [rbp + 24]",
        "call {serve}",
        "mov [rbp + 24], rax",
        "fxrstor64 [rsp]",
        "lea rsp, [rbp - 72]",
        ".irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax",
        "pop \\register",
        ".endr",
        "pop rbp",
        "ret 8",
        serve = sym serve,
    )
}

extern "C" fn serve(request: u32, argument: usize) -> usize {
    let _errno = KeptErrno::new();
    let (Some(plan), Some(block)) = (PLAN.get(), Block::current()) else { return block::SPARE as usize };
    let (kind, opcode) = (request & !0xff, request as u8);
    if kind == help::RESUME {
        startup::function_starts(plan);
        return 0;
    }
    // The time that this takes is not the previous op's.
    let running: u32 = block.get(block::CURRENT);
    block.set(block::CURRENT, block::IN_AGENT);
    let record = memory::with(|memory| {
        let mut tracker = sites::Tracker { plan, memory, block };
        match kind {
            help::SITE => return tracker.site(argument, opcode),
            help::FIRING => tracker.firing(argument, opcode),
            _ => tracker.frame(argument as u32),
        }
        0
    });
    block.set(block::CURRENT, running);
    record.unwrap_or(block::SPARE) as usize
}
