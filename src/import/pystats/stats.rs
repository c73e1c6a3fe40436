//! One input's counters, named and sorted by what they count.

use super::choice::{Choice, Evidence, Naming};
use super::keys::{Rule, index, split_key};
use super::names::BuildNames;
use super::raw::Raw;
use super::release::Release;
use crate::profile::Runtime;
use anyhow::ensure;
use indexmap::IndexMap;
use std::collections::BTreeMap;

/// The variant of a runtime whose counts were imported.
pub(super) const VARIANT: &str = "pystats";

const SIZES_FROM_KEYS: &str = "Sizes are from the dumps' metadata, so they include a pystats build's own \
    counting code, which changes the ranking. Give `--sizes-from` a plain JIT build of the same version.";

/// Far above any stencil, and low enough that count × size adds up in 128 bits.
const MAX_SIZE: i128 = 1 << 20;

/// The counters of a dump, a folder of dumps or a summary.
#[derive(Clone, Debug)]
pub struct Stats {
    /// `3.14`: a dump does not show its micro version.
    pub version: String,
    /// The layout that it has.
    pub release: &'static Release,
    /// The names of its build.
    pub names: BuildNames,
    /// How many dumps it adds up.
    pub files: Option<i128>,
    /// The interpreter's instructions.
    pub opcodes: BTreeMap<String, OpStats>,
    /// The JIT's.
    pub uops: BTreeMap<String, OpStats>,
    /// Every counter that is not in `opcodes` or `uops`, by its key, in the order of the dump.
    pub others: IndexMap<String, i128>,
    /// What the reader of a report should know about the counts.
    pub notes: Vec<String>,
    /// What was odd about the files, which is no part of the report.
    pub warnings: Vec<String>,
    /// Where the uops' sizes came from, if any has one.
    pub size_note: Option<String>,
    pub(super) counters: IndexMap<String, i128>,
    pub(super) extras: serde_json::Map<String, serde_json::Value>,
}

/// The counters of one opcode or uop. Dumps leave out those that are 0.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct OpStats {
    /// Whether the dump flags it as the head of a family.
    pub specializable: bool,
    /// Its executions.
    pub count: i128,
    /// Attempts to specialize it that succeeded.
    pub success: i128,
    /// Those that failed.
    pub failure: i128,
    /// Executions of its specialized forms that completed.
    pub hit: i128,
    /// Executions that were not specialized.
    pub deferred: i128,
    /// Failed guards. A family's head repeats those of its members.
    pub miss: i128,
    /// Times that a specialized form was given up.
    pub deopt: i128,
    /// Failures, by the number of their reason.
    pub failure_kinds: BTreeMap<u32, i128>,
    /// How often each op ran straight after it.
    pub successors: BTreeMap<String, i128>,
    /// Bytes of machine code in its stencil.
    pub code_size: Option<u64>,
    /// Bytes of data beside that code.
    pub data_size: Option<u64>,
}

