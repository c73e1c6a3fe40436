//! What one process was started with that sways its counts: its hash seed, and CPython's own variables.

use crate::profile::Seed;
use std::collections::BTreeMap;

/// The variable that fixes the order of sets and so the counts.
pub const HASH_SEED: &str = "PYTHONHASHSEED";
/// The variables that sway the specializer or the JIT begin with one of these.
const SWAYING: [&str; 4] = ["PYTHON_JIT_", "PYTHON_UOPS_", "PYTHON_SPECIALIZATION_", "PYTHON_TLBC"];
const SECRET_LENGTH: usize = 24;

#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Conditions {
    /// `None` if the user asked for a random one.
    pub seed: Option<u32>,
    /// Those that sway it, and that it does not ignore.
    pub variables: BTreeMap<String, String>,
}

impl Conditions {
    /// `arguments` are the interpreter's, without its name. `run_seed` is for a process that has none of its own.
    pub fn new(environment: &BTreeMap<String, String>, arguments: &[String], run_seed: Option<u32>) -> Self {
        let flags = flags(arguments);
        let seed = environment.get(HASH_SEED).and_then(|text| parse_seed(text)).unwrap_or(run_seed);
        let mut variables = environment.clone();
        let sways = |name: &str| SWAYING.iter().any(|start| name.starts_with(start));
        variables.retain(|name, value| sways(name) && !value.is_empty() && !flags.contains(['I', 'E']));
        Self { seed: seed.filter(|_| !flags.contains('R')), variables }
    }

    pub fn described_seed(&self) -> Seed {
        self.seed.map_or(Seed::Random, |seed| Seed::Fixed(seed.to_string()))
    }

    /// The bytes that CPython makes of the seed.
    pub fn secret(&self) -> Option<Vec<u8>> {
        let mut state = self.seed?;
        let next = || {
            state = state.wrapping_mul(214_013).wrapping_add(2_531_011);
            if self.seed == Some(0) { 0 } else { (state >> 16) as u8 }
        };
        Some(std::iter::repeat_with(next).take(SECRET_LENGTH).collect())
    }

    /// A variable's value as `atoi` reads it.
    pub fn number(&self, name: &str) -> Option<u32> {
        let text = self.variables.get(name)?.trim_start().trim_start_matches('+');
        let digits = text.split(|letter: char| !letter.is_ascii_digit()).next()?;
        if digits.is_empty() { (!text.starts_with('-')).then_some(0) } else { digits.parse().ok() }
    }

    /// Whether a variable turns something on or off, which only its first letter says.
    pub fn switch(&self, name: &str) -> Option<bool> {
        self.variables.get(name).map(|value| !value.starts_with('0'))
    }
}

/// A value of [`HASH_SEED`], as for [`Conditions::seed`], if it is one.
pub fn parse_seed(text: &str) -> Option<Option<u32>> {
    if text == "random" { Some(None) } else { text.trim_start().parse().ok().map(Some) }
}

/// The letters of the interpreter's own options.
fn flags(arguments: &[String]) -> String {
    let (mut flags, mut words) = (String::new(), arguments.iter());
    while let Some(letters) = words.next().and_then(|word| word.strip_prefix('-')) {
        let (plain, with_value) =
            letters.split_at(letters.find(['c', 'm', 'W', 'X', '-']).unwrap_or(letters.len()));
        flags += plain;
        match with_value {
            "W" | "X" | "-check-hash-based-pycs" => _ = words.next(),
            _ if ["", "-"].contains(&letters) || with_value.starts_with(['c', 'm']) => break,
            _ => {}
        }
    }
    flags
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_interpreters_own_options_are_flags() {
        for (line, expected) in [
            ("-sI -u app.py -E", "sIu"),
            ("-WIgnore -X -I -E", "E"),
            ("-Bc -I", "B"),
            ("-Em pytest -I", "E"),
            ("--check-hash-based-pycs never -R -- -I", "R"),
            ("- -I", ""),
        ] {
            assert_eq!(flags(&Vec::from_iter(line.split(' ').map(String::from))), expected, "{line}");
        }
    }
}
