//! Notices modules that are loaded from source: an importer looks for the cached form, then opens the source.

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
        opening(sys::text(path));
        sys::function::<Open>(OPEN.address())(path, flags, mode)
    }
    fn open64(path: *const c_char, flags: c_int, mode: u32) -> c_int {
        opening(sys::text(path));
        sys::function::<Open>(OPEN64.address())(path, flags, mode)
    }
}

fn opening(path: Option<&[u8]>) -> Option<()> {
    let block = PLAN.get().and(Block::current())?;
    let (cold, sought) = follow(block.get(block::SOUGHT_MODULE), path?);
    block.set(block::SOUGHT_MODULE, sought);
    // `open` may be called from a signal handler, so this must not wait.
    cold.map(|word| MEMORY.try_lock()?.as_mut().map(|memory| memory.tally(word)))?
}

/// Given the module sought so far, the header word that opening `path` adds to, and the module sought now.
/// A module is a digest of its name, odd if pytest seeks it.
fn follow(sought: u64, path: &[u8]) -> (Option<usize>, u64) {
    let file = path.rsplit(|&byte| byte == b'/').next().unwrap_or_default();
    let module = || digest(file.iter().take_while(|&&byte| byte != b'.')) << 1;
    if file.ends_with(b".pyc") {
        return (None, module() | u64::from(file.windows(8).any(|part| part == b"-pytest-")));
    }
    let word = if sought & 1 == 0 { header::COMPILED } else { header::REWRITTEN };
    ((file.ends_with(b".py") && sought & !1 == module()).then_some(word), 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn cold(paths: &[&str]) -> Vec<usize> {
        let mut sought = 0;
        let step = |path: &&str| {
            let word;
            (word, sought) = follow(sought, path.as_bytes());
            word
        };
        paths.iter().filter_map(step).collect()
    }

    #[test]
    fn only_source_opened_after_its_cached_form_is_cold() {
        assert_eq!(cold(&["a/__pycache__/m.cpython-314.pyc", "a/m.py", "a/m.py"]), [header::COMPILED]);
        assert_eq!(cold(&["__pycache__/t.cpython-314-pytest-9.0.pyc", "t.py"]), [header::REWRITTEN]);
        assert!(cold(&["__pycache__/m.cpython-314.pyc", "other.py", "m.py"]).is_empty());
    }
}
