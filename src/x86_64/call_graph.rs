//! Which function of an ELF file calls which, and what each refers to. It needs no symbols but the exports.

use crate::native::unwind::{Description, Unwind};
use iced_x86::{Decoder, DecoderOptions, FlowControl, Instruction, Mnemonic, OpKind, Register};
use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSection, ObjectSymbol, ObjectSymbolTable, RelocationTarget};
use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::ops::Range;

/// Functions, by the address of their entry.
pub type Functions = BTreeSet<u64>;

/// The frame's base when only the return address is on the stack.
const NO_FRAME: (gimli::Register, i64) = (gimli::X86_64::RSP, 8);

pub struct CallGraph<'a> {
    pub(super) unwind: Unwind<'a>,
    /// In rising order.
    pub(super) parts: Vec<UnwindRange<'a>>,
    /// The indices of each function's parts.
    bodies: BTreeMap<u64, Vec<usize>>,
    exports: BTreeMap<&'a str, u64>,
    exported: HashSet<u64>,
}

/// A run of code with one entry in `.eh_frame`: a function's main part, or a cold one.
pub(super) struct UnwindRange<'a> {
    pub description: Description<'a>,
    pub addresses: Range<u64>,
    bytes: &'a [u8],
    calls: Vec<u64>,
    /// Those that leave it.
    pub jumps: Vec<u64>,
    /// Whatever in it could be the address of data.
    references: Vec<u64>,
}

/// The detours by which a shared library calls its own exports.
struct Linkage {
    /// What each slot of the offset table points at.
    slots: HashMap<u64, u64>,
    /// The sections of stubs that jump through those slots.
    stubs: Vec<Range<u64>>,
}

impl<'a> CallGraph<'a> {
    pub fn parse(bytes: &'a [u8]) -> Option<Self> {
        let file = ElfFile64::<LittleEndian>::parse(bytes).ok()?;
        let (unwind, linkage) = (Unwind::read(bytes)?, Linkage::read(&file));
        let code = Code::read(&file);
        let mut parts: Vec<UnwindRange<'a>> = unwind
            .descriptions()
            .filter(|description| !linkage.is_stub(description.addresses().start))
            .filter_map(|description| UnwindRange::decode(description, &code, &linkage))
            .collect();
        parts.sort_by_key(|part| part.addresses.start);
        let defined = file.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
        let exports: BTreeMap<_, _> =
            defined.filter_map(|symbol| Some((symbol.name().ok()?, symbol.address()))).collect();
        let exported = exports.values().copied().collect();
        let mut graph = Self { unwind, parts, bodies: BTreeMap::new(), exports, exported };
        graph.bodies = graph.gather_parts();
        Some(graph)
    }

    /// A jump to an entry is a tail call. Any other joins two parts of one function.
    fn gather_parts(&self) -> BTreeMap<u64, Vec<usize>> {
        let jumps = self.parts.iter().enumerate().flat_map(|(from, part)| {
            part.jumps.iter().filter_map(move |&target| Some((from, self.part_at(target)?, target)))
        });
        let (to_starts, inward): (Vec<_>, Vec<_>) =
            jumps.partition(|&(_, to, target)| self.parts[to].addresses.start == target);
        let mut joined = vec![BTreeSet::new(); self.parts.len()];
        let join = |joined: &mut [BTreeSet<usize>], from: usize, to: usize| {
            joined[from].insert(to);
            joined[to].insert(from);
        };
        inward.iter().for_each(|&(from, to, _)| join(&mut joined, from, to));

        let called: HashSet<u64> = self.parts.iter().flat_map(|part| &part.calls).copied().collect();
        // A cold part can begin where its function has no frame, and so look like an entry to an unwinder.
        let continued: HashSet<u64> =
            to_starts.iter().filter(|(from, to, _)| joined[*from].contains(to)).map(|jump| jump.2).collect();
        let is_entry = |index: usize| {
            let start = &self.parts[index].addresses.start;
            let looks_so = || !continued.contains(start) && self.frame_bases(index).next() == Some(NO_FRAME);
            called.contains(start) || self.exported.contains(start) || looks_so()
        };
        let is_entry: Vec<bool> = (0..self.parts.len()).map(is_entry).collect();
        for &(from, to, _) in to_starts.iter().filter(|(_, to, _)| !is_entry[*to]) {
            // A jump that is never taken can name an empty cold part, which is where another function's begins.
            let first = self.frame_bases(to).next();
            if joined[from].contains(&to) || self.frame_bases(from).any(|base| Some(base) == first) {
                join(&mut joined, from, to);
            }
        }

        let entries = (0..self.parts.len()).filter(|&index| is_entry[index]);
        let body = |entry| closure([entry], usize::MAX, |index: usize| joined[index].iter().copied());
        entries.map(|entry| (self.parts[entry].addresses.start, Vec::from_iter(body(entry)))).collect()
    }

