//! Recognises loops that only wait, and do not say so with `pause`. OpenBLAS has such loops.
//!
//! A loop that stores nothing, and carries no register from one round to the next, gets nowhere by going round. Only
//! another thread or the clock can end it.

use super::decode::{Bytes, Instruction, Kind, decode};
use super::local::{RAX, RDX};

/// No loop that waits has more bytes.
pub const LONGEST_WAIT: usize = 64;

/// A bit for each general register, and one for the flags.
#[derive(Clone, Copy, Default)]
struct Effect {
    reads: u32,
    writes: u32,
}

const FLAGS: u32 = 1 << 16;
const RDTSC: [u8; 2] = [0x0f, 0x31];

/// How many instructions a round takes, if the loop only waits. `code` is all of it, with the jump back.
pub fn round_of_waiting(code: &[u8]) -> Option<i16> {
    let (mut at, mut count, mut round) = (0, 0, Effect::default());
    let (mut leaves_early, mut reads_clock) = (false, false);
    while at < code.len() {
        let bytes: Bytes = core::array::from_fn(|index| code.get(at + index).copied().unwrap_or(0));
        let instruction = decode(&bytes);
        (at, count) = (at + instruction.length, count + 1);
        let is_inside = |distance: i32| at.wrapping_add_signed(distance as isize) < code.len();
        let Effect { reads, writes } = match instruction.kind {
            Kind::Nop => Effect::default(),
            Kind::Branch { distance, .. } if at == code.len() || !is_inside(distance) => {
                leaves_early |= at < code.len();
                Effect { reads: FLAGS, writes: 0 }
            }
            Kind::Plain => effect(&instruction, &bytes)?,
            _ => return None,
        };
        reads_clock |= bytes.starts_with(&RDTSC);
        round = Effect { reads: round.reads | reads & !round.writes, writes: round.writes | writes };
    }
    // Other code with a second way out is mostly no loop at all: it is entered in the middle, and left at the top.
    let is_loop = at == code.len() && (!leaves_early || reads_clock);
    (is_loop && round.reads & round.writes == 0).then_some(count)
}

/// That of the few instructions that waits are made of.
fn effect(instruction: &Instruction, bytes: &Bytes) -> Option<Effect> {
    let is_16_bits = bytes[0] == 0x66;
    let start = usize::from(is_16_bits);
    let rest = &bytes[start + usize::from(bytes[start] >> 4 == 4)..];
    let modrm = bytes[instruction.modrm];
    let register = |low_bits: u8, rex_bit: u8| 1 << (low_bits & 7 | (instruction.rex >> rex_bit & 1) << 3);
    let (reg, extension) = (register(modrm >> 3, 2), modrm >> 3 & 7);
    // The other operand, or the registers of its address.
    let (rm, index) = (register(modrm, 0), bytes[instruction.modrm + 1]);
    let other: u32 = match (modrm >> 6, modrm & 7) {
        (0, 5) => 0,
        (0..=2, 4) => register(index, 0) | register(index >> 3, 1),
        _ => rm,
    };
    // AH and its kin have the numbers of the registers four further on.
    let of_bytes = |registers: u32| registers | registers >> 4 & 0xf;
    let in_register = modrm >= 0xc0;
    let (reads, writes) = match *rest {
        // cmp and test.
        [0x39 | 0x3b | 0x85, ..] => (reg | other, FLAGS),
        [0x38 | 0x3a | 0x84, ..] => (of_bytes(reg | other), FLAGS),
        [0x3c | 0x3d | 0xa8 | 0xa9, ..] => (1 << RAX.0, FLAGS),
        [0x80 | 0x81 | 0x83, ..] if extension == 7 => (of_bytes(other), FLAGS),
        [0xf6 | 0xf7, ..] if extension == 0 => (of_bytes(other), FLAGS),
        // The rest would keep part of a register.
        _ if is_16_bits => return None,
        // mov, lea, movzx and movsx.
        [0x63 | 0x8b | 0x8d, ..] | [0x0f, 0xb7 | 0xbf, ..] => (other, reg),
        [0x0f, 0xb6 | 0xbe, ..] => (if in_register { of_bytes(other) } else { other }, reg),
        [0x89, ..] if in_register => (reg, rm),
        // add, or, and, sub, xor and shifts.
        [0x03 | 0x0b | 0x23 | 0x2b | 0x33, ..] => (reg | other, reg | FLAGS),
        [0x01 | 0x09 | 0x21 | 0x29 | 0x31, ..] if in_register => (reg | rm, rm | FLAGS),
        [0x81 | 0x83, ..] if in_register && !matches!(extension, 2 | 3) => (rm, rm | FLAGS),
        [0xc1, ..] if in_register && extension >= 4 => (rm, rm | FLAGS),
        _ if rest.starts_with(&RDTSC) => (0, 1 << RAX.0 | 1 << RDX.0),
        // lfence and mfence.
        [0x0f, 0xae, 0xe8 | 0xf0, ..] => (0, 0),
        _ => return None,
    };
    Some(Effect { reads, writes })
}
