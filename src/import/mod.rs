//! Other tools' files into a [`Profile`](crate::profile::Profile).

pub mod dyncount;
pub mod pystats;

#[path = "../input/mod.rs"]
pub mod input;
