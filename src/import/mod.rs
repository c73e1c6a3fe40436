//! Other tools' files into a [`Profile`](crate::legacy::Profile).

pub mod dyncount;
pub mod pystats;
