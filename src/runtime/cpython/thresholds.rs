//! The one table of thresholds. A value v fires on event v + 1.

use super::build::Build;
use super::versions::VERSIONS;
use crate::report::{Cell, Column, Kind, Report, Table};
use crate::runtime::Settings;
use std::collections::BTreeMap;

/// A number that decides when the specializer or the JIT goes to work.
#[derive(Debug)]
pub struct Threshold {
    /// Its name in `--set`.
    pub name: &'static str,
    /// What happens, and on which event.
    pub meaning: &'static str,
    /// The value that `--aggressive` gives it.
    pub aggressive: u32,
    /// Its least value.
    pub least: u32,
    /// Why it can be no less, and why the aggressive value is what it is.
    pub reason: &'static str,
    /// Whether it belongs to the JIT.
    pub jit: bool,
    /// Its stock value in each version that has it.
    pub stock: &'static [Stock],
}

/// A threshold in one version of CPython.
#[derive(Debug)]
pub struct Stock {
    /// The minor version.
    pub minor: u8,
    /// CPython's name for it.
    pub constant: &'static str,
    /// Its value.
    pub value: u32,
    /// The backoff bits that go with it.
    pub(super) backoff: u16,
    /// Its greatest value.
    pub greatest: u32,
    /// The variable that CPython reads it from, and the value that [`STRESS_VARIABLE`] gives it.
    pub(super) variable: Option<(&'static str, u32)>,
}

const fn stock(minor: u8, constant: &'static str, value: u32, backoff: u16, greatest: u32) -> Stock {
    Stock { minor, constant, value, backoff, greatest, variable: None }
}

pub(super) const WARMUP: &str = "warmup";
pub(super) const COOLDOWN: &str = "cooldown";
pub(super) const JUMP_BACKWARD: &str = "jump-backward";
pub(super) const SIDE_EXIT: &str = "side-exit";
pub(super) const RESUME: &str = "resume";

pub(super) const STRESS_VARIABLE: &str = "PYTHON_JIT_STRESS";

const WHY_NO_GREATER: &str = "a counter has 12 bits, and 13 from 3.15; 3.11's can only be lowered";

/// Every threshold.
pub static THRESHOLDS: [Threshold; 5] = [
    Threshold {
        name: WARMUP,
        meaning: "runs of an instruction before it specializes (3.11: entries and backward jumps of its function)",
        aggressive: 1,
        least: 1,
        reason: "specializing on the first run fails for ops such as STORE_ATTR, whose storage does not exist yet",
        jit: false,
        stock: &[
            stock(11, "QUICKENING_WARMUP_DELAY - 1", 7, 0, 7),
            stock(12, "ADAPTIVE_WARMUP_VALUE", 1, 1, 4095),
            stock(13, "ADAPTIVE_WARMUP_VALUE", 1, 1, 4095),
            stock(14, "ADAPTIVE_WARMUP_VALUE", 1, 1, 4095),
            stock(15, "ADAPTIVE_WARMUP_VALUE", 1, 1, 8191),
        ],
    },
    Threshold {
        name: COOLDOWN,
        meaning: "misses of a specialized instruction before it specializes again (3.11: before it turns adaptive)",
        aggressive: 1,
        least: 1,
        reason: "with 0, an instruction that misses as soon as it is specialized never runs, and CPython hangs",
        jit: false,
        stock: &[
            stock(11, "miss_counter_start() - 1", 52, 0, 52),
            stock(12, "ADAPTIVE_COOLDOWN_VALUE", 52, 0, 4095),
            stock(13, "ADAPTIVE_COOLDOWN_VALUE", 52, 0, 4095),
            stock(14, "ADAPTIVE_COOLDOWN_VALUE", 52, 0, 4095),
            stock(15, "ADAPTIVE_COOLDOWN_VALUE", 52, 0, 8191),
        ],
    },
    Threshold {
        name: JUMP_BACKWARD,
        meaning: "backward jumps of a loop before the JIT starts a trace there",
        aggressive: 15,
        least: 1,
        reason: "a trace needs bytecode that has run; 16 runs fill the branch history that it follows",
        jit: true,
        stock: &[
            stock(13, "JUMP_BACKWARD_INITIAL_VALUE", 16, 4, 4095),
            stock(14, "JUMP_BACKWARD_INITIAL_VALUE", 4095, 12, 4095),
            Stock {
                variable: Some(("PYTHON_JIT_JUMP_BACKWARD_INITIAL_VALUE", 63)),
                ..stock(15, "JUMP_BACKWARD_INITIAL_VALUE", 4000, 6, 8191)
            },
        ],
    },
    Threshold {
        name: SIDE_EXIT,
        meaning: "exits from a trace at one place before the JIT starts a side trace there",
        aggressive: 15,
        least: 1,
        reason: "a trace needs bytecode that has run; 16 runs fill the branch history that it follows",
        jit: true,
        stock: &[
            stock(13, "COLD_EXIT_INITIAL_VALUE", 64, 6, 4095),
            stock(14, "SIDE_EXIT_INITIAL_VALUE", 4095, 12, 4095),
            Stock {
                variable: Some(("PYTHON_JIT_SIDE_EXIT_INITIAL_VALUE", 63)),
                ..stock(15, "SIDE_EXIT_INITIAL_VALUE", 4000, 6, 8191)
            },
        ],
    },
    Threshold {
        name: RESUME,
        meaning: "entries to a function, after its first, before the JIT starts a trace there",
        aggressive: 31,
        least: 1,
        reason: "a trace needs bytecode that has run; about twice jump-backward lets a function's loops go first",
        jit: true,
        stock: &[Stock {
            variable: Some(("PYTHON_JIT_RESUME_INITIAL_VALUE", 127)),
            ..stock(15, "RESUME_INITIAL_VALUE", 8190, 6, 8191)
        }],
    },
];

impl Threshold {
    /// The threshold that `name` names, in any letter case and with `_` for `-`.
    pub fn named(name: &str) -> Result<&'static Self, String> {
        let name = name.trim().to_lowercase().replace('_', "-");
        THRESHOLDS.iter().find(|threshold| threshold.name == name).ok_or_else(|| {
            let names: Vec<_> = THRESHOLDS.iter().map(|threshold| threshold.name).collect();
            format!("there is no threshold `{name}`; use one of {}", names.join(", "))
        })
    }

