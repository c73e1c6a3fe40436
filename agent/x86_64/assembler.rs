//! Writes single instructions into executable memory. None of them changes the flags, unless it says so.

use super::local::{Field, Register};
use core::ops::Range;
use core::sync::atomic::{AtomicUsize, Ordering::Release, fence};

const GS: u8 = 0x65;
/// A store within one of these is seen whole by a processor that is running the code.
const CACHE_LINE: usize = 64;
const JUMP: u8 = 0xe9;

pub struct Assembler {
    at: usize,
    end: usize,
}

/// The 32-bit distance in a jump or call, which can be changed while other threads run it.
#[derive(Clone, Copy)]
pub struct Link(pub usize);

/// The start of an instruction of five bytes or more, which can be replaced likewise.
#[derive(Clone, Copy)]
pub struct Head(pub usize);

/// The distance from `next`, the end of an instruction, to `target`, if 32 bits hold it.
pub fn distance(next: usize, target: usize) -> Option<i32> {
    i32::try_from(target.wrapping_sub(next) as isize).ok()
}

impl Link {
    /// # Safety
    /// The code that has the link is still in use, and `target` is code within reach that suits it.
    pub unsafe fn point_at(self, target: usize) {
        fence(Release);
        // SAFETY: the caller's contract. It takes one store, within one cache line.
        unsafe {
            core::arch::asm!("mov [{}], {:e}", in(reg) self.0, in(reg) target.wrapping_sub(self.0 + 4), options(nostack))
        }
    }
}

impl Head {
    /// Puts `bytes` in place of the first five, and returns those.
    ///
    /// # Safety
    /// The code is still in use, the translator's lock is held, and the result is code that suits the place.
    pub unsafe fn replace(self, bytes: [u8; 5]) -> [u8; 5] {
        fence(Release);
        // SAFETY: the caller's contract. It takes one store, within one cache line.
        unsafe {
            let mut word = (self.0 as *const [u8; 8]).read();
            let old = core::mem::replace(word.first_chunk_mut().unwrap_or(&mut [0; 5]), bytes);
            core::arch::asm!("mov [{}], {}", in(reg) self.0, in(reg) u64::from_le_bytes(word), options(nostack));
            old
        }
    }

    /// Makes it a jump to `target`, and returns what it was.
    ///
    /// # Safety
    /// As for [`Self::replace`].
    pub unsafe fn divert(self, target: usize) -> [u8; 5] {
        let [a, b, c, d] = (target.wrapping_sub(self.0 + 5) as u32).to_le_bytes();
        // SAFETY: the caller's contract.
        unsafe { self.replace([JUMP, a, b, c, d]) }
    }
}

impl Assembler {
    /// # Safety
    /// The memory is writable for as long as this is used, and nothing else writes to what is left of it.
    pub unsafe fn new(room: Range<usize>) -> Self {
        Self { at: room.start, end: room.end }
    }

    pub fn here(&self) -> usize {
        self.at
    }

    pub fn room(&self) -> usize {
        self.end - self.at
    }

    #[inline]
    pub fn bytes<const N: usize>(&mut self, bytes: [u8; N]) {
        self.first(N, bytes);
    }

    /// Writes the first `length` of `bytes`.
    #[inline]
    pub fn first<const N: usize>(&mut self, length: usize, bytes: [u8; N]) {
        self.value_at(self.at, bytes);
        self.at += length.min(N);
    }

    #[inline]
    fn value_at<T>(&mut self, address: usize, value: T) {
        assert!(address >= self.at && address + size_of::<T>() <= self.end);
        // SAFETY: it is within what is left of the memory.
        unsafe { (address as *mut T).write_unaligned(value) }
    }

    /// Writes a value among the code, and returns its address.
    pub fn value<T>(&mut self, value: T) -> usize {
        self.value_at(self.at, value);
        self.at += size_of::<T>();
        self.at - size_of::<T>()
    }

    /// Writes a value at the far end of the memory, and returns its address.
    pub fn value_at_end<T>(&mut self, value: T) -> usize {
        self.value_at(self.end - size_of::<T>(), value);
        self.end -= size_of::<T>();
        self.end
    }

    pub fn number(&mut self, number: i32) {
        self.bytes(number.to_le_bytes());
    }

    /// The address of something in the lowest 2 GB.
    pub fn low<T>(&mut self, place: &T) {
        self.number(&raw const *place as usize as i32);
    }

    /// The end of an instruction whose last four bytes are the distance to `target`.
    pub fn relative(&mut self, target: usize) {
        self.number(target.wrapping_sub(self.at + 4) as i32);
    }

