//! Checks the program's pointers, so that a bad one gets its error from the kernel and is no crash in the agent.

use super::unchecked::peek;
use crate::shared::layout::PAGE;
use crate::x86_64::system_call::{call, raw};
use core::ffi::c_char;

/// Whether 32 bytes can be read at `address`. The kernel reads an action before it finds that SIGKILL can have none.
pub fn is_readable(address: usize) -> bool {
    const SIGKILL: usize = 9;
    const EFAULT: isize = -14;
    // SAFETY: the call always fails.
    address != 0 && unsafe { raw(call::SIGACTION, [SIGKILL, address, 0, 8, 0, 0]) } != EFAULT
}

/// Reads memory, and asks about each page as it comes to it.
#[derive(Default)]
struct CheckedReader {
    page: Option<usize>,
}

impl CheckedReader {
    /// # Safety
    /// Any bytes are a `T`, and no other thread is unmapping them.
    unsafe fn read<T: Copy>(&mut self, address: usize) -> Option<T> {
        for page in [address, address.checked_add(size_of::<T>() - 1)?].map(|byte| byte / PAGE * PAGE) {
            (self.page == Some(page) || is_readable(page)).then(|| self.page = Some(page))?;
        }
        // SAFETY: its pages can be read.
        Some(unsafe { peek(address) })
    }
}

/// Whether each of `texts` is a C string, and each of `lists` is null or a list of those.
///
/// # Safety
/// No other thread is unmapping them.
pub unsafe fn are_readable<const T: usize, const L: usize>(
    texts: [*const c_char; T],
    lists: [*const *const c_char; L],
) -> bool {
    let (mut bytes, mut words) = (CheckedReader::default(), CheckedReader::default());
    let mut is_text = |start: usize| {
        // SAFETY: the caller's contract.
        (start..).map_while(|address| unsafe { bytes.read::<u8>(address) }).any(|byte| byte == 0)
    };
    texts.iter().all(|&text| is_text(text as usize))
        && lists.iter().filter(|list| !list.is_null()).all(|&list| {
            // SAFETY: the caller's contract.
            let entries =
                (list as usize..).step_by(8).map_while(|address| unsafe { words.read::<usize>(address) });
            entries.take_while(|&entry| entry == 0 || is_text(entry)).any(|entry| entry == 0)
        })
}
