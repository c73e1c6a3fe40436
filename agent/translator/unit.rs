//! The translations of one area. They jump straight only to each other, so they can be dropped together.

use super::cache::{Chunk, Cursor, Handle};
use super::functions::Functions;
use crate::x86_64::tables::Target;
use alloc::vec;
use alloc::vec::Vec;

/// What other code must do before it jumps to a block.
#[derive(Clone, Copy, PartialEq)]
pub enum Joining {
    /// Take on its state.
    Plain,
    /// Whatever the mark at its address asks.
    Opening,
    /// Take on its state, to make the call at that address. A call is translated once, so that its return is predicted.
    Call,
}

#[derive(Default)]
pub struct Unit {
    pub chunks: Vec<Chunk>,
    pub cursor: Option<Cursor>,
    pub blocks: Blocks,
    pub targets: Vec<&'static Target>,
    pub functions: Option<Functions>,
    /// Whether a thread may be waiting in its code.
    pub has_system_call: bool,
    /// Whether an instruction of its goes on into the next area.
    pub straddles: bool,
}

/// The notes at which translated code can be joined, by the low bits of the program's address.
#[derive(Default)]
pub struct Blocks {
    slots: Vec<Slot>,
    count: usize,
}

/// Empty while `note` is 0.
#[derive(Clone, Copy, Default)]
struct Slot {
    address: u32,
    /// A handle, with a [`Joining`] in its lowest two bits.
    note: u32,
}

impl Slot {
    fn joining(self) -> Joining {
        [Joining::Plain, Joining::Opening, Joining::Call][(self.note & 3) as usize]
    }
}

impl Blocks {
    /// The slot that has this key, or would.
    fn place(&self, address: u32, is_call: bool) -> usize {
        // Neighbouring code shares cache lines here.
        let mut index = (address >> 2).wrapping_add((address >> 9).wrapping_mul(0x9e37_79b1) >> 7) as usize;
        loop {
            index &= self.slots.len() - 1;
            let slot = self.slots[index];
            if slot.note == 0 || slot.address == address && (slot.joining() == Joining::Call) == is_call {
                return index;
            }
            index += 1;
        }
    }

    pub fn find(&self, address: usize, is_call: bool) -> Option<(Handle, Joining)> {
        let slot = (self.count > 0).then(|| self.slots[self.place(address as u32, is_call)])?;
        (slot.note != 0).then(|| (Handle(slot.note & !3), slot.joining()))
    }

    pub fn insert(&mut self, address: usize, note: Handle, joining: Joining) {
        if 2 * self.count >= self.slots.len() {
            let larger = vec![Slot::default(); (2 * self.slots.len()).max(64)];
            core::mem::replace(&mut self.slots, larger)
                .into_iter()
                .filter(|slot| slot.note != 0)
                .for_each(|slot| self.put(slot));
        }
        self.put(Slot { address: address as u32, note: note.0 | joining as u32 });
        self.count += 1;
    }

    fn put(&mut self, slot: Slot) {
        let index = self.place(slot.address, slot.joining() == Joining::Call);
        self.slots[index] = slot;
    }
}
