//! Text that is never compared, since it can differ by mode even where the reference runs agree.

use regex_lite::{Match, Regex};
use std::borrow::Cow;
use std::sync::LazyLock;

/// One kind of text that was left out of the comparison.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Masked {
    /// `stdout` or `stderr`.
    pub stream: &'static str,
    /// What it was.
    pub what: String,
    /// How often it was in the reference's output.
    pub places: usize,
    /// The first of them.
    pub example: String,
}

/// A pattern, and what its matches are called.
#[derive(Clone, Debug)]
pub struct Mask {
    name: String,
    pattern: Regex,
    /// Cheap to check, and true of every line that the pattern matches.
    could_match: fn(&str) -> bool,
    is_time: bool,
}

/// A number with a unit of time or a rate, with the `(0:01:02)` that pytest adds after a minute.
const DURATION: &str = concat!(
    r"\b(?:\d+m ?)?\d+(?:\.\d+)?(?:e-\d+)? ?",
    r"(?:[nuµμm]?s|[num]?secs?|(?:milli|micro|nano)?seconds?|\w*/s(?:ec)?)\b(?: \(\d+:\d\d:\d\d\))?",
);
/// A fraction with no unit, after a word for time.
const TIMING: &str = r"(?i:\b(?:elapsed|took|time|duration))[ :=]+\d+\.\d+(?:e-\d+)?";
/// Any other hexadecimal number may be a result.
const ADDRESS: &str = r"\bat 0x[0-9a-fA-F]{6,}\b|\b0x(?:0000)?7f[0-9a-f]{10}\b";

static PADDING: LazyLock<Regex> = LazyLock::new(|| Regex::new("  +|===+|---+").expect("it is valid"));

/// The title of a list of the slowest tests, then the list: pytest's, unittest's or regrtest's.
static RANKING: LazyLock<Regex> = LazyLock::new(|| {
    let title = r"(?m)^(=+ slowest (?:\d+ )?durations =+|Slowest test durations\n-+|\d+ slowest tests:)\n";
    let entry = r"\d+\.\d+s .*|- \S+: \d.*|\((?:\d+ )?durations < .*";
    Regex::new(&format!(r"{title}(?:(?:{entry})?\n)*")).expect("it is valid")
});

impl Mask {
    /// Durations and addresses.
    pub fn built_in() -> [Self; 3] {
        let mask = |name: &str, pattern, could_match, is_time| Self {
            name: name.into(),
            pattern: Regex::new(pattern).expect("it is valid"),
            could_match,
            is_time,
        };
        [
            mask("duration", DURATION, has_unit, true),
            mask("timing", TIMING, has_word_for_time, true),
            mask("address", ADDRESS, |line| line.contains("0x"), false),
        ]
    }

    /// The user's own pattern.
    pub fn ignoring(pattern: &Regex) -> Self {
        let name = format!("--ignore {pattern}");
        Self { name, pattern: pattern.clone(), could_match: |_| true, is_time: false }
    }

    fn matches<'a>(&'a self, line: &'a str) -> impl Iterator<Item = Match<'a>> {
        let found = (self.could_match)(line).then(|| self.pattern.find_iter(line));
        found.into_iter().flatten().filter(|found| !found.is_empty())
    }
}

/// What each mask finds in `text`, after those before it.
pub fn survey(masks: &[Mask], stream: &'static str, text: &str) -> Vec<Masked> {
    let entry = |mask: &Mask| Masked { stream, what: mask.name.clone(), places: 0, example: String::new() };
    let mut entries: Vec<_> = masks.iter().map(entry).collect();
    for line in text.lines() {
        rewrite(masks, line, |mask, _, found| {
            if entries[mask].places == 0 {
                entries[mask].example = found.into();
            }
            entries[mask].places += 1;
        });
    }
    entries.retain(|entry| entry.places > 0);
    entries
}

/// `text` with its lists of the slowest tests emptied. Which tests they name, and how many, is a matter of time.
pub fn without_rankings(text: &str) -> Cow<'_, str> {
    if could_rank(text) { RANKING.replace_all(text, "$1\n") } else { text.into() }
}

/// What [`without_rankings`] takes from `text`.
pub fn survey_rankings(stream: &'static str, text: &str) -> Option<Masked> {
    let lists: Vec<_> = could_rank(text).then(|| RANKING.find_iter(text))?.collect();
    let example = lists.first()?.as_str().lines().next()?.trim_matches(['=', ' ']).into();
    Some(Masked { stream, what: "the slowest tests".into(), places: lists.len(), example })
}

