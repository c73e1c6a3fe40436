//! Tells an instruction's length, and whether it can run from another address as it is.
//!
//! A full decoder builds tables on the heap and is several times slower. The tests check this one against one.

/// An instruction takes at most 15 bytes. The rest lets the decoder read ahead unchecked.
pub type Bytes = [u8; 32];

const LONGEST: usize = 15;
const GS: u8 = 0x65;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Plain,
    /// Has no effect. Compilers pad with these, so a loop may start after one.
    Nop,
    /// Always faults or traps, so what follows may be data.
    Trap,
    /// A conditional jump, with the low four bits of its opcode.
    Branch {
        condition: u8,
        distance: i32,
    },
    /// `loop` or `jrcxz`, which have only a short form.
    ShortBranch {
        distance: i32,
    },
    Jump {
        distance: i32,
    },
    Call {
        distance: i32,
    },
    IndirectJump,
    IndirectCall,
    Return {
        dropped: u16,
    },
    SystemCall,
    /// The hint that a loop only waits.
    Pause,
    /// A string instruction that repeats. It costs one more for each `1 << shift` repeats.
    Repeated {
        shift: u8,
    },
    /// `vzeroupper`.
    ClearsUpperHalves,
    /// Invalid, unknown, or leaves 64-bit code.
    Unsupported,
}

/// How much of vector register 15 an instruction may read or write.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Vector15 {
    Untouched,
    Low128,
    Whole,
}

#[derive(Clone, Copy, Debug)]
pub struct Instruction {
    pub length: usize,
    pub kind: Kind,
    pub vector15: Vector15,
    /// Whether it reads or sets the GS base.
    pub uses_gs: bool,
    /// Whether its memory operand is relative to the next instruction. The distance follows `modrm`.
    pub relative: bool,
    /// Whether it may write memory other than the stack's.
    pub may_store: bool,
    /// The index of its ModRM byte, or 0.
    pub modrm: usize,
    /// The W, R, X and B bits, however they were encoded.
    pub rex: u8,
    /// The register that a VEX or EVEX prefix names, or 0.
    pub third_register: u8,
    pub segment: u8,
    pub short_addresses: bool,
}

/// What follows each opcode of a map. Capitals have a ModRM byte.
///
/// `.` nothing, `b` a byte, `w` two, `z` two or four by operand size, `v` those or eight, `a` an address,
/// `e` three bytes, `d` four; `!` invalid or unsupported.
pub const ONE_BYTE: &[u8; 256] = b"\
    MMMMbz!!MMMMbz!!MMMMbz!!MMMMbz!!MMMMbz!!MMMMbz!!MMMMbz!!MMMMbz!!\
    !!!!!!!!!!!!!!!!................!!!M!!!!zZbB....bbbbbbbbbbbbbbbb\
    BZ!BMMMMMMMMMM!M..........!.....aaaa....bz......bbbbbbbbvvvvvvvv\
    BBw.!!BZe.!!.!!!MMMM!!!.MMMMMMMMbbbbbbbbdd!b....!.!!..MM......MM";
pub const TWO_BYTES: &[u8; 256] = b"\
    MMMM!..!..!.!M!!MMMMMMMMMMMMMMMM!!!!!!!!MMMMMMMM....!!!!!!!!!!!!\
    MMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMBBBBMMM.!!!!MMMM\
    ddddddddddddddddMMMMMMMMMMMMMMMM.!.MBM!!.!!MBMMMMM!M!!MMMMBMMMMM\
    MMBMBBBM........MMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMMM";

/// What comes before the opcode.
#[derive(Default)]
struct Prefixes {
    short_operands: bool,
    short_addresses: bool,
    locked: bool,
    repeat: u8,
    segment: u8,
    rex: u8,
    /// 0 for one-byte opcodes, 1 after 0F, 2 after 0F 38, 3 after 0F 3A.
    map: u8,
    is_vex: bool,
    /// VEX's L bit.
    is_wide: bool,
    third_register: u8,
    /// EVEX's fifth bits of the `reg` and `rm` fields, which put a register beyond 15.
    high_reg: bool,
    high_rm: bool,
}

