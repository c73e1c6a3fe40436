//! Cost models, classes, views, comparing and the gate: pure functions that know no VM and no format.

mod amount;
mod benchmarks;
mod classes;
pub mod compare;
mod cost;
mod diff;
mod field;
mod group;
mod groups;
mod lookup;
mod measure;
mod notes;
mod options;
mod pattern;
mod priced;
mod rank;
mod refusal;
mod regions;
mod report;
mod request;
mod selection;
mod time;
mod view;
mod words;

pub use amount::Amount;
pub use benchmarks::SideBySide;
pub use classes::{Class, ClassSet, Classes};
pub use cost::{Basis, CostModel, UnitCost};
pub use diff::{Compared, Difference, Gate, Limit, diff, gate};
pub use lookup::{classify_names, list_classes, list_matches};
pub use options::{Clock, Grouping, Options, Scope, SortKey, View};
pub use pattern::Pattern;
pub use refusal::Refusal;
pub use report::{TierTotal, report, summary, tier_totals};
pub use request::breakdowns;
pub use time::measured_costs;
