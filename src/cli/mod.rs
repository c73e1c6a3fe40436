//! Arguments into library calls.

mod classes;
mod diff;
mod merge;
mod output;
mod pystats;
mod report;
mod stress;
mod sweep;

use clap::{Parser, Subcommand};
use std::process::ExitCode;

/// The exit status for bad usage or input.
const BAD_INPUT: u8 = 2;

#[derive(Parser)]
#[command(version, about)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    Report(report::Args),
    Diff(diff::Args),
    Merge(merge::Args),
    Classes(classes::Args),
    Stress(stress::Args),
    Sweep(sweep::Args),
    Pystats(pystats::Args),
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let outcome = match Cli::parse().command {
        Command::Report(args) => report::execute(args),
        Command::Diff(args) => diff::execute(args),
        Command::Merge(args) => merge::execute(args),
        Command::Classes(args) => classes::execute(args),
        Command::Stress(args) => stress::execute(args),
        Command::Sweep(args) => sweep::execute(args),
        Command::Pystats(args) => pystats::execute(args),
    };
    outcome.unwrap_or_else(|error| {
        output::print_error(&error);
        ExitCode::from(BAD_INPUT)
    })
}
