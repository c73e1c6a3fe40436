//! Tells the translator where a build's ops and activities are.

use crate::runtime::cpython::outline::{Activity, Evaluation, Outline};
use crate::shared::cpython::{DispatchStub, Entrance, Span, Translation, TreeRules};
use crate::shared::layout::activity;
use std::collections::BTreeMap;

/// A function that takes more words of arguments on the stack cannot be given a scope.
const MOST_STACK_WORDS: u8 = 4;

/// Each activity's account, and the ways into it if those are known.
pub fn activities(outline: &Outline) -> [(u32, Option<&Activity>); 4] {
    let can_be_scoped = |activity: &&Activity| {
        activity.functions.iter().all(|function| function.stack_words <= MOST_STACK_WORDS)
    };
    [
        (activity::GC, &outline.gc),
        (activity::JIT_COMPILE, &outline.jit_compile),
        (activity::SPECIALIZE, &outline.specialize),
        (activity::COMPILE, &outline.compile),
    ]
    .map(|(account, activity)| (account, activity.as_ref().filter(can_be_scoped)))
}

/// The functions that are nodes of the call tree. Specializing is too small and too frequent to be one.
pub fn watched(outline: &Outline, evaluation: &Evaluation) -> Vec<u64> {
    let large = activities(outline).into_iter().filter(|&(account, _)| account != activity::SPECIALIZE);
    let functions = large.flat_map(|(_, activity)| activity).flat_map(|activity| &activity.functions);
    [evaluation.entry].into_iter().chain(functions.map(|function| function.entry)).collect()
}

/// `stubs` has the address of a stub for each function that is watched.
pub fn plan(
    outline: &Outline,
    evaluation: &Evaluation,
    gates: Vec<DispatchStub>,
    bias: u64,
    by_site: bool,
    tree: Option<TreeRules>,
    stubs: &BTreeMap<u64, usize>,
) -> Translation {
    let loaded = |address: u64| (bias + address) as usize;
    let entrance = |address, account, stack_words| Entrance {
        address: loaded(address),
        account,
        stack_words,
        stub: stubs.get(&address).copied(),
    };
    let entries = [evaluation.entry].into_iter().chain(evaluation.other_entries.iter().copied());
    let mut scopes: Vec<Entrance> = entries.map(|entry| entrance(entry, None, 0)).collect();
    let mut interludes = Vec::new();
    for (account, activity) in activities(outline) {
        let Some(Activity { functions, until_dispatch }) = activity else { continue };
        scopes.extend(
            functions.iter().map(|function| entrance(function.entry, Some(account), function.stack_words)),
        );
        interludes.extend(until_dispatch.iter().map(|&address| entrance(address, Some(account), 0)));
    }
    let op_code =
        evaluation.op_code.iter().map(|range| Span { start: loaded(range.start), end: loaded(range.end) });
    Translation { gates, op_code: op_code.collect(), scopes, interludes, by_site, tree }
}
