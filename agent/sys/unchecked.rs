//! Reading, writing and calling at bare addresses.

use core::ffi::{CStr, c_char};

/// The bytes of a C string.
///
/// # Safety
/// `pointer` is null or a C string that outlives the result's use.
pub unsafe fn text(pointer: *const c_char) -> Option<&'static [u8]> {
    // SAFETY: the caller's contract.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_bytes())
}

/// The strings of a list such as `environ`.
///
/// # Safety
/// `list` is null, or C strings ended by a null pointer.
pub unsafe fn strings(list: *const *const c_char) -> impl Iterator<Item = &'static [u8]> {
    // SAFETY: the caller's contract; the iteration stops at the null pointer.
    (0..).map_while(move |index| if list.is_null() { None } else { unsafe { text(*list.add(index)) } })
}

/// The function at `address`.
///
/// # Safety
/// `F` is a function pointer type that matches the function there.
pub unsafe fn function<F: Copy>(address: usize) -> F {
    // SAFETY: the caller's contract.
    unsafe { core::mem::transmute_copy(&address) }
}

/// The value at `address`.
///
/// # Safety
/// A `T` is readable there.
pub unsafe fn peek<T: Copy>(address: usize) -> T {
    // SAFETY: the caller's contract.
    unsafe { (address as *const T).read_unaligned() }
}

/// Stores `value` at `address`.
///
/// # Safety
/// A `T` is writable there, and no Rust reference points to it.
pub unsafe fn poke<T: Copy>(address: usize, value: T) {
    // SAFETY: the caller's contract.
    unsafe { (address as *mut T).write_unaligned(value) }
}

/// Stores `bytes` at `address`.
///
/// # Safety
/// As for [`poke`].
pub unsafe fn poke_bytes(address: usize, bytes: &[u8]) {
    // SAFETY: the caller's contract.
    unsafe { (address as *mut u8).copy_from_nonoverlapping(bytes.as_ptr(), bytes.len()) }
}
