//! `opcost report`.

mod clock;
pub mod shared;

use crate::input;
use crate::profile::write_atomically;
use crate::query::{self, Clock, Options, SideBySide, View};
use crate::render::Format;
use anyhow::Context;
use shared::Shared;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

const EXAMPLES: &str = "\
Examples:
  opcost report                                 the ops of the last run, by cost
  opcost report --view lines --only src         where in your own code they ran
  opcost report --by family --sort count        LOAD_ATTR with all its specializations
  opcost report --view classes *.json           several profiles side by side
  opcost report --format html -o profile.html   every view, with the source
  opcost report --save-costs ns.toml            measured times, for --cost

A PATTERN matches part of a name, in any letter case; `$` anchors either end: '$LOAD_'.";

/// Rank the ops, classes, functions, lines or traces of a profile
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// Profiles, pystats dumps, folders of them or JSON files, or dyncount tables, added up [default: opcost.json]
    #[arg(value_name = "INPUT")]
    inputs: Vec<PathBuf>,
    #[command(flatten)]
    shared: Shared,
    /// Take sizes for pystats counts from this JIT build of the same version
    #[arg(long, value_name = "PYTHON", help_heading = "Costs")]
    sizes_from: Option<PathBuf>,
    /// The CPU's clock, as in 3.2GHz, for cycles per unit of cost [default: this machine's]
    #[arg(long, value_name = "RATE", help_heading = "Costs")]
    clock: Option<Clock>,
    /// Save the measured time of each op to FILE, as a cost file
    #[arg(long, value_name = "FILE", help_heading = "Costs")]
    save_costs: Option<PathBuf>,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let Args { mut inputs, shared, sizes_from, clock, save_costs } = args;
    if inputs.is_empty() {
        inputs.push(shared::recorded(shared::LATEST)?);
    }
    for output in [&shared.output, &save_costs] {
        input::protect(inputs.iter().chain(shared.inputs()), output.as_deref())?;
    }
    anyhow::ensure!(
        save_costs.is_none() || save_costs != shared.output,
        "--save-costs and --output name the same file"
    );
    let model = shared.model(None)?;
    let mut options = Options { clock: clock.or_else(clock::detect), ..shared.options()? };
    let wants_classes = shared.view.map_or(shared.format() == Format::Html, |view| view == View::Classes);
    let mut side_by_side = (inputs.len() > 1 && wants_classes).then(SideBySide::default);
    let build = sizes_from.as_deref().map(super::pystats::describe).transpose()?;
    let (profile, merge_notes) =
        input::merge_with(&inputs, query::breakdowns(&options)?, build.as_ref(), |path, profile| {
            let Some(tables) = &mut side_by_side else { return Ok(()) };
            options.scope = shared.scope(&[profile]);
            Ok(tables.add(&benchmark_name(path, &inputs), profile, &model, &options)?)
        })?;
    options.scope = shared.scope(&[&profile]);
    let mut report = query::report(&profile, &model, &options)?;
    report.notes.extend(merge_notes);
    match side_by_side.map(|tables| tables.tables(&options).into_iter().map(Into::into)) {
        Some(tables) if options.medium.for_programs => report.tables = tables.collect(),
        Some(tables) => drop(report.tables.splice(0..0, tables)),
        None if inputs.len() > 1 => {
            report.notes.push(format!(
                "The sum of {} inputs; `--view classes` sets them side by side.",
                inputs.len()
            ));
        }
        None => {}
    }
    if let Some(path) = save_costs {
        let costs = query::measured_costs(&profile, &options.scope)?;
        write_atomically(&path, 0o666, |out| out.write_all(costs.as_bytes()))
            .with_context(|| format!("cannot write {}", path.display()))?;
        report.notes.push(format!("Saved the measured costs: use them with `--cost {}`.", path.display()));
    }
    shared.emit(report, &profile)?;
    std::mem::forget(profile);
    Ok(ExitCode::SUCCESS)
}

/// An input's file name without `.json`, or its whole path where two have that name.
fn benchmark_name(path: &Path, inputs: &[PathBuf]) -> String {
    let is_shared = inputs.iter().any(|other| other.file_name() == path.file_name() && other != path);
    let name = path.file_name().filter(|_| !is_shared).unwrap_or(path.as_os_str()).to_string_lossy();
    name.strip_suffix(".json").unwrap_or(&name).into()
}
