//! SBCL.

use super::{Attachment, Newcomer, Refusal, Settings, Vm};

pub(crate) struct Sbcl;

impl Sbcl {
    pub fn new(_settings: &Settings) -> Self {
        Self
    }
}

impl Vm for Sbcl {
    fn is_named(&self, file_name: &str) -> bool {
        file_name == "sbcl"
    }

    fn plan(&mut self, _greeting: &[u8], _process: &Newcomer<'_>) -> Result<Attachment, Refusal> {
        Err(Refusal::Build("SBCL cannot be counted yet".into()))
    }
}