    fn frame_bases(&self, part: usize) -> impl Iterator<Item = (gimli::Register, i64)> {
        let bases = self.unwind.frame_bases(&self.parts[part].description).unwrap_or_default();
        bases.into_iter().map(|base| (base.register, base.offset))
    }

    fn part_at(&self, address: u64) -> Option<usize> {
        let index = self.parts.partition_point(|part| part.addresses.start <= address).checked_sub(1)?;
        self.parts[index].addresses.contains(&address).then_some(index)
    }

    pub(super) fn body(&self, function: u64) -> impl Iterator<Item = &UnwindRange<'a>> {
        self.bodies.get(&function).into_iter().flatten().map(|&index| &self.parts[index])
    }

    pub fn functions(&self) -> impl Iterator<Item = u64> {
        self.bodies.keys().copied()
    }

    pub fn is_function(&self, address: u64) -> bool {
        self.bodies.contains_key(&address)
    }

    pub fn is_exported(&self, function: u64) -> bool {
        self.exported.contains(&function)
    }

    pub fn export(&self, name: &str) -> Option<u64> {
        self.exports.get(name).copied()
    }

    pub fn exports_starting(&self, prefix: &str) -> Functions {
        let named = self.exports.iter().filter(|(name, _)| name.starts_with(prefix));
        named.map(|(_, &address)| address).filter(|&address| self.is_function(address)).collect()
    }

    /// The addresses of each of a function's parts.
    pub fn extents(&self, function: u64) -> impl Iterator<Item = Range<u64>> {
        self.body(function).map(|part| part.addresses.clone())
    }

    pub fn references(&self, function: u64) -> impl Iterator<Item = u64> {
        self.body(function).flat_map(|part| &part.references).copied()
    }

    /// The functions that it jumps to.
    pub fn tail_callees(&self, function: u64) -> impl Iterator<Item = u64> {
        let targets = self.body(function).flat_map(|part| &part.jumps).copied();
        targets.filter(move |&target| target != function && self.is_function(target))
    }

    /// The functions that it calls directly, in tail position or not.
    pub fn callees(&self, function: u64) -> impl Iterator<Item = u64> {
        let targets = self.body(function).flat_map(|part| &part.calls).copied();
        targets.filter(|&target| self.is_function(target)).chain(self.tail_callees(function))
    }

    pub fn callers(&self, function: u64) -> Functions {
        self.owners(|part| part.calls.contains(&function) || part.jumps.contains(&function))
    }

    /// The functions that refer to any of these addresses.
    pub fn referrers(&self, addresses: &[u64]) -> Functions {
        self.owners(|part| addresses.iter().any(|address| part.references.contains(address)))
    }

    /// The functions whose code includes any of these addresses, if every one is in some function's.
    pub fn holders(&self, addresses: impl Iterator<Item = u64>) -> Option<Functions> {
        let starts = addresses.map(|address| Some(self.parts[self.part_at(address)?].addresses.start));
        let starts: BTreeSet<u64> = starts.collect::<Option<_>>()?;
        let holders = self.owners(|part| starts.contains(&part.addresses.start));
        let held: BTreeSet<u64> =
            holders.iter().flat_map(|&one| self.extents(one)).map(|part| part.start).collect();
        starts.is_subset(&held).then_some(holders)
    }

    fn owners(&self, wanted: impl Fn(&UnwindRange<'a>) -> bool) -> Functions {
        self.bodies.keys().copied().filter(|&function| self.body(function).any(&wanted)).collect()
    }

    /// These functions, and those that they reach in at most `depth` direct calls.
    pub fn below(&self, functions: impl IntoIterator<Item = u64>, depth: usize) -> Functions {
        closure(functions, depth, |function| self.callees(function))
    }
}

/// All that is at most `depth` steps from a root.
pub fn closure<T: Copy + Ord, I: Iterator<Item = T>>(
    roots: impl IntoIterator<Item = T>,
    depth: usize,
    step: impl Fn(T) -> I,
) -> BTreeSet<T> {
    let mut found = BTreeSet::from_iter(roots);
    let mut newest = Vec::from_iter(found.iter().copied());
    for _ in 0..depth {
        newest = newest.into_iter().flat_map(&step).filter(|&next| found.insert(next)).collect();
        if newest.is_empty() {
            break;
        }
    }
    found
}

