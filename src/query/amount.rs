//! Costs in fixed point, so that sums are exact whatever their order or grouping.

use super::refusal::{Refusal, Result, refuse};
use crate::report::Cell;
use serde::{Deserialize, Deserializer, de};
use std::ops::{Add, AddAssign, Sub};

const SCALE: i128 = 1_000_000;
/// The largest figure that a user may give. Any count times it still fits.
const LARGEST: f64 = 1e12;

/// A number with six decimal places.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Amount(i128);

impl Amount {
    /// Nothing.
    pub const ZERO: Self = Self(0);
    /// What a sum that is too large stops at.
    pub(super) const MAX: Self = Self(i128::MAX);

    /// The whole number `number`.
    pub fn whole(number: impl Into<u128>) -> Self {
        let number = number.into();
        u64::try_from(number)
            .map_or_else(|_| Self(SCALE).times(number), |small| Self(SCALE * i128::from(small)))
    }

    pub(super) fn times(self, count: u128) -> Self {
        // The usual case cannot overflow, and checking for that is slow.
        match (i64::try_from(self.0), u64::try_from(count)) {
            (Ok(unit), Ok(count)) => Self(i128::from(unit) * i128::from(count)),
            _ => Self(self.0.saturating_mul(count.try_into().unwrap_or(i128::MAX))),
        }
    }

    /// This times `part / whole`, to the nearest millionth. Nothing is a part of a `whole` of 0.
    pub(super) fn scaled(self, part: u128, whole: u128) -> Self {
        if whole == 0 || part == whole {
            return if whole == 0 { Self::ZERO } else { self };
        }
        let (part, whole) = (part as i128, whole as i128);
        let (quotient, remainder) = (self.0 / whole, self.0 % whole);
        let rest = match remainder.checked_mul(part).and_then(|product| product.checked_add(whole / 2)) {
            Some(product) => product / whole,
            None => (remainder as f64 / whole as f64 * part as f64) as i128,
        };
        Self(quotient.saturating_mul(part).saturating_add(rest))
    }

    /// A key that sorts as `amount` does, in half the room and with no padding beside it.
    pub(super) fn rank(amount: Option<Self>) -> (i64, u64) {
        let number = amount.map_or(i128::MIN, |amount| amount.0);
        ((number >> 64) as i64, number as u64)
    }

    pub(super) fn abs(self) -> Self {
        Self(self.0.saturating_abs())
    }

    /// Whether this is more than `percent` of `whole`.
    pub(super) fn exceeds(self, percent: Self, whole: Self) -> bool {
        match (self.0.checked_mul(100 * SCALE), whole.0.checked_mul(percent.0)) {
            (Some(this), Some(allowed)) => this > allowed,
            _ => self.to_f64() * 100.0 > whole.to_f64() * percent.to_f64(),
        }
    }

    /// This as a fraction of `whole`, unless that is 0.
    pub(super) fn share_of(self, whole: Self) -> Option<f64> {
        (whole.0 != 0).then(|| self.0 as f64 / whole.0 as f64)
    }

    /// The nearest float.
    pub fn to_f64(self) -> f64 {
        self.0 as f64 / SCALE as f64
    }

    /// Without its decimals.
    pub(super) fn floor(self) -> u128 {
        (self.0 / SCALE).max(0) as u128
    }
}

impl From<i128> for Amount {
    fn from(whole: i128) -> Self {
        Self(whole.saturating_mul(SCALE))
    }
}

impl Add for Amount {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self(self.0.saturating_add(other.0))
    }
}

impl AddAssign for Amount {
    fn add_assign(&mut self, other: Self) {
        *self = *self + other;
    }
}

impl Sub for Amount {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self(self.0.saturating_sub(other.0))
    }
}

impl From<Amount> for Cell {
    fn from(amount: Amount) -> Self {
        let whole =
            i64::try_from(amount.0).map_or_else(|_| amount.0 / SCALE, |small| (small / SCALE as i64).into());
        if whole * SCALE == amount.0 { Self::Int(whole) } else { amount.to_f64().into() }
    }
}

impl std::fmt::Display for Amount {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        self.to_f64().fmt(f)
    }
}

impl TryFrom<f64> for Amount {
    type Error = Refusal;

    fn try_from(number: f64) -> Result<Self> {
        let millionths = (number * SCALE as f64).round() as i128;
        if !(0.0..=LARGEST).contains(&number) {
            refuse(format!("{number} is out of range; give a number from 0 to {LARGEST:e}"))
        } else if number > 0.0 && (millionths as f64 / SCALE as f64 / number - 1.0).abs() > 0.005 {
            refuse(format!("{number} needs more than six decimal places; use a smaller unit"))
        } else {
            Ok(Self(millionths))
        }
    }
}

impl std::str::FromStr for Amount {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        match text.trim().parse::<f64>() {
            Ok(number) => number.try_into(),
            Err(_) => refuse(format!("`{text}` is not a number; write it as in 12 or 0.5")),
        }
    }
}

impl<'de> Deserialize<'de> for Amount {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        let number = f64::deserialize(deserializer)
            .map_err(|_| de::Error::custom("expected a number with no quotes, such as 12 or 0.5"))?;
        number.try_into().map_err(de::Error::custom)
    }
}

#[cfg(test)]
proptest::proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn scaling_is_exact_where_it_can_be(unit in 0..1u64 << 30, part: u64, whole in 1..u64::MAX) {
        let unit = Amount::whole(unit);
        assert_eq!(unit.times(whole.into()).scaled(part.into(), whole.into()), unit.times(part.into()));
    }
}
