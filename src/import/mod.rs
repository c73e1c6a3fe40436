//! Other tools' files into a [`Profile`](crate::profile::Profile).

pub mod dyncount;
pub mod pystats;
