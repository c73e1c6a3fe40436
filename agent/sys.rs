//! System calls, made directly so that `errno` and cancellation are left alone, and a few things from libc.

use alloc::vec::Vec;
use core::arch::asm;
use core::ffi::{CStr, c_char, c_int, c_void};
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub const READ_WRITE: usize = 3;
pub const MAP_SHARED: usize = 1;
pub const MAP_PRIVATE_ANONYMOUS: usize = 0x4022;
pub const MAP_FIXED: usize = 0x10;
pub const NO_FILE: usize = usize::MAX;
const EINTR: isize = -4;

/// System call numbers.
pub mod call {
    pub const CLOSE: usize = 3;
    pub const STAT: usize = 4;
    pub const MMAP: usize = 9;
    pub const MPROTECT: usize = 10;
    pub const MUNMAP: usize = 11;
    pub const ACCESS: usize = 21;
    pub const SCHED_YIELD: usize = 24;
    pub const MREMAP: usize = 25;
    pub const GETPID: usize = 39;
    pub const SOCKET: usize = 41;
    pub const CONNECT: usize = 42;
    pub const SENDTO: usize = 44;
    pub const RECVMSG: usize = 47;
    pub const SHUTDOWN: usize = 48;
    pub const SETSOCKOPT: usize = 54;
    pub const GETSOCKOPT: usize = 55;
    pub const GETCWD: usize = 79;
    pub const GETEUID: usize = 107;
    pub const ARCH_PRCTL: usize = 158;
    pub const GETTID: usize = 186;
    pub const TGKILL: usize = 234;
}

unsafe extern "C" {
    pub static environ: *const *const c_char;
    fn getenv(name: *const c_char) -> *const c_char;
    fn dlsym(handle: isize, name: *const c_char) -> usize;
    safe fn dlerror() -> *const c_char;
    safe fn __errno_location() -> *mut c_int;
    fn dl_iterate_phdr(
        visit: extern "C" fn(&LoadedFile, usize, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
}

/// Makes a system call, again if a signal interrupts it.
///
/// # Safety
/// The arguments must be valid for the call, and its effects must not break Rust's view of memory.
pub unsafe fn syscall<const N: usize>(number: usize, given: [usize; N]) -> Option<usize> {
    let mut args = [0; 6];
    args[..N].copy_from_slice(&given);
    loop {
        let result: isize;
        // SAFETY: this is Linux's calling convention; the rest is the caller's contract.
        unsafe {
            asm!("syscall", inlateout("rax") number => result, in("rdi") args[0], in("rsi") args[1],
                in("rdx") args[2], in("r10") args[3], in("r8") args[4], in("r9") args[5],
                out("rcx") _, out("r11") _, options(nostack));
        }
        if result != EINTR {
            return (!(-4095..0).contains(&result)).then_some(result as usize);
        }
    }
}

/// The result of a system call that takes no arguments and cannot fail.
pub fn ask(number: usize) -> usize {
    // SAFETY: such calls touch no memory.
    unsafe { syscall(number, []) }.unwrap_or(0)
}

/// Maps private memory at `address`, if nothing is there.
pub fn map_free(address: usize, length: usize) -> bool {
    const MAP_FIXED_NOREPLACE: usize = 0x10_0000;
    let flags = MAP_PRIVATE_ANONYMOUS | MAP_FIXED_NOREPLACE;
    // SAFETY: the flags forbid replacing a mapping.
    unsafe { syscall(call::MMAP, [address, length, READ_WRITE, flags, NO_FILE, 0]) == Some(address) }
}

/// `name` with the working folder before it, if it is the relative name of a file that exists.
pub fn absolute(name: Vec<u8>) -> Vec<u8> {
    if matches!(name.first(), None | Some(b'/' | b'<')) {
        return name;
    }
    let (terminated, mut folder) = ([&name[..], &[0]].concat(), alloc::vec![0; 4096]);
    // SAFETY: the first is a C string, and the second has the length given.
    let length = unsafe {
        syscall(call::ACCESS, [terminated.as_ptr() as usize, 0])
            .and_then(|_| syscall(call::GETCWD, [folder.as_mut_ptr() as usize, folder.len()]))
    };
    length
        .and_then(|length| folder.get(..length.checked_sub(1)?))
        .map(|folder| [folder, b"/", &name].concat())
        .unwrap_or(name)
}

/// The value of an environment variable, until the program changes it.
pub fn variable(name: &CStr) -> Option<&'static [u8]> {
    // SAFETY: `getenv` returns null or a C string.
    unsafe { text(getenv(name.as_ptr())) }
}

/// The bytes of a C string.
///
/// # Safety
/// `pointer` is null or a C string that outlives the result's use.
pub unsafe fn text(pointer: *const c_char) -> Option<&'static [u8]> {
    // SAFETY: the caller's contract.
    (!pointer.is_null()).then(|| unsafe { CStr::from_ptr(pointer) }.to_bytes())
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
            self.1.store(lookup(RTLD_NEXT, self.0).unwrap_or(0), Relaxed);
        }
        self.1.load(Relaxed)
    }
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

/// The start of `struct dl_phdr_info`.
#[repr(C)]
struct LoadedFile {
    bias: usize,
    name: *const c_char,
    segments: *const Segment,
    segment_count: u16,
}

/// `Elf64_Phdr`.
#[repr(C)]
struct Segment {
    kind: u32,
    flags: u32,
    offset: usize,
    address: usize,
    physical_address: usize,
    file_size: usize,
    size: usize,
    alignment: usize,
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
