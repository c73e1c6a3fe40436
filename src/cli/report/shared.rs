//! The options that `report` and `diff` share.

use crate::cli::output;
use crate::input;
use crate::profile::Profile;
use crate::query::{Amount, Basis, Classes, CostModel, Grouping, Options, Pattern, Scope, SortKey, View};
use crate::render::Format;
use crate::report::{Report, Rows};
use anyhow::{Context, Result, bail, ensure};
use std::path::{Path, PathBuf};

/// Where `opcost run` leaves its profile, and the one before.
pub const LATEST: &str = "opcost.json";
pub const PREVIOUS: &str = "opcost.old.json";

#[derive(clap::Args)]
pub struct Shared {
    /// What to show [default: ops; for HTML, every view that has data]
    #[arg(long, value_enum, ignore_case = true)]
    pub view: Option<View>,
    /// What a row stands for
    #[arg(long, value_enum, ignore_case = true, value_name = "GROUPING")]
    by: Option<Grouping>,
    /// How to write the report [default: what FILE's extension names, or table]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write the report to FILE
    #[arg(short, long, value_name = "FILE")]
    pub output: Option<PathBuf>,
    /// Show N rows and sum up the rest; 0 shows all [default: 20; all for JSON, CSV and HTML]
    #[arg(long, value_name = "N")]
    top: Option<usize>,
    /// The order of the rows [default: the view's main figure]
    #[arg(long, value_enum, ignore_case = true, value_name = "KEY")]
    sort: Option<SortKey>,
    /// Show the callers and callees of this function
    #[arg(long, value_name = "NAME")]
    function: Option<String>,
    /// Show the rows that match PATTERN even past the cut-off
    #[arg(long, value_name = "PATTERN")]
    keep: Vec<Pattern>,
    /// Take the classes from this TOML file
    #[arg(long, value_name = "FILE")]
    classes: Option<PathBuf>,
    /// Show the whole command line; without this, arguments that could be secrets are hidden
    #[arg(long)]
    show_command: bool,
    /// Let a web page include the source in this file or folder, even if it is private or outside the project
    #[arg(long, value_name = "PATH")]
    source: Vec<PathBuf>,

    /// Only what ran in the regions that match NAME, which may be a glob; may be repeated
    #[arg(long, value_name = "NAME", help_heading = "Scope")]
    region: Vec<String>,
    /// Only what ran while source was being compiled, which is otherwise left out
    #[arg(long, conflicts_with = "region", help_heading = "Scope")]
    compile_time: bool,
    /// Only code in this file or folder, with the work that it asked of other code (needs --detail)
    #[arg(long, value_name = "PATH", help_heading = "Scope")]
    only: Vec<PathBuf>,
    /// Only the runtimes whose names hold TEXT
    #[arg(long, value_name = "TEXT", help_heading = "Scope")]
    runtime: Option<String>,
    /// Only the ops of one tier: bytecode, uop or vop
    #[arg(long, help_heading = "Scope")]
    tier: Option<String>,

    /// Weigh ops by instructions, size, count, own (the runtime's unit costs) or a TOML cost file [default:
    /// instructions where they were counted, else size]
    #[arg(long, value_name = "MODEL", help_heading = "Costs")]
    cost: Option<PathBuf>,
    /// Add N to the cost of each execution of the ops that match PATTERN
    #[arg(long, value_name = "PATTERN=N", value_parser = extra, help_heading = "Costs")]
    extra: Vec<(Pattern, Amount)>,
    /// Leave out the ops that match PATTERN
    #[arg(long, value_name = "PATTERN", help_heading = "Costs")]
    ignore: Vec<Pattern>,
    /// Add the assembly routines that a VOP calls to its size
    #[arg(long, help_heading = "Costs")]
    charge_routines: bool,
}

fn extra(text: &str) -> Result<(Pattern, Amount)> {
    let (pattern, cost) = text.rsplit_once('=').context("write it as PATTERN=N, as in CALL=20")?;
    Ok((pattern.parse()?, cost.parse()?))
}

impl Shared {
    pub fn format(&self) -> Format {
        self.format.unwrap_or_else(|| Format::for_file(self.output.as_deref()))
    }

    /// Paths are named as `profiles` name them.
    pub fn scope(&self, profiles: &[&Profile]) -> Scope {
        Scope {
            regions: self.region.clone(),
            compile_time: self.compile_time,
            only: self.only.iter().map(|path| input::project_path(path, profiles)).collect(),
            runtime: self.runtime.clone(),
            tier: self.tier.clone(),
        }
    }

    pub fn options(&self) -> Result<Options> {
        ensure!(self.source.is_empty() || self.format() == Format::Html, "--source goes with --format html");
        for path in &self.source {
            ensure!(path.exists(), "--source names {}, which does not exist", path.display());
        }
        let scope = self.scope(&[]);
        let (&Self { view, by, sort, top, .. }, medium) = (self, self.format().medium());
        let classes = classes(self.classes.as_deref())?;
        Ok(Options {
            view,
            by,
            sort,
            top,
            medium,
            scope,
            classes,
            keep: self.keep.clone(),
            function: self.function.clone(),
            clock: None,
            shows_command: self.show_command,
        })
    }

    /// The model that `own` names for one side, or else the one for both.
    pub fn model(&self, own: Option<&Path>) -> Result<CostModel> {
        let mut model = match own.or(self.cost.as_deref()) {
            None => CostModel::default(),
            Some(name) => match name.to_string_lossy().parse::<Basis>() {
                Ok(basis) => basis.into(),
                Err(refusal) if !name.exists() => bail!("{refusal}, and no cost file has that name"),
                Err(_) => input::read_costs(name)?,
            },
        };
        model.extra.extend(self.extra.iter().cloned());
        model.ignore.extend(self.ignore.iter().cloned());
        model.charge_routines |= self.charge_routines;
        Ok(model)
    }

    /// The files that the options name.
    pub fn inputs(&self) -> impl Iterator<Item = &PathBuf> {
        self.classes.iter().chain(&self.cost)
    }

    /// Writes `report`. A web page shows the source of `profile`.
    pub fn emit(&self, mut report: Report<impl Rows>, profile: &Profile) -> Result<()> {
        if self.format() == Format::Html {
            input::attach_sources(&mut report, profile, &self.source, self.output.as_deref());
        }
        output::emit(&report, self.format(), self.output.as_deref())?;
        // Freeing a large report cell by cell would only delay the exit.
        std::mem::forget(report);
        Ok(())
    }
}

pub fn classes(file: Option<&Path>) -> Result<Classes> {
    Ok(Classes { builtin: input::builtin_classes(), user: file.map(input::read_classes).transpose()? })
}

/// The file called `name` that `opcost run` leaves.
pub fn recorded(name: &str) -> Result<PathBuf> {
    let runs = if name == PREVIOUS { "`opcost run` twice" } else { "`opcost run -- COMMAND`" };
    ensure!(Path::new(name).exists(), "there is no {name} here; name the input, or record it with {runs}");
    Ok(name.into())
}
