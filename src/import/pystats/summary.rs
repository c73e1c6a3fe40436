//! The JSON of `summarize_stats.py --json-output`: one flat object of counters, with tables of names.

use super::keys::{Rule, canonical, is_reserved};
use super::names::Defines;
use super::raw::{Embedded, Raw};
use super::stats::Stats;
use anyhow::{Context, ensure};
use serde::de::{self, MapAccess, Visitor};
use serde::ser::SerializeMap;
use serde::{Deserializer, Serializer};
use std::{fmt, io};

const FILES: &str = "__nfiles__";
const SPECIALIZED: &str = "_specialized_instructions";
const CALL_KINDS: &str = "_stats_defines";
const FAILURES: &str = "_defines";
/// Ours alone: once its opcodes have names, nothing else shows that a summary is of 3.11 or 3.12.
const VERSION: &str = "_python_version";

/// Room for the sum of a million 64-bit counters, and for sums of such sums in 128 bits.
const MAX_COUNT: u128 = 1 << 84;

pub(super) fn read(text: &[u8]) -> anyhow::Result<Raw> {
    let mut parser = serde_json::Deserializer::from_slice(text);
    let parsed = parser.deserialize_map(Summary).and_then(|raw| parser.end().map(|()| raw));
    let mut raw = parsed.context("not a pystats summary, which is plain JSON with whole numbers")?;
    ensure!(
        raw.counters.keys().any(|key| key.starts_with("opcode[") || key.starts_with("uops[")),
        "not a pystats summary: it counts no opcode"
    );
    let Embedded { specialized, call_kinds, failures, .. } = &mut raw.embedded;
    for name in
        call_kinds.iter_mut().chain(failures).flat_map(Defines::values_mut).flatten().chain(specialized)
    {
        *name = name.trim().into();
        let is_identifier = name.bytes().all(|byte| byte == b'_' || byte.is_ascii_alphanumeric());
        ensure!(
            is_identifier,
            "`{name}`, in its tables of names, is no C identifier; write the summary again"
        );
    }
    distrust_summed_facts(&mut raw);
    Ok(raw)
}

/// The script adds up every key. Flags above 1 show that it has; sizes may then be sums too.
fn distrust_summed_facts(raw: &mut Raw) {
    let values =
        |rule| raw.counters.iter().filter(move |(key, _)| Rule::of(key) == rule).map(|(_, value)| *value);
    let Some(files) = raw.files.filter(|&files| files > 1) else { return };
    if values(Rule::Flag).all(|flag| flag <= 1) || values(Rule::Fact).all(|fact| fact == 0) {
        return;
    }
    let verdict = if values(Rule::Fact).all(|fact| fact % files == 0) {
        raw.counters.retain(|key, _| Rule::of(key) != Rule::Fact);
        "are all multiples of that, so they are left out"
    } else {
        "may be sums"
    };
    raw.notes.push(format!(
        "The summary's writer added up the flags of {files} files, and its `.metadata.` values {verdict}. \
         Read the dumps themselves, or use `--sizes-from`."
    ));
}

struct Summary;

impl<'de> Visitor<'de> for Summary {
    type Value = Raw;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object of counters")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Raw, A::Error> {
        let mut raw = Raw::default();
        while let Some(key) = map.next_key::<String>()? {
            let (key, embedded) = (key.trim_ascii(), &mut raw.embedded);
            match key {
                FILES => raw.files = Some(count(&mut map, key)?),
                VERSION => embedded.version = map.next_value()?,
                SPECIALIZED => embedded.specialized = map.next_value()?,
                CALL_KINDS => embedded.call_kinds = map.next_value()?,
                FAILURES => embedded.failures = map.next_value()?,
                _ if is_reserved(key) => drop(embedded.extras.insert(key.into(), map.next_value()?)),
                _ => {
                    let value = count(&mut map, key)?;
                    if raw.counters.insert(canonical(key).into(), value).is_some() {
                        return Err(de::Error::custom(format_args!("`{key}` is there twice")));
                    }
                }
            }
        }
        Ok(raw)
    }
}

/// Read as 128 bits: some versions let a counter wrap below zero, and the script's sums then pass 64.
fn count<'de, A: MapAccess<'de>>(map: &mut A, key: &str) -> Result<i128, A::Error> {
    let value = map.next_value::<u128>().ok().filter(|&value| value < MAX_COUNT);
    value.map(u128::cast_signed).ok_or_else(|| de::Error::custom(format_args!("`{key}` is not a count")))
}

impl Stats {
    /// Writes a summary that both opcost and `summarize_stats.py` read.
    pub fn write_json(&self, out: &mut dyn io::Write) -> io::Result<()> {
        let specialized: Vec<_> =
            self.names.heads.keys().filter(|op| self.names.is_specialized(op)).collect();
        // The script looks up every kind that occurs, named or not.
        let mut failures = self.names.failures.clone();
        for kind in self.opcodes.values().flat_map(|op| op.failure_kinds.keys()) {
            failures.entry(*kind).or_default();
        }
        let mut serializer = serde_json::Serializer::new(io::BufWriter::new(out));
        let mut map = serializer.serialize_map(None)?;
        self.counters.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        self.files.iter().try_for_each(|files| map.serialize_entry(FILES, files))?;
        map.serialize_entry(SPECIALIZED, &specialized)?;
        map.serialize_entry(CALL_KINDS, &self.names.call_kinds)?;
        map.serialize_entry(FAILURES, &failures)?;
        if self.needs_stated_version() {
            map.serialize_entry(VERSION, &self.version)?;
        }
        self.extras.iter().try_for_each(|(key, value)| map.serialize_entry(key, value))?;
        map.end()?;
        io::Write::flush(&mut serializer.into_inner())
    }
}
