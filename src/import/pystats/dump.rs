//! The text of dumps, added up as it is read.

use super::keys::{Rule, canonical, is_reserved, split_key};
use super::names::BuildNames;
use super::raw::Raw;
use super::release::{LAST_KEYS, Marks};
use anyhow::{anyhow, bail, ensure};
use indexmap::IndexMap;
use std::hash::{BuildHasherDefault, Hasher};
use std::path::Path;
use xxhash_rust::xxh3::{xxh3_64, xxh3_64_with_seed};

/// The line before a dump that went to stderr.
const HEADER: &[u8] = b"Specialization stats:";

/// Dumps leave out counters that are 0, so a line may be a few further on than expected.
const GUESSES: usize = 6;

const TRUNCATED_REMEDY: &str = "Wait until the process that writes it has exited, or remove the file";

/// The sum of some dumps. Its size depends on the number of keys, not of dumps.
#[derive(Default)]
pub(super) struct DumpSum<'a> {
    counters: IndexMap<Box<str>, Counter<'a>, BuildHasherDefault<KeyHasher>>,
    first: Option<BuildMarks<'a>>,
    files: i128,
    warnings: Vec<String>,
}

struct Counter<'a> {
    /// Its line up to the number. Dumps list their keys in one order, so most lines are found by comparing
    /// them with the `next` of the line before, with no search for the colon and no hashing.
    spelling: Box<[u8]>,
    next: usize,
    value: i128,
    rule: Rule,
    marks: Marks,
    may_end_dump: bool,
    /// The first file that had it.
    path: &'a Path,
}

/// What every dump of one build shows of it.
struct BuildMarks<'a> {
    generation: String,
    /// A digest of the opcodes that are flagged as specializable.
    flags: u64,
    path: &'a Path,
}

#[derive(Default)]
struct KeyHasher(u64);

impl Hasher for KeyHasher {
    fn finish(&self) -> u64 {
        self.0
    }

    fn write(&mut self, bytes: &[u8]) {
        self.0 = xxh3_64_with_seed(bytes, self.0);
    }
}

impl Counter<'_> {
    fn add(&mut self, key: &str, value: i128, path: &Path) -> anyhow::Result<()> {
        match self.rule {
            Rule::Sum => self.value += value,
            Rule::Flag => self.value = i128::from(self.value != 0 || value != 0),
            Rule::Fact => ensure!(
                self.value == value,
                "`{key}` is {} in {} and {value} in {}; the dumps of one input must come from one build",
                self.value,
                self.path.display(),
                path.display()
            ),
        }
        Ok(())
    }
}

impl<'a> DumpSum<'a> {
    /// Adds the dump `text`, which came from `path`.
    pub fn add_dump(&mut self, path: &'a Path, text: &[u8]) -> anyhow::Result<()> {
        let place = path.display();
        let mut rest = &text[start(text).ok_or_else(|| not_a_dump(path, text))?..];
        let mut marks = Marks::default();
        // The counters that show where each dump in the file starts and ends, and which build wrote it.
        let mut landmarks = Vec::new();
        let (mut previous, mut expected) = (None, 0);
        while !rest.is_empty() {
            let (index, value, after) = match self.foresee(expected, rest) {
                Some(found) => found,
                None => {
                    let (line, after) =
                        rest.split_at(memchr::memchr(b'\n', rest).map_or(rest.len(), |at| at + 1));
                    if is_ignored(line) {
                        rest = after;
                        continue;
                    }
                    let found = self.look_up(path, line);
                    let (index, value) = found.ok_or_else(|| bad_line(path, text, rest.len(), line))?;
                    previous.into_iter().for_each(|previous: usize| self.counters[previous].next = index);
                    (index, value, after)
                }
            };
            let (key, counter) = self.counters.get_index_mut(index).expect("the index came from the map");
            counter.add(key, value.into(), path)?;
            marks = marks | counter.marks;
            if counter.may_end_dump || counter.rule == Rule::Flag {
                landmarks.push(index);
            }
            (previous, expected, rest) = (Some(index), counter.next, after);
        }

        ensure!(
            !marks.is_mixed(),
            "{place} mixes the keys of several CPython versions; give each its own file"
        );
        self.expect_whole(path, marks, &landmarks)?;
        if text.last().is_some_and(u8::is_ascii_digit) && !text.ends_with(b" 0") {
            self.warnings
                .push(format!("`{place}` does not end in a newline: its last number may be cut short."));
        }
        landmarks.retain(|&index| self.counters[index].rule == Rule::Flag);
        landmarks.sort_unstable();
        landmarks.dedup();
        let keys = landmarks.iter().filter_map(|&index| self.counters.get_index(index));
        let flags = keys.fold(0, |digest, (key, _)| digest ^ xxh3_64(key.as_bytes()));
        self.files += 1;
        self.expect_build(BuildMarks { generation: marks.generation(), flags, path })
    }

