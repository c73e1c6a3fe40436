//! JSON, written as it goes: whole numbers stay exact, and a large report is never held twice.

use super::{Audience, Cell, Report, Row, Table};
use serde::ser::{Serialize, SerializeMap, Serializer};
use std::io::Write;

/// The version of this output's layout.
const SCHEMA: u32 = 1;

pub fn write(report: &Report, out: &mut dyn Write) -> std::io::Result<()> {
    serde_json::to_writer_pretty(&mut *out, &Json(report))?;
    writeln!(out)
}

struct Json<T>(T);

impl Serialize for Json<&Report> {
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

impl Serialize for Json<&Table> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let &Json(table) = self;
        let mut map = serializer.serialize_map(None)?;
        map.serialize_entry("view", &table.view)?;
        map.serialize_entry("runtime", &table.runtime)?;
        map.serialize_entry("headings", &table.headings)?;
        table.fields.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.serialize_entry("notes", &table.notes)?;
        map.serialize_entry("rows", &rows(table))?;
        for (key, row) in [("other", &table.other), ("total", &table.total)] {
            row.iter().try_for_each(|row| map.serialize_entry(key, &Json((table, row))))?;
        }
        map.end()
    }
}

fn rows(table: &Table) -> Vec<Json<(&Table, &Row)>> {
    table.rows.iter().map(|row| Json((table, row))).collect()
}

impl Serialize for Json<(&Table, &Row)> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let Json((table, row)) = self;
        let mut map = serializer.serialize_map(None)?;
        for (place, column) in table.columns_for(Audience::Programs) {
            map.serialize_entry(&column.key, row.cell(place))?;
        }
        row.inner.iter().try_for_each(|inner| map.serialize_entry(&inner.view, &rows(inner)))?;
        map.end()
    }
}

impl Serialize for Cell {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Missing | Self::Blank => serializer.serialize_none(),
            Self::Text(text) => serializer.serialize_str(text),
            Self::Int(number) => serializer.serialize_i128(*number),
            Self::Float(number) => serializer.serialize_f64(*number),
        }
    }
}
