//! The system calls that change what the translator relies on. It makes them for the program.

use super::areas::Access;
use super::engine::Engine;
use super::onward::{self, while_running};
use super::state::Stop;
use super::{actions, banking, signals, tasks};
use crate::shared::layout::{PAGE, fault};
use crate::sys::{self, ALL_ACCESS, call};
use crate::x86_64::local::{Local, RCX};
use crate::x86_64::system_call::raw;
use core::ops::Range;

pub const WATCHED: [usize; 18] = [
    call::MADVISE,
    call::MMAP,
    call::MUNMAP,
    call::MPROTECT,
    call::PKEY_MPROTECT,
    call::MREMAP,
    call::SHMAT,
    call::SIGACTION,
    call::SIGRETURN,
    call::SIGALTSTACK,
    call::CLONE,
    call::CLONE3,
    call::FORK,
    call::VFORK,
    call::EXIT,
    call::ARCH_PRCTL,
    call::SCHED_YIELD,
    call::RSEQ,
];

const MAP_ANONYMOUS: usize = 0x20;
const MAP_FIXED_NOREPLACE: usize = 0x10_0000;
const MREMAP_FIXED: usize = 2;
const MREMAP_DONTUNMAP: usize = 4;
/// `MADV_DONTNEED` and `MADV_DONTNEED_LOCKED`, after which a private page is its file's again, or zeros.
const DISCARDING: [usize; 2] = [4, 24];
/// `ARCH_SET_GS`, `ARCH_GET_GS` and `ARCH_SHSTK_ENABLE`.
const SET_GS: usize = 0x1001;
const GET_GS: usize = 0x1004;
const ENABLE_SHADOW_STACK: usize = 0x5001;

/// Makes the call, and says where the thread goes on: at the program's `next`, whose translation was `translated`.
/// After an error the call has not been made.
///
/// # Safety
/// The program is making the call, with all settled.
pub unsafe fn make(local: &Local, next: usize, translated: usize, is_counted: bool) -> Result<(), Stop> {
    let (number, arguments) = local.system_call();
    refuse_what_cannot_work(local, number, arguments)?;
    local.is_new.set(false);
    match number {
        call::SCHED_YIELD if is_counted => banking::bank_wait(local, true),
        _ if is_counted => banking::bank_system_call(local),
        _ => banking::bank(local),
    }
    local.resume.set(translated);
    local.register(RCX).set(next);
    // SAFETY: the caller's contract.
    let result = unsafe {
        match number {
            call::SIGRETURN => signals::finish(local),
            call::CLONE | call::CLONE3 | call::FORK | call::VFORK => return tasks::before_clone(local, next),
            call::EXIT => tasks::exit(local, arguments[0]),
            call::SIGACTION => {
                while_running(|_| Ok(actions::change(arguments, tasks::in_vfork_child(local))))?
            }
            call::SIGALTSTACK => change_signal_stack(local, arguments),
            call::MMAP
            | call::MUNMAP
            | call::MPROTECT
            | call::PKEY_MPROTECT
            | call::MREMAP
            | call::SHMAT
            | call::MADVISE => {
                let (result, followed) = while_running(|engine| {
                    let units = engine.units.len();
                    let result = raw(number, arguments);
                    let followed = follow(engine, number, arguments, result);
                    Ok((result, followed.map(|()| engine.units.len() == units)))
                })?;
                if let Err(Stop::Aside(cause)) = followed {
                    onward::step_aside(cause);
                }
                // The code that made the call may be among what was dropped.
                if followed != Ok(true) {
                    onward::go_to(local, next);
                }
                result
            }
            _ => raw(number, arguments),
        }
    };
    local.register(RCX).set(next);
    local.set_result(result);
    Ok(())
}

fn pages(start: usize, length: usize) -> Range<usize> {
    start..start.saturating_add(length).checked_next_multiple_of(PAGE).unwrap_or(usize::MAX)
}

fn refuse_what_cannot_work(local: &Local, number: usize, arguments: [usize; 6]) -> Result<(), Stop> {
    let claimed = match (number, arguments) {
        (call::ARCH_PRCTL, [SET_GS | GET_GS, ..]) => return Err(Stop::Aside(fault::USES_GS)),
        (call::ARCH_PRCTL, [ENABLE_SHADOW_STACK, ..]) => return Err(Stop::Aside(fault::UNKNOWN_INSTRUCTION)),
        // The kernel would not restart a translated sequence. libc has none, and asks first of all in a new thread.
        (call::RSEQ, _) if !local.is_new.take() => return Err(Stop::Aside(fault::UNKNOWN_INSTRUCTION)),
        (call::MMAP, [start, length, _, flags, ..])
            if flags & (sys::MAP_FIXED | MAP_FIXED_NOREPLACE) == sys::MAP_FIXED =>
        {
            pages(start, length)
        }
        (call::MUNMAP | call::MPROTECT | call::PKEY_MPROTECT, [start, length, ..]) => pages(start, length),
        (call::MREMAP, [_, _, length, flags, start, _]) if flags & MREMAP_FIXED != 0 => pages(start, length),
        _ => return Ok(()),
    };
    while_running(
        |engine| if engine.is_in(&claimed) { Err(Stop::Aside(fault::NO_ROOM_FOR_CODE)) } else { Ok(()) },
    )
}

/// Brings the areas up to date with a call that has been made.
fn follow(engine: &mut Engine, number: usize, arguments: [usize; 6], result: isize) -> Result<(), Stop> {
    let Ok(mapped) = usize::try_from(result) else { return Ok(()) };
    match (number, arguments) {
        (call::MMAP, [_, length, protection, flags, ..]) => {
            let (shared, from_file) = (flags & sys::MAP_SHARED != 0, flags & MAP_ANONYMOUS == 0);
            engine.replace(
                pages(mapped, length),
                Access { protection: protection & ALL_ACCESS, shared, from_file },
            )
        }
        (call::MUNMAP, [start, length, ..]) => engine.replace(pages(start, length), Access::default()),
        (call::MREMAP, [start, old_length, length, flags, ..]) => {
            let access = engine.areas.find(start).map(|area| area.access).unwrap_or_default();
            let left = if flags & MREMAP_DONTUNMAP == 0 { Access::default() } else { access };
            if old_length != 0 {
                engine.replace(pages(start, old_length), left)?;
            }
            engine.replace(pages(mapped, length), access)
        }
        (call::MADVISE, [start, length, advice, ..]) if DISCARDING.contains(&advice) => {
            engine.discard(pages(start, length))
        }
        (call::MADVISE, _) => Ok(()),
        (call::SHMAT, _) => engine.areas.read_from_kernel().ok_or(Stop::Aside(fault::UNREADABLE_CODE)),
        (_, [start, length, protection, ..]) if length > 0 => {
            engine.protect(pages(start, length), protection & ALL_ACCESS)
        }
        _ => Ok(()),
    }
}

/// # Safety
/// The arguments are the program's, for `sigaltstack`.
unsafe fn change_signal_stack(local: &Local, arguments: [usize; 6]) -> isize {
    #[derive(Default)]
    #[repr(C)]
    struct Stack {
        start: usize,
        flags: i32,
        size: usize,
    }
    let mut now = Stack::default();
    // SAFETY: the caller's contract, and the second call only writes `now`.
    let result = unsafe {
        let result = raw(call::SIGALTSTACK, arguments);
        raw(call::SIGALTSTACK, [0, &raw mut now as usize, 0, 0, 0, 0]);
        result
    };
    if !tasks::in_vfork_child(local) {
        local.signal_stack.set(now.start);
        local.signal_stack_size.set(now.size);
    }
    result
}
