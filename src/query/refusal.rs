//! Saying no.

/// Why a question cannot be answered from these profiles, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

pub type Result<T> = std::result::Result<T, Refusal>;

pub fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Refusal(reason.into()))
}
