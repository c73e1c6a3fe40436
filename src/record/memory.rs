//! The host's side of one process's shared memory. It is read as a file, so the host maps nothing.

use crate::runtime::{Log, Reader, Snapshot};
use crate::shared::layout::{PAGE, Shape, block, header};
use rustix::fs::{MemfdFlags, Mode, SeekFrom, fchmod, memfd_create, seek};
use rustix::process::{Resource, getrlimit};
use std::fs::File;
use std::io;
use std::os::fd::{AsFd, BorrowedFd};
use std::os::unix::fs::FileExt;
use std::rc::Rc;

const LONGEST_LOG: u64 = 1 << 32;
const MOST_THREADS: u64 = 1 << 16;
/// Under a limit on the size of files, one thread's counters may take this fraction of it.
const SHARE_OF_FILE: u64 = 32;

/// A way of counting, which forked children share with their parent.
pub struct Setup {
    pub reader: Rc<dyn Reader>,
    pub shape: Shape,
}

pub struct Memory {
    file: File,
    shape: Shape,
    pub reader: Rc<dyn Reader>,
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

impl Memory {
    pub fn create(Setup { reader, shape }: &Setup) -> io::Result<Self> {
        if shape.blocks_start == 0 || shape.block_limit == 0 {
            return Err(io::ErrorKind::FileTooLarge.into());
        }
        let file = File::from(memfd_create("opcost-counters", MemfdFlags::CLOEXEC)?);
        fchmod(&file, Mode::RUSR | Mode::WUSR)?;
        file.set_len((shape.blocks_start + shape.block_size * shape.block_limit) as u64)?;
        Ok(Self { file, shape: shape.clone(), reader: reader.clone() })
    }

    /// A word of the header.
    pub fn header(&self, offset: usize) -> u64 {
        let mut bytes = [0; 8];
        self.file.read_exact_at(&mut bytes, offset as u64).map_or(0, |()| u64::from_le_bytes(bytes))
    }

    pub fn blocks(&self) -> usize {
        (self.header(header::BLOCKS) as usize).min(self.shape.block_limit)
    }

    fn block_start(&self, index: usize) -> usize {
        self.shape.blocks_start + index * self.shape.block_size
    }

    /// The id of a block's thread, or 0, and what it is running.
    pub fn activity(&self, index: usize) -> (u32, u32) {
        let mut words = [0u64; 2];
        let _ = self.file.read_exact_at(bytemuck::cast_slice_mut(&mut words), self.block_start(index) as u64);
        (words[block::THREAD as usize / 8] as u32, self.reader.running(words[block::RUNNING as usize / 8]))
    }

    /// Reads the records that `log` does not have yet.
    pub fn catch_up(&self, log: &mut Log) -> io::Result<()> {
        let (known, length) =
            (log.0.len(), (self.header(header::LOG_LENGTH) as usize).min(self.shape.blocks_start));
        log.0.resize(length.max(known), 0);
        self.file.read_exact_at(&mut log.0[known..], (header::LOG + known) as u64)
    }

    /// Adds up the blocks that `wanted` accepts.
    pub fn snapshot(&self, wanted: impl Fn(usize) -> bool) -> io::Result<Snapshot> {
        let mut snapshot = Snapshot::default();
        (0..self.blocks())
            .filter(|&index| wanted(index))
            .try_for_each(|index| self.add_block(index, &mut snapshot))?;
        Ok(snapshot)
    }

    pub fn add_block(&self, index: usize, snapshot: &mut Snapshot) -> io::Result<()> {
        let start = self.block_start(index) as u64;
        let length = (self.header(header::COUNTERS_END) as usize).min(self.shape.block_size) / 8;
        let (mut block, mut touched, mut done) = (vec![0; length], Vec::new(), start);
        let word = |position: u64| ((position - start) as usize / 8).min(length);
        // Most of a block may never have been touched.
        while let Ok(data) = seek(&self.file, SeekFrom::Data(done))
            && word(data) < length
        {
            done = seek(&self.file, SeekFrom::Hole(data))?;
            self.file.read_exact_at(bytemuck::cast_slice_mut(&mut block[word(data)..word(done)]), data)?;
            touched.push(word(data)..word(done));
        }
        self.reader.settle(&mut block);
        snapshot.threads += 1;
        if snapshot.words.is_empty() {
            snapshot.words = block;
            return Ok(());
        }
        snapshot.words.resize(snapshot.words.len().max(length), 0);
        for at in touched.into_iter().flatten() {
            snapshot.words[at] = snapshot.words[at].wrapping_add(block[at]);
        }
        Ok(())
    }
}

impl AsFd for Memory {
    fn as_fd(&self) -> BorrowedFd<'_> {
        self.file.as_fd()
    }
}
