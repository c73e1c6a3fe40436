//! The ways between translated code and the translator.

use super::glue::SCOPE_ARGUMENTS;
use super::local::{RDI, RSI, RSP, field};
use super::signal_frame::PLAIN_FLAGS;
use super::system_call::call::{SIGPROCMASK, SIGRETURN};
use super::tables::{Lookup, Tables, Target};
use core::arch::{asm, naked_asm};
use core::mem::offset_of;
use core::sync::atomic::AtomicUsize;

/// The translator's function that serves an exit, its function that takes a signal, and its [`Tables`].
pub static SERVE: AtomicUsize = AtomicUsize::new(0);
pub static TAKE_SIGNAL: AtomicUsize = AtomicUsize::new(0);
pub static TABLES: AtomicUsize = AtomicUsize::new(0);

/// The exits that no translated code describes.
pub mod exit {
    /// A jump, or one more for a call, found no landing for the thread's `target`.
    pub const MISS: u32 = 0;
    /// [`begin`](super::begin) was called.
    pub const BEGIN: u32 = 2;
    /// [`clone`](super::clone) has made its system call.
    pub const CLONED: u32 = 3;
}

const RED_ZONE: usize = 128;

/// Saves the registers, serves the exit, and goes on at the thread's `resume`.
///
/// The translator uses only SSE, so the upper halves of vector registers need no saving.
#[unsafe(naked)]
pub unsafe extern "C" fn enter() {
    naked_asm!(
        "mov byte ptr gs:[{inside}], 1",
        ".set slot, {registers}",
        ".irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
        "mov gs:[slot], \\register",
        ".set slot, slot + 8",
        ".endr",
        "lahf",
        "seto al",
        "mov rcx, rsp",
        "sub rsp, {red_zone}",
        "sub rcx, gs:[{signal_stack}]",
        "cmp rcx, gs:[{signal_stack_size}]",
        "cmovae rsp, gs:[{address}]",
        "add al, 0x7f",
        "sahf",
        "pushfq",
        "pop qword ptr gs:[{flags}]",
        "and rsp, -16",
        "push {plain_flags}",
        "popfq",
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movups gs:[{xmm} + 16 * \\number], xmm\\number",
        ".endr",
        "call [rip + {serve}]",
        "jmp {leave}",
        inside = const field!(inside).0,
        registers = const field!(registers).0,
        red_zone = const RED_ZONE,
        signal_stack = const field!(signal_stack).0,
        signal_stack_size = const field!(signal_stack_size).0,
        address = const field!(address).0,
        flags = const field!(flags).0,
        xmm = const field!(xmm).0,
        plain_flags = const PLAIN_FLAGS,
        serve = sym SERVE,
        leave = sym leave,
    )
}

/// Unblocks the signals that came meanwhile, and restores the registers.
#[unsafe(naked)]
unsafe extern "C" fn leave() {
    naked_asm!(
        ".irp number, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15",
        "movups xmm\\number, gs:[{xmm} + 16 * \\number]",
        ".endr",
        "mov byte ptr gs:[{inside}], 0",
        "cmp qword ptr gs:[{deferred}], 0",
        "je 2f",
        "xor eax, eax",
        "xchg rax, gs:[{deferred}]",
        "push rax",
        "mov edi, 1",
        "mov rsi, rsp",
        "xor edx, edx",
        "mov r10d, 8",
        "mov eax, {sigprocmask}",
        "syscall",
        "2:",
        "push qword ptr gs:[{flags}]",
        "popfq",
        ".set slot, {registers}",
        ".irp register, rax, rcx, rdx, rbx, rsp, rbp, rsi, rdi, r8, r9, r10, r11, r12, r13, r14, r15",
        "mov \\register, gs:[slot]",
        ".set slot, slot + 8",
        ".endr",
        "jmp qword ptr gs:[{resume}]",
        xmm = const field!(xmm).0,
        inside = const field!(inside).0,
        deferred = const field!(deferred).0,
        sigprocmask = const SIGPROCMASK,
        flags = const field!(flags).0,
        registers = const field!(registers).0,
        resume = const field!(resume).0,
    )
}

