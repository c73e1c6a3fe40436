//! A table's rows, held in memory or made as they are written.

use super::table::{Report, Row, Rows, Table};
use std::borrow::Cow;
use std::rc::Rc;

/// Rows that are made one at a time, so that a large report is never held whole.
#[derive(Clone)]
pub struct Stream<'a> {
    length: usize,
    make: Rc<dyn Fn(usize, bool) -> Row + 'a>,
}

impl<'a> Stream<'a> {
    /// `make` gets a row's index, and whether its inner tables are wanted.
    pub fn new(length: usize, make: impl Fn(usize, bool) -> Row + 'a) -> Self {
        Self { length, make: Rc::new(make) }
    }
}

impl Rows for Stream<'_> {
    fn each(&self, opened: bool) -> impl ExactSizeIterator<Item = Cow<'_, Row>> {
        (0..self.length).map(move |index| Cow::Owned((self.make)(index, opened)))
    }
}

impl From<Table> for Table<Stream<'_>> {
    fn from(mut table: Table) -> Self {
        let rows = std::mem::take(&mut table.rows);
        table.with_rows(Stream::new(rows.len(), move |index, _| rows[index].clone()))
    }
}

impl<R: Rows> Report<R> {
    /// The same report with its rows in memory, and if `opened` their inner tables too.
    pub fn stored(&self, opened: bool) -> Report {
        let stored =
            |table: &Table<R>| table.with_rows(table.rows.each(opened).map(Cow::into_owned).collect());
        Report {
            title: self.title.clone(),
            notes: self.notes.clone(),
            tone: self.tone,
            tables: self.tables.iter().map(stored).collect(),
            fields: self.fields.clone(),
            sources: self.sources.clone(),
        }
    }
}
