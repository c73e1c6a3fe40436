//! What a process's log has said so far.

use super::record::{COUNTER_BYTES, LOG_KIND, Record};
use crate::runtime::Meanings;

/// A unit that was armed.
pub struct Armed {
    pub probes: u32,
    pub marks: u32,
    /// It is decoded only if it ran.
    pub unit: Box<[u8]>,
    /// How many lists of features had been logged when it was loaded.
    pub features: usize,
}

/// What some counters belong to.
pub enum Counted {
    Unit(Armed),
    /// Stops at offset `pc` of the unit whose counters start at `base`.
    Stop {
        base: u32,
        pc: u32,
    },
    GcTime,
}

#[derive(Default)]
pub struct Logged {
    pub version: String,
    pub counted: Meanings<Counted>,
    features: Vec<Vec<String>>,
    pub precompiled: Vec<String>,
    pub damaged: bool,
}

impl Logged {
    pub fn note(&mut self, kind: u32, bytes: &[u8]) {
        let span = |first: u32, count: u32| first..first.saturating_add(count.saturating_mul(COUNTER_BYTES));
        match postcard::from_bytes(bytes) {
            _ if kind != LOG_KIND => {}
            Ok(Record::Start { version, gc_ns_counter }) => {
                self.version = version.into();
                self.counted.insert(span(gc_ns_counter, 1), Counted::GcTime);
            }
            Ok(Record::Features(features)) => self.features.push(features),
            Ok(Record::Unit { base, probes, marks, unit }) => {
                let armed = Armed { probes, marks, unit: unit.into(), features: self.features.len() };
                self.counted.insert(span(base, probes.saturating_add(marks).max(1)), Counted::Unit(armed));
            }
            Ok(Record::Stop { counter, base, pc }) => {
                self.counted.insert(span(counter, 1), Counted::Stop { base, pc })
            }
            Ok(Record::Precompiled(fasl)) => self.precompiled.push(fasl.into()),
            Err(_) => self.damaged = true,
        }
    }

    /// `*features*` as they were when a unit was loaded.
    pub fn features_of(&self, armed: &Armed) -> &[String] {
        self.features[..armed.features].last().map_or(&[], Vec::as_slice)
    }
}
