//! The shape of schema 1. Files of this shape must open in every later release.

use crate::legacy::{Role, Run, Runtime, Tier};
use serde::de::{IgnoredAny, SeqAccess, Visitor};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

pub const FORMAT: &str = "opcost-profile";
pub const SCHEMA: u64 = 1;

/// What every schema has.
#[derive(Deserialize)]
pub struct Header {
    pub format: String,
    pub schema: u64,
}

#[derive(Serialize, Deserialize)]
pub struct File {
    pub format: String,
    pub schema: u64,
    pub runs: Vec<Run>,
    pub recordings: Vec<Recording>,
}

#[derive(Serialize, Deserialize)]
pub struct Recording {
    pub runtime: Runtime,
    pub processes: Option<u64>,
    #[serde(default)]
    pub notes: BTreeSet<String>,
    /// Rows name an op by its index here.
    pub ops: Vec<Op>,
    pub counts: Counts,
    #[serde(default)]
    pub regions: BTreeMap<String, Counts>,
    pub compile_time: Option<Counts>,
}

#[derive(Serialize, Deserialize)]
pub struct Op {
    pub tier: Tier,
    pub name: Arc<str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_size: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<Arc<str>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant_of: Option<Arc<str>>,
    /// It ran, but is not among the ops that the build is known to have.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub unlisted: bool,
}

#[derive(Serialize, Deserialize)]
pub struct Counts {
    /// `[op, count, misses, samples, ns, bytes, own_cost, routine_bytes]`
    pub ops: Vec<Numbers<8>>,
    /// `[first op, second op, count]`
    pub pairs: Option<Vec<[u64; 3]>>,
    pub traces_compiled: Option<u64>,
    pub jit_code_bytes: Option<u64>,
    /// `[samples, ns]`
    pub jit_time: Option<[u64; 2]>,
    pub outside_time: Option<[u64; 2]>,
    pub gc_ns: Option<u64>,
    pub detail: Option<Detail>,
}

#[derive(Serialize, Deserialize)]
pub struct Detail {
    /// Steps name a function by its index here.
    pub functions: Vec<Function>,
    #[serde(default)]
    pub traces: Vec<Trace>,
    #[serde(default)]
    pub sources: BTreeMap<String, String>,
}

#[derive(Serialize, Deserialize)]
pub struct Function {
    pub file: String,
    pub name: String,
    pub first_line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub package: Option<String>,
    /// `[offset, line, op, count, misses, samples, ns, bytes, own_cost, routine_bytes]`
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sites: Option<Vec<Numbers<10>>>,
}

#[derive(Serialize, Deserialize)]
pub struct Trace {
    pub compiled: u64,
    /// `[op, count, exits, function, offset, line, samples, ns]`
    pub steps: Vec<Numbers<8>>,
}

/// An array of numbers and nulls, written without its last nulls. Later releases may add to its end.
pub struct Numbers<const N: usize>(pub [Option<u64>; N]);

impl<const N: usize> Serialize for Numbers<N> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        self.0[..self.0.iter().rposition(Option::is_some).map_or(0, |last| last + 1)].serialize(serializer)
    }
}

impl<'de, const N: usize> Deserialize<'de> for Numbers<N> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        deserializer.deserialize_seq(Self([None; N]))
    }
}

impl<'de, const N: usize> Visitor<'de> for Numbers<N> {
    type Value = Self;

    fn expecting(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str("an array of whole numbers")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<Self, A::Error> {
        for slot in &mut self.0 {
            let Some(item) = items.next_element()? else { return Ok(self) };
            *slot = item;
        }
        while items.next_element::<IgnoredAny>()?.is_some() {}
        Ok(self)
    }
}
