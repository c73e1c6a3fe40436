//! Turns the words of a block that changed into plain counts, by moving what is held for a site or a call to its counter.

use super::logged::{Counted, Logged};
use super::words::{CARRIED, Carried, site_counts_in};
use crate::runtime::{BlockChange, Described, Gain};
use crate::shared::cpython::counters::{SITE_CACHE, SITE_TABLE, cache_entry};
use crate::shared::cpython::{cached, site};
use crate::shared::layout::stretch;

/// For a process that records sites.
pub fn settle(logged: &Logged, difference: &BlockChange<'_>) -> Vec<Gain> {
    let (mut gains, mut entries, mut has_stretched) = (Vec::new(), Vec::new(), false);
    for gain in difference.words() {
        match gain.counter {
            stretch::BANKED..stretch::ROOT => has_stretched = true,
            ..SITE_CACHE => gains.push(gain),
            SITE_CACHE..SITE_TABLE => {
                let within = (gain.counter - SITE_CACHE) % cached::RECORD;
                entries.push(SITE_CACHE + within - within % cached::STRIDE);
            }
            counter => {
                let Some(Described { counters, of: Counted::Site { .. } }) = logged.counted.find(counter)
                else {
                    gains.push(gain);
                    continue;
                };
                if !site_counts_in(counter - counters.start) {
                    continue;
                }
                gains.push(gain);
                // A record that is caught taking or leaving an entry changes before the entry does, or after.
                if gain.amount % 2 == 1 {
                    entries.push(cache_entry(difference.after(counters.start + site::KEY) as usize));
                }
            }
        }
    }
    if has_stretched {
        let before = stretch_of(|offset| difference.before(offset));
        gains.push(Gain { amount: before.amount.wrapping_neg(), ..before });
        gains.push(stretch_of(|offset| difference.after(offset)));
    }
    entries.sort_unstable();
    entries.dedup();
    for entry in entries {
        for word in &CARRIED {
            let before = share(entry, word, |offset| difference.before(offset));
            gains.extend(before.map(|held| Gain { amount: held.amount.wrapping_neg(), ..held }));
            gains.extend(share(entry, word, |offset| difference.after(offset)));
        }
    }
    gains
}

/// What a thread has counted for the node of the call tree that it is in.
fn stretch_of(read: impl Fn(u32) -> u64) -> Gain {
    let amount = stretch::clock(&read).wrapping_sub(read(stretch::SINCE));
    Gain { counter: (read(stretch::NODE) as u32).max(stretch::ROOT), amount }
}

/// What an entry holds for its record, if it has one.
fn share(entry: u32, word: &Carried, read: impl Fn(u32) -> u64) -> Option<Gain> {
    let record = Some(read(entry + cached::RECORD) as u32).filter(|&record| record != 0)?;
    let counter = record.checked_add(word.in_record)?;
    (read(counter) % 2 == 1).then(|| Gain { counter, amount: cached::share(read(entry + word.in_entry)) })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::runtime::{PageCopies, Reading, ZEROS};
    use crate::shared::cpython::counters::SITE_TABLE_END;
    use crate::shared::layout::PAGE;
    use proptest::collection::vec;
    use proptest::prelude::*;

    /// The block after each store that stubs make as they run `sites`, and how often each site has run by then.
    fn moments(sites: &[usize], records: [u32; 4]) -> Vec<(PageCopies, [u64; 4])> {
        let (mut block, mut ran, mut moments) = (PageCopies::new(), [0; 4], Vec::new());
        for &site in sites {
            let mut add = |offset: u32, amount: u64, ran: [u64; 4]| {
                let page = block.entry(offset - offset % PAGE as u32).or_insert_with(|| Box::new(ZEROS));
                let word = &mut page[offset as usize % PAGE / 8];
                *word = word.wrapping_add(amount);
                let sum = *word;
                moments.push((block.clone(), ran));
                sum
            };
            // Two sites share each entry.
            let (record, key) = (records[site], 0x1_0000 * site as u64 + 2 * (site as u64 % 2) + 0x7000);
            let entry = cache_entry(key as usize);
            let old_key = add(record + site::KEY, 0, ran);
            add(record + site::KEY, key - old_key, ran);
            let holder = add(entry + cached::RECORD, 0, ran);
            if holder != u64::from(record) {
                let share = cached::share(add(entry + cached::COUNT, 0, ran));
                if holder != 0 {
                    add(holder as u32 + site::COUNT, share, ran);
                }
                add(entry + cached::RECORD, u64::from(record).wrapping_sub(holder), ran);
                add(record + site::COUNT, share.wrapping_neg(), ran);
            }
            ran[site] += 1;
            add(entry + cached::COUNT, 1, ran);
        }
        moments
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 32, ..crate::seeded() })]

        #[test]
        fn counts_are_right_between_any_two_stores(sites in vec(0..4usize, 1..8)) {
            let records = [0, 1, 2, 3].map(|index| SITE_TABLE_END + index * site::SIZE);
            let mut logged = Logged::default();
            for record in records {
                logged.counted.insert(record..record + site::SIZE, Counted::Site { code: 0, offset: 0, opcode: 0 });
            }
            let moments = moments(&sites, records);
            for (index, (earlier, ran_before)) in moments.iter().enumerate() {
                for (changed, ran) in moments[index..].iter().take(10) {
                    let reading = Reading::of_block(settle(&logged, &BlockChange { earlier, changed }));
                    let found = records.map(|record| reading.gains().of(record + site::COUNT));
                    prop_assert_eq!(found, std::array::from_fn(|site| 2 * (ran[site] - ran_before[site])));
                }
            }
        }
    }
}
