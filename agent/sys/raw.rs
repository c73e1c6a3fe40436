//! The layouts of the C structures that the agent passes or reads, on 64-bit Linux.

use core::ffi::{c_char, c_int};

/// `struct timeval`.
#[repr(C)]
pub struct TimeValue {
    pub seconds: u64,
    pub microseconds: u64,
}

/// `struct ucred`.
#[derive(Default)]
#[repr(C)]
pub struct Credentials {
    pub process: u32,
    pub user: u32,
    pub group: u32,
}

/// `struct iovec`.
#[repr(C)]
pub struct Buffer {
    pub start: *mut u8,
    pub length: usize,
}

/// `struct cmsghdr`, with one descriptor.
#[derive(Default)]
#[repr(C)]
pub struct PassedDescriptor {
    pub length: usize,
    pub level: c_int,
    pub kind: c_int,
    pub descriptor: c_int,
}

/// `struct msghdr`.
#[repr(C)]
pub struct Message {
    pub name: usize,
    pub name_length: u32,
    pub buffers: *const Buffer,
    pub buffer_count: usize,
    pub control: *mut PassedDescriptor,
    pub control_length: usize,
    pub flags: c_int,
}

/// The start of `struct dl_phdr_info`.
#[repr(C)]
pub struct LoadedFile {
    pub bias: usize,
    pub name: *const c_char,
    pub segments: *const ProgramHeader,
    pub segment_count: u16,
}

/// `Elf64_Phdr`.
#[repr(C)]
pub struct ProgramHeader {
    pub kind: u32,
    pub flags: u32,
    pub offset: usize,
    pub address: usize,
    pub physical_address: usize,
    pub file_size: usize,
    pub size: usize,
    pub alignment: usize,
}

/// `Elf64_Ehdr`, as far as it tells of segments.
#[repr(C)]
pub struct ElfHeader {
    pub identity: [u8; 16],
    pub kind: u16,
    pub machine: u16,
    pub version: u32,
    pub entry: usize,
    pub segments: usize,
    pub sections: usize,
    pub flags: u32,
    pub size: u16,
    pub segment_size: u16,
    pub segment_count: u16,
}

/// `Elf64_Dyn`.
#[derive(Clone, Copy)]
#[repr(C)]
pub struct DynamicEntry {
    pub tag: usize,
    pub value: usize,
}

/// What can be read from a file.
///
/// # Safety
/// Any bytes are a value of it.
pub unsafe trait Plain {}

// SAFETY: all its fields are integers.
unsafe impl Plain for ElfHeader {}
// SAFETY: likewise.
unsafe impl Plain for ProgramHeader {}
// SAFETY: likewise.
unsafe impl<const N: usize> Plain for [u8; N] {}
