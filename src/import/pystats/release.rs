//! What differs between CPython's versions, and how a dump's keys show its version.

use super::keys::base_uop;

/// One layout of the dump, with the names that go with it.
#[derive(Debug, PartialEq, Eq)]
pub struct Release {
    /// `3.14`, or a pre-release whose opcodes had other numbers.
    pub version: &'static str,
    /// Failure kinds up to this one mean the same in every family.
    pub last_common_failure: u32,
    /// Whether a family defers in an `_ADAPTIVE` opcode, so that its head counts only unquickened code.
    pub has_adaptive_opcodes: bool,
    /// Whether the pair tables show an entry into the interpreter, which dumps book to opcode 0.
    pub shows_entry_pairs: bool,
    pub(super) opcodes: &'static str,
    pub(super) failures: &'static str,
}

macro_rules! release {
    ($version:literal, $failures:literal, $common:literal, $adaptive:literal, $entry_pairs:literal) => {
        Release {
            version: $version,
            last_common_failure: $common,
            has_adaptive_opcodes: $adaptive,
            shows_entry_pairs: $entry_pairs,
            opcodes: include_str!(concat!("tables/opcodes-", $version, ".txt")),
            failures: include_str!(concat!("tables/failures-", $failures, ".txt")),
        }
    };
}

/// Oldest first.
pub(super) static RELEASES: [Release; 7] = [
    release!("3.11", "3.11", 6, true, false),
    release!("3.12.0a7", "3.12", 8, false, false),
    release!("3.12", "3.12", 8, false, false),
    release!("3.13.0a0", "3.13.0a0", 8, false, false),
    release!("3.13", "3.13", 8, false, true),
    release!("3.14", "3.14", 8, false, true),
    release!("3.15", "3.15", 8, false, true),
];

/// The versions whose names are built in.
pub fn versions() -> impl Iterator<Item = &'static str> {
    RELEASES.iter().map(|release| release.version)
}

/// The minor version of the newest release. Later ones may write the same keys.
pub(super) fn newest_minor() -> Option<u32> {
    versions().last().and_then(minor)
}

/// The 14 of `3.14.8`.
pub(super) fn minor(version: &str) -> Option<u32> {
    version.strip_prefix("3.")?.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok()
}

/// The last keys of a dump in 3.11, 3.12, the 3.13 alphas, and all later versions.
pub(super) const LAST_KEYS: [&str; 4] = [
    "Object materialize dict (str subclass)",
    "Object method cache dunder misses",
    "GC[2] objects collected",
    "Rare event (watched_globals_modification)",
];

/// Their first keys, in the same order.
const FIRST_KEYS: [&str; 4] = [
    "opcode[93].specializable",
    "opcode[26].specializable",
    "opcode[11].specializable",
    "opcode[BINARY_SLICE].specializable",
];

/// The signs of a version among some keys.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Marks(u16);

impl std::ops::BitOr for Marks {
    type Output = Self;

    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl Marks {
    pub const NUMBERED_OPCODES: Self = Self(1);
    const NAMED_OPCODES: Self = Self(1 << 1);
    const CALL_KINDS: Self = Self(1 << 2);
    const SINCE_3_13_ALPHA: Self = Self(1 << 3);
    const NEW_VALUES: Self = Self(1 << 4);
    const PLAIN_REFCOUNTS: Self = Self(1 << 5);
    const MORTAL_REFCOUNTS: Self = Self(1 << 6);
    const UOP_VARIANTS: Self = Self(1 << 7);
    pub const SINCE_3_15: Self = Self(1 << 8);

    pub fn of(key: &str) -> Self {
        if let Some(opcode) = key.strip_prefix("opcode[") {
            let is_number = opcode.starts_with(|c: char| c.is_ascii_digit());
            return if is_number { Self::NUMBERED_OPCODES } else { Self::NAMED_OPCODES };
        }
        let uop = key.strip_prefix("uops[").and_then(|rest| rest.split(']').next());
        match key {
            _ if uop.and_then(base_uop).is_some() => Self::UOP_VARIANTS,
            "Calls via PyEval_EvalFrame[0]" => Self::CALL_KINDS,
            "GC[0] collections" | "Object dematerialize dict" => Self::SINCE_3_13_ALPHA,
            "Object new values" => Self::NEW_VALUES,
            "Object increfs" => Self::PLAIN_REFCOUNTS,
            "Object mortal increfs" => Self::MORTAL_REFCOUNTS,
            "JIT GOT size" | "Mutex sleeps (mutex_sleeps)" => Self::SINCE_3_15,
            _ => Self::default(),
        }
    }

    pub fn has(self, marks: Self) -> bool {
        self.0 & marks.0 == marks.0
    }

    /// Whether no one version writes all of the keys.
    pub fn is_mixed(self) -> bool {
        self.has(Self::NUMBERED_OPCODES | Self::NAMED_OPCODES)
            || self.has(Self::PLAIN_REFCOUNTS | Self::MORTAL_REFCOUNTS)
    }

    /// The releases that write such keys whatever the program does, and the last key that they write.
    fn layout(self) -> (&'static [Release], &'static str) {
        let (releases, last_key) = match self.has(Self::NUMBERED_OPCODES) {
            true if self.has(Self::SINCE_3_13_ALPHA) => (3..4, 2),
            true if self.has(Self::CALL_KINDS) => (1..3, 1),
            true => (0..1, 0),
            false if self.has(Self::MORTAL_REFCOUNTS) => (5..7, 3),
            false if self.has(Self::NEW_VALUES) => (4..5, 2),
            false if self.has(Self::PLAIN_REFCOUNTS) => (4..5, 3),
            false => (4..7, 3),
        };
        (&RELEASES[releases], LAST_KEYS[last_key])
    }

    /// The key without which a dump is cut short.
    pub fn last_key(self) -> &'static str {
        self.layout().1
    }

    /// The key without which a dump has lost its start, unless its build numbers opcodes in its own way.
    pub fn first_key(self) -> &'static str {
        let layout = LAST_KEYS.iter().position(|&key| key == self.last_key());
        FIRST_KEYS[layout.filter(|_| self.has(Self::NUMBERED_OPCODES)).unwrap_or(3)]
    }

    /// The same for every dump of one build: `3.13`, `3.14 or later`.
    pub fn generation(self) -> String {
        match self.layout().0 {
            [first, .., last] if Some(last) == RELEASES.last() => format!("{} or later", first.version),
            releases => releases[releases.len() - 1].version.into(),
        }
    }

    /// The releases that may have written the keys: at least one.
    pub fn candidates(self) -> &'static [Release] {
        let releases = self.layout().0;
        if self.has(Self::UOP_VARIANTS) { &releases[releases.len() - 1..] } else { releases }
    }
}
