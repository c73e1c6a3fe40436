//! Which version's names an input gets.

use super::keys::{some_of, split_key};
use super::names::BuildNames;
use super::raw::Embedded;
use super::release::{Marks, RELEASES, Release, minor, newest_minor};
use super::source_tree::SourceTree;
use anyhow::{Context, ensure};
use indexmap::IndexMap;
use std::collections::BTreeSet;

const REMEDY: &str = "`opcost pystats --source-tree DIR` takes the names from the build's source";

/// Where the names of opcodes and failure kinds come from.
#[derive(Clone, Debug, Default)]
pub enum Naming {
    /// The input's own tables, or else those of the version that its keys show.
    #[default]
    Detected,
    /// The tables of one of [`versions`](super::versions).
    Version(String),
    /// The source of the build.
    Source(SourceTree),
}

/// A version and its names, with what the reader should know about them.
pub(super) struct Choice {
    pub version: String,
    pub release: &'static Release,
    pub names: BuildNames,
    pub notes: Vec<String>,
}

/// What an input's keys show of the build that wrote them.
pub(super) struct Evidence<'a> {
    marks: Marks,
    opcodes: BTreeSet<&'a str>,
    flagged: BTreeSet<u32>,
    missed: BTreeSet<u32>,
}

impl<'a> Evidence<'a> {
    pub fn of(counters: &'a IndexMap<String, i128>) -> Self {
        let mut evidence = Self {
            marks: counters.keys().fold(Marks::default(), |marks, key| marks | Marks::of(key)),
            opcodes: BTreeSet::new(),
            flagged: BTreeSet::new(),
            missed: BTreeSet::new(),
        };
        for (opcode, field) in counters.keys().filter_map(|key| split_key(key, "opcode")) {
            evidence.opcodes.insert(opcode);
            match field {
                ".specializable" => evidence.flagged.extend(opcode.parse::<u32>()),
                ".specialization.miss" => evidence.missed.extend(opcode.parse::<u32>()),
                _ => {}
            }
        }
        evidence
    }

    fn is_numbered(&self) -> bool {
        self.marks.has(Marks::NUMBERED_OPCODES)
    }

