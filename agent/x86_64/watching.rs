//! Ways into the agent that are cheap enough for every call, and that change no register but the flags.

use core::arch::naked_asm;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// How many words a watcher keeps for its follower.
pub const MARK_WORDS: usize = 5;
const MOST_WATCHERS: usize = 32;

/// For each watcher, the function to call and its tag.
static WATCHED: [[AtomicUsize; 2]; MOST_WATCHERS] = [const { [const { AtomicUsize::new(0) }; 2] }; _];

pub trait Follower {
    /// Uses no vector register, and calls nothing. Says whether it did the work.
    ///
    /// # Safety
    /// `arguments` is the address of the words that the implementor asks for.
    unsafe extern "C" fn quickly(arguments: usize) -> bool;

    /// # Safety
    /// As for [`Self::quickly`].
    unsafe extern "C" fn slowly(arguments: usize);
}

/// What a watcher has on the stack as it is entered. The mark starts with a zero.
#[repr(C)]
pub struct WatcherFrame<Word, Mark> {
    pub tag: Word,
    /// The function's first two.
    pub arguments: [Word; 2],
    pub mark: Mark,
}

/// Its caller pushes the follower's arguments, and drops them afterwards. The translator tries [`follow_quickly`] first.
/// Unwinders stop here, since they could not get past a probe.
///
/// # Safety
/// As for [`Follower::quickly`].
#[unsafe(naked)]
pub unsafe extern "C" fn follow<F: Follower>() {
    naked_asm!(
        "push rbp",
        "mov rbp, rsp",
        ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
        "push \\register",
        ".endr",
        "and rsp, -16",
        "sub rsp, 512",
        "fxsave64 [rsp]",
        "lea rdi, [rbp + 16]",
        "call {slowly}",
        "fxrstor64 [rsp]",
        "lea rsp, [rbp - 72]",
        ".irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax",
        "pop \\register",
        ".endr",
        "pop rbp",
        "ret",
        slowly = sym F::slowly,
    )
}

/// Only tries, and sets the zero flag if that was enough. It can be called untranslated from translated code.
///
/// # Safety
/// As for [`follow`].
#[unsafe(naked)]
pub unsafe extern "C" fn follow_quickly<F: Follower>() {
    naked_asm!(
        ".irp register, rax, rcx, rdx, rsi, rdi, r8, r9, r10, r11",
        "push \\register",
        ".endr",
        // With no vector register and no call, the alignment of the stack does not matter.
        "lea rdi, [rsp + 80]",
        "call {quickly}",
        "cmp al, 1",
        ".irp register, r11, r10, r9, r8, rdi, rsi, rdx, rcx, rax",
        "pop \\register",
        ".endr",
        "ret",
        quickly = sym F::quickly,
    )
}

/// Calls a watched function, with up to four words of arguments on the stack, between its two followers.
#[unsafe(naked)]
unsafe extern "C" fn watcher<const INDEX: usize, Before: Follower, After: Follower>() {
    naked_asm!(
        ".cfi_startproc",
        ".macro move_stack bytes",
        "sub rsp, \\bytes",
        ".cfi_adjust_cfa_offset \\bytes",
        ".endm",
        "move_stack {mark}",
        "mov qword ptr [rsp], 0",
        ".irp word, rsi, rdi, [rip+{watched}+{index}*16+8]",
        "push \\word",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "call {before}",
        "move_stack -24",
        ".rept 4",
        "push [rsp + {mark} + 32]",
        ".cfi_adjust_cfa_offset 8",
        ".endr",
        "call [rip + {watched} + {index} * 16]",
        "move_stack -32",
        "call {after}",
        "move_stack -{mark}",
        "ret",
        ".purgem move_stack",
        ".cfi_endproc",
        mark = const 8 * MARK_WORDS,
        watched = sym WATCHED,
        index = const INDEX,
        before = sym follow::<Before>,
        after = sym follow::<After>,
    )
}

/// The address of a function that calls `function` in that way, unless there are too many.
pub fn watch<Before: Follower, After: Follower>(index: usize, function: usize, tag: usize) -> Option<usize> {
    macro_rules! watchers {
        ($($index:literal)*) => { [$(watcher::<$index, Before, After> as *const () as usize),*] };
    }
    let all: [usize; MOST_WATCHERS] =
        watchers!(0 1 2 3 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23 24 25 26 27 28 29 30 31);
    WATCHED.get(index)?.iter().zip([function, tag]).for_each(|(word, value)| word.store(value, Relaxed));
    all.get(index).copied()
}
