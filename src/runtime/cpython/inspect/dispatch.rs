//! Finds the dispatch table without symbols.

use crate::runtime::cpython::build::Opcode;
use crate::x86_64::cpython::patterns::dispatches_at_once;
use crate::x86_64::image::Image;
use anyhow::{Result, bail};
use std::collections::{BTreeMap, BTreeSet};

/// The table's address, and the handler of each opcode.
pub fn find_table(image: &Image<'_>, opcodes: &BTreeMap<u8, Opcode>) -> Result<(u64, BTreeMap<u8, u64>)> {
    let unused: Vec<usize> =
        (0..=255).filter(|number| !opcodes.contains_key(number)).map(usize::from).collect();
    let nop = opcodes.iter().find(|(_, opcode)| opcode.name == "NOP").map(|(&number, _)| usize::from(number));
    let (Some(&first_unused), Some(nop)) = (unused.first(), nop) else {
        bail!("its opcode map is not CPython's")
    };
    let is_table = |table: &[u64]| {
        let unknown = table[first_unused];
        // Compilers merge a few handlers. A table for tracing, or a slice of another array, repeats many more.
        let distinct = || table.iter().collect::<BTreeSet<_>>().len() * 10 > opcodes.len() * 9;
        unknown != table[nop]
            && unused.iter().all(|&number| table[number] == unknown)
            && table.iter().all(|&entry| image.is_code(entry))
            && distinct()
            && dispatches_at_once(image, table[nop])
    };
    let windows = image.word_runs().flat_map(|(start, words)| (start..).step_by(8).zip(words.windows(256)));
    match windows.filter(|(_, table)| is_table(table)).collect::<Vec<_>>()[..] {
        [(address, table)] => {
            Ok((address, opcodes.keys().map(|&number| (number, table[usize::from(number)])).collect()))
        }
        [] => bail!("it has no dispatch table that fits its opcodes (was it built without computed gotos?)"),
        _ => bail!("it has more than one dispatch table"),
    }
}
