//! What a run asks of the VMs in it.

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

/// How to count, and how hard to push the specializer and the JIT.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Settings {
    /// Turn the JIT on or off. With `None` it is on if a JIT threshold is set, and else as it would be.
    pub jit: Option<bool>,
    /// Record ops and sampled time alone, and no machine instructions.
    pub light: bool,
    /// Count by instruction, pair and trace, and time each uop and VOP.
    pub detail: bool,
    /// Give every threshold that a build has its aggressive value, unless `thresholds` sets it.
    pub aggressive: bool,
    /// Values for thresholds, by name.
    pub thresholds: BTreeMap<String, u32>,
    /// Let the specializer and the JIT fire at these sites alone. An empty list turns both off.
    pub only_sites: Option<Vec<SiteName>>,
    /// Report the sites at which they fire.
    pub log_sites: bool,
}

impl Settings {
    /// Why they make no sense where only `vm` runs, which has no specializer or JIT, if they do not.
    pub(crate) fn refusal_by(&self, vm: &str) -> Option<String> {
        let options = [
            (self.aggressive, "--aggressive"),
            (!self.thresholds.is_empty(), "--set"),
            (self.only_sites.as_ref().is_some_and(|sites| !sites.is_empty()), "--only-site"),
            (self.jit == Some(true), "--jit"),
        ];
        let (_, option) = options.iter().find(|(is_given, _)| *is_given)?;
        Some(format!("{option} is for a specializer or a JIT, and {vm} has neither; leave it out"))
    }
}

/// Names an instruction across runs. As text it is `FILE:FUNCTION:FIRST_LINE:OFFSET`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SiteName {
    /// The file, as the runtime names it.
    pub file: String,
    /// The function's qualified name.
    pub function: String,
    /// The line that the function starts on.
    pub first_line: u32,
    /// The instruction's byte offset.
    pub offset: u32,
}

/// An instruction that the specializer tried to replace, or at which the JIT started a trace.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct FiredSite {
    /// The instruction.
    pub name: SiteName,
    /// Its source line.
    pub line: Option<u32>,
    /// Its op, unspecialized.
    pub op: String,
    /// Whether it was the JIT that fired.
    pub starts_trace: bool,
}

impl fmt::Display for SiteName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:{}:{}:{}", self.file, self.function, self.first_line, self.offset)
    }
}

impl FromStr for SiteName {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let mut parts = text.rsplitn(4, ':');
        let mut parse = || {
            let (offset, first_line) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
            Some(Self { offset, first_line, function: parts.next()?.into(), file: parts.next()?.into() })
        };
        parse().ok_or("write a site as FILE:FUNCTION:FIRST_LINE:OFFSET, as `opcost stress` prints it")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_site_is_read_back(file in "[a-z: /]*", function in "[A-Za-z.<>]+", first_line: u32, offset: u32) {
            let site = SiteName { file, function, first_line, offset };
            prop_assert_eq!(site.to_string().parse(), Ok(site));
        }
    }
}