const W: u8 = 8;
const R: u8 = 4;
const X: u8 = 2;
const B: u8 = 1;

/// The prefixes, and the index of the opcode.
fn prefixes(bytes: &Bytes) -> (Prefixes, usize) {
    let (mut found, mut at) = (Prefixes::default(), 0);
    while at < LONGEST {
        match bytes[at] {
            0x66 => found.short_operands = true,
            0x67 => found.short_addresses = true,
            0xf0 => found.locked = true,
            repeat @ (0xf2 | 0xf3) => found.repeat = repeat,
            segment @ (0x64 | GS) => found.segment = segment,
            0x26 | 0x2e | 0x36 | 0x3e | 0x40..=0x4f => {}
            _ => break,
        }
        // Only the last prefix can be a REX.
        found.rex = if bytes[at] >> 4 == 4 { bytes[at] & 15 } else { 0 };
        at += 1;
    }
    let [first, second, third, fourth] = [bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]];
    let length = match (first, second) {
        (0x0f, 0x38 | 0x3a) => 2,
        (0x0f, _) => 1,
        (0xc5, _) => 2,
        (0xc4, _) => 3,
        (0x62, _) => 4,
        _ => return (found, at),
    };
    found.is_vex = first != 0x0f;
    found.is_wide = if first == 0xc5 { second } else { third } & 4 != 0;
    match first {
        0x0f => found.map = if length == 1 { 1 } else { 2 + u8::from(second == 0x3a) },
        0xc5 => (found.map, found.rex, found.third_register) = (1, !second >> 5 & R, !second >> 3 & 15),
        _ => {
            found.map = second & if first == 0xc4 { 31 } else { 15 };
            found.rex = !second >> 5 | third >> 4 & W;
            found.third_register = !third >> 3 & 15;
        }
    }
    if first == 0x62 {
        (found.high_reg, found.high_rm) = (second & 0x10 == 0, found.rex & X != 0);
        found.third_register |= !fourth << 1 & 16;
    }
    // No map 0 can be named, so it must not pass for the one-byte opcodes.
    found.map = if found.map == 0 { u8::MAX } else { found.map };
    (found, at + length)
}

fn form(prefixes: &Prefixes, opcode: u8) -> u8 {
    match (prefixes.map, prefixes.is_vex, opcode) {
        (0, _, _) => ONE_BYTE[opcode as usize],
        (1, false, _) => TWO_BYTES[opcode as usize],
        (1, true, 0x77) => b'.',
        (1, true, 0x70..=0x73 | 0xc2 | 0xc4..=0xc6) | (3, _, _) => b'B',
        (1 | 2 | 5 | 6, _, _) => b'M',
        _ => b'!',
    }
}

/// The length of a ModRM byte and of the address that follows it, whose first byte is `next`.
#[inline]
pub fn operand_length(modrm: u8, next: u8) -> usize {
    let (mode, rm) = (modrm >> 6, modrm & 7);
    let has_index = (mode != 3) & (rm == 4);
    let has_no_base = (mode == 0) & ((rm == 5) | has_index & (next & 7 == 5));
    1 + usize::from(has_index) + usize::from(mode == 1) + 4 * usize::from((mode == 2) | has_no_base)
}

