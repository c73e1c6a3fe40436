//! The plan that the process follows.

use crate::lock::Fixed;
use crate::shared::cpython::Plan;

/// The addresses and offsets in it are the host's word, which the rest of this folder relies on.
pub static PLAN: Fixed<Plan> = Fixed::new();
