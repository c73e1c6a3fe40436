//! Small reports whose every figure can be checked by eye.

use opcost::report::{Audience, Cell, Code, Column, Kind, Meaning, Report, Row, Source, Table};

pub const RUNTIME: &str = "CPython 3.14.8";
/// A name that is markup in every format.
pub const MARKUP: &str = "</script><img src=x onerror=\"window.ran=1\"><!-- |*a*| &amp; @me";

pub fn table(view: &str, columns: &[(&str, Kind)], rows: Vec<Vec<Cell>>) -> Table {
    let column = |&(key, kind): &(&str, Kind)| Column::new(key, &(key[..1].to_uppercase() + &key[1..]), kind);
    Table {
        view: view.into(),
        runtime: Some(RUNTIME.into()),
        headings: vec![RUNTIME.into()],
        columns: columns.iter().map(column).collect(),
        rows: rows.into_iter().map(Row::from).collect(),
        ..Table::default()
    }
}

pub fn report(tables: Vec<Table>) -> Report {
    Report { title: "python3 app.py".into(), tables, ..Report::default() }
}

pub fn names(names: &[&str]) -> Table {
    table("ops", &[("name", Kind::Text)], names.iter().map(|&name| vec![name.into()]).collect())
}

pub fn ops() -> Table {
    let row = |name: &str, count: u64, size: Cell, share: f64| {
        vec![name.into(), "uop".into(), count.into(), size, share.into(), share.into()]
    };
    let columns = [
        ("name", Kind::Text),
        ("tier", Kind::Text),
        ("count", Kind::Number),
        ("size", Kind::Number),
        ("self", Kind::Percent),
        ("bar", Kind::Bar),
    ];
    let rows = vec![
        row("_GUARD_TYPE_VERSION_AND_LOCK", 23_800, Cell::Int(15), 0.5),
        row("_SET_IP", 9_007_199_254_740_993, Cell::Missing, 0.25),
        row("漢字", 7, Cell::Float(2.5), 0.125),
    ];
    let mut table = table("ops", &columns, rows);
    table.columns[1].audience = Audience::Programs;
    table.columns[5].audience = Audience::People;
    table.other = Some(row("Other", 1, Cell::Blank, 0.125).into());
    table.total = Some(vec!["Total".into(), Cell::Blank, Cell::Int(9_007_199_254_764_801)].into());
    table
}

pub fn classes() -> Table {
    let columns = [("name", Kind::Text), ("calls", Kind::Stacked), ("guards", Kind::Stacked)];
    let rows =
        vec![vec!["nbody".into(), 0.2.into(), 0.8.into()], vec!["go".into(), 1.0.into(), Cell::Missing]];
    table("classes", &columns, rows)
}

/// A row for each file, line, function and count. Its cost is ten times its count.
pub fn lines(sites: impl IntoIterator<Item = (String, u64, String, u64)>) -> Table {
    let columns = [
        ("file", Kind::Text),
        ("line", Kind::Ordinal),
        ("function", Kind::Text),
        ("count", Kind::Number),
        ("cost", Kind::Number),
        ("misses", Kind::Number),
    ];
    let mut lines = table("lines", &columns, Vec::new());
    lines.code = Some(Code::Lines);
    let meanings =
        [Meaning::File, Meaning::Line, Meaning::Function, Meaning::Count, Meaning::Cost, Meaning::Misses];
    lines.columns.iter_mut().zip(meanings).for_each(|(column, meaning)| column.meaning = Some(meaning));
    for (file, line, function, count) in sites {
        let figures = || [count, count * 10, count / 100].map(Cell::from);
        let op = [vec![format!("OP_{line}").into()], figures().into()].concat();
        let mut inner = table("ops", &[("name", Kind::Text)], vec![op]);
        inner.columns.extend_from_slice(&lines.columns[3..]);
        let cells = [[file.into(), line.into(), function.into()], figures()].concat();
        lines.rows.push(Row { cells, inner: vec![inner] });
    }
    lines
}

pub fn app_lines() -> Table {
    let sites = [("app.py", 2, "work", 700), ("app.py", 3, "(SETF X)", 20), (MARKUP, 1, MARKUP, 3)];
    lines(sites.map(|(file, line, function, count)| (file.into(), line, function.into(), count)))
}

pub fn with_sources(mut report: Report) -> Report {
    let text = "def work(point):\r\n    x = point.x  # \x0c <b>\r\n    return x\r\n";
    report.sources.insert("app.py".into(), Source { text: text.into(), changed: false });
    report.sources.insert(MARKUP.into(), Source { text: MARKUP.into(), changed: true });
    report
}