/// Searches a bucket for the thread's `target`, puts its landing in the slot, and goes there. RCX is borrowed.
#[unsafe(naked)]
pub unsafe extern "C" fn miss<const TRANSFER: usize>() {
    naked_asm!(
        "mov gs:[{spare}], rax",
        "mov gs:[{borrowed} + 8], r11",
        "mov gs:[{borrowed} + 16], r10",
        "lahf",
        "seto al",
        "mov ecx, gs:[{target}]",
        "xor r10d, r10d",
        "crc32 ecx, r10b",
        "movzx ecx, cx",
        "mov r11, [rip + {tables}]",
        "lea r10, [r11 + 8 * rcx]",
        "mov ecx, [r11 + 4 * rcx + {buckets}]",
        "mov r11, gs:[{target}]",
        "2:",
        "jrcxz 4f",
        "cmp [rcx], r11",
        "je 3f",
        "mov ecx, [rcx + {next}]",
        "jmp 2b",
        "3:",
        "mov r11, [rcx + {landing}]",
        "test r11, r11",
        "jz 5f",
        "xchg [r10 + {slots}], r11",
        // It may have been withdrawn meanwhile.
        "mov r11, gs:[{target}]",
        "cmp [rcx], r11",
        "mov rcx, [rcx + {landing}]",
        "je 4f",
        "lea rcx, [rip + {itself}]",
        "mov [r10 + {slots}], rcx",
        "5:",
        "xor ecx, ecx",
        "4:",
        "add al, 0x7f",
        "sahf",
        "mov rax, gs:[{spare}]",
        "mov r11, gs:[{borrowed} + 8]",
        "mov r10, gs:[{borrowed} + 16]",
        "jrcxz 6f",
        "jmp rcx",
        "6:",
        "mov rcx, gs:[{borrowed}]",
        "mov dword ptr gs:[{exit}], {reason}",
        "jmp {enter}",
        itself = sym miss::<TRANSFER>,
        target = const field!(target).0,
        borrowed = const field!(borrowed).0,
        spare = const field!(spare).0,
        tables = sym TABLES,
        buckets = const offset_of!(Tables, lookups) + TRANSFER * size_of::<Lookup>() + offset_of!(Lookup, buckets),
        slots = const offset_of!(Tables, lookups) + TRANSFER * size_of::<Lookup>() + offset_of!(Lookup, slots),
        next = const offset_of!(Target, next),
        landing = const offset_of!(Target, landing),
        exit = const field!(exit).0,
        reason = const exit::MISS as usize + TRANSFER,
        enter = sym enter,
    )
}

/// Returns into the translation of its caller.
///
/// # Safety
/// The translator is ready, and the thread has a `Local`.
#[unsafe(naked)]
pub unsafe extern "C" fn begin() {
    naked_asm!(
        "mov dword ptr gs:[{exit}], {reason}",
        "jmp {enter}",
        exit = const field!(exit).0,
        reason = const exit::BEGIN,
        enter = sym enter,
    )
}

/// Calls `function`. Translated code has the translator do that instead, so that none of it is counted.
#[unsafe(naked)]
pub extern "C" fn call_natively(
    argument: &mut &mut dyn FnMut(),
    function: extern "C" fn(&mut &mut dyn FnMut()),
) {
    naked_asm!("jmp rsi")
}

