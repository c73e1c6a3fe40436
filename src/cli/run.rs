//! `opcost run`.

use super::output::{self, BAD_INPUT};
use super::report::shared::{LATEST, PREVIOUS};
use crate::profile::Exit;
use crate::query;
use crate::record::{self, Destination, Options, Outcome, Settings, SiteName};
use crate::runtime::cpython::Threshold;
use anyhow::{Result, anyhow};
use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode};

/// The exit status for a failure of opcost's own, which the command's statuses must be told from.
pub const OWN_FAILURE: u8 = 125;

/// Run a command and count every VM operation in its process tree
///
/// The command keeps its stdin, stdout and stderr, and opcost exits with its status (128 + N after signal N;
/// 125 if opcost itself fails). A summary follows on stderr.
#[derive(clap::Args)]
#[command(after_help = "Examples:
  opcost run -- python3 app.py
  opcost run --jit --detail -- python3 -m pytest
  opcost run --light -- python3 app.py
  opcost run --warmup -o base.json -- python3 bench.py
  opcost run --set jump-backward=63 -- python3 app.py
  opcost run -- sbcl --script app.lisp")]
pub struct Args {
    /// Write the profile here [default: opcost.json, keeping the one before as opcost.old.json]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
    /// Turn CPython's JIT on
    #[arg(long)]
    jit: bool,
    /// Turn CPython's JIT off
    #[arg(long, conflicts_with = "jit")]
    no_jit: bool,
    /// Record ops and sampled time alone, at the least overhead, and no machine instructions
    #[arg(long)]
    light: bool,
    /// Also count by line, function, pair and trace; time each VOP, and with --light each uop
    #[arg(long)]
    detail: bool,
    /// Specialize and compile as early as is sound (see `opcost thresholds`); turns the JIT on
    #[arg(long)]
    aggressive: bool,
    /// Set one threshold; a JIT threshold turns the JIT on
    #[arg(long, value_name = "NAME=VALUE", value_parser = threshold)]
    set: Vec<(String, u32)>,
    /// Never specialize or compile
    #[arg(long, conflicts_with_all = ["jit", "aggressive", "set", "only_site"])]
    no_specialize: bool,
    /// Specialize and start traces at this site alone, as `opcost stress` prints it; may be repeated
    #[arg(long, value_name = "SITE")]
    only_site: Vec<SiteName>,
    /// First run the command once with no input or output, so that it fills its caches (.pyc files, ASDF's);
    /// and fix its addresses, so that counts repeat
    #[arg(long)]
    warmup: bool,
    /// Print no summary, only problems
    #[arg(short, long)]
    quiet: bool,
    /// The program and its arguments
    #[arg(required = true, trailing_var_arg = true)]
    command: Vec<OsString>,
}

pub(super) fn threshold(text: &str) -> Result<(String, u32), String> {
    let (name, value) = text.split_once('=').ok_or("write it as NAME=VALUE, such as jump-backward=63")?;
    let threshold = Threshold::named(name)?;
    Ok((threshold.name.into(), threshold.parse_value(value)?))
}

pub fn execute(args: Args) -> ExitCode {
    run(&args).unwrap_or_else(|error| {
        output::print_error(&error);
        ExitCode::from(if matches!(error.downcast_ref(), Some(record::Error::Settings(_))) {
            BAD_INPUT
        } else {
            OWN_FAILURE
        })
    })
}

/// The file that `-o` names, or else the usual one.
pub(super) fn destination(output: Option<&Path>) -> Result<Destination> {
    Destination::check(output.unwrap_or(Path::new(LATEST)), output.is_none().then_some(Path::new(PREVIOUS)))
}

fn run(args: &Args) -> Result<ExitCode> {
    let destination = destination(args.output.as_deref())?;
    let settings = Settings {
        jit: args.jit.then_some(true).or((args.no_jit || args.no_specialize).then_some(false)),
        light: args.light,
        detail: args.detail,
        aggressive: args.aggressive,
        thresholds: args.set.iter().cloned().collect(),
        only_sites: (args.no_specialize || !args.only_site.is_empty()).then(|| args.only_site.clone()),
        log_sites: false,
    };
    let command = || {
        let mut command = Command::new(&args.command[0]);
        command.args(&args.command[1..]);
        command
    };
    let options = Options { settings, ..Options::default() };
    let outcome = if args.warmup {
        record::record_warm(command, &options)
    } else {
        record::record(command(), &options)
    }?;
    let status = match outcome.exit {
        Exit::Status(status) => status,
        Exit::Signal(signal) => 128 + signal,
    };
    if outcome.profile.recordings.is_empty() {
        output::print_error(&nothing_recorded(&outcome, &destination));
        return Ok(ExitCode::from(if status == 0 { OWN_FAILURE } else { status }));
    }
    destination.save(&outcome.profile)?;
    let mut summary = if args.quiet { Default::default() } else { query::summary(&outcome.profile) };
    if args.quiet {
        summary.notes.extend(
            outcome.profile.runs.iter().flat_map(|run| &run.gaps).map(|gap| format!("Incomplete: {gap}.")),
        );
    }
    output::print_summary(&summary);
    // Freeing a large profile piece by piece would only keep the user waiting.
    std::mem::forget(outcome);
    Ok(ExitCode::from(status))
}

fn nothing_recorded(outcome: &Outcome, destination: &Destination) -> anyhow::Error {
    let gaps = outcome.profile.runs.iter().flat_map(|run| &run.gaps).map(ToString::to_string);
    let notes = outcome.idle_notes.iter().map(|note| note.to_string().trim_end_matches('.').to_owned());
    let gaps: Vec<String> = gaps.chain(notes).collect();
    let why = match gaps[..] {
        [] if outcome.interrupted.is_some() => "it was interrupted".into(),
        [] => {
            "no supported runtime ran any code. opcost counts CPython 3.11 to 3.15, and what SBCL compiles, \
               if they are dynamically linked against glibc"
                .into()
        }
        _ => gaps.join("; "),
    };
    anyhow!("nothing was recorded, so {} was not written: {why}", destination.path().display())
}
