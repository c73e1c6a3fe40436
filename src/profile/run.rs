//! How a command was run, and how it ended.

use super::remarks::{Gap, worded};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// One run of a command, or several that agree in all but their times.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(default)]
pub struct Run {
    /// The program and its arguments.
    pub command: Vec<String>,
    /// The project's folder. Relative source paths in the profile start here.
    pub root: Option<String>,
    /// How the command ended.
    pub exit: Option<Exit>,
    /// What the runtime's own randomness started from.
    #[serde(rename = "hash_seed")]
    pub seed: Option<Seed>,
    /// The thresholds that differed from the stock ones, by name.
    pub thresholds: BTreeMap<String, u32>,
    /// Whether the JIT was asked for.
    pub jit: bool,
    /// Work done only because a cache was cold.
    pub cold_start: Option<ColdStart>,
    /// Whether the command ran once before, unrecorded, to fill its caches.
    pub warmed_up: bool,
    /// Whether it was asked to count ops and sample time, and not to count machine instructions.
    pub light: bool,
    /// The processor's features, by which libraries choose their code.
    pub processor_features: Option<BTreeSet<String>>,
    /// Whether the program's addresses were the same as in any other run.
    pub fixed_addresses: Option<bool>,
    /// Why the counts are incomplete.
    #[serde(with = "worded")]
    pub gaps: BTreeSet<Gap>,
    // Merging sorts runs to find those that differ only from here on, so these fields stay last.
    /// How many runs this stands for.
    pub repeats: u64,
    /// User CPU time of the whole process tree, over all repeats.
    pub user_ns: Option<u64>,
    /// System CPU time, likewise.
    pub system_ns: Option<u64>,
    /// The part of both that no counted process used, likewise.
    pub uncounted_ns: Option<u64>,
}

/// What a runtime's own randomness started from.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Seed {
    /// Something else in each run.
    Random,
    /// This, in every run.
    #[serde(untagged)]
    Fixed(String),
}

/// How a command ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Exit {
    /// It exited with this status.
    Status(u8),
    /// This signal ended it.
    Signal(u8),
}

/// Modules that were loaded from source, for want of a cached compiled form.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ColdStart {
    /// Compiled by the runtime, which adds a few hundred counted ops for each.
    pub compiled: u64,
    /// Rewritten by counted code first, which can outweigh the program.
    pub rewritten: u64,
}
