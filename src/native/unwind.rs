//! Reads `.eh_frame`, which bounds nearly every function even in a stripped file.

use gimli::{BaseAddresses, CieOrFde, EhFrame, EhFrameHdr, EndianSlice, UnwindSection};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader};
use object::{LittleEndian as LE, ReadRef, elf};
use std::ops::Range;

type Bytes<'a> = EndianSlice<'a, gimli::LittleEndian>;

/// What is known of one run of code: a function, or a part that was split from one.
pub struct Description<'a>(gimli::FrameDescriptionEntry<Bytes<'a>>);

/// Over these addresses, the stack pointer as it was before the call is `register + offset`.
pub struct FrameBase {
    pub addresses: Range<u64>,
    pub register: gimli::Register,
    pub offset: i64,
}

pub struct Unwind<'a> {
    section: EhFrame<Bytes<'a>>,
    bases: BaseAddresses,
}

impl<'a> Unwind<'a> {
    pub fn read(data: impl ReadRef<'a>) -> Option<Self> {
        let header = elf::FileHeader64::<LE>::parse(data).ok()?;
        let (address, bytes) = by_section(header, data).or_else(|| by_segment(header, data))?;
        let mut section = EhFrame::new(bytes, gimli::LittleEndian);
        section.set_address_size(8);
        Some(Self { section, bases: BaseAddresses::default().set_eh_frame(address) })
    }

    /// In the file's order, up to the first damaged one.
    pub fn descriptions(&self) -> impl Iterator<Item = Description<'a>> {
        let mut entries = self.section.entries(&self.bases);
        // Neighbours mostly share their common part, and parsing that is most of the work.
        let mut common: Option<gimli::CommonInformationEntry<Bytes<'a>>> = None;
        std::iter::from_fn(move || {
            loop {
                let CieOrFde::Fde(partial) = entries.next().ok()?? else { continue };
                let entry = partial.parse(|section, bases, offset| match &common {
                    Some(known) if known.offset() == offset.0 => Ok(known.clone()),
                    _ => Ok(common.insert(section.cie_from_offset(bases, offset)?).clone()),
                });
                return entry.ok().map(Description);
            }
        })
    }

    /// The frame's base throughout a run of code, unless somewhere it takes more than an offset to compute.
    pub fn frame_bases(&self, description: &Description<'a>) -> Option<Vec<FrameBase>> {
        let mut context = gimli::UnwindContext::new();
        let mut rows = description.0.rows(&self.section, &self.bases, &mut context).ok()?;
        let mut found = Vec::new();
        while let Some(row) = rows.next_row().ok()? {
            let &gimli::CfaRule::RegisterAndOffset { register, offset } = row.cfa() else { return None };
            if row.start_address() < row.end_address() {
                found.push(FrameBase { addresses: row.start_address()..row.end_address(), register, offset });
            }
        }
        Some(found)
    }
}

impl Description<'_> {
    pub fn addresses(&self) -> Range<u64> {
        self.0.initial_address()..self.0.initial_address().saturating_add(self.0.len())
    }
}

fn by_section<'a>(header: &elf::FileHeader64<LE>, data: impl ReadRef<'a>) -> Option<(u64, &'a [u8])> {
    let (_, section) = header.sections(LE, data).ok()?.section_by_name(LE, b".eh_frame")?;
    Some((section.sh_addr(LE), section.data(LE, data).ok()?))
}

/// The way that an unwinder finds it, which needs no section headers but gives no length.
fn by_segment<'a>(header: &elf::FileHeader64<LE>, data: impl ReadRef<'a>) -> Option<(u64, &'a [u8])> {
    let segments = header.program_headers(LE, data).ok()?;
    let index = segments.iter().find(|segment| segment.p_type(LE) == elf::PT_GNU_EH_FRAME)?;
    let bases = BaseAddresses::default().set_eh_frame_hdr(index.p_vaddr(LE));
    let index = EhFrameHdr::new(index.data(LE, data).ok()?, gimli::LittleEndian).parse(&bases, 8).ok()?;
    let address = index.eh_frame_ptr().direct().ok()?;
    segments.iter().filter(|segment| segment.p_type(LE) == elf::PT_LOAD).find_map(|segment| {
        let skipped = address.checked_sub(segment.p_vaddr(LE))?;
        let size = segment.p_filesz(LE).checked_sub(skipped).filter(|&size| size > 0)?;
        Some((address, data.read_bytes_at(segment.p_offset(LE).checked_add(skipped)?, size).ok()?))
    })
}
