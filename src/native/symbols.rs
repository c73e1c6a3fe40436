//! A file's symbols for functions.

use object::read::elf::{SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, ReadRef, StringTable, elf};
use std::ops::Range;

pub type Sections<'a, R> = SectionTable<'a, elf::FileHeader64<LE>, R>;

/// One symbol table, sorted by address.
#[derive(Default)]
pub struct Symbols {
    functions: Vec<Function>,
    strings: Vec<u8>,
    exported: bool,
}

struct Function {
    addresses: Range<u64>,
    /// An offset in the strings.
    name: u32,
}

/// A name that an address has.
pub struct Alias<'a> {
    pub name: &'a [u8],
    pub start: u64,
    pub exported: bool,
}

impl Symbols {
    /// A table that is absent or damaged has no symbols.
    pub fn read<'a, R: ReadRef<'a>>(sections: &Sections<'a, R>, data: R, kind: elf::SectionType) -> Self {
        let Ok(table) = sections.symbols(LE, data, kind) else { return Self::default() };
        let strings = sections.section(table.string_section()).and_then(|section| section.data(LE, data));
        let defined = table.iter().filter(|symbol| {
            matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC) && !symbol.is_undefined(LE)
        });
        let mut functions: Vec<_> = defined
            .map(|symbol| {
                let start = symbol.st_value(LE);
                // Assembly often gives no size.
                let addresses = start..start.saturating_add(symbol.st_size(LE).max(1));
                Function { addresses, name: symbol.st_name(LE) }
            })
            .collect();
        functions.sort_unstable_by_key(|function| function.addresses.start);
        Self { functions, strings: strings.unwrap_or_default().to_vec(), exported: kind == elf::SHT_DYNSYM }
    }

    pub fn extents(&self) -> impl Iterator<Item = Range<u64>> {
        self.functions.iter().map(|function| function.addresses.clone())
    }

    /// The symbols that hold `address`, among those that begin last at or before it.
    pub fn at(&self, address: u64) -> impl Iterator<Item = Alias<'_>> {
        let before = self.functions.partition_point(|function| function.addresses.start <= address);
        let mut runs = self.functions[..before].chunk_by(|a, b| a.addresses.start == b.addresses.start);
        let nearest = runs.next_back().unwrap_or_default();
        let strings: StringTable<'_> = StringTable::new(&self.strings);
        nearest.iter().filter(move |function| function.addresses.contains(&address)).filter_map(
            move |function| {
                let name = strings.get(function.name).ok()?;
                Some(Alias { name, start: function.addresses.start, exported: self.exported })
            },
        )
    }
}
