//! The figures of a row. They all add up.

use super::{Amount, SortKey};
use std::ops::{Add, AddAssign};

/// What some executions came to. An `Option` holds the sum of the parts that have the figure.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Measure {
    pub count: u128,
    pub cost: Option<Amount>,
    /// Bytes of machine code over the `sized` executions.
    pub bytes: Option<Amount>,
    pub sized: u128,
    pub data_bytes: Option<Amount>,
    pub misses: Option<u128>,
    /// CPU time of the `timed` executions.
    pub ns: Option<u128>,
    pub samples: u128,
    pub timed: u128,
    pub in_jit: u128,
    pub specialized: u128,
    pub unspecialized: u128,
    pub exits: u128,
    pub entries: u128,
    pub compiled: u128,
}

pub fn add_known<T: Add<Output = T> + Copy>(sum: &mut Option<T>, part: Option<T>) {
    *sum = sum.zip(part).map(|(a, b)| a + b).or(*sum).or(part);
}

impl AddAssign<&Self> for Measure {
    fn add_assign(&mut self, other: &Self) {
        add_known(&mut self.cost, other.cost);
        add_known(&mut self.bytes, other.bytes);
        add_known(&mut self.data_bytes, other.data_bytes);
        add_known(&mut self.misses, other.misses);
        add_known(&mut self.ns, other.ns);
        self.count += other.count;
        self.sized += other.sized;
        self.samples += other.samples;
        self.timed += other.timed;
        self.in_jit += other.in_jit;
        self.specialized += other.specialized;
        self.unspecialized += other.unspecialized;
        self.exits += other.exits;
        self.entries += other.entries;
        self.compiled += other.compiled;
    }
}

impl<'a> std::iter::Sum<&'a Self> for Measure {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

impl Measure {
    /// The figure that `key` sorts by.
    pub fn get(&self, key: SortKey) -> Option<Amount> {
        match key {
            SortKey::Cost => self.cost,
            SortKey::Count => Some(Amount::whole(self.count)),
            SortKey::Time => self.ns.map(Amount::whole),
            SortKey::Size => Self::mean(self.bytes, self.sized),
            SortKey::Misses => self.misses.map(Amount::whole),
            SortKey::Unspecialized => Some(Amount::whole(self.unspecialized)),
            SortKey::Exits => Some(Amount::whole(self.exits)),
            SortKey::Entries => Some(Amount::whole(self.entries)),
            SortKey::Name => None,
        }
    }

    pub fn mean(sum: Option<Amount>, executions: u128) -> Option<Amount> {
        sum.filter(|_| executions > 0).map(|sum| sum.scaled(1, executions))
    }

    /// Executions of a specialized op whose guards held.
    pub fn hits(&self) -> Option<u128> {
        self.misses.map(|misses| self.specialized.saturating_sub(misses))
    }

    /// No executions, of which the same things are known.
    pub fn emptied(&self) -> Self {
        let (cost, misses, ns) =
            (self.cost.map(|_| Amount::ZERO), self.misses.map(|_| 0), self.ns.map(|_| 0));
        Self { cost, misses, ns, ..Self::default() }
    }
}

/// `part` as a fraction of `whole`, unless that is 0.
pub fn ratio(part: u128, whole: u128) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
