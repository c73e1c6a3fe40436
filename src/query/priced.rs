//! A selection under a cost model: what every view is made from.

use super::amount::Amount;
use super::classes::Classes;
use super::cost::{Basis, CostModel, UnitCost};
use super::measure::Measure;
use super::options::Scope;
use super::priced_op::{PricedOp, add_machine_work};
use super::refusal::{Result, refuse};
use super::selection::{Selection, best_basis, select};
use super::tree::{Asker, Tree, askers};
use super::words::list;
use crate::profile::{
    ContextId, Id, Metric, Metrics, OpId, Phase, Place, Profile, Site, Step, Tally, Tier, TierKind,
};
use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};

/// The file of a uop that came from no known instruction.
pub const UNKNOWN_FILE: &str = "<unknown>";
/// The activity that, under `--only`, holds what the scope asked of libraries and the runtime.
const ASKED_OF_OTHER_CODE: &str = "asked of other code";

/// The name of the work that belongs to no op in `phase`.
pub fn activity_name(phase: Option<Phase>) -> &'static str {
    phase.map_or("outside any op", Phase::name)
}

/// Some executions of an op, and where they were.
pub struct SiteFact<'s, 'a> {
    pub context: ContextId,
    pub site: Site,
    pub step: Option<Step>,
    pub op: &'s PricedOp<'a>,
    pub tally: &'s Tally,
}

/// Priced facts.
pub struct Priced<'a> {
    selection: Selection<'a>,
    pub model: &'a CostModel,
    /// The best basis that the profile offers the model.
    best: Basis,
    /// By id.
    ops: Vec<Option<PricedOp<'a>>>,
    /// The size of each op, by id, whether it ran or not.
    pub sizes: Vec<Option<u64>>,
    /// For each function, whether the scope has its file.
    pub in_scope: Vec<bool>,
    tree: OnceCell<Tree<'a>>,
    /// Under `--only`, the line in the scope that asked for each call.
    askers: Vec<Option<Asker>>,
    /// Whether every op's time is known by site. A line's time in one tier alone would pass for all of it.
    pub are_sites_timed: bool,
    /// The work that belongs to no op, where the model has a cost for it and the scope a place.
    pub activities: Vec<(&'static str, Measure)>,
    /// Of the ops and the activities.
    pub total: Measure,
}

impl<'a> std::ops::Deref for Priced<'a> {
    type Target = Selection<'a>;

    fn deref(&self) -> &Selection<'a> {
        &self.selection
    }
}

impl<'a> Priced<'a> {
    /// Prices each recording of `profile` on its own best basis.
    pub fn all(profile: &'a Profile, model: &'a CostModel, scope: &'a Scope) -> Result<Vec<Self>> {
        require_tier(profile, scope)?;
        let priced = |selection| {
            let best = best_basis(&[&selection]);
            Self::new(selection, model, best)
        };
        select(profile, scope)?.into_iter().map(priced).collect()
    }

    pub fn new(selection: Selection<'a>, model: &'a CostModel, best: Basis) -> Result<Self> {
        let label = &selection.label;
        let lacks_instructions = model.fallback(best) == Some(UnitCost::From(Basis::Instructions))
            && !selection.has(Basis::Instructions);
        match model.basis(best).filter(|basis| !selection.has(*basis)) {
            _ if lacks_instructions => return refuse(format!("{label} {NO_INSTRUCTIONS}; use --cost size")),
            Some(Basis::Own) => {
                return refuse(format!("{label} has no unit costs of its own; use --cost size"));
            }
            Some(_) => {
                return refuse(format!("{label} has no sizes; give --sizes-from, or use --cost count"));
            }
            None if !selection.scope.only.is_empty()
                && !selection.has_sites()
                && selection.ops().count() > 0 =>
            {
                return refuse(format!(
                    "--only needs counts by line; record {label} with `opcost run --detail`"
                ));
            }
            None => {}
        }
        let priced = Self::as_far_as_known(selection, model, best);
        if [priced.total.cost, priced.total.bytes].contains(&Some(Amount::MAX)) {
            return refuse(format!(
                "the total cost of {} overflows; check its sizes and costs",
                priced.label
            ));
        }
        Ok(priced)
    }

