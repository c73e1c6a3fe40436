//! What an input holds, before anything is named.

use super::names::Defines;
use indexmap::IndexMap;
use serde_json::{Map, Value};

/// The keys and values of one input.
#[derive(Debug, Default)]
pub(super) struct Raw {
    pub counters: IndexMap<String, i128>,
    pub files: Option<i128>,
    pub embedded: Embedded,
    pub notes: Vec<String>,
    pub warnings: Vec<String>,
}

/// What a summary holds beside its counters.
#[derive(Clone, Debug, Default)]
pub(super) struct Embedded {
    pub version: Option<String>,
    pub specialized: Vec<String>,
    pub call_kinds: Option<Defines>,
    pub failures: Option<Defines>,
    /// Other tools' additions, such as the commit in `metadata`.
    pub extras: Map<String, Value>,
}
