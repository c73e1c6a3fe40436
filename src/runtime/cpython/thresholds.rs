//! The one table of thresholds. A value v fires on event v + 1.

use super::build::Build;
use super::conditions::Conditions;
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

const STRESS_VARIABLE: &str = "PYTHON_JIT_STRESS";
const SPECIALIZATION_OFF: &str = "PYTHON_SPECIALIZATION_OFF";

/// A variable of CPython's that sways the specializer or the JIT, and is no threshold's value.
struct Variable {
    name: &'static str,
    /// The first minor version that reads it.
    since: u8,
    jit: bool,
    /// Whether it is a switch, and then how it stands when it is not set.
    stock_switch: Option<bool>,
}

const VARIABLES: [Variable; 7] = [
    Variable { name: "PYTHON_UOPS_OPTIMIZE", since: 13, jit: true, stock_switch: Some(true) },
    Variable { name: "PYTHON_TLBC", since: 14, jit: false, stock_switch: Some(true) },
    Variable { name: SPECIALIZATION_OFF, since: 15, jit: false, stock_switch: Some(false) },
    Variable { name: "PYTHON_JIT_FITNESS_INITIAL", since: 15, jit: true, stock_switch: None },
    Variable { name: "PYTHON_JIT_JUMP_BACKWARD_INITIAL_BACKOFF", since: 15, jit: true, stock_switch: None },
    Variable { name: "PYTHON_JIT_SIDE_EXIT_INITIAL_BACKOFF", since: 15, jit: true, stock_switch: None },
    Variable { name: "PYTHON_JIT_RESUME_INITIAL_BACKOFF", since: 15, jit: true, stock_switch: None },
];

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
    /// The value that CPython takes from its environment. The threshold's own variable has the last word.
    fn by_variable(&self, conditions: &Conditions) -> Option<u32> {
        let (name, under_stress) = self.variable?;
        let own = conditions.number(name).filter(|value| (1..=self.greatest).contains(value));
        own.or((conditions.switch(STRESS_VARIABLE) == Some(true)).then_some(under_stress))
    }

    /// The variables that would hide the stock counter that a stub looks for.
    fn rivals(&self) -> impl Iterator<Item = String> {
        let of =
            |(name, _): (&str, _)| [name.into(), name.replace("_VALUE", "_BACKOFF"), STRESS_VARIABLE.into()];
        self.variable.into_iter().flat_map(of)
    }
}

/// The variables that would keep some threshold of the JIT's from being set.
pub(super) fn rival_variables() -> impl Iterator<Item = String> {
    THRESHOLDS.iter().flat_map(|threshold| threshold.stock).flat_map(Stock::rivals)
}

impl Variable {
    /// Its value in a process, if that makes a difference.
    fn in_force(&self, build: &Build, conditions: &Conditions) -> Option<(&'static str, u32)> {
        (build.version().minor >= self.since && (!self.jit || build.jit.is_some())).then_some(())?;
        let value = match self.stock_switch {
            Some(stock) => conditions.switch(self.name).filter(|&is_on| is_on != stock).map(u32::from),
            None => conditions.number(self.name),
        };
        Some((self.name, value?))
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

/// The thresholds of one build under some settings and conditions.
#[derive(Default)]
pub(super) struct Thresholds {
    pub values: BTreeMap<&'static str, InForce>,
    /// Why some of the settings cannot be put in force.
    pub refusals: Vec<String>,
    /// The names of those that CPython's own variables set.
    by_variable: Vec<&'static str>,
    /// What the profile says: those that were set in any way, and CPython's other variables.
    pub unusual: Vec<(&'static str, u32)>,
}

impl Thresholds {
    pub fn new(settings: &Settings, build: &Build, conditions: &Conditions) -> Self {
        let mut this = Self::default();
        this.unusual.extend(VARIABLES.iter().filter_map(|variable| variable.in_force(build, conditions)));
        let is_off = this.unusual.iter().any(|&(name, _)| name == SPECIALIZATION_OFF);
        for threshold in &THRESHOLDS {
            let (name, runtime) = (threshold.name, build.runtime());
            let asked = settings.thresholds.get(name).copied();
            let stock = match threshold.in_build(build) {
                Ok(stock) => stock,
                Err(why) => {
                    this.refusals
                        .extend(asked.map(|_| format!("{runtime} has no threshold `{name}`: {why}")));
                    continue;
                }
            };
            let pushed = settings.aggressive && !(threshold.jit && settings.jit == Some(false));
            let is_set = |rival: &String| {
                conditions.switch(rival).is_some_and(|is_on| is_on || rival != STRESS_VARIABLE)
            };
            let rival = stock.rivals().find(is_set).or(is_off.then(|| SPECIALIZATION_OFF.into()));
            let wanted = asked.or(pushed.then_some(threshold.aggressive)).map(|wanted| match rival {
                Some(rival) => Err(format!("{rival} would keep `{name}` from being set, so unset it")),
                None => threshold.check(wanted.into(), stock.greatest),
            });
            let value = match wanted {
                Some(Ok(value)) => Some(value),
                refused => {
                    this.refusals
                        .extend(refused.and_then(Result::err).map(|why| format!("on {runtime}, {why}")));
                    stock.by_variable(conditions).inspect(|_| this.by_variable.push(name))
                }
            };
            this.unusual.extend(value.map(|value| (name, value)));
            this.values.insert(name, InForce { stock, value: value.unwrap_or(stock.value) });
        }
        this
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
