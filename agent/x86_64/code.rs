//! The machine code that the agent has or writes, beside what comes in a plan.

use core::arch::naked_asm;
use core::ops::Range;

/// What a probe can ask for help.
pub trait Helper {
    /// # Safety
    /// The request and its argument come from a probe of the calling thread.
    unsafe extern "C" fn serve(request: u32, argument: usize) -> usize;
}

/// A probe pushes an argument and a request, calls this, and pops the result. Only the flags change.
///
/// # Safety
/// Only such a probe calls it.
#[unsafe(naked)]
pub unsafe extern "C" fn enter_helper<H: Helper>() {
    naked_asm!(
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
        serve = sym H::serve,
    )
}

/// A C function of one argument, and that argument.
#[repr(C)]
pub struct Routine {
    pub address: usize,
    pub argument: usize,
}

/// What runs before a routine, and says which one.
pub trait Prelude {
    /// # Safety
    /// The argument is one that the implementor asks for.
    unsafe extern "C" fn run(argument: usize) -> Routine;
}

/// Runs the prelude and jumps to its routine, so that no frame of the agent's is there when the routine unwinds.
///
/// # Safety
/// The routine that the prelude gives for `argument` is sound to call.
#[unsafe(naked)]
pub unsafe extern "C" fn after_prelude<P: Prelude>(argument: usize) {
    naked_asm!("push rax", "call {}", "pop rcx", "mov rdi, rdx", "jmp rax", sym P::run)
}

/// `inc qword gs:[counter]; jmp to`, for the address `at`.
pub fn counted_jump(at: usize, counter: u32, to: usize) -> [u8; 14] {
    let mut code = [0x65, 0x48, 0xff, 0x04, 0x25, 0, 0, 0, 0, 0xe9, 0, 0, 0, 0];
    let distance = to.wrapping_sub(at + code.len()) as u32;
    code[5..9].copy_from_slice(&counter.to_le_bytes());
    code[10..].copy_from_slice(&distance.to_le_bytes());
    code
}

/// Has a trace jump over each instruction by which its probes use GS. One store changes each, so other threads may
/// be running it.
///
/// # Safety
/// The memory is writable.
pub unsafe fn bypass_probes(code: Range<usize>) {
    const SHORT_JUMP: u8 = 0xeb;
    for at in code.clone() {
        // SAFETY: the caller's contract.
        unsafe {
            let length = match *core::slice::from_raw_parts(at as *const u8, code.end - at) {
                // inc qword gs:[counter]
                [0x65, 0x48, 0xff, 0x04, 0x25, ..] => 9,
                // mov dword gs:[word], number
                [0x65, 0xc7, 0x04, 0x25, ..] => 12,
                // cmp qword gs:[counter], 0; jne over a call for help
                [0x65, 0x48, 0x83, 0x3c, 0x25, _, _, _, _, 0, 0x75, call @ ..0x70, ..] => 12 + call,
                // cmp gs:[frame], register; je over a call for the tree
                [0x65, 0x48 | 0x4c, 0x39, _, 0x25, _, _, _, _, 0x74, call @ ..0x70, ..] => 11 + call,
                _ => continue,
            };
            (at as *mut u16).write_unaligned(u16::from_le_bytes([SHORT_JUMP, length - 2]));
        }
    }
}

/// The code of a function object whose pointer has `TAG`, in SBCL's calling convention: RAX is the object and RCX
/// the number of arguments. It tail-calls the function in its third word on the value in its fourth. Versions
/// differ in which register takes the first argument, so all three candidates get it.
///
/// # Safety
/// Only Lisp calls it, through such an object.
#[unsafe(naked)]
pub unsafe extern "C" fn lisp_closure<const TAG: usize>() {
    naked_asm!(
        "mov rdx, [rax + 24 - {tag}]",
        "mov rdi, rdx",
        "mov rsi, rdx",
        "mov ecx, 2",
        "mov rax, [rax + 16 - {tag}]",
        "jmp [rax + 8 - {tag}]",
        tag = const TAG,
    )
}
