//! What executions cost: those of one op, and instructions that belong to none.

use super::amount::Amount;
use super::cost::{Basis, UnitCost};
use super::measure::{Measure, add_known};
use crate::profile::{Metric, Metrics, OpFacts, OpId, Role, Tally, Tier, TierKind};

/// What counting machine instructions records.
pub const MACHINE_METRICS: [Metric; 3] =
    [Metric::OwnInstructions, Metric::CalledInstructions, Metric::Syscalls];

/// An op that the scope and the model let through, and its price.
pub struct PricedOp<'a> {
    pub id: OpId,
    /// The first of the ops that are rolled up with it.
    pub rolled_up: OpId,
    pub tier: &'a Tier,
    /// Its own name, and the one that it is rolled up into.
    pub names: [&'a str; 2],
    pub facts: &'a OpFacts,
    /// Its executions in the scope.
    pub measure: Measure,
    pub(super) unit: Option<UnitCost>,
    pub(super) extra: Amount,
    pub(super) charges_routines: bool,
    /// Its executions in any file, whose means stand in where a site lacks a figure.
    pub(super) whole: Measure,
    pub(super) is_timed: bool,
    pub is_timed_by_site: bool,
}

impl<'a> PricedOp<'a> {
    pub fn name(&self) -> &'a str {
        self.names[1]
    }

    pub fn family(&self) -> &'a str {
        self.facts.family.as_deref().unwrap_or(self.name())
    }

    /// A metric's sum over some of its executions.
    #[inline]
    fn summed(&self, tally: &Tally, metric: Metric) -> Option<Amount> {
        let mean = |all| Amount::whole(all).scaled(tally[Metric::Count].into(), self.whole.count());
        tally.get(metric).map(Amount::whole).or_else(|| self.whole.sum(metric).map(mean))
    }

    #[inline]
    fn bytes(&self, tally: &Tally) -> Option<Amount> {
        let by_size = || Some(Amount::whole(self.facts.size?).times(tally[Metric::Count].into()));
        self.summed(tally, Metric::Bytes).or_else(by_size)
    }

    /// The cost of some of its executions.
    #[inline]
    pub fn cost(&self, tally: &Tally) -> Option<Amount> {
        let count = u128::from(tally[Metric::Count]);
        let cost = match self.unit? {
            UnitCost::Fixed(cost) => cost.times(count),
            UnitCost::From(Basis::Instructions) => instructions(tally),
            UnitCost::From(Basis::Size) if self.charges_routines => {
                self.bytes(tally)? + self.summed(tally, Metric::RoutineBytes).unwrap_or_default()
            }
            UnitCost::From(Basis::Size) => self.bytes(tally)?,
            UnitCost::From(Basis::Own) => self.summed(tally, Metric::OwnCost)?,
            UnitCost::From(Basis::Count) => Amount::whole(count),
        };
        Some(if self.extra == Amount::ZERO { cost } else { cost + self.extra.times(count) })
    }

    /// Adds some of its executions to `sum`.
    pub fn add(&self, sum: &mut Measure, tally: &Tally, is_step: bool, with_time: bool) {
        let (count, is_timed) = (u128::from(tally[Metric::Count]), with_time && self.is_timed);
        let mut metrics = tally.metrics().setting(Metric::Samples, is_timed).setting(Metric::Ns, is_timed);
        metrics = metrics.setting(Metric::TracesCompiled, false);
        if is_step {
            // A failed guard is a miss only where the op totals call it one, so that lines add up to them.
            metrics = metrics.setting(Metric::Misses, self.whole.metrics.has(Metric::Misses));
            sum.exits += u128::from(tally[Metric::Misses]);
        }
        sum.add_tally(tally, metrics);
        sum.metrics |= metrics;

        let bytes = self.bytes(tally);
        add_known(&mut sum.cost, self.cost(tally));
        add_known(&mut sum.bytes, bytes);
        add_known(&mut sum.data_bytes, self.facts.data_size.map(|size| Amount::whole(size).times(count)));
        let when = |is_so: bool| if is_so { count } else { 0 };
        sum.sized += when(bytes.is_some());
        sum.timed += when(is_timed);
        sum.in_jit += when(self.tier.kind == TierKind::Jit);
        sum.specialized += when(self.facts.role == Some(Role::Specialized));
        sum.unspecialized += when(self.facts.role == Some(Role::Generic));
    }
}

fn instructions(tally: &Tally) -> Amount {
    Amount::whole(u128::from(tally[Metric::OwnInstructions]) + u128::from(tally[Metric::CalledInstructions]))
}

/// Adds instructions that belong to no op, and cost as much as there are of them.
pub fn add_machine_work(sum: &mut Measure, tally: &Tally) {
    sum.add_tally(tally, Metrics::from_iter(MACHINE_METRICS));
    add_known(&mut sum.cost, Some(instructions(tally)));
}
