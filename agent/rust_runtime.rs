//! What Rust needs in place of `std`: an allocator, and an end to panics.

use core::alloc::{GlobalAlloc, Layout};

#[link(name = "c")]
unsafe extern "C" {
    fn malloc(size: usize) -> *mut u8;
    fn realloc(old: *mut u8, size: usize) -> *mut u8;
    fn free(old: *mut u8);
    safe fn abort() -> !;
}

struct Malloc;

// SAFETY: `malloc` aligns to 16 bytes, and the agent has no type that needs more.
unsafe impl GlobalAlloc for Malloc {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: any size is valid.
        unsafe { malloc(layout.size()) }
    }

    unsafe fn realloc(&self, old: *mut u8, _: Layout, size: usize) -> *mut u8 {
        // SAFETY: the caller got `old` from this allocator.
        unsafe { realloc(old, size) }
    }

    unsafe fn dealloc(&self, old: *mut u8, _: Layout) {
        // SAFETY: the caller got `old` from this allocator.
        unsafe { free(old) }
    }
}

#[global_allocator]
static ALLOCATOR: Malloc = Malloc;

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
