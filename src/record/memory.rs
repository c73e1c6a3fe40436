//! The host's side of one process's shared memory. It is read as a file, so the host maps nothing.

use super::shelf::{Kept, Shelves};
use crate::runtime::{Page, Reader, ZEROS};
use crate::shared::layout::{PAGE, Shape, header};
use rustix::fs::{MemfdFlags, Mode, SeekFrom, fchmod, memfd_create, seek};
use rustix::process::{Resource, getrlimit};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::rc::Rc;
use std::sync::Arc;

const LONGEST_LOG: u64 = 1 << 32;
const MOST_THREADS: u64 = 1 << 16;
/// Under a limit on the size of files, one thread's counters may take this fraction of it.
const SHARE_OF_FILE: u64 = 32;
/// How many pages one call reads.
const PAGES_AT_ONCE: usize = 8;

/// A way of counting, which forked children share with their parent.
pub struct MemorySetup {
    pub reader: Rc<dyn Reader>,
    pub shape: Shape,
    pub unread: Range<u32>,
}

pub struct SharedFile {
    file: Kept,
    shape: Shape,
    unread: Range<u32>,
}

/// A layout with `fixed_end` bytes and up to `room` more for each thread, within the limit on the size of files.
pub fn shape(fixed_end: u32, room: u32) -> Shape {
    let file_limit = getrlimit(Resource::Fsize).current.unwrap_or(u64::MAX);
    let room = u64::from(room).min(file_limit / SHARE_OF_FILE) as u32;
    let block_size = ((fixed_end + room) as usize).next_multiple_of(PAGE);
    let blocks_start = LONGEST_LOG.min(file_limit / 4) as usize / PAGE * PAGE;
    let block_limit = MOST_THREADS.min((file_limit - blocks_start as u64) / block_size as u64) as usize;
    Shape { blocks_start, block_size, block_limit, first_free: fixed_end }
}

impl SharedFile {
    /// Also gives the file, to send to the process.
    pub fn create(
        MemorySetup { shape, unread, .. }: &MemorySetup,
        shelves: &mut Shelves,
    ) -> io::Result<(Self, Arc<File>)> {
        if shape.blocks_start == 0 || shape.block_limit == 0 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = File::from(memfd_create("opcost-counters", MemfdFlags::CLOEXEC)?);
        fchmod(&file, Mode::RUSR | Mode::WUSR)?;
        file.set_len((shape.blocks_start + shape.block_size * shape.block_limit) as u64)?;
        let file = Arc::new(file);
        Ok((Self { file: shelves.keep(&file), shape: shape.clone(), unread: unread.clone() }, file))
    }

    fn read_at(&self, bytes: &mut [u8], offset: u64) -> io::Result<()> {
        self.file.open()?.read_exact_at(bytes, offset)
    }

    /// A word of the header.
    pub fn header(&self, offset: usize) -> u64 {
        let mut bytes = [0; 8];
        self.read_at(&mut bytes, offset as u64).map_or(0, |()| u64::from_le_bytes(bytes))
    }

    pub fn blocks(&self) -> usize {
        (self.header(header::BLOCKS) as usize).min(self.shape.block_limit)
    }

    fn block_start(&self, index: usize) -> u64 {
        (self.shape.blocks_start + index * self.shape.block_size) as u64
    }

    /// The words of a block from byte `offset` on.
    pub fn block_words<const N: usize>(&self, index: usize, offset: u32) -> [u64; N] {
        let mut words = [0; N];
        let _ =
            self.read_at(bytemuck::cast_slice_mut(&mut words), self.block_start(index) + u64::from(offset));
        words
    }

    pub fn block_word(&self, index: usize, offset: u32) -> u64 {
        self.block_words::<1>(index, offset)[0]
    }

    /// The whole records that follow the first `known` bytes of the log.
    pub fn log_from(&self, known: usize) -> io::Result<Vec<u8>> {
        let length = (self.header(header::LOG_LENGTH) as usize).min(self.shape.blocks_start);
        let mut new = vec![0; length.saturating_sub(known)];
        self.read_at(&mut new, (header::LOG + known) as u64)?;
        Ok(new)
    }

    /// Gives `visit` a copy of each page of a block that has been touched, with its offset there.
    pub fn read_pages(&self, index: usize, mut visit: impl FnMut(u32, &mut Page)) -> io::Result<()> {
        let start = self.block_start(index);
        let (before, after) = (
            start..start + u64::from(self.unread.start),
            start + u64::from(self.unread.end)..self.block_start(index + 1),
        );
        let mut visit = |at: u64, page: &mut Page| visit((at - start) as u32, page);
        [before, after]
            .into_iter()
            .filter(|part| !part.is_empty())
            .try_for_each(|part| self.read_part(part, &mut visit))
    }

    fn read_part(
        &self,
        Range { start, end }: Range<u64>,
        visit: &mut impl FnMut(u64, &mut Page),
    ) -> io::Result<()> {
        let (file, mut copies, mut next) = (self.file.open()?, Vec::new(), start);
        while let Some(data) = seek(&file, SeekFrom::Data(next)).ok().filter(|&data| data < end) {
            // The page may have been cleared since.
            next = seek(&file, SeekFrom::Hole(data))?.clamp(data + PAGE as u64, end);
            for at in (data..next).step_by(PAGES_AT_ONCE * PAGE) {
                let count = PAGES_AT_ONCE.min((next - at) as usize / PAGE);
                copies.resize(copies.len().max(count), ZEROS);
                file.read_exact_at(bytemuck::cast_slice_mut(copies[..count].as_flattened_mut()), at)?;
                let offsets = (at..).step_by(PAGE);
                offsets.zip(&mut copies[..count]).for_each(|(offset, page)| visit(offset, page));
            }
        }
        Ok(())
    }
}
