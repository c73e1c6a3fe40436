//! `opcost stress`.

use super::output;
use crate::record;
use crate::render::Format;
use crate::report::Report;
use crate::stress::{self, Conclusion, ReportOptions, StressOptions, Subject, Verdict};
use clap::ValueEnum;
use clap::builder::{PossibleValuesParser, TypedValueParser};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use std::ffi::OsString;
use std::io::Write;
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::{Duration, Instant};

/// The exit status when the command behaves differently under some thresholds.
pub const DIVERGED: u8 = 3;
const CANNOT_TELL: u8 = 4;

/// See whether a command behaves the same when CPython specializes and compiles early
///
/// Runs the command with no specialization and no JIT, with the stock thresholds, and with the aggressive ones,
/// and compares exit status, signal, stdout and stderr. A divergence is confirmed, then narrowed to the
/// instructions that cause it.
///
/// The command runs many times (three if all is well, dozens if not), so it must be safe to repeat. Each run gets
/// the same stdin; a terminal counts as empty.
///
/// Exit status: 0 same, 3 diverged, 4 flaky or inconclusive, 2 bad usage.
#[derive(clap::Args)]
#[command(
    about = "See whether a command behaves the same under the specializer and the JIT (runs it many times)"
)]
#[command(after_help = "Examples:
  opcost stress -- python3 -m pytest -q
  opcost stress --budget 30m --format json -o stress.json -- python3 -m unittest
  opcost stress --set jump-backward=63 --ignore 'seed \\d+' -- python3 app.py < input.txt")]
pub struct Args {
    /// Use this value in place of the aggressive one
    #[arg(long, value_name = "NAME=VALUE", value_parser = super::run::threshold)]
    set: Vec<(String, u32)>,
    /// Leave text that matches out of the comparison, line by line
    #[arg(long, value_name = "REGEX")]
    ignore: Vec<regex_lite::Regex>,
    /// Stop after this long, as in 90s, 10m or 1h [default: 40 times the first run, and at least 5m]
    #[arg(long, value_name = "TIME", value_parser = duration)]
    budget: Option<Duration>,
    /// Say "same" even if much CPU time went to processes that were not stressed, such as a compiler
    #[arg(long)]
    allow_uncounted: bool,
    /// List every specialization and uop with its counts, as JSON, CSV and HTML always do
    #[arg(long)]
    ops: bool,
    #[command(flatten)]
    common: Common,
}

/// What `stress` and `sweep` both take.
#[derive(clap::Args)]
pub struct Common {
    /// How to write the report [default: what FILE's extension names, or table]
    #[arg(long, ignore_case = true, value_parser = formats())]
    format: Option<Format>,
    /// Write the report here, not to stdout
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    pub command: Vec<OsString>,
}

impl Common {
    /// Finds a bad `-o` before the runs, not after them.
    pub fn check_output(&self) -> anyhow::Result<()> {
        self.output.iter().try_for_each(|file| output::check(file, &self.command))
    }

    fn format(&self) -> Format {
        self.format.unwrap_or_else(|| Format::for_file(self.output.as_deref()))
    }

    pub fn emit(&self, report: &Report) -> anyhow::Result<()> {
        output::emit(report, self.format(), self.output.as_deref())
    }
}

fn formats() -> impl TypedValueParser<Value = Format> {
    let formats = Format::value_variants().iter().filter(|format| format.is_general());
    PossibleValuesParser::new(formats.filter_map(Format::to_possible_value))
        .try_map(|name| Format::from_str(&name, true))
}

pub(super) fn duration(text: &str) -> Result<Duration, &'static str> {
    let text = text.trim().to_lowercase();
    let (number, unit) = text.split_at(text.find(char::is_alphabetic).unwrap_or(text.len()));
    let unit = match unit {
        "" | "s" | "sec" => Some(1.0),
        "m" | "min" => Some(60.0),
        "h" => Some(3600.0),
        _ => None,
    };
    let seconds = number.trim().parse::<f64>().ok().zip(unit).map(|(number, unit)| number * unit);
    let time = seconds.and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    time.filter(|time| !time.is_zero()).ok_or("write a time above zero, as in 90s, 10m or 1h")
}

/// Shows what is going on: a spinner on a terminal, and elsewhere a line now and then.
pub fn progress() -> impl FnMut(String) {
    const FIRST_LINES: usize = 3;
    const LINE_INTERVAL: Duration = Duration::from_secs(5);
    let style = ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").expect("it is valid");
    let spinner = ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear);
    record::with_signals_held(|| spinner.enable_steady_tick(Duration::from_millis(200)));
    let (mut lines, mut last_line) = (0, Instant::now());
    move |message| {
        if spinner.is_hidden() && (lines < FIRST_LINES || last_line.elapsed() > LINE_INTERVAL) {
            let _ = writeln!(std::io::stderr(), "opcost: {message}");
            (lines, last_line) = (lines + 1, Instant::now());
        }
        spinner.set_message(message);
    }
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    args.common.check_output()?;
    let subject =
        Subject { command: args.common.command.clone(), thresholds: args.set.into_iter().collect() };
    let options =
        StressOptions { ignore: args.ignore, budget: args.budget, allows_uncounted: args.allow_uncounted };
    let finding = stress::stress(&subject, &options, progress())?;
    let format = args.common.format();
    let contents = ReportOptions {
        lists_ops: args.ops || !matches!(format, Format::Table | Format::Markdown),
        is_for_posting: matches!(format, Format::Markdown | Format::Html),
    };
    args.common.emit(&stress::report(&finding, &subject, contents))?;
    Ok(ExitCode::from(match (finding.conclusion, finding.conclusion.verdict()) {
        (Conclusion::Interrupted(signal), _) => 128 + signal,
        (_, Verdict::Same) => 0,
        (_, Verdict::Diverged) => DIVERGED,
        (_, Verdict::Flaky | Verdict::Inconclusive) => CANNOT_TELL,
    }))
}