    /// Prices what it can, and refuses nothing.
    pub fn as_far_as_known(selection: Selection<'a>, model: &'a CostModel, best: Basis) -> Self {
        let (recording, scope) = (selection.recording, selection.scope);
        let is_sampled =
            selection.sums.iter().chain([&selection.rest()]).any(|sum| sum.metrics.has(Metric::Samples));
        let is_jit_one_piece = selection.beside_ops.contains_key(&Some(Phase::JitCode));
        let timed_by_site = tiers_timed_by_site(&selection);
        let mut ops: Vec<_> = recording.ops.iter().map(|_| None).collect();
        let mut firsts = BTreeMap::new();
        for (id, op, &whole) in selection.ops() {
            let (names, tier) = (selection.names(op), &op.tier);
            let is_timed = is_sampled && !(tier.kind == TierKind::Jit && is_jit_one_piece);
            let is_taken = scope.tier.as_ref().is_none_or(|only| only.eq_ignore_ascii_case(&tier.name));
            ops[id.index()] = (is_taken && !model.ignores(names)).then(|| PricedOp {
                id,
                rolled_up: *firsts.entry((tier, names[1])).or_insert(id),
                tier,
                names,
                facts: selection.facts(op),
                measure: Measure::default(),
                unit: model.unit_cost(names, best),
                extra: model.extra_cost(names),
                charges_routines: model.charge_routines,
                whole,
                is_timed,
                is_timed_by_site: is_timed && timed_by_site.contains(tier),
            });
        }
        let mut priced = Self {
            are_sites_timed: ops.iter().flatten().all(|op| op.is_timed_by_site),
            sizes: recording.ops.items().iter().map(|op| selection.facts(op).size).collect(),
            in_scope: recording
                .functions
                .items()
                .iter()
                .map(|function| scope.has_file(&function.file))
                .collect(),
            selection,
            model,
            best,
            ops,
            tree: OnceCell::new(),
            askers: Vec::new(),
            activities: Vec::new(),
            total: Measure::default(),
        };
        if !scope.only.is_empty() && priced.has_tree() {
            priced.askers = askers(recording, &priced.in_scope);
        }
        let mut measures = vec![Measure::default(); priced.ops.len()];
        let mut activities = BTreeMap::new();
        priced.each_total(
            |context| priced.is_selected(context),
            |context, op, add| match op {
                Some(op) => add(&mut measures[op.index()]),
                None => add(activities.entry(priced.standings[context.index()].phase).or_default()),
            },
        );
        priced.ops.iter_mut().flatten().for_each(|op| op.measure = measures[op.id.index()]);
        let activities = activities
            .into_iter()
            .filter(|(phase, sum)| sum.is_any() || (phase.is_some() && sum.instructions().is_some()));
        let activities = activities.map(|(phase, sum)| (activity_name(phase), sum));
        priced.activities = activities.collect();
        if !scope.only.is_empty() {
            let all: Measure =
                priced.activities.drain(..).map(|(_, sum)| sum).collect::<Vec<_>>().iter().sum();
            priced.activities.extend(all.is_any().then_some((ASKED_OF_OTHER_CODE, all)));
        }
        priced.total =
            priced.ran().map(|op| &op.measure).chain(priced.activities.iter().map(|(_, sum)| sum)).sum();
        priced
    }

    /// Visits each part of the total in the contexts that `has`, with a way to add it to a sum.
    pub fn each_total(
        &self,
        has: impl Fn(ContextId) -> bool,
        mut visit: impl FnMut(ContextId, Option<OpId>, &dyn Fn(&mut Measure)),
    ) {
        if !self.scope.only.is_empty() {
            for (context, _, tally) in self.charges().filter(|(context, ..)| has(*context)) {
                visit(context, None, &|sum| add_machine_work(sum, &tally));
            }
            return self.each_site_in(has, |SiteFact { context, step, op, tally, .. }| {
                visit(context, Some(op.id), &|sum| op.add(sum, tally, step.is_some(), self.are_sites_timed));
            });
        }
        let has_activities = self.costs_instructions() && self.scope.is_unfiltered();
        for fact in self.recording.by_op.iter().filter(|fact| has(fact.context)) {
            match fact.key.map(|op| self.op(op)) {
                Some(Some(op)) => visit(fact.context, fact.key, &|sum| op.add(sum, &fact.tally, false, true)),
                None if has_activities => {
                    visit(fact.context, None, &|sum| add_machine_work(sum, &fact.tally))
                }
                _ => {}
            }
        }
    }

