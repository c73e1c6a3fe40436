//! Merging profiles: counts add, facts are compared, builds stay apart.

use super::call::{Call, Callee};
use super::code::{Place, Site, Trace};
use super::context::Context;
use super::op::{Op, OpFacts};
use super::recording::{Breakdowns, Profile, Recording};
use super::run::Run;
use super::runtime::Runtime;
use super::table::{ContextId, Id, Table};
use super::tallies::{Fact, Key, Pair, Step, Tallies};
use super::tally::Metrics;
use std::cmp::Ordering;
use std::collections::BTreeSet;
use std::fmt::Debug;
use std::hash::Hash;
use std::mem::take;

/// Why two profiles cannot be merged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MergeError {
    /// A sum did not fit.
    #[error("a sum overflows 64 bits; merge fewer profiles at a time")]
    Overflow,
    /// They disagree on a fact about one build.
    #[error(
        "the inputs disagree on the {fact} of {op} in {runtime} ({} and {}), so they are not from one \
         build; compare them with `opcost diff` instead", values[0], values[1]
    )]
    Facts {
        /// The build.
        runtime: String,
        /// The op's name.
        op: String,
        /// Which fact.
        fact: &'static str,
        /// What each says.
        values: [String; 2],
    },
}

impl Profile {
    /// Adds `other`. Neither order nor grouping changes any figure. After an error the sum is unfinished.
    pub fn merge(&mut self, other: Self) -> Result<(), MergeError> {
        self.runs.extend(other.runs);
        self.runs.sort();
        self.runs = fold_neighbours(take(&mut self.runs), Run::same_but_for_times, Run::add)?;
        self.recordings.extend(other.recordings);
        self.recordings.sort_by(|a, b| a.runtime.identity().cmp(&b.runtime.identity()));
        self.recordings = fold_neighbours(
            take(&mut self.recordings),
            |a, b| a.runtime.identity() == b.runtime.identity(),
            Recording::merge,
        )?;
        Ok(())
    }
}

fn fold_neighbours<T>(
    sorted: Vec<T>,
    same: impl Fn(&T, &T) -> bool,
    add: impl Fn(&mut T, T) -> Result<(), MergeError>,
) -> Result<Vec<T>, MergeError> {
    let mut folded: Vec<T> = Vec::with_capacity(sorted.len());
    for item in sorted {
        match folded.last_mut() {
            Some(last) if same(last, &item) => add(last, item)?,
            _ => folded.push(item),
        }
    }
    Ok(folded)
}

/// A sum with a part that was not recorded is not recorded.
fn whole_sum(a: Option<u64>, b: Option<u64>) -> Result<Option<u64>, MergeError> {
    a.zip(b).map(|(a, b)| a.checked_add(b).ok_or(MergeError::Overflow)).transpose()
}

impl Run {
    fn same_but_for_times(&self, other: &Self) -> bool {
        let untimed = |run: &Self| Self {
            repeats: 0,
            user_ns: None,
            system_ns: None,
            uncounted_ns: None,
            ..run.clone()
        };
        self.command == other.command && untimed(self) == untimed(other)
    }

    fn add(&mut self, other: Self) -> Result<(), MergeError> {
        self.repeats = self.repeats.max(1).checked_add(other.repeats.max(1)).ok_or(MergeError::Overflow)?;
        self.user_ns = whole_sum(self.user_ns, other.user_ns)?;
        self.system_ns = whole_sum(self.system_ns, other.system_ns)?;
        self.uncounted_ns = whole_sum(self.uncounted_ns, other.uncounted_ns)?;
        Ok(())
    }
}

