//! Patterns of op names.

use super::refusal::{Refusal, Result, refuse};
use std::fmt;

/// Text that matches part of a name, in any letter case. `$` anchors either end.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Deserialize)]
#[serde(try_from = "String")]
pub struct Pattern {
    text: String,
    at_start: bool,
    at_end: bool,
}

impl Pattern {
    /// Whether it matches one of an op's `names`.
    pub fn matches_any(&self, names: &[&str]) -> bool {
        names.iter().any(|name| self.matches(name))
    }

    /// Whether it matches `name`.
    pub fn matches(&self, name: &str) -> bool {
        let (text, name) = (self.text.as_bytes(), name.as_bytes());
        let same = |part: &[u8]| part.eq_ignore_ascii_case(text);
        let Some(spare) = name.len().checked_sub(text.len()) else { return false };
        match (self.at_start, self.at_end) {
            (true, true) => same(name),
            (true, false) => same(&name[..text.len()]),
            (false, true) => same(&name[spare..]),
            (false, false) => name.windows(text.len()).any(same),
        }
    }
}

impl std::str::FromStr for Pattern {
    type Err = Refusal;

    fn from_str(written: &str) -> Result<Self> {
        let text = written.trim();
        let (at_start, text) = text.strip_prefix('$').map_or((false, text), |rest| (true, rest));
        let (at_end, text) = text.strip_suffix('$').map_or((false, text), |rest| (true, rest));
        if text.is_empty() && !at_start {
            refuse("the pattern is empty; in a shell, put one that has `$` in single quotes")
        } else if text.contains('$') {
            refuse(format!("`{written}` has `$` inside it; `$` can only anchor the start or the end"))
        } else {
            Ok(Self { text: text.into(), at_start, at_end })
        }
    }
}

impl TryFrom<String> for Pattern {
    type Error = Refusal;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let anchor = |is_there| if is_there { "$" } else { "" };
        write!(f, "{}{}{}", anchor(self.at_start), self.text, anchor(self.at_end))
    }
}
