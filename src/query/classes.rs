//! Classes of ops: ordered patterns, and the first match wins.

use super::pattern::Pattern;
use serde::{Deserialize, Deserializer};
use std::collections::BTreeMap;

/// A name for the ops that match any of some patterns.
#[derive(Clone, Debug, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Class {
    /// Its name. Classes of one name are one class.
    pub name: String,
    /// What its ops' names match.
    pub patterns: Vec<Pattern>,
    /// The name of the only tier that it applies to.
    #[serde(default, deserialize_with = "in_any_case")]
    pub tier: Option<String>,
}

fn in_any_case<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<String>, D::Error> {
    Ok(Some(String::deserialize(deserializer)?.trim().to_lowercase()))
}

/// The contents of a class file.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ClassSet {
    /// Whether the built-in classes take the ops that these leave.
    #[serde(default)]
    pub builtin: bool,
    /// The classes, in the order that they are tried.
    #[serde(default, rename = "class")]
    pub classes: Vec<Class>,
}

/// The classes in force for every VM.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Classes {
    /// Each VM's own, by [`Runtime::vm`](crate::profile::Runtime::vm).
    pub builtin: BTreeMap<String, ClassSet>,
    /// The user's, which replace them.
    pub user: Option<ClassSet>,
}

impl Classes {
    /// The classes for `vm`, in the order that they are tried.
    pub fn for_vm(&self, vm: &str) -> impl Iterator<Item = &Class> {
        let builtin = self.builtin.get(vm).filter(|_| self.user.as_ref().is_none_or(|user| user.builtin));
        self.user.iter().chain(builtin).flat_map(|set| &set.classes)
    }

    /// The class of the op that goes by `names`, and the pattern that puts it there.
    pub fn classify(&self, vm: &str, tier: Option<&str>, names: &[&str]) -> Option<(&Class, &Pattern)> {
        self.for_vm(vm).filter(|class| class.tier.as_ref().zip(tier).is_none_or(|(a, b)| a == b)).find_map(
            |class| {
                let pattern = class.patterns.iter().find(|pattern| pattern.matches_any(names));
                Some((class, pattern?))
            },
        )
    }
}
