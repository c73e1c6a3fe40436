//! Gathers the records of one process's log.

use super::record::{LOG_KIND, Record};
use crate::runtime::Log;
use std::collections::HashMap;

/// A unit that was armed.
pub struct Armed<'a> {
    pub base: u32,
    pub probes: u32,
    pub marks: u32,
    pub unit: &'a [u8],
    /// Which of the log's lists of features it was loaded under.
    pub features: usize,
}

#[derive(Default)]
pub struct Records<'a> {
    pub version: &'a str,
    pub gc_ns_counter: Option<u32>,
    pub features: Vec<Vec<String>>,
    pub units: Vec<Armed<'a>>,
    /// Each stop's counter and place, by the base of its unit.
    pub stops: HashMap<u32, Vec<(u32, u32)>>,
    pub precompiled: Vec<&'a str>,
    pub damaged: bool,
}

impl<'a> Records<'a> {
    pub fn read(log: &'a Log) -> Self {
        let mut all = Self { features: vec![Vec::new()], ..Self::default() };
        for (_, bytes) in log.records().filter(|&(kind, _)| kind == LOG_KIND) {
            match postcard::from_bytes(bytes) {
                Ok(Record::Start { version, gc_ns_counter }) => {
                    (all.version, all.gc_ns_counter) = (version, Some(gc_ns_counter));
                }
                Ok(Record::Features(features)) => all.features.push(features),
                Ok(Record::Unit { base, probes, marks, unit }) => {
                    all.units.push(Armed { base, probes, marks, unit, features: all.features.len() - 1 });
                }
                Ok(Record::Stop { counter, base, pc }) => {
                    all.stops.entry(base).or_default().push((counter, pc))
                }
                Ok(Record::Precompiled(fasl)) => all.precompiled.push(fasl),
                Err(_) => all.damaged = true,
            }
        }
        all
    }
}
