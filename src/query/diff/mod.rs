//! What changed between two profiles.

mod causes;
mod changes;
mod conditions;
mod gate;
mod limit;
mod matching;
mod pairing;
mod report;
mod unseen;

pub use causes::has_notable_change;
pub use conditions::Difference;
pub use gate::{Gate, gate};
pub use limit::Limit;
pub use pairing::Compared;
pub use report::diff;
