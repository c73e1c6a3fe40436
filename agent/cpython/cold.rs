//! Notices modules that are loaded from source: an importer looks for the cached form, gives it up, and opens
//! the source. One that only checks the cached form's hash opens the source while the cached form is open.

use super::in_force::PLAN;
use crate::block::Block;
use crate::shared::cpython::{counters, digest, head};
use crate::sys::{self, Hidden, wrappers};
use crate::{pthread, translator};
use core::ffi::{c_char, c_int};

static OPEN: Hidden = Hidden::new(c"open");
static OPEN64: Hidden = Hidden::new(c"open64");

type Open = unsafe extern "C" fn(*const c_char, c_int, ...) -> c_int;

wrappers! {
    fn open(path: *const c_char, flags: c_int, mode: u32) -> c_int {
        opened(path, flags, sys::function::<Open>(OPEN.address())(path, flags, mode))
    }
    fn open64(path: *const c_char, flags: c_int, mode: u32) -> c_int {
        opened(path, flags, sys::function::<Open>(OPEN64.address())(path, flags, mode))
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
/// `open` was given `path`, and has just returned `descriptor`.
unsafe fn opened(path: *const c_char, flags: c_int, descriptor: c_int) -> c_int {
    const ENOENT: c_int = 2;
    // After any other error, the kernel may not have been able to read the path.
    if PLAN.get().is_none() || descriptor < 0 && sys::errno() != ENOENT {
        return descriptor;
    }
    pthread::adopt();
    // SAFETY: the kernel has read it.
    if let (Some(block), Some(path)) = (Block::current(), unsafe { sys::text(path) }) {
        if descriptor >= 0 {
            translator::note_opening(path, flags);
        }
        let mut sought = Sought {
            module: block.get(head::SOUGHT_MODULE),
            descriptor: block.get::<u32>(head::SOUGHT_DESCRIPTOR) as c_int,
            by_pytest: block.get::<u8>(head::SOUGHT_BY_PYTEST) != 0,
        };
        if let Some(counter) = sought.follow(path, descriptor) {
            block.add(counter, 1);
        }
        block.set(head::SOUGHT_MODULE, sought.module);
        block.set(head::SOUGHT_DESCRIPTOR, sought.descriptor as u32);
        block.set(head::SOUGHT_BY_PYTEST, u8::from(sought.by_pytest));
    }
    descriptor
}

impl Sought {
    /// Notes that `path` was opened. If that shows a cold module, returns its counter.
    fn follow(&mut self, path: &[u8], descriptor: c_int) -> Option<u32> {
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
        let counter = if core::mem::take(self).by_pytest { counters::REWRITTEN } else { counters::COMPILED };
        is_source.then_some(counter)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cold(opens: &[(&str, c_int)]) -> Vec<u32> {
        let mut sought = Sought::default();
        opens.iter().filter_map(|(path, descriptor)| sought.follow(path.as_bytes(), *descriptor)).collect()
    }

    #[test]
    fn only_source_opened_in_place_of_its_cached_form_is_cold() {
        let (plain, rewritten) = ("a/__pycache__/m.cpython-314.pyc", "m.cpython-314-pytest-9.0.pyc");
        assert_eq!(cold(&[(plain, -1), ("a/m.py", 3), ("a/m.py", 3)]), [counters::COMPILED]);
        assert_eq!(cold(&[(rewritten, 3), ("m.py", 4), ("m.py", 3)]), [counters::REWRITTEN]);
        assert!(cold(&[(rewritten, 3), ("m.py", 4)]).is_empty());
        assert!(cold(&[(plain, 3), ("other.py", 3), ("m.py", 3)]).is_empty());
    }
}
