//! Where reports and errors go.

use crate::profile;
use crate::render::{self, Format, Report};
use anstream::stream::RawStream;
use anstream::{AutoStream, ColorChoice};
use anyhow::Context;
use std::fs::File;
use std::io::{self, BufWriter, ErrorKind, Write};
use std::path::Path;
use terminal_size::{Height, Width, terminal_size_of};

/// Writes `report` to `file`, or to stdout.
pub fn emit(report: &Report, format: Format, file: Option<&Path>) -> anyhow::Result<()> {
    let file = file.filter(|path| *path != Path::new("-"));
    let written = match file {
        Some(path) => save(report, format, path),
        None => print(report, format, width(terminal_size_of(io::stdout())), io::stdout()),
    };
    match written {
        // The reader has seen enough, as `head` does. A gate's exit status still stands.
        Err(error) if error.kind() == ErrorKind::BrokenPipe => Ok(()),
        _ => written
            .with_context(|| format!("cannot write {}", file.unwrap_or("the report".as_ref()).display())),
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
    let lines: Vec<_> = message.lines().map(render::harmless).collect();
    let _ = writeln!(anstream::stderr(), "{style}opcost:{style:#} {}", lines.join("\n"));
}

/// `COLUMNS`, or else the terminal's width. A pipe has none, and gets every cell whole.
fn width(terminal: Option<(Width, Height)>) -> Option<usize> {
    let asked = std::env::var("COLUMNS").ok().and_then(|columns| columns.parse().ok());
    asked.filter(|&columns| columns > 0).or(terminal.map(|(Width(columns), _)| columns.into()))
}

fn print(
    report: &Report,
    format: Format,
    width: Option<usize>,
    mut stream: impl RawStream,
) -> io::Result<()> {
    let has_colour = AutoStream::choice(&stream) != ColorChoice::Never;
    write(report, format, width, has_colour, &mut stream)
}

/// Replaces the file only once the whole report is written.
fn save(report: &Report, format: Format, path: &Path) -> io::Result<()> {
    let fill = |out: &mut dyn Write| write(report, format, None, false, out);
    // These may lead to a log that the shell has opened, which must be added to and not replaced.
    if ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name)) {
        return fill(&mut File::options().append(true).open(path)?);
    }
    profile::write_atomically(path, 0o666, fill)
}

fn write(
    report: &Report,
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