    fn unknown_to(&self, names: &BuildNames) -> Vec<&'a str> {
        let is_known = |opcode: &str| match opcode.parse() {
            Ok(number) => names.by_number.contains_key(&number),
            Err(_) => names.heads.contains_key(opcode),
        };
        self.opcodes.iter().copied().filter(|opcode| !is_known(opcode)).collect()
    }

    /// Whether it has an opcode that no release has had.
    fn has_new_opcodes(&self) -> bool {
        let known: Vec<_> = RELEASES.iter().map(BuildNames::of).collect();
        self.opcodes.iter().any(|&opcode| known.iter().all(|names| !names.heads.contains_key(opcode)))
    }

    /// Development builds renumber their opcodes often, and another build's names would look right.
    fn has_numbers_of(&self, names: &BuildNames) -> bool {
        !self.is_numbered() || self.flagged == names.flagged && self.has_misses_of(names)
    }

    /// Whether every numbered opcode that missed is, by `names`, one that can.
    fn has_misses_of(&self, names: &BuildNames) -> bool {
        let is_member = |number| names.by_number.get(number).is_some_and(|op| names.head(op).is_some());
        self.missed.difference(&self.flagged).all(is_member)
    }

    /// The release that fits best. Of equals it is the oldest, unless a key says otherwise.
    fn best(
        &self,
        releases: impl Iterator<Item = &'static Release>,
    ) -> Option<(&'static Release, BuildNames)> {
        let mut fits: Vec<_> = releases.map(|release| (release, BuildNames::of(release))).collect();
        if self.is_numbered() || self.marks.has(Marks::SINCE_3_15) {
            fits.reverse();
        }
        fits.into_iter().min_by_key(|(_, names)| (!self.has_numbers_of(names), self.unknown_to(names).len()))
    }

    pub fn detected(&self) -> (&'static Release, BuildNames) {
        self.best(self.marks.candidates().iter()).expect("every layout has a release")
    }

    pub fn choose(&self, embedded: &Embedded, naming: &Naming) -> anyhow::Result<Choice> {
        ensure!(!self.marks.is_mixed(), "mixed versions: it has the keys of several versions of CPython");
        let (release, names) = self.detected();
        let mut choice = Choice { version: release.version.into(), release, names, notes: Vec::new() };
        if let Some(stated) = &embedded.version {
            let wanted = minor(stated).with_context(|| format!("`{stated}` is no version of CPython"))?;
            let newest = RELEASES.iter().rfind(|release| minor(release.version) <= Some(wanted));
            let release =
                RELEASES.iter().find(|release| release.version == stated).or(newest).unwrap_or(release);
            choice = Choice { version: stated.clone(), release, names: BuildNames::of(release), ..choice };
        }
        match naming {
            Naming::Detected => self.use_embedded(&mut choice, embedded),
            Naming::Version(version) => self.use_version(&mut choice, version)?,
            Naming::Source(tree) => self.use_source(&mut choice, tree)?,
        }
        let unknown = self.unknown_to(&choice.names);
        if !unknown.is_empty() && choice.names.knows_families() {
            choice.notes.push(format!(
                "CPython {} has no opcode {}, so these counts may be of a development build. {REMEDY}.",
                if matches!(naming, Naming::Source(_)) { &choice.version } else { choice.release.version },
                some_of(&unknown)
            ));
        }
        if matches!(naming, Naming::Detected) {
            embedded.specialized.iter().for_each(|opcode| choice.names.add_specialized(opcode));
            let newest = newest_minor().filter(|&newest| minor(&choice.version) == Some(newest));
            if let Some(newest) = newest.filter(|_| embedded.version.is_none() && self.has_new_opcodes()) {
                choice.version = format!("3.{} or later", newest + 1);
            }
        }
        Ok(choice)
    }

    fn use_embedded(&self, choice: &mut Choice, embedded: &Embedded) {
        let names = &mut choice.names;
        if !self.has_numbers_of(names) {
            (names.by_number, names.heads) = Default::default();
            choice.notes.push(format!(
                "The opcodes are not numbered as in any known version, so they are shown by number. {REMEDY}."
            ));
        }
        embedded.failures.iter().for_each(|failures| names.failures.clone_from(failures));
        embedded.call_kinds.iter().for_each(|kinds| names.call_kinds.clone_from(kinds));
    }

    fn use_source(&self, choice: &mut Choice, tree: &SourceTree) -> anyhow::Result<()> {
        let own = minor(&choice.version).unwrap_or_default();
        // A development build writes the keys of the release before it, until it changes them.
        let has_newest_keys = self.marks.candidates().last() == RELEASES.last();
        let latest = if has_newest_keys { u32::MAX } else { own.saturating_add(1) };
        let has_opcodes = self.unknown_to(&tree.names).is_empty() && self.has_misses_of(&tree.names);
        ensure!(
            (own..=latest).contains(&tree.minor) && has_opcodes,
            "its counts, which look like CPython {}'s, do not fit this source tree of 3.{}; give the build's own",
            choice.version,
            tree.minor
        );
        choice.version = format!("3.{}", tree.minor);
        choice.names =
            BuildNames { last_common_failure: choice.release.last_common_failure, ..tree.names.clone() };
        Ok(())
    }

    fn use_version(&self, choice: &mut Choice, version: &str) -> anyhow::Result<()> {
        let named = RELEASES.iter().filter(|release| release.version.starts_with(version));
        // Only the tables of numbered releases flag opcodes.
        let best = match self.is_numbered() {
            true => self.best(named.filter(|release| release.opcodes.contains('*'))),
            false => self.best(named.filter(|release| release.version == version)),
        };
        let (release, names) = best.with_context(|| {
            format!(
                "its keys are those of CPython {}, and the names of {version} cannot apply",
                choice.version
            )
        })?;
        if minor(release.version) != minor(&choice.version) || !self.has_numbers_of(&names) {
            choice.notes.push(format!(
                "The names are those of CPython {}, as asked, though the keys do not look like its own.",
                release.version
            ));
        }
        (choice.version, choice.release, choice.names) = (release.version.into(), release, names);
        Ok(())
    }
}
