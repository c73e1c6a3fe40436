//! The sections of the pystats report.

mod counters;
mod executions;
mod sheet;
mod specialization;
mod tier2;
mod uop_cost;

use crate::import::pystats::Stats;
use crate::render::{Report, grouped};
use sheet::Sheets;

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

/// Every section, for one input or for two side by side.
pub fn report(subject: Subject<'_>, options: Options) -> Report {
    let mut sheets = Sheets::new(subject);
    executions::add(&mut sheets);
    specialization::add(&mut sheets);
    counters::add_runtime(&mut sheets);
    tier2::add(&mut sheets, options);
    counters::add_rest(&mut sheets);

    let mut notes = sheets.notes(|stats| stats.notes.clone());
    if let Subject::Comparison(Stats { files: Some(base), .. }, Stats { files: Some(head), .. }) = subject
        && base != head
    {
        let (base, head) = (grouped(*base), grouped(*head));
        notes.push(format!(
            "The sides add up different numbers of dumps, {base} and {head}. Counts are not scaled: if the \
             amount of work differs, compare the ratios."
        ));
    }
    Report {
        title: format!("Pystats of {}", sheets.runtime),
        notes,
        tables: sheets.tables,
        ..Report::default()
    }
}
