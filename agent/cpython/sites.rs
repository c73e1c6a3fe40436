//! Keeps track of instructions: their records, their misses, and which of them may be optimized.
//!
//! A stub finds its record by the instruction's address: in a per-thread cache, or else a per-thread hash table.
//! Records belong to what a code object says, not to where it is: they outlive it, and an equal code object takes
//! them over.

use super::in_force::PLAN;
use super::objects::Running;
use crate::block::Block;
use crate::lock::Lock;
use crate::memory::{self, Memory};
use crate::shared::cpython::{
    LoggedFrame, LoggedSite, Plan, SiteRules, cached, counters, function_digest, head, record, site,
    site_digest, vm_fault,
};
use crate::shared::wire::Wire;
use crate::sys::{self, peek, poke};
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::sync::atomic::{AtomicUsize, Ordering::Relaxed};

/// Taken only with the memory's lock, which therefore covers it across a `fork`.
static CODES: Lock<Codes> =
    Lock::new(Codes { numbers: BTreeMap::new(), live: BTreeMap::new(), freed: BTreeMap::new() });

/// Goes up whenever code that has run is freed, for whatever else is kept by address.
pub static EPOCH: AtomicUsize = AtomicUsize::new(0);

/// More than the size of any interpreter's data.
const DATA_SPAN: usize = 8 << 20;

struct Codes {
    /// The number of each description in the log.
    numbers: BTreeMap<Vec<u8>, u32>,
    /// By the code object's address; 0 stands for the interpreter's own bytecode.
    live: BTreeMap<usize, TrackedCode>,
    /// What freed code objects left, by number.
    freed: BTreeMap<u32, Vec<TrackedCode>>,
}

#[derive(Default)]
struct TrackedCode {
    number: u32,
    digest: u64,
    /// The record of each offset and opcode.
    records: BTreeMap<(u32, u8), u32>,
    /// The offsets logged as fired.
    fired: BTreeSet<u32>,
    /// The process that the next two fields are about: a forked child starts afresh.
    process: usize,
    /// The blocks in which records' keys may point into the code.
    linked: Vec<Block>,
    /// By instruction address. Stubs point into the boxes.
    seen: BTreeMap<usize, Box<Seen>>,
}

/// What an instruction held when a specialized op last ran there. A miss shows as a change to it.
#[repr(C)]
struct Seen {
    word: u32,
    record: u32,
}

impl Seen {
    /// Counts a miss if there was one since the last look.
    ///
    /// # Safety
    /// `instruction` is in live bytecode, and has a counter.
    unsafe fn look(&mut self, instruction: usize, plan: &Plan, block: Block) {
        // SAFETY: the caller's contract.
        let word: u32 = unsafe { peek(instruction) };
        let (before, now) = ((self.word >> 16) as u16, (word >> 16) as u16);
        let SiteRules { miss_step, expiry, ref watched, .. } = plan.sites;
        // Two misses go by unseen only when another thread's cache happens to hold the counter between them.
        let counted_down = (1..=2).find(|&misses| {
            self.word as u16 == word as u16 && before.wrapping_sub(now) == misses * miss_step
        });
        // Only a wipe leaves 0.
        let expired = before < expiry && now != before && now != 0;
        if let Some(new) = counted_down.or(expired.then_some(1)).filter(|_| watched[self.word as u8 as usize])
        {
            block.add(self.record + site::MISSES, new.into());
        }
        self.word = word;
    }
}

impl TrackedCode {
    fn enter_process(&mut self, process: usize) {
        if self.process != process {
            (self.process, self.linked, self.seen) = (process, Vec::new(), BTreeMap::new());
        }
    }

    fn look_at_all(&mut self, plan: &Plan, block: Block, process: usize) {
        self.enter_process(process);
        for (&instruction, seen) in &mut self.seen {
            // SAFETY: the code is live, and only instructions with counters are seen.
            unsafe { seen.look(instruction, plan, block) };
        }
    }
}

