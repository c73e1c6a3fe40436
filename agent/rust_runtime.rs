//! What Rust needs in place of `std`: an allocator, and an end to panics.

use crate::heap::Heap;

unsafe extern "C" {
    safe fn abort() -> !;
}

#[global_allocator]
static HEAP: Heap = Heap::new();

#[panic_handler]
fn never_unwind(_: &core::panic::PanicInfo<'_>) -> ! {
    abort()
}

// The precompiled `alloc` names these two, which nothing reaches when panics abort.
core::arch::global_asm!(
    ".weak rust_eh_personality, _Unwind_Resume",
    ".hidden rust_eh_personality, _Unwind_Resume",
    "rust_eh_personality: _Unwind_Resume: ud2",
);
