//! One self-contained web page.
//!
//! The page holds no markup made from a report. It holds the report as JSON, in blocks that its scripts parse
//! only when they are first shown, and the scripts put every name and source line in as text.

use super::text::harmless;
use super::{Audience, Cell, Column, Kind, Report, Row, Table};
use indexmap::IndexSet;
use serde::Serialize;
use serde::ser::Serializer;
use serde_json::json;
use std::io::{Result, Write};

const STYLE: &str = include_str!("style.css");
const SCRIPTS: [&str; 5] = [
    include_str!("dom.js"),
    include_str!("data.js"),
    include_str!("table.js"),
    include_str!("source.js"),
    include_str!("main.js"),
];

pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{}<style>\n{STYLE}</style>", include_str!("head.html"))?;
    writeln!(out, "<body>\n<noscript>This report needs JavaScript; the Markdown one does not.</noscript>")?;
    let mut packer = Packer::default();
    let mut tables = Vec::new();
    for (number, table) in report.tables.iter().enumerate() {
        block(&format!("rows-{number}"), [packer.rows(table)], out)?;
        let opens = table.rows.iter().any(|row| !row.inner.is_empty());
        if opens {
            block(&format!("inner-{number}"), table.rows.iter().map(|row| packer.inner(row)), out)?;
        }
        tables.push(json!({"shape": packer.shape(table), "runtime": table.runtime, "opens": opens}));
    }
    let mut sources = Vec::new();
    for (number, (file, source)) in report.sources.iter().enumerate() {
        block(&format!("source-{number}"), [&source.text], out)?;
        sources.push(json!({"file": harmless(file), "changed": source.changed}));
    }
    let outline = json!({
        "title": harmless(&report.title),
        "notes": all_harmless(&report.notes),
        "tables": tables,
        "sources": sources,
        "shapes": packer.shapes.iter().map(Shape::describe).collect::<Vec<_>>(),
        "texts": packer.texts.iter().map(|text| harmless(text)).collect::<Vec<_>>(),
    });
    block("report", [outline], out)?;
    writeln!(out, "<script>\n\"use strict\";\n{}</script>\n</html>", SCRIPTS.join("\n"))
}

/// Writes a block of JSON values, one a line. With no `<` in it, nothing can end the block early.
fn block(id: &str, values: impl IntoIterator<Item = impl Serialize>, out: &mut dyn Write) -> Result<()> {
    write!(out, r#"<script type="application/json" id="{id}">"#)?;
    for value in values {
        writeln!(out, "{}", serde_json::to_string(&value)?.replace('<', r"\u003c"))?;
    }
    writeln!(out, "</script>")
}

fn all_harmless(texts: &[String]) -> Vec<std::borrow::Cow<'_, str>> {
    texts.iter().map(|text| harmless(text)).collect()
}

/// All of a table but its rows. The inner tables of a hundred thousand rows share a few.
#[derive(PartialEq, Eq, Hash)]
struct Shape<'a> {
    view: &'a str,
    headings: &'a [String],
    notes: &'a [String],
    columns: &'a [Column],
    has_other: bool,
    has_total: bool,
}

impl Shape<'_> {
    fn describe(&self) -> serde_json::Value {
        let column = |column: &Column| {
            let is_shown = column.audience != Audience::Programs;
            json!({"key": column.key, "title": harmless(&column.title), "kind": column.kind, "shown": is_shown})
        };
        json!({
            "view": self.view,
            "headings": all_harmless(self.headings),
            "notes": all_harmless(self.notes),
            "columns": self.columns.iter().filter(|column| is_packed(column)).map(column).collect::<Vec<_>>(),
            "hasOther": self.has_other,
            "hasTotal": self.has_total,
        })
    }
}

/// Links to the source need a row's file and line even where people see them in another form.
fn is_packed(column: &Column) -> bool {
    column.audience != Audience::Programs || column.key == "file" || column.key == "line"
}

/// Keeps each distinct text and shape once.
#[derive(Default)]
struct Packer<'a> {
    texts: IndexSet<&'a str>,
    shapes: IndexSet<Shape<'a>>,
}

impl<'a> Packer<'a> {
    fn shape(&mut self, table: &'a Table) -> usize {
        let shape = Shape {
            view: &table.view,
            headings: table.path(),
            notes: &table.notes,
            columns: &table.columns,
            has_other: table.other.is_some(),
            has_total: table.total.is_some(),
        };
        self.shapes.insert_full(shape).0
    }

    /// Every row's cells, in one flat list.
    fn rows(&mut self, table: &'a Table) -> Vec<Packed> {
        let columns = || table.columns.iter().enumerate().filter(|(_, column)| is_packed(column));
        let cells =
            table.all_rows().flat_map(|row| columns().map(|(place, column)| (row.cell(place), column)));
        cells.map(|(cell, column)| self.cell(cell, column.kind)).collect()
    }

    fn inner(&mut self, row: &'a Row) -> Vec<(usize, Vec<Packed>)> {
        row.inner.iter().map(|table| (self.shape(table), self.rows(table))).collect()
    }

    fn cell(&mut self, cell: &'a Cell, kind: Kind) -> Packed {
        match cell {
            Cell::Missing => Packed::Missing,
            Cell::Blank => Packed::Text([self.texts.insert_full("").0]),
            Cell::Text(text) => Packed::Text([self.texts.insert_full(text).0]),
            Cell::Int(number) if number.unsigned_abs() >> f64::MANTISSA_DIGITS == 0 => Packed::Int(*number),
            Cell::Int(number) => Packed::Huge(*number),
            Cell::Float(number) if matches!(kind, Kind::Number | Kind::Delta) => Packed::Float(*number),
            Cell::Float(number) => Packed::Share((*number * 1e6).round() / 1e6),
        }
    }
}

/// A cell as `data.js` reads it.
#[derive(Serialize)]
#[serde(untagged)]
enum Packed {
    Missing,
    Text([usize; 1]),
    Int(i128),
    /// Too large for a JavaScript number to hold exactly.
    Huge(#[serde(serialize_with = "digits")] i128),
    Float(f64),
    /// Without the digits that no percentage shows.
    Share(f64),
}

fn digits<S: Serializer>(number: &i128, serializer: S) -> std::result::Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}