fn could_rank(text: &str) -> bool {
    text.contains("lowest ")
}

fn has_unit(line: &str) -> bool {
    line.match_indices('s').any(|(place, _)| {
        let (before, after) = (&line[..place], &line[place + 1..]);
        let number = before.trim_end_matches(['n', 'u', 'µ', 'μ', 'm']).trim_end();
        let follows_number = number.ends_with(|c: char| c.is_ascii_digit()) || before.ends_with('/');
        after.starts_with("econd")
            || follows_number
                && (after.starts_with("ec") || !after.starts_with(|c: char| c.is_ascii_alphanumeric()))
    })
}

fn has_word_for_time(line: &str) -> bool {
    let line = line.to_ascii_lowercase();
    ["elapsed", "took", "time", "duration"].iter().any(|word| line.contains(word))
}

/// `line` with what the masks match replaced by a mark.
pub fn apply<'a>(masks: &[Mask], line: &'a str) -> Cow<'a, str> {
    // Without its line break, so that a pattern can end in `$`.
    let text = line.trim_end_matches(['\r', '\n']);
    match rewrite(masks, text, |_, _, _| ()) {
        Cow::Owned(masked) => (masked + &line[text.len()..]).into(),
        Cow::Borrowed(_) => line.into(),
    }
}

/// Tells `notice` of each time that is masked in `line`: the text before it, and the time.
pub fn find_times(masks: &[Mask], line: &str, mut notice: impl FnMut(&str, &str)) {
    rewrite(masks, line, |mask, before, found| {
        if masks[mask].is_time {
            notice(before, found);
        }
    });
}

/// `notice` gets the place of a mask in `masks`, the text before a match, and the match.
fn rewrite<'a>(masks: &[Mask], line: &'a str, mut notice: impl FnMut(usize, &str, &str)) -> Cow<'a, str> {
    let mut masked = Cow::Borrowed(line);
    for (number, mask) in masks.iter().enumerate() {
        let notice = |found: &Match| notice(number, &masked[..found.start()], found.as_str());
        if mask.matches(&masked).inspect(notice).count() > 0 {
            masked = mask.pattern.replace_all(&masked, "‹…›").into_owned().into();
        }
    }
    match masked {
        // A longer figure takes its room from the padding around it.
        Cow::Owned(text) => PADDING.replace_all(&text, " ").into_owned().into(),
        unchanged => unchanged,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn agree(one: &str, other: &str) -> bool {
        let masks = Mask::built_in();
        apply(&masks, one) == apply(&masks, other)
    }

    #[test]
    fn durations_and_addresses_are_masked() {
        for (one, other) in [
            ("====== 5 passed in 9.12s ======", "=== 5 passed in 61.50s (0:01:01) ===="),
            ("Ran 3 tests in 0.001s", "Ran 3 tests in 0.020s"),
            ("took 980 ms", "took 1.2 s"),
            ("Elapsed: 0.01", "Elapsed: 0.02"),
            ("real 0m59.9s", "real 1m0.1s"),
            ("in 3 seconds, 5 usec each", "in 1 second, 40µs each"),
            ("120 it/s", "98.5 it/s"),
            ("<A object at 0x20001a0c0>", "<A object at 0x7f3a5c0012e0>"),
        ] {
            assert!(agree(one, other), "{one}");
        }
    }

    #[test]
    fn a_list_of_the_slowest_tests_is_emptied_and_what_follows_is_kept() {
        for (title, list) in [
            ("== slowest 3 durations ==\n", "0.02s call     a.py::b\n\n(2 durations < 0.005s hidden.)\n"),
            ("Slowest test durations\n-----\n", "0.001s     test_a (m.T.test_a)\n\n"),
            ("10 slowest tests:\n", "- test_gc: 1.2 sec\n- test_os: 155 ms\n\n"),
        ] {
            assert_eq!(
                without_rankings(&format!("..\n{title}{list}2 passed\n")),
                format!("..\n{title}2 passed\n")
            );
            assert_eq!(without_rankings(list), list);
        }
    }

    #[test]
    fn results_are_not() {
        for (one, other) in [
            ("5 passed in 0.1s", "4 passed in 0.1s"),
            ("crc 0xdeadbeef", "crc 0xdeadbeee"),
            ("energy -0.169075164", "energy -0.169087605"),
            ("12 steps", "13 steps"),
            ("a  b", "a b"),
        ] {
            assert!(!agree(one, other), "{one}");
        }
    }
}
