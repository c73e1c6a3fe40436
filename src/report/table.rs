//! A report is typed tables. Every format is written from it, once for all views.

use super::cell::Cell;
use super::column::{Audience, Column, Kind, Meaning};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// Tables, and what a reader should know about them.
#[derive(Clone, Debug, PartialEq)]
pub struct Report<R = Vec<Row>> {
    /// What it is about.
    pub title: String,
    /// Sentences shown before the tables: a verdict, warnings.
    pub notes: Vec<String>,
    /// How it came out, if the first note is a verdict.
    pub tone: Option<Tone>,
    /// The tables, in order.
    pub tables: Vec<Table<R>>,
    /// More values for programs. People read the same in `notes`.
    pub fields: serde_json::Map<String, serde_json::Value>,
    /// Source text, by the files of the tables of [`Code::Lines`].
    pub sources: BTreeMap<String, Source>,
}

/// How a verdict came out.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    /// All is well.
    Good,
    /// Something is wrong.
    Bad,
    /// It could not be told.
    Unsure,
}

/// The question that a table answers, by which a web page groups them.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Topic {
    /// What is the answer, in short?
    Overview,
    /// Where in the program is the cost?
    Where,
    /// What did the runtime do?
    What,
    /// Why did it not do that faster?
    Why,
}

/// One source file, as it is now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    /// Its text.
    pub text: String,
    /// Whether it has changed since the run.
    pub changed: bool,
}

impl Default for Report {
    fn default() -> Self {
        Self::titled("")
    }
}

impl<R> Report<R> {
    /// A report with no tables yet.
    pub fn titled(title: impl Into<String>) -> Self {
        let (notes, tone, tables, fields, sources) = Default::default();
        Self { title: title.into(), notes, tone, tables, fields, sources }
    }

    /// Each table, with the headings that begin at it and their depths: a section is opened once.
    pub(crate) fn outline(&self) -> impl Iterator<Item = (Vec<(usize, &str)>, &Table<R>)> {
        let mut open: &[String] = &[];
        self.tables.iter().map(move |table| {
            let path = table.path();
            let shared = path.iter().zip(open).take_while(|(new, old)| new == old).count();
            // A table that follows a subsection needs its own heading again, or it would seem part of that.
            let kept =
                if path.len() < open.len() { shared.min(path.len().saturating_sub(1)) } else { shared };
            open = path;
            (path.iter().map(String::as_str).enumerate().skip(kept).collect(), table)
        })
    }
}

/// One view of one runtime.
#[derive(Clone, Debug, PartialEq)]
pub struct Table<R = Vec<Row>> {
    /// Its name for programs: `ops`.
    pub view: String,
    /// The runtime that it describes.
    pub runtime: Option<String>,
    /// Its heading, after those of the sections that it is in.
    pub headings: Vec<String>,
    /// The question that it answers.
    pub topic: Option<Topic>,
    /// The code that its rows divide a total among, if they do.
    pub code: Option<Code>,
    /// The columns.
    pub columns: Vec<Column>,
    /// The rows, in order.
    pub rows: R,
    /// The row that stands for those that were cut off.
    pub other: Option<Row>,
    /// The totals.
    pub total: Option<Row>,
    /// Sentences shown under it.
    pub notes: Vec<String>,
    /// More values for programs. People read the same in `notes`.
    pub fields: serde_json::Map<String, serde_json::Value>,
}

/// The code that a table can be shown beside.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Code {
    /// Lines of source files.
    Lines,
    /// Functions of machine code.
    Native,
    /// A tree of calls, with each row before those of its callees.
    Calls,
    /// The calls that each line made to each function.
    Graph,
}

impl Default for Table {
    fn default() -> Self {
        let (view, runtime, headings, code, columns, rows, other, total, notes, fields) = Default::default();
        Self { view, runtime, headings, topic: None, code, columns, rows, other, total, notes, fields }
    }
}

impl<R> Table<R> {
    /// The same table with other `rows`.
    pub fn with_rows<S>(&self, rows: S) -> Table<S> {
        Table {
            view: self.view.clone(),
            runtime: self.runtime.clone(),
            headings: self.headings.clone(),
            topic: self.topic,
            code: self.code,
            columns: self.columns.clone(),
            rows,
            other: self.other.clone(),
            total: self.total.clone(),
            notes: self.notes.clone(),
            fields: self.fields.clone(),
        }
    }

    /// Its headings, or else its runtime.
    pub(crate) fn path(&self) -> &[String] {
        if self.headings.is_empty() { self.runtime.as_slice() } else { &self.headings }
    }

    /// The columns that `audience` sees, each with its place in a row.
    pub(crate) fn columns_for(&self, audience: Audience) -> impl Iterator<Item = (usize, &Column)> {
        let is_seen = move |column: &Column| [Audience::Everyone, audience].contains(&column.audience);
        self.columns.iter().enumerate().filter(move |(_, column)| is_seen(column))
    }

    /// The place in a row of the column that holds `meaning`.
    pub(crate) fn place_of(&self, meaning: Meaning) -> Option<usize> {
        self.columns.iter().position(|column| column.meaning == Some(meaning))
    }
}

impl<R: Rows> Table<R> {
    /// Keeps from people the columns that have no value in any row.
    pub fn hide_empty_columns(&mut self) {
        let is_for_everyone = |place: &usize| self.columns[*place].audience == Audience::Everyone;
        let mut empty: Vec<_> = (0..self.columns.len()).filter(is_for_everyone).collect();
        let sums = self.total.iter().chain(&self.other).map(Cow::Borrowed);
        for row in sums.chain(self.rows.each(false)) {
            empty.retain(|&place| matches!(row.cell(place), Cell::Missing | Cell::Blank));
            if empty.is_empty() {
                break;
            }
        }
        empty.into_iter().for_each(|place| self.columns[place].audience = Audience::Programs);
    }
}

impl Table {
    /// The rows, then the one for the rest, then the totals.
    pub(crate) fn all_rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().chain(&self.other).chain(&self.total)
    }

    /// Its lines, if it is a block of [`Kind::Verbatim`] text. They keep their tabs, as a command needs.
    pub(crate) fn verbatim(&self) -> Option<impl Iterator<Item = String>> {
        let line = |text: &str| text.split('\t').map(super::text::harmless).collect::<Vec<_>>().join("\t");
        matches!(self.columns[..], [Column { kind: Kind::Verbatim, .. }])
            .then(|| self.rows.iter().filter_map(|row| row.cell(0).text()).map(line))
    }
}

/// The rows of a table.
pub trait Rows {
    /// Each row, in order. Unless `opened`, a row may lack its inner tables.
    fn each(&self, opened: bool) -> impl ExactSizeIterator<Item = Cow<'_, Row>>;
}

impl Rows for Vec<Row> {
    fn each(&self, _: bool) -> impl ExactSizeIterator<Item = Cow<'_, Row>> {
        self.iter().map(Cow::Borrowed)
    }
}

/// One row of a table.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Row {
    /// One cell for each column.
    pub cells: Vec<Cell>,
    /// What the row opens to: a line's ops, a trace's exits. HTML shows them, and JSON has their rows
    /// under their `view`.
    pub inner: Vec<Table>,
}

impl Row {
    /// The cell at `place`; a short row is blank past its end.
    pub(crate) fn cell(&self, place: usize) -> &Cell {
        self.cells.get(place).unwrap_or(&Cell::Blank)
    }
}

impl From<Vec<Cell>> for Row {
    fn from(cells: Vec<Cell>) -> Self {
        Self { cells, inner: Vec::new() }
    }
}
