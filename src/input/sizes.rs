//! Sizes for counts that came without them.

use crate::import::pystats;
use crate::profile::{Profile, Recording};
use anyhow::{Result, ensure};

/// Gives imported pystats counts the sizes of a build, and minds that some input takes them.
#[derive(Default)]
pub struct Sizes {
    is_asked: bool,
    is_taken: bool,
}

impl Sizes {
    /// Gives `profile` the sizes of `build`, if there is one.
    pub fn apply(&mut self, build: Option<&Recording>, profile: &mut Profile) -> Result<()> {
        if let Some(build) = build {
            self.is_asked = true;
            self.is_taken |= pystats::apply_sizes(profile, build)?;
        }
        Ok(())
    }

    /// Refuses sizes that no input took.
    pub fn finish(self) -> Result<()> {
        ensure!(
            self.is_taken || !self.is_asked,
            "--sizes-from is for pystats counts, and no input has any; a recorded profile has its own sizes"
        );
        Ok(())
    }
}
