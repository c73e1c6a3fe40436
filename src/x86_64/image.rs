//! An ELF file as it is once loaded at address 0.

use anyhow::{Result, ensure};
use iced_x86::{Decoder, DecoderOptions, Instruction};
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{Architecture, LittleEndian, Object, ObjectSymbol, RelocationFlags, elf};
use std::collections::BTreeMap;

const PAGE: u64 = crate::shared::layout::PAGE as u64;

pub struct Image<'a> {
    pub file: &'a [u8],
    segments: Vec<Segment<'a>>,
    /// The addresses of those of the wanted symbols that it defines.
    pub symbols: BTreeMap<String, u64>,
    /// The start, end and `PROT_` bits of each run of pages that is not writable once loaded.
    pub sealed: Vec<(u64, u64, u32)>,
}

struct Segment<'a> {
    address: u64,
    bytes: &'a [u8],
    executable: bool,
    /// Its aligned words, from `address` rounded up, with pointers relocated.
    words: Vec<u64>,
}

impl Segment<'_> {
    fn index(&self, address: u64) -> Option<usize> {
        let index = (address.checked_sub(self.address.next_multiple_of(8))? / 8) as usize;
        (index < self.words.len()).then_some(index)
    }
}

impl<'a> Image<'a> {
    pub fn parse(bytes: &'a [u8], wanted: &[&str]) -> Result<Self> {
        let file = ElfFile64::<LittleEndian>::parse(bytes)?;
        ensure!(file.architecture() == Architecture::X86_64, "it is for another processor");
        let (mut segments, mut sealed) = (Vec::new(), Vec::new());
        for header in file.elf_program_headers() {
            let (address, flags) = (header.p_vaddr(LittleEndian), header.p_flags(LittleEndian));
            let (start, end) = (address / PAGE * PAGE, address + header.p_memsz(LittleEndian));
            let executable = flags.contains(elf::PF_X);
            match header.p_type(LittleEndian) {
                elf::PT_GNU_RELRO => sealed.push((start, end / PAGE * PAGE, libc::PROT_READ as u32)),
                elf::PT_LOAD => {
                    let bytes =
                        header.data(LittleEndian, bytes).map_err(|()| anyhow::anyhow!("it is cut short"))?;
                    let aligned =
                        bytes.get((address.next_multiple_of(8) - address) as usize..).unwrap_or_default();
                    let words = aligned.as_chunks().0.iter().map(|word| u64::from_le_bytes(*word)).collect();
                    segments.push(Segment { address, bytes, executable, words });
                    if !flags.contains(elf::PF_W) {
                        let protection = libc::PROT_READ | if executable { libc::PROT_EXEC } else { 0 };
                        sealed.push((start, end.next_multiple_of(PAGE), protection as u32));
                    }
                }
                _ => {}
            }
        }
        let relative = RelocationFlags::Elf { r_type: elf::R_X86_64_RELATIVE };
        for (address, relocation) in file.dynamic_relocations().into_iter().flatten() {
            if relocation.flags() == relative && !relocation.has_implicit_addend() && address % 8 == 0 {
                for segment in &mut segments {
                    if let Some(index) = segment.index(address) {
                        segment.words[index] = relocation.addend() as u64;
                    }
                }
            }
        }
        let defined = file.dynamic_symbols().filter(|symbol| !symbol.is_undefined());
        let symbols = defined.filter_map(|symbol| {
            let name = symbol.name().ok().filter(|name| wanted.contains(name))?;
            Some((name.to_owned(), symbol.address()))
        });
        Ok(Self { file: bytes, segments, symbols: symbols.collect(), sealed })
    }

    /// A digest of the machine code alone: installers write their paths into the rest.
    pub fn digest(&self) -> u64 {
        let mut digest = xxhash_rust::xxh3::Xxh3::new();
        self.segments
            .iter()
            .filter(|segment| segment.executable)
            .for_each(|segment| digest.update(segment.bytes));
        digest.digest()
    }

    fn segment_at(&self, address: u64) -> Option<(&Segment<'a>, &'a [u8])> {
        self.segments.iter().find_map(|segment| {
            let rest = segment.bytes.get(address.checked_sub(segment.address)? as usize..)?;
            (!rest.is_empty()).then_some((segment, rest))
        })
    }

    pub fn is_code(&self, address: u64) -> bool {
        address != 0 && self.segment_at(address).is_some_and(|(segment, _)| segment.executable)
    }

    /// Every segment's words, with the address of the first.
    pub fn word_runs(&self) -> impl Iterator<Item = (u64, &[u64])> {
        self.segments.iter().map(|segment| (segment.address.next_multiple_of(8), segment.words.as_slice()))
    }

    pub fn word(&self, address: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| Some(segment.words[segment.index(address)?]))
    }

    /// The short C string at `address`.
    pub fn string(&self, address: u64) -> Option<&'a str> {
        let (_, rest) = self.segment_at(address)?;
        std::ffi::CStr::from_bytes_until_nul(&rest[..rest.len().min(128)]).ok()?.to_str().ok()
    }

    /// The addresses at which `text` stands.
    pub fn places_of(&self, text: &str) -> impl Iterator<Item = u64> {
        self.segments.iter().flat_map(move |segment| {
            memchr::memmem::find_iter(segment.bytes, text).map(|offset| segment.address + offset as u64)
        })
    }

    /// The addresses of the words that point at `text`.
    pub fn pointers_to(&self, text: &str) -> Vec<u64> {
        let places: Vec<u64> = self.places_of(&format!("{text}\0")).collect();
        let words = self.word_runs().flat_map(|(start, words)| (start..).step_by(8).zip(words));
        words.filter(|(_, word)| places.contains(word)).map(|(address, _)| address).collect()
    }

    /// The instruction at `address`, and its bytes.
    pub fn instruction(&self, address: u64) -> Option<(Instruction, &'a [u8])> {
        let (_, bytes) = self.segment_at(address).filter(|(segment, _)| segment.executable)?;
        let instruction = Decoder::with_ip(64, bytes, address, DecoderOptions::NONE).decode();
        (!instruction.is_invalid()).then(|| (instruction, &bytes[..instruction.len()]))
    }

    /// The instructions from `address` on, taking every direct jump that has no condition and no other.
    pub fn path_from(&self, address: u64) -> impl Iterator<Item = (Instruction, &'a [u8])> {
        use iced_x86::FlowControl::{Exception, IndirectBranch, Return, UnconditionalBranch};
        std::iter::successors(self.instruction(address), |(previous, _)| match previous.flow_control() {
            UnconditionalBranch => self.instruction(previous.near_branch_target()),
            IndirectBranch | Return | Exception => None,
            _ => self.instruction(previous.next_ip()),
        })
    }
}
