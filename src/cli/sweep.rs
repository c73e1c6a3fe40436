//! `opcost sweep`.

use std::process::ExitCode;

#[derive(clap::Args)]
pub struct Args {}

pub fn execute(_args: Args) -> anyhow::Result<ExitCode> {
    anyhow::bail!("`opcost sweep` is not built yet")
}
