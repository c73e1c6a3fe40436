//! Comma-separated values. All of a report's tables share one header, so that any reader can load the file.

use crate::report::{Audience, Cell, Column, Report, Rows, harmless};
use indexmap::IndexSet;
use std::borrow::Cow;
use std::collections::HashSet;
use std::io::{Error, Result, Write};

pub fn write(report: &Report<impl Rows>, out: &mut dyn Write) -> Result<()> {
    let tables = || report.tables.iter().filter(|table| !table.columns.is_empty());
    let mut keys = IndexSet::from(["view", "runtime"]);
    let mut seen = HashSet::new();
    let needs_section = !tables().all(|table| seen.insert((&table.view, &table.runtime)));
    keys.extend(needs_section.then_some("section"));
    keys.extend(
        tables().flat_map(|table| table.columns_for(Audience::Programs)).map(|(_, column)| &*column.key),
    );

    let mut writer = csv::Writer::from_writer(out);
    writer.write_record(keys.iter().map(|key| inert(key))).map_err(io_error)?;
    for table in tables() {
        let mut record = vec![inert(&table.view), inert(table.runtime.as_deref().unwrap_or_default())];
        record.extend(needs_section.then(|| inert(&table.headings.join(" / "))));
        record.resize(keys.len(), String::new());
        let field = |(place, column): (usize, &Column)| Some((place, keys.get_index_of(&*column.key)?));
        let fields: Vec<_> = table.columns_for(Audience::Programs).filter_map(field).collect();
        // The totals are left out: a column's sum would count them twice.
        for row in table.rows.each(false).chain(table.other.iter().map(Cow::Borrowed)) {
            for &(place, field) in &fields {
                record[field] = match row.cell(place) {
                    Cell::Missing | Cell::Blank => String::new(),
                    Cell::Text(text) => inert(text),
                    Cell::Int(number) => number.to_string(),
                    Cell::Float(number) => number.to_string(),
                    Cell::Passed(passed) => passed.to_string(),
                };
            }
            writer.write_record(&record).map_err(io_error)?;
        }
    }
    writer.flush()
}

/// `text`, after an apostrophe if a spreadsheet would take it for a formula.
fn inert(text: &str) -> String {
    let text = harmless(text);
    if text.trim_start().starts_with(['=', '+', '-', '@']) { format!("'{text}") } else { text.into() }
}

/// Keeps the kind of an I/O error, by which a closed pipe is known.
fn io_error(error: csv::Error) -> Error {
    match error.kind() {
        csv::ErrorKind::Io(cause) => Error::new(cause.kind(), error),
        _ => Error::other(error),
    }
}
