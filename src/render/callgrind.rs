//! Figures by place in the code, in Valgrind's callgrind format.

use crate::report::{Cell, Code, Meaning, Report, Rows, Table, harmless};
use indexmap::IndexSet;
use std::io::{Error, ErrorKind, Result, Write};

/// The columns that become events. Viewers sort by the first.
const EVENTS: [(Meaning, &str); 5] = [
    (Meaning::Cost, "Cost"),
    (Meaning::Count, "Count"),
    (Meaning::Misses, "Misses"),
    (Meaning::Time, "Nanoseconds"),
    (Meaning::Syscalls, "Syscalls"),
];
/// What Valgrind calls a file or a function that it does not know.
const UNKNOWN: &str = "???";

/// The rows of one runtime. Runtimes get events of their own, so that no viewer adds them up.
struct Listing<'a> {
    runtime: &'a str,
    /// The events that some row has, by their places in [`EVENTS`].
    events: Vec<usize>,
    lines: Vec<Line>,
}

/// Names are indices in the report's one set of them.
struct Line {
    library: Option<usize>,
    file: usize,
    function: usize,
    number: u32,
    /// With this, the figures are inclusive ones of the line's calls to one function.
    call: Option<Box<Call>>,
    figures: [i128; EVENTS.len()],
}

struct Call {
    file: usize,
    function: usize,
    number: u32,
    times: i128,
}

pub fn write(report: &Report<impl Rows>, out: &mut dyn Write) -> Result<()> {
    let tables =
        || report.tables.iter().filter(|table| matches!(table.code, Some(Code::Lines | Code::Native)));
    let mut names = IndexSet::new();
    let listings: Vec<_> = tables()
        .map(|table| {
            let graph = report
                .tables
                .iter()
                .find(|graph| graph.code == Some(Code::Graph) && graph.runtime == table.runtime);
            listing(table, graph, &mut names)
        })
        .collect();
    if listings.iter().all(|listing| listing.events.is_empty()) {
        let remedy = "callgrind files hold one run's counts by line: record them with `opcost run --detail`";
        return Err(Error::new(ErrorKind::InvalidInput, remedy));
    }
    writeln!(out, "# callgrind format\nversion: 1\ncreator: opcost {}", env!("CARGO_PKG_VERSION"))?;
    writeln!(out, "cmd: {}", harmless(&report.title))?;
    for note in report.notes.iter().chain(tables().flat_map(|table| &table.notes)) {
        writeln!(out, "desc: Note: {}", harmless(note))?;
    }
    let (mut events, mut sums) = (String::new(), String::new());
    for (number, listing) in (1..).zip(&listings) {
        for &event in &listing.events {
            let name = EVENTS[event].1;
            let name = if listings.len() > 1 { format!("{name}{number}") } else { name.into() };
            writeln!(out, "event: {name} : {name}, {}", harmless(listing.runtime))?;
            events += &format!(" {name}");
            sums += &format!(
                " {}",
                listing
                    .lines
                    .iter()
                    .filter(|line| line.call.is_none())
                    .map(|line| line.figures[event])
                    .sum::<i128>()
            );
        }
    }
    writeln!(out, "positions: line\nevents:{events}\nsummary:{sums}")?;
    write_lines(&listings, &names, out)
}

fn index_of(cell: &Cell, names: &mut IndexSet<String>) -> usize {
    let name = cell.text().filter(|name| !name.trim().is_empty()).unwrap_or(UNKNOWN);
    names.get_index_of(name).unwrap_or_else(|| names.insert_full(name.into()).0)
}

/// The format has whole numbers only.
fn whole(cell: &Cell) -> i128 {
    if let Cell::Int(number) = cell { *number } else { cell.number().unwrap_or(0.0).round() as i128 }
}

