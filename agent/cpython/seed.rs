//! Fixes the secret of an interpreter that has no `PYTHONHASHSEED` or ignores it, and checks what it came to have.

use super::in_force::PLAN;
use crate::memory::Memory;
use crate::shared::cpython::{HashSecret, digest, record};
use crate::shared::wire::Wire;
use crate::sys;

/// Fills a buffer for which random bytes are asked, if it is the secret. Says whether it did.
///
/// # Safety
/// The caller of `getrandom` is waiting for that buffer.
pub unsafe fn supply_secret(buffer: usize, length: usize) -> bool {
    let secret = PLAN.get().and_then(|plan| plan.secret.as_ref());
    let secret = secret.filter(|secret| secret.address == buffer && secret.bytes.len() == length);
    // SAFETY: the caller's contract.
    secret.map(|secret| unsafe { sys::poke_bytes(buffer, &secret.bytes) }).is_some()
}

/// A program that embeds the interpreter may have given it a seed.
///
/// # Safety
/// The secret is this process's.
pub unsafe fn check(HashSecret { address, bytes }: &HashSecret, memory: &mut Memory) {
    // SAFETY: the caller's contract.
    let found = unsafe { core::slice::from_raw_parts(*address as *const u8, bytes.len()) };
    if found != bytes {
        memory.log(record::OTHER_SECRET, &(digest(found) as u32).to_bytes());
    }
}
