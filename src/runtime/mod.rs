//! All that is known about each VM: how to count it, and how to read what was counted.

pub mod cpython;
mod folder;
mod sbcl;
mod settings;
mod snapshot;
mod vm;

pub(crate) use folder::PrivateFolder;
pub use settings::{FiredSite, Settings, SiteName};
pub(crate) use snapshot::{Log, Snapshot};
pub(crate) use vm::{Attachment, Harvest, Newcomer, Reader, Refusal, Vm, counts_as_text, variable};

use crate::shared::messages::vm as number;
use std::collections::BTreeMap;

/// Every VM, by the number that its half of the agent gives.
pub(crate) fn vms(settings: &Settings) -> BTreeMap<u8, Box<dyn Vm>> {
    let cpython: Box<dyn Vm> = Box::new(cpython::CPython::new(settings));
    BTreeMap::from([(number::CPYTHON, cpython), (number::SBCL, Box::new(sbcl::Sbcl::new(settings)))])
}