impl Recording {
    /// Adds `other`, of the same build, in time proportional to `other` alone.
    ///
    /// A metric or a breakdown that only one of them has is dropped, since its sum would not be whole.
    pub fn merge(&mut self, mut other: Self) -> Result<(), MergeError> {
        for (op, facts) in take(&mut other.facts) {
            match self.facts.get_mut(&op) {
                Some(known) if *known == facts => {}
                Some(known) => known.reconcile(facts, &op, &self.runtime)?,
                None => drop(self.facts.insert(op, facts)),
            }
        }
        self.runtime.path = self.runtime.path.take().into_iter().chain(other.runtime.path.take()).min();
        self.runtime.jit = self.runtime.jit.max(other.runtime.jit);
        self.processes = whole_sum(self.processes, other.processes)?;
        self.has_unread_sites =
            self.was_detailed() && other.was_detailed() && (self.has_unread_sites || other.has_unread_sites);
        self.notes.extend(take(&mut other.notes));
        for (file, digest) in take(&mut other.sources) {
            self.add_source(file, digest);
        }
        if self.by_op.is_empty() {
            (self.metrics, self.breakdowns) = (other.metrics, other.breakdowns);
        } else if !other.by_op.is_empty() {
            let (metrics, breakdowns) = (other.metrics, other.breakdowns);
            other.keep_shared(self.metrics, self.breakdowns);
            self.keep_shared(metrics, breakdowns);
        }
        self.absorb(&other);
        let fits = [
            self.by_site.fits(),
            self.by_step.fits(),
            self.by_pair.fits(),
            self.by_native.fits(),
            self.by_call.fits(),
        ];
        (self.by_op.fits() && !fits.contains(&false)).then_some(()).ok_or(MergeError::Overflow)
    }

    /// Gives each function's file the name that `rename` has for it. Two may turn out to be one.
    pub fn rename_files(&mut self, mut rename: impl FnMut(&str) -> String) {
        let mut functions = take(&mut self.functions).into_items();
        functions.iter_mut().for_each(|function| function.file = rename(&function.file));
        let has_twins = BTreeSet::from_iter(&functions).len() < functions.len();
        self.functions = functions.into();
        if has_twins {
            *self = self.sorted();
        }
    }

    /// The same with every table in order, which is then the same however its facts came.
    #[must_use]
    pub fn sorted(&self) -> Self {
        let mut sorted = Self {
            facts: self.facts.clone(),
            notes: self.notes.clone(),
            sources: self.sources.clone(),
            ops: Vec::from_iter(BTreeSet::from_iter(self.facts.keys().chain(self.ops.items()).cloned()))
                .into(),
            processes: self.processes,
            metrics: self.metrics,
            breakdowns: self.breakdowns,
            ..Self::new(self.runtime.clone())
        };
        sorted.absorb(self);
        let Self { by_op, by_site, by_step, by_pair, by_native, by_call, .. } = &mut sorted;
        _ = [by_op.tidy(), by_site.tidy(), by_step.tidy(), by_pair.tidy(), by_native.tidy(), by_call.tidy()];
        sorted
    }

    fn keep_shared(&mut self, metrics: Metrics, breakdowns: Breakdowns) {
        if !breakdowns.sites {
            (self.by_site, self.by_step, self.sites, self.traces, self.breakdowns.sites) = Default::default();
        }
        if !breakdowns.calls {
            (self.by_call, self.calls, self.breakdowns.calls) = Default::default();
        }
        if !self.breakdowns.sites && !self.breakdowns.calls {
            (self.functions, self.sources) = Default::default();
        }
        if !breakdowns.pairs {
            (self.by_pair, self.breakdowns.pairs) = Default::default();
        }
        if !breakdowns.natives {
            (self.by_native, self.natives, self.breakdowns.natives) = Default::default();
        }
        if self.metrics & metrics != self.metrics {
            self.metrics = self.metrics & metrics;
            keep(&mut self.by_op, metrics);
            keep(&mut self.by_site, metrics);
            keep(&mut self.by_step, metrics);
            keep(&mut self.by_native, metrics);
            keep(&mut self.by_call, metrics);
        }
    }

    /// Adds the tables of `other`, whose ids mean nothing here.
    fn absorb(&mut self, other: &Self) {
        let moved = |context: &Context, parent| Context { parent, kind: context.kind.clone() };
        let contexts = intern_tree(&mut self.contexts, &other.contexts, |context| context.parent, moved);
        let op = intern_all(&mut self.ops, other.ops.items().to_vec(), Ord::cmp);
        let function = intern_all(&mut self.functions, other.functions.items().to_vec(), Ord::cmp);
        let native = intern_all(&mut self.natives, other.natives.items().to_vec(), Ord::cmp);
        let place = |place: Place| Place { function: function(place.function), ..place };
        let calls = intern_tree(
            &mut self.calls,
            &other.calls,
            |call| call.parent,
            |call, parent| {
                let callee = match call.callee {
                    Callee::Function(called) => Callee::Function(function(called)),
                    Callee::Builtin(called) => Callee::Builtin(function(called)),
                    other => other,
                };
                Call { parent, from: call.from.map(place), callee }
            },
        );
        add_all(&mut self.by_call, &other.by_call, &contexts, |call| calls[call.index()]);
        let moved = |sites: &[Site]| {
            sites.iter().map(|site| Site { op: op(site.op), place: site.place.map(place) }).collect()
        };
        let by_place = |a: &Site, b: &Site| (a.place, a.op).cmp(&(b.place, b.op));
        let site = intern_all(&mut self.sites, moved(other.sites.items()), by_place);
        let traces = other.traces.items().iter().map(|trace| Trace { steps: moved(&trace.steps) });
        let trace = intern_all(&mut self.traces, traces.collect(), Ord::cmp);
        add_all(&mut self.by_op, &other.by_op, &contexts, |key| key.map(&op));
        add_all(&mut self.by_site, &other.by_site, &contexts, site);
        add_all(&mut self.by_step, &other.by_step, &contexts, |step| Step {
            trace: trace(step.trace),
            ..step
        });
        add_all(&mut self.by_native, &other.by_native, &contexts, native);
        add_all(&mut self.by_pair, &other.by_pair, &contexts, |Pair { first, second }| Pair {
            first: op(first),
            second: op(second),
        });
    }
}

