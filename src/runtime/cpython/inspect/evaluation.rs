//! Bounds the evaluation loop's code, and finds the ways into it.

use crate::runtime::cpython::build::Build;
use crate::runtime::cpython::outline::{Evaluation, Table};
use crate::x86_64::call_graph::{CallGraph, Functions, closure};
use crate::x86_64::image::Image;
use std::collections::BTreeSet;

/// Their handlers may have no code, and so the address of whatever comes next.
const NEVER_RUN: [&str; 2] = ["CACHE", "RESERVED"];

/// Also gives the functions that hold the handlers: one, or in a tail-calling build one for each op and label.
pub fn find(image: &Image<'_>, graph: &CallGraph<'_>, build: &Build) -> Option<(Evaluation, Functions)> {
    let entry = graph.export("_PyEval_EvalFrameDefault")?;
    let main = table_at(image, build.table)?;
    let runnable =
        build.probe.opcodes.iter().filter(|(_, opcode)| !NEVER_RUN.contains(&opcode.name.as_str()));
    let holders = graph.holders(runnable.map(|(number, _)| build.handlers[number].address))?;
    let labels = |function| graph.tail_callees(function).filter(|&callee| !graph.is_exported(callee));
    let calls_by_tail = !holders.contains(&entry);
    let functions = if calls_by_tail { closure(holders, usize::MAX, labels) } else { holders };
    let mut op_code: Vec<_> = functions.iter().flat_map(|&function| graph.extents(function)).collect();
    op_code.sort_by_key(|part| part.start);
    op_code.dedup();

    // A large `switch` has such a table too, but does not agree on the opcodes that are unused.
    let is_like_main = |table: &Table| {
        (0..=255).zip(&table.entries).all(|(opcode, target)| {
            let is_handler =
                build.handlers.contains_key(&opcode) && op_code.iter().any(|part| part.contains(target));
            is_handler || *target == main.entries[usize::from(opcode)]
        })
    };
    let mut used: BTreeSet<u64> = functions.iter().flat_map(|&function| graph.references(function)).collect();
    used.retain(|&address| {
        address != main.address && image.word(address).is_some_and(|word| image.is_code(word))
    });
    let others: Vec<Table> =
        used.into_iter().filter_map(|address| table_at(image, address)).filter(is_like_main).collect();
    let tables: Vec<Table> = std::iter::once(main).chain(others).collect();

    // A copy of the entry, inlined or cloned, either dispatches itself or calls code that does.
    let mut ways_in = graph.referrers(&Vec::from_iter(tables.iter().map(|table| table.address)));
    ways_in.extend(&functions);
    let outside = graph.functions().filter(|function| *function != entry && !ways_in.contains(function));
    let mut other_entries: Functions = outside.flat_map(|function| graph.callees(function)).collect();
    other_entries.retain(|function| *function != entry && ways_in.contains(function));
    Some((Evaluation { entry, other_entries: Vec::from_iter(other_entries), op_code, tables }, functions))
}

fn table_at(image: &Image<'_>, address: u64) -> Option<Table> {
    let entries = (0..256).map(|opcode| image.word(address + opcode * 8)).collect::<Option<_>>()?;
    Some(Table { address, entries })
}
