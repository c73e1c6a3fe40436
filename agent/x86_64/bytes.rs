//! The agent's own `memcpy` and its kin, which the compiler calls behind its back.
//!
//! libc's would count as the program's work, and change vector registers that the program still needs. These use
//! general registers alone. Each one's safety contract is that of the C function.

use core::arch::naked_asm;

// Hidden, so that the program keeps libc's.
#[cfg(preloaded)]
core::arch::global_asm!(
    ".globl memcpy, memmove, memset, memcmp, bcmp, strlen",
    ".hidden memcpy, memmove, memset, memcmp, bcmp, strlen",
    "memcpy: memmove: jmp {copy}",
    "memset: jmp {fill}",
    "memcmp: bcmp: jmp {compare}",
    "strlen: jmp {length}",
    copy = sym copy,
    fill = sym fill,
    compare = sym compare,
    length = sym length,
);

/// `rep movsb` is slow to start, and slower still backwards, so it is kept for long forward copies.
#[unsafe(naked)]
unsafe extern "C" fn copy(to: *mut u8, from: *const u8, count: usize) -> *mut u8 {
    naked_asm!(
        "mov rax, rdi",
        "mov rcx, rdi; sub rcx, rsi; cmp rcx, rdx; jb 6f",
        "cmp rdx, 128; jb 3f",
        "mov rcx, rdx; rep movsb; ret",
        "2: mov rcx, [rsi]; mov [rdi], rcx; add rsi, 8; add rdi, 8",
        "3: sub rdx, 8; jae 2b",
        "add rdx, 8; jz 9f",
        "4: mov cl, [rsi]; mov [rdi], cl; inc rsi; inc rdi; dec rdx; jnz 4b",
        "ret",
        "5: mov rcx, [rsi + rdx]; mov [rdi + rdx], rcx",
        "6: sub rdx, 8; jae 5b",
        "add rdx, 8; jz 9f",
        "7: mov cl, [rsi + rdx - 1]; mov [rdi + rdx - 1], cl; dec rdx; jnz 7b",
        "9: ret",
    )
}

#[unsafe(naked)]
unsafe extern "C" fn fill(to: *mut u8, byte: i32, count: usize) -> *mut u8 {
    naked_asm!("mov r8, rdi; mov eax, esi; mov rcx, rdx; rep stosb; mov rax, r8; ret")
}

#[unsafe(naked)]
unsafe extern "C" fn compare(left: *const u8, right: *const u8, count: usize) -> i32 {
    naked_asm!(
        "2: cmp rdx, 8; jb 3f",
        "mov rax, [rdi]; cmp rax, [rsi]; jne 3f",
        "add rdi, 8; add rsi, 8; sub rdx, 8; jmp 2b",
        "3: xor eax, eax; sub rdx, 1; jb 4f",
        "movzx eax, byte ptr [rdi]; movzx ecx, byte ptr [rsi]; inc rdi; inc rsi",
        "sub eax, ecx; jz 3b",
        "4: ret",
    )
}

#[unsafe(naked)]
unsafe extern "C" fn length(text: *const u8) -> usize {
    naked_asm!("mov rax, -1", "2: inc rax; cmp byte ptr [rdi + rax], 0; jne 2b", "ret")
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn copies_and_fills_equal_the_standard_ones(
            mut ours in vec(any::<u8>(), 600), from in 0..300usize, to in 0..300usize, count in 0..300usize, byte: u8,
        ) {
            let mut expected = ours.clone();
            expected.copy_within(from..from + count, to);
            expected[from..from + count / 4].fill(byte);
            let start = ours.as_mut_ptr();
            // SAFETY: every range is within the 600 bytes.
            unsafe {
                prop_assert_eq!(copy(start.add(to), start.add(from), count), start.add(to));
                prop_assert_eq!(fill(start.add(from), byte.into(), count / 4), start.add(from));
            }
            prop_assert_eq!(ours, expected);
        }

        #[test]
        fn comparisons_and_lengths_equal_the_standard_ones(
            left in vec(1u8.., 1..40), at: prop::sample::Index, byte: u8, count: prop::sample::Index,
        ) {
            let (mut right, count) = (left.clone(), count.index(left.len() + 1));
            right[at.index(left.len())] = byte;
            right.push(0);
            // SAFETY: both have `count` bytes, and the second ends in a NUL.
            let (order, measured) = unsafe { (compare(left.as_ptr(), right.as_ptr(), count), length(right.as_ptr())) };
            prop_assert_eq!(order.cmp(&0), left[..count].cmp(&right[..count]));
            prop_assert_eq!(Some(measured), right.iter().position(|&byte| byte == 0));
        }
    }
}