    /// Under `--only`, the instructions that code in the scope asked of other code, and where it did.
    pub fn charges(&self) -> impl Iterator<Item = (ContextId, Place, Tally)> {
        self.recording.by_call.iter().take_while(|_| !self.askers.is_empty()).filter_map(|fact| {
            let asker = self.askers[fact.key.index()].filter(|asker| asker.is_charged)?;
            let instructions = fact.tally[Metric::OwnInstructions];
            Some((fact.context, asker.place, Tally::default().with(Metric::CalledInstructions, instructions)))
        })
    }

    /// Whether it has a call tree whose figures are costs.
    pub fn has_tree(&self) -> bool {
        self.recording.breakdowns.calls && self.costs_instructions() && self.scope.tier.is_none()
    }

    pub fn tree(&self) -> Option<&Tree<'a>> {
        self.has_tree().then(|| self.tree.get_or_init(|| Tree::new(self)))
    }

    /// Whether the tree's figures add up with the ops'.
    pub fn has_inclusive_costs(&self) -> bool {
        self.has_tree() && self.costs_plain_instructions()
    }

    /// Whether every op costs its instructions, and no more.
    pub fn costs_plain_instructions(&self) -> bool {
        self.basis() == Some(Basis::Instructions)
            && self.model.extra.is_empty()
            && self.model.ignore.is_empty()
    }

    /// Visits every site and step of a trace that ran in the scope.
    pub fn each_site(&self, visit: impl FnMut(SiteFact<'_, 'a>)) {
        self.each_site_in(|context| self.is_selected(context), visit);
    }

    fn each_site_in(&self, has: impl Fn(ContextId) -> bool, mut visit: impl FnMut(SiteFact<'_, 'a>)) {
        let has_unknown = self.scope.has_file(UNKNOWN_FILE);
        let mut offer = |context, site: Site, step, tally: &Tally| {
            let in_scope = site.place.map_or(has_unknown, |place| self.in_scope[place.function.index()]);
            if let Some(op) = self.op(site.op).filter(|_| in_scope && has(context)) {
                visit(SiteFact { context, site, step, op, tally });
            }
        };
        let recording = self.recording;
        recording
            .by_site
            .iter()
            .for_each(|fact| offer(fact.context, recording.sites[fact.key], None, &fact.tally));
        for fact in recording.by_step.iter() {
            let ran = |metric| metric != Metric::TracesCompiled && fact.tally[metric] > 0;
            if let Some(&site) = recording.traces[fact.key.trace].steps.get(fact.key.index as usize)
                && fact.tally.metrics().iter().any(ran)
            {
                offer(fact.context, site, Some(fact.key), &fact.tally);
            }
        }
    }

    pub fn op(&self, id: OpId) -> Option<&PricedOp<'a>> {
        self.ops[id.index()].as_ref()
    }

    /// The ops that ran in the scope.
    pub fn ran(&self) -> impl Iterator<Item = &PricedOp<'a>> {
        self.ops.iter().flatten().filter(|op| op.measure.is_any())
    }

    /// The ops that ran and have no cost.
    pub fn unpriced(&self) -> BTreeSet<&'a str> {
        self.ran().filter(|op| op.measure.cost.is_none()).map(PricedOp::name).collect()
    }

    pub fn class<'c>(&self, op: &PricedOp, classes: &'c Classes) -> Option<&'c str> {
        let found = classes.classify(&self.recording.runtime.vm, Some(&op.tier.name), &op.names);
        found.map(|(class, _)| class.name.as_str())
    }

    /// The basis of every op's cost, unless a table gives some.
    pub fn basis(&self) -> Option<Basis> {
        self.model.basis(self.best)
    }

    /// The model, with its default spelled out and without what only people read.
    pub fn effective_model(&self) -> CostModel {
        CostModel { default: self.model.fallback(self.best), runtime: None, ..self.model.clone() }
    }

    /// Whether what no table lists costs its instructions.
    pub fn costs_instructions(&self) -> bool {
        self.model.fallback(self.best) == Some(UnitCost::From(Basis::Instructions))
    }

    /// Whether counts stand in for costs, for want of anything better.
    pub fn has_no_costs(&self) -> bool {
        self.model.default.is_none() && self.model.extra.is_empty() && self.basis() == Some(Basis::Count)
    }

    /// The cost of what ran outside the scope's regions while they were open.
    pub fn cost_of_other_threads(&self) -> Amount {
        if self.regions.is_empty() || !self.apart.contains_key(&Phase::OtherThreads) {
            return Amount::ZERO;
        }
        Self::as_far_as_known(self.of_other_threads(), self.model, self.best).total.cost.unwrap_or_default()
    }

    /// The sampled time in JIT code, where that is not told apart by op.
    pub fn jit_time(&self) -> Option<Measure> {
        let in_jit = self.ops().filter(|(_, op, _)| op.tier.kind == TierKind::Jit).map(|(.., sum)| sum);
        time_of(in_jit.chain([self.beside_ops.get(&Some(Phase::JitCode))?]))
    }

    /// The rest of the sampled time that belongs to no op.
    pub fn outside_time(&self) -> Option<Measure> {
        time_of(
            self.beside_ops.iter().filter(|(phase, _)| **phase != Some(Phase::JitCode)).map(|(_, sum)| sum),
        )
    }

    /// All the time that was sampled, whatever the scope leaves out.
    pub fn all_time(&self) -> Measure {
        time_of(self.sums.iter().chain(self.beside_ops.values())).unwrap_or_default()
    }
}

