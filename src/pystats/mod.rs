//! The sections of the pystats report.

mod counters;
mod executions;
mod sheet;
mod specialization;
mod subject;
mod tier2;
mod uop_cost;

pub use subject::{Options, Subject};

use crate::import::pystats::Stats;
use crate::report::{Report, grouped};
use sheet::Sheets;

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
