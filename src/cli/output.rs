//! Where reports and errors go.

use crate::render::{self, Format, Report};
use anstream::stream::{AsLockedWrite, RawStream};
use anstream::{AutoStream, ColorChoice};
use anyhow::Context;
use std::fs::{self, File};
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

fn print<S>(report: &Report, format: Format, width: Option<usize>, stream: S) -> io::Result<()>
where
    S: RawStream + AsLockedWrite,
{
    let has_colour = AutoStream::choice(&stream) != ColorChoice::Never;
    let mut out = BufWriter::with_capacity(1 << 16, stream);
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

/// Replaces the file only once the whole report is written. A device or a pipe is written in place.
fn save(report: &Report, format: Format, path: &Path) -> io::Result<()> {
    let existing = fs::metadata(path).ok();
    let is_descriptor =
        ["/dev/stdout", "/dev/stderr", "/dev/fd", "/proc"].iter().any(|name| path.starts_with(name));
    if is_descriptor || existing.as_ref().is_some_and(|file| !file.is_file()) {
        return print(report, format, None, File::options().append(true).open(path)?);
    }
    let target = fs::canonicalize(path).or_else(|_| std::path::absolute(path))?;
    let folder = target.parent().unwrap_or(&target);
    let create = |draft: &Path| File::create_new(draft);
    let draft = tempfile::Builder::new().prefix(".opcost").make_in(folder, create)?;
    if let Some(file) = existing {
        draft.as_file().set_permissions(file.permissions())?;
    }
    print(report, format, None, draft.as_file().try_clone()?)?;
    draft.persist(&target)?;
    Ok(())
}
