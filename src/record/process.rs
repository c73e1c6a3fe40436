//! One counted process, from its plan to its harvest, and the requests that its program makes meanwhile.
//!
//! | Request | Reply |
//! |---|---|
//! | `enter HANDLE NAME` | nothing; the profile keeps the region unless `NAME` is empty |
//! | `leave HANDLE` | nothing |
//! | `counts HANDLE` | the counts of the region that was last left by that handle |
//! | `arrive` | nothing; the agent sends it before a new thread takes over an ended one's block |
//! | `read` | the process's counts since they were last cleared |
//! | `clear` | the same; the profile's counts are never cleared |
//!
//! Every reply begins with a line that says `ok`. Other requests go to the VM's reader.

use super::memory::{Memory, Setup};
use super::natives::Catalogue;
use super::regions::{Part, Regions};
use super::sampler::{Sampled, Samples};
use super::tap::Tap;
use crate::profile::{ContextId, Gap, Recording};
use crate::runtime::{Harvest, Reader, Reading, accounts, counts_as_text};
use crate::shared::layout::{block, fault, header};
use crate::shared::messages::{Answer, Call};
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::collections::BTreeSet;
use std::io;
use std::os::fd::{AsFd, BorrowedFd, OwnedFd};
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

const FAULTS: [(u64, &str); 3] = [
    (fault::USES_GS, "took the GS register, which opcost counts through, and ran uncounted from then on"),
    (
        fault::NO_ROOM,
        "ran out of room for counters; raise its limit on address space, or profile less at a time",
    ),
    (
        fault::LOST_CHILD,
        "forked a child that could not reach opcost; leave it a free file descriptor and opcost's network namespace",
    ),
];

pub struct Process {
    /// Readable once the process has ended.
    pub ended: OwnedFd,
    pub reader: Rc<dyn Reader>,
    tap: Tap,
    samples: Samples,
    regions: Regions,
    /// All that had been counted when the program last cleared its counts.
    cleared: Reading,
    gaps: BTreeSet<Gap>,
}

pub fn proc_folder(process: Pid) -> PathBuf {
    format!("/proc/{}", process.as_raw_pid()).into()
}

impl Process {
    pub fn new(id: Pid, setup: &Setup, regions: Regions) -> io::Result<Self> {
        Ok(Self {
            ended: pidfd_open(id, PidfdFlags::empty())?,
            reader: setup.reader.clone(),
            tap: Tap::new(Memory::create(setup)?, proc_folder(id), setup.reader.clone().index()),
            samples: Samples::default(),
            regions,
            cleared: Reading::default(),
            gaps: BTreeSet::new(),
        })
    }

