//! What can be told from a few of the interpreter's instructions.

use crate::x86_64::assembly::Widths;
use crate::x86_64::handlers::register;
use crate::x86_64::image::Image;
use iced_x86::code_asm::{AsmMemoryOperand, qword_ptr};
use iced_x86::{
    FlowControl, Instruction, InstructionInfoFactory, MemorySize, Mnemonic, OpAccess, OpKind, Register,
};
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

/// Where one of the interpreter's variables is at every dispatch.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Holder {
    /// In the register with this number.
    Register(u8),
    /// On the stack, this far from RSP or RBP.
    Slot { base: u8, offset: i32 },
}

const RSP: u8 = 4;
const RBP: u8 = 5;

impl Holder {
    /// The register that has it, or that leads to it.
    pub fn register(self) -> u8 {
        let (Self::Register(number) | Self::Slot { base: number, .. }) = self;
        number
    }

    /// Its place in memory, once some words have been pushed.
    pub fn slot(self, pushed: usize) -> Option<AsmMemoryOperand> {
        let Self::Slot { base, offset } = self else { return None };
        Some(qword_ptr(Widths::of(base).full + (offset + if base == RSP { 8 * pushed as i32 } else { 0 })))
    }
}

/// The pointer through which a one-word handler reads the next instruction.
pub fn instruction_pointer(image: &Image<'_>, handler: u64) -> Option<Holder> {
    find_access(image, handler, |instruction, offset| {
        instruction.mnemonic() == Mnemonic::Movzx && matches!(offset, 2 | 3)
    })
}

/// The pointer through which a short handler stores a word at `field`.
pub fn pointer_stored_through(image: &Image<'_>, handler: u64, field: usize) -> Option<Holder> {
    find_access(image, handler, |instruction, offset| {
        let stores = instruction.mnemonic() == Mnemonic::Mov && instruction.op0_kind() == OpKind::Memory;
        stores && instruction.memory_size().size() == 8 && offset == field as i64
    })
}

/// The pointer, as it was on entry, of the first access that `is_wanted` at its offset from there.
fn find_access(
    image: &Image<'_>,
    handler: u64,
    is_wanted: impl Fn(&Instruction, i64) -> bool,
) -> Option<Holder> {
    // Each register's value, as an entry value plus a constant.
    let mut values: BTreeMap<Register, (Holder, i64)> =
        (0..16).map(|number| (register(number), (Holder::Register(number), 0))).collect();
    let mut effects = InstructionInfoFactory::new();
    for (instruction, _) in image.path_from(handler).take(TRIVIAL_HANDLER) {
        let plus = |register, constant: i64| {
            values.get(&register).map(|&(origin, offset)| (origin, offset + constant))
        };
        let address = (instruction.memory_index() == Register::None)
            .then(|| plus(instruction.memory_base(), instruction.memory_displacement64() as i64))
            .flatten();
        if let Some((origin, _)) = address
            .filter(|&(origin, offset)| origin != Holder::Register(RSP) && is_wanted(&instruction, offset))
        {
            return Some(origin);
        }
        let result = match (instruction.mnemonic(), instruction.op1_kind()) {
            (Mnemonic::Mov, OpKind::Register) => plus(instruction.op1_register(), 0),
            (Mnemonic::Mov, OpKind::Memory) => match address {
                Some(
                    (Holder::Register(base @ RSP), offset @ 0..)
                    | (Holder::Register(base @ RBP), offset @ ..0),
                ) => Some((Holder::Slot { base, offset: offset as i32 }, 0)),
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
