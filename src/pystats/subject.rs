//! What a report is asked for.

use crate::import::pystats::Stats;

/// What the report is about.
#[derive(Clone, Copy, Debug)]
pub enum Subject<'a> {
    /// One input.
    One(&'a Stats),
    /// A base and a head.
    Comparison(&'a Stats, &'a Stats),
}

/// How the report differs from the usual one.
#[derive(Clone, Copy, Debug, Default)]
pub struct Options {
    /// Whether the stack-cache variants of a uop, such as `_NOP_r11`, share one row.
    pub roll_up: bool,
}
