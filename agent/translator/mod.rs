//! Counts the machine instructions of a process, by running copies of them with a little counting in between.
//!
//! It knows no VM. A runtime marks where ops and activities begin, and names the accounts that they go to.

mod actions;
mod areas;
mod arrival;
mod banking;
mod branches;
mod cache;
mod calls;
mod engine;
mod entrances;
mod fragment;
mod functions;
mod marks;
mod onward;
mod serve;
mod signals;
mod start;
mod state;
mod system_calls;
mod targets;
mod tasks;
mod translate;
mod unit;
mod usual_path;

pub use areas::sealed_generated_code;
pub use banking::Accounts;
pub use marks::{Marks, Opening, Owner, Shortcut};
pub use onward::is_running;
pub use start::{Setup, begin, expect_thread, hindrance, is_prepared, mark, note_opening, prepare};
pub use usual_path::usual_length;
