//! What a profile says of its own limits. Each sentence, with its remedy, is made here alone.

use serde::{Deserialize, Serialize};

/// A reason that a run's counts are incomplete. A profile with one cannot pass a gate.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[allow(missing_docs, reason = "each sentence says what its variant and its fields are")]
pub enum Gap {
    #[error(
        "{program} ran uncounted, because it could not load opcost's agent; use a dynamically linked build, and start \
         it as the same user"
    )]
    Escaped { program: String },
    #[error("another `opcost` inside this run counted its own command; merge its profile with this one")]
    Nested,
    #[error("a process waited {seconds} s for opcost and went on uncounted; run it again")]
    GaveUp { seconds: u64 },
    #[error("a process ran uncounted, for want of shared memory ({cause}); raise the limits on files")]
    NoSharedMemory { cause: String },
    #[error("a process outlived the command, and was counted only so far; have the command wait for it")]
    Outlived,
    #[error("{reason}")]
    RefusedBuild { reason: String },
    #[error("a threshold was not in force: {reason}")]
    ThresholdNotInForce { reason: String },
    #[error("{runtime} ran {tier}s, but has no JIT stencils to count them in; {remedy}")]
    UncountedTier { runtime: String, tier: String, remedy: String },
    #[error("the counters of some traces of {runtime} do not balance; run it with the JIT off")]
    UnbalancedTraces { runtime: String },
    #[error("{vm}'s description of some code was damaged, so that code was left out; clear opcost's cache")]
    DamagedDescription { vm: String },
    #[error("a process of {runtime} {what}")]
    Fault { runtime: String, what: String },
    #[error(
        "a process stopped counting machine instructions ({reason}); record it with `opcost run --light`"
    )]
    InstructionsStopped { reason: String },
    #[error(
        "a thread was still running when the region `{region}` ended, and could not be paused, so that region's \
         counts are inexact; join the thread inside the region, or let opcost use ptrace"
    )]
    BlurredRegion { region: String },
    #[error("code that was compiled without opcost ran uncounted ({files}); compile it under opcost")]
    PrecompiledFiles { files: String },
    #[error(
        "a running thread could not be paused, so the snapshot's counts are inexact; let opcost use ptrace"
    )]
    BlurredSnapshot,
    /// In the words of the runtime, of schema 1 or of a later release.
    #[error("{message}")]
    Other { message: String },
}

/// A limit of a recording that leaves it sound.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error)]
#[serde(tag = "kind", rename_all = "kebab-case")]
#[allow(missing_docs, reason = "each sentence says what its variant and its fields are")]
pub enum Note {
    #[error(
        "Only code compiled under opcost is counted. {vm}'s own functions and contribs are precompiled, and \
         were not."
    )]
    PrecompiledRuntime { vm: String },
    #[error("This is a snapshot: a window of {:.1} s of a longer run.", *milliseconds as f64 / 1e3)]
    Snapshot { milliseconds: u64 },
    /// In the words of an importer, of schema 1 or of a later release.
    #[error("{message}")]
    Other { message: String },
}

impl From<String> for Gap {
    fn from(message: String) -> Self {
        Self::Other { message }
    }
}

impl From<String> for Note {
    fn from(message: String) -> Self {
        Self::Other { message }
    }
}

/// A gap or a note as JSON has it: its `kind`, its fields and its `message`.
pub struct Worded<'a, T>(pub &'a T);

impl<T: Serialize + ToString> Serialize for Worded<'_, T> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let mut object = serde_json::json!(self.0);
        object["message"] = self.0.to_string().into();
        object.serialize(serializer)
    }
}

/// Stores a set of gaps or notes. One of an unknown kind, or a bare sentence, is read as its words.
pub(super) mod worded {
    use serde::{Deserialize, Deserializer, Serialize, Serializer};
    use std::collections::BTreeSet;

    #[derive(Deserialize)]
    #[serde(untagged, expecting = "expected a sentence, or an object with a `message`")]
    enum Stored<T> {
        Known(T),
        Unknown { message: String },
        Sentence(String),
    }

    pub fn serialize<T: Serialize + ToString, S: Serializer>(
        all: &BTreeSet<T>,
        to: S,
    ) -> Result<S::Ok, S::Error> {
        to.collect_seq(all.iter().map(super::Worded))
    }

    pub fn deserialize<'de, T, D>(from: D) -> Result<BTreeSet<T>, D::Error>
    where
        T: Deserialize<'de> + From<String> + Ord,
        D: Deserializer<'de>,
    {
        let read = |stored| match stored {
            Stored::Known(known) => known,
            Stored::Unknown { message } | Stored::Sentence(message) => T::from(message),
        };
        Ok(Vec::deserialize(from)?.into_iter().map(read).collect())
    }
}
