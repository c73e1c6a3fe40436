//! Kinds of VM operation, and the facts that a build fixes about them.

use super::Role;
use serde::{Deserialize, Serialize};
use std::sync::Arc;

/// The part of a VM that runs an op.
#[derive(
    Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, clap::ValueEnum,
)]
#[serde(rename_all = "lowercase")]
pub enum Tier {
    /// An interpreter's instruction, specialized forms included.
    Bytecode,
    /// A JIT's micro-operation.
    Uop,
    /// One of SBCL's virtual operations.
    Vop,
}

impl Tier {
    /// Its name in files and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Bytecode => "bytecode",
            Self::Uop => "uop",
            Self::Vop => "vop",
        }
    }
}

/// One kind of VM operation.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Op {
    /// Where it runs.
    pub tier: Tier,
    /// The VM's own name for it.
    pub name: Arc<str>,
}

impl Op {
    /// The op called `name` in `tier`.
    pub fn new(tier: Tier, name: &str) -> Self {
        Self { tier, name: name.into() }
    }
}

/// What a build fixes about an op. `None` is "not known", never 0.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct OpFacts {
    /// Bytes of machine code of one execution, where that is the same at every site.
    pub size: Option<u64>,
    /// Bytes of read-only data beside that code.
    pub data_size: Option<u64>,
    /// The head of its family: `LOAD_ATTR` for `LOAD_ATTR_SLOT`, and for `LOAD_ATTR` itself.
    pub family: Option<Arc<str>>,
    /// Its part in that family.
    pub role: Option<Role>,
    /// The op that reports roll it up into: `_NOP` for the stack-cache variant `_NOP_r11`.
    pub variant_of: Option<Arc<str>>,
}
