//! The values in a table.

use serde::{Serialize, Serializer};

/// One value.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    /// Not recorded, or not defined: `null` for programs, a dash for people.
    #[default]
    Missing,
    /// Has no meaning in this row: `null` for programs, nothing for people.
    Blank,
    /// Text, which stays text in every format.
    Text(String),
    /// An exact number.
    Int(i128),
    /// A computed number.
    Float(f64),
    /// Whether a check passed.
    Passed(bool),
}

impl Cell {
    /// As a value among a report's fields, which hold no whole number past 64 bits: a larger one is rounded.
    pub fn to_value(&self) -> serde_json::Value {
        serde_json::to_value(self).unwrap_or_else(|_| self.number().into())
    }

    pub(crate) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(crate) fn number(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Float(number) if number.is_finite() => Some(number),
            _ => None,
        }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<u64> for Cell {
    fn from(number: u64) -> Self {
        Self::Int(number.into())
    }
}

impl From<i128> for Cell {
    fn from(number: i128) -> Self {
        Self::Int(number)
    }
}

impl From<f64> for Cell {
    fn from(number: f64) -> Self {
        if number.is_finite() { Self::Float(number) } else { Self::Missing }
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Missing | Self::Blank => serializer.serialize_none(),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Int(number) => serializer.serialize_i128(*number),
            Self::Float(number) => serializer.serialize_f64(*number),
            Self::Passed(passed) => serializer.serialize_bool(*passed),
        }
    }
}
