//! The process's view of the memory that it shares with the host.

use crate::blocks::{self, MREMAP_MAYMOVE, map};
use crate::link;
use crate::lock::Lock;
use crate::shared::layout::{PAGE, Shape, fault, header};
use crate::shared::messages::{Forked, Hello, Plan, request};
use crate::shared::wire::Wire;
use crate::sys::{self, call, syscall};
use crate::threads;
use alloc::vec::Vec;
use core::sync::atomic::{AtomicU64, Ordering::Release};

/// Empty while the process counts nothing.
pub static MEMORY: Lock<Option<Memory>> = Lock::new(None);

pub struct Memory {
    setup: usize,
    shape: Shape,
    /// False once the host is gone: probes then count into memory that nobody reads.
    shared: bool,
    /// The mapping of the header and the log, which moves as it grows.
    start: usize,
    mapped: usize,
    log_full: bool,
    // These two are kept here as well, because a forked child's parent goes on changing the header.
    log_length: usize,
    counters_end: u32,
    /// The address of each block.
    pub blocks: Vec<usize>,
    /// How much of each block is mapped.
    block_length: usize,
    /// The blocks of threads that are ending, with their ids.
    pub leaving: Vec<(usize, usize)>,
    /// The process that the memory belongs to. A `vfork` child sees another's.
    pub process: usize,
}

/// Asks the host how to count `vm`. If it has a plan, gives this thread its block and returns the plan's body.
pub fn attach(vm: u8, body: Vec<u8>) -> Option<Vec<u8>> {
    let hello = Hello { vm, body };
    let reply = link::exchange(request::HELLO, &hello.to_bytes())?;
    let (Plan { setup, shape, body }, file) = (Plan::from_bytes(&reply.bytes)?, reply.memory?);
    let mut memory = Memory {
        setup,
        shared: true,
        start: map(None, PAGE, Some(&file), 0)?,
        mapped: PAGE,
        log_full: false,
        log_length: 0,
        counters_end: shape.first_free,
        blocks: Vec::new(),
        block_length: (shape.first_free as usize).next_multiple_of(PAGE),
        leaving: Vec::new(),
        process: sys::ask(call::GETPID),
        shape,
    };
    let first = memory
        .place_block()
        .and_then(|at| map(Some(at), memory.block_length, Some(&file), memory.shape.blocks_start));
    let Some(first) = first.filter(|&first| threads::follow(first)) else {
        memory.fault(fault::NO_ROOM);
        return None;
    };
    memory.blocks.push(first);
    memory.publish();
    *MEMORY.lock() = Some(memory);
    Some(body)
}

/// Runs `work` on the memory, if the process is counting.
pub fn with<T>(work: impl FnOnce(&mut Memory) -> T) -> Option<T> {
    MEMORY.lock().as_mut().map(work)
}

impl Memory {
    fn word(&mut self, offset: usize) -> &AtomicU64 {
        // SAFETY: the header is mapped and aligned, and cannot move while `self` is borrowed.
        unsafe { AtomicU64::from_ptr((self.start + offset) as *mut u64) }
    }

    fn publish(&mut self) {
        let words = [
            (header::LOG_LENGTH, self.log_length),
            (header::COUNTERS_END, self.counters_end as usize),
            (header::BLOCKS, self.blocks.len()),
        ];
        for (offset, value) in words {
            self.word(offset).store(value as u64, Release);
        }
    }

    /// Marks the counts as incomplete.
    pub fn fault(&mut self, cause: u64) {
        self.word(header::FAULTS).fetch_or(cause, Release);
    }

    /// Adds one to a word of the header.
    pub fn tally(&mut self, offset: usize) {
        self.word(offset).fetch_add(1, Release);
    }

    /// Reserves `bytes` in every thread's block, and returns their offset.
    pub fn reserve(&mut self, bytes: u32) -> Option<u32> {
        let start = self.counters_end;
        let Some(end) = start.checked_add(bytes).filter(|&end| self.extend_blocks(end as usize)) else {
            self.fault(fault::NO_ROOM);
            return None;
        };
        self.counters_end = end;
        self.publish();
        Some(start)
    }

