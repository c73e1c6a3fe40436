//! The memory that translated code is in, with the notes that lead back from it to the program's.
//!
//! A region is two halves. Each page of the first is a chunk of code. The same page of the second has what is
//! rarely needed: the chunk's header, the stubs of its exits, and at the far end its notes.

use super::state::{State, Stop};
use crate::shared::layout::{PAGE, fault};
use crate::sys::{self, call, peek, poke, syscall};
use crate::x86_64::assembler::Assembler;
use crate::x86_64::decode::Vector15;
use crate::x86_64::glue::Glue;
use crate::x86_64::local::Register;
use alloc::vec::Vec;
use core::ops::Range;

const HALF: usize = sys::HUGE_PAGE;
const REGION: usize = 2 * HALF;
const MOST_REGIONS: usize = 256;
/// Any two places that are this near a third can reach each other.
const NEAR: usize = 896 << 20;
/// Places for a region are tried this far apart.
const STRIDE: usize = 16 << 20;
/// How many regions are kept for a unit that cannot move.
const RESERVED: usize = 4;
/// Far from where the kernel puts anything. Code goes here when there is no room near its original.
pub const WILDERNESS: usize = 0x3f00_0000_0000;

/// What the program's state is at some translated instructions.
#[derive(Clone, Copy, PartialEq)]
pub enum Situation {
    /// They are copies. The state is the program's before each, and after the last.
    Copied { counted: bool, lead: Lead },
    /// The same, in a probe.
    InProbe,
    /// They are about to repeat a string instruction, which has been charged for RCX shifted by this.
    Repeating { shift: u8 },
    /// They find the target of a transfer, with RCX borrowed.
    LookingUp,
    /// They push a return address, and then call. If that is by a lookup, RCX is borrowed.
    Calling { looks_up: bool },
    /// They are one instruction, for which these have been borrowed.
    Borrowing { vector: Vector15, register: Option<Register> },
}

/// What has been done for the first of some copied instructions, and would be again if the thread came to it afresh.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Lead {
    /// Its op has prepaid.
    Prepayment,
    /// Its function's watcher has been told. That cannot be undone.
    Watcher,
    #[default]
    Other,
}

#[derive(Clone, Copy)]
#[repr(C, align(4))]
pub struct Note {
    /// The low bits of the program's address.
    address: u32,
    pub state: State,
    /// The offsets in the chunk at which the instructions start and end.
    start: u16,
    end: u16,
    pub situation: Situation,
}

#[derive(Clone, Copy, PartialEq)]
pub enum ExitKind {
    Jump,
    Call,
    /// An indirect jump in an op's code is about to be taken for the first time. Its first bytes follow the exit.
    Dispatch,
    /// The program's code has changed since it was translated.
    Changed,
    SystemCall,
    Pause,
    Native,
    Unsupported,
    UsesGs,
}

/// Why translated code calls on the translator.
#[derive(Clone, Copy)]
pub struct Exit {
    /// Where the program is, or is going.
    pub address: usize,
    pub state: State,
    /// The offset in the chunk of what is to be changed, or of where to go on.
    pub place: u16,
    pub kind: ExitKind,
}

#[derive(Clone, Copy)]
struct Header {
    /// An address of the program's that is within 2 GB of all that the chunk translates.
    near: usize,
    unit: u32,
    notes: u16,
}

/// An address in the cache, in 32 bits.
#[derive(Clone, Copy, Default, PartialEq)]
pub struct Handle(pub u32);

/// A chunk, by the address of its code.
#[derive(Clone, Copy)]
pub struct Chunk(pub usize);

/// Where the next code of a chunk goes.
pub struct Cursor {
    pub chunk: Chunk,
    pub code: Assembler,
    pub side: Assembler,
    /// What turns an address in the chunk into a handle.
    handle_offset: usize,
}

struct Region {
    start: usize,
    /// How many bytes of the first half have been made into chunks.
    used: usize,
    free: Vec<Chunk>,
    /// The unit that it was reserved for.
    only_for: Option<u32>,
}

