//! Kinds of VM operation, and the facts that a build fixes about them.

use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::sync::Arc;

/// The part of a VM that runs an op.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Tier {
    /// What one of its ops is called, in lower case.
    pub name: Cow<'static, str>,
    /// How it runs them.
    pub kind: TierKind,
}

/// How a tier runs its ops.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum TierKind {
    /// One at a time, each by its handler.
    Interpreter,
    /// In code that is compiled once it is hot.
    Jit,
    /// In code that is compiled before it runs.
    Compiler,
}

impl Tier {
    /// An interpreter's instructions, specialized forms included.
    pub const BYTECODE: Self = Self::new("bytecode", TierKind::Interpreter);
    /// A JIT's micro-operations.
    pub const UOP: Self = Self::new("uop", TierKind::Jit);
    /// A compiler's virtual operations.
    pub const VOP: Self = Self::new("vop", TierKind::Compiler);

    /// Those that a file need not list.
    pub const USUAL: [Self; 3] = [Self::BYTECODE, Self::UOP, Self::VOP];

    /// A tier of any VM's own.
    pub const fn new(name: &'static str, kind: TierKind) -> Self {
        Self { name: Cow::Borrowed(name), kind }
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

/// An op's part in specialization.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Role {
    /// The head of a family, which the specializer tries to replace.
    Generic,
    /// A form that the specializer puts in place of its family's head.
    Specialized,
}

/// What a build fixes about an op. `None` is "not known", never 0.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct OpFacts {
    /// Bytes of machine code of one execution, where that is the same at every site.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub size: Option<u64>,
    /// Bytes of read-only data beside that code.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub data_size: Option<u64>,
    /// The head of its family: `LOAD_ATTR` for `LOAD_ATTR_SLOT`, and for `LOAD_ATTR` itself.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub family: Option<Arc<str>>,
    /// Its part in that family.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub role: Option<Role>,
    /// The op that reports roll it up into: `_NOP` for the stack-cache variant `_NOP_r11`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub variant_of: Option<Arc<str>>,
}
