//! Lets programs that are built with AddressSanitizer start.

use core::ffi::c_char;

/// Its runtime stops a program in which another library comes first, in case that library hides `malloc`. The agent
/// hides no allocator, and passes on to the runtime each call that it wraps.
#[unsafe(no_mangle)]
extern "C" fn __asan_default_options() -> *const c_char {
    c"verify_asan_link_order=0".as_ptr()
}
