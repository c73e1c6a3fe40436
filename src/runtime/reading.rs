//! What some threads counted in some stretch of a run. It holds only the counters that moved.

use crate::profile::{Metric, Tally};
use std::collections::HashMap;

/// What one word of a block gained. A loss wraps round.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) struct Gain {
    /// The word's byte offset.
    pub counter: u32,
    pub amount: u64,
}

/// Sampled CPU time.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Time {
    pub samples: u64,
    pub ns: u64,
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Reading {
    /// The first `in_order` are sorted and distinct. The rest join them once they are as many.
    gains: Vec<Gain>,
    in_order: usize,
    /// By what the blocks said was running.
    time: HashMap<u32, Time>,
    /// How many readings of one block it adds up. Each may have caught its thread between two counters.
    pub blocks_read: u64,
}

/// Some neighbouring counters of a reading, in order.
#[derive(Clone, Copy)]
pub(crate) struct Gains<'a>(pub &'a [Gain]);

impl Reading {
    /// What one block gained, in any order.
    pub fn of_block(gains: Vec<Gain>) -> Self {
        let mut reading = Self { gains, blocks_read: 1, ..Self::default() };
        reading.tidy();
        reading
    }

    pub fn add(&mut self, other: &Self) {
        self.gains.extend(&other.gains);
        self.blocks_read += other.blocks_read;
        if self.in_order == 0 && self.gains.len() == other.in_order {
            self.in_order = other.in_order;
        } else if self.gains.len() > 2 * self.in_order {
            self.tidy();
        }
    }

    /// Takes away an earlier reading of the same counters.
    pub fn subtract(&mut self, earlier: &Self) {
        self.gains
            .extend(earlier.gains.iter().map(|&gain| Gain { amount: gain.amount.wrapping_neg(), ..gain }));
    }

    /// Notes the time sampled while `counter` was current. That counter now counts as having moved.
    pub fn set_time(&mut self, counter: u32, time: Time) {
        self.time.insert(counter, time);
        self.gains.push(Gain { counter, amount: 0 });
    }

    /// Readies it for [`Self::gains`].
    pub fn tidy(&mut self) {
        if self.in_order < self.gains.len() {
            // This sort merges runs that are already in order.
            self.gains.sort_by_key(|gain| gain.counter);
            self.gains.dedup_by(|later, kept| {
                let is_same = later.counter == kept.counter;
                if is_same {
                    kept.amount = kept.amount.wrapping_add(later.amount);
                }
                is_same
            });
            self.in_order = self.gains.len();
        }
    }

    pub fn gains(&self) -> Gains<'_> {
        assert_eq!(self.in_order, self.gains.len(), "a reading is tidied before it is harvested");
        Gains(&self.gains)
    }

    pub fn is_empty(&self) -> bool {
        self.gains.is_empty()
    }

    pub fn has_time(&self) -> bool {
        !self.time.is_empty()
    }

    /// `tally`, with any time that was sampled while `counter` was current.
    pub fn timed(&self, counter: u32, tally: Tally) -> Tally {
        self.time.get(&counter).map_or(tally, |time| time.onto(tally))
    }
}

impl Time {
    pub fn onto(self, tally: Tally) -> Tally {
        tally.with(Metric::Samples, self.samples).with(Metric::Ns, self.ns)
    }
}

impl Gains<'_> {
    /// What the counter at a byte offset gained.
    pub fn of(self, counter: u32) -> u64 {
        self.0.binary_search_by_key(&counter, |gain| gain.counter).map_or(0, |index| self.0[index].amount)
    }

    /// Those of the counters in `range`.
    pub fn within(self, range: std::ops::Range<u32>) -> Self {
        let place = |counter| self.0.partition_point(|gain| gain.counter < counter);
        Self(&self.0[place(range.start)..place(range.end)])
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::collection::vec;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn sums_equal_those_of_plain_arrays(blocks in vec((vec((0..20u32, any::<u64>()), 0..30), any::<bool>()), 0..12)) {
            let (mut sum, mut expected) = (Reading::default(), [0u64; 20]);
            for (gains, is_added) in blocks {
                let block = Reading::of_block(gains.iter().map(|&(counter, amount)| Gain { counter, amount }).collect());
                if is_added { sum.add(&block) } else { sum.subtract(&block) }
                for (counter, amount) in gains {
                    let signed = if is_added { amount } else { amount.wrapping_neg() };
                    expected[counter as usize] = expected[counter as usize].wrapping_add(signed);
                }
            }
            sum.tidy();
            prop_assert_eq!(std::array::from_fn(|counter| sum.gains().of(counter as u32)), expected);
        }
    }
}
