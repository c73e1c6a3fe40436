//! The `lines` view in Valgrind's callgrind format.

use super::text::harmless;
use super::{Report, Row, Table};
use indexmap::IndexSet;
use std::io::{Error, ErrorKind, Result, Write};

/// The columns that become events, by key. Viewers sort by the first.
const EVENTS: [(&str, &str); 4] =
    [("cost", "Cost"), ("count", "Count"), ("misses", "Misses"), ("time_ns", "Nanoseconds")];
/// What Valgrind calls a file or a function that it does not know.
const UNKNOWN: &str = "???";

/// One recorded column of one runtime. Runtimes get events of their own, so that no viewer adds them up.
struct Event<'a> {
    name: String,
    table: &'a Table,
    place: usize,
}

impl Event<'_> {
    /// The format has whole numbers only.
    fn value(&self, row: &Row) -> i128 {
        match *row.cell(self.place) {
            super::Cell::Int(number) => number,
            ref cell => cell.number().unwrap_or(0.0).round() as i128,
        }
    }
}

pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    let tables: Vec<_> = report.tables.iter().filter(|table| table.view == "lines").collect();
    let events = events(&tables);
    if events.is_empty() {
        let remedy = "callgrind files hold one run's counts by line: record them with `opcost run --detail`";
        return Err(Error::new(ErrorKind::InvalidInput, remedy));
    }
    writeln!(out, "# callgrind format\nversion: 1\ncreator: opcost {}", env!("CARGO_PKG_VERSION"))?;
    writeln!(out, "cmd: {}", harmless(&report.title))?;
    for note in report.notes.iter().chain(tables.iter().flat_map(|table| &table.notes)) {
        writeln!(out, "desc: Note: {}", harmless(note))?;
    }
    for Event { name, table, .. } in &events {
        writeln!(out, "event: {name} : {name}, {}", harmless(table.runtime.as_deref().unwrap_or(UNKNOWN)))?;
    }
    let names: Vec<_> = events.iter().map(|event| event.name.as_str()).collect();
    write!(out, "positions: line\nevents: {}\nsummary:", names.join(" "))?;
    for event in &events {
        write!(out, " {}", event.table.rows.iter().map(|row| event.value(row)).sum::<i128>())?;
    }
    writeln!(out)?;
    let (mut files, mut functions) = (Names::default(), Names::default());
    tables.iter().try_for_each(|table| lines(table, &events, &mut files, &mut functions, out))
}

fn events<'a>(tables: &[&'a Table]) -> Vec<Event<'a>> {
    let mut events = Vec::new();
    for (number, &table) in (1..).zip(tables) {
        for (key, name) in EVENTS {
            let is_recorded =
                |&place: &usize| table.rows.iter().any(|row| row.cell(place).number().is_some());
            let name = if tables.len() > 1 { format!("{name}{number}") } else { name.into() };
            events.extend(table.place_of(key).filter(is_recorded).map(|place| Event { name, table, place }));
        }
    }
    events
}

fn lines<'a>(
    table: &'a Table,
    events: &[Event],
    files: &mut Names<'a>,
    functions: &mut Names<'a>,
    out: &mut dyn Write,
) -> Result<()> {
    let [file, function, line] = ["file", "function", "line"].map(|key| table.place_of(key));
    let site = |row: &'a Row| {
        let name = |place: Option<usize>| place.and_then(|place| row.cell(place).text()).unwrap_or(UNKNOWN);
        let line = line.and_then(|place| row.cell(place).number()).unwrap_or(0.0) as u32;
        ((name(file), name(function)), line, row)
    };
    let mut sites: Vec<_> = table.rows.iter().map(site).collect();
    sites.sort_by_key(|&(function, line, _)| (function, line));
    for sites in sites.chunk_by(|one, next| one.0 == next.0) {
        let (file, function) = sites[0].0;
        writeln!(out, "\nfl={}\nfn={}", files.refer(file), functions.refer(function))?;
        for (_, line, row) in sites {
            write!(out, "{line}")?;
            for event in events {
                write!(out, " {}", if std::ptr::eq(event.table, table) { event.value(row) } else { 0 })?;
            }
            writeln!(out)?;
        }
    }
    Ok(())
}

/// Numbered names. The number also keeps a Lisp name such as `(SETF X)` from being read as one.
#[derive(Default)]
struct Names<'a>(IndexSet<&'a str>);

impl<'a> Names<'a> {
    fn refer(&mut self, name: &'a str) -> String {
        let name = if name.trim().is_empty() { UNKNOWN } else { name };
        match self.0.insert_full(name) {
            (index, true) => format!("({}) {}", index + 1, harmless(name)),
            (index, false) => format!("({})", index + 1),
        }
    }
}
