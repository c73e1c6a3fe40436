//! The errors of `stress` and `sweep`.

use super::trial_end::TrialEnd;

/// Why there is no result.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// A run could not be made.
    #[error(transparent)]
    Record(#[from] crate::record::Error),
    /// The command's streams could not be set up or read.
    #[error("cannot keep the command's output; set TMPDIR to a writable folder with free space")]
    Streams(#[from] std::io::Error),
    /// There was nothing to set thresholds in.
    #[error("the command ended with {ending} and ran no CPython that opcost supports: {remedy}")]
    NoCpython {
        /// How it ended.
        ending: TrialEnd,
        /// What to do.
        remedy: String,
    },
    /// A sweep cannot be made.
    #[error("{0}")]
    Sweep(String),
}
