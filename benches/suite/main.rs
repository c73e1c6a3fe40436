//! Times every command and view beside its peers: `cargo bench -- --help`.

mod commands;
mod measure;
mod overhead;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support/mod.rs"]
mod support;

use clap::{Parser, ValueEnum};
use opcost::render::{self, Format, Report};

/// Each comparison runs its contenders in turn, round after round, and keeps each one's least time.
#[derive(Parser)]
pub struct Options {
    /// What to measure [default: everything]
    sections: Vec<Section>,
    /// How many rounds
    #[arg(long, default_value_t = 3)]
    rounds: usize,
    /// The CPython versions to measure
    #[arg(long, value_delimiter = ',', default_values = support::PYTHONS)]
    versions: Vec<String>,
    /// Two builds of one source, without and with --enable-pystats, to compare opcost with
    #[arg(long, num_args = 2, value_names = ["PLAIN", "PYSTATS"])]
    pystats: Vec<String>,
    /// Cargo passes it
    #[arg(long, hide = true)]
    bench: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Section {
    /// The slowdown of pyperformance, with the JIT off and on, and with --detail
    Overhead,
    /// Time and memory added to a process
    Startup,
    /// The slowdown beside other Python profilers, and a pystats build if one is given
    Peers,
    /// The slowdown of SBCL, beside sb-cover and sb-sprof
    Lisp,
    /// Every command and view, on small and large inputs
    Commands,
}

fn main() -> std::io::Result<()> {
    let options = Options::parse();
    let sections = if options.sections.is_empty() { Section::value_variants() } else { &options.sections };
    for section in sections {
        let tables = match section {
            Section::Overhead => overhead::pyperformance(&options),
            Section::Startup => commands::startup(&options),
            Section::Peers => overhead::peers(&options),
            Section::Lisp => overhead::lisp(&options),
            Section::Commands => commands::all(&options),
        };
        render::write(
            &Report { tables, ..Report::default() },
            Format::Markdown,
            None,
            &mut std::io::stdout(),
        )?;
        println!();
    }
    Ok(())
}
