//! Guesses how many instructions an op runs, so that its count can pay for them and its usual path adds nothing.
//! A wrong guess costs only time.

use crate::sys::peek;
use crate::x86_64::decode::{Bytes, Kind, decode};
use core::ops::Range;

/// The most instructions that are looked at.
const BUDGET: usize = 400;
const LONGEST: i16 = 100;
/// How many conditional jumps the path may take.
const MOST_TAKEN: u8 = 3;

/// The length of the first path from `start` that gets to the next op with no call, falling through where it can.
/// Without one, the length of the path up to the first call. The next op is at the end of `code`, or is dispatched to.
///
/// # Safety
/// `code` is readable, and so are the 32 bytes after it.
pub unsafe fn usual_length(start: usize, code: Range<usize>) -> i16 {
    let mut search = Search { code, budget: BUDGET, up_to_call: None };
    // SAFETY: the caller's contract.
    unsafe { search.from(start, 0, MOST_TAKEN) }.or(search.up_to_call).unwrap_or(0)
}

/// Whether `code` makes a call before any other transfer.
///
/// # Safety
/// As for [`usual_length`].
pub unsafe fn starts_with_call(mut code: Range<usize>) -> bool {
    while !code.is_empty() {
        // SAFETY: the caller's contract.
        let instruction = decode(&unsafe { peek::<Bytes>(code.start) });
        if instruction.kind.transfers() {
            return matches!(instruction.kind, Kind::Call { .. } | Kind::IndirectCall);
        }
        code.start += instruction.length.max(1);
    }
    false
}

struct Search {
    code: Range<usize>,
    budget: usize,
    up_to_call: Option<i16>,
}

impl Search {
    /// # Safety
    /// As for [`usual_length`].
    unsafe fn from(&mut self, mut address: usize, mut length: i16, may_take: u8) -> Option<i16> {
        while self.code.contains(&address) && length < LONGEST {
            self.budget = self.budget.checked_sub(1)?;
            // SAFETY: the caller's contract.
            let instruction = decode(&unsafe { peek::<Bytes>(address) });
            (address, length) = (address + instruction.length, length + 1);
            match instruction.kind {
                Kind::Plain | Kind::Nop => {}
                Kind::Jump { distance } => address = address.wrapping_add_signed(distance as isize),
                Kind::Branch { distance, .. } if may_take > 0 => {
                    let target = address.wrapping_add_signed(distance as isize);
                    // SAFETY: the caller's contract.
                    return unsafe {
                        self.from(address, length, may_take)
                            .or_else(|| self.from(target, length, may_take - 1))
                    };
                }
                Kind::Branch { .. } => {}
                Kind::IndirectJump => return Some(length),
                _ => {
                    self.up_to_call.get_or_insert(length);
                    return None;
                }
            }
        }
        (address == self.code.end).then_some(length)
    }
}
