//! The translations that returns and indirect jumps look up, without the translator's lock.

use super::state::Stop;
use crate::shared::layout::fault;
use crate::sys::{self, HUGE_PAGE, call, syscall};
use crate::x86_64::crossing;
use crate::x86_64::glue::Glue;
use crate::x86_64::local::Unbanked;
use crate::x86_64::tables::{LARGEST_ADDEND, Tables, Target, Transfer, slot};
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::Ordering::{Relaxed, Release, SeqCst};

/// Targets are mapped this many bytes at a time.
const BATCH: usize = 256 << 10;

/// The two ways into the translation of a target.
#[derive(Clone, Copy)]
pub struct WaysIn {
    pub code: usize,
    /// For lookups, or 0.
    pub landing: usize,
}

impl WaysIn {
    /// One whose code follows its landing.
    pub fn at_landing(landing: usize) -> Self {
        Self { code: landing + Glue::LANDING_SIZE, landing }
    }
}

pub struct Targets {
    pub tables: &'static Tables,
    unused: &'static [Target],
    mappings: Vec<Range<usize>>,
}

/// Maps zeros in the lowest 2 GB, for good.
fn map_low(length: usize) -> Result<Range<usize>, Stop> {
    const MAP_32BIT: usize = 0x40;
    let flags = sys::MAP_PRIVATE_ANONYMOUS | MAP_32BIT;
    // SAFETY: it replaces nothing.
    let start = unsafe { syscall(call::MMAP, [0, length, sys::READ_WRITE, flags, sys::NO_FILE, 0]) };
    start.map(|start| start..start + length).ok_or(Stop::Aside(fault::NO_ROOM_FOR_CODE))
}

/// # Safety
/// The memory is aligned zeros, and stays mapped.
unsafe fn targets_in(memory: Range<usize>) -> &'static [Target] {
    // SAFETY: the caller's contract; all zeros is a valid target.
    unsafe { core::slice::from_raw_parts(memory.start as _, memory.len() / size_of::<Target>()) }
}

fn low_address(target: &Target) -> u32 {
    &raw const *target as usize as u32
}

impl Targets {
    pub fn new(watched_calls: &[usize]) -> Result<Self, Stop> {
        let mapping = map_low(2 * HUGE_PAGE)?;
        let start = mapping.start.next_multiple_of(HUGE_PAGE);
        for spare in [mapping.start..start, start + HUGE_PAGE..mapping.end] {
            // SAFETY: it was mapped just now, only to find an aligned place.
            unsafe { syscall(call::MUNMAP, [spare.start, spare.len()]) };
        }
        sys::ask_for_huge_pages(start, HUGE_PAGE);
        // SAFETY: all zeros is a valid value of both, and the mapping is never removed.
        let (tables, unused) = unsafe {
            (&mut *(start as *mut Tables), targets_in(start + size_of::<Tables>()..start + HUGE_PAGE))
        };
        for (index, amount) in (-LARGEST_ADDEND..=LARGEST_ADDEND).map(i64::from).enumerate() {
            tables.addends[0][index] = Unbanked { own: amount, called: 0 };
            tables.addends[1][index] = Unbanked { own: 0, called: amount };
        }
        tables.enter = crossing::enter as *const () as usize;
        tables.miss = [crossing::miss::<0> as *const () as usize, crossing::miss::<1> as *const () as usize];
        watched_calls.iter().for_each(|&number| tables.watched_calls[number] = true);
        for (lookup, miss) in tables.lookups.iter_mut().zip(tables.miss) {
            lookup.slots.fill_with(|| miss.into());
        }
        crossing::TABLES.store(start, Relaxed);
        Ok(Self { tables, unused, mappings: core::iter::once(start..start + HUGE_PAGE).collect() })
    }

    /// The target for an address, live or dead.
    fn entry(&self, transfer: Transfer, address: usize) -> Option<&'static Target> {
        // SAFETY: buckets and targets hold 0 or the address of a target.
        let follow = |low: u32| unsafe { (low as usize as *const Target).as_ref() };
        let first = self.tables.lookups[transfer as usize].buckets[slot(address)].load(Relaxed);
        core::iter::successors(follow(first), |target| follow(target.next.load(Relaxed)))
            .find(|target| target.address.load(Relaxed) & !Target::DEAD == address)
    }

    pub fn find(&self, transfer: Transfer, address: usize) -> Option<WaysIn> {
        let target = self.entry(transfer, address)?;
        let translation = WaysIn { code: target.code.load(Relaxed), landing: target.landing.load(Relaxed) };
        (target.address.load(Relaxed) == address).then_some(translation)
    }

    /// Lets every thread go to a translation, which is complete, for `address`.
    pub fn publish(
        &mut self,
        transfer: Transfer,
        address: usize,
        WaysIn { code, landing }: WaysIn,
    ) -> Result<&'static Target, Stop> {
        let known = self.entry(transfer, address);
        let target = known.map_or_else(|| self.fresh(), Ok)?;
        target.code.store(code, Release);
        target.landing.store(landing, Release);
        target.address.store(address, Release);
        if landing != 0 {
            self.tables.lookups[transfer as usize].slots[slot(address)].store(landing, Release);
        }
        if known.is_none() {
            let bucket = &self.tables.lookups[transfer as usize].buckets[slot(address)];
            target.next.store(bucket.load(Relaxed), Relaxed);
            bucket.store(low_address(target), Release);
        }
        Ok(target)
    }

    fn fresh(&mut self) -> Result<&'static Target, Stop> {
        if self.unused.is_empty() {
            let mapping = map_low(BATCH)?;
            // SAFETY: all zeros is a valid target, and the mapping is never removed.
            self.unused = unsafe { targets_in(mapping.clone()) };
            self.mappings.push(mapping);
        }
        self.unused.split_off_first().ok_or(Stop::Aside(fault::NO_ROOM_FOR_CODE))
    }

    /// Makes lookups miss a target.
    pub fn withdraw(&self, target: &Target) {
        // A miss that is filling the slot just now looks at the address again afterwards.
        let address = target.address.fetch_or(Target::DEAD, SeqCst);
        for (lookup, miss) in self.tables.lookups.iter().zip(self.tables.miss) {
            lookup.slots[slot(address)].store(miss, SeqCst);
        }
    }

    /// Makes every lookup miss.
    pub fn withdraw_all(&self) {
        for (lookup, miss) in self.tables.lookups.iter().zip(self.tables.miss) {
            lookup.buckets.iter().for_each(|bucket| bucket.store(0, Relaxed));
            lookup.slots.iter().for_each(|slot| slot.store(miss, Relaxed));
        }
    }

    pub fn overlaps(&self, range: &Range<usize>) -> bool {
        self.mappings.iter().any(|mapping| mapping.start < range.end && range.start < mapping.end)
    }
}
