//! How a command was run, and how it ended.

use super::{ColdStart, Exit};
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
    /// The value of `PYTHONHASHSEED`.
    pub hash_seed: Option<String>,
    /// The thresholds that differed from the stock ones, by name.
    pub thresholds: BTreeMap<String, u32>,
    /// Whether the JIT was asked for.
    pub jit: bool,
    /// Work done only because a cache was cold.
    pub cold_start: Option<ColdStart>,
    /// Whether the command ran once before, unrecorded, to fill its caches.
    pub warmed_up: bool,
    /// Why the counts are incomplete: one sentence, with the remedy, for each cause.
    pub gaps: BTreeSet<String>,
    // Merging sorts runs to find those that differ only from here on, so these fields stay last.
    /// How many runs this stands for.
    pub repeats: u64,
    /// User CPU time of the whole process tree, over all repeats.
    pub user_ns: Option<u64>,
    /// System CPU time, likewise.
    pub system_ns: Option<u64>,
}
