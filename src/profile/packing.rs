//! Numbers and tallies as few bytes: LEB128.

use super::tally::{Metric, Tally};

#[inline]
pub fn put(bytes: &mut Vec<u8>, mut number: u64) {
    while number >= 0x80 {
        bytes.push(number as u8 | 0x80);
        number >>= 7;
    }
    bytes.push(number as u8);
}

#[inline]
pub fn take(bytes: &mut &[u8]) -> Option<u64> {
    let (mut number, mut shift) = (0, 0);
    loop {
        let byte = *bytes.split_off_first()?;
        number |= u64::from(byte & 0x7f).checked_shl(shift)?;
        if byte < 0x80 {
            return Some(number);
        }
        shift += 7;
    }
}

/// Its set of metrics, then their figures.
#[inline]
pub fn put_tally(bytes: &mut Vec<u8>, tally: &Tally) {
    put(bytes, tally.metrics().0);
    tally.metrics().iter().for_each(|metric| put(bytes, tally[metric]));
}

/// Skips the metrics that a later release added.
#[inline]
pub fn take_tally(bytes: &mut &[u8]) -> Option<Tally> {
    let (mut left, mut tally) = (take(bytes)?, Tally::default());
    while left != 0 {
        let figure = take(bytes)?;
        if let Some(metric) = Metric::ALL.get(left.trailing_zeros() as usize) {
            tally.set(*metric, figure);
        }
        left &= left - 1;
    }
    Some(tally)
}
