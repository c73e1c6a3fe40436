//! Takes from a process's memory what each thread has counted since it was last asked.

use super::memory::SharedFile;
use super::natives::CountedFunctions;
use super::pause::while_paused;
use super::procfs;
use super::shadow::{Look, Shadow};
use crate::runtime::{Index, Reading};
use crate::shared::layout::{FUNCTION_RECORD, GAP_RECORD, block};
use crate::shared::wire::Wire;
use std::collections::HashMap;
use std::io;
use std::path::{Path, PathBuf};

/// How many more looks a thread gets to hold still in, once it has been asked to.
const MORE_LOOKS: usize = 8;

pub struct Tap {
    pub memory: SharedFile,
    /// The process's folder under `/proc`.
    pub proc: PathBuf,
    /// What its log has said so far.
    pub index: Box<dyn Index>,
    pub functions: CountedFunctions,
    /// Why its counts are incomplete, in its own words.
    pub complaints: Vec<String>,
    log_read: usize,
    /// By block.
    shadows: Vec<Shadow>,
    /// By block: the threads that had counted nothing when they were last read.
    sleepers: HashMap<usize, Sleeper>,
}

struct Sleeper {
    id: u32,
    /// The file that says how long and how often it has had a core, and what it said before that reading.
    turns: Option<(PathBuf, Vec<u8>)>,
}

impl Sleeper {
    fn observe(proc: &Path, id: u32) -> Self {
        let file = (id != 0)
            .then(|| procfs::thread_folder(proc, id))
            .flatten()
            .map(|folder| folder.join("schedstat"));
        Self { id, turns: file.and_then(|file| std::fs::read(&file).ok().map(|turns| (file, turns))) }
    }

    fn sleeps_on(&self, id: u32) -> bool {
        let is_same = |(file, turns): &(PathBuf, Vec<u8>)| std::fs::read(file).is_ok_and(|now| now == *turns);
        id == self.id && (id == 0 || self.turns.as_ref().is_some_and(is_same))
    }
}

/// What a thread has counted since the last time.
pub struct Taken {
    pub reading: Reading,
    /// False if it ran on meanwhile, so that its counters are not all of one moment.
    pub is_steady: bool,
}

impl Tap {
    pub fn new(memory: SharedFile, proc: PathBuf, index: Box<dyn Index>) -> Self {
        let (functions, complaints, shadows) = Default::default();
        Self { memory, proc, index, functions, complaints, log_read: 0, shadows, sleepers: HashMap::new() }
    }

    /// `is_still` says that the block's thread is known to be waiting or gone.
    pub fn take(&mut self, block: usize, is_still: bool) -> io::Result<Taken> {
        self.sleepers.remove(&block);
        self.shadows.resize_with(self.shadows.len().max(block + 1), Shadow::default);
        let (memory, shadow) = (&self.memory, &mut self.shadows[block]);
        let (mut look, mut is_steady) = match is_still {
            true => (shadow.look(memory, block)?, true),
            false => steady_look(shadow, memory, block, 1)?,
        };
        if !is_steady {
            let folder = procfs::thread_folder(&self.proc, memory.block_word(block, block::THREAD) as u32);
            let mut again = || steady_look(shadow, memory, block, MORE_LOOKS);
            (look, is_steady) = match folder.and_then(|folder| procfs::id_of(&folder)) {
                Some(thread) => while_paused(thread.as_raw_pid() as u32, again),
                None => again(),
            }?;
        }
        // After the look, so that every counter that moved has been described.
        self.read_log()?;
        let gains = self.shadows[block].advance(look, |difference| self.index.settle(difference));
        Ok(Taken { reading: Reading::of_block(gains), is_steady })
    }

    /// The same for another thread than the caller, but without a look at one that is known not to have run.
    pub fn take_if_awake(&mut self, block: usize) -> io::Result<Option<Taken>> {
        if !self.shadows.get(block).is_some_and(Shadow::is_large) {
            return self.take(block, false).map(Some);
        }
        let id = self.memory.block_word(block, block::THREAD) as u32;
        if self.sleepers.get(&block).is_some_and(|sleeper| sleeper.sleeps_on(id)) {
            return Ok(None);
        }
        let (sleeper, taken) = (Sleeper::observe(&self.proc, id), self.take(block, false)?);
        self.sleepers.extend(taken.reading.is_empty().then_some((block, sleeper)));
        Ok(Some(taken))
    }

    pub fn is_worth_clearing(&self, block: usize) -> bool {
        self.shadows.get(block).is_some_and(Shadow::is_worth_clearing)
    }

    /// Frees the copy of a block that will not be read again.
    pub fn forget(&mut self, block: usize) {
        self.shadows.get_mut(block).map(std::mem::take);
    }

    pub fn read_log(&mut self) -> io::Result<()> {
        let new = self.memory.log_from(self.log_read)?;
        self.log_read += new.len();
        let mut rest = new.as_slice();
        let mut next = || {
            let (kind, length) = (u32::take(&mut rest)?, usize::take(&mut rest)?);
            Some((kind, rest.split_off(..length)?))
        };
        while let Some((kind, bytes)) = next() {
            match kind {
                GAP_RECORD => self.complaints.push(String::from_utf8_lossy(bytes).into_owned()),
                FUNCTION_RECORD => {
                    Wire::from_bytes(bytes).into_iter().for_each(|function| self.functions.note(function))
                }
                _ => self.index.note(kind, bytes),
            }
        }
        Ok(())
    }
}

/// Looks until two looks in a row agree, at most `more` times after the first. Says whether they did.
fn steady_look(
    shadow: &mut Shadow,
    memory: &SharedFile,
    block: usize,
    more: usize,
) -> io::Result<(Look, bool)> {
    let mut look = shadow.look(memory, block)?;
    for _ in 0..more {
        let earlier = std::mem::replace(&mut look, shadow.look(memory, block)?);
        if earlier == look {
            return Ok((look, true));
        }
    }
    Ok((look, false))
}
