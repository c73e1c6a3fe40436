//! Adding and subtracting counts.

use super::{Counts, Detail, StepTally, Tally, Time, TraceTally};
use std::collections::BTreeMap;

/// A sum did not fit in 64 bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a sum overflows 64 bits")]
pub struct Overflow;

pub(super) fn sum(a: u64, b: u64) -> Result<u64, Overflow> {
    a.checked_add(b).ok_or(Overflow)
}

/// A sum with a part that was not recorded is not recorded.
pub(super) fn whole_sum(a: Option<u64>, b: Option<u64>) -> Result<Option<u64>, Overflow> {
    a.zip(b).map(|(a, b)| sum(a, b)).transpose()
}

/// Here `None` is "had no sample".
fn time_sum(a: Option<Time>, b: Option<Time>) -> Result<Option<Time>, Overflow> {
    let (Some(a), Some(b)) = (a, b) else { return Ok(a.or(b)) };
    Ok(Some(Time { samples: sum(a.samples, b.samples)?, ns: sum(a.ns, b.ns)? }))
}

fn growth(now: Option<u64>, earlier: Option<u64>) -> Option<u64> {
    Some(now?.saturating_sub(earlier.unwrap_or(0)))
}

fn time_since(now: Option<Time>, earlier: Option<Time>) -> Option<Time> {
    let (now, earlier) = (now?, earlier.unwrap_or_default());
    Some(Time { samples: now.samples.saturating_sub(earlier.samples), ns: now.ns.saturating_sub(earlier.ns) })
}

fn sampled(time: Option<Time>) -> Option<Time> {
    time.filter(|time| *time != Time::default())
}

pub(super) fn add_maps<K: Ord + Clone, V: Clone>(
    into: &mut BTreeMap<K, V>,
    from: &BTreeMap<K, V>,
    add: impl Fn(&mut V, &V) -> Result<(), Overflow>,
) -> Result<(), Overflow> {
    for (key, value) in from {
        match into.get_mut(key) {
            Some(sum) => add(sum, value)?,
            None => drop(into.insert(key.clone(), value.clone())),
        }
    }
    Ok(())
}

/// `since` gives `None` for an entry that is to be dropped.
fn map_since<K: Ord + Clone, V: Default>(
    now: &BTreeMap<K, V>,
    earlier: &BTreeMap<K, V>,
    since: impl Fn(&V, &V) -> Option<V>,
) -> BTreeMap<K, V> {
    let nothing = V::default();
    now.iter()
        .filter_map(|(key, now)| since(now, earlier.get(key).unwrap_or(&nothing)).map(|v| (key.clone(), v)))
        .collect()
}

impl Tally {
    /// Adds `other`. A figure that only one side recorded becomes `None`; the default tally adds nothing.
    pub fn add(&mut self, other: &Self) -> Result<(), Overflow> {
        if *self == Self::default() {
            *self = *other;
        } else if *other != Self::default() {
            *self = Self {
                count: sum(self.count, other.count)?,
                bytes: whole_sum(self.bytes, other.bytes)?,
                routine_bytes: whole_sum(self.routine_bytes, other.routine_bytes)?,
                own_cost: whole_sum(self.own_cost, other.own_cost)?,
                misses: whole_sum(self.misses, other.misses)?,
                time: time_sum(self.time, other.time)?,
            };
        }
        Ok(())
    }

    fn since(&self, earlier: &Self) -> Option<Self> {
        let tally = Self {
            count: self.count.saturating_sub(earlier.count),
            bytes: growth(self.bytes, earlier.bytes),
            routine_bytes: growth(self.routine_bytes, earlier.routine_bytes),
            own_cost: growth(self.own_cost, earlier.own_cost),
            misses: growth(self.misses, earlier.misses),
            time: sampled(time_since(self.time, earlier.time)),
        };
        (tally.count > 0 || tally.time.is_some()).then_some(tally)
    }
}

impl TraceTally {
    /// Adds the executions of the same trace.
    pub fn add(&mut self, other: &Self) -> Result<(), Overflow> {
        self.compiled = sum(self.compiled, other.compiled)?;
        self.steps.resize(self.steps.len().max(other.steps.len()), StepTally::default());
        for (step, other) in self.steps.iter_mut().zip(&other.steps) {
            *step = StepTally {
                count: sum(step.count, other.count)?,
                exits: sum(step.exits, other.exits)?,
                time: time_sum(step.time, other.time)?,
            };
        }
        Ok(())
    }