impl Stats {
    pub(super) fn new(raw: Raw, naming: &Naming) -> anyhow::Result<Self> {
        let Choice { version, release, names, notes } =
            Evidence::of(&raw.counters).choose(&raw.embedded, naming)?;
        let mut counters = IndexMap::with_capacity(raw.counters.len());
        for (key, value) in raw.counters {
            let total = counters.entry(with_names(key, &names));
            let is_flag = Rule::of(total.key()) == Rule::Flag;
            let total = total.or_default();
            *total = if is_flag { i128::from(*total + value != 0) } else { *total + value };
        }
        // Which dump came first must not show. Keys that every dump has keep the order that they have there.
        counters.sort_by_cached_key(|key, _| key.contains("].").then(|| key.clone()));

        let (mut opcodes, mut uops) = (BTreeMap::<_, OpStats>::new(), BTreeMap::<_, OpStats>::new());
        let mut others = IndexMap::new();
        for (key, &value) in &counters {
            let uop = split_key(key, "uops").or_else(|| split_key(key, "uop"));
            let is_known = match (split_key(key, "opcode"), uop) {
                (Some((name, field)), _) => opcodes.entry(name.into()).or_default().set(field, value),
                (_, Some((name, field @ (".metadata.code_size" | ".metadata.data_size")))) => {
                    ensure!(
                        value <= MAX_SIZE,
                        "`{key}` is {value}, and a stencil has at most {MAX_SIZE} bytes"
                    );
                    let uop = uops.entry(name.into()).or_default();
                    let size =
                        if field.ends_with("code_size") { &mut uop.code_size } else { &mut uop.data_size };
                    *size = value.try_into().ok();
                    true
                }
                (_, Some((name, field))) => {
                    let is_shown = matches!(field, ".execution_count" | ".specialization.miss");
                    (is_shown || field.starts_with(".pair_count"))
                        && uops.entry(name.into()).or_default().set(field, value)
                }
                _ => false,
            };
            if !is_known {
                others.insert(key.clone(), value);
            }
        }
        let size_note = uops.values().any(|uop| uop.code_size.is_some()).then(|| SIZES_FROM_KEYS.into());
        let (files, extras, notes) = (raw.files, raw.embedded.extras, [raw.notes, notes].concat());
        Ok(Self {
            version,
            release,
            names,
            files,
            opcodes,
            uops,
            others,
            notes,
            warnings: raw.warnings,
            size_note,
            counters,
            extras,
        })
    }

    /// The build, as far as the counters show it.
    pub fn runtime(&self) -> Runtime {
        let is_free_threaded = self.others.contains_key("Mutex sleeps (mutex_sleeps)");
        let variant = if is_free_threaded { format!("free-threaded {VARIANT}") } else { VARIANT.into() };
        Runtime {
            vm: "CPython".into(),
            version: self.version.clone(),
            variant: Some(variant),
            ..Runtime::default()
        }
    }

    /// Whether the build has an optimizer.
    pub fn has_tier2(&self) -> bool {
        self.others.contains_key("Optimization attempts") || !self.uops.is_empty()
    }

    /// Whether the counters alone, once named, would pass for those of another version.
    pub(super) fn needs_stated_version(&self) -> bool {
        Evidence::of(&self.counters).detected().0.version != self.version
    }
}

impl OpStats {
    /// Whether `field` is a known one.
    fn set(&mut self, field: &str, value: i128) -> bool {
        let counter = match field {
            ".specializable" => {
                self.specializable = value != 0;
                return true;
            }
            ".execution_count" => &mut self.count,
            ".specialization.success" => &mut self.success,
            ".specialization.failure" => &mut self.failure,
            ".specialization.hit" => &mut self.hit,
            ".specialization.deferred" => &mut self.deferred,
            ".specialization.miss" => &mut self.miss,
            ".specialization.deopt" => &mut self.deopt,
            _ => {
                let kind = index(field, ".specialization.failure_kinds").and_then(|kind| kind.parse().ok());
                match (kind, index(field, ".pair_count")) {
                    (Some(kind), _) => self.failure_kinds.entry(kind).or_default(),
                    (_, Some(next)) => self.successors.entry(next.into()).or_default(),
                    _ => return false,
                }
            }
        };
        *counter += value;
        true
    }
}

/// `key`, with names in place of opcode numbers.
fn with_names(key: String, names: &BuildNames) -> String {
    let name = |number: &str| {
        let number = number.parse().ok().filter(|_| !names.by_number.is_empty())?;
        Some(names.by_number.get(&number).cloned().unwrap_or_else(|| format!("<{number}>")))
    };
    let Some((Some(opcode), field)) = split_key(&key, "opcode").map(|(number, field)| (name(number), field))
    else {
        return key;
    };
    match index(field, ".pair_count").and_then(name) {
        Some(next) => format!("opcode[{opcode}].pair_count[{next}]"),
        None => format!("opcode[{opcode}]{field}"),
    }
}
