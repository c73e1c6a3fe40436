//! Cost models, classes, ranking and comparing: pure functions that know no VM.

mod amount;
mod benchmarks;
mod breakdown;
mod classes;
mod cost;
mod diff;
mod field;
mod lookup;
mod measure;
mod notes;
mod options;
mod pattern;
mod plan;
#[cfg(test)]
mod properties;
mod rank;
mod report;
mod selection;
mod side;
mod time;
mod view;

pub use amount::Amount;
pub use benchmarks::SideBySide;
pub use classes::{Class, ClassSet, Classes};
pub use cost::{Basis, CostModel, UnitCost};
pub use diff::{Compared, Difference, Gate, Limit, diff, gate};
pub use lookup::{classify_names, list_classes, list_matches};
pub use options::{Clock, Grouping, Options, Scope, SortKey};
pub use pattern::Pattern;
pub use report::{TierTotal, report, summary, tier_totals};
pub use time::measured_costs;
pub use view::View;

/// Why a question cannot be answered from these profiles, and what to do about it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct Refusal(String);

type Result<T> = std::result::Result<T, Refusal>;

fn refuse<T>(reason: impl Into<String>) -> Result<T> {
    Err(Refusal(reason.into()))
}
