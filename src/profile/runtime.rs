//! The identity of one build of one VM.

use serde::{Deserialize, Serialize};
use std::fmt;
use std::path::{Path, PathBuf};

/// One build of one VM. Two builds' counts are never blended.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Runtime {
    /// `CPython`, `SBCL`, or another VM's name.
    pub vm: String,
    /// As the VM states it: `3.14.8`.
    pub version: String,
    /// What sets the build apart from the usual one of that version: `free-threaded`.
    pub variant: Option<String>,
    /// A digest of the binary. Imported counts have none.
    pub build: Option<String>,
    /// Where the binary was. Not part of the identity: a build is the same wherever it lies.
    pub path: Option<String>,
    /// The state of its JIT. Not part of the identity.
    pub jit: Option<Jit>,
}

/// Whether a build's JIT took part. Merging keeps the greatest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Jit {
    /// The build has none.
    Absent,
    /// The build has one, and it was off.
    Off,
    /// It was on in at least one process.
    On,
}

impl Runtime {
    /// The folder of its own library: `lib`, beside the folder of its binary.
    pub fn library(&self) -> Option<PathBuf> {
        Some(Path::new(self.path.as_ref()?).parent()?.parent()?.join("lib"))
    }

    /// What tells one build from another.
    pub fn identity(&self) -> (&str, &str, Option<&str>, Option<&str>) {
        (&self.vm, &self.version, self.variant.as_deref(), self.build.as_deref())
    }
}

impl fmt::Display for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.vm, self.version)?;
        self.variant.iter().try_for_each(|variant| write!(f, " {variant}"))
    }
}