#[derive(Default)]
pub struct Cache {
    regions: Vec<Region>,
    /// A unit, and mappings that can become regions for it.
    reserved: (u32, Vec<usize>),
}

/// Where a region within reach of `anchor` could start.
fn places(anchor: usize) -> impl Iterator<Item = usize> {
    // Above a program that was linked at a low address, its heap needs room to grow.
    let steps = 1..NEAR / STRIDE;
    let below =
        steps.clone().map_while(move |step| anchor.checked_sub(step * STRIDE).filter(|&at| at >= REGION));
    let above = steps.rev().map(move |step| anchor + step * STRIDE).filter(move |_| anchor < NEAR);
    below.chain(above).map(|address| address / REGION * REGION)
}

impl Chunk {
    /// The chunk that has `address` in either of its pages.
    fn holding(address: usize) -> Self {
        Self((address & !HALF) / PAGE * PAGE)
    }

    fn header(self) -> Header {
        // SAFETY: a chunk is in the cache, which stays mapped.
        unsafe { peek(self.0 + HALF) }
    }

    pub fn unit(self) -> u32 {
        self.header().unit
    }

    /// The start of its region, which has the routines for a miss.
    pub fn region(self) -> usize {
        self.0 / REGION * REGION
    }
}

impl Cursor {
    fn handle(&self, address: usize) -> Handle {
        Handle(address.wrapping_sub(self.handle_offset) as u32)
    }

    pub fn offset(&self, address: usize) -> u16 {
        (address - self.chunk.0) as u16
    }

    /// Starts a note on the code that is about to be written. It covers no more until [`Self::end_note`].
    pub fn begin_note(&mut self, address: usize, state: State, situation: Situation) -> Handle {
        let start = self.offset(self.code.here());
        let place =
            self.side.value_at_end(Note { address: address as u32, state, start, end: start, situation });
        let header = self.chunk.header();
        // SAFETY: the header is the cache's, and is used only under the translator's lock.
        unsafe { poke(self.chunk.0 + HALF, Header { notes: header.notes + 1, ..header }) };
        self.handle(place)
    }

    /// Extends the last note to here.
    pub fn end_note(&mut self) {
        let place = self.side.here() + self.side.room() + core::mem::offset_of!(Note, end);
        // SAFETY: the last note is at the end of the room, and is used only under the translator's lock.
        unsafe { poke(place, self.offset(self.code.here())) };
    }

    /// Writes, beside the code, instructions that call on the translator with `exit`.
    pub fn write_exit(&mut self, glue: Glue, exit: Exit) {
        let handle = self.handle(self.side.here() + Glue::ENTER_SIZE);
        glue.enter(&mut self.side, handle.0);
        self.side.value(exit);
    }
}

impl Cache {
    /// Keeps places near `anchor` for a unit that cannot move. The program may yet map all the others.
    pub fn reserve(&mut self, unit: u32, anchor: usize) {
        self.reserved =
            (unit, places(anchor).filter(|&start| sys::map_free(start, REGION)).take(RESERVED).collect());
    }

    /// Gives a unit a chunk within reach of `anchor`, for code near `near`.
    pub fn new_chunk(&mut self, glue: Glue, unit: u32, near: usize, anchor: usize) -> Result<Cursor, Stop> {
        let suits = |region: &Region| {
            let has_room = region.used < HALF || !region.free.is_empty();
            has_room
                && region.start.abs_diff(anchor) < NEAR
                && region.only_for.is_none_or(|only| only == unit)
        };
        let index =
            self.regions.iter().position(suits).map_or_else(|| self.add_region(glue, unit, anchor), Ok)?;
        let region = &mut self.regions[index];
        let chunk = region.free.pop().unwrap_or_else(|| {
            region.used += PAGE;
            Chunk(region.start + region.used - PAGE)
        });
        // SAFETY: the chunk's two pages are writable, and no thread is running what they held.
        let (code, mut side) = unsafe {
            (Assembler::new(chunk.0..chunk.0 + PAGE), Assembler::new(chunk.0 + HALF..chunk.0 + HALF + PAGE))
        };
        side.value(Header { near, unit, notes: 0 });
        let handle_offset = region.start.wrapping_sub(index * REGION);
        Ok(Cursor { chunk, code, side, handle_offset })
    }

