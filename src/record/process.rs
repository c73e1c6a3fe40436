//! One counted process, from its plan to its harvest.

use super::memory::{Memory, Setup};
use super::regions::{Caller, Regions};
use super::sampler::Samples;
use crate::runtime::{Harvest, Log, Snapshot};
use crate::shared::layout::{GAP_RECORD, fault, header};
use crate::shared::messages::Call;
use rustix::event::{PollFd, PollFlags, Timespec, poll};
use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::io;
use std::os::fd::OwnedFd;
use std::path::PathBuf;

use std::time::Duration;

const FAULTS: [(u64, &str); 2] = [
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
    pub memory: Memory,

    proc: PathBuf,
    log: Log,
    /// How much of the log came from its parent.
    inherited_log: usize,
    samples: Samples,
    regions: Regions,
}

pub fn proc_folder(process: Pid) -> PathBuf {
    format!("/proc/{}", process.as_raw_pid()).into()
}

impl Process {
    pub fn new(id: Pid, setup: &Setup, inherited_log: usize) -> io::Result<Self> {
        Ok(Self {
            ended: pidfd_open(id, PidfdFlags::empty())?,
            memory: Memory::create(setup)?,
            proc: proc_folder(id),
            log: Log::default(),
            inherited_log,
            samples: Samples::default(),
            regions: Regions::default(),
        })
    }

    pub fn has_ended(&self) -> bool {
        poll(&mut [PollFd::new(&self.ended, PollFlags::IN)], Some(&Timespec::default())) == Ok(1)
    }

    fn is_replaced(&self) -> bool {
        self.memory.header(header::REPLACED) != 0
    }

    /// Whether it will count no more.
    pub fn is_done(&self) -> bool {
        self.is_replaced() || self.has_ended()
    }

    pub fn sample(&mut self, weight: Duration) {
        if !self.is_replaced() {
            self.samples.take(&self.proc, &self.memory, weight);
        }
    }

    pub fn answer(&mut self, call: &Call) -> Option<String> {
        self.memory.catch_up(&mut self.log).ok()?;
        let caller = Caller { memory: &self.memory, log: &self.log, block: call.block };
        self.regions.answer(&String::from_utf8_lossy(&call.text), &caller)
    }

    pub fn harvest(mut self) -> io::Result<Harvest> {
        self.memory.catch_up(&mut self.log)?;
        let time = Some(self.samples.finish());
        let snapshot = Snapshot { time, earlier_log: self.inherited_log, ..self.memory.snapshot(|_| true)? };
        let mut harvest = self.memory.reader.harvest(&self.log, &snapshot);
        (harvest.recording.processes, harvest.recording.regions) = (Some(1), self.regions.closed);
        let (faults, runtime) = (self.memory.header(header::FAULTS), &harvest.recording.runtime);
        let raised = FAULTS.iter().chain(self.memory.reader.faults()).filter(|(bit, _)| faults & bit != 0);
        harvest.gaps.extend(raised.map(|(_, what)| format!("a process of {runtime} {what}")));
        let reasons = self.log.records().filter(|&(kind, _)| kind == GAP_RECORD);
        harvest.gaps.extend(reasons.map(|(_, reason)| String::from_utf8_lossy(reason).into_owned()));
        Ok(harvest)
    }
}
