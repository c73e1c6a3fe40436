//! The few things that only libc or its loader can tell.

use super::raw::{LoadedFile, Segment};
use super::unchecked::strings;
use crate::natively::natively;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

unsafe extern "C" {
    pub static environ: *const *const c_char;
    fn dlsym(handle: isize, name: *const c_char) -> usize;
    safe fn dlerror() -> *const c_char;
    safe fn __errno_location() -> *mut c_int;
    fn dl_iterate_phdr(
        visit: extern "C" fn(&LoadedFile, usize, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
}

/// A copy of an environment variable. It reads the list itself, which a shell's own `getenv` may not.
pub fn variable(name: &[u8]) -> Option<alloc::vec::Vec<u8>> {
    // SAFETY: `environ` is such a list, and the entry is copied at once.
    let mut entries = unsafe { strings(environ) };
    entries.find_map(|entry| entry.strip_prefix(name)?.strip_prefix(b"=")).map(<[u8]>::to_vec)
}

fn lookup(handle: isize, name: &CStr) -> Option<usize> {
    // SAFETY: `handle` is one of the two pseudo-handles.
    let address = unsafe { dlsym(handle, name.as_ptr()) };
    if address == 0 {
        // The program must not find our error.
        dlerror();
    }
    (address != 0).then_some(address)
}

/// The address of a symbol that the process exports.
pub fn symbol(name: &CStr) -> Option<usize> {
    lookup(0, name)
}

/// The definition that one of the agent's own hides.
pub struct Hidden(&'static CStr, AtomicUsize);

impl Hidden {
    pub const fn new(name: &'static CStr) -> Self {
        Self(name, AtomicUsize::new(0))
    }

    /// Its address, which is looked up once.
    pub fn address(&self) -> usize {
        const RTLD_NEXT: isize = -1;
        if self.1.load(Relaxed) == 0 {
            self.1.store(natively(|| lookup(RTLD_NEXT, self.0)).unwrap_or(0), Relaxed);
        }
        self.1.load(Relaxed)
    }
}

/// Defines wrappers for C functions. Each one's safety contract is that of the function that it hides.
macro_rules! wrappers {
    ($(fn $name:ident($($argument:ident: $kind:ty),*) -> $result:ty $body:block)*) => {$(
        #[cfg_attr(preloaded, unsafe(no_mangle))]
        unsafe extern "C" fn $name($($argument: $kind),*) -> $result {
            // SAFETY: the arguments go, as they came, to a function of the same signature.
            unsafe { $body }
        }
    )*};
}
pub(crate) use wrappers;

/// Puts `errno` back when it is dropped.
pub struct KeptErrno(c_int);

impl KeptErrno {
    pub fn new() -> Self {
        // SAFETY: every thread has an `errno`.
        Self(unsafe { *__errno_location() })
    }
}

impl Drop for KeptErrno {
    fn drop(&mut self) {
        // SAFETY: every thread has an `errno`.
        unsafe { *__errno_location() = self.0 }
    }
}

/// A loaded ELF file.
#[derive(Clone, Copy)]
pub struct Image {
    /// Its path, which is empty for the executable.
    pub path: &'static CStr,
    /// What was added to its addresses.
    pub bias: usize,
    /// Its lowest address.
    pub start: usize,
}

/// The loaded file that holds `address`.
pub fn image_of(address: usize) -> Option<Image> {
    extern "C" fn visit(file: &LoadedFile, _: usize, data: *mut c_void) -> c_int {
        const PT_LOAD: u32 = 1;
        // SAFETY: `data` is the pair below, and the loader's description is of a file that stays loaded.
        let ((address, found), segments, path) = unsafe {
            let segments = core::slice::from_raw_parts(file.segments, file.segment_count.into());
            (&mut *data.cast::<(usize, Option<Image>)>(), segments, CStr::from_ptr(file.name))
        };
        let loaded = || segments.iter().filter(|segment| segment.kind == PT_LOAD);
        let start = |segment: &Segment| file.bias + segment.address;
        if loaded().any(|segment| address.wrapping_sub(start(segment)) < segment.size) {
            *found = loaded().map(start).min().map(|start| Image { path, bias: file.bias, start });
        }
        found.is_some().into()
    }
    let mut search = (address, None);
    // SAFETY: `visit` reads `search` as what it is.
    unsafe { dl_iterate_phdr(visit, (&raw mut search).cast()) };
    search.1
}
