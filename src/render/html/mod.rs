//! One self-contained web page.
//!
//! The page holds no markup made from a report. It holds the report as JSON, in blocks that its scripts parse
//! only when they are first shown, and the scripts put every name and source line in as text.

use super::text::show;
use crate::report::{Audience, Cell, Column, Kind, Meaning, Report, Row, Rows, Table, harmless};
use hashbrown::DefaultHashBuilder;
use indexmap::IndexSet;
use serde::Serialize;
use serde_json::json;
use std::io::{Result, Write};

const STYLE: &str = include_str!("style.css");
const SCRIPTS: [&str; 9] = [
    include_str!("dom.js"),
    include_str!("data.js"),
    include_str!("table.js"),
    include_str!("section.js"),
    include_str!("source.js"),
    include_str!("calls.js"),
    include_str!("flame.js"),
    include_str!("overview.js"),
    include_str!("main.js"),
];

pub fn write(report: &Report<impl Rows>, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{}<style>\n{STYLE}</style>", include_str!("head.html"))?;
    writeln!(out, "<body>\n<noscript>This report needs JavaScript; the Markdown one does not.</noscript>")?;
    let mut packer = Packer::default();
    let mut tables = Vec::new();
    for (number, table) in report.tables.iter().enumerate() {
        let opens = packer.table(table, number, out)?;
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
        "tone": report.tone,
        "tables": tables,
        "sources": sources,
        "shapes": packer.shapes.iter().map(describe).collect::<Vec<_>>(),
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
fn describe(shape: &Table<()>) -> serde_json::Value {
    let column = |column: &Column| {
        let Column { title, kind, meaning, audience, is_spare, .. } = column;
        let shown = *audience != Audience::Programs;
        json!({"title": harmless(title), "kind": kind, "meaning": meaning, "shown": shown, "spare": is_spare})
    };
    json!({
        "view": shape.view,
        "topic": shape.topic,
        "code": shape.code,
        "headings": all_harmless(shape.path()),
        "notes": all_harmless(&shape.notes),
        "columns": shape.columns.iter().filter(|column| is_packed(column)).map(column).collect::<Vec<_>>(),
        "hasOther": shape.other.is_some(),
        "hasTotal": shape.total.is_some(),
    })
}

/// The source and the flame graph need some figures even where people see them in another form.
fn is_packed(column: &Column) -> bool {
    use Meaning::{BaseInclusive, Deleted, Depth, File, Function, Inclusive, Line};
    column.audience != Audience::Programs
        || matches!(
            column.meaning,
            Some(File | Line | Function | Deleted | Depth | Inclusive | BaseInclusive)
        )
}

/// Keeps each distinct text and shape once, and writes cells as `data.js` reads them.
#[derive(Default)]
struct Packer {
    texts: IndexSet<String, DefaultHashBuilder>,
    shapes: Vec<Table<()>>,
}

impl Packer {
    fn shape<R>(&mut self, table: &Table<R>) -> usize {
        let is_same = |shape: &Table<()>| {
            (&shape.view, shape.topic, shape.code, shape.path(), &shape.notes, &shape.columns)
                == (&table.view, table.topic, table.code, table.path(), &table.notes, &table.columns)
                && (shape.other.is_some(), shape.total.is_some())
                    == (table.other.is_some(), table.total.is_some())
        };
        self.shapes.iter().rposition(is_same).unwrap_or_else(|| {
            self.shapes.push(table.with_rows(()));
            self.shapes.len() - 1
        })
    }

    /// Writes a line for each row's inner tables, then every row's cells in one flat list. Says whether a
    /// row opens. Both blocks hold numbers alone, so nothing in them can be markup.
    fn table(&mut self, table: &Table<impl Rows>, number: usize, out: &mut dyn Write) -> Result<bool> {
        let (mut cells, mut line, mut opens) = (vec![b'['], Vec::new(), false);
        write!(out, r#"<script type="application/json" id="inner-{number}">"#)?;
        for row in table.rows.each(true) {
            self.row(&row, &table.columns, &mut cells)?;
            opens |= !row.inner.is_empty();
            line.clear();
            line.push(b'[');
            for inner in &row.inner {
                write!(line, "[{},[", self.shape(inner))?;
                inner.all_rows().try_for_each(|row| self.row(row, &inner.columns, &mut line))?;
                close(&mut line);
                line.extend(b"],");
            }
            close(&mut line);
            line.push(b'\n');
            out.write_all(&line)?;
        }
        table
            .other
            .iter()
            .chain(&table.total)
            .try_for_each(|row| self.row(row, &table.columns, &mut cells))?;
        close(&mut cells);
        write!(out, "</script>\n<script type=\"application/json\" id=\"rows-{number}\">")?;
        out.write_all(&cells)?;
        writeln!(out, "</script>")?;
        Ok(opens)
    }

    /// Each cell, with a comma after it.
    fn row(&mut self, row: &Row, columns: &[Column], out: &mut Vec<u8>) -> Result<()> {
        for (place, column) in columns.iter().enumerate().filter(|(_, column)| is_packed(column)) {
            let out = &mut *out;
            match row.cell(place) {
                Cell::Missing => serde_json::to_writer(&mut *out, &()),
                Cell::Int(number) if number.unsigned_abs() >> f64::MANTISSA_DIGITS == 0 => {
                    serde_json::to_writer(&mut *out, &(*number as i64))
                }
                // Too large for a JavaScript number to hold exactly.
                Cell::Int(number) => serde_json::to_writer(&mut *out, &number.to_string()),
                Cell::Float(number) if matches!(column.kind, Kind::Number | Kind::Delta) => {
                    serde_json::to_writer(&mut *out, number)
                }
                // Without the digits that no percentage shows.
                Cell::Float(number) => serde_json::to_writer(&mut *out, &((number * 1e6).round() / 1e6)),
                Cell::Text(text) => serde_json::to_writer(&mut *out, &[self.text(text)]),
                other => serde_json::to_writer(&mut *out, &[self.text(&show(other, column.kind))]),
            }?;
            out.push(b',');
        }
        Ok(())
    }

    fn text(&mut self, text: &str) -> usize {
        self.texts.get_index_of(text).unwrap_or_else(|| self.texts.insert_full(text.into()).0)
    }
}

/// Ends a list whose items each have a comma after them.
fn close(list: &mut Vec<u8>) {
    list.pop_if(|last| *last == b',');
    list.push(b']');
}
