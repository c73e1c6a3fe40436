//! One recording, narrowed to a scope and priced by a cost model.

use super::measure::Measure;
use super::selection::{Selection, best_basis, select};
use super::{Amount, Basis, Classes, CostModel, Result, Scope, UnitCost, refuse};
use crate::legacy::{Detail, Function, Op, OpFacts, Profile, Role, Site, Step, StepTally, Tally, Tier, Time};
use indexmap::IndexMap;
use std::collections::BTreeSet;

/// An op that ran, and its price.
pub struct Priced<'a> {
    pub tier: Tier,
    /// Its own name, and the one that it is rolled up into.
    pub names: [&'a str; 2],
    pub facts: &'a OpFacts,
    /// Its executions in the scope.
    pub measure: Measure,
    unit: Option<UnitCost>,
    extra: Amount,
    charges_routines: bool,
    /// Its executions everywhere, whose means stand in where a site lacks a figure.
    whole: &'a Tally,
    timed_by_site: bool,
}

impl<'a> Priced<'a> {
    pub fn name(&self) -> &'a str {
        self.names[1]
    }

    pub fn family(&self) -> &'a str {
        self.facts.family.as_deref().unwrap_or(self.name())
    }

    pub fn class<'c>(&self, classes: &'c Classes, vm: &str) -> Option<&'c str> {
        classes.classify(vm, Some(self.tier), &self.names).map(|(class, _)| class.name.as_str())
    }

    fn measure(&self, tally: &Tally, is_timed: bool) -> Measure {
        let count = u128::from(tally.count);
        let summed = |figure: fn(&Tally) -> Option<u64>| {
            let mean =
                || figure(self.whole).map(|all| Amount::whole(all).scaled(count, self.whole.count.into()));
            figure(tally).map(Amount::whole).or_else(mean)
        };
        let each = |size: Option<u64>| size.map(|size| Amount::whole(size).times(count));
        let bytes = summed(|tally| tally.bytes).or_else(|| each(self.facts.size));
        let cost = self.unit.and_then(|unit| match unit {
            UnitCost::Fixed(cost) => Some(cost.times(count)),
            UnitCost::From(Basis::Size) => {
                let routines = summed(|tally| tally.routine_bytes).filter(|_| self.charges_routines);
                Some(bytes? + routines.unwrap_or_default())
            }
            UnitCost::From(Basis::Own) => summed(|tally| tally.own_cost),
            UnitCost::From(Basis::Count) => Some(Amount::whole(count)),
        });
        let time = is_timed.then(|| tally.time.unwrap_or_default());
        let when = |is_so: bool| if is_so { count } else { 0 };
        Measure {
            count,
            cost: cost.map(|cost| cost + self.extra.times(count)),
            bytes,
            sized: when(bytes.is_some()),
            data_bytes: each(self.facts.data_size),
            misses: tally.misses.map(u128::from),
            ns: time.map(|time| time.ns.into()),
            samples: time.map_or(0, |time| time.samples.into()),
            timed: when(is_timed),
            in_jit: when(self.tier == Tier::Uop),
            specialized: when(self.facts.role == Some(Role::Specialized)),
            unspecialized: when(self.facts.role == Some(Role::Generic)),
            ..Measure::default()
        }
    }

    fn measure_step(&self, step: &StepTally, is_timed: bool) -> Measure {
        // A failed guard is a miss only where the op totals call it one, so that lines add up to them.
        let misses = self.whole.misses.map(|_| step.exits);
        let tally = Tally { count: step.count, misses, time: step.time, ..Tally::default() };
        Measure { exits: step.exits.into(), ..self.measure(&tally, is_timed && self.timed_by_site) }
    }
}

/// Where some executions of an op were.
#[derive(Clone, Copy, Default)]
pub struct Spot<'a> {
    pub function: Option<&'a Function>,
    pub line: Option<u32>,
    pub offset: u32,
}

/// Priced counts: what every view is made from.
pub struct Side<'a> {
    pub selection: Selection<'a>,
    pub model: &'a CostModel,
    /// The best basis that the profile offers the model.
    pub best: Basis,
    /// The ops that the model and the scope's tier let through.
    pub ops: IndexMap<&'a Op, Priced<'a>>,
    pub total: Measure,
}

impl<'a> std::ops::Deref for Side<'a> {
    type Target = Selection<'a>;

    fn deref(&self) -> &Selection<'a> {
        &self.selection
    }
}

impl<'a> Side<'a> {
    /// Prices each recording of `profile` on its own best basis.
    pub fn all(profile: &'a Profile, model: &'a CostModel, scope: &'a Scope) -> Result<Vec<Self>> {
        let priced = |selection| {
            let best = best_basis(&[&selection]);
            Self::new(selection, model, best)
        };
        select(profile, scope)?.into_iter().map(priced).collect()
    }

    pub fn new(selection: Selection<'a>, model: &'a CostModel, best: Basis) -> Result<Self> {
        let Selection { label, counts, scope, .. } = &selection;
        match model.basis(best).filter(|basis| !selection.has(*basis)) {
            Some(Basis::Own) => {
                return refuse(format!("{label} has no unit costs of its own; use --cost size"));
            }
            Some(_) => {
                return refuse(format!("{label} has no sizes; give --sizes-from, or use --cost count"));
            }
            None if !scope.only.is_empty() && counts.detail.is_none() && !counts.ops.is_empty() => {
                return refuse(format!(
                    "--only needs counts by line; record {label} with `opcost run --detail`"
                ));
            }
            None => {}
        }
        let side = Self::priced(selection, model, best);
        if [side.total.cost, side.total.bytes].contains(&Some(Amount::MAX)) {
            return refuse(format!("the total cost of {} overflows; check its sizes and costs", side.label));
        }
        Ok(side)
    }

