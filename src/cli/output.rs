//! Where reports and errors go.

use crate::profile;
use crate::render::{self, Format};
use crate::report::{Report, Rows, harmless};
use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anyhow::Context;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;
use terminal_size::{Height, Width, terminal_size_of};

/// The exit status for bad usage or input.
pub const BAD_INPUT: u8 = 2;

/// Writes `report` to `file`, or to stdout.
pub fn emit(report: &Report<impl Rows>, format: Format, file: Option<&Path>) -> anyhow::Result<()> {
    let file = file.filter(|path| *path != Path::new("-"));
    let written = match file {
        Some(path) => profile::write_atomically(path, 0o666, |out| write(report, format, None, false, out)),
        None => print(report, format, width(terminal_size_of(io::stdout())), io::stdout()),
    };
    match written {
        // The reader has seen enough, as `head` does. A gate's exit status still stands.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        _ => written
            .with_context(|| format!("cannot write {}", file.unwrap_or("the report".as_ref()).display())),
    }
}

/// Checks that a report could be written to `file`, and would replace none of `inputs`.
#[cfg(recording)]
pub fn check(file: &Path, inputs: &[impl AsRef<Path>]) -> anyhow::Result<()> {
    let failure = || format!("cannot write {}; choose another file with -o", file.display());
    if file == Path::new("-") || file.exists() && !file.is_file() && !file.is_dir() {
        return Ok(());
    }
    let is_input =
        |target| inputs.iter().any(|input| input.as_ref().canonicalize().is_ok_and(|input| input == target));
    anyhow::ensure!(
        !file.canonicalize().as_ref().is_ok_and(|target| is_input(target.as_path())),
        "{}: it is an input",
        failure()
    );
    // A write that is given up leaves the file as it was.
    match profile::write_atomically(file, 0o666, |_| Err(ErrorKind::Interrupted.into())) {
        Err(error) if error.kind() == ErrorKind::Interrupted => Ok(()),
        refused => refused.with_context(failure),
    }
}

/// Writes `report` to stderr as a terminal table.
pub fn print_summary(report: &Report) {
    let _ = print(report, Format::Table, width(terminal_size_of(io::stderr())), io::stderr());
}

/// Writes `error` and its causes to stderr.
pub fn print_error(error: &anyhow::Error) {
    let style = anstyle::AnsiColor::Red.on_default().bold();
    let message = format!("{error:#}");
    let lines: Vec<_> = message.lines().map(|line| harmless(&shortened(line)).into_owned()).collect();
    let _ = writeln!(anstream::stderr(), "{style}opcost:{style:#} {}", lines.join("\n"));
}

/// `line` without its middle if it is long, as when it quotes a name from a damaged input.
fn shortened(line: &str) -> String {
    const KEPT: usize = 500;
    match line.char_indices().nth(KEPT).zip(line.char_indices().nth_back(KEPT)) {
        Some(((start, _), (end, _))) if start < end => format!("{}…{}", &line[..start], &line[end..]),
        _ => line.into(),
    }
}

/// `COLUMNS`, or else the terminal's width. A pipe has none, and gets every cell whole.
fn width(terminal: Option<(Width, Height)>) -> Option<usize> {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    asked.filter(|&columns| columns > 0).or(terminal.map(|(Width(columns), _)| columns.into()))
}

fn print(
    report: &Report<impl Rows>,
    format: Format,
    width: Option<usize>,
    mut stream: impl RawStream,
) -> io::Result<()> {
    let has_colour = AutoStream::choice(&stream) != ColorChoice::Never;
    write(report, format, width, has_colour, &mut stream)
}

fn write(
    report: &Report<impl Rows>,
    format: Format,
    width: Option<usize>,
    has_colour: bool,
    out: &mut dyn Write,
) -> io::Result<()> {
    let mut out = BufWriter::with_capacity(1 << 16, out);
    if format == Format::Table && !has_colour {
        // Stripped in memory: a stripping stream would make one system call for each styled cell.
        let mut styled = Vec::new();
        render::write(report, format, width, &mut styled)?;
        anstream::adapter::strip_bytes(&styled).try_for_each(|text| out.write_all(text))?;
    } else {
        render::write(report, format, width, &mut out)?;
    }
    out.flush()
}
