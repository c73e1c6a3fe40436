//! A report is typed tables. Every format is written from it, once for all views.

use std::collections::BTreeMap;

/// Tables, and what a reader should know about them.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    /// What it is about.
    pub title: String,
    /// Sentences shown before the tables: a verdict, warnings.
    pub notes: Vec<String>,
    /// The tables, in order.
    pub tables: Vec<Table>,
    /// More top-level keys for JSON. People read the same in `notes`.
    pub fields: serde_json::Map<String, serde_json::Value>,
    /// Source text for HTML, by the `file` of the `lines` tables.
    pub sources: BTreeMap<String, Source>,
}

/// One source file, as it is now.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Source {
    /// Its text.
    pub text: String,
    /// Whether it has changed since the run.
    pub changed: bool,
}

impl Report {
    /// Each table, with the headings that begin at it and their depths: a section is opened once.
    pub(super) fn outline(&self) -> impl Iterator<Item = (Vec<(usize, &str)>, &Table)> {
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
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    /// Its name for programs: `ops`.
    pub view: String,
    /// The runtime that it describes.
    pub runtime: Option<String>,
    /// Its heading, after those of the sections that it is in.
    pub headings: Vec<String>,
    /// The columns.
    pub columns: Vec<Column>,
    /// The rows, in order.
    pub rows: Vec<Row>,
    /// The row that stands for those that were cut off.
    pub other: Option<Row>,
    /// The totals.
    pub total: Option<Row>,
    /// Sentences shown under it.
    pub notes: Vec<String>,
    /// More keys for JSON. People read the same in `notes`.
    pub fields: serde_json::Map<String, serde_json::Value>,
}

impl Table {
    /// Its headings, or else its runtime.
    pub(super) fn path(&self) -> &[String] {
        if self.headings.is_empty() { self.runtime.as_slice() } else { &self.headings }
    }

    /// The columns that `audience` sees, each with its place in a row.
    pub(super) fn columns_for(&self, audience: Audience) -> impl Iterator<Item = (usize, &Column)> {
        let is_seen = move |column: &Column| [Audience::Everyone, audience].contains(&column.audience);
        self.columns.iter().enumerate().filter(move |(_, column)| is_seen(column))
    }

    /// The place in a row of the column called `key`.
    pub(super) fn place_of(&self, key: &str) -> Option<usize> {
        self.columns.iter().position(|column| column.key == key)
    }

    /// The rows, then the one for the rest, then the totals.
    pub(super) fn all_rows(&self) -> impl Iterator<Item = &Row> {
        self.rows.iter().chain(&self.other).chain(&self.total)
    }

    /// Its lines, if it is a block of [`Kind::Verbatim`] text. They keep their tabs, as a command needs.
    pub(super) fn verbatim(&self) -> Option<impl Iterator<Item = String>> {
        let line = |text: &str| text.split('\t').map(super::harmless).collect::<Vec<_>>().join("\t");
        matches!(self.columns[..], [Column { kind: Kind::Verbatim, .. }])
            .then(|| self.rows.iter().filter_map(|row| row.cell(0).text()).map(line))
    }
}

/// One column of a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    /// Its name in JSON and CSV.
    pub key: String,
    /// Its name for people.
    pub title: String,
    /// How its cells are shown.
    pub kind: Kind,
    /// Who sees it.
    pub audience: Audience,
    /// Whether a narrow terminal may leave it out.
    pub is_spare: bool,
}

impl Column {
    /// A column that every format shows.
    pub fn new(key: &str, title: &str, kind: Kind) -> Self {
        Self { key: key.into(), title: title.into(), kind, audience: Audience::Everyone, is_spare: false }
    }

    /// The same column, which a narrow terminal may leave out.
    pub fn spare(self) -> Self {
        Self { is_spare: true, ..self }
    }

    /// The same column, for `audience` alone.
    pub fn only_for(self, audience: Audience) -> Self {
        Self { audience, ..self }
    }
}

/// How people see a column's cells. Programs get the plain values.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Kind {
    /// Text, aligned left.
    Text,
    /// A number with thousands separators; a fraction gets a few decimals.
    Number,
    /// A whole number with no separators, such as a line number.
    Ordinal,
    /// A number with its sign.
    Delta,
    /// A fraction of 1, as a percentage.
    Percent,
    /// A relative change, as a percentage with its sign.
    Change,
    /// A fraction of 1, as a bar alone.
    Bar,
    /// A fraction of 1, as a percentage. A row's cells of this kind are also drawn as one stacked bar.
    Stacked,
    /// Lines of output or a command, never wrapped or cut. It is its table's only column.
    Verbatim,
}

/// Which formats show a column.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Audience {
    /// All of them.
    Everyone,
    /// The terminal table, Markdown and HTML.
    People,
    /// JSON, CSV and callgrind.
    Programs,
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
    pub(super) fn cell(&self, place: usize) -> &Cell {
        self.cells.get(place).unwrap_or(&Cell::Blank)
    }
}

impl From<Vec<Cell>> for Row {
    fn from(cells: Vec<Cell>) -> Self {
        Self { cells, inner: Vec::new() }
    }
}

/// One value.
#[derive(Clone, Debug, Default, PartialEq)]
pub enum Cell {
    /// Not recorded, or not defined: `null` for programs, a dash for people.
    #[default]
    Missing,
    /// Has no meaning in this row: `null` for programs, nothing for people.
    Blank,
    /// Text, which stays text in every format.
    Text(String),
    /// An exact number.
    Int(i128),
    /// A computed number.
    Float(f64),
}

impl Cell {
    pub(super) fn text(&self) -> Option<&str> {
        if let Self::Text(text) = self { Some(text) } else { None }
    }

    pub(super) fn number(&self) -> Option<f64> {
        match *self {
            Self::Int(number) => Some(number as f64),
            Self::Float(number) if number.is_finite() => Some(number),
            _ => None,
        }
    }
}

impl From<&str> for Cell {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<String> for Cell {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<u64> for Cell {
    fn from(number: u64) -> Self {
        Self::Int(number.into())
    }
}

impl From<i128> for Cell {
    fn from(number: i128) -> Self {
        Self::Int(number)
    }
}

impl From<f64> for Cell {
    fn from(number: f64) -> Self {
        if number.is_finite() { Self::Float(number) } else { Self::Missing }
    }
}

impl<T: Into<Cell>> From<Option<T>> for Cell {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Missing, Into::into)
    }
}