    /// Prices what it can, and refuses nothing.
    pub fn priced(selection: Selection<'a>, model: &'a CostModel, best: Basis) -> Self {
        let Selection { counts, scope, .. } = selection;
        let timed_by_site = counts.detail.as_ref().map(tiers_timed_by_site).unwrap_or_default();
        let ops = counts.ops.iter().filter_map(|(op, whole)| {
            let (names, tier) = (selection.names(op), op.tier);
            let is_timed = counts.outside_time.is_some() && (tier != Tier::Uop || counts.jit_time.is_none());
            let mut priced = Priced {
                tier,
                names,
                facts: selection.facts(op),
                measure: Measure::default(),
                unit: model.unit_cost(names, best),
                extra: model.extra_cost(names),
                charges_routines: model.charge_routines,
                whole,
                timed_by_site: is_timed && timed_by_site.contains(&tier),
            };
            priced.measure = priced.measure(whole, is_timed);
            (scope.tier.is_none_or(|only| only == tier) && !model.ignores(names)).then_some((op, priced))
        });
        let ops = ops.collect();
        let mut side = Self { selection, model, best, ops, total: Measure::default() };
        if !side.scope.only.is_empty() {
            side.recount_from_sites();
        }
        side.total = side.ran().map(|op| &op.measure).sum();
        side
    }

    fn recount_from_sites(&mut self) {
        let mut measures = vec![Measure::default(); self.ops.len()];
        self.each_site(|_, index, measure| measures[index] += &measure);
        self.ops.values_mut().zip(measures).for_each(|(op, measure)| op.measure = measure);
    }

    /// The ops that ran in the scope.
    pub fn ran(&self) -> impl Iterator<Item = &Priced<'a>> {
        self.ops.values().filter(|op| op.measure.count > 0 || op.measure.samples > 0)
    }

    /// The ops that ran and have no cost.
    pub fn unpriced(&self) -> BTreeSet<&'a str> {
        self.ran().filter(|op| op.measure.cost.is_none()).map(Priced::name).collect()
    }

    /// The basis of every op's cost, unless a table gives some.
    pub fn basis(&self) -> Option<Basis> {
        self.model.basis(self.best)
    }

    /// Whether counts stand in for costs, for want of anything better.
    pub fn has_no_costs(&self) -> bool {
        self.model.default.is_none() && self.model.extra.is_empty() && self.basis() == Some(Basis::Count)
    }

    /// Visits every site and trace step that ran in the scope, with the index of its op.
    pub fn each_site(&self, mut visit: impl FnMut(Spot<'a>, usize, Measure)) {
        let Some(detail) = &self.counts.detail else { return };
        // A line's time in one tier alone would pass for all of its time.
        let is_timed = self.ops.values().all(|op| op.timed_by_site);
        for (function, sites) in detail.functions.iter().filter(|(f, _)| self.scope.has_file(&f.file)) {
            for (Site { offset, line, op }, tally) in sites {
                if let Some((index, _, op)) = self.ops.get_full(op) {
                    let spot = Spot { function: Some(function), line: *line, offset: *offset };
                    visit(spot, index, op.measure(tally, is_timed));
                }
            }
        }
        let steps = detail.traces.iter().flat_map(|(trace, tally)| trace.steps.iter().zip(&tally.steps));
        for (spot, index, measure) in steps.filter_map(|(step, tally)| self.step(step, tally, is_timed)) {
            visit(spot, index, measure);
        }
    }

    /// One step of a trace, if it ran in the scope.
    pub fn step(
        &self,
        step: &'a Step,
        tally: &StepTally,
        with_time: bool,
    ) -> Option<(Spot<'a>, usize, Measure)> {
        let spot = step.place.as_ref().map_or_else(Spot::default, |place| Spot {
            function: Some(&place.function),
            line: place.line,
            offset: place.offset,
        });
        let in_scope = self.scope.has_file(spot.function.map_or("<unknown>", |function| &function.file));
        let (index, _, op) = self.ops.get_full(&step.op).filter(|_| in_scope && tally.count > 0)?;
        Some((spot, index, op.measure_step(tally, with_time)))
    }

    /// The sampled time that belongs to no one op: in JIT code as a whole, and outside any counted op.
    pub fn time_beside_ops(&self) -> [Option<Measure>; 2] {
        let uops =
            self.counts.ops.iter().filter(|(op, _)| op.tier == Tier::Uop).filter_map(|(_, op)| op.time);
        let jit = self.counts.jit_time.map(|jit| timed(uops.chain([jit])));
        [jit, self.counts.outside_time.map(|outside| timed([outside]))]
    }

    /// All the time that was sampled, whatever the scope leaves out.
    pub fn all_time(&self) -> Measure {
        let ops = self.counts.ops.values().map(|op| op.time);
        timed(ops.chain([self.counts.jit_time, self.counts.outside_time]).flatten())
    }
}

fn timed(times: impl IntoIterator<Item = Time>) -> Measure {
    let add = |(samples, ns), time: Time| (samples + u128::from(time.samples), ns + u128::from(time.ns));
    let (samples, ns) = times.into_iter().fold((0, 0), add);
    Measure { samples, ns: Some(ns), ..Measure::default() }
}

fn tiers_timed_by_site(detail: &Detail) -> BTreeSet<Tier> {
    let sites = detail.functions.values().flatten().map(|(site, tally)| (site.op.tier, tally.time));
    let steps = detail.traces.iter().flat_map(|(trace, tally)| trace.steps.iter().zip(&tally.steps));
    let steps = steps.map(|(step, tally)| (step.op.tier, tally.time));
    sites.chain(steps).filter_map(|(tier, time)| time.map(|_| tier)).collect()
}
