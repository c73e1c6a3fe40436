//! All that is known about each VM: how to count it, and how to read what was counted.

pub(crate) mod accounts;
pub mod cpython;
mod difference;
mod folder;
mod meanings;
mod reading;
mod sbcl;
mod settings;
mod vm;

pub(crate) use difference::{BlockChange, Page, PageCopies, ZEROS};
pub(crate) use folder::PrivateFolder;
pub(crate) use meanings::{Described, Meanings};
pub(crate) use reading::{Gain, Gains, Reading, Time};
pub use settings::{FiredSite, Settings, SiteName};
pub(crate) use vm::{Attachment, Harvest, Index, Newcomer, Reader, Rejection, Vm, counts_as_text, variable};

use crate::shared::messages::vm as number;
use std::collections::BTreeMap;

/// Every VM, by the number that its half of the agent gives.
pub(crate) fn vms(settings: &Settings) -> BTreeMap<u8, Box<dyn Vm>> {
    let cpython: Box<dyn Vm> = Box::new(cpython::CPython::new(settings));
    BTreeMap::from([(number::CPYTHON, cpython), (number::SBCL, Box::new(sbcl::Sbcl::new(settings)))])
}
