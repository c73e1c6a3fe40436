//! What can be told from a few of the interpreter's instructions.

use crate::x86_64::handlers::register;
use crate::x86_64::image::Image;
use iced_x86::{FlowControl, InstructionInfoFactory, MemorySize, Mnemonic, OpAccess, OpKind, Register};
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;
use std::ops::Range;

/// How far into a trivial handler its dispatch may be.
const TRIVIAL_HANDLER: usize = 120;

/// Whether the code at `handler` goes straight on to an indirect jump.
pub fn dispatches_at_once(image: &Image<'_>, handler: u64) -> bool {
    let mut path = image.path_from(handler).take(TRIVIAL_HANDLER);
    path.any(|(instruction, _)| instruction.flow_control() == FlowControl::IndirectBranch)
}

/// Where the pointer to the instruction is at every dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum InstructionPointer {
    /// In the register with this number.
    Register(u8),
    /// This far above the stack pointer.
    Stack(i32),
}

/// The pointer through which a one-word handler reads the next instruction, as it was on entry.
pub fn instruction_pointer(image: &Image<'_>, handler: u64) -> Option<InstructionPointer> {
    const RSP: InstructionPointer = InstructionPointer::Register(4);
    // Each register's value, as an entry value plus a constant.
    let mut values: BTreeMap<Register, (InstructionPointer, i64)> =
        (0..16).map(|number| (register(number), (InstructionPointer::Register(number), 0))).collect();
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
            (Mnemonic::Mov, OpKind::Memory) => match address {
                Some((RSP, offset @ 0..)) => Some((InstructionPointer::Stack(offset as i32), 0)),
                _ => None,
            },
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

/// The offset of the one-byte field, within `offsets`, that the functions read as they start, if there is just one.
pub fn only_flag_read_by(
    image: &Image<'_>,
    functions: impl Iterator<Item = u64>,
    offsets: Range<u64>,
) -> Option<usize> {
    let code = functions.flat_map(|function| image.path_from(function).take(24));
    let mut flags = code.filter_map(|(instruction, _)| {
        let offset = instruction.memory_displacement64();
        let is_field = instruction.memory_base().is_gpr64() && instruction.memory_index() == Register::None;
        let is_flag = is_field && instruction.memory_size() == MemorySize::UInt8;
        (is_flag && offsets.contains(&offset)).then_some(offset as usize)
    });
    flags.next().filter(|_| flags.next().is_none())
}
