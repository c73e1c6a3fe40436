//! The names that dumps leave out: of numbered opcodes, families, failure kinds and kinds of call.
//!
//! The files in `tables/` are lists of words, numbered from 0; `N=WORD` goes on from N. Among opcodes,
//! `LOAD_ATTR/_SLOT` is `LOAD_ATTR_SLOT` in the family `LOAD_ATTR`, `HEAD/NAME` is a member with a name
//! of its own, and a trailing `*` marks an opcode that numbered dumps flag as specializable. From 3.13
//! on, dumps name their opcodes, and the numbers mean nothing.

use super::release::Release;
use std::collections::{BTreeMap, BTreeSet};

const CALL_KINDS: &str =
    "TOTAL VECTOR GENERATOR LEGACY FUNCTION_VECTORCALL BUILD_CLASS SLOT FUNCTION_EX API METHOD";

/// The prefix that a family's failure kinds have, where it is not the family's name.
const FAILURE_PREFIXES: [(&str, &[&str]); 5] = [
    ("SUPER", &["LOAD_SUPER_ATTR"]),
    ("ATTR", &["LOAD_ATTR", "STORE_ATTR"]),
    ("ITER", &["FOR_ITER", "SEND", "GET_ITER"]),
    ("SUBSCR", &["BINARY_SUBSCR", "STORE_SUBSCR"]),
    ("CALL", &["PRECALL", "CALL_KW", "CALL_FUNCTION_EX"]),
];

/// The C macros that have each value, in source order, without their common prefix.
pub(super) type Defines = BTreeMap<u32, Vec<String>>;

/// The names of one build.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct BuildNames {
    pub(super) by_number: BTreeMap<u32, String>,
    /// Every opcode, with the head of its family if it is a form of another.
    pub(super) heads: BTreeMap<String, Option<String>>,
    pub(super) flagged: BTreeSet<u32>,
    pub(super) failures: Defines,
    pub(super) call_kinds: Defines,
    pub(super) last_common_failure: u32,
}

impl BuildNames {
    pub(super) fn of(release: &Release) -> Self {
        let mut names = Self {
            failures: defines(numbered(release.failures)),
            call_kinds: defines(numbered(CALL_KINDS)),
            last_common_failure: release.last_common_failure,
            ..Self::default()
        };
        for (number, word) in numbered(release.opcodes) {
            if word.ends_with('*') {
                names.flagged.insert(number);
            }
            let (head, name) = match word.split_once('/') {
                Some((head, suffix)) if suffix.starts_with('_') => (Some(head), format!("{head}{suffix}")),
                Some((head, name)) => (Some(head), name.into()),
                None => (None, word.trim_end_matches('*').into()),
            };
            names.heads.insert(name.clone(), head.map(Into::into));
            names.by_number.insert(number, name);
        }
        names
    }

    /// Learns of a specialized opcode whose family is known only from its name.
    pub(super) fn add_specialized(&mut self, name: &str) {
        if self.head(name).is_none() {
            let mut prefixes = name.rmatch_indices('_').map(|(end, _)| &name[..end]);
            let head = prefixes.find(|prefix| self.heads.get(*prefix) == Some(&None)).unwrap_or(name);
            self.heads.insert(name.into(), Some(head.into()));
        }
    }

    /// Whether any opcode's part in specialization is known.
    pub fn knows_families(&self) -> bool {
        self.heads.values().any(Option::is_some)
    }

    /// The head of the family that `opcode` is a form of.
    pub fn head(&self, opcode: &str) -> Option<&str> {
        self.heads.get(opcode)?.as_deref()
    }

    /// Whether `opcode` is the form in which 3.11 waits to specialize.
    pub fn is_adaptive(&self, opcode: &str) -> bool {
        self.head(opcode).is_some() && opcode.ends_with("_ADAPTIVE")
    }

    /// Whether `opcode` is a specialized form of another.
    pub fn is_specialized(&self, opcode: &str) -> bool {
        self.head(opcode).is_some() && !self.is_adaptive(opcode)
    }

    /// Why `family` failed to specialize: `out of range`, or `kind 41` if it has no name.
    pub fn failure(&self, family: &str, kind: u32) -> String {
        let defined = self.failures.get(&kind).map_or(&[][..], Vec::as_slice);
        let with_prefix =
            |prefix: &str| defined.iter().find_map(|name| name.strip_prefix(prefix)?.strip_prefix('_'));
        let name = if kind <= self.last_common_failure {
            defined.first().map(String::as_str)
        } else {
            let shared = FAILURE_PREFIXES.iter().find(|(_, families)| families.contains(&family));
            with_prefix(family).or_else(|| with_prefix(shared?.0))
        };
        label(name, kind)
    }

    /// What called the interpreter: `generator`.
    pub fn call_kind(&self, kind: u32) -> String {
        label(self.call_kinds.get(&kind).and_then(|names| names.first()).map(String::as_str), kind)
    }
}

fn label(name: Option<&str>, kind: u32) -> String {
    name.map_or_else(|| format!("kind {kind}"), |name| name.replace('_', " ").to_lowercase())
}

fn numbered(words: &str) -> impl Iterator<Item = (u32, &str)> {
    words.split_ascii_whitespace().scan(0, |next, word| {
        let explicit = word.split_once('=').and_then(|(number, word)| Some((number.parse().ok()?, word)));
        let (number, word) = explicit.unwrap_or((*next, word));
        *next = number + 1;
        Some((number, word))
    })
}

pub(super) fn defines<'a>(macros: impl Iterator<Item = (u32, &'a str)>) -> Defines {
    let mut defines = Defines::new();
    macros.for_each(|(number, name)| defines.entry(number).or_default().push(name.into()));
    defines
}
