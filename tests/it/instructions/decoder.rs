//! The agent's small decoder against iced-x86.

#[allow(dead_code, reason = "the translator uses more of it")]
#[path = "../../../agent/x86_64/decode.rs"]
mod decode;

use super::random::Random;
use crate::support::{Scratch, python_with_extensions, text};
use decode::{Bytes, Kind, Vector15, decode};
use iced_x86::{
    Code, Decoder, DecoderOptions, EncodingKind, FlowControl, Instruction, InstructionInfo,
    InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use object::{Object, ObjectSection};
use std::collections::{BTreeMap, BTreeSet};

const ADDRESS: u64 = 0x7000_0000_0000;

/// What iced-x86 calls each kind of instruction that the translator treats apart.
fn expected_kind(theirs: &Instruction) -> Kind {
    let distance = theirs.near_branch_target().wrapping_sub(theirs.next_ip()) as i32;
    let repeats = theirs.is_string_instruction() && (theirs.has_repe_prefix() || theirs.has_repne_prefix());
    match (theirs.mnemonic(), theirs.flow_control()) {
        (Mnemonic::Syscall, _) => Kind::SystemCall,
        (Mnemonic::Pause, _) => Kind::Pause,
        (Mnemonic::Vzeroupper, _) => Kind::ClearsUpperHalves,
        (Mnemonic::Int3 | Mnemonic::Int1 | Mnemonic::Hlt, _) | (_, FlowControl::Exception) => Kind::Trap,
        (Mnemonic::Ret, _) if theirs.op_count() == 0 => Kind::Return { dropped: 0 },
        (Mnemonic::Ret, _) => Kind::Return { dropped: theirs.immediate16() },
        _ if theirs.is_jcc_short_or_near() => {
            Kind::Branch { condition: theirs.condition_code() as u8 - 1, distance }
        }
        _ if theirs.is_loop() || theirs.is_loopcc() || theirs.is_jcx_short() => {
            Kind::ShortBranch { distance }
        }
        _ if theirs.is_jmp_short_or_near() => Kind::Jump { distance },
        _ if theirs.is_call_near() => Kind::Call { distance },
        _ if theirs.is_jmp_near_indirect() => Kind::IndirectJump,
        _ if theirs.is_call_near_indirect() => Kind::IndirectCall,
        _ if repeats && !is_port_access(theirs) => {
            Kind::Repeated { shift: repeats_per_charge(theirs).ilog2() as u8 }
        }
        (_, FlowControl::Next) => Kind::Plain,
        // Outside a transaction, which cannot begin, these go straight on or fault.
        (Mnemonic::Xend | Mnemonic::Xabort, _) => Kind::Plain,
        _ if theirs.is_privileged() || calls_a_hypervisor(theirs) => Kind::Plain,
        _ => Kind::Unsupported,
    }
}

fn is_port_access(theirs: &Instruction) -> bool {
    (0..theirs.op_count()).any(|operand| theirs.op_register(operand) == Register::DX)
}

fn calls_a_hypervisor(theirs: &Instruction) -> bool {
    matches!(theirs.mnemonic(), Mnemonic::Vmcall | Mnemonic::Vmmcall | Mnemonic::Vmgexit)
}

fn repeats_per_charge(theirs: &Instruction) -> usize {
    let fills = theirs.op0_kind() == OpKind::MemoryESRDI;
    if fills { 16 / theirs.memory_size().size() } else { 1 }
}

fn expected_vector15(theirs: &Instruction, info: &InstructionInfo) -> Vector15 {
    let is_15 = |register: Register| register.full_register() == Register::ZMM15;
    let named = (0..theirs.op_count()).map(|operand| theirs.op_register(operand));
    let mut used = info.used_registers().iter().map(|used| used.register()).chain(named);
    match theirs.encoding() {
        // Outside a transaction it restores nothing.
        _ if theirs.mnemonic() == Mnemonic::Xabort => Vector15::Untouched,
        _ if theirs.is_save_restore_instruction() => Vector15::Whole,
        _ if theirs.mnemonic() == Mnemonic::Vzeroupper || !used.any(is_15) => Vector15::Untouched,
        EncodingKind::Legacy => Vector15::Low128,
        _ => Vector15::Whole,
    }
}

fn stores_off_the_stack(info: &InstructionInfo) -> bool {
    info.used_memory().iter().any(|memory| {
        let reads = matches!(memory.access(), OpAccess::Read | OpAccess::CondRead | OpAccess::NoMemAccess);
        !reads && !matches!(memory.base(), Register::RSP | Register::ESP)
    })
}

fn needs_gs(theirs: &Instruction, info: &InstructionInfo) -> bool {
    let writes_gs =
        |used: &iced_x86::UsedRegister| (used.register(), used.access()) == (Register::GS, OpAccess::Write);
    matches!(theirs.mnemonic(), Mnemonic::Rdgsbase | Mnemonic::Wrgsbase)
        || info.used_memory().iter().any(|memory| memory.segment() == Register::GS)
        || info.used_registers().iter().any(writes_gs)
}

/// Collects an example of each way in which the decoders disagree.
struct Comparison {
    factory: InstructionInfoFactory,
    disagreements: BTreeMap<(&'static str, Code), String>,
    unsupported: BTreeSet<Mnemonic>,
    seen: BTreeSet<Code>,
}

impl Comparison {
    fn new() -> Self {
        let factory = InstructionInfoFactory::new();
        Self { factory, disagreements: BTreeMap::new(), unsupported: BTreeSet::new(), seen: BTreeSet::new() }
    }

    fn add(&mut self, bytes: &Bytes, theirs: &Instruction) {
        let ours = decode(bytes);
        self.seen.insert(theirs.code());
        if ours.kind == Kind::Unsupported {
            self.unsupported.insert(theirs.mnemonic());
            return;
        }
        let info = self.factory.info(theirs);
        let is_idle = matches!(theirs.mnemonic(), Mnemonic::Nop | Mnemonic::Endbr64 | Mnemonic::Reservednop);
        let operand = ours.relative.then(|| ours.operand_address(bytes, theirs.next_ip() as usize) as u64);
        let vector15 = expected_vector15(theirs, info);
        let only_faults = theirs.is_privileged();
        let checks = [
            ("length", ours.length == theirs.len()),
            ("kind", ours.kind == expected_kind(theirs) || ours.kind == Kind::Nop && is_idle),
            ("operand", operand == theirs.is_ip_rel_memory_operand().then(|| theirs.ip_rel_memory_address())),
            ("GS", ours.uses_gs || !needs_gs(theirs, info) || only_faults),
            ("no GS", !ours.uses_gs || needs_gs(theirs, info) || bytes[..theirs.len()].contains(&0x65)),
            (
                "vector 15",
                vector15 == Vector15::Untouched || [vector15, Vector15::Whole].contains(&ours.vector15),
            ),
            ("store", ours.may_store || !stores_off_the_stack(info) || only_faults),
        ];
        for (what, _) in checks.into_iter().filter(|&(_, agrees)| !agrees) {
            let example = || format!("{:02x?} is {ours:?}", &bytes[..theirs.len()]);
            self.disagreements.entry((what, theirs.code())).or_insert_with(example);
        }
    }

    fn assert_agreement(&self) {
        let lines =
            self.disagreements.iter().map(|((what, code), example)| format!("{what}, {code:?}: {example}\n"));
        assert!(self.disagreements.is_empty(), "{}", lines.collect::<String>());
    }
}

/// Random bytes that start as some encoding does. The fixed bits of its prefix are mostly right.
fn random_bytes(random: &mut Random) -> Bytes {
    const PREFIXES: [u8; 14] =
        [0x66, 0x66, 0x66, 0xf2, 0xf2, 0xf3, 0xf3, 0xf0, 0x67, 0x2e, 0x3e, 0x64, 0x65, 0x48];
    let [a, b, c, ..] = random.next().to_le_bytes();
    let unused_register = random.pick(&[0, 0x78]);
    let mut start: Vec<u8> = match random.below(8) {
        0 => vec![0xc5, a | unused_register],
        1 => vec![0xc4, a & 0xe0 | random.pick(&[1, 2, 3]), b | unused_register],
        2..=4 => {
            let last = random.pick(&[c, c & 0x47 | 8, c & 0x20 | 8]);
            vec![0x62, a & 0xf0 | random.pick(&[1, 2, 2, 3, 5, 6]), b | 4 | unused_register, last]
        }
        _ => {
            let count = random.pick(&[0, 0, 1, 1, 1, 2, 3, 11]);
            let mut start: Vec<u8> = (0..count).map(|_| random.pick(&PREFIXES)).collect();
            start.extend(random.pick(&[None, Some(0x40 | a & 15)]));
            start.extend(random.pick::<&[u8]>(&[&[], &[], &[0x0f], &[0x0f], &[0x0f, 0x38], &[0x0f, 0x3a]]));
            start
        }
    };
    (0..4).for_each(|_| start.extend(random.next().to_le_bytes()));
    *start.first_chunk().unwrap()
}

#[test]
fn random_bytes_decode_as_iced_x86_says() {
    let (mut random, mut comparison) = (Random::new(1), Comparison::new());
    for _ in 0..600_000 * super::effort() {
        let bytes = random_bytes(&mut random);
        let theirs = Decoder::with_ip(64, &bytes, ADDRESS, DecoderOptions::NONE).decode();
        if theirs.is_invalid() {
            // It will fault, and the decoder only must not.
            decode(&bytes);
        } else {
            comparison.add(&bytes, &theirs);
        }
    }
    comparison.assert_agreement();
    assert!(comparison.seen.len() > 3500, "only {} forms were tried", comparison.seen.len());
}

/// The files of the interpreter, libc, the loader, NumPy's core and OpenBLAS.
fn real_libraries() -> BTreeSet<String> {
    let source = "import numpy; print(open('/proc/self/maps').read())";
    let output = Scratch::new().command(python_with_extensions()).args(["-c", source]).output().unwrap();
    let maps = text(&output.stdout);
    let files: BTreeSet<_> = maps.lines().filter_map(|line| line.split_whitespace().nth(5)).collect();
    let find = |name| files.iter().find(|file| file.rsplit('/').next().unwrap().contains(name)).expect(name);
    ["python3", "libc.so", "ld-linux", "_multiarray_umath", "openblas"]
        .map(|name| find(name).to_string())
        .into()
}

#[test]
fn real_libraries_decode_as_iced_x86_says() {
    let mut comparison = Comparison::new();
    // An instruction's first six bytes and length say nearly all, and most instructions come many times.
    let mut recent = vec![0; 1 << 22];
    for library in real_libraries() {
        let file = std::fs::read(&library).unwrap();
        let section =
            object::File::parse(&*file).unwrap().section_by_name(".text").unwrap().file_range().unwrap();
        let code = &file[section.0 as usize..];
        for theirs in Decoder::with_ip(64, &code[..section.1 as usize], ADDRESS, DecoderOptions::NONE) {
            let bytes: &Bytes = code[(theirs.ip() - ADDRESS) as usize..].first_chunk().unwrap();
            let key = u64::from_le_bytes(*bytes.first_chunk().unwrap()) << (64 - 8 * theirs.len().min(6));
            let key = key | theirs.len() as u64;
            let slot = &mut recent[(key.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 42) as usize];
            if std::mem::replace(slot, key) != key && !theirs.is_invalid() {
                comparison.add(bytes, &theirs);
            }
        }
    }
    comparison.assert_agreement();
    assert!(comparison.seen.len() > 1000, "only {} forms were found", comparison.seen.len());
    // glibc elides locks only when a tunable asks it to.
    comparison.unsupported.remove(&Mnemonic::Xbegin);
    assert_eq!(comparison.unsupported, [].into());
}
