//! The words that count for an op, a site and a uop, and the metric of each. A new one is added here.

use super::logged::Prepayments;
use crate::profile::{Metric, Tally};
use crate::runtime::Gains;
use crate::runtime::accounts::{at_least_zero, with_account};
use crate::shared::cpython::{LoggedUop, cached, counters, site};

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
    field == site::MISSES || field >= site::ACCOUNT || CARRIED.iter().any(|word| word.in_record == field)
}

/// The figures of an opcode, in a process that records no sites.
pub fn of_opcode(gains: Gains<'_>, opcode: u8, prepaid: &Prepayments) -> Tally {
    let tally = Tally::count(gains.of(counters::opcode(opcode)));
    let account = counters::opcode_account(opcode);
    prepaid.bytecode(opcode).map_or(tally, |prepaid| with_account(tally, gains, account, prepaid))
}

/// The figures of the site whose record is at `record`.
pub fn of_site(gains: Gains<'_>, record: u32, can_miss: bool, prepaid: Option<u16>) -> Tally {
    // A thread that could not be paused may seem to have gone backwards.
    let figure = |word: &Carried| at_least_zero(gains.of(record + word.in_record)) / 2;
    let misses = Tally::default().with(Metric::Misses, can_miss.then(|| gains.of(record + site::MISSES)));
    let tally = CARRIED.iter().fold(misses, |tally, word| tally.with(word.metric, figure(word)));
    prepaid.map_or(tally, |prepaid| with_account(tally, gains, record + site::ACCOUNT, prepaid))
}

/// The figures of a uop that started `count` times.
pub fn of_uop(gains: Gains<'_>, uop: &LoggedUop, count: u64, detail: bool, prepaid: &Prepayments) -> Tally {
    let exits = || uop.jump.as_ref().map_or(0, |edge| gains.of(edge.counter));
    let tally = Tally::count(count).with(Metric::Misses, detail.then(exits));
    if uop.account == 0 { tally } else { with_account(tally, gains, uop.account, prepaid.uop(uop.uop)) }
}

pub fn is_nothing(tally: &Tally) -> bool {
    tally.metrics().iter().all(|metric| tally[metric] == 0)
}
