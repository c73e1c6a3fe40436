//! What one output stream should hold, learnt from the reference runs.
//!
//! What varies is tied to its place in the first run's output, and to the word: a process id on one line excuses
//! no wrong number on the next, nor one beside it.

use super::mask::{self, Mask, Masked};
use super::tokens::{differing, same_shape, tokens};
use similar::{Algorithm, DiffTag};
use std::borrow::Cow;
use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::time::{Duration, Instant};

/// How long to look for the shortest diff. After that a longer one serves.
const DIFF_PATIENCE: Duration = Duration::from_secs(2);

/// Lines of the reference, and the lines that another run has in their place.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Hunk {
    /// The number of the first, from 1.
    pub line: usize,
    /// The reference's lines.
    pub expected: Vec<String>,
    /// The other run's.
    pub found: Vec<String>,
}

/// How one line differs between reference runs.
#[derive(Debug)]
enum Variation {
    /// In these of its tokens.
    Tokens(BTreeSet<usize>),
    /// In all but this many tokens at its start and at its end.
    Middle(usize, usize),
    /// It may not be there at all.
    Absent,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Opening {
    /// Those that reference runs have had, such as the warning of a cold start.
    Seen,
    /// Any, since reference runs keep having new ones.
    Any,
}

pub struct Expected {
    stream: &'static str,
    masks: Vec<Mask>,
    text: String,
    /// The lines of `text`, masked.
    lines: Vec<String>,
    variations: BTreeMap<usize, Variation>,
    /// The lines before which others come and go, and which others.
    openings: BTreeMap<usize, Opening>,
    /// The lines that only some reference runs have.
    transient: BTreeSet<String>,
    is_unordered: bool,
}

impl Expected {
    pub fn new(stream: &'static str, text: &str, masks: &[Mask]) -> Self {
        Self {
            stream,
            masks: masks.into(),
            text: text.into(),
            lines: masked_lines(masks, text).into_iter().map(Cow::into_owned).collect(),
            variations: BTreeMap::new(),
            openings: BTreeMap::new(),
            transient: BTreeSet::new(),
            is_unordered: false,
        }
    }

    /// Accepts from now on whatever sets `text`, from another reference run, apart.
    pub fn learn(&mut self, text: &str) {
        let lines = masked_lines(&self.masks, text);
        let unexplained = self.unexplained(&lines);
        if !unexplained.is_empty() && self.is_shuffled(&lines) {
            self.is_unordered = true;
            return;
        }
        for (ours, theirs) in unexplained {
            if ours.len() == theirs.len() && !ours.clone().any(|line| self.is_absent(line)) {
                ours.zip(theirs).for_each(|(line, other)| self.learn_line(line, &lines[other]));
                continue;
            }
            let opening = if self.opening(&ours).is_some() { Opening::Any } else { Opening::Seen };
            self.openings.extend((ours.start..=ours.end).map(|line| (line, opening)));
            self.transient.extend(self.lines[ours.clone()].iter().cloned());
            self.transient.extend(lines[theirs].iter().map(|line| line.to_string()));
            self.variations.extend(ours.map(|line| (line, Variation::Absent)));
        }
    }

    /// Where `text` differs in a way that no reference run did.
    pub fn differences(&self, text: &str) -> Vec<Hunk> {
        if text == self.text {
            return Vec::new();
        }
        let unexplained = self.unexplained(&masked_lines(&self.masks, text));
        let [expected, found] = [&self.text, text].map(|text| text.split_inclusive('\n').collect::<Vec<_>>());
        let copy = |lines: &[&str]| lines.iter().map(|&line| line.into()).collect();
        let hunk = |(ours, theirs): (Range<usize>, Range<usize>)| Hunk {
            line: ours.start + 1,
            expected: copy(&expected[ours]),
            found: copy(&found[theirs]),
        };
        unexplained.into_iter().map(hunk).collect()
    }

    /// All that is left out of the comparison.
    pub fn masked(&self) -> Vec<Masked> {
        let entry = |what: &str, places, example: &str| Masked {
            stream: self.stream,
            what: what.into(),
            places,
            example: example.trim_end().into(),
        };
        let mut masked = mask::survey(&self.masks, self.stream, &self.text);
        let changing: Vec<_> = self.variations.keys().filter(|&&line| !self.is_absent(line)).collect();
        let example = changing.first().and_then(|&&line| self.text.lines().nth(line));
        masked.extend(example.map(|line| entry("words that vary", changing.len(), line)));
        masked.extend(
            self.transient.first().map(|line| entry("lines that come and go", self.transient.len(), line)),
        );
        masked.extend(self.is_unordered.then(|| entry("the order of lines", 1, "")));
        masked
    }

