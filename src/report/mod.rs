//! A report is typed tables. Queries make one, and every format is written from it.

mod cell;
mod column;
mod medium;
mod rows;
mod table;
mod text;

pub use cell::Cell;
pub use column::{Audience, Column, Kind, Meaning};
pub use medium::Medium;
pub use rows::Stream;
pub use table::{Code, Report, Row, Rows, Source, Table, Tone, Topic};
pub(crate) use text::group_digits;
pub use text::{grouped, harmless};
