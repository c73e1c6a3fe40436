//! Notices modules that are loaded from source: an importer looks for the cached form, gives it up, and opens
//! the source. One that only checks the cached form's hash opens the source while the cached form is open.

use super::PLAN;
use crate::exec::wrappers;
use crate::memory::MEMORY;
use crate::shared::cpython::digest;
use crate::shared::layout::{block, header};
use crate::sys::{self, Hidden};
use crate::threads::Block;
use core::ffi::{c_char, c_int};

static OPEN: Hidden = Hidden::new(c"open");
static OPEN64: Hidden = Hidden::new(c"open64");

type Open = unsafe extern "C" fn(*const c_char, c_int, ...) -> c_int;

wrappers! {
    fn open(path: *const c_char, flags: c_int, mode: u32) -> c_int {
        opened(path, sys::function::<Open>(OPEN.address())(path, flags, mode))
    }
    fn open64(path: *const c_char, flags: c_int, mode: u32) -> c_int {
        opened(path, sys::function::<Open>(OPEN64.address())(path, flags, mode))
    }
}

/// The cached form that a thread looked for last.
#[derive(Clone, Copy, Default)]
struct Sought {
    /// A digest of the module's name.
    module: u64,
    /// What opening it returned.
    descriptor: c_int,
    by_pytest: bool,
}

/// # Safety
/// `path` is what `open` was given.
unsafe fn opened(path: *const c_char, descriptor: c_int) -> c_int {
    // SAFETY: the caller's contract.
    if let (Some(block), Some(path)) = (PLAN.get().and(Block::current()), unsafe { sys::text(path) }) {
        let mut sought: Sought = block.get(block::SOUGHT_MODULE);
        // `open` may be called from a signal handler, so this must not wait.
        if let Some(word) = sought.follow(path, descriptor)
            && let Some(memory) = MEMORY.try_lock().as_mut().and_then(|memory| memory.as_mut())
        {
            memory.tally(word);
        }
        block.set(block::SOUGHT_MODULE, sought);
    }
    descriptor
}

impl Sought {
    /// Notes that `path` was opened. If that shows a cold module, returns the header word that counts it.
    fn follow(&mut self, path: &[u8], descriptor: c_int) -> Option<usize> {
        let file = path.rsplit(|&byte| byte == b'/').next()?;
        let module = digest(file.iter().take_while(|&&byte| byte != b'.'));
        if file.ends_with(b".pyc") {
            *self = Self { module, descriptor, by_pytest: file.windows(8).any(|part| part == b"-pytest-") };
            return None;
        }
        let is_source = file.ends_with(b".py") && module == self.module;
        // The lowest free descriptor is used, so a higher one means that the cached form is still open.
        if is_source && (0..descriptor).contains(&self.descriptor) {
            return None;
        }
        let word = if core::mem::take(self).by_pytest { header::REWRITTEN } else { header::COMPILED };
        is_source.then_some(word)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cold(opens: &[(&str, c_int)]) -> Vec<usize> {
        let mut sought = Sought::default();
        opens.iter().filter_map(|(path, descriptor)| sought.follow(path.as_bytes(), *descriptor)).collect()
    }

    #[test]
    fn only_source_opened_in_place_of_its_cached_form_is_cold() {
        let (plain, rewritten) = ("a/__pycache__/m.cpython-314.pyc", "m.cpython-314-pytest-9.0.pyc");
        assert_eq!(cold(&[(plain, -1), ("a/m.py", 3), ("a/m.py", 3)]), [header::COMPILED]);
        assert_eq!(cold(&[(rewritten, 3), ("m.py", 4), ("m.py", 3)]), [header::REWRITTEN]);
        assert!(cold(&[(rewritten, 3), ("m.py", 4)]).is_empty());
        assert!(cold(&[(plain, 3), ("other.py", 3), ("m.py", 3)]).is_empty());
    }
}
