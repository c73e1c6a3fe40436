//! Takes out of this process's environment what the agent of its parent put in, so that the program sees only the
//! variables that it was given.

use crate::sys::{self, strings};
use alloc::vec::Vec;
use core::ffi::c_char;

pub const PRELOAD: &[u8] = b"LD_PRELOAD=";
/// Holds the session, and says that the last of the preloaded libraries was added with it.
pub const MARKER: &[u8] = b"OPCOST_STOWAWAY=";

/// Returns the session, if one came this way.
///
/// # Safety
/// Libraries are still being initialized, so nothing else is using the environment.
pub unsafe fn take() -> Option<Vec<u8>> {
    const AT_IGNORE: usize = 1;
    // SAFETY: the caller's contract. The list and its strings are writable, and every index is within them.
    unsafe {
        let list = sys::environ.cast_mut();
        let (marker, session) = strings(list)
            .enumerate()
            .find_map(|(index, entry)| Some((index, entry.strip_prefix(MARKER)?.to_vec())))?;
        let (preload, libraries) =
            strings(list).enumerate().filter(|(_, entry)| entry.starts_with(PRELOAD)).last()?;
        let (length, kept) = (strings(list).count(), libraries.iter().rposition(|&byte| byte == b':'));
        // `/proc` shows these bytes too.
        for (index, from) in [(marker, 0), (preload, kept.unwrap_or(0))] {
            let entry = (*list.add(index)).cast_mut();
            let end = sys::text(entry).map_or(0, <[u8]>::len);
            entry.add(from).write_bytes(0, end - from);
        }
        let mut remaining = 0;
        for index in (0..length).filter(|&index| index != marker && (index != preload || kept.is_some())) {
            *list.add(remaining) = *list.add(index);
            remaining += 1;
        }
        *list.add(remaining) = core::ptr::null();
        if remaining + 2 == length {
            // Some runtimes look for the kernel's auxiliary vector just after the list. This makes an entry of the gap.
            *list.add(remaining + 1) = AT_IGNORE as *const c_char;
        }
        Some(session)
    }
}
