//! The table files of SBCL's `dyncount.lisp`.
//!
//! A table has three lines of comment, a line that names a hash test, a reader and a writer, and then a
//! name, a count and a total cost per line. It is read as data: the functions that it names are never run.

use crate::profile::{ContextId, Metric, Op, Profile, Recording, Runtime, Tally, Tier};
use anyhow::{Context, bail, ensure};
use std::collections::HashSet;
use std::path::Path;

/// How far into a file the line that names the reader may be.
const HEADER_BYTES: usize = 8192;

/// Whether `bytes` look like a dyncount table.
pub fn recognises(bytes: &[u8]) -> bool {
    text(&bytes[..bytes.len().min(HEADER_BYTES)]).lines().any(names_the_reader)
}

/// Reads the table in `bytes`, which came from `path`.
pub fn read(path: &Path, bytes: &[u8]) -> anyhow::Result<Profile> {
    let text = text(bytes);
    let mut lines = text.lines().zip(1..);
    let comment: Vec<&str> =
        lines.by_ref().map(|(line, _)| line).take_while(|line| !names_the_reader(line)).collect();
    let mut recording = Recording::new(runtime(&comment));
    let mut names = HashSet::new();
    let mut rows =
        lines.filter(|(line, _)| !line.trim().is_empty() && !line.trim().starts_with(';')).peekable();
    while let Some((line, number)) = rows.next() {
        let place = || format!("{}, line {number}", path.display());
        let (name, tally) = row(line).with_context(place)?;
        // "5.0d7" cut to "5.0" would still be a number.
        let may_be_cut = rows.peek().is_none() && text.ends_with(line) && !has_exponent(line);
        ensure!(!may_be_cut, "{}: the table is cut short. Save it again, or end the line", place());
        ensure!(
            names.insert(name.clone()),
            "{}: {name:?} has a row already. Give each table a file of its own",
            place()
        );
        if tally[Metric::Count] > 0 {
            let op = recording.ops.intern(Op::new(Tier::VOP, &name));
            recording.add(ContextId::ROOT, op, &tally);
        }
    }
    ensure!(!names.is_empty(), "{}: the dyncount table has no rows", path.display());
    Ok(Profile { recordings: vec![recording], ..Profile::default() })
}

fn text(bytes: &[u8]) -> String {
    let text = anstream::adapter::strip_str(&String::from_utf8_lossy(bytes)).to_string();
    text.trim_start_matches('\u{feff}').replace("\r\n", "\n").replace('\r', "\n")
}

fn names_the_reader(line: &str) -> bool {
    let ends_with = |word: &str, name: &str| word.to_ascii_uppercase().ends_with(name);
    matches!(line.split_whitespace().collect::<Vec<_>>()[..],
        [_, reader, writer] if ends_with(reader, "STATS-READER") && ends_with(writer, "STATS-WRITER"))
}

/// The runtime in the comment's "SBCL version 2.6.5 on example".
fn runtime(comment: &[&str]) -> Runtime {
    let stated = comment.iter().rev().find_map(|line| {
        let (vm, rest) = line.split_once("version").filter(|(vm, _)| vm.ends_with(char::is_whitespace))?;
        Some((vm.trim(), rest.split_whitespace().next()?))
    });
    let (vm, version) = stated.unwrap_or(("SBCL", "unknown"));
    Runtime { vm: vm.into(), version: version.into(), ..Runtime::default() }
}

fn row(line: &str) -> anyhow::Result<(String, Tally)> {
    const SHAPE: &str = "expected a quoted name, a count and a cost, as in \"MOVE\" 1.0d7 2.0d7";
    let (name, rest) = lisp_string(line.trim()).context(SHAPE)?;
    let [count, cost] = rest.split_whitespace().collect::<Vec<_>>()[..] else { bail!(SHAPE) };
    let (count, cost) = (whole_number(count)?, whole_number(cost)?);
    ensure!(count > 0 || cost == 0, "{name:?} has a cost but a count of 0");
    Ok((name, Tally::count(count).with(Metric::OwnCost, cost)))
}

/// The string that `text` starts with, and what follows it.
fn lisp_string(text: &str) -> Option<(String, &str)> {
    let mut chars = text.strip_prefix('"')?.chars();
    let mut string = String::new();
    loop {
        match chars.next()? {
            '"' => return Some((string, chars.as_str())),
            '\\' => string.push(chars.next()?),
            other => string.push(other),
        }
    }
}

const EXPONENT_MARKERS: [char; 10] = ['d', 'D', 'e', 'E', 'f', 'F', 'l', 'L', 's', 'S'];