pub fn decode(bytes: &Bytes) -> Instruction {
    let (prefixes, at) = prefixes(bytes);
    let (opcode, modrm) = (bytes[at], bytes[at + 1]);
    let form = form(&prefixes, opcode);
    let has_modrm = form.is_ascii_uppercase();
    let is_short = prefixes.short_operands && prefixes.rex & W == 0;
    let word = if is_short { 2 } else { 4 };
    let immediate = match form {
        b'M' if prefixes.map == 0 && opcode | 1 == 0xf7 && modrm >> 3 & 6 == 0 => {
            [1, word][opcode as usize & 1]
        }
        b'b' | b'B' => 1,
        b'w' => 2,
        b'e' => 3,
        b'd' => 4,
        b'v' if prefixes.rex & W != 0 => 8,
        b'z' | b'Z' | b'v' => word,
        b'a' => 8 >> u8::from(prefixes.short_addresses),
        _ => 0,
    };
    let end = at + 1 + if has_modrm { operand_length(modrm, bytes[at + 2]) } else { 0 };
    let in_memory = has_modrm && modrm < 0xc0;
    let relative = has_modrm && modrm & 0xc7 == 5;
    let mut kind = Kind::Unsupported;
    if form != b'!' && end + immediate <= LONGEST && !(relative && prefixes.short_addresses) {
        let number = i32::from_le_bytes([bytes[end], bytes[end + 1], bytes[end + 2], bytes[end + 3]]);
        kind = kind_of(&prefixes, opcode, modrm, if immediate == 1 { number as i8 as i32 } else { number });
    }
    // Makers disagree on what an operand-size prefix does to a jump.
    if kind.transfers() && (is_short || prefixes.locked) {
        kind = Kind::Unsupported;
    }
    let moves_gs_base = (prefixes.map, opcode, prefixes.repeat) == (1, 0xae, 0xf3) && modrm & 0xe8 == 0xc8;
    let on_stack = modrm & 7 == 4 && bytes[at + 2] == 0x24 && prefixes.rex & (X | B) == 0;
    let only_loads = matches!(
        (prefixes.map, opcode),
        (0, 0x02 | 0x03 | 0x0b | 0x23 | 0x2b | 0x33 | 0x38..=0x3b | 0x63 | 0x84 | 0x85 | 0x8a | 0x8b | 0x8d)
            | (1, 0x10 | 0x1f | 0x28 | 0x40..=0x6f | 0xaf | 0xb6 | 0xb7 | 0xbe | 0xbf)
    );
    let stores_unnamed = matches!((prefixes.map, opcode), (0, 0xa2..=0xa5 | 0xaa | 0xab) | (1, 0xf7));
    Instruction {
        length: end + immediate,
        kind,
        vector15: vector15(&prefixes, &bytes[at..], has_modrm.then_some(modrm), bytes[end]),
        uses_gs: prefixes.segment == GS || moves_gs_base,
        relative,
        may_store: in_memory && !on_stack && !only_loads || stores_unnamed,
        modrm: if has_modrm { at + 1 } else { 0 },
        rex: prefixes.rex,
        third_register: prefixes.third_register,
        segment: prefixes.segment,
        short_addresses: prefixes.short_addresses,
    }
}

/// `number` is the instruction's immediate operand.
fn kind_of(prefixes: &Prefixes, opcode: u8, modrm: u8, number: i32) -> Kind {
    let (extension, distance) = (modrm >> 3 & 7, number);
    if prefixes.is_vex {
        let clears = (prefixes.map, opcode) == (1, 0x77) && !prefixes.is_wide;
        return if clears { Kind::ClearsUpperHalves } else { Kind::Plain };
    }
    match (prefixes.map, opcode) {
        (0, 0x70..=0x7f) | (1, 0x80..=0x8f) => Kind::Branch { condition: opcode & 15, distance },
        (0, 0xe0..=0xe3) => Kind::ShortBranch { distance },
        (0, 0xe8) => Kind::Call { distance },
        (0, 0xe9 | 0xeb) => Kind::Jump { distance },
        (0, 0xc2) => Kind::Return { dropped: number as u16 },
        (0, 0xc3) => Kind::Return { dropped: 0 },
        (0, 0xff) if extension == 2 => Kind::IndirectCall,
        (0, 0xff) if extension == 4 => Kind::IndirectJump,
        // Far calls and jumps, XOP's prefix, and `xbegin`.
        (0, 0xff) if extension & 1 == 1 && extension != 1 => Kind::Unsupported,
        (0, 0x8f | 0xc7) if extension != 0 => Kind::Unsupported,
        (0, 0xcc | 0xf1 | 0xf4) | (1, 0x0b | 0xb9 | 0xff) => Kind::Trap,
        (1, 0x05) => Kind::SystemCall,
        _ if prefixes.locked => Kind::Plain,
        (0, 0x90) if prefixes.repeat == 0xf3 => Kind::Pause,
        (0, 0x90) if prefixes.rex & B == 0 => Kind::Nop,
        (1, 0x1f) => Kind::Nop,
        (1, 0x1e) if (prefixes.repeat, modrm) == (0xf3, 0xfa) => Kind::Nop,
        (0, 0xa4..=0xa7 | 0xaa..=0xaf) if prefixes.repeat != 0 => repeated(prefixes, opcode),
        _ => Kind::Plain,
    }
}

