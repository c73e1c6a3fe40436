//! Keeps the agent's own work out of a translated process's counts.

use crate::x86_64::crossing::call_natively;

/// Runs `work` untranslated, with signals held back. All that takes a lock of the agent's must run so, since the
/// translator takes them too. Without the translator it only calls `work`.
pub fn natively<T>(work: impl FnOnce() -> T) -> T {
    extern "C" fn run(work: &mut &mut dyn FnMut()) {
        work();
    }
    let (mut work, mut result) = (Some(work), None);
    let mut once: &mut dyn FnMut() = &mut || result = work.take().map(|work| work());
    call_natively(&mut once, run);
    result.expect("the work was run")
}
