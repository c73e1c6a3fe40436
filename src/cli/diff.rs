//! `opcost diff`.

use super::pystats::SizesFrom;
use super::report::shared::{self, Shared};
use crate::input::{self, Sizes};
use crate::profile::{Breakdowns, Recording};
use crate::query::{self, Compared, Difference, Gate, Limit, Options};
use crate::render::Format;
use crate::report::Report;
use anyhow::Context;
use std::path::PathBuf;
use std::process::ExitCode;

const GATE_FAILED: u8 = 3;

const EXAMPLES: &str = "\
Examples:
  opcost diff                                       the last run against the one before
  opcost diff base.json head.json --view functions  which function got dearer
  opcost diff base.json head.json --fail-over 2% --format markdown
  opcost diff --fail-over 1% --fail-over Calls=5% --only src

Exit status: 0 if every limit is kept, 3 if one is exceeded, 2 if the profiles cannot show it.";

/// Compare two profiles, and fail if the cost grew
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// The input to compare with [default: opcost.old.json]
    #[arg(requires = "head")]
    base: Option<PathBuf>,
    /// The input to judge [default: opcost.json]
    head: Option<PathBuf>,
    /// Exit with status 3 if a cost grows by more than LIMIT: 2% for the total, NAME=2% for an op or class
    #[arg(long, value_name = "LIMIT", help_heading = "Gate", allow_hyphen_values = true)]
    fail_over: Vec<Limit>,
    /// Gate even if the profiles differ in these ways
    #[arg(
        long,
        value_name = "WHAT",
        value_enum,
        value_delimiter = ',',
        requires = "fail_over",
        help_heading = "Gate"
    )]
    allow_different: Vec<Difference>,
    #[command(flatten)]
    shared: Shared,
    /// The cost model for the base alone
    #[arg(long, value_name = "MODEL", help_heading = "Costs")]
    base_cost: Option<PathBuf>,
    /// The cost model for the head alone
    #[arg(long, value_name = "MODEL", help_heading = "Costs")]
    head_cost: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Costs")]
    sizes: SizesFrom,
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    let shared = &args.shared;
    let paths = match args.base.zip(args.head) {
        Some(paths) => paths.into(),
        None => [shared::recorded(shared::PREVIOUS)?, shared::recorded(shared::LATEST)?],
    };
    let costs = [args.base_cost, args.head_cost];
    input::protect(
        paths.iter().chain(costs.iter().flatten()).chain(shared.inputs()),
        shared.output.as_deref(),
    )?;
    let base_model = shared.model(costs[0].as_deref())?;
    // A pipe can be read only once.
    let head_model =
        if costs[0] == costs[1] { base_model.clone() } else { shared.model(costs[1].as_deref())? };
    let models = [base_model, head_model];
    let options = shared.options()?;
    let load = |wanted| {
        let (base, head) =
            rayon::join(|| input::load_with(&paths[0], wanted), || input::load_with(&paths[1], wanted));
        anyhow::Ok([base?, head?])
    };
    // The lines behind a change need the largest tables, so those wait until there is one.
    let for_view = query::breakdowns(&options)?;
    let with_causes = Breakdowns { sites: true, calls: true, ..for_view };
    let can_wait =
        args.fail_over.is_empty() && for_view != with_causes && paths.iter().all(|path| path.is_file());
    let mut profiles = load(if can_wait { for_view } else { with_causes })?;
    let sides = [0, 1].map(|side| Compared { name: "", profile: &profiles[side], model: &models[side] });
    let is_detailed = profiles.iter().flat_map(|profile| &profile.recordings).any(Recording::was_detailed);
    if can_wait && is_detailed && query::has_notable_change(sides, &shared.scope(&profiles.each_ref())) {
        profiles = load(with_causes)?;
    }
    let mut sizes = Sizes::default();
    for ((build, profile), path) in args.sizes.sides()?.iter().zip(&mut profiles).zip(&paths) {
        sizes.apply(build.as_ref(), profile).with_context(|| path.display().to_string())?;
    }
    sizes.finish()?;

    let options = Options { scope: shared.scope(&profiles.each_ref()), ..options };
    // The names head a pull request's comment, where a CI runner's temporary folder is only noise.
    let folder = paths[0].parent().filter(|&folder| paths[1].parent() == Some(folder)).unwrap_or("".as_ref());
    let names = paths.each_ref().map(|path| path.strip_prefix(folder).unwrap_or(path).to_string_lossy());
    let sides =
        [0, 1].map(|side| Compared { name: &names[side], profile: &profiles[side], model: &models[side] });
    let gate = Gate { limits: args.fail_over, allowed: args.allow_different };
    let (report, passed) = match gate.limits.is_empty() {
        true => (query::diff(sides, &options)?, true),
        false => query::gate(sides, &gate, &options)?,
    };
    // The verdict and its causes are the first notes. A CI log should show them wherever the report goes.
    let is_unseen = !gate.limits.is_empty() && (shared.output.is_some() || shared.format() != Format::Table);
    let causes = report.fields["causes"].as_array().map_or(0, Vec::len);
    let verdict = is_unseen.then(|| Report { notes: report.notes[..=causes].into(), ..Report::default() });
    shared.emit(report, &profiles[1])?;
    verdict.iter().for_each(super::output::print_summary);
    std::mem::forget(profiles);
    Ok(if passed { ExitCode::SUCCESS } else { GATE_FAILED.into() })
}
