//! What the kernel puts on the stack for a signal's handler.

use super::local::{RCX, Register, Unbanked};
use crate::lock::Fixed;

const TRAP_FLAG: usize = 0x100;
/// The flags that a handler and the translator start with: interrupts, and the bit that is always set.
pub const PLAIN_FLAGS: usize = 0x202;

/// `siginfo_t`.
#[repr(C)]
pub struct Info {
    number: i32,
    error: i32,
    /// Above 0 if the kernel sent the signal.
    pub code: i32,
    /// For a fault: the address at fault.
    pub address: usize,
    rest: [usize; 13],
}

/// The kernel's `ucontext`.
#[repr(C)]
pub struct Context {
    header: [usize; 5],
    /// R8 to R15, RDI, RSI, RBP, RBX, RDX, RAX, RCX and RSP.
    registers: [usize; 16],
    pub instruction: usize,
    flags: usize,
    about_the_fault: [usize; 5],
    vectors: *mut Vectors,
    /// The kernel neither sets nor reads these.
    pub unused: [usize; 8],
    pub mask: u64,
}

/// The start of what `xsave` stores.
#[repr(C)]
struct Vectors {
    x87: [u64; 20],
    xmm: [[u64; 2]; 16],
    reserved: [u64; 12],
    /// A bit for each part that was stored. The others hold zeros, whatever is in memory.
    stored: u64,
}

/// A part of what `xsave` stores that has some of each of 16 vector registers.
struct Part {
    bit: u64,
    offset: usize,
    /// Which words of a register.
    words: core::ops::Range<usize>,
}

static PARTS: Fixed<[Part; 3]> = Fixed::new();

pub fn prepare(wide_vectors: bool) {
    const YMM_OFFSET: usize = 576;
    let xmm = Part { bit: 2, offset: core::mem::offset_of!(Vectors, xmm), words: 0..2 };
    // In a virtual machine `cpuid` takes many microseconds.
    let zmm_offset = if wide_vectors { core::arch::x86_64::__cpuid_count(13, 6).ebx as usize } else { 0 };
    let zmm = Part { bit: 64, offset: zmm_offset, words: 4..if wide_vectors { 8 } else { 4 } };
    PARTS.set([xmm, Part { bit: 4, offset: YMM_OFFSET, words: 2..4 }, zmm]);
}

impl Context {
    pub fn register(&mut self, register: Register) -> &mut usize {
        const PLACES: [usize; 16] = [13, 14, 12, 11, 15, 10, 9, 8, 0, 1, 2, 3, 4, 5, 6, 7];
        &mut self.registers[PLACES[usize::from(register.0)]]
    }

    /// How many times more a string instruction may repeat.
    pub fn repeats_left(&mut self) -> usize {
        *self.register(RCX)
    }

    /// Makes the thread trap after each instruction, or not.
    pub fn set_stepping(&mut self, stepping: bool) {
        self.flags = self.flags & !TRAP_FLAG | if stepping { TRAP_FLAG } else { 0 };
    }

    /// Replaces vector register 15, and returns what it held.
    pub fn swap_vector(&mut self, mut value: [u64; 8]) -> [u64; 8] {
        let Some(parts) = PARTS.get().filter(|_| !self.vectors.is_null()) else { return value };
        for Part { bit, offset, words } in parts {
            // SAFETY: a context is only ever borrowed from a signal's frame, which has room for every part that
            // the processor has.
            let (stored, part) = unsafe {
                let part = self.vectors.byte_add(*offset).cast::<u64>();
                (&mut (*self.vectors).stored, core::slice::from_raw_parts_mut(part, 16 * words.len()))
            };
            let value = &mut value[words.clone()];
            if *stored & bit == 0 && value.iter().any(|&word| word != 0) {
                part.fill(0);
                *stored |= bit;
            }
            if *stored & bit != 0 {
                part[15 * words.len()..].swap_with_slice(value);
            }
        }
        value
    }
}

impl From<[u64; 8]> for Unbanked {
    fn from(vector: [u64; 8]) -> Self {
        Self { own: vector[0] as i64, called: vector[1] as i64 }
    }
}
