//! The few things that only libc or its loader can tell.

use super::raw::{DynamicEntry, LoadedFile, ProgramHeader};
use super::unchecked::{function, peek, strings};
use crate::natively::natively;
use crate::x86_64::system_call;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

unsafe extern "C" {
    pub static environ: *const *const c_char;
    fn dlsym(handle: isize, name: *const c_char) -> usize;
    fn dlopen(path: *const c_char, flags: c_int) -> usize;
    safe fn dlerror() -> *const c_char;
    safe fn __errno_location() -> *mut c_int;
    fn dl_iterate_phdr(
        visit: extern "C" fn(&LoadedFile, usize, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
}

/// An environment variable. It reads the list itself, which a shell's own `getenv` may not.
///
/// # Safety
/// The value is used before the environment changes.
pub unsafe fn borrowed_variable(name: &[u8]) -> Option<&'static [u8]> {
    // SAFETY: `environ` is such a list; the rest is the caller's contract.
    unsafe { strings(environ) }.find_map(|entry| entry.strip_prefix(name)?.strip_prefix(b"="))
}

pub fn variable(name: &[u8]) -> Option<alloc::vec::Vec<u8>> {
    // SAFETY: it is copied at once.
    unsafe { borrowed_variable(name) }.map(<[u8]>::to_vec)
}

/// What the loader gave, if anything.
fn found(result: usize) -> Option<usize> {
    if result == 0 {
        // The program must not find our error.
        dlerror();
    }
    (result != 0).then_some(result)
}

/// Where the loader looks for a symbol.
#[derive(Clone, Copy)]
pub struct SymbolScope(isize);

impl SymbolScope {
    const PROCESS: Self = Self(0);
    const AFTER_AGENT: Self = Self(-1);

    /// A library that is loaded, and from now on stays so.
    pub fn keep(path: &CStr) -> Option<Self> {
        const LAZY_IF_LOADED: c_int = 5;
        // SAFETY: nothing is loaded, so none of its code runs.
        found(unsafe { dlopen(path.as_ptr(), LAZY_IF_LOADED) }).map(|handle| Self(handle as isize))
    }

    pub fn symbol(self, name: &CStr) -> Option<usize> {
        // SAFETY: the handle is a pseudo-handle, or one that is never closed.
        found(unsafe { dlsym(self.0, name.as_ptr()) })
    }
}

/// The address of a symbol that the process exports.
pub fn symbol(name: &CStr) -> Option<usize> {
    SymbolScope::PROCESS.symbol(name)
}

/// The definition that one of the agent's own hides.
pub struct Hidden(&'static CStr, AtomicUsize);

impl Hidden {
    pub const fn new(name: &'static CStr) -> Self {
        Self(name, AtomicUsize::new(0))
    }

    pub fn name(&self) -> &'static CStr {
        self.0
    }

    /// Its address, which is looked up once, or 0.
    pub fn address(&self) -> usize {
        if self.known_address() == 0 {
            self.1.store(natively(|| SymbolScope::AFTER_AGENT.symbol(self.0)).unwrap_or(0), Relaxed);
        }
        self.known_address()
    }

    /// The same, but 0 if it has not been looked up.
    pub fn known_address(&self) -> usize {
        self.1.load(Relaxed)
    }

    /// The address of an older version.
    pub fn version(&self, version: &CStr) -> Option<usize> {
        // Looked up, not linked, so that the agent loads harmlessly under a libc that lacks it.
        // SAFETY: this is its C signature.
        let dlvsym: extern "C" fn(isize, *const c_char, *const c_char) -> usize =
            unsafe { function(symbol(c"dlvsym")?) };
        found(dlvsym(SymbolScope::AFTER_AGENT.0, self.0.as_ptr(), version.as_ptr()))
    }
}

/// Makes a system call as libc's `syscall` does: once, and with any error in `errno`.
///
/// # Safety
/// The program asked for it.
pub unsafe fn syscall_as_libc(number: usize, arguments: [usize; 6]) -> isize {
    // SAFETY: the caller's contract, and every thread has an `errno`.
    unsafe {
        let result = system_call::raw(number, arguments);
        if (-4095..0).contains(&result) {
            *__errno_location() = -result as c_int;
            return -1;
        }
        result
    }
}

pub fn errno() -> c_int {
    // SAFETY: every thread has an `errno`.
    unsafe { *__errno_location() }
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
        Self(errno())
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
pub struct LoadedImage {
    /// Its path, which is empty for the executable.
    pub path: &'static CStr,
    /// What was added to its addresses.
    pub bias: usize,
    /// Its lowest address.
    pub start: usize,
    /// The names of the symbols and versions that it defines or needs, each ended by NUL.
    names: &'static [u8],
}

impl LoadedImage {
    pub fn has_name(&self, name: &CStr) -> bool {
        // A linker may keep one name as the end of another.
        self.names.split(|&byte| byte == 0).any(|entry| entry.ends_with(name.to_bytes()))
    }
}

/// # Safety
/// `dynamic` is the dynamic section of a file that stays loaded, whose addresses had `bias` added.
unsafe fn names(dynamic: usize, bias: usize) -> Option<&'static [u8]> {
    const DT_STRTAB: usize = 5;
    const DT_STRSZ: usize = 10;
    // SAFETY: the caller's contract. The section ends with a tag of 0.
    unsafe {
        let value = |tag| {
            let entries = (dynamic..).step_by(size_of::<DynamicEntry>()).map(|at| peek::<DynamicEntry>(at));
            entries.take_while(|entry| entry.tag != 0).find(|entry| entry.tag == tag).map(|entry| entry.value)
        };
        // The loader adds the bias to the section only if that is writable.
        let table = value(DT_STRTAB).map(|table| if table < bias { table + bias } else { table })?;
        Some(core::slice::from_raw_parts(table as *const u8, value(DT_STRSZ)?))
    }
}

/// The loaded file that holds `address`.
///
/// # Safety
/// It stays loaded while the result is in use.
pub unsafe fn image_of(address: usize) -> Option<LoadedImage> {
    extern "C" fn visit(file: &LoadedFile, _: usize, data: *mut c_void) -> c_int {
        const PT_LOAD: u32 = 1;
        const PT_DYNAMIC: u32 = 2;
        // SAFETY: `data` is the pair below, and the loader's description is of a file that stays loaded.
        let ((address, found), segments, path) = unsafe {
            let segments = core::slice::from_raw_parts(file.segments, file.segment_count.into());
            (&mut *data.cast::<(usize, Option<LoadedImage>)>(), segments, CStr::from_ptr(file.name))
        };
        let loaded = || segments.iter().filter(|segment| segment.kind == PT_LOAD);
        let start = |segment: &ProgramHeader| file.bias + segment.address;
        if loaded().any(|segment| address.wrapping_sub(start(segment)) < segment.size) {
            let dynamic = segments.iter().find(|segment| segment.kind == PT_DYNAMIC).map(start);
            // SAFETY: as above.
            let names = dynamic.and_then(|dynamic| unsafe { names(dynamic, file.bias) }).unwrap_or_default();
            *found =
                loaded().map(start).min().map(|start| LoadedImage { path, bias: file.bias, start, names });
        }
        found.is_some().into()
    }
    let mut search = (address, None);
    // SAFETY: `visit` reads `search` as what it is.
    unsafe { dl_iterate_phdr(visit, (&raw mut search).cast()) };
    search.1
}