    /// Appends a record to the log.
    pub fn log(&mut self, kind: u32, bytes: &[u8]) {
        if !self.shared || self.log_full {
            return;
        }
        let mut opening = kind.to_bytes();
        bytes.len().put(&mut opening);
        let at = header::LOG + self.log_length;
        let end = at + opening.len() + bytes.len();
        if end > self.mapped && self.grow(end).is_none() {
            // Records are numbered by their order, so none may follow one that was lost.
            self.log_full = true;
            return self.fault(fault::NO_ROOM);
        }
        // SAFETY: the mapping reaches `end`.
        unsafe {
            sys::poke_bytes(self.start + at, &opening);
            sys::poke_bytes(self.start + at + opening.len(), bytes);
        }
        self.log_length = end - header::LOG;
        self.publish();
    }

    fn grow(&mut self, needed: usize) -> Option<()> {
        let size = Some(needed.next_power_of_two()).filter(|&size| size <= self.shape.blocks_start)?;
        // SAFETY: nothing points into the mapping but `start`.
        self.start = unsafe { syscall(call::MREMAP, [self.start, self.mapped, size, MREMAP_MAYMOVE]) }?;
        self.mapped = size;
        Some(())
    }

    /// Makes every block reach `end`.
    fn extend_blocks(&mut self, end: usize) -> bool {
        let length = end.next_power_of_two().min(self.shape.block_size);
        if end > self.block_length
            && self.blocks.iter().all(|&block| blocks::extend(block, self.block_length, length))
        {
            self.block_length = length;
        }
        end <= self.block_length
    }

    fn place_block(&self) -> Option<usize> {
        blocks::place(self.blocks.last().copied(), self.start, self.shape.block_size, self.block_length)
    }

    /// Maps one more block.
    pub fn add_block(&mut self) -> Option<usize> {
        let last = *self.blocks.last().filter(|_| self.blocks.len() < self.shape.block_limit)?;
        let address = self.place_block()?;
        if self.shared {
            blocks::map_further(last, self.shape.block_size, address, self.block_length)?;
        }
        self.blocks.push(address);
        self.publish();
        Some(address)
    }

    /// Says that the process is about to become another program, or that it failed to.
    pub fn note_exec(&mut self, under_way: bool) {
        if self.process == sys::ask(call::GETPID) {
            self.word(header::REPLACED).store(under_way.into(), Release);
        }
    }

    /// In a forked child: swaps the parent's memory for memory of its own, with the same log and no counts.
    pub fn separate(&mut self, own_block: usize) {
        let forked = Forked { setup: self.setup, log_length: self.log_length };
        let reply = self.shared.then(|| link::exchange(request::FORKED, &forked.to_bytes()));
        let file = reply.flatten().and_then(|reply| reply.memory);
        let copy = file.as_ref().and_then(|file| map(None, self.mapped, Some(file), 0));
        self.shared = copy.is_some();
        // SAFETY: this is the only thread, both mappings hold the log, and `start` is replaced below.
        unsafe {
            if let Some(copy) = copy {
                let log =
                    core::slice::from_raw_parts((self.start + header::LOG) as *const u8, self.log_length);
                sys::poke_bytes(copy + header::LOG, log);
                syscall(call::MUNMAP, [self.start, self.mapped]);
                self.start = copy;
            } else {
                self.fault(fault::LOST_CHILD);
                map(Some(self.start), self.mapped, None, 0);
            }
        }
        for other in self.blocks.drain(..).filter(|&address| address != own_block) {
            // SAFETY: the threads that used these blocks were not forked.
            unsafe { syscall(call::MUNMAP, [other, self.block_length]) };
        }
        let file = file.as_ref().filter(|_| self.shared);
        map(Some(own_block), self.block_length, file, self.shape.blocks_start);
        self.blocks.push(own_block);
        self.leaving.clear();
        self.process = sys::ask(call::GETPID);
        if self.log_full {
            self.fault(fault::NO_ROOM);
        }
        self.publish();
    }
}