    fn is_absent(&self, line: usize) -> bool {
        matches!(self.variations.get(&line), Some(Variation::Absent))
    }

    /// What may come and go among or beside these lines.
    fn opening(&self, lines: &Range<usize>) -> Option<Opening> {
        self.openings.range(lines.start..=lines.end).map(|(_, &opening)| opening).max()
    }

    fn admits(&self, opening: Option<Opening>, other: &str) -> bool {
        opening.is_some_and(|opening| opening == Opening::Any || self.transient.contains(other))
    }

    fn is_shuffled(&self, lines: &[Cow<str>]) -> bool {
        let (mut ours, mut theirs): (Vec<&str>, Vec<&str>) =
            (self.lines.iter().map(|line| &**line).collect(), lines.iter().map(|line| &**line).collect());
        ours.sort_unstable();
        theirs.sort_unstable();
        ours == theirs
    }

    /// The ranges of our lines and of theirs that differ beyond what has been learnt.
    fn unexplained(&self, lines: &[Cow<str>]) -> Vec<(Range<usize>, Range<usize>)> {
        if self.is_unordered && self.is_shuffled(lines) {
            return Vec::new();
        }
        let mut unexplained: Vec<(Range<usize>, Range<usize>)> = Vec::new();
        for (ours, theirs) in self.align(lines) {
            if ours.len() == theirs.len() {
                for (line, other) in
                    ours.zip(theirs).filter(|&(line, other)| !self.accepts(line, &lines[other]))
                {
                    match unexplained.last_mut() {
                        Some((ours, theirs)) if (ours.end, theirs.end) == (line, other) => {
                            (ours.end, theirs.end) = (line + 1, other + 1);
                        }
                        _ => unexplained.push((line..line + 1, other..other + 1)),
                    }
                }
            } else if !self.accepts_block(ours.clone(), &lines[theirs.clone()]) {
                unexplained.push((ours, theirs));
            }
        }
        unexplained
    }

    /// Pairs up the stretches that differ. Line for line where that fits, as a diff could match the wrong ones.
    fn align(&self, lines: &[Cow<str>]) -> Vec<(Range<usize>, Range<usize>)> {
        let fits = |(line, other): (usize, &Cow<str>)| {
            self.accepts(line, other) || same_shape(&tokens(&self.lines[line]), &tokens(other))
        };
        if lines.len() == self.lines.len() && lines.iter().enumerate().all(fits) {
            return vec![(0..lines.len(), 0..lines.len())];
        }
        let ours: Vec<Cow<str>> = self.lines.iter().map(Cow::from).collect();
        let deadline = Some(Instant::now() + DIFF_PATIENCE);
        let steps = similar::capture_diff_slices_deadline(Algorithm::Myers, &ours, lines, deadline);
        let changes = steps.iter().filter(|step| step.tag() != DiffTag::Equal);
        changes.map(|step| (step.old_range(), step.new_range())).collect()
    }

    /// Whether `lines` are our steady ones, in order, and otherwise only ones that may come and go here.
    fn accepts_block(&self, ours: Range<usize>, lines: &[Cow<str>]) -> bool {
        let opening = self.opening(&ours);
        let mut steady = ours.filter(|&line| !self.is_absent(line)).peekable();
        let is_explained = |other: &Cow<str>| {
            steady.next_if(|&line| self.accepts(line, other)).is_some() || self.admits(opening, other)
        };
        lines.iter().all(is_explained) && steady.next().is_none()
    }

    fn accepts(&self, line: usize, other: &str) -> bool {
        let Some(variation) = self.variations.get(&line) else { return self.lines[line] == other };
        let (ours, theirs) = (tokens(&self.lines[line]), tokens(other));
        match *variation {
            Variation::Tokens(ref varying) => {
                ours.len() == theirs.len() && differing(&ours, &theirs).all(|token| varying.contains(&token))
            }
            Variation::Middle(start, end) => {
                theirs.starts_with(&ours[..start]) && theirs.ends_with(&ours[ours.len() - end..])
            }
            Variation::Absent => self.admits(self.opening(&(line..line)), other),
        }
    }

