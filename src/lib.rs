//! Exact counts and costs of every VM operation of a program.

// The first release had it under this name.
pub use query as analysis;

pub mod cli;

pub mod import;

pub mod input;

#[cfg(recording)]
mod native;

pub mod profile;

pub mod pystats;

pub mod query;

pub mod render;

pub mod report;

#[cfg(recording)]
pub mod record;

#[cfg(recording)]
pub mod runtime;

#[cfg(recording)]
pub mod stress;

#[cfg(recording)]
#[path = "../agent/shared/mod.rs"]
mod shared;

#[cfg(recording)]
mod x86_64;

// The module that is shared with the agent has no `std`.
#[cfg(recording)]
extern crate alloc;

/// The runtimes of the integration tests, for unit tests of what is not public.
#[cfg(all(test, recording))]
#[allow(dead_code)]
#[path = "../tests/it/support/runtimes.rs"]
mod runtimes;

#[cfg(all(test, recording))]
fn repository(path: &str) -> std::path::PathBuf {
    std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

/// The configuration of every property test: the same cases each time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
