//! Bounds the evaluation loop's code, and finds the ways into it.

use crate::runtime::cpython::build::Opcode;
use crate::runtime::cpython::outline::{DispatchTable, Evaluation};
use crate::x86_64::call_graph::{CallGraph, Functions, closure};
use crate::x86_64::image::Image;
use std::collections::{BTreeMap, BTreeSet};

/// Their handlers may have no code, and so the address of whatever comes next.
const NEVER_RUN: [&str; 2] = ["CACHE", "RESERVED"];

/// Also gives the functions that hold the handlers: one, or in a tail-calling build one for each op and label.
pub fn find(
    image: &Image<'_>,
    graph: &CallGraph<'_>,
    table: u64,
    opcodes: &BTreeMap<u8, Opcode>,
) -> Option<(Evaluation, Functions)> {
    let entry = graph.export("_PyEval_EvalFrameDefault")?;
    let main = table_at(image, table)?;
    let runnable = opcodes.iter().filter(|(_, opcode)| !NEVER_RUN.contains(&opcode.name.as_str()));
    let holders = graph.holders(runnable.map(|(&number, _)| main.entries[usize::from(number)]))?;
    let labels = |function| graph.tail_callees(function).filter(|&callee| !graph.is_exported(callee));
    let calls_by_tail = !holders.contains(&entry);
    let functions = if calls_by_tail { closure(holders, usize::MAX, labels) } else { holders };
    let mut op_code: Vec<_> = functions.iter().flat_map(|&function| graph.extents(function)).collect();
    op_code.sort_by_key(|part| part.start);
    op_code.dedup();

    // A large `switch` has such a table too, but does not agree on the opcodes that are unused.
    let is_like_main = |table: &DispatchTable| {
        (0..=255).zip(&table.entries).all(|(opcode, target)| {
            let is_handler =
                opcodes.contains_key(&opcode) && op_code.iter().any(|part| part.contains(target));
            is_handler || *target == main.entries[usize::from(opcode)]
        })
    };
    let mut used: BTreeSet<u64> = functions.iter().flat_map(|&function| graph.references(function)).collect();
    used.retain(|&address| {
        address != main.address && image.word(address).is_some_and(|word| image.is_code(word))
    });
    let others: Vec<DispatchTable> =
        used.into_iter().filter_map(|address| table_at(image, address)).filter(is_like_main).collect();
    let tables: Vec<DispatchTable> = std::iter::once(main).chain(others).collect();

    // A copy of the entry, inlined or cloned, either dispatches itself or calls code that does.
    let mut ways_in = graph.referrers(&Vec::from_iter(tables.iter().map(|table| table.address)));
    ways_in.extend(&functions);
    let outside = graph.functions().filter(|function| *function != entry && !ways_in.contains(function));
    let mut other_entries: Functions = outside.flat_map(|function| graph.callees(function)).collect();
    other_entries.retain(|function| *function != entry && ways_in.contains(function));
    Some((Evaluation { entry, other_entries: Vec::from_iter(other_entries), op_code, tables }, functions))
}

fn table_at(image: &Image<'_>, address: u64) -> Option<DispatchTable> {
    let entries = (0..256).map(|opcode| image.word(address + opcode * 8)).collect::<Option<_>>()?;
    Some(DispatchTable { address, entries })
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::native::tests::{nm, output};
    use std::process::Command;

    /// The shape of a tail-calling CPython, with one copy of its entry inlined and one that dispatches itself.
    const SOURCE: &str = r#"
        #define OP static __attribute__((noinline, used)) long
        #define NEXT return table[*code](code + 1, sum)
        typedef const unsigned char *Code;
        static long (*const table[256])(Code, long);
        OP helper(long sum) { return sum * 3; }
        OP error(Code code, long sum) { return -sum; }
        OP start_frame(Code code, long sum) { sum++; NEXT; }
        OP add(Code code, long sum) { if (sum > 99) return error(code, sum); sum += helper(sum); NEXT; }
        OP call(Code code, long sum) { return start_frame(code, sum + 5); }
        OP unknown(Code code, long sum) { return 0; }
        static long (*const table[256])(Code, long) = { add, call, [2 ... 255] = unknown };
        long _PyEval_EvalFrameDefault(Code code) { return start_frame(code, 0) + 1; }
        long inlined(Code code) { return start_frame(code, 0) + 2; }
        OP cloned(Code code) { return table[*code](code + 1, 1) + 1; }
        long user(Code code) { return cloned(code) + helper(4); }
    "#;

    #[test]
    fn a_tail_calling_loop_is_bounded_and_its_other_entries_are_found() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("loop.c"), SOURCE).unwrap();
        let library = folder.path().join("loop.so");
        output(
            Command::new("cc")
                .args(["-O2", "-shared", "-fPIC", "loop.c", "-o"])
                .arg(&library)
                .current_dir(&folder),
        );
        let (symbols, bytes) = (nm(&[], &library), std::fs::read(&library).unwrap());
        let (image, graph) = (Image::parse(&bytes, &[]).unwrap(), CallGraph::parse(&bytes).unwrap());
        let mut words =
            image.word_runs().flat_map(|(start, words)| (start..).step_by(8).zip(words.windows(2)));
        let (table, _) = words.find(|(_, pair)| *pair == [symbols["add"], symbols["call"]]).unwrap();
        let opcode = |name: &str| Opcode { name: name.into(), family: None, has_counter: false };

        let (found, _) =
            find(&image, &graph, table, &[(0, opcode("ADD")), (1, opcode("CALL"))].into()).unwrap();
        let named = |names: &[&str]| Functions::from_iter(names.iter().map(|&name| symbols[name]));
        let starts = Functions::from_iter(found.op_code.iter().map(|part| part.start));
        assert_eq!(starts, named(&["add", "call", "error", "start_frame"]));
        assert_eq!(Functions::from_iter(found.other_entries), named(&["start_frame", "cloned"]));
    }
}