fn add_calls(graph: &Table<impl Rows>, names: &mut IndexSet<String>, lines: &mut Vec<Line>) {
    for row in graph.rows.each(false) {
        let cell = |meaning| graph.place_of(meaning).map_or(&Cell::Blank, |place| row.cell(place));
        let [file, function, callee_file, callee] =
            [Meaning::File, Meaning::Function, Meaning::CalleeFile, Meaning::Callee]
                .map(|held| index_of(cell(held), names));
        // Readers take the cost of 0 calls, as of one that began before a region, for the line's own.
        let (number, times) = (whole(cell(Meaning::CalleeLine)) as u32, whole(cell(Meaning::Count)).max(1));
        let call = Some(Box::new(Call { file: callee_file, function: callee, number, times }));
        let mut figures = [0; EVENTS.len()];
        figures[0] = whole(cell(Meaning::Inclusive));
        lines.push(Line {
            library: None,
            file,
            function,
            number: whole(cell(Meaning::Line)) as u32,
            call,
            figures,
        });
    }
}

fn listing<'a, R: Rows>(
    table: &'a Table<R>,
    graph: Option<&Table<R>>,
    names: &mut IndexSet<String>,
) -> Listing<'a> {
    let [library, file, function, number] =
        [Meaning::Library, Meaning::File, Meaning::Function, Meaning::Line].map(|held| table.place_of(held));
    let places = EVENTS.map(|(meaning, _)| table.place_of(meaning));
    let mut is_recorded = [false; EVENTS.len()];
    let lines = table.rows.each(false).map(|row| {
        let cell = |place: Option<usize>| place.map_or(&Cell::Blank, |place| row.cell(place));
        let mut name = |place| index_of(cell(place), names);
        let figures = std::array::from_fn(|event| {
            is_recorded[event] |= cell(places[event]).number().is_some();
            whole(cell(places[event]))
        });
        let number = cell(number).number().unwrap_or(0.0) as u32;
        Line {
            library: library.map(|_| name(library)),
            file: name(file),
            function: name(function),
            number,
            call: None,
            figures,
        }
    });
    let mut lines: Vec<_> = lines.collect();
    graph.into_iter().for_each(|graph| add_calls(graph, names, &mut lines));
    lines.sort_unstable_by_key(|line| (line.library, &names[line.file], &names[line.function], line.number));
    let events = (0..EVENTS.len()).filter(|&event| is_recorded[event]).collect();
    Listing { runtime: table.runtime.as_deref().unwrap_or(UNKNOWN), events, lines }
}

fn write_lines(listings: &[Listing], names: &IndexSet<String>, out: &mut dyn Write) -> Result<()> {
    let [mut libraries, mut files, mut functions]: [IndexSet<usize>; 3] = Default::default();
    // The number also keeps a name such as `(SETF X)` from being read as one.
    let refer = |numbered: &mut IndexSet<usize>, name: usize| match numbered.insert_full(name) {
        (index, true) => format!("({}) {}", index + 1, harmless(&names[name])),
        (index, false) => format!("({})", index + 1),
    };
    let function = |line: &Line| (line.library, line.file, line.function);
    for listing in listings {
        for lines in listing.lines.chunk_by(|one, next| function(one) == function(next)) {
            writeln!(out)?;
            if let Some(library) = lines[0].library {
                writeln!(out, "ob={}", refer(&mut libraries, library))?;
            }
            writeln!(out, "fl={}", refer(&mut files, lines[0].file))?;
            writeln!(out, "fn={}", refer(&mut functions, lines[0].function))?;
            for line in lines {
                if let Some(call) = &line.call {
                    writeln!(out, "cfl={}", refer(&mut files, call.file))?;
                    writeln!(out, "cfn={}", refer(&mut functions, call.function))?;
                    writeln!(out, "calls={} {}", call.times, call.number)?;
                }
                write!(out, "{}", line.number)?;
                for owner in listings {
                    let figure =
                        |event: usize| if std::ptr::eq(owner, listing) { line.figures[event] } else { 0 };
                    owner.events.iter().try_for_each(|&event| write!(out, " {}", figure(event)))?;
                }
                writeln!(out)?;
            }
        }
    }
    Ok(())
}
