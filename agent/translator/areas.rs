//! The program's mappings that hold code, or that could be changed through another mapping.

use crate::sys::{Descriptor, call, syscall};
use alloc::collections::BTreeMap;
use alloc::vec::Vec;
use core::ops::Range;

const READ: usize = 1;
const WRITE: usize = 2;
const EXECUTE: usize = 4;
/// No area is longer, so that 32 bits tell its addresses apart.
const LONGEST: usize = 1 << 30;

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Access {
    /// `PROT_` bits.
    pub protection: usize,
    pub shared: bool,
    pub from_file: bool,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Area {
    pub range: Range<usize>,
    pub access: Access,
    /// The unit that has its translations.
    pub unit: Option<u32>,
}

/// By start address.
#[derive(Default)]
pub struct Areas(BTreeMap<usize, Area>);

impl Access {
    pub fn is_executable(self) -> bool {
        self.protection & EXECUTE != 0
    }

    pub fn is_readable(self) -> bool {
        self.protection & (READ | WRITE) != 0
    }

    /// Whether its bytes can change with no system call.
    pub fn is_volatile(self) -> bool {
        self.protection & WRITE != 0 || self.shared
    }
}

impl Areas {
    pub fn find(&self, address: usize) -> Option<&Area> {
        self.0
            .range(..=address)
            .next_back()
            .map(|(_, area)| area)
            .filter(|area| area.range.contains(&address))
    }

    pub fn set_unit(&mut self, start: usize, unit: Option<u32>) {
        self.0.entry(start).and_modify(|area| area.unit = unit);
    }

    pub fn forget_unit(&mut self, unit: u32) {
        self.0.values_mut().for_each(|area| _ = area.unit.take_if(|own| *own == unit));
    }

    /// The areas that overlap `range`, from the highest down.
    pub fn overlapping(&self, range: Range<usize>) -> impl Iterator<Item = &Area> {
        self.0
            .range(..range.end)
            .rev()
            .map(|(_, area)| area)
            .take_while(move |area| area.range.end > range.start)
    }

    /// Adds a range that overlaps no area, if it is of interest.
    pub fn add(&mut self, range: Range<usize>, access: Access) {
        if !access.is_executable() && !access.shared {
            return;
        }
        // A JIT's heap grows piece by piece, and its jumps cross from one to the next.
        let continued = |area: &Area| {
            (area.range.end, area.access) == (range.start, access) && range.end - area.range.start <= LONGEST
        };
        if let Some((_, before)) = self.0.range_mut(..range.start).next_back()
            && access.is_executable()
            && access.is_volatile()
            && continued(before)
        {
            before.range.end = range.end;
            return;
        }
        for start in range.clone().step_by(LONGEST) {
            self.0.insert(start, Area { range: start..range.end.min(start + LONGEST), access, unit: None });
        }
    }

    /// Takes `range` out, and returns the areas that overlapped it, whole. What is left of them has no unit.
    pub fn remove(&mut self, range: Range<usize>) -> Vec<Area> {
        let removed: Vec<Area> = self.overlapping(range.clone()).cloned().collect();
        for area in &removed {
            self.0.remove(&area.range.start);
            for rest in [area.range.start..range.start, range.end..area.range.end] {
                if !rest.is_empty() {
                    self.0.insert(rest.start, Area { range: rest, access: area.access, unit: None });
                }
            }
        }
        removed
    }

    /// Adds what the kernel lists and is not known yet.
    pub fn read_from_kernel(&mut self) -> Option<()> {
        for (range, access) in read_maps()?.split(|&byte| byte == b'\n').filter_map(parse_line) {
            // Any address of the vsyscall page overflows, and nothing that is supported uses it.
            if isize::try_from(range.end).is_ok() {
                gaps(range.clone(), self.overlapping(range))
                    .into_iter()
                    .for_each(|gap| self.add(gap, access));
            }
        }
        Some(())
    }
}

/// The parts of `range` that are in none of `areas`, which go from the highest down.
pub fn gaps<'a>(range: Range<usize>, areas: impl Iterator<Item = &'a Area>) -> Vec<Range<usize>> {
    let (mut found, mut end) = (Vec::new(), range.end);
    for area in areas {
        found.push(area.range.end..end);
        end = area.range.start;
    }
    found.push(range.start..end);
    found.retain(|gap| !gap.is_empty());
    found
}