    pub fn memory(&self) -> BorrowedFd<'_> {
        self.tap.memory.as_fd()
    }

    pub fn has_ended(&self) -> bool {
        poll(&mut [PollFd::new(&self.ended, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
    }

    fn is_replaced(&self) -> bool {
        self.tap.memory.header(header::REPLACED) != 0
    }

    /// Whether it will count no more.
    pub fn is_done(&self) -> bool {
        self.is_replaced() || self.has_ended()
    }

    pub fn sample(&mut self, weight: Duration) {
        if !self.reader.is_sampled() || self.is_replaced() {
            return;
        }
        self.regions.notice_threads(self.tap.memory.blocks());
        for block in 0..self.regions.threads() {
            let words: [u64; 2] = self.tap.memory.block_words(block, 0);
            let [running, thread] = [block::RUNNING, block::THREAD].map(|word| words[word as usize / 8]);
            let sampled =
                Sampled { part: self.regions.part_of(block), counter: self.reader.running(running) };
            self.samples.take(&self.tap.proc, block, thread as u32, sampled, weight);
        }
    }

    /// Whether the process has the block that a request names.
    fn has_block(&mut self, block: usize) -> bool {
        self.regions.notice_threads(self.tap.memory.blocks());
        block < self.regions.threads()
    }

    /// The regions of the child that the thread with this block is about to fork.
    pub fn bequest(&mut self, block: usize) -> Option<Regions> {
        self.has_block(block).then(|| self.regions.for_child_of(block))
    }

    /// Charges what a thread has counted to the regions that it is in. Says whether that was of one moment.
    fn charge(&mut self, block: usize, is_still: bool) -> io::Result<bool> {
        let taken = self.tap.take(block, is_still)?;
        self.regions.charge(block, &taken.reading);
        Ok(taken.is_steady)
    }

    pub fn answer(&mut self, &Call { block: caller, ref text }: &Call) -> Option<Answer> {
        self.has_block(caller).then_some(())?;
        let request = String::from_utf8_lossy(text);
        let mut words = request.splitn(3, ' ');
        let (mut reply, mut was_read) = (String::new(), false);
        match (words.next()?, words.next()) {
            ("enter", Some(handle)) => {
                was_read = self.charge(caller, true).ok()?;
                self.regions.enter(caller, handle, words.next().unwrap_or_default());
            }
            ("leave", Some(handle)) => was_read = self.leave(caller, handle)?,
            ("counts", Some(handle)) => {
                reply = counts_as_text(self.decode(self.regions.counted_in(handle)?).op_totals());
            }
            ("arrive", None) => {
                self.charge(caller, true).ok()?;
                self.regions.start_thread(caller);
            }
            (verb @ ("read" | "clear"), None) => {
                reply = counts_as_text(self.since_cleared(caller)?.op_totals());
                if verb == "clear" {
                    self.cleared = self.regions.total();
                }
            }
            _ => reply = self.reader.clone().answer(&request, &mut || self.since_cleared(caller))?,
        }
        Some(Answer {
            text: format!("ok\n{reply}").into(),
            clear: was_read && self.tap.is_worth_clearing(caller),
        })
    }

    /// Says whether the caller's own block was read.
    fn leave(&mut self, caller: usize, handle: &str) -> Option<bool> {
        let visit = self.regions.find(caller, handle)?;
        let members = self.regions.members(visit);
        for &block in &members {
            if !self.charge(block, block == caller).ok()? {
                self.gaps
                    .extend(self.regions.name(visit).map(|name| Gap::BlurredRegion { region: name.into() }));
            }
        }
        self.regions.leave(visit);
        Some(members.contains(&caller))
    }

    fn since_cleared(&mut self, caller: usize) -> Option<Recording> {
        (0..self.regions.threads())
            .try_for_each(|block| self.charge(block, block == caller).map(drop))
            .ok()?;
        let mut total = self.regions.total();
        total.subtract(&self.cleared);
        total.tidy();
        Some(self.decode(&total))
    }

    fn decode(&self, reading: &Reading) -> Recording {
        self.tap.index.harvest(Recording::default(), &[(ContextId::ROOT, reading)]).recording
    }

    pub fn harvest(mut self, catalogue: &Catalogue) -> io::Result<Harvest> {
        let is_done = self.is_done();
        self.regions.notice_threads(self.tap.memory.blocks());
        for block in 0..self.regions.threads() {
            self.charge(block, is_done)?;
            self.tap.forget(block);
        }
        self.tap.read_log()?;
        let mut parts = self.regions.finish();
        for (Sampled { part, counter }, time) in self.samples.finish() {
            parts[part].reading.set_time(counter, time);
        }
        let mut recording = Recording { processes: Some(1), ..Recording::default() };
        let parts = parts.iter_mut().map(|Part { names, reading }| {
            reading.tidy();
            (names.iter().fold(ContextId::ROOT, |parent, name| recording.region(parent, name)), &*reading)
        });
        let parts: Vec<_> = parts.collect();
        self.tap.functions.add(&mut recording, &parts, catalogue);
        let mut harvest = self.tap.index.harvest(recording, &parts);
        let (faults, runtime) = (self.tap.memory.header(header::FAULTS), &harvest.recording.runtime);
        let raised = FAULTS.iter().chain(self.reader.faults()).filter(|(bit, _)| faults & bit != 0);
        harvest
            .gaps
            .extend(raised.map(|&(_, what)| Gap::Fault { runtime: runtime.to_string(), what: what.into() }));
        let stops = accounts::reasons_to_stop(faults);
        harvest.gaps.extend(stops.map(|reason| Gap::InstructionsStopped { reason: reason.into() }));
        harvest.gaps.extend(self.tap.complaints.into_iter().map(Gap::from).chain(self.gaps));
        Ok(harvest)
    }
}
