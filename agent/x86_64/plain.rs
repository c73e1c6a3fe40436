//! Measures the commonest instructions with no branch, since translating is mostly copying those.

use super::decode::{ONE_BYTE, TWO_BYTES, operand_length};

/// Bits of an opcode's shape, beside the length of the opcode and its immediate. It is 0 for one that needs the decoder.
const HAS_MODRM: u8 = 0x80;
/// The ModRM byte's middle bits are part of the opcode, and only 0 is plain.
const ONLY_FIRST: u8 = 0x40;
/// REX.W adds four bytes.
const WIDENS: u8 = 0x20;
const LENGTH: u8 = 0x0f;

const fn shape(form: u8, opcode_length: u8) -> u8 {
    let immediate = match form.to_ascii_lowercase() {
        b'.' | b'm' => 0,
        b'b' => 1,
        b'z' => 4,
        b'v' => 4 | WIDENS,
        _ => return 0,
    };
    (opcode_length + immediate) | if form.is_ascii_uppercase() { HAS_MODRM } else { 0 }
}

/// By opcode, then by the opcode after 0F.
static SHAPES: [u8; 512] = {
    let (mut shapes, mut opcode) = ([0; 512], 0);
    while opcode < 256 {
        shapes[opcode] = match opcode {
            0x00..=0x6b
            | 0x80..=0x8d
            | 0x98
            | 0x99
            | 0xa8
            | 0xa9
            | 0xb0..=0xc1
            | 0xc6
            | 0xc9
            | 0xd0..=0xd3 => shape(ONE_BYTE[opcode], 1),
            0xc7 => shape(ONE_BYTE[opcode], 1) | ONLY_FIRST,
            _ => 0,
        };
        if let 0x40..=0x4f | 0x90..=0x9f | 0xaf | 0xb6 | 0xb7 | 0xbe | 0xbf = opcode {
            shapes[256 + opcode] = shape(TWO_BYTES[opcode], 2);
        }
        opcode += 1;
    }
    shapes
};

/// The length of the instruction that starts with these bytes, if it is surely one that runs anywhere as it is.
#[inline]
pub fn plain_length(start: [u8; 8]) -> Option<usize> {
    let start = u64::from_le_bytes(start);
    let has_rex = start & 0xf0 == 0x40;
    let rest = start >> (8 * u32::from(has_rex));
    let is_escaped = rest as u8 == 0x0f;
    let [opcode, modrm, index, ..] = (rest >> (8 * u32::from(is_escaped))).to_le_bytes();
    let shape = SHAPES[256 * usize::from(is_escaped) + usize::from(opcode)];
    let has_modrm = shape & HAS_MODRM != 0;
    let is_plain = (shape != 0)
        & !(has_modrm & (modrm & 0xc7 == 5))
        & !((shape & ONLY_FIRST != 0) & (modrm & 0x38 != 0));
    let is_wide = (shape & WIDENS != 0) & has_rex & (start & 8 != 0);
    let operand = usize::from(has_modrm) * operand_length(modrm, index);
    is_plain
        .then_some(usize::from(has_rex) + usize::from(shape & LENGTH) + 4 * usize::from(is_wide) + operand)
}

#[cfg(test)]
mod tests {
    use super::super::decode::{Kind, Vector15, decode};
    use super::*;

    #[test]
    fn it_agrees_with_the_decoder_wherever_it_answers() {
        let mut answers = 0;
        for prefix in [&[][..], &[0x0f], &[0x41], &[0x4c], &[0x45, 0x0f], &[0x48, 0x0f], &[0x66]] {
            for ([opcode, modrm], index) in
                (0..=u16::MAX).map(u16::to_le_bytes).flat_map(|two| [(two, 0x24), (two, 0x25)])
            {
                let mut bytes = [0x11; _];
                bytes[..prefix.len() + 3].copy_from_slice(&[prefix, &[opcode, modrm, index]].concat());
                let Some(length) = plain_length(*bytes.first_chunk().unwrap()) else { continue };
                let full = decode(&bytes);
                let found = (full.length, full.kind, full.vector15, full.relative, full.uses_gs);
                assert_eq!(found, (length, Kind::Plain, Vector15::Untouched, false, false), "{bytes:02x?}");
                answers += 1;
            }
        }
        assert!(answers > 100_000);
    }
}
