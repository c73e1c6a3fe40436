//! The cost of each region: a sum over the subtrees of contexts that bear its name.

use super::measure::{Measure, add_known};
use super::priced::Priced;
use crate::profile::{ContextId, Id};
use std::collections::BTreeMap;

/// Each region's name and sum, in which a region inside another of its name counts once.
pub fn regions<'a>(priced: &Priced<'a>) -> BTreeMap<&'a str, Measure> {
    let contexts = priced.recording.contexts.items();
    // An excerpt is no part of the total, and a region all the same.
    let takes_copies = priced.scope.regions.is_empty() && !priced.scope.compile_time;
    let has =
        |id: ContextId| priced.is_selected(id) || (takes_copies && priced.standings[id.index()].is_excerpt());
    let mut sums = vec![Measure::default(); contexts.len()];
    priced.each_total(has, |context, _, add| add(&mut sums[context.index()]));
    sums.iter_mut().for_each(|sum| sum.own_cost = sum.cost);
    let mut sizes = vec![1; contexts.len()];
    for (index, context) in contexts.iter().enumerate().rev() {
        let Some(parent) = context.parent.map(Id::index) else { continue };
        let mut inner = sums[index];
        inner.own_cost.take_if(|_| context.kind.region().is_some());
        sums[parent] += &inner;
        sizes[parent] += sizes[index];
    }
    // In the order of a walk down the tree, each subtree is one range.
    let (mut starts, mut next) = (vec![0; contexts.len()], vec![1; contexts.len()]);
    let mut named = Vec::new();
    for (id, context) in priced.recording.contexts.iter() {
        let (index, Some(parent)) = (id.index(), context.parent.map(Id::index)) else { continue };
        starts[index] = starts[parent] + next[parent];
        next[parent] += sizes[index];
        named.extend(context.kind.region().filter(|_| has(id)).map(|name| (name, starts[index], index)));
    }
    named.sort_unstable();
    let sum = |same_name: &[(&'a str, usize, usize)]| {
        let (mut sum, mut end) = (Measure::default(), 0);
        sum.cost = priced.total.emptied().cost;
        sum.own_cost = sum.cost;
        for &(_, start, index) in same_name {
            if start < end {
                add_known(&mut sum.own_cost, sums[index].own_cost)
            } else {
                sum += &sums[index]
            }
            end = end.max(start + sizes[index]);
        }
        (same_name[0].0, sum)
    };
    named.chunk_by(|a, b| a.0 == b.0).map(sum).collect()
}