    /// Pads so that the `length` bytes that come `offset` bytes further on share a cache line.
    fn keep_together(&mut self, offset: usize, length: usize) {
        let used = (self.at + offset) % CACHE_LINE;
        if used + length > CACHE_LINE {
            (used + 1..CACHE_LINE).for_each(|_| self.bytes([0x66]));
            self.bytes([0x90]);
        }
    }

    pub fn head(&mut self) -> Head {
        self.keep_together(0, 8);
        Head(self.at)
    }

    /// Makes what was written at `head`, which never goes on, long enough to be replaced.
    pub fn fill_out(&mut self, head: Head) {
        self.first((head.0 + 5).saturating_sub(self.at), [0xcc; 5]);
    }

    fn linked<const N: usize>(&mut self, opcode: [u8; N], target: usize) -> Link {
        self.keep_together(N, 4);
        self.bytes(opcode);
        self.relative(target);
        Link(self.at - 4)
    }

    pub fn jump(&mut self, target: usize) -> Link {
        self.linked([JUMP], target)
    }

    pub fn call(&mut self, target: usize) -> Link {
        self.linked([0xe8], target)
    }

    pub fn branch(&mut self, condition: u8, target: usize) -> Link {
        self.linked([0x0f, 0x80 | condition], target)
    }

    /// Writes `opcode` with an 8-bit distance, and then the code that it jumps over.
    pub fn skip<T>(&mut self, opcode: u8, skipped: impl FnOnce(&mut Self) -> T) -> T {
        self.bytes([opcode, 0]);
        let start = self.at;
        let result = skipped(self);
        // SAFETY: the byte was written just now, and nothing runs it yet.
        unsafe { *((start - 1) as *mut i8) = i8::try_from(self.at - start).expect("the code is short") };
        result
    }

    pub fn unless_rcx_is_zero<T>(&mut self, skipped: impl FnOnce(&mut Self) -> T) -> T {
        self.skip(0xe3, skipped)
    }

    /// Calls `target`, however far away it is.
    pub fn call_far(&mut self, target: usize) {
        let constant = self.value_at_end(target);
        self.bytes([0xff, 0x15]);
        self.relative(constant);
    }

    pub fn jump_through(&mut self, pointer: &usize) {
        self.bytes([0xff, 0x24, 0x25]);
        self.low(pointer);
    }

    pub fn jump_through_shared(&mut self, pointer: &AtomicUsize) {
        self.bytes([0xff, 0x24, 0x25]);
        self.low(pointer);
    }

    /// An instruction whose memory operand is at an offset from the GS base.
    pub fn on_field<const N: usize>(&mut self, opcode: [u8; N], register: u8, field: Field) {
        self.bytes([GS]);
        self.bytes(opcode);
        self.bytes([(register & 7) << 3 | 4, 0x25]);
        self.number(field.0);
    }

    pub fn store(&mut self, field: Field, register: Register) {
        self.on_field([0x48 | register.0 >> 3 << 2, 0x89], register.0, field);
    }

    pub fn load(&mut self, register: Register, field: Field) {
        self.on_field([0x48 | register.0 >> 3 << 2, 0x8b], register.0, field);
    }

    /// Stores a number in all 64 bits of a field.
    pub fn set(&mut self, field: Field, number: i32) {
        self.on_field([0x48, 0xc7], 0, field);
        self.number(number);
    }

    pub fn load_address(&mut self, register: Register, address: usize) {
        self.bytes([0x48 | register.0 >> 3, 0xb8 | register.0 & 7]);
        self.bytes(address.to_le_bytes());
    }

    pub fn push_address(&mut self, address: usize) {
        if let Ok(number) = i32::try_from(address) {
            self.bytes([0x68]);
            return self.number(number);
        }
        let constant = self.value_at_end(address);
        self.bytes([0xff, 0x35]);
        self.relative(constant);
    }

    pub fn move_stack_pointer(&mut self, bytes: i32) {
        if let Ok(bytes) = i8::try_from(bytes) {
            return self.bytes([0x48, 0x8d, 0x64, 0x24, bytes as u8]);
        }
        self.bytes([0x48, 0x8d, 0xa4, 0x24]);
        self.number(bytes);
    }

    pub fn store_xmm15(&mut self, field: Field) {
        self.on_field([0xc5, 0x7a, 0x7f], 15, field);
    }

    pub fn load_xmm15(&mut self, field: Field) {
        self.on_field([0xc5, 0x7a, 0x6f], 15, field);
    }

    pub fn add_to_xmm15(&mut self, field: Field) {
        self.on_field([0xc5, 0x01, 0xd4], 15, field);
    }
}
