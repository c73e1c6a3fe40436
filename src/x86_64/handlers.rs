//! Measures each bytecode's handler, and works out what a probe in front of it may do.

use super::image::Image;
use anyhow::{Result, ensure};
use iced_x86::{FlowControl, Instruction, InstructionInfoFactory, OpAccess, Register, RflagsBits};
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, HashMap, HashSet, VecDeque};

/// The most instructions that are copied from a handler into its stub.
const LONGEST_OPENING: usize = 48;
/// The most instructions that are read to prove a register or the flags unused.
const LIVENESS_BUDGET: usize = 96;
const ARITHMETIC_FLAGS: u32 =
    RflagsBits::OF | RflagsBits::SF | RflagsBits::ZF | RflagsBits::CF | RflagsBits::PF;

/// The machine code that runs one opcode.
#[derive(Debug, Serialize, Deserialize)]
pub struct Handler {
    pub address: u64,
    pub size: u64,
    /// The addresses and bytes of its first instructions, which can run anywhere.
    pub opening: Vec<(u64, Vec<u8>)>,
    /// Where it goes on after those, unless they end in a dispatch.
    pub rest: Option<u64>,
    /// The numbers of the registers that it overwrites before reading.
    pub free_registers: Vec<u8>,
}

/// The 64-bit general register with this number.
pub fn register(number: u8) -> Register {
    Register::RAX + u32::from(number)
}

pub fn measure(image: &Image<'_>, entries: &BTreeMap<u8, u64>) -> Result<BTreeMap<u8, Handler>> {
    let sizes = sizes(image, entries.values().copied());
    let handler = |(&number, &address): (&u8, &u64)| {
        ensure!(
            !reads_flags(image, address),
            "the handler of opcode {number} reads flags that a probe would change"
        );
        let (opening, rest) = opening(image, address);
        let free_registers = (0..16).filter(|&number| is_free(image, address, register(number))).collect();
        Ok((
            number,
            Handler {
                address,
                size: sizes.get(&address).copied().unwrap_or(0),
                opening,
                rest,
                free_registers,
            },
        ))
    };
    entries.iter().map(handler).collect()
}

/// Where control can go straight after an instruction, without following calls.
pub fn successors(instruction: &Instruction) -> impl Iterator<Item = u64> + use<> {
    let (next, target) = (Some(instruction.next_ip()), Some(instruction.near_branch_target()));
    match instruction.flow_control() {
        FlowControl::ConditionalBranch => [next, target],
        FlowControl::UnconditionalBranch => [target, None],
        FlowControl::IndirectBranch
        | FlowControl::Return
        | FlowControl::Exception
        | FlowControl::Interrupt => [None; 2],
        _ => [next, None],
    }
    .into_iter()
    .flatten()
}

/// Follows direct branches from all entries at once, and gives each instruction to the nearest entry.
fn sizes(image: &Image<'_>, entries: impl Iterator<Item = u64>) -> HashMap<u64, u64> {
    let mut queue: VecDeque<(u64, u64)> = entries.map(|entry| (entry, entry)).collect();
    let (mut seen, mut sizes) = (HashSet::new(), HashMap::new());
    while let Some((entry, address)) = queue.pop_front() {
        if let Some((instruction, bytes)) = seen.insert(address).then(|| image.instruction(address)).flatten()
        {
            *sizes.entry(entry).or_default() += bytes.len() as u64;
            queue.extend(successors(&instruction).map(|next| (entry, next)));
        }
    }
    sizes
}

/// The instructions that can run in the stub, which saves a jump, and where the handler goes on after them.
/// A call stays behind, since nothing could unwind through a stub.
fn opening(image: &Image<'_>, address: u64) -> (Vec<(u64, Vec<u8>)>, Option<u64>) {
    let mut copied = Vec::new();
    for (instruction, bytes) in image.path_from(address).take(LONGEST_OPENING) {
        match instruction.flow_control() {
            _ if copied.iter().any(|&(earlier, _)| earlier == instruction.ip()) => break,
            FlowControl::UnconditionalBranch => {}
            FlowControl::Next | FlowControl::ConditionalBranch => {
                copied.push((instruction.ip(), bytes.to_vec()))
            }
            FlowControl::IndirectBranch => {
                copied.push((instruction.ip(), bytes.to_vec()));
                return (copied, None);
            }
            _ => break,
        }
    }
    (Vec::new(), Some(address))
}

fn reads_flags(image: &Image<'_>, address: u64) -> bool {
    let mut unwritten = ARITHMETIC_FLAGS;
    for (instruction, _) in image.path_from(address).take(LIVENESS_BUDGET) {
        if instruction.rflags_read() & unwritten != 0 {
            return true;
        }
        unwritten &= !instruction.rflags_modified();
        if unwritten == 0
            || matches!(instruction.flow_control(), FlowControl::Call | FlowControl::IndirectCall)
        {
            break;
        }
    }
    false
}

/// Whether every path from `address` overwrites all of `register` before it can be read.
fn is_free(image: &Image<'_>, address: u64, register: Register) -> bool {
    let (mut pending, mut seen) = (vec![address], HashSet::new());
    let mut effects = InstructionInfoFactory::new();
    while let Some(address) = pending.pop() {
        if !seen.insert(address) {
            continue;
        }
        let Some((instruction, _)) = image.instruction(address).filter(|_| seen.len() < LIVENESS_BUDGET)
        else {
            return false;
        };
        let used = effects
            .info(&instruction)
            .used_registers()
            .iter()
            .filter(|used| used.register().full_register() == register);
        let mut overwrites =
            used.map(|used| used.access() == OpAccess::Write && used.register().size() >= 4).peekable();
        match (overwrites.peek().is_some(), instruction.flow_control()) {
            (true, _) if overwrites.all(|whole| whole) => {}
            (
                false,
                FlowControl::Next | FlowControl::ConditionalBranch | FlowControl::UnconditionalBranch,
            ) => {
                pending.extend(successors(&instruction));
            }
            _ => return false,
        }
    }
    true
}