    fn add_region(&mut self, glue: Glue, unit: u32, anchor: usize) -> Result<usize, Stop> {
        if self.regions.len() == MOST_REGIONS {
            return Err(Stop::Aside(fault::NO_ROOM_FOR_CODE));
        }
        let shared = places(anchor).find(|&start| sys::map_free(start, REGION)).map(|start| (start, None));
        let (owner, reserved) = &mut self.reserved;
        let (start, only_for) = shared
            .or_else(|| Some((reserved.pop_if(|_| *owner == unit)?, Some(unit))))
            .ok_or(Stop::Aside(fault::NO_ROOM_FOR_CODE))?;
        // SAFETY: the memory was mapped just now.
        let mut code = unsafe {
            syscall(call::MPROTECT, [start, REGION, sys::ALL_ACCESS])
                .ok_or(Stop::Aside(fault::NO_WRITABLE_CODE))?;
            sys::ask_for_huge_pages(start, REGION);
            Assembler::new(start..start + PAGE)
        };
        glue.miss_routines(&mut code);
        self.regions.push(Region { start, used: PAGE, free: Vec::new(), only_for });
        Ok(self.regions.len() - 1)
    }

    /// # Safety
    /// No thread is running the chunk's code, or will.
    pub unsafe fn release(&mut self, chunk: Chunk) {
        let region = self.regions.iter_mut().find(|region| region.start == chunk.region());
        region.into_iter().for_each(|region| region.free.push(chunk));
    }

    pub fn overlaps(&self, range: &Range<usize>) -> bool {
        let mut starts = self.regions.iter().map(|region| &region.start).chain(&self.reserved.1);
        starts.any(|&start| start < range.end && range.start < start + REGION)
    }

    fn address(&self, handle: Handle) -> usize {
        self.regions[handle.0 as usize / REGION].start + handle.0 as usize % REGION
    }

    /// The code that a note starts at, and the state there.
    ///
    /// # Safety
    /// The handle is that of a note whose chunk has not been released.
    pub unsafe fn noted(&self, handle: Handle) -> (usize, State) {
        let address = self.address(handle);
        // SAFETY: the caller's contract.
        let note: Note = unsafe { peek(address) };
        (Chunk::holding(address).0 + usize::from(note.start), note.state)
    }

    /// An exit, its chunk, and the address of what follows it.
    ///
    /// # Safety
    /// The calling thread has just taken the exit with this handle.
    pub unsafe fn exit(&self, handle: Handle) -> (Exit, Chunk, usize) {
        let address = self.address(handle);
        // SAFETY: the caller's contract.
        (unsafe { peek(address) }, Chunk::holding(address), address + size_of::<Exit>())
    }

    /// The latest note that covers `code`, the program's address at its start, and the address of that start.
    pub fn note_on(&self, code: usize) -> Option<(Note, usize, usize)> {
        let in_chunks = |region: &Region| (region.start + PAGE..region.start + region.used).contains(&code);
        let chunk = self.regions.iter().any(in_chunks).then(|| Chunk::holding(code))?;
        let (header, offset) = (chunk.header(), (code - chunk.0) as u16);
        let places = (1..=usize::from(header.notes))
            .rev()
            .map(|index| chunk.0 + HALF + PAGE - index * size_of::<Note>());
        // SAFETY: the header says how many notes the chunk has.
        let mut notes = places.map(|place| unsafe { peek::<Note>(place) });
        let note = notes.find(|note| (note.start..=note.end).contains(&offset))?;
        let distance = note.address.wrapping_sub(header.near as u32) as i32;
        Some((note, header.near.wrapping_add_signed(distance as isize), chunk.0 + usize::from(note.start)))
    }
}
