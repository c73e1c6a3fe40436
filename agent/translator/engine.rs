//! All that the threads of a translated process share, and how it follows the program's mappings.

use super::areas::{Access, Area, Areas, gaps};
use super::cache::Cache;
use super::marks::{Marks, Shortcut};
use super::state::Stop;
use super::targets::Targets;
use super::unit::Unit;
use crate::lock::Lock;
use crate::shared::layout::fault;
use crate::x86_64::glue::Glue;
use crate::x86_64::tables::ADDRESS_LIMIT;
use alloc::boxed::Box;
use alloc::collections::{BTreeMap, BTreeSet};
use alloc::vec::Vec;
use core::ops::Range;

/// The unit of the VM's own code, which its dispatch table points into.
pub const VM_UNIT: u32 = 1;

/// Taken only by untranslated code, and before the memory's lock.
pub static ENGINE: Lock<Option<Engine>> = Lock::new(None);

pub struct Engine {
    pub glue: Glue,
    pub cache: Cache,
    pub targets: Targets,
    pub areas: Areas,
    pub marks: Marks,
    /// By numbers that are never used again.
    pub units: BTreeMap<u32, Box<Unit>>,
    pub last_unit: u32,
    /// For each address that the VM dispatches to, the probe that it is the translation of.
    pub gates: BTreeMap<usize, usize>,
    pub shortcuts: Vec<Shortcut>,
    /// Whether each C function has a counter.
    pub counts_functions: bool,
    /// The blocks that have a `Local` below them.
    pub equipped: BTreeSet<usize>,
}

/// Runs `work` on the engine.
pub fn with<T>(work: impl FnOnce(&mut Engine) -> Result<T, Stop>) -> Result<T, Stop> {
    ENGINE.lock().as_mut().map_or(Err(Stop::Aside(0)), work)
}

impl Engine {
    /// The unit for the code at `address`.
    pub fn unit_at(&mut self, address: usize) -> Result<u32, Stop> {
        if self.areas.find(address).is_none() {
            self.areas.read_from_kernel().ok_or(Stop::Aside(fault::UNREADABLE_CODE))?;
        }
        let area =
            self.areas.find(address).filter(|area| area.access.is_executable()).ok_or(Stop::NotCode)?;
        if !area.access.is_readable() || area.range.end > ADDRESS_LIMIT {
            return Err(Stop::Aside(fault::UNREADABLE_CODE));
        }
        Ok(area.unit.unwrap_or_else({
            let start = area.range.start;
            let Self { areas, units, last_unit, .. } = self;
            move || {
                *last_unit += 1;
                areas.set_unit(start, Some(*last_unit));
                units.insert(*last_unit, Box::default());
                *last_unit
            }
        }))
    }

    /// Whether the translator has memory in `range`.
    pub fn is_in(&self, range: &Range<usize>) -> bool {
        self.cache.overlaps(range) || self.targets.overlaps(range)
    }

    /// The program has put something else in `range`, or nothing.
    pub fn replace(&mut self, range: Range<usize>, access: Access) -> Result<(), Stop> {
        self.marks.forget(range.clone());
        let removed = self.areas.remove(range.clone());
        self.areas.add(range.clone(), access);
        removed.iter().try_for_each(|area| self.drop_unit(area, &range, true))
    }

    /// The program has changed what it may do in `range`.
    pub fn protect(&mut self, range: Range<usize>, protection: usize) -> Result<(), Stop> {
        let known = || self.areas.overlapping(range.clone());
        let new = gaps(range.clone(), known());
        let changed: alloc::vec::Vec<Area> =
            known().filter(|area| area.access.protection != protection).cloned().collect();
        for area in changed {
            let part = area.range.start.max(range.start)..area.range.end.min(range.end);
            let access = Access { protection, ..area.access };
            // An area may have grown, by taking in the last part.
            for area in self.areas.remove(part.clone()) {
                self.drop_unit(&area, &part, !access.is_executable())?;
            }
            self.areas.add(part, access);
        }
        new.into_iter().for_each(|gap| self.areas.add(gap, Access { protection, ..Access::default() }));
        Ok(())
    }

    /// The program has given up its own copies of the pages in `range`. It has none of the VM's code.
    pub fn discard(&mut self, range: Range<usize>) -> Result<(), Stop> {
        let is_stale =
            |area: &&Area| !area.access.is_volatile() && area.unit.is_some_and(|unit| unit != VM_UNIT);
        let stale: Vec<Area> = self.areas.overlapping(range.clone()).filter(is_stale).cloned().collect();
        stale.iter().try_for_each(|area| {
            self.areas.set_unit(area.range.start, None);
            self.drop_unit(area, &range, false)
        })
    }

    /// Drops the translations of an area that `changed` overlapped. `is_gone` if no code can run there now.
    fn drop_unit(&mut self, area: &Area, changed: &Range<usize>, is_gone: bool) -> Result<(), Stop> {
        let before = self.areas.find(area.range.start.wrapping_sub(1)).cloned();
        let straddles = |before: &Area| {
            before.unit.and_then(|unit| self.units.get(&unit)).is_some_and(|unit| unit.straddles)
        };
        if let Some(before) = before.filter(straddles) {
            self.areas.set_unit(before.range.start, None);
            self.drop_unit(&before, changed, false)?;
        }
        if area.unit == Some(VM_UNIT) {
            return Err(Stop::Aside(fault::VM_CODE_CHANGED));
        }
        let Some(unit) = area.unit.and_then(|unit| self.units.remove(&unit)) else { return Ok(()) };
        unit.targets.iter().for_each(|target| self.targets.withdraw(target));
        let is_all = changed.start <= area.range.start && area.range.end <= changed.end;
        if is_gone && is_all && !unit.has_system_call {
            // SAFETY: a thread that was running any of this code would have faulted, and no lookup leads there now.
            unit.chunks.into_iter().for_each(|chunk| unsafe { self.cache.release(chunk) });
        }
        Ok(())
    }
}
