//! Finds the dispatch table without symbols, and the register that points at the instruction.

use super::image::Image;
use crate::runtime::cpython::build::Opcode;
use anyhow::{Result, bail};
use iced_x86::{FlowControl, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register};
use std::collections::{BTreeMap, BTreeSet};

/// How far into a trivial handler its dispatch may be.
const TRIVIAL_HANDLER: usize = 120;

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
        let dispatches = || {
            let mut path = image.path_from(table[nop]).take(TRIVIAL_HANDLER);
            path.any(|(instruction, _)| instruction.flow_control() == FlowControl::IndirectBranch)
        };
        unknown != table[nop]
            && unused.iter().all(|&number| table[number] == unknown)
            && table.iter().all(|&entry| image.is_code(entry))
            && distinct()
            && dispatches()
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

/// The number of the register through which a one-word handler reads the next instruction, as it was on entry.
pub fn instruction_register(image: &Image<'_>, handler: u64) -> Option<u8> {
    // Each register's value, as an entry value plus a constant.
    let mut values: BTreeMap<Register, (u8, i64)> =
        (0..16).map(|number| (super::super::build::register(number), (number, 0))).collect();
    let mut effects = InstructionInfoFactory::new();
    for (instruction, _) in image.path_from(handler).take(TRIVIAL_HANDLER) {
        let plus = |register, constant: i64| {
            values.get(&register).map(|&(origin, offset)| (origin, offset + constant))
        };
        let address = (instruction.memory_index() == Register::None)
            .then(|| plus(instruction.memory_base(), instruction.memory_displacement64() as i64))
            .flatten();
        let result = match (instruction.mnemonic(), instruction.op1_kind()) {
            (Mnemonic::Movzx, OpKind::Memory) => match address {
                Some((origin, 2 | 3)) => return Some(origin),
                _ => None,
            },
            (Mnemonic::Mov, OpKind::Register) => plus(instruction.op1_register(), 0),
            (Mnemonic::Lea, _) => address,
            (Mnemonic::Add, OpKind::Immediate8to64) => {
                plus(instruction.op0_register(), instruction.immediate8to64())
            }
            _ => None,
        };
        for used in effects.info(&instruction).used_registers() {
            if !matches!(used.access(), OpAccess::Read | OpAccess::CondRead) {
                values.remove(&used.register().full_register());
            }
        }
        if instruction.op0_kind() == OpKind::Register {
            values.extend(result.map(|value| (instruction.op0_register(), value)));
        }
    }
    None
}