    /// Reads a value that at least one version accepts.
    pub fn parse_value(&self, text: &str) -> Result<u32, String> {
        let value =
            text.trim().parse().map_err(|_| format!("{} must be a whole number, not `{text}`", self.name))?;
        self.check(value, self.stock.iter().map(|stock| stock.greatest).max().unwrap_or(0))
    }

    fn check(&self, value: u64, greatest: u32) -> Result<u32, String> {
        let Self { name, least, .. } = self;
        let why = if value < u64::from(*least) { self.reason } else { WHY_NO_GREATER };
        let valid = u32::try_from(value).ok().filter(|value| (*least..=greatest).contains(value));
        valid.ok_or_else(|| format!("{name} must be from {least} to {greatest}, not {value}: {why}"))
    }

    /// Its stock value in a build, or why the build lacks it.
    fn in_build(&self, build: &Build) -> Result<&'static Stock, String> {
        let stock = self.stock.iter().find(|stock| stock.minor == build.version().minor);
        match stock {
            None => Err(format!("it came with 3.{}", self.stock[0].minor)),
            Some(_) if self.jit && build.jit.is_none() => Err("it has no JIT".into()),
            Some(_) if !build.specializes() => Err("it does not specialize".into()),
            Some(stock) => Ok(stock),
        }
    }
}

impl Stock {
    /// The value that CPython takes from the user's environment. Its own variable has the last word.
    fn by_variable(&self) -> Option<u32> {
        let (name, under_stress) = self.variable?;
        let stressed =
            std::env::var(STRESS_VARIABLE).is_ok_and(|value| !value.is_empty() && !value.starts_with('0'));
        let own = std::env::var(name)
            .ok()
            .and_then(|text| text.parse().ok())
            .filter(|value| (1..=self.greatest).contains(value));
        own.or(stressed.then_some(under_stress))
    }
}

/// A threshold as it is in one process.
#[derive(Clone, Copy)]
pub(super) struct InForce {
    pub stock: &'static Stock,
    pub value: u32,
}

pub(super) fn sets_jit_threshold(settings: &Settings) -> bool {
    settings.aggressive
        || THRESHOLDS.iter().any(|each| each.jit && settings.thresholds.contains_key(each.name))
}

