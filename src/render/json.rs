//! JSON, written as it goes: whole numbers stay exact, and a large report is never held twice.

use crate::report::{Audience, Report, Row, Rows, Table};
use serde::ser::{Serialize, SerializeMap, Serializer};
use serde_json::ser::Formatter;
use std::io::{self, BufWriter, Write};
use std::ops::Deref;

/// The version of this output's layout.
const SCHEMA: u32 = 1;
/// The report, its tables, a table, its rows.
const ROW_DEPTH: usize = 4;

pub fn write(report: &Report<impl Rows>, out: &mut dyn Write) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    Json(report).serialize(&mut serde_json::Serializer::with_formatter(&mut out, RowPerLine::default()))?;
    writeln!(out)?;
    out.flush()
}

/// Indents down to a table's rows, and keeps each of those on one line.
#[derive(Default)]
struct RowPerLine {
    depth: usize,
    is_empty: bool,
}

impl RowPerLine {
    fn new_line<W: ?Sized + Write>(&self, out: &mut W, indents: usize) -> io::Result<()> {
        if self.depth > ROW_DEPTH { Ok(()) } else { write!(out, "\n{:1$}", "", 2 * indents) }
    }

    fn open<W: ?Sized + Write>(&mut self, out: &mut W, bracket: u8) -> io::Result<()> {
        (self.depth, self.is_empty) = (self.depth + 1, true);
        out.write_all(&[bracket])
    }

    fn close<W: ?Sized + Write>(&mut self, out: &mut W, bracket: u8) -> io::Result<()> {
        if !std::mem::take(&mut self.is_empty) {
            self.new_line(out, self.depth - 1)?;
        }
        self.depth -= 1;
        out.write_all(&[bracket])
    }
}

impl Formatter for RowPerLine {
    fn begin_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b'[')
    }

    fn end_array<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b']')
    }

    fn begin_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.open(out, b'{')
    }

    fn end_object<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        self.close(out, b'}')
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.is_empty = false;
        match (is_first, self.depth > ROW_DEPTH) {
            (true, _) => {}
            (false, true) => out.write_all(b", ")?,
            (false, false) => out.write_all(b",")?,
        }
        self.new_line(out, self.depth)
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, out: &mut W, is_first: bool) -> io::Result<()> {
        self.begin_array_value(out, is_first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, out: &mut W) -> io::Result<()> {
        out.write_all(b": ")
    }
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
