//! Arguments into library calls.

mod classes;
mod diff;
mod exhaustion;
mod merge;
mod output;
mod pystats;
mod report;
#[cfg(recording)]
mod run;
#[cfg(recording)]
mod snapshot;
#[cfg(recording)]
mod stress;
#[cfg(recording)]
mod sweep;
#[cfg(recording)]
mod thresholds;

pub use exhaustion::Allocator;

use clap::{CommandFactory, Parser, Subcommand};
use output::BAD_INPUT;
use std::io::Write;
use std::process::ExitCode;

#[derive(Parser)]
#[command(
    version,
    about,
    after_help = "Examples:
  opcost run -- python3 app.py         count, and rank the ops by cost
  opcost report --view classes         look at the last run another way
  opcost diff --fail-over 2%           compare the last two runs
  opcost stress -- python3 -m pytest   see whether the JIT changes behaviour"
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    #[cfg(recording)]
    Run(run::Args),
    #[cfg(recording)]
    Snapshot(snapshot::Args),
    Report(report::Args),
    Diff(diff::Args),
    Merge(merge::Args),
    Classes(classes::Args),
    #[cfg(recording)]
    Stress(stress::Args),
    #[cfg(recording)]
    Sweep(sweep::Args),
    #[cfg(recording)]
    Thresholds(thresholds::Args),
    Pystats(pystats::Args),
    /// Print a script that completes opcost's arguments in a shell
    #[command(after_help = "Examples:
  opcost completions bash > ~/.local/share/bash-completion/completions/opcost
  opcost completions fish > ~/.config/fish/completions/opcost.fish")]
    Completions {
        /// The shell
        shell: clap_complete::Shell,
    },
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let command = Cli::parse().command;
    if matches!(command, Command::Report(_) | Command::Diff(_) | Command::Merge(_) | Command::Pystats(_)) {
        exhaustion::start_threads();
    }
    let outcome = match command {
        #[cfg(recording)]
        Command::Run(args) => {
            exhaustion::fail_with(run::OWN_FAILURE);
            Ok(run::execute(args))
        }
        #[cfg(recording)]
        Command::Snapshot(args) => snapshot::execute(&args),
        Command::Report(args) => report::execute(args),
        Command::Diff(args) => diff::execute(args),
        Command::Merge(args) => merge::execute(args),
        Command::Classes(args) => classes::execute(args),
        #[cfg(recording)]
        Command::Stress(args) => stress::execute(args),
        #[cfg(recording)]
        Command::Sweep(args) => sweep::execute(args),
        #[cfg(recording)]
        Command::Thresholds(args) => thresholds::execute(args),
        Command::Pystats(args) => pystats::execute(args),
        Command::Completions { shell } => Ok(print_completions(shell)),
    };
    outcome.unwrap_or_else(|error| {
        output::print_error(&error);
        ExitCode::from(BAD_INPUT)
    })
}

fn print_completions(shell: clap_complete::Shell) -> ExitCode {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "opcost", &mut script);
    std::io::stdout().write_all(&script).map_or(ExitCode::from(BAD_INPUT), |()| ExitCode::SUCCESS)
}