fn has_exponent(line: &str) -> bool {
    line.split_whitespace().next_back().is_some_and(|number| number.contains(EXPONENT_MARKERS))
}

fn whole_number(word: &str) -> anyhow::Result<u64> {
    if let Ok(integer) = word.parse() {
        return Ok(integer);
    }
    let number: f64 = word
        .replace(EXPONENT_MARKERS, "e")
        .parse()
        .ok()
        .with_context(|| format!("{word:?} is not a Lisp number"))?;
    ensure!(
        number >= 0.0 && number.fract() == 0.0,
        "{word} is not a whole number of 0 or more. If this table is a comparison, give its two sides to `opcost diff`"
    );
    ensure!(number < u64::MAX as f64, "{word} does not fit in 64 bits");
    Ok(number as u64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    const HEAD: &str = "Contents of #<HASH-TABLE>\nSBCL version 2.6.5 on example\nSaturday\n\
                        EQUAL SB-DYNCOUNT::STATS-READER SB-DYNCOUNT::STATS-WRITER\n";

    fn rows(text: &str) -> Result<Vec<(String, u64, u64)>, String> {
        let profile = read(Path::new("t.stats"), text.as_bytes()).map_err(|error| format!("{error:#}"))?;
        let ops = profile.recordings[0].op_totals();
        Ok(ops
            .iter()
            .map(|(op, tally)| (op.name.to_string(), tally[Metric::Count], tally[Metric::OwnCost]))
            .collect())
    }

    #[test]
    fn keeps_counts_and_costs() {
        let text =
            format!("{HEAD}\"MOVE\" 1.0d0 0.0d0\n\"CALL\" 6617363.0d0 1.72051438d8\n\"IDLE\" 0.0d0 0.0d0\n");
        assert!(recognises(text.as_bytes()));
        let expected = vec![("CALL".into(), 6_617_363, 172_051_438), ("MOVE".into(), 1, 0)];
        assert_eq!(rows(&text), Ok(expected.clone()));
        assert_eq!(rows(&format!("\u{feff}Title\n{}", text.replace('\n', " \r\n\r\n"))), Ok(expected));
    }

    #[test]
    fn the_runtime_is_named_without_colour_codes_or_a_bom() {
        let coloured = HEAD.replace("SBCL version 2.6.5", "\x1b[1;31mSBCL\x1b[0m version 2.6.5\x1b[0m");
        let starting_there = format!("\u{feff}{}", HEAD.split_once('\n').unwrap().1);
        for head in [HEAD, &coloured, &starting_there] {
            let profile = read(Path::new("t"), format!("{head}\"MOVE\" 1.0d0 0.0d0\n").as_bytes()).unwrap();
            assert_eq!(profile.recordings[0].runtime.to_string(), "SBCL 2.6.5");
        }
    }

    #[test]
    fn refuses_bad_rows_by_line() {
        for (row, cause) in [
            ("\"A\" #.(run-program) 1.0d0\n", "is not a Lisp number"),
            ("MOVE 1.0d0 1.0d0\n", "expected a quoted name"),
            ("\"A\" 1.0d0\n", "expected a quoted name"),
            ("\"A\" 0.5d0 -3.0d0\n", "comparison"),
            ("\"A\" 1.0d30 1.0d0\n", "64 bits"),
            ("\"A\" 0.0d0 1.0d0\n", "count of 0"),
            ("\"A\" 1.0d7 5.0", "cut short"),
            ("\"FIRST\" 1.0d0 1.0d0\n", "has a row already"),
        ] {
            let error = rows(&format!("{HEAD}\"FIRST\" 1.0d0 1.0d0\n{row}")).unwrap_err();
            assert!(error.starts_with("t.stats, line 6: ") && error.contains(cause), "{error}");
        }
        assert!(rows(HEAD).unwrap_err().contains("no rows"));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn reads_what_lisp_prints(table in prop::collection::btree_map("[ -~]{1,12}", (1..1u64 << 53, 0..1u64 << 53), 1..8)) {
            let double = |number: u64| format!("{:e}", number as f64).replace('e', "d");
            let mut text = HEAD.to_owned();
            for (name, &(count, cost)) in &table {
                let name = name.replace('\\', "\\\\").replace('"', "\\\"");
                text += &format!("\"{name}\" {} {}\n", double(count), double(cost));
            }
            prop_assert_eq!(rows(&text), Ok(table.into_iter().map(|(name, (count, cost))| (name, count, cost)).collect()));
        }

        #[test]
        fn never_panics(tail in r#"(["\\ \n;d.0-9A-]|\PC){0,60}"#) {
            let _ = rows(&format!("{HEAD}{tail}"));
        }
    }
}
