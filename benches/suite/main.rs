//! Measures opcost's speed and accuracy beside its peers': `cargo bench -- --help`.

mod accuracy;
mod commands;
mod measure;
mod options;
mod overhead;
mod startup;
#[allow(dead_code, reason = "the tests use the rest")]
#[path = "../../tests/it/support/mod.rs"]
mod support;
mod table;
mod workloads;

use clap::{Parser, ValueEnum};
use options::{Options, Section};

fn main() {
    let options = Options::parse();
    let sections = if options.sections.is_empty() { Section::value_variants() } else { &options.sections };
    for section in sections {
        match section {
            Section::Overhead => overhead::pyperformance(&options),
            Section::Cachegrind => overhead::cachegrind(&options),
            Section::Peers => overhead::peers(&options),
            Section::Startup => startup::added(&options),
            Section::Prediction => accuracy::prediction(&options),
            Section::Instructions => accuracy::instructions(&options),
            Section::Sampling => accuracy::sampling(&options),
            Section::Lisp => overhead::lisp(&options),
            Section::Commands => commands::all(&options),
            Section::Regions => commands::regions(&options),
        }
    }
}