/// Serves the requests of one thread's probes.
pub struct Tracker<'a> {
    pub plan: &'a Plan,
    pub memory: &'a mut Memory,
    pub block: Block,
    pub running: Option<Running>,
}

impl Tracker<'_> {
    fn code<'c>(&mut self, codes: &'c mut Codes, running: Option<Running>) -> &'c mut TrackedCode {
        let code = codes.live.entry(running.map_or(0, |running| running.code())).or_insert_with(|| {
            let Some(running) = running else { return TrackedCode::default() };
            let description = self.plan.objects.describe(running);
            let next = codes.numbers.len() as u32 + 1;
            let number = *codes.numbers.entry(description.to_bytes()).or_insert_with_key(|bytes| {
                self.memory.log(record::CODE, bytes);
                next
            });
            codes.freed.get_mut(&number).and_then(Vec::pop).unwrap_or_else(|| {
                let digest = function_digest(&description.file, &description.name, description.first_line);
                TrackedCode { number, digest, ..TrackedCode::default() }
            })
        });
        code.enter_process(self.memory.process);
        code
    }

    /// The number of some code in the log.
    pub fn number(&mut self, running: Option<Running>) -> u32 {
        self.code(&mut CODES.lock(), running).number
    }

    fn locate(&self, instruction: usize) -> Option<(Running, u32)> {
        let running = self.running?;
        Some((running, self.plan.objects.offset_of(running, instruction)?))
    }

    /// The record for `opcode` at `instruction`.
    ///
    /// # Safety
    /// The instruction is about to run.
    pub unsafe fn site(&mut self, instruction: usize, opcode: u8) -> u32 {
        let place = self.locate(instruction);
        if place.is_none() && !self.plan.sites.frameless[opcode as usize] {
            self.memory.fault(vm_fault::STRANGE_LAYOUT);
        }
        let mut codes = CODES.lock();
        let code = self.code(&mut codes, place.map(|(running, _)| running));
        let offset = place.map_or(0, |(_, offset)| offset);
        let known = code.records.get(&(offset, opcode)).copied();
        let Some(counter) = known.or_else(|| self.memory.reserve(site::SIZE)) else {
            self.block
                .set(head::SPARE + site::SEEN, self.block.address() + (head::SPARE + site::SIZE) as usize);
            return head::SPARE;
        };
        if known.is_none() {
            code.records.insert((offset, opcode), counter);
            self.memory
                .log(record::SITE, &LoggedSite { counter, code: code.number, offset, opcode }.to_bytes());
        }
        if self.block.get::<usize>(counter + site::KEY) != instruction {
            self.link(counter, instruction, opcode);
            if !code.linked.contains(&self.block) {
                code.linked.push(self.block);
            }
        }
        if self.plan.sites.watched[opcode as usize] {
            // SAFETY: the instruction is about to run, and watched ops have counters.
            let fresh = || Box::new(Seen { word: unsafe { peek(instruction) }, record: counter });
            let seen = code.seen.entry(instruction).or_insert_with(fresh);
            // SAFETY: as above.
            unsafe { seen.look(instruction, self.plan, self.block) };
            seen.record = counter;
            self.block.set(counter + site::SEEN, &raw mut **seen as usize);
        }
        counter
    }

    /// Puts a record at the head of the chain for `instruction`.
    fn link(&self, record: u32, instruction: usize, opcode: u8) {
        let (block, slot) = (self.block, counters::site_slot);
        let old_key: usize = block.get(record + site::KEY);
        if old_key != 0 {
            block.set(record + site::KEY, old_key | 1);
            self.prune(slot(old_key));
        }
        self.prune(slot(instruction));
        block.set(record + site::KEY, instruction);
        block.set(record + site::OPCODE, opcode);
        block.set(record + site::NEXT, block.get::<u32>(slot(instruction)));
        block.set(slot(instruction), record);
    }

    /// Takes the records of freed code out of a chain, and out of the cache.
    fn prune(&self, mut link: u32) {
        let block = self.block;
        while let record @ 1.. = block.get::<u32>(link) {
            let key: usize = block.get(record + site::KEY);
            if key & 1 == 0 {
                link = record + site::NEXT;
                continue;
            }
            block.set(link, block.get::<u32>(record + site::NEXT));
            let entry = counters::cache_entry(key);
            if block.get::<u32>(entry + cached::RECORD) == record {
                let share = cached::share(block.get(entry + cached::COUNT));
                block.set(entry + cached::TAG, 0u64);
                block.set(record + site::COUNT, share.wrapping_add(block.get(record + site::COUNT)));
                block.set(entry + cached::RECORD, 0u32);
            }
            // Last, since the host finds the entry by it.
            block.set(record + site::KEY, 0usize);
        }
    }

    /// The specializer or the JIT is about to fire at `instruction`: logs it, or holds it back.
    ///
    /// # Safety
    /// The instruction has a counter.
    pub unsafe fn firing(&mut self, instruction: usize, opcode: u8) {
        let Some((running, offset)) = self.locate(instruction) else { return };
        let mut codes = CODES.lock();
        let code = self.code(&mut codes, Some(running));
        let allowed = self.plan.sites.allowed.as_ref();
        if allowed.is_some_and(|allowed| allowed.binary_search(&site_digest(code.digest, offset)).is_err()) {
            // SAFETY: only ops with counters ask, and `locate` found the instruction in the running code.
            unsafe { poke(instruction + 2, self.plan.sites.held_back) };
        } else if code.fired.insert(offset) {
            self.memory
                .log(record::FIRED, &LoggedSite { counter: 0, code: code.number, offset, opcode }.to_bytes());
        }
    }

    /// Logs the code in which the uop that has `label` is about to run.
    pub fn frame(&mut self, label: u32) {
        self.block.set(label, 1u64);
        let code = self.number(self.running);
        self.memory.log(record::FRAME, &LoggedFrame { label, code }.to_bytes());
    }
}

