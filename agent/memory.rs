//! The process's view of the memory that it shares with the host.

use crate::block::Block;
use crate::link;
use crate::lock::Lock;
use crate::mapping::{self, MREMAP_FIXED, MREMAP_MAYMOVE};
use crate::natively::natively;
use crate::shared::layout::{PAGE, Shape, fault, header};
use crate::shared::messages::{Admission, Forked, Hello, request};
use crate::shared::wire::Wire;
use crate::sys::{self, call, syscall};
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
    /// In the order of the file.
    pub blocks: Vec<Block>,
    /// The address of the block that was placed last, in this process or before a fork.
    lowest: Option<usize>,
    /// The process that the memory belongs to. A `vfork` child sees another's.
    pub process: usize,
    /// What the child of the fork that is under way is to ask the host for.
    pub bequest: Option<u64>,
}

/// Runs `work` on the memory, if the process is counting.
pub fn with<T>(work: impl FnOnce(&mut Memory) -> T) -> Option<T> {
    natively(|| MEMORY.lock().as_mut().map(work))
}

impl Memory {
    /// Asks the host how to count `vm`. If it has a plan, returns memory with one block, and the plan.
    pub fn request(vm: u8, greeting: Vec<u8>) -> Option<(Self, Vec<u8>)> {
        let reply = link::exchange(request::HELLO, &Hello { vm, greeting }.to_bytes())?;
        let (Admission { setup, shape, plan }, file) = (Admission::from_bytes(&reply.bytes)?, reply.memory?);
        let mut memory = Self {
            setup,
            shared: true,
            start: mapping::map_apart(PAGE, shape.blocks_start, Some(&file))?,
            mapped: PAGE,
            log_full: false,
            log_length: 0,
            counters_end: shape.first_free,
            blocks: Vec::new(),
            lowest: None,
            process: sys::process_id(),
            bequest: None,
            shape,
        };
        // SAFETY: there is no block yet.
        unsafe { Block::set_length((memory.shape.first_free as usize).next_multiple_of(PAGE)) };
        let first = memory.place_block().and_then(|address| {
            // SAFETY: the mapping was just made, and has a block's length.
            unsafe { mapping::replace(address, Block::length(), Some(&file), memory.shape.blocks_start) }
        });
        let Some(first) = first else {
            memory.fault(fault::NO_ROOM);
            return None;
        };
        // SAFETY: it has a block's length, and is kept in `blocks`.
        memory.blocks.push(unsafe { Block::at(first) });
        memory.publish();
        Some((memory, plan))
    }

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
        let length = (end + end / 4).next_multiple_of(PAGE).min(self.shape.block_size);
        // SAFETY: a block is the agent's mapping, and does not move.
        let extend = |block: &Block| unsafe { mapping::extend(block.address(), Block::length(), length) };
        if end > Block::length() && self.blocks.iter().all(extend) {
            // SAFETY: every block in use has just become that long.
            unsafe { Block::set_length(length) };
        }
        end <= Block::length()
    }

    fn place_block(&mut self) -> Option<usize> {
        self.lowest = Some(mapping::place_block(self.lowest, self.shape.block_size, Block::length())?);
        self.lowest
    }

    /// Maps one more block.
    pub fn add_block(&mut self) -> Option<Block> {
        let last = *self.blocks.last().filter(|_| self.blocks.len() < self.shape.block_limit)?;
        let address = self.place_block()?;
        // SAFETY: the mapping was just made, has a block's length, and is kept in `blocks`.
        let block = unsafe {
            if self.shared {
                mapping::map_further(last.address(), self.shape.block_size, address, Block::length())?;
            }
            Block::at(address)
        };
        self.blocks.push(block);
        self.publish();
        Some(block)
    }

    /// Says that the process is about to become another program, or that it failed to.
    pub fn note_exec(&mut self, under_way: bool) {
        if self.process == sys::process_id() {
            self.word(header::REPLACED).store(under_way.into(), Release);
        }
    }

    /// The host cannot ask the kernel once the process's parent has reaped it.
    pub fn note_cpu_time(&mut self) {
        self.word(header::CPU_NS).store(sys::cpu_ns(), Release);
    }

    /// In a forked child: swaps the parent's memory for memory of its own, with the same log and no counts.
    ///
    /// # Safety
    /// This is the only thread, and no block but `own` is used again.
    pub unsafe fn separate(&mut self, own: Block) {
        let forked = Forked { setup: self.setup, bequest: self.bequest.take() };
        let reply = self.shared.then(|| link::exchange(request::FORKED, &forked.to_bytes()));
        let file = reply.flatten().and_then(|reply| reply.memory);
        let copy = file.as_ref().and_then(|file| mapping::map_apart(self.mapped, self.mapped, Some(file)));
        // SAFETY: both mappings hold the log, and nothing refers into one that is replaced.
        unsafe {
            let moved = copy.and_then(|copy| {
                let log =
                    core::slice::from_raw_parts((self.start + header::LOG) as *const u8, self.log_length);
                sys::poke_bytes(copy + header::LOG, log);
                syscall(
                    call::MREMAP,
                    [copy, self.mapped, self.mapped, MREMAP_MAYMOVE | MREMAP_FIXED, self.start],
                )
            });
            self.shared = moved.is_some();
            if !self.shared {
                self.fault(fault::LOST_CHILD);
                mapping::replace(self.start, self.mapped, None, 0);
            }
            for other in self.blocks.drain(..).filter(|&block| block != own) {
                syscall(call::MUNMAP, [other.address(), Block::length()]);
            }
            let file = file.as_ref().filter(|_| self.shared);
            mapping::replace(own.address(), Block::length(), file, self.shape.blocks_start);
        }
        self.blocks.push(own);
        self.process = sys::process_id();
        if self.log_full {
            self.fault(fault::NO_ROOM);
        }
        self.publish();
    }
}
