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

use super::lifetime::Lifetime;
use super::memory::SharedFile;
use super::natives::Catalogue;
use super::regions::{Parts, RegionPart, Regions};
use super::sampler::{Sampled, Samples, share_out};
use super::tap::Tap;
use crate::profile::{ContextId, Gap, Phase, Recording};
use crate::runtime::{Harvest, Reader, Reading, Time, accounts, counts_as_text};
use crate::shared::layout::{block, fault, header};
use crate::shared::messages::{Answer, ApiCall};
use std::collections::{BTreeSet, HashMap};
use std::io;
use std::path::PathBuf;
use std::rc::Rc;
use std::time::Duration;

const FAULTS: [(u64, &str); 4] = [
    (fault::USES_GS, "took the GS register, which opcost counts through, and ran uncounted from then on"),
    (
        fault::NO_SEGMENT,
        "ran uncounted, because the system refused arch_prctl(ARCH_SET_GS); allow that call in its seccomp filter",
    ),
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
    pub lifetime: Lifetime,
    /// The ids of the counted processes that it descends from.
    pub ancestors: Vec<i32>,
    pub reader: Rc<dyn Reader>,
    tap: Tap,
    samples: Samples,
    regions: Regions,
    /// All that had been counted when the program last cleared its counts.
    cleared: Reading,
    gaps: BTreeSet<Gap>,
}

/// What a process had counted by some moment, or between two.
#[derive(Clone, Default)]
pub struct Moment {
    regions: Regions,
    sampled: HashMap<Sampled, Time>,
    pub cpu_time: Duration,
    /// Whether a thread could not be read at one moment.
    is_blurred: bool,
}

impl Moment {
    pub fn since(mut self, earlier: Self) -> Self {
        self.regions.subtract(&earlier.regions);
        self.sampled.retain(|sampled, time| {
            let before = earlier.sampled.get(sampled).copied().unwrap_or_default();
            *time = Time { samples: time.samples - before.samples, ns: time.ns - before.ns };
            time.samples > 0
        });
        Self {
            cpu_time: self.cpu_time.saturating_sub(earlier.cpu_time),
            is_blurred: self.is_blurred || earlier.is_blurred,
            ..self
        }
    }
}

impl Process {
    /// `proc` is its folder under `/proc`.
    pub fn new(
        lifetime: Lifetime,
        proc: PathBuf,
        reader: Rc<dyn Reader>,
        memory: SharedFile,
        regions: Regions,
    ) -> Self {
        Self {
            lifetime,
            ancestors: Vec::new(),
            tap: Tap::new(memory, proc, reader.clone().index()),
            reader,
            samples: Samples::default(),
            regions,
            cleared: Reading::default(),
            gaps: BTreeSet::new(),
        }
    }

    pub fn read_clock(&mut self) {
        self.lifetime.look(|| self.tap.memory.header(header::REPLACED) == 0);
    }

    fn cpu_time(&self) -> Duration {
        self.lifetime.cpu_time(Duration::from_nanos(self.tap.memory.header(header::CPU_NS)))
    }

    pub fn open_names(&self) -> impl Iterator<Item = &Rc<str>> {
        self.regions.open_names()
    }

    /// Says which regions are open in its ancestors from now on.
    pub fn stand_beside(&mut self, names: Vec<Rc<str>>) {
        self.regions.notice_threads(self.tap.memory.blocks());
        self.regions.set_above(names);
        self.move_bystanders(None);
    }

    /// Charges the threads that have come to stand beside other regions. One block may have just been read.
    fn move_bystanders(&mut self, charged: Option<usize>) {
        for block in self.regions.moved_bystanders() {
            let taken = (Some(block) != charged).then(|| self.tap.take_if_awake(block).ok()?).flatten();
            taken.iter().for_each(|taken| self.regions.charge(block, &taken.reading));
            let names = self.regions.choose_beside(block);
            if taken.is_some_and(|taken| !taken.is_steady) {
                self.gaps.extend(names.iter().map(|name| Gap::BlurredRegion { region: name.to_string() }));
            }
        }
    }

    fn is_replaced(&self) -> bool {
        self.tap.memory.header(header::REPLACED) != 0
    }