/// Copying and filling cost one for every 16 bytes, as a loop over vectors would. The rest go element by element.
fn repeated(prefixes: &Prefixes, opcode: u8) -> Kind {
    let element_shift = match opcode & 1 {
        0 => 0,
        _ if prefixes.rex & W != 0 => 3,
        _ if prefixes.short_operands => 1,
        _ => 2,
    };
    match opcode | 1 {
        _ if prefixes.short_addresses => Kind::Unsupported,
        0xa5 | 0xab => Kind::Repeated { shift: 4 - element_shift },
        _ => Kind::Repeated { shift: 0 },
    }
}

/// Errs toward "touched": general register 15 in a vector instruction passes for it. `rest` starts at the opcode.
fn vector15(prefixes: &Prefixes, rest: &[u8], modrm: Option<u8>, immediate: u8) -> Vector15 {
    let Prefixes { map, is_vex, rex, .. } = *prefixes;
    let Some(modrm) = modrm.filter(|_| map != 0) else {
        // That is `vzeroall`.
        return if is_vex && prefixes.is_wide { Vector15::Whole } else { Vector15::Untouched };
    };
    let (opcode, extension, in_memory) = (rest[0], modrm >> 3 & 7, modrm < 0xc0);
    let is_vector = match (map, opcode) {
        // `fxsave`, `xsave` and their kin.
        (1, 0xae) if in_memory && !is_vex && matches!(extension, 0 | 1 | 4..=6) => return Vector15::Whole,
        (1, 0xc7) if in_memory && matches!(extension, 3..=5) => return Vector15::Whole,
        (2 | 3, 0xf0..) => false,
        (1, _) => is_vex || matches!(opcode, 0x10..=0x17 | 0x28..=0x2f | 0x50..=0x7f | 0xc2..=0xc6 | 0xd0..),
        _ => true,
    };
    let is_gather = is_vex && map == 2 && matches!(opcode, 0x90..=0x93 | 0xa0..=0xa3 | 0xc6 | 0xc7);
    let names_fourth = is_vex && map == 3 && matches!(opcode, 0x48..=0x4c | 0x5c..=0x7f);
    // These read four registers in a row.
    let names_group = is_vex && map == 2 && matches!(opcode, 0x52 | 0x53 | 0x9a | 0x9b | 0xaa | 0xab);
    let named = extension == 7 && rex & R != 0 && !prefixes.high_reg
        || modrm & 0xc7 == 0xc7 && rex & B != 0 && !prefixes.high_rm
        || prefixes.third_register | if names_group && in_memory { 3 } else { 0 } == 15
        || is_gather && rest[2] >> 3 & 7 == 7 && rex & X != 0
        || names_fourth && immediate >> 4 == 15;
    match (is_vector && named, is_vex) {
        (false, _) => Vector15::Untouched,
        (true, false) => Vector15::Low128,
        (true, true) => Vector15::Whole,
    }
}

impl Kind {
    /// Whether the next instruction to run may be elsewhere.
    pub fn transfers(self) -> bool {
        matches!(
            self,
            Self::Branch { .. }
                | Self::ShortBranch { .. }
                | Self::Jump { .. }
                | Self::Call { .. }
                | Self::IndirectJump
                | Self::IndirectCall
                | Self::Return { .. }
        )
    }
}

impl Instruction {
    /// The address of its relative operand, given the address of the next instruction.
    pub fn operand_address(&self, bytes: &Bytes, next: usize) -> usize {
        let at = self.modrm + 1;
        let distance = i32::from_le_bytes([bytes[at], bytes[at + 1], bytes[at + 2], bytes[at + 3]]);
        next.wrapping_add_signed(distance as isize)
    }
}