/// The mappings of no file that can be read and run, and not written.
pub fn sealed_generated_code() -> Vec<Range<usize>> {
    let wanted = Access { protection: READ | EXECUTE, shared: false, from_file: false };
    let maps = read_maps().unwrap_or_default();
    let mappings = maps.split(|&byte| byte == b'\n').filter_map(parse_line);
    mappings.filter(|&(_, access)| access == wanted).map(|(range, _)| range).collect()
}

fn read_maps() -> Option<Vec<u8>> {
    let (file, mut text) = (Descriptor::open(c"/proc/thread-self/maps")?, Vec::new());
    // SAFETY: the kernel says how much of the spare room it filled.
    unsafe {
        loop {
            text.try_reserve(8 << 10).ok()?;
            let room = text.spare_capacity_mut();
            match syscall(call::READ, [file.number(), room.as_mut_ptr() as usize, room.len()])? {
                0 => return Some(text),
                length => text.set_len(text.len() + length),
            }
        }
    }
}

/// `START-END rwxp OFFSET DEVICE INODE NAME`.
fn parse_line(line: &[u8]) -> Option<(Range<usize>, Access)> {
    let mut words = line.split(|byte| b"- ".contains(byte));
    let mut address = || usize::from_str_radix(str::from_utf8(words.next()?).ok()?, 16).ok();
    let range = address()?..address()?;
    let mut words = line.split(|&byte| byte == b' ').filter(|word| !word.is_empty()).skip(1);
    let &[read, write, execute, sharing] = words.next()? else { return None };
    let bit = |letter, bit| if letter == b'-' { 0 } else { bit };
    let protection = bit(read, READ) | bit(write, WRITE) | bit(execute, EXECUTE);
    let from_file = words.nth(3).is_some_and(|name| !name.starts_with(b"[anon"));
    Some((range, Access { protection, shared: sharing == b's', from_file }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_line_of_the_kernels_is_read(start: u32, length: u16, protection in 0..8usize, shared: bool, name in "(/[a-z -]+)?") {
            let range = start as usize..start as usize + usize::from(length);
            let letters: String = "rwx".char_indices().map(|(bit, letter)| if protection >> bit & 1 == 1 { letter } else { '-' }).collect();
            let line = format!("{:08x}-{:08x} {letters}{} 00001000 fe:00 12     {name}", range.start, range.end, if shared { 's' } else { 'p' });
            prop_assert_eq!(parse_line(line.as_bytes()), Some((range, Access { protection, shared, from_file: !name.is_empty() })));
        }

        #[test]
        fn areas_say_what_a_list_of_pages_says(changes in prop::collection::vec((0..40usize, 1..12usize, 0..8usize), 1..20)) {
            let (mut areas, mut pages) = (Areas::default(), [None; 52]);
            for (start, length, protection) in changes {
                let (range, access) = (start..start + length, Access { protection, ..Access::default() });
                let unknown: Vec<usize> = range.clone().filter(|&page| pages[page].is_none()).collect();
                let mut found: Vec<usize> = gaps(range.clone(), areas.overlapping(range.clone())).into_iter().flatten().collect();
                found.sort_unstable();
                prop_assert_eq!(found, unknown);
                areas.remove(range.clone());
                areas.add(range.clone(), access);
                pages[range].fill(access.is_executable().then_some(access));
                prop_assert_eq!(core::array::from_fn(|page| areas.find(page).map(|area| area.access)), pages);
            }
        }
    }
}