pub const NO_INSTRUCTIONS: &str = "has no count of machine instructions, which `opcost run` makes on the runtimes that allow it, without --light";

/// Refuses a tier that is neither usual nor in the profile, which is likely a slip.
pub fn require_tier(profile: &Profile, scope: &Scope) -> Result<()> {
    let ops = profile.recordings.iter().flat_map(|recording| recording.ops.items());
    let usual = Tier::USUAL;
    let names: BTreeSet<_> = ops.map(|op| &op.tier).chain(&usual).map(|tier| &*tier.name).collect();
    match scope.tier.as_ref().filter(|only| !names.iter().any(|name| only.eq_ignore_ascii_case(name))) {
        Some(only) => refuse(format!("--tier {only} names no tier; there are {}", list(names))),
        None => Ok(()),
    }
}

fn time_of<'m>(sums: impl Iterator<Item = &'m Measure>) -> Option<Measure> {
    let (all, mut time): (Measure, _) = (sums.sum(), Measure::default());
    time.add_figure(Metric::Samples, all.sum(Metric::Samples)?);
    time.add_figure(Metric::Ns, all[Metric::Ns]);
    Some(time)
}

fn tiers_timed_by_site<'a>(selection: &Selection<'a>) -> BTreeSet<&'a Tier> {
    let recording = selection.recording;
    let is_timed = |metrics: Metrics| metrics.has(Metric::Samples);
    let mut ops = BTreeSet::new();
    if is_timed(recording.by_site.metrics()) {
        let timed = selection.among(&recording.by_site).filter(|fact| is_timed(fact.tally.metrics()));
        ops.extend(timed.map(|fact| recording.sites[fact.key].op));
    }
    // Traces are all of one tier.
    if is_timed(recording.by_step.metrics()) {
        let timed = selection.among(&recording.by_step).find(|fact| is_timed(fact.tally.metrics()));
        ops.extend(timed.and_then(|fact| Some(recording.traces[fact.key.trace].steps.first()?.op)));
    }
    ops.into_iter().map(|op| &recording.ops[op].tier).collect()
}
