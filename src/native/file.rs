//! What is kept of an ELF file. Only its headers, unwind table and symbols are read.

use super::mapping::Contents;
use super::symbols::Symbols;
use super::unwind::Unwind;
use super::{functions, names};
use object::read::elf::{ElfFile64, FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, Object, ReadCache, elf};
use std::ops::Range;
use std::path::PathBuf;
use std::sync::OnceLock;

/// Where distributions install the symbols that they strip.
const DEBUG_FILES: &str = "/usr/lib/debug/.build-id";

/// Addresses here are the file's own, as `nm` prints them.
pub struct CodeFile {
    pub name: String,
    pub code: Range<u64>,
    pub starts: Vec<u64>,
    segments: Vec<Segment>,
    /// The sections of stubs through which it calls other libraries.
    linkage: Vec<(Range<u64>, String)>,
    exports: Symbols,
    symbols: Symbols,
    debug_file: Option<PathBuf>,
    /// Read when a name is first wanted.
    debug_symbols: OnceLock<Symbols>,
}

/// Code that is loaded as one piece.
struct Segment {
    offset: u64,
    addresses: Range<u64>,
}

impl CodeFile {
    /// Gives nothing unless it is a 64-bit ELF file with code. Damage to any other part only loses detail.
    pub fn read(name: String, contents: Box<dyn Contents>) -> Option<Self> {
        let data = &ReadCache::new(contents);
        let header = elf::FileHeader64::<LE>::parse(data).ok()?;
        let segments: Vec<_> =
            header.program_headers(LE, data).ok()?.iter().filter_map(Segment::of).collect();
        let start = segments.iter().map(|segment| segment.addresses.start).min()?;
        let code = start..segments.iter().map(|segment| segment.addresses.end).max()?;

        let sections = header.sections(LE, data).unwrap_or_default();
        let (mut extents, mut linkage) = (Vec::new(), Vec::new());
        for section in sections.iter().filter(|section| section.sh_flags(LE).contains(elf::SHF_EXECINSTR)) {
            let start = section.sh_addr(LE);
            let name = String::from_utf8_lossy(sections.section_name(LE, section).unwrap_or_default());
            extents.push(start..start);
            if name.starts_with(".plt") || name == ".iplt" {
                linkage.push((start..start.saturating_add(section.sh_size(LE)), name.into_owned()));
            }
        }
        let exports = Symbols::read(&sections, data, elf::SHT_DYNSYM);
        let symbols = Symbols::read(&sections, data, elf::SHT_SYMTAB);
        extents.extend(linkage.iter().map(|(addresses, _)| addresses.clone()));
        extents.extend(exports.extents().chain(symbols.extents()));
        if let Some(unwind) = Unwind::read(data) {
            extents.extend(unwind.descriptions().map(|description| description.addresses()));
        }

        let file = ElfFile64::<LE, _>::parse(data).ok();
        let debug_file = file.and_then(|file| debug_file(file.build_id().ok()??));
        let starts = functions::starts(&code, extents);
        let debug_symbols = OnceLock::new();
        Some(Self { name, code, starts, segments, linkage, exports, symbols, debug_file, debug_symbols })
    }

    /// The address of the code at this place in the file.
    pub fn address_of(&self, offset: u64) -> Option<u64> {
        self.segments.iter().find_map(|segment| {
            let address = segment.addresses.start.checked_add(offset.checked_sub(segment.offset)?)?;
            segment.addresses.contains(&address).then_some(address)
        })
    }

    pub fn name_at(&self, address: u64) -> String {
        if let Some((_, section)) = self.linkage.iter().find(|(addresses, _)| addresses.contains(&address)) {
            return section.clone();
        }
        let debug_symbols = self.debug_symbols.get_or_init(|| self.read_debug_symbols().unwrap_or_default());
        let aliases = [&self.exports, &self.symbols, debug_symbols].map(|table| table.at(address));
        names::best(aliases.into_iter().flatten()).unwrap_or_else(|| format!("{}+{address:#x}", self.name))
    }

    fn read_debug_symbols(&self) -> Option<Symbols> {
        let data = &ReadCache::new(std::fs::File::open(self.debug_file.as_ref()?).ok()?);
        let sections = elf::FileHeader64::<LE>::parse(data).ok()?.sections(LE, data).ok()?;
        Some(Symbols::read(&sections, data, elf::SHT_SYMTAB))
    }
}

impl Segment {
    fn of(header: &elf::ProgramHeader64<LE>) -> Option<Self> {
        let addresses = header.p_vaddr(LE)..header.p_vaddr(LE).checked_add(header.p_filesz(LE))?;
        let is_code = header.p_type(LE) == elf::PT_LOAD && header.p_flags(LE).contains(elf::PF_X);
        (is_code && !addresses.is_empty()).then_some(Self { offset: header.p_offset(LE), addresses })
    }
}

fn debug_file(build_id: &[u8]) -> Option<PathBuf> {
    let (first, rest) = build_id.split_first()?;
    let rest: String = rest.iter().map(|byte| format!("{byte:02x}")).collect();
    Some(format!("{DEBUG_FILES}/{first:02x}/{rest}.debug").into())
}