    /// Checks that each dump in a file has its first line and its last.
    fn expect_whole(&self, path: &Path, marks: Marks, landmarks: &[usize]) -> anyhow::Result<()> {
        let (place, first_key, last_key) = (path.display(), marks.first_key(), marks.last_key());
        let keys = || landmarks.iter().filter_map(|&index| Some(&**self.counters.get_index(index)?.0));
        let times = |wanted| keys().filter(|&key| Some(key) == wanted).count();
        let (starts, ends) = (times(keys().next()), times(Some(last_key)));
        ensure!(
            ends >= starts.max(1),
            "{place} is truncated: it lacks its last line, `{last_key}`. {TRUNCATED_REMEDY}"
        );
        let is_renumbered = || {
            let flagged = keys().filter_map(|key| split_key(key, "opcode")?.0.parse().ok()).collect();
            !marks.candidates().iter().any(|release| BuildNames::of(release).flagged.is_superset(&flagged))
        };
        ensure!(
            times(Some(first_key)) >= ends || starts >= ends && is_renumbered(),
            "{place} is truncated: it lacks its first line, `{first_key}`. Capture the whole dump again, or \
             remove the file"
        );
        Ok(())
    }

    /// The counter and number on the first line of `text`, and the text after it, if that counter is the
    /// `expected` one or soon follows it.
    fn foresee<'t>(&self, mut expected: usize, text: &'t [u8]) -> Option<(usize, u64, &'t [u8])> {
        for _ in 0..GUESSES {
            let (_, counter) = self.counters.get_index(expected)?;
            if let Some((value, after)) = text.strip_prefix(&*counter.spelling).and_then(short_number) {
                return Some((expected, value, after));
            }
            expected = counter.next;
        }
        None
    }

    /// The index of the counter on `line`, which is made if it is new, and the line's number.
    fn look_up(&mut self, path: &'a Path, line: &[u8]) -> Option<(usize, u64)> {
        let (spelling, key, value) = split_line(line)?;
        let key = canonical(key);
        if let Some(index) = self.counters.get_index_of(&*key) {
            return Some((index, value));
        }
        let (index, rule) = (self.counters.len(), Rule::of(&key));
        let counter = Counter {
            spelling: spelling.into(),
            next: index + 1,
            value: if rule == Rule::Fact { value.into() } else { 0 },
            rule,
            marks: Marks::of(&key),
            may_end_dump: LAST_KEYS.contains(&&*key),
            path,
        };
        self.counters.insert(key.into(), counter);
        Some((index, value))
    }

    fn expect_build(&mut self, build: BuildMarks<'a>) -> anyhow::Result<()> {
        let Some(first) = &self.first else {
            self.first = Some(build);
            return Ok(());
        };
        let (one, other) = (first.path.display(), build.path.display());
        let difference = if first.generation != build.generation {
            format!("{one} is from CPython {} and {other} from {}", first.generation, build.generation)
        } else if first.flags != build.flags {
            format!("{one} and {other} specialize different opcodes")
        } else {
            return Ok(());
        };
        bail!("mixed versions: {difference}; keep each version's dumps in a folder of its own")
    }

    /// Adds dumps that were read apart.
    pub fn add_totals(&mut self, other: Self) -> anyhow::Result<()> {
        other.first.into_iter().try_for_each(|build| self.expect_build(build))?;
        for (key, counter) in other.counters {
            match self.counters.get_mut(&key) {
                Some(known) => known.add(&key, counter.value, counter.path)?,
                None => drop(self.counters.insert(key, counter)),
            }
        }
        self.files += other.files;
        self.warnings.extend(other.warnings);
        Ok(())
    }

    pub fn finish(self) -> Raw {
        let counters = self.counters.into_iter().map(|(key, counter)| (key.into(), counter.value)).collect();
        Raw { counters, files: Some(self.files), warnings: self.warnings, ..Raw::default() }
    }
}

/// Where the counters start: after a title, or after whatever else the program wrote to stderr.
pub(super) fn start(text: &[u8]) -> Option<usize> {
    let mut offset = 0;
    // Lines of other counters just above the first op's are part of the dump.
    let mut run_start = 0;
    for line in text.split_inclusive(|&byte| byte == b'\n') {
        let trimmed = line.trim_ascii();
        if trimmed.starts_with(b"opcode[") || trimmed.starts_with(b"uops[") {
            return Some(run_start);
        }
        offset += line.len();
        // A title may end in a time of day, which has no space after its colon.
        let is_counter = split_line(line).is_some_and(|(spelling, ..)| spelling.ends_with(b" "));
        if !is_counter && !trimmed.is_empty() {
            run_start = offset;
        }
    }
    None
}

/// A counter's line up to its number, its key, and the number.
fn split_line(line: &[u8]) -> Option<(&[u8], &str, u64)> {
    let text = str::from_utf8(line).ok()?.trim_ascii_end();
    let (key, digits) = text.split_once(':').map(|(key, digits)| (key.trim_ascii(), digits.trim_ascii()))?;
    let is_key = key.starts_with(char::is_alphabetic) && !is_reserved(key);
    is_key.then_some((&line[..text.len() - digits.len()], key, digits.parse().ok()?))
}

