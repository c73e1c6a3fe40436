//! What one execution of an op costs.

use super::amount::Amount;
use super::pattern::Pattern;
use super::refusal::{Refusal, Result, refuse};
use serde::{Deserialize, Deserializer, de};
use std::collections::BTreeMap;

/// A unit cost that the profile itself supplies.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Basis {
    /// Machine instructions that ran, in an op's own code and in what it called.
    Instructions,
    /// Bytes of machine code.
    Size,
    /// The runtime's own unit costs.
    Own,
    /// 1 for each execution.
    Count,
}

impl Basis {
    /// The best first.
    pub(super) const ALL: [Self; 4] = [Self::Instructions, Self::Size, Self::Own, Self::Count];

    /// Its name in options, files and reports.
    pub fn name(self) -> &'static str {
        match self {
            Self::Instructions => "instructions",
            Self::Size => "size",
            Self::Own => "own",
            Self::Count => "count",
        }
    }
}

impl std::str::FromStr for Basis {
    type Err = Refusal;

    fn from_str(text: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|basis| basis.name().eq_ignore_ascii_case(text.trim()));
        found.map_or_else(|| refuse(format!("`{text}` is not instructions, size, own or count")), Ok)
    }
}

/// What one execution costs.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum UnitCost {
    /// What the profile says.
    From(Basis),
    /// This much.
    Fixed(Amount),
}

impl<'de> Deserialize<'de> for UnitCost {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> std::result::Result<Self, D::Error> {
        #[derive(Deserialize)]
        #[serde(
            untagged,
            expecting = "expected a number, or \"instructions\", \"size\", \"own\" or \"count\""
        )]
        enum Written {
            Number(f64),
            Name(String),
        }
        let cost = match Written::deserialize(deserializer)? {
            Written::Number(number) => number.try_into().map(Self::Fixed),
            Written::Name(name) => name.parse().map(Self::From),
        };
        cost.map_err(de::Error::custom)
    }
}

/// How ops are weighed: the contents of a cost file. The default weighs by the best that a profile has.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct CostModel {
    /// What the costs are measured in, for people.
    pub unit: Option<String>,
    /// The runtime that they were measured on.
    pub runtime: Option<String>,
    /// The cost of an op that `costs` does not list. Without it such an op has no cost, unless `costs` is
    /// empty: then it is the first of the instructions, the size, the runtime's own cost and the count that there is.
    pub default: Option<UnitCost>,
    /// Whether a size includes the assembly routines that the op calls. The runtime's own costs already do.
    pub charge_routines: bool,
    /// Ops to leave out altogether.
    pub ignore: Vec<Pattern>,
    /// Unit costs, by the op's name in upper case.
    #[serde(deserialize_with = "by_upper_case_name")]
    pub costs: BTreeMap<String, Amount>,
    /// More cost for each execution. Every pattern that matches adds its own.
    pub extra: BTreeMap<Pattern, Amount>,
}

impl From<Basis> for CostModel {
    fn from(basis: Basis) -> Self {
        Self { default: Some(UnitCost::From(basis)), ..Self::default() }
    }
}

impl CostModel {
    /// The unit cost of the op that goes by `names`, the most exact first.
    pub(super) fn unit_cost(&self, names: [&str; 2], best: Basis) -> Option<UnitCost> {
        let listed = names.iter().find_map(|name| self.costs.get(&name.to_ascii_uppercase()));
        listed.map(|cost| UnitCost::Fixed(*cost)).or(self.fallback(best))
    }

    /// The unit cost of what the table does not list.
    pub(super) fn fallback(&self, best: Basis) -> Option<UnitCost> {
        self.default.or(self.costs.is_empty().then_some(UnitCost::From(best)))
    }

    /// The basis of every op's cost, unless a table gives some.
    pub(super) fn basis(&self, best: Basis) -> Option<Basis> {
        match self.fallback(best) {
            Some(UnitCost::From(basis)) if self.costs.is_empty() => Some(basis),
            _ => None,
        }
    }

    pub(super) fn extra_cost(&self, names: [&str; 2]) -> Amount {
        let found = self.extra.iter().filter(|(pattern, _)| pattern.matches_any(&names));
        found.fold(Amount::ZERO, |sum, (_, cost)| sum + *cost)
    }

    pub(super) fn ignores(&self, names: [&str; 2]) -> bool {
        self.ignore.iter().any(|pattern| pattern.matches_any(&names))
    }
}

fn by_upper_case_name<'de, D: Deserializer<'de>>(
    deserializer: D,
) -> std::result::Result<BTreeMap<String, Amount>, D::Error> {
    let mut costs = BTreeMap::new();
    for (name, cost) in BTreeMap::<String, Amount>::deserialize(deserializer)? {
        if costs.insert(name.trim().to_ascii_uppercase(), cost).is_some() {
            return Err(de::Error::custom(format!("`{name}` is listed twice; names ignore letter case")));
        }
    }
    Ok(costs)
}
