//! The words that count for an op, a site and a uop, and the metric of each. A new one is added here.

use crate::profile::{Metric, Tally};
use crate::runtime::Gains;
use crate::shared::cpython::{LoggedUop, cached, site};

/// A word of a site's record that holds twice its figure, less the share of a word in the record's cache entry.
pub struct Carried {
    pub in_record: u32,
    pub in_entry: u32,
    pub metric: Metric,
}

pub const CARRIED: [Carried; 1] =
    [Carried { in_record: site::COUNT, in_entry: cached::COUNT, metric: Metric::Count }];

/// Whether the word at this offset in a site's record counts anything.
pub fn site_counts_in(field: u32) -> bool {
    field == site::MISSES || CARRIED.iter().any(|word| word.in_record == field)
}

/// The figures of the op whose counter is at `counter`.
pub fn of_op(gains: Gains<'_>, counter: u32) -> Tally {
    Tally::count(gains.of(counter))
}

/// The figures of the site whose record is at `record`.
pub fn of_site(gains: Gains<'_>, record: u32, can_miss: bool) -> Tally {
    // A thread that could not be paused may seem to have gone backwards.
    let figure = |word: &Carried| gains.of(record + word.in_record).cast_signed().max(0).cast_unsigned() / 2;
    let misses = Tally::default().with(Metric::Misses, can_miss.then(|| gains.of(record + site::MISSES)));
    CARRIED.iter().fold(misses, |tally, word| tally.with(word.metric, figure(word)))
}

/// The figures of a uop that started `count` times.
pub fn of_uop(gains: Gains<'_>, uop: &LoggedUop, count: u64, detail: bool) -> Tally {
    let exits = || uop.jump.as_ref().map_or(0, |edge| gains.of(edge.counter));
    Tally::count(count).with(Metric::Misses, detail.then(exits))
}

pub fn is_nothing(tally: &Tally) -> bool {
    tally.metrics().iter().all(|metric| tally[metric] == 0)
}