/// Makes the program's system call for a new thread or process, with nothing of the translator's on any stack.
/// XMM15 holds the block that the child is to use, or 0. Signals are blocked.
#[unsafe(naked)]
pub unsafe extern "C" fn clone() {
    naked_asm!(
        "syscall",
        "mov rcx, rax",
        "jrcxz 3f",
        "2:",
        "mov dword ptr gs:[{exit}], {reason}",
        "jmp {enter}",
        "3:",
        "movq rcx, xmm15",
        "jrcxz 2b",
        "mov [rcx + {rdi}], rdi",
        "mov [rcx + {rsi}], rsi",
        "mov edi, 0x1001",
        "mov rsi, rcx",
        "mov eax, 158",
        "syscall",
        "mov rdi, gs:[{rdi}]",
        "mov rsi, gs:[{rsi}]",
        "jmp 2b",
        exit = const field!(exit).0,
        reason = const exit::CLONED,
        enter = sym enter,
        rdi = const field!(registers).word(RDI.0 as usize).0,
        rsi = const field!(registers).word(RSI.0 as usize).0,
    )
}

/// Its second byte is the return address of every scope. It runs only once a thread has left translated code.
#[unsafe(naked)]
unsafe extern "C" fn scope_frame() {
    naked_asm!(
        ".cfi_startproc",
        ".cfi_def_cfa_offset {size} + 8",
        "nop",
        "lea rsp, [rsp + {size}]",
        ".cfi_def_cfa_offset 8",
        "ret",
        ".cfi_endproc",
        size = const 8 * (SCOPE_ARGUMENTS + 1),
    )
}

pub fn scope_return_address() -> usize {
    scope_frame as *const () as usize + 1
}

/// What [`TAKE_SIGNAL`] returns, unless it is a handler to run as it is.
pub mod then {
    /// Go back to what the signal interrupted.
    pub const RETURN: usize = 0;
    /// Go on with the registers in the thread's `Local`, at the signal's frame.
    pub const LEAVE: usize = 1;
}

/// The bytes at the start of [`signal_handler`] during which another signal can come.
pub const OPEN_TO_SIGNALS: usize = 48;

/// Stands in for every handler. It blocks all signals, then calls [`TAKE_SIGNAL`] with the signal's number, the
/// kernel's two pointers, and the mask that the handler was to have.
#[unsafe(naked)]
pub unsafe extern "C" fn signal_handler() {
    naked_asm!(
        "2:",
        "push rdi",
        "push rsi",
        "push rdx",
        "push -1",
        "push 0",
        "mov edi, 2",
        "lea rsi, [rsp + 8]",
        "mov rdx, rsp",
        "mov r10d, 8",
        "mov eax, {sigprocmask}",
        "syscall",
        ".fill {open} - (. - 2b), 1, 0x90",
        "push {plain_flags}",
        "popfq",
        "mov rcx, [rsp]",
        "mov rdx, [rsp + 16]",
        "mov rsi, [rsp + 24]",
        "mov rdi, [rsp + 32]",
        "call [rip + {take}]",
        "cmp rax, {leave_now}",
        "jne 3f",
        "lea rax, [rsp + 40]",
        "mov gs:[{rsp}], rax",
        "jmp {leave}",
        "3:",
        "lea rsp, [rsp + 16]",
        "pop rdx",
        "pop rsi",
        "pop rdi",
        "jb 4f",
        "jmp rax",
        "4:",
        "pop rax",
        "mov eax, {sigreturn}",
        "syscall",
        sigprocmask = const SIGPROCMASK,
        open = const OPEN_TO_SIGNALS,
        plain_flags = const PLAIN_FLAGS,
        take = sym TAKE_SIGNAL,
        leave_now = const then::LEAVE,
        rsp = const field!(registers).word(RSP.0 as usize).0,
        leave = sym leave,
        sigreturn = const SIGRETURN,
    )
}

/// What the kernel wants a handler to return to. The translator's own never does.
#[unsafe(naked)]
pub unsafe extern "C" fn restorer() {
    naked_asm!("mov eax, {}", "syscall", const SIGRETURN)
}

/// Returns from a signal.
///
/// # Safety
/// `context` is the address of the context in a signal's frame.
pub unsafe fn return_from_signal(context: usize) -> ! {
    // SAFETY: the caller's contract.
    unsafe { asm!("mov rsp, {}", "syscall", in(reg) context, in("rax") SIGRETURN, options(noreturn)) }
}
