//! The figures of a row. They all add up.

use super::amount::Amount;
use super::options::SortKey;
use crate::profile::{Metric, Metrics, Tally};
use std::ops::{Add, AddAssign, Index};

/// What some facts came to. A figure is the sum of the parts that have it.
#[derive(Clone, Copy, Debug, Default)]
pub struct Measure {
    pub metrics: Metrics,
    sums: [u128; Metric::ALL.len()],
    pub cost: Option<Amount>,
    /// The part of a region's cost that is in no region inside it.
    pub own_cost: Option<Amount>,
    /// The cost with that of the functions called. That of several rows overlaps, and is never shown.
    pub inclusive: Option<Amount>,
    pub calls: Option<u128>,
    /// Bytes of machine code over the `sized` executions.
    pub bytes: Option<Amount>,
    pub data_bytes: Option<Amount>,
    // The executions that have a size, that were timed, and so on.
    pub sized: u128,
    pub timed: u128,
    pub in_jit: u128,
    pub specialized: u128,
    pub unspecialized: u128,
    pub exits: u128,
    pub entries: u128,
}

pub type CountAndCost = (u128, Option<Amount>);

pub fn add_known<T: Add<Output = T> + Copy>(sum: &mut Option<T>, part: Option<T>) {
    if let Some(part) = part {
        *sum = Some(sum.map_or(part, |sum| sum + part));
    }
}

impl AddAssign<&Self> for Measure {
    fn add_assign(&mut self, other: &Self) {
        self.metrics |= other.metrics;
        other.metrics.iter().for_each(|metric| self.sums[metric as usize] += other[metric]);
        add_known(&mut self.cost, other.cost);
        add_known(&mut self.own_cost, other.own_cost);
        add_known(&mut self.inclusive, other.inclusive);
        add_known(&mut self.calls, other.calls);
        add_known(&mut self.bytes, other.bytes);
        add_known(&mut self.data_bytes, other.data_bytes);
        self.sized += other.sized;
        self.timed += other.timed;
        self.in_jit += other.in_jit;
        self.specialized += other.specialized;
        self.unspecialized += other.unspecialized;
        self.exits += other.exits;
        self.entries += other.entries;
    }
}

impl<'a> std::iter::Sum<&'a Self> for Measure {
    fn sum<I: Iterator<Item = &'a Self>>(parts: I) -> Self {
        let mut sum = Self::default();
        parts.for_each(|part| sum += part);
        sum
    }
}

/// The sum of a metric, or 0 if no part has it.
impl Index<Metric> for Measure {
    type Output = u128;

    fn index(&self, metric: Metric) -> &u128 {
        &self.sums[metric as usize]
    }
}

impl Measure {
    /// Adds those figures of `tally` that are among `metrics`.
    pub fn add_tally(&mut self, tally: &Tally, metrics: Metrics) {
        let metrics = tally.metrics() & metrics;
        self.metrics |= metrics;
        metrics.iter().for_each(|metric| self.sums[metric as usize] += u128::from(tally[metric]));
    }

    pub fn add_figure(&mut self, metric: Metric, figure: u128) {
        self.metrics = self.metrics.setting(metric, true);
        self.sums[metric as usize] += figure;
    }

    pub fn sum(&self, metric: Metric) -> Option<u128> {
        self.metrics.has(metric).then(|| self[metric])
    }

    pub fn count(&self) -> u128 {
        self[Metric::Count]
    }

    pub fn count_and_cost(&self) -> CountAndCost {
        (self.count(), self.cost)
    }

    pub fn instructions(&self) -> Option<u128> {
        let own = self.sum(Metric::OwnInstructions);
        own.or(self.sum(Metric::CalledInstructions).and(Some(0)))
            .map(|own| own + self[Metric::CalledInstructions])
    }

    /// Whether anything happened.
    pub fn is_any(&self) -> bool {
        self.count() + self[Metric::Samples] + self[Metric::Syscalls] + self.instructions().unwrap_or(0) > 0
    }

    /// The figure that `key` sorts by.
    pub fn get(&self, key: SortKey) -> Option<Amount> {
        let whole = match key {
            SortKey::Cost => return self.cost,
            SortKey::Inclusive => return self.inclusive,
            SortKey::Calls => self.calls,
            SortKey::Size => return mean(self.bytes, self.sized),
            SortKey::Count => Some(self.count()),
            SortKey::Instructions => self.instructions(),
            SortKey::Syscalls => self.sum(Metric::Syscalls),
            SortKey::Time => self.sum(Metric::Ns),
            SortKey::Misses => self.sum(Metric::Misses),
            SortKey::Unspecialized => Some(self.unspecialized),
            SortKey::Exits => Some(self.exits),
            SortKey::Entries => Some(self.entries),
            SortKey::Name => None,
        };
        whole.map(Amount::whole)
    }

    /// Executions of a specialized op whose guards held.
    pub fn hits(&self) -> Option<u128> {
        self.sum(Metric::Misses).map(|misses| self.specialized.saturating_sub(misses))
    }

    /// No executions, of which the same things are known.
    pub fn emptied(&self) -> Self {
        let [cost, inclusive] = [self.cost, self.inclusive].map(|known| known.and(Some(Amount::ZERO)));
        Self { metrics: self.metrics, cost, inclusive, calls: self.calls.and(Some(0)), ..Self::default() }
    }
}

pub fn mean(sum: Option<Amount>, executions: u128) -> Option<Amount> {
    sum.filter(|_| executions > 0).map(|sum| sum.scaled(1, executions))
}

/// `part` as a fraction of `whole`, unless that is 0.
pub fn ratio(part: u128, whole: u128) -> Option<f64> {
    (whole > 0).then(|| part as f64 / whole as f64)
}