/// Interns the items of another table in `order`, and gives the new id for each old one.
fn intern_all<I: Id, T: Hash + Eq>(
    into: &mut Table<I, T>,
    items: Vec<T>,
    order: fn(&T, &T) -> Ordering,
) -> impl Fn(I) -> I + use<I, T> {
    let mut ids = vec![I::at(0); items.len()];
    let mut items: Vec<_> = items.into_iter().zip(0u32..).collect();
    items.sort_by(|a, b| order(&a.0, &b.0));
    items.into_iter().for_each(|(item, index)| ids[index as usize] = into.intern(item));
    move |id| ids[id.index()]
}

/// Interns the nodes of another tree a level at a time, each in order, and gives the new id for each old one.
fn intern_tree<I: Id, T: Hash + Ord>(
    into: &mut Table<I, T>,
    tree: &Table<I, T>,
    parent: fn(&T) -> Option<I>,
    moved: impl Fn(&T, Option<I>) -> T,
) -> Vec<I> {
    let mut depths = Vec::with_capacity(tree.items().len());
    for node in tree.items() {
        depths.push(parent(node).map_or(0u32, |parent| depths[parent.index()] + 1));
    }
    let (mut by_depth, mut ids) = (Vec::from_iter(0..depths.len()), vec![I::at(0); depths.len()]);
    by_depth.sort_by_key(|&index| depths[index]);
    for level in by_depth.chunk_by(|a, b| depths[*a] == depths[*b]) {
        let nodes = level.iter().map(|&index| (&tree.items()[index], index));
        let mut nodes: Vec<_> = nodes
            .map(|(node, index)| (moved(node, parent(node).map(|old| ids[old.index()])), index))
            .collect();
        nodes.sort_unstable();
        nodes.into_iter().for_each(|(node, index)| ids[index] = into.intern(node));
    }
    ids
}

fn add_all<K: Key>(into: &mut Tallies<K>, from: &Tallies<K>, contexts: &[ContextId], moved: impl Fn(K) -> K) {
    from.iter().for_each(|fact| into.add(contexts[fact.context.index()], moved(fact.key), &fact.tally));
}

fn keep<K: Key>(table: &mut Tallies<K>, metrics: Metrics) {
    take(table).iter().for_each(|Fact { context, key, tally }| table.add(context, key, &tally.only(metrics)));
}

impl OpFacts {
    /// Takes what only `other` knows.
    fn reconcile(&mut self, other: Self, op: &Op, runtime: &Runtime) -> Result<(), MergeError> {
        let conflict = |fact| {
            move |values| MergeError::Facts {
                runtime: runtime.to_string(),
                op: op.name.to_string(),
                fact,
                values,
            }
        };
        agree(&mut self.size, other.size).map_err(conflict("size"))?;
        agree(&mut self.data_size, other.data_size).map_err(conflict("data size"))?;
        agree(&mut self.family, other.family).map_err(conflict("family"))?;
        agree(&mut self.role, other.role).map_err(conflict("role"))?;
        agree(&mut self.variant_of, other.variant_of).map_err(conflict("base op"))
    }
}

fn agree<T: PartialEq + Debug>(known: &mut Option<T>, other: Option<T>) -> Result<(), [String; 2]> {
    match (&known, other) {
        (Some(a), Some(b)) if *a != b => return Err([format!("{a:?}"), format!("{b:?}")]),
        (None, other) => *known = other,
        _ => {}
    }
    Ok(())
}
