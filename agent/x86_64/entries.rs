//! Entries for C functions whose arguments Rust cannot get at.

/// Defines each as a function of six arguments, which calls another with its own return address as a seventh.
macro_rules! with_caller {
    ($($name:ident => $target:expr),*) => {$(
        #[unsafe(naked)]
        #[cfg_attr(preloaded, unsafe(no_mangle))]
        unsafe extern "C" fn $name() {
            core::arch::naked_asm!("push qword ptr [rsp]", "call {}", "pop rcx", "ret", sym $target)
        }
    )*};
}
pub(crate) use with_caller;

/// Defines each as a variadic function of pointers, which calls another with the first and an array of the rest.
macro_rules! with_list {
    ($($name:ident => $target:expr),*) => {$(
        #[unsafe(naked)]
        #[cfg_attr(preloaded, unsafe(no_mangle))]
        unsafe extern "C" fn $name() {
            // Those in registers go just below those on the stack, where the return address was.
            core::arch::naked_asm!(
                "pop rax",
                ".irp register, r9, r8, rcx, rdx, rsi",
                "push \\register",
                ".endr",
                "mov rsi, rsp",
                "push rax",
                "call {}",
                "pop rcx",
                "add rsp, 40",
                "push rcx",
                "ret",
                sym $target,
            )
        }
    )*};
}
pub(crate) use with_list;