/// The thresholds of one build under some settings.
pub(super) struct Thresholds {
    pub values: BTreeMap<&'static str, InForce>,
    /// Why some of the settings cannot be put in force.
    pub refusals: Vec<String>,
    /// The names of those that CPython's own variables set.
    pub by_variable: Vec<&'static str>,
}

impl Thresholds {
    pub fn new(settings: &Settings, build: &Build) -> Self {
        let (mut values, mut refusals, mut by_variable) = (BTreeMap::new(), Vec::new(), Vec::new());
        for threshold in &THRESHOLDS {
            let (name, runtime) = (threshold.name, build.runtime());
            let asked = settings.thresholds.get(name);
            let stock = match threshold.in_build(build) {
                Ok(stock) => stock,
                Err(why) => {
                    refusals.extend(asked.map(|_| format!("{runtime} has no threshold `{name}`: {why}")));
                    continue;
                }
            };
            if let Some(value) = stock.by_variable().filter(|_| !sets_jit_threshold(settings)) {
                values.insert(name, InForce { stock, value });
                by_variable.push(name);
                continue;
            }
            let pushed = settings.aggressive && !(threshold.jit && settings.jit == Some(false));
            let wanted = asked.copied().unwrap_or(if pushed { threshold.aggressive } else { stock.value });
            let value = threshold.check(wanted.into(), stock.greatest).unwrap_or_else(|why| {
                refusals.push(format!("on {runtime}, {why}"));
                stock.value
            });
            values.insert(name, InForce { stock, value });
        }
        Self { values, refusals, by_variable }
    }

    /// The threshold, if opcost has to change it.
    pub fn changed(&self, name: &str) -> Option<InForce> {
        self.values
            .get(name)
            .copied()
            .filter(|in_force| in_force.value != in_force.stock.value && !self.by_variable.contains(&name))
    }
}

/// The table of thresholds: for one build, or for every version.
pub(super) fn report(build: Option<&Build>) -> Report {
    let column = |key, title| Column::new(key, title, Kind::Number);
    let mut columns = vec![Column::new("name", "Name", Kind::Text)];
    let mut table = Table {
        view: "thresholds".into(),
        runtime: build.map(|build| build.runtime().to_string()),
        ..Table::default()
    };
    match build {
        Some(_) => columns.push(column("stock", "Stock")),
        None => columns.extend(VERSIONS.iter().map(|version| {
            let name = format!("3.{}", version.minor);
            Column::new(&name, &name, Kind::Number)
        })),
    }
    columns.extend([column("aggressive", "Aggressive"), column("min", "Min"), column("max", "Max")]);
    columns.push(Column::new("constant", "CPython's constant", Kind::Text));
    let prose = |key| Column::new(key, key, Kind::Text).only_for(crate::report::Audience::Programs);
    columns.extend([prose("meaning"), prose("reason")]);
    table.columns = columns;
    table.notes.push(format!("A value v fires on event v + 1. The maximum: {WHY_NO_GREATER}."));
    for threshold in &THRESHOLDS {
        let Threshold { name, meaning, reason, .. } = *threshold;
        let number = |value: u32| Cell::from(u64::from(value));
        let newest = &threshold.stock[threshold.stock.len() - 1];
        let (stock, values) = match build.map(|build| threshold.in_build(build)) {
            Some(Ok(stock)) => (stock, vec![number(stock.value)]),
            Some(Err(why)) => {
                table.notes.push(format!("This build lacks `{name}`: {why}."));
                continue;
            }
            None => {
                let value = |minor| {
                    threshold.stock.iter().find(|stock| stock.minor == minor).map(|stock| number(stock.value))
                };
                (newest, VERSIONS.iter().map(|version| value(version.minor).unwrap_or(Cell::Blank)).collect())
            }
        };
        let limits = [threshold.aggressive, threshold.least, stock.greatest].map(number);
        let words = [stock.constant, meaning, reason].map(Cell::from);
        table.rows.push(
            [name.into()].into_iter().chain(values).chain(limits).chain(words).collect::<Vec<_>>().into(),
        );
        table.notes.push(format!("`{name}`: {meaning}. Limits: {reason}."));
    }
    Report { title: "Thresholds".into(), tables: vec![table], ..Report::default() }
}
