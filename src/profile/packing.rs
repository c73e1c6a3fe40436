//! Numbers and tallies as few bytes: LEB128.

use super::tally::{Metric, Metrics, Tally};

#[inline]
pub fn put(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

#[inline(always)]
pub fn take(bytes: &mut &[u8]) -> Option<u64> {
    let mut byte = *bytes.split_off_first()?;
    let (mut number, mut shift) = (u64::from(byte & 0x7f), 0);
    while byte >= 0x80 {
        (byte, shift) = (*bytes.split_off_first()?, shift + 7);
        number |= u64::from(byte & 0x7f).checked_shl(shift)?;
    }
    Some(number)
}

/// Its set of metrics, the set of those that are not 0, and their figures.
#[inline]
pub fn put_tally(bytes: &mut Vec<u8>, tally: &Tally) {
    let some: Metrics = tally.metrics().iter().filter(|metric| tally[*metric] > 0).collect();
    put(bytes, tally.metrics().0);
    put(bytes, some.0);
    some.iter().for_each(|metric| put(bytes, tally[metric]));
}

/// Skips the metrics that a later release added.
#[inline(always)]
pub fn take_tally(bytes: &mut &[u8]) -> Option<Tally> {
    let (mut tally, mut left) = (Tally::zeros(Metrics(take(bytes)?)), take(bytes)?);
    while left != 0 {
        let figure = take(bytes)?;
        if let Some(metric) = Metric::ALL.get(left.trailing_zeros() as usize) {
            tally.set(*metric, figure);
        }
        left &= left - 1;
    }
    Some(tally)
}