    fn learn_line(&mut self, line: usize, other: &str) {
        let (ours, theirs) = (tokens(&self.lines[line]), tokens(other));
        let mut varying = BTreeSet::new();
        let (mut start, mut end) = (ours.len(), ours.len());
        match self.variations.remove(&line) {
            Some(Variation::Tokens(known)) => varying = known,
            Some(Variation::Middle(known_start, known_end)) => (start, end) = (known_start, known_end),
            Some(Variation::Absent) | None => {}
        }
        let variation = if start == ours.len() && end == ours.len() && same_shape(&ours, &theirs) {
            varying.extend(differing(&ours, &theirs));
            Variation::Tokens(varying)
        } else {
            let is_steady =
                |&(token, other): &(usize, &&str)| ours[token] == *other && !varying.contains(&token);
            let start = (0..start).zip(&theirs).take_while(is_steady).count();
            let from_end = (0..ours.len()).rev().take(end).zip(theirs.iter().rev());
            Variation::Middle(start, from_end.take_while(is_steady).count())
        };
        self.variations.insert(line, variation);
    }
}

fn masked_lines<'a>(masks: &[Mask], text: &'a str) -> Vec<Cow<'a, str>> {
    text.split_inclusive('\n').map(|line| mask::apply(masks, line)).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    fn learnt(references: &[&str]) -> Expected {
        let mut expected = Expected::new("stdout", references[0], &Mask::built_in());
        references[1..].iter().for_each(|text| expected.learn(text));
        expected
    }

    #[test]
    fn what_varies_excuses_nothing_else() {
        for (references, alike, wrong) in [
            (["101\n42\n", "102\n42\n"], "7\n42\n", "103\n43\n"),
            (["pid=101 sum=42\n", "pid=102 sum=42\n"], "pid=9 sum=42\n", "pid=103 sum=43\n"),
            (["12:00:01 ok\n", "12:00:02 ok\n"], "12:01:00 ok\n", "12:00:03 bad\n"),
            (["in [1] of 5\n", "in [1, 2] of 5\n"], "in [1, 4, 5] of 5\n", "in [1] of 6\n"),
            (["a\nb\nc\n", "c\na\nb\n"], "b\nc\na\n", "b\nc\nc\n"),
            (["retry\nsum 42\n", "sum 42\n"], "retry\nretry\nsum 42\n", "retry\nsum 43\n"),
            (["go\nsum 42\n", "go\nwait\nsum 42\n"], "go\nwait\nwait\nsum 42\n", "go\nwait\nsum 43\n"),
            (["cold start\n", ""], "", "Exception ignored\n"),
            (["ok\n", "ok\n"], "ok\n", "ok"),
        ] {
            let expected = learnt(&references);
            assert_eq!(expected.differences(alike), [], "{references:?}");
            assert_ne!(expected.differences(wrong), [], "{references:?}");
        }
    }

    #[test]
    fn any_line_may_come_where_the_references_keep_having_new_ones() {
        let expected = learnt(&["sum 42\n", "a b\nsum 42\n", "c\nd\nsum 42\n"]);
        assert_eq!(expected.differences("e: f\nsum 42\n"), []);
        assert_ne!(expected.differences("e: f\nsum 43\n"), []);
    }

    #[test]
    fn a_difference_is_given_as_it_was_printed() {
        let hunks = learnt(&["id 1\nok in 1s\n", "id 2\nok in 1s\n"]).differences("id 3\nWRONG in 2s\n");
        assert_eq!(
            hunks,
            [Hunk { line: 2, expected: vec!["ok in 1s\n".into()], found: vec!["WRONG in 2s\n".into()] }]
        );
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn a_run_just_learnt_is_accepted(texts in prop::collection::vec("([ab1é :=]{0,5}\n){0,6}", 2..5)) {
            let texts: Vec<_> = texts.iter().map(String::as_str).collect();
            prop_assert_eq!(learnt(&texts).differences(texts[texts.len() - 1]), []);
        }

        #[test]
        fn a_steady_line_is_always_compared(noise in prop::collection::vec("([0-9 ]{0,5}\n){0,4}", 3)) {
            let texts: Vec<_> = noise.iter().map(|noise| format!("{noise}the result is right\n")).collect();
            let wrong = texts[2].replace("right", "wrong");
            prop_assert_ne!(learnt(&[&texts[0], &texts[1]]).differences(&wrong), []);
        }
    }
}
