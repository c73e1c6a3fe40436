//! The spelling of a dump's keys.

use std::borrow::Cow;

/// How the values of one key in several dumps combine.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Rule {
    Sum,
    Flag,
    /// They must agree.
    Fact,
}

impl Rule {
    pub fn of(key: &str) -> Self {
        match key {
            _ if key.contains(".metadata.") => Self::Fact,
            _ if key.ends_with(".specializable") => Self::Flag,
            _ => Self::Sum,
        }
    }
}

/// `key`, with the underscore that early uops' names lacked.
pub(super) fn canonical(key: &str) -> Cow<'_, str> {
    match key.strip_prefix("uops[") {
        Some(rest) if !rest.starts_with('_') => format!("uops[_{rest}").into(),
        _ => key.into(),
    }
}

/// The `NAME` and `REST` of `table[NAME]REST`.
pub(crate) fn split_key<'a>(key: &'a str, table: &str) -> Option<(&'a str, &'a str)> {
    key.strip_prefix(table)?.strip_prefix('[')?.split_once(']')
}

/// The `NAME` of `table[NAME]`.
pub(super) fn index<'a>(key: &'a str, table: &str) -> Option<&'a str> {
    split_key(key, table).and_then(|(name, rest)| rest.is_empty().then_some(name))
}

/// `_NOP`, for the stack-cache variant `_NOP_r11`.
pub fn base_uop(name: &str) -> Option<&str> {
    let (base, registers) = name.rsplit_once("_r")?;
    (registers.len() == 2 && registers.bytes().all(|byte| byte.is_ascii_digit())).then_some(base)
}

/// Whether a summary uses `key` for something other than a counter.
pub(super) fn is_reserved(key: &str) -> bool {
    key.starts_with('_') || key == "metadata"
}

/// The first few of `names`, for a message.
pub(crate) fn some_of(names: &[impl AsRef<str>]) -> String {
    const SHOWN: usize = 5;
    let shown = names.iter().take(SHOWN).map(|name| format!("`{}`", name.as_ref())).collect::<Vec<_>>();
    match names.len().saturating_sub(SHOWN) {
        0 => shown.join(", "),
        more => format!("{} and {more} more", shown.join(", ")),
    }
}
