//! `opcost pystats`.

use super::output;
use crate::import::pystats::{self as import, Naming, SourceTree, Stats};
use crate::profile::{Recording, write_atomically};
use crate::pystats::{self, Options, Subject};
use crate::render::Format;
use crate::report::Report;
use anyhow::{Context, bail, ensure};
use clap::builder::PossibleValuesParser;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Where CPython writes its dumps.
const DUMP_FOLDER: &str = if cfg!(windows) { r"c:\temp\py_stats" } else { "/tmp/py_stats" };

const EXAMPLES: &str = "\
Examples:
  opcost pystats                                  Summarize the dumps in CPython's dump folder
  opcost pystats dumps/ --json-output head.json   Also save their sums
  opcost pystats base.json head.json              Compare two runs
  opcost pystats dumps/ --sizes-from python3.14   Rank uops by the bytes that they executed
  opcost pystats dumps/ --source-tree ~/cpython   Take the names from a development build's source";

/// Summarize or compare the dumps of a `--enable-pystats` CPython
#[derive(clap::Args)]
#[command(after_help = EXAMPLES)]
pub struct Args {
    /// A folder of dumps, one dump or a JSON summary; or a base and a head to compare
    #[arg(value_name = "INPUT", default_value = DUMP_FOLDER)]
    inputs: Vec<PathBuf>,
    /// Also write the summed counters as JSON, which summarize_stats.py reads too
    #[arg(long, value_name = "FILE")]
    json_output: Option<PathBuf>,
    #[command(flatten)]
    sizes: SizesFrom,
    /// Use this version's names, not those of the detected one; twice for a base and a head
    #[arg(long, value_name = "VERSION", value_parser = PossibleValuesParser::new(import::versions()))]
    python_version: Vec<String>,
    /// Take the names from this CPython source tree; twice for a base and a head
    #[arg(long, value_name = "DIR", conflicts_with = "python_version")]
    source_tree: Vec<PathBuf>,
    /// Show the stack-cache variants of a uop (_NOP_r00, _NOP_r11) as one row
    #[arg(long)]
    roll_up: bool,
    /// How to write the report [default: what FILE's extension names, or markdown]
    #[arg(long, value_enum, ignore_case = true)]
    format: Option<Format>,
    /// Write the report to FILE
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,
}

/// The binaries that give pystats counts their sizes.
#[derive(clap::Args)]
pub struct SizesFrom {
    /// Take sizes for pystats counts from this JIT build of the same version; twice for a base and a head
    #[arg(long, value_name = "PYTHON")]
    sizes_from: Vec<PathBuf>,
    /// The same, for the base alone
    #[arg(long, value_name = "PYTHON")]
    base_sizes_from: Option<PathBuf>,
    /// The same, for the head alone
    #[arg(long, value_name = "PYTHON")]
    head_sizes_from: Option<PathBuf>,
}

impl SizesFrom {
    /// The builds for the base and the head.
    pub fn sides(&self) -> anyhow::Result<[Option<Recording>; 2]> {
        let [base, head] = per_side(&self.sizes_from, "--sizes-from")?;
        let (base, head) = (self.base_sizes_from.as_ref().or(base), self.head_sizes_from.as_ref().or(head));
        let read = |python: Option<&PathBuf>| python.map(|python| describe(python)).transpose();
        let base_build = read(base)?;
        let head_build = if head == base { base_build.clone() } else { read(head)? };
        Ok([base_build, head_build])
    }
}

#[cfg(recording)]
pub use crate::runtime::cpython::describe;

/// The identity and sizes of the CPython at `python`.
#[cfg(not(recording))]
pub fn describe(python: &Path) -> anyhow::Result<Recording> {
    bail!("cannot read sizes from {}: that needs Linux on x86-64", python.display())
}

pub fn execute(args: Args) -> anyhow::Result<ExitCode> {
    args.check()?;
    let versions = per_side(&args.python_version, "--python-version")?;
    let trees = per_side(&args.source_tree, "--source-tree")?;
    let builds = args.sizes.sides()?;
    let load = |(side, path): (usize, &PathBuf)| -> anyhow::Result<Stats> {
        let naming = match (versions[side], trees[side]) {
            (Some(version), _) => Naming::Version(version.clone()),
            (_, Some(tree)) => Naming::Source(SourceTree::read(tree)?),
            _ => Naming::Detected,
        };
        let mut stats = import::load(path, &naming)?;
        if let Some(build) = &builds[side] {
            stats.apply_sizes(build).with_context(|| path.display().to_string())?;
        }
        Ok(stats)
    };
    let inputs = args.inputs.iter().enumerate().map(load).collect::<anyhow::Result<Vec<_>>>()?;
    let warnings = inputs.iter().flat_map(|stats| stats.warnings.clone()).collect();
    output::print_summary(&Report { notes: warnings, ..Report::default() });
    if let Some(path) = &args.json_output {
        write_atomically(path, 0o666, |out| inputs[0].write_json(out))
            .with_context(|| format!("cannot write {}", path.display()))?;
    }
    let subject =
        inputs.get(1).map_or(Subject::One(&inputs[0]), |head| Subject::Comparison(&inputs[0], head));
    let report = pystats::report(subject, Options { roll_up: args.roll_up });
    output::emit(&report, args.format(), args.output.as_deref())?;
    Ok(ExitCode::SUCCESS)
}

impl Args {
    fn format(&self) -> Format {
        let named = Some(Format::for_file(self.output.as_deref())).filter(|&format| format != Format::Table);
        self.format.or(named).unwrap_or(Format::Markdown)
    }

    fn check(&self) -> anyhow::Result<()> {
        ensure!(
            self.inputs.len() <= 2,
            "give one input, or two to compare; to add up dumps, give their folder"
        );
        ensure!(self.format().is_general(), "pystats has no counts by line; choose another --format");
        if self.inputs.len() == 2 {
            ensure!(self.json_output.is_none(), "--json-output takes one input; write each side on its own");
        } else {
            let SizesFrom { sizes_from, base_sizes_from, head_sizes_from } = &self.sizes;
            let most = sizes_from.len().max(self.python_version.len()).max(self.source_tree.len());
            ensure!(
                most < 2 && base_sizes_from.is_none() && head_sizes_from.is_none(),
                "an option is given per side, and there is one input; give a base and a head"
            );
        }
        ensure!(
            self.inputs != [Path::new(DUMP_FOLDER)] || Path::new(DUMP_FOLDER).exists(),
            "{DUMP_FOLDER} does not exist. CPython writes its dumps there only if it does: create it and run \
             a `--enable-pystats` build with `-X pystats`, or name an INPUT"
        );
        let real = |path: &PathBuf| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let outputs: Vec<_> = self.json_output.iter().chain(&self.output).filter_map(real).collect();
        outputs.iter().try_for_each(|output| crate::input::protect(&self.inputs, Some(output)))?;
        ensure!(
            outputs.len() < 2 || outputs[0] != outputs[1],
            "--json-output and --output name the same file"
        );
        Ok(())
    }
}

/// An option's value for the base and for the head.
fn per_side<'a, T>(values: &'a [T], option: &str) -> anyhow::Result<[Option<&'a T>; 2]> {
    if values.len() > 2 {
        bail!("give {option} once, or twice: for the base and then the head");
    }
    Ok([values.first(), values.last()])
}
