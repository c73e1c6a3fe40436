//! JSON, written as it goes: whole numbers stay exact, and a large report is never held twice.

use crate::report::{Audience, Report, Row, Rows, Table};
use serde::ser::{Serialize, SerializeMap, Serializer};
use std::io::Write;
use std::ops::Deref;

/// The version of this output's layout.
const SCHEMA: u32 = 1;

pub fn write(report: &Report<impl Rows>, out: &mut dyn Write) -> std::io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, &Json(report))?;
    writeln!(out)
}

struct Json<T>(T);

impl<R: Rows> Serialize for Json<&Report<R>> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Json(report) = self;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("schema", &SCHEMA)?;
        map.serialize_entry("title", &report.title)?;
        report.fields.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.serialize_entry("notes", &report.notes)?;
        map.serialize_entry("tables", &report.tables.iter().map(Json).collect::<Vec<_>>())?;
        map.end()
    }
}

impl<R: Rows> Serialize for Json<&Table<R>> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let &Json(table) = self;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("view", &table.view)?;
        map.serialize_entry("runtime", &table.runtime)?;
        map.serialize_entry("headings", &table.headings)?;
        table.fields.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.serialize_entry("notes", &table.notes)?;
        map.serialize_entry("rows", &RowsOf(table))?;
        for (key, row) in [("other", &table.other), ("total", &table.total)] {
            row.iter().try_for_each(|row| map.serialize_entry(key, &Json((table, row))))?;
        }
        map.end()
    }
}

struct RowsOf<'a, R>(&'a Table<R>);

impl<R: Rows> Serialize for RowsOf<'_, R> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.0.rows.each(true).map(|row| Json((self.0, row))))
    }
}

impl<R, B: Deref<Target = Row>> Serialize for Json<(&Table<R>, B)> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Json((table, row)) = self;
        let mut map = serializer.serialize_map(None)?;
        for (place, column) in table.columns_for(Audience::Programs) {
            map.serialize_entry(&column.key, row.cell(place))?;
        }
        row.inner.iter().try_for_each(|inner| map.serialize_entry(&inner.view, &RowsOf(inner)))?;
        map.end()
    }
}