fn is_ignored(line: &[u8]) -> bool {
    let line = line.trim_ascii();
    line.is_empty() || line == HEADER || line.starts_with(b"#")
}

/// A number too short to overflow that fills the rest of its line, and the text after that line.
fn short_number(text: &[u8]) -> Option<(u64, &[u8])> {
    const SAFE_DIGITS: usize = u64::MAX.ilog10() as usize;
    let (mut value, mut length) = (0, 0);
    for digit in text.iter().take(SAFE_DIGITS).take_while(|byte| byte.is_ascii_digit()) {
        (value, length) = (value * 10 + u64::from(digit - b'0'), length + 1);
    }
    match &text[length..] {
        [b'\n', after @ ..] | [b'\r', b'\n', after @ ..] if length > 0 => Some((value, after)),
        _ => None,
    }
}

fn not_a_dump(path: &Path, text: &[u8]) -> anyhow::Error {
    let place = path.display();
    match text.trim_ascii() {
        [] => anyhow!("{place} is empty, so its dump is truncated. {TRUNCATED_REMEDY}"),
        [0xff, 0xfe, ..] | [0xfe, 0xff, ..] => anyhow!("{place} is UTF-16; save it as UTF-8"),
        _ => anyhow!(
            "{place} is not a pystats dump or summary: no line starts with `opcode[`, nor the file with `{{`"
        ),
    }
}

/// The error for `line`, which starts `remaining` bytes before the end of `text`.
fn bad_line(path: &Path, text: &[u8], remaining: usize, line: &[u8]) -> anyhow::Error {
    let number = 1 + memchr::memchr_iter(b'\n', &text[..text.len() - remaining]).count();
    let quoted: String = String::from_utf8_lossy(line.trim_ascii()).chars().take(100).collect();
    let place = format!("{}:{number}", path.display());
    if line.trim_ascii().contains(&b'\r') {
        anyhow!("{place}: lines end in a carriage return alone; save the file with LF or CRLF")
    } else if line.ends_with(b"\n") {
        anyhow!(
            "{place}: `{quoted}` is not `KEY: COUNT` with a plain count below 2^64; mend or remove the line"
        )
    } else {
        anyhow!("{place}: the dump is truncated in the middle of `{quoted}`. {TRUNCATED_REMEDY}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;
    use std::collections::BTreeMap;

    const FIRST_KEY: &str = "opcode[BINARY_SLICE].specializable";
    /// Keys that are prefixes of one another, to mislead the guess at the next line.
    const KEYS: [&str; 5] = ["Frames", "Frames 1", "Frames pushed", "opcode[A].x", "opcode[A].x[1]"];
    const ENDINGS: [&str; 4] = ["\n", "\r\n", " \n", "\n\n"];

    fn lines() -> impl Strategy<Value = Vec<(usize, u64, bool, usize)>> {
        let value = prop_oneof![0..100u64, any::<u64>(), Just(u64::MAX)];
        prop::collection::vec((0..KEYS.len(), value, any::<bool>(), 0..ENDINGS.len()), 0..20)
    }

    fn text(lines: &[(usize, u64, bool, usize)]) -> String {
        let line = |&(key, value, is_padded, ending): &(usize, u64, bool, usize)| {
            let pad = if is_padded { " " } else { "" };
            format!("{pad}{}{pad}: {value}{}", KEYS[key], ENDINGS[ending])
        };
        format!("{FIRST_KEY} : 1\n{}{}: 0\n", lines.iter().map(line).collect::<String>(), LAST_KEYS[3])
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn totals_are_plain_sums_however_dumps_are_batched(
            dumps in prop::collection::vec(lines(), 1..6),
            batch in 1..6usize,
        ) {
            let mut expected = BTreeMap::from([(FIRST_KEY.to_owned(), 1), (LAST_KEYS[3].into(), 0)]);
            for &(key, value, ..) in dumps.iter().flatten() {
                *expected.entry(KEYS[key].into()).or_default() += i128::from(value);
            }
            let mut all = DumpSum::default();
            for batch in dumps.chunks(batch) {
                let mut totals = DumpSum::default();
                batch.iter().for_each(|lines| totals.add_dump("a".as_ref(), text(lines).as_bytes()).unwrap());
                all.add_totals(totals).unwrap();
            }
            let raw = all.finish();
            prop_assert_eq!(raw.files, Some(dumps.len() as i128));
            prop_assert_eq!(BTreeMap::from_iter(raw.counters), expected);
        }

        #[test]
        fn a_dump_cut_before_its_last_number_is_refused(lines in lines(), cut: prop::sample::Index) {
            let text = text(&lines);
            let cut = &text.as_bytes()[..cut.index(text.len() - 1)];
            prop_assert!(DumpSum::default().add_dump("a".as_ref(), cut).is_err());
        }

        #[test]
        fn a_dump_without_its_start_is_refused(lines in lines(), cut: prop::sample::Index) {
            let text = text(&lines);
            let rest = &text.as_bytes()[1 + cut.index(text.len())..];
            prop_assert!(DumpSum::default().add_dump("a".as_ref(), rest).is_err());
        }
    }
}
