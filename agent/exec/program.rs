//! Finds the file that is about to be run, and tells whether its loader would take the agent. A program that would
//! not must get no variable of the agent's, since nothing would take it away.

use crate::sys::raw::{ElfHeader, ProgramHeader};
use crate::sys::{self, Descriptor, Text, call, syscall};
use crate::x86_64::system_call::{ELF_MACHINE, FileStatus, LOADER};
use core::ffi::{CStr, c_char, c_int};

type Path = Text<4096>;

/// Scripts whose interpreters are scripts, as far as the kernel goes.
const DEEPEST: usize = 4;
pub const AT_FDCWD: c_int = -100;

/// A program, as a call names it.
#[derive(Clone, Copy)]
pub enum Program {
    /// By its path from this folder's descriptor. An empty path means the descriptor's own file.
    At(c_int, *const c_char),
    /// By a name to look for in `PATH`, unless it has a slash.
    Sought(*const c_char),
}

/// What would come of preloading the agent into a program.
#[derive(Clone, Copy, PartialEq)]
pub enum Welcome {
    Loaded,
    /// It is static, privileged or of another libc, and so may not load the agent.
    Unsure,
    /// It is for another processor, whose loader complains.
    Complaint,
}

impl Program {
    pub fn name(self) -> *const c_char {
        let (Self::At(_, name) | Self::Sought(name)) = self;
        name
    }

    /// Its file, if there is one that could be run.
    ///
    /// # Safety
    /// Its name is a C string.
    pub unsafe fn path(self) -> Option<Path> {
        // SAFETY: the caller's contract.
        let name = unsafe { sys::text(self.name()) }?;
        let runnable = |parts: &[&[u8]]| Path::join(parts).filter(|path| may_run(path.as_c_str()));
        match self {
            Self::Sought(_) if !name.contains(&b'/') => {
                // SAFETY: the value is used at once, as libc's own search uses it.
                let folders = unsafe { sys::borrowed_variable(b"PATH") }.unwrap_or(b"/bin:/usr/bin");
                let in_folder =
                    |folder: &[u8]| runnable(&[folder, if folder.is_empty() { b"" } else { b"/" }, name]);
                folders.split(|&byte| byte == b':').find_map(in_folder)
            }
            Self::At(folder @ 0.., _) if !name.starts_with(b"/") => {
                let digits: [u8; 10] =
                    core::array::from_fn(|place| b'0' + (folder / 10i32.pow(9 - place as u32) % 10) as u8);
                let number = &digits[9 - folder.max(1).ilog10() as usize..];
                runnable(&[b"/proc/self/fd/", number, if name.is_empty() { b"" } else { b"/" }, name])
            }
            _ => runnable(&[name]),
        }
    }

    /// # Safety
    /// Its name is a C string.
    pub unsafe fn welcome(self) -> Welcome {
        // SAFETY: the caller's contract.
        unsafe { self.path() }.and_then(|path| welcome(path.as_c_str(), DEEPEST)).unwrap_or(Welcome::Unsure)
    }
}

fn mode(path: &CStr) -> Option<u32> {
    let mut status = FileStatus::default();
    // SAFETY: the arguments are a C string and a `struct stat`.
    unsafe { syscall(call::STAT, [path.as_ptr() as usize, &raw mut status as usize]) }.map(|_| status.mode)
}

fn may_run(path: &CStr) -> bool {
    const X_OK: usize = 1;
    const KIND: u32 = 0o170_000;
    const REGULAR: u32 = 0o100_000;
    // SAFETY: the argument is a C string.
    mode(path).is_some_and(|mode| mode & KIND == REGULAR)
        && unsafe { syscall(call::ACCESS, [path.as_ptr() as usize, X_OK]) }.is_some()
}

/// Whether running it raises privileges, so that the loader ignores the agent.
fn is_privileged(path: &CStr) -> bool {
    const SET_ID: u32 = 0o6000;
    let capabilities = [path, c"security.capability"].map(|text| text.as_ptr() as usize);
    // SAFETY: the arguments are C strings, and with no buffer only a size is asked for.
    mode(path).is_none_or(|mode| mode & SET_ID != 0)
        || unsafe { syscall(call::GETXATTR, capabilities) }.is_some()
}

fn welcome(path: &CStr, depth: usize) -> Option<Welcome> {
    const PT_INTERP: u32 = 3;
    let file = may_run(path).then(|| Descriptor::open(path))??;
    let start: [u8; 256] = file.read_at(0)?;
    if let Some(line) = start.strip_prefix(b"#!") {
        let interpreter = line.split(|byte| b" \t\n\0".contains(byte)).find(|word| !word.is_empty())?;
        return welcome(Text::<256>::join(&[interpreter])?.as_c_str(), depth.checked_sub(1)?);
    }
    if !start.starts_with(b"\x7fELF") {
        // It is refused, or else given to the shell.
        return welcome(c"/bin/sh", depth.checked_sub(1)?);
    }
    let header: ElfHeader = file.read_at(0)?;
    if header.machine != ELF_MACHINE || usize::from(header.segment_size) != size_of::<ProgramHeader>() {
        return Some(Welcome::Complaint);
    }
    let segment = |index: u16| {
        file.read_at::<ProgramHeader>(
            header.segments.wrapping_add(usize::from(index) * size_of::<ProgramHeader>()),
        )
    };
    let loader = (0..header.segment_count).map_while(segment).find(|segment| segment.kind == PT_INTERP)?;
    let name: [u8; 256] = file.read_at(loader.offset)?;
    let name = CStr::from_bytes_until_nul(&name).ok()?.to_bytes();
    (name.ends_with(LOADER) && !is_privileged(path)).then_some(Welcome::Loaded)
}