/// The bytes of the sections of code, by address.
struct Code<'a>(Vec<(u64, &'a [u8])>);

impl<'a> Code<'a> {
    fn read(file: &ElfFile64<'a, LittleEndian>) -> Self {
        let sections = file.sections().filter(|section| section.kind() == object::SectionKind::Text);
        Self(sections.filter_map(|section| Some((section.address(), section.data().ok()?))).collect())
    }

    fn from(&self, address: u64) -> Option<&'a [u8]> {
        let rest = |&(start, bytes): &(u64, &'a [u8])| bytes.get(address.checked_sub(start)? as usize..);
        self.0.iter().filter_map(rest).find(|rest| !rest.is_empty())
    }
}

impl<'a> UnwindRange<'a> {
    fn decode(description: Description<'a>, code: &Code<'a>, linkage: &Linkage) -> Option<Self> {
        let addresses = description.addresses();
        let bytes = code.from(addresses.start)?.get(..(addresses.end - addresses.start) as usize)?;
        let (mut calls, mut jumps, mut references) = (Vec::new(), Vec::new(), Vec::new());
        let mut decoder = Decoder::with_ip(64, bytes, addresses.start, DecoderOptions::NONE);
        let mut instruction = Instruction::default();
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            match instruction.flow_control() {
                FlowControl::Next => {}
                FlowControl::Call | FlowControl::IndirectCall => {
                    calls.extend(linkage.target(&instruction, code))
                }
                _ => jumps.extend(linkage.target(&instruction, code).filter(|to| !addresses.contains(to))),
            }
            references.extend(reference(&instruction));
        }
        (!bytes.is_empty()).then_some(Self { description, addresses, bytes, calls, jumps, references })
    }

    pub fn instructions(&self) -> impl Iterator<Item = Instruction> {
        Decoder::with_ip(64, self.bytes, self.addresses.start, DecoderOptions::NONE).into_iter()
    }
}

/// Code that is not position-independent has its addresses as plain numbers.
fn reference(instruction: &Instruction) -> Option<u64> {
    match (instruction.mnemonic(), instruction.memory_base()) {
        (Mnemonic::Lea, Register::RIP) => Some(instruction.ip_rel_memory_address()),
        (Mnemonic::Mov, _)
            if matches!(instruction.op1_kind(), OpKind::Immediate32 | OpKind::Immediate32to64) =>
        {
            Some(instruction.immediate32().into())
        }
        (_, Register::None) if instruction.memory_index() != Register::None => {
            Some(instruction.memory_displacement64())
        }
        _ => None,
    }
}

impl Linkage {
    fn read(file: &ElfFile64<'_, LittleEndian>) -> Self {
        let table = file.dynamic_symbol_table();
        let slots = file.dynamic_relocations().into_iter().flatten().filter_map(|(slot, relocation)| {
            let RelocationTarget::Symbol(index) = relocation.target() else { return None };
            let symbol = table.as_ref()?.symbol_by_index(index).ok()?;
            (!symbol.is_undefined()).then(|| (slot, symbol.address()))
        });
        let stubs =
            file.sections().filter(|section| section.name().is_ok_and(|name| name.starts_with(".plt")));
        let stubs = stubs.map(|section| section.address()..section.address().saturating_add(section.size()));
        Self { slots: slots.collect(), stubs: stubs.collect() }
    }

    fn is_stub(&self, address: u64) -> bool {
        self.stubs.iter().any(|stubs| stubs.contains(&address))
    }

    fn through_slot(&self, branch: &Instruction) -> Option<u64> {
        let slot = branch.is_ip_rel_memory_operand().then(|| branch.ip_rel_memory_address())?;
        self.slots.get(&slot).copied()
    }

    /// Where a call or a jump ends up, if that is known and in this file.
    fn target(&self, branch: &Instruction, code: &Code<'_>) -> Option<u64> {
        if branch.op0_kind() != OpKind::NearBranch64 {
            return self.through_slot(branch);
        }
        let target = branch.near_branch_target();
        if !self.is_stub(target) {
            return Some(target);
        }
        let mut stub = Decoder::with_ip(64, code.from(target)?, target, DecoderOptions::NONE).into_iter();
        self.through_slot(&stub.find(|instruction| instruction.flow_control() != FlowControl::Next)?)
    }
}
