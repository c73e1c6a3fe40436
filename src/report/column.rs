//! What a column holds, and who sees it.

use std::borrow::Cow;

/// One column of a table.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Column {
    /// Its name in JSON and CSV.
    pub key: Cow<'static, str>,
    /// Its name for people.
    pub title: Cow<'static, str>,
    /// How its cells are shown.
    pub kind: Kind,
    /// Who sees it.
    pub audience: Audience,
    /// Whether a narrow terminal may leave it out.
    pub is_spare: bool,
    /// What it holds, for the formats that do more with that than show it.
    pub meaning: Option<Meaning>,
}

impl Column {
    /// A column that every format shows.
    pub fn new(key: &str, title: &str, kind: Kind) -> Self {
        Self { key: key.to_owned().into(), title: title.to_owned().into(), ..Self::fixed("", "", kind) }
    }

    /// The same without allocating, for the inner tables of many rows.
    pub(crate) fn fixed(key: &'static str, title: &'static str, kind: Kind) -> Self {
        let (key, title) = (key.into(), title.into());
        Self { key, title, kind, audience: Audience::Everyone, is_spare: false, meaning: None }
    }

    /// The same column, which a narrow terminal may leave out.
    pub fn spare(self) -> Self {
        Self { is_spare: true, ..self }
    }

    /// The same column, with a `meaning`.
    pub fn meaning(self, meaning: impl Into<Option<Meaning>>) -> Self {
        Self { meaning: meaning.into(), ..self }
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

/// What a column holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, serde::Serialize)]
#[serde(rename_all = "camelCase")]
pub enum Meaning {
    /// The path of a source file.
    File,
    /// A line of that file.
    Line,
    /// A function's name.
    Function,
    /// The name of a function that was called.
    Callee,
    /// Its source file.
    CalleeFile,
    /// The line that it starts on.
    CalleeLine,
    /// The path of a program or library.
    Library,
    /// Cost, or its change.
    Cost,
    /// Cost with that of all that was called. In a comparison of calls, the head's.
    Inclusive,
    /// The same in the base.
    BaseInclusive,
    /// How many callers a row of a tree has above it.
    Depth,
    /// Any text, if the row's line is the base's and the head's file no longer has it.
    Deleted,
    /// A share, summed down the rows in their first order.
    Cumulative,
    /// Executions, or their change.
    Count,
    /// Failed guards, or their change.
    Misses,
    /// Exits from a trace.
    Exits,
    /// System calls.
    Syscalls,
    /// CPU time, in nanoseconds.
    Time,
}