    /// Whether it will count no more.
    pub fn is_done(&self) -> bool {
        self.is_replaced() || self.lifetime.has_ended(&self.tap.proc)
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

    pub fn answer(&mut self, &ApiCall { block: caller, ref text }: &ApiCall) -> Option<Answer> {
        self.has_block(caller).then_some(())?;
        let request = String::from_utf8_lossy(text);
        let mut words = request.splitn(3, ' ');
        let (mut reply, mut was_read) = (String::new(), false);
        match (words.next()?, words.next()) {
            ("enter", Some(handle)) => {
                was_read = self.charge(caller, true).ok()?;
                self.regions.enter(caller, handle, words.next().unwrap_or_default());
                self.move_bystanders(Some(caller));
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
        let was_read = members.contains(&caller);
        self.move_bystanders(was_read.then_some(caller));
        Some(was_read)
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

    /// Reads a process that may go on.
    pub fn moment(&mut self) -> io::Result<Moment> {
        let moment = self.read_threads(false)?;
        Ok(Moment { regions: self.regions.clone(), ..moment })
    }

    /// Reads it for the last time.
    pub fn last_moment(&mut self) -> io::Result<Moment> {
        let moment = self.read_threads(true)?;
        // A thread that runs on is a gap of its own.
        Ok(Moment { regions: std::mem::take(&mut self.regions), is_blurred: false, ..moment })
    }

    /// Charges every thread. Gives a moment without the regions.
    fn read_threads(&mut self, is_last: bool) -> io::Result<Moment> {
        let (is_done, mut is_blurred) = (self.is_done(), false);
        self.regions.notice_threads(self.tap.memory.blocks());
        for block in 0..self.regions.threads() {
            is_blurred |= !self.charge(block, is_done)?;
            if is_last {
                self.tap.forget(block);
            }
        }
        self.tap.read_log()?;
        self.read_clock();
        Ok(Moment {
            regions: Regions::default(),
            sampled: self.samples.so_far(),
            cpu_time: self.cpu_time(),
            is_blurred,
        })
    }

    pub fn harvest(
        &self,
        Moment { regions, sampled, cpu_time, is_blurred }: Moment,
        catalogue: &Catalogue,
    ) -> Harvest {
        let Parts { mut inside, mut beside } = regions.finish();
        if self.reader.is_sampled() && !inside.is_empty() {
            let idle = Sampled { part: 0, counter: block::OUTSIDE };
            for (Sampled { part, counter }, time) in share_out(cpu_time, sampled, idle) {
                inside[part].reading.set_time(counter, time);
            }
        }
        let mut recording = Recording { processes: Some(1), ..Recording::default() };
        let inside = in_contexts(&mut recording, &mut inside, None);
        self.tap.functions.add(&mut recording, &inside, catalogue);
        let mut harvest = self.tap.index.harvest(recording, &inside);
        if !beside.is_empty() {
            // These are copies, so they tell nothing new of gaps or caches.
            let beside = in_contexts(&mut harvest.recording, &mut beside, Some(Phase::OtherThreads));
            harvest.recording = self.tap.index.harvest(harvest.recording, &beside).recording;
        }
        let (faults, runtime) = (self.tap.memory.header(header::FAULTS), &harvest.recording.runtime);
        let raised = FAULTS.iter().chain(self.reader.faults()).filter(|(bit, _)| faults & bit != 0);
        harvest
            .gaps
            .extend(raised.map(|&(_, what)| Gap::Fault { runtime: runtime.to_string(), what: what.into() }));
        let stops = accounts::reasons_to_stop(faults);
        harvest.gaps.extend(stops.map(|reason| Gap::InstructionsStopped { reason: reason.into() }));
        harvest
            .gaps
            .extend(self.tap.complaints.iter().cloned().map(Gap::from).chain(self.gaps.iter().cloned()));
        harvest.gaps.extend(is_blurred.then_some(Gap::BlurredSnapshot));
        harvest
    }
}

/// Gives each part the context of its regions, and of `phase` inside those.
fn in_contexts<'a>(
    recording: &mut Recording,
    parts: &'a mut [RegionPart],
    phase: Option<Phase>,
) -> Vec<(ContextId, &'a Reading)> {
    let placed = parts.iter_mut().map(|RegionPart { names, reading }| {
        reading.tidy();
        let context = names.iter().fold(ContextId::ROOT, |parent, name| recording.region(parent, name));
        (phase.map_or(context, |phase| recording.phase(context, phase)), &*reading)
    });
    placed.collect()
}
