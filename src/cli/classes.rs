//! `opcost classes`.

use super::output;
use super::report::shared;
use crate::input;
use crate::profile::Breakdowns;
use crate::query::{self, Pattern};
use crate::render::Format;
use anyhow::{Context, bail};
use std::io::{ErrorKind, Write};
use std::path::PathBuf;
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  opcost classes                            the built-in classes and their patterns
  opcost classes LOAD_FAST _GUARD_TOS_INT   the class that each name falls in
  opcost classes --match '$_GUARD_'         the ops of the last run's build that a pattern matches
  opcost classes --vm cpython --toml > mine.toml";

/// Show the classes of ops, which class a name falls in, or what a pattern matches
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Names of ops to find the class of
    #[arg(value_name = "NAME")]
    names: Vec<String>,
    /// List the ops of the input's builds that PATTERN matches; '$' matches all
    #[arg(long = "match", value_name = "PATTERN", conflicts_with_all = ["names", "vm"])]
    patterns: Vec<Pattern>,
    /// The input for --match [default: opcost.json]
    #[arg(long, value_name = "INPUT", requires = "patterns")]
    input: Option<PathBuf>,
    /// Take the classes from this TOML file
    #[arg(long, value_name = "FILE")]
    classes: Option<PathBuf>,
    /// Only the built-in classes of this VM: cpython or sbcl
    #[arg(long)]
    vm: Option<String>,
    /// Print the VM's built-in class file, to start your own from
    #[arg(long, requires = "vm", conflicts_with_all = ["names", "classes", "format"])]
    toml: bool,
    /// How to write the answer
    #[arg(long, value_enum, ignore_case = true, default_value = "table")]
    format: Format,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let mut classes = shared::classes(args.classes.as_deref())?;
    if let Some(vm) = &args.vm {
        let known = classes.builtin.keys().cloned().collect::<Vec<_>>().join(" and ");
        classes.builtin.retain(|name, _| name.eq_ignore_ascii_case(vm));
        let file = classes.builtin.keys().find_map(|name| input::builtin_class_file(name));
        let file = file.with_context(|| format!("`{vm}` has no built-in classes; {known} have"))?;
        if args.toml {
            return match std::io::stdout().write_all(file.as_bytes()) {
                Err(error) if error.kind() != ErrorKind::BrokenPipe => {
                    bail!("cannot write the classes: {error}")
                }
                _ => Ok(ExitCode::SUCCESS),
            };
        }
    }
    let report = if !args.patterns.is_empty() {
        let path = args.input.map_or_else(|| shared::recorded(shared::LATEST), Ok)?;
        let profile = input::load_with(&path, Breakdowns::default())?;
        query::list_matches(&profile, &args.patterns, &classes)
    } else if args.names.is_empty() {
        query::list_classes(&classes)
    } else {
        query::classify_names(&args.names, &classes)
    };
    output::emit(&report, args.format, None)?;
    Ok(ExitCode::SUCCESS)
}