/// Stands in for the `tp_dealloc` of code objects, so that a reused address finds none of the old records.
///
/// # Safety
/// Only the interpreter calls it, with a code object to free.
pub unsafe extern "C" fn free_code(address: usize) {
    let Some(plan) = PLAN.get() else { return };
    memory::with(|memory| {
        let Some(block) = Block::current() else { return };
        let mut codes = CODES.lock();
        if plan.objects.is_finalizing() && block.get::<u32>(head::BENEATH) != 0 {
            // Built-in code lies among the interpreter's data and is never freed. Look again only if more has run.
            let data = plan.objects.code_type.saturating_sub(DATA_SPAN)..plan.objects.code_type + DATA_SPAN;
            codes.live.range_mut(data).for_each(|(_, code)| code.look_at_all(plan, block, memory.process));
            block.set(head::BENEATH, 0u32);
        }
        let Some(mut code) = codes.live.remove(&address) else { return };
        EPOCH.fetch_add(1, Relaxed);
        code.look_at_all(plan, block, memory.process);
        code.seen.clear();
        for block in code.linked.drain(..) {
            for record in code.records.values() {
                let instruction: usize = block.get(record + site::KEY);
                if instruction != 0 && instruction & 1 == 0 {
                    block.set(record + site::KEY, instruction | 1);
                    block.set(counters::cache_entry(instruction) + cached::TAG, 0u64);
                }
            }
        }
        codes.freed.entry(code.number).or_default().push(code);
    });
    // SAFETY: this is the function that the hook replaced.
    unsafe { sys::function::<extern "C" fn(usize)>(plan.objects.free_code)(address) }
}

/// Counts each site's last miss, which no later execution has noticed.
pub fn take_last_look(plan: &Plan, memory: &Memory, block: Block) {
    let process = memory.process;
    CODES
        .lock()
        .live
        .values_mut()
        .filter(|code| code.process == process)
        .for_each(|code| code.look_at_all(plan, block, process));
}