    fn since(&self, earlier: &Self) -> Option<Self> {
        let before = earlier.steps.iter().copied().chain(std::iter::repeat(StepTally::default()));
        let steps = self.steps.iter().zip(before).map(|(now, before)| StepTally {
            count: now.count.saturating_sub(before.count),
            exits: now.exits.saturating_sub(before.exits),
            time: sampled(time_since(now.time, before.time)),
        });
        let tally = Self { compiled: self.compiled.saturating_sub(earlier.compiled), steps: steps.collect() };
        (tally.compiled > 0 || tally.steps.iter().any(|step| *step != StepTally::default())).then_some(tally)
    }
}

impl Detail {
    /// Adds `other`. A source file with two digests gets an empty one, which no text matches.
    pub fn add(&mut self, other: &Self) -> Result<(), Overflow> {
        add_maps(&mut self.functions, &other.functions, |sites, other| add_maps(sites, other, Tally::add))?;
        add_maps(&mut self.traces, &other.traces, TraceTally::add)?;
        add_maps(&mut self.sources, &other.sources, |digest, other| {
            if digest != other {
                digest.clear();
            }
            Ok(())
        })
    }

    fn since(&self, earlier: &Self) -> Self {
        Self {
            functions: map_since(&self.functions, &earlier.functions, |now, earlier| {
                Some(map_since(now, earlier, Tally::since)).filter(|sites| !sites.is_empty())
            }),
            traces: map_since(&self.traces, &earlier.traces, TraceTally::since),
            sources: self.sources.clone(),
        }
    }
}

impl Counts {
    /// Adds `other`. What only one side recorded (pairs, detail, time, a figure) is dropped, since its sum
    /// would not be whole. `Counts::default()` adds nothing. After an error the sum is unfinished.
    pub fn add(&mut self, other: &Self) -> Result<(), Overflow> {
        if *other == Self::default() {
            return Ok(());
        }
        if *self == Self::default() {
            self.clone_from(other);
            return Ok(());
        }
        add_maps(&mut self.ops, &other.ops, Tally::add)?;
        match (&mut self.pairs, &other.pairs) {
            (Some(pairs), Some(other)) => add_maps(pairs, other, |a, b| sum(*a, *b).map(|sum| *a = sum))?,
            _ => self.pairs = None,
        }
        match (&mut self.detail, &other.detail) {
            (Some(detail), Some(other)) => detail.add(other)?,
            _ => self.detail = None,
        }
        self.traces_compiled = whole_sum(self.traces_compiled, other.traces_compiled)?;
        self.jit_code_bytes = whole_sum(self.jit_code_bytes, other.jit_code_bytes)?;
        self.gc_ns = whole_sum(self.gc_ns, other.gc_ns)?;
        if self.outside_time.is_some() != other.outside_time.is_some() {
            self.forget_time();
        } else {
            self.jit_time = time_sum(self.jit_time, other.jit_time)?;
            self.outside_time = time_sum(self.outside_time, other.outside_time)?;
        }
        Ok(())
    }

    /// What ran between `earlier` and this later reading of the same counters, without the zero entries.
    pub fn since(&self, earlier: &Self) -> Self {
        let (no_pairs, no_detail) = (BTreeMap::new(), Detail::default());
        Self {
            ops: map_since(&self.ops, &earlier.ops, Tally::since),
            pairs: self.pairs.as_ref().map(|pairs| {
                map_since(pairs, earlier.pairs.as_ref().unwrap_or(&no_pairs), |now, earlier| {
                    Some(now.saturating_sub(*earlier)).filter(|count| *count > 0)
                })
            }),
            detail: self.detail.as_ref().map(|now| now.since(earlier.detail.as_ref().unwrap_or(&no_detail))),
            traces_compiled: growth(self.traces_compiled, earlier.traces_compiled),
            jit_code_bytes: growth(self.jit_code_bytes, earlier.jit_code_bytes),
            jit_time: time_since(self.jit_time, earlier.jit_time),
            outside_time: time_since(self.outside_time, earlier.outside_time),
            gc_ns: growth(self.gc_ns, earlier.gc_ns),
        }
    }

    fn forget_time(&mut self) {
        (self.jit_time, self.outside_time) = (None, None);
        self.ops.values_mut().for_each(|tally| tally.time = None);
        if let Some(detail) = &mut self.detail {
            detail.functions.values_mut().flat_map(BTreeMap::values_mut).for_each(|site| site.time = None);
            detail.traces.values_mut().flat_map(|trace| &mut trace.steps).for_each(|step| step.time = None);
        }
    }
}
