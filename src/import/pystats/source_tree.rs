//! Names from the source of a development build.

use super::file::{read_file, without_bom};
use super::names::{BuildNames, defines};
use anyhow::{Context, ensure};
use std::path::Path;

/// What is read, each with the places that it has had, newest first.
const FILES: [&[&str]; 5] = [
    &["Include/patchlevel.h"],
    &["Python/specialize.c"],
    &["Include/opcode_ids.h", "Include/opcode.h"],
    &["Lib/_opcode_metadata.py", "Lib/opcode.py"],
    &["Include/cpython/pystats.h", "Include/pystats.h", "Include/internal/pycore_code.h"],
];

/// The names in a CPython source tree.
#[derive(Clone, Debug)]
pub struct SourceTree {
    pub(super) minor: u32,
    pub(super) names: BuildNames,
}

impl SourceTree {
    /// Reads the tree whose top folder is `root`. Nothing in it is run.
    pub fn read(root: &Path) -> anyhow::Result<Self> {
        let mut texts = FILES.map(|_| String::new());
        let mut bytes = Vec::new();
        for (places, text) in FILES.iter().zip(&mut texts) {
            let path = places.iter().map(|place| root.join(place)).find(|path| path.is_file());
            let path = path.with_context(|| {
                format!("{} has no {}; give the top folder of CPython's source", root.display(), places[0])
            })?;
            read_file(&path, &mut bytes)?;
            *text = String::from_utf8_lossy(without_bom(&bytes)).into();
        }
        Self::parse(texts.each_ref().map(String::as_str))
            .with_context(|| format!("cannot take names from {}", root.display()))
    }

    /// Reads the texts of `patchlevel.h`, `specialize.c`, `opcode_ids.h`, `_opcode_metadata.py` and
    /// `pystats.h`.
    pub fn parse([patchlevel, specialize, ids, metadata, pystats]: [&str; 5]) -> anyhow::Result<Self> {
        let minor = macros(patchlevel, "PY_MINOR_VERSION").next();
        let (minor, _) = minor.context("Include/patchlevel.h defines no PY_MINOR_VERSION")?;
        let mut names = BuildNames {
            failures: defines(macros(specialize, "SPEC_FAIL_")),
            call_kinds: defines(macros(pystats, "EVAL_CALL_")),
            ..BuildNames::default()
        };
        // The same header has limits and operator codes, whose values are also those of opcodes.
        let is_opcode =
            |name: &str| !["HAVE_", "MIN_", "MAX_", "NB_", "ENABLE_"].iter().any(|p| name.starts_with(p));
        for (number, name) in macros(ids, "").filter(|(_, name)| is_opcode(name)) {
            names.by_number.entry(number).or_insert_with(|| name.into());
            names.heads.insert(name.into(), None);
        }
        // A double underscore marks a superinstruction, which is no specialization.
        for (head, member) in families(metadata).filter(|(_, member)| !member.contains("__")) {
            names.heads.insert(member.into(), Some(head.into()));
        }
        ensure!(!names.failures.is_empty(), "Python/specialize.c defines no SPEC_FAIL_ macro");
        ensure!(!names.by_number.is_empty(), "its headers define no opcode");
        ensure!(names.knows_families(), "Lib/ has no table of `_specializations`");
        Ok(Self { minor, names })
    }
}

/// Each `#define <prefix>NAME <number>`.
fn macros<'a>(source: &'a str, prefix: &'a str) -> impl Iterator<Item = (u32, &'a str)> {
    source.lines().filter_map(move |line| {
        let mut words = line.trim_start().strip_prefix('#')?.split_whitespace();
        let name = words.next().filter(|word| *word == "define").and(words.next())?.strip_prefix(prefix)?;
        Some((words.next()?.parse().ok()?, name))
    })
}

/// Each head and member of `_specializations = {"HEAD": ["MEMBER", ...], ...}`, or of its `HEAD=(...)` form.
fn families(source: &str) -> impl Iterator<Item = (&str, &str)> {
    let table = source.lines().skip_while(|line| !line.starts_with("_specializations")).skip(1);
    let mut head = "";
    table.take_while(|line| !line.starts_with(['}', ')'])).filter_map(move |line| {
        let line = line.split('#').next()?.trim();
        let name = line.split(|c: char| c != '_' && !c.is_alphanumeric()).find(|word| !word.is_empty())?;
        if line.ends_with(['[', '(']) {
            head = name;
            return None;
        }
        Some((head, name))
    })
}
