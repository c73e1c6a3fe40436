//! The host's one loop: it answers agents, samples their threads, and harvests each process as it ends.

use super::launch::has_fixed_addresses;
use super::memory::Setup;
use super::natives::Catalogue;
use super::process::{Process, proc_folder};
use super::regions::Regions;
use super::sampler::Schedule;
use super::server::{Connection, Request, Server};
use super::tree::Tree;
use super::{Error, Options, escapes, memory, unix};
use crate::profile::{ColdStart, Exit, Gap, Metric, Note, Profile, Run};
use crate::runtime::{FiredSite, Newcomer, PrivateFolder, Reader, Refusal, Vm};
use crate::shared::messages::{Admission, Call, Forked, Hello, PATIENCE_SECONDS, request};
use crate::shared::wire::Wire;
use rustix::event::{Timespec, epoll};
use rustix::process::Pid;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::io;
use std::mem::MaybeUninit;
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::rc::Rc;
use std::time::{Duration, Instant};

/// How long counted processes that outlive the command, such as multiprocessing's helpers, get to end.
const GRACE: Duration = Duration::from_secs(2);
/// How long other processes that outlive it get to turn into counted ones.
const SHORT_GRACE: Duration = Duration::from_millis(250);
/// How long an orphan that has ended may go unreaped, and a timeout unnoticed, while nothing is sampled.
const IDLE_WAIT: Duration = Duration::from_millis(20);

/// What an event is about, in the top half of its number. The rest is a descriptor or a process's id.
const LISTENER: u64 = 0;
const CONNECTION: u64 = 1 << 32;
const PROCESS: u64 = 2 << 32;
const TREE: u64 = 3 << 32;

pub struct Session<'a> {
    server: Server,
    vms: BTreeMap<u8, Box<dyn Vm>>,
    folder: &'a PrivateFolder,
    tree: Tree,
    events: OwnedFd,
    connections: HashMap<i32, Connection>,
    setups: Vec<Setup>,
    processes: HashMap<i32, Process>,
    /// The regions of children that are being forked, by the number that each will ask with.
    bequests: HashMap<u64, Regions>,
    forks: u64,
    libraries: Catalogue,
    /// The readers whose facts the profile has.
    described: Vec<Rc<dyn Reader>>,
    refused_settings: Option<String>,
    totals: Totals,
}

/// What the processes harvested so far recorded.
#[derive(Default)]
pub struct Totals {
    pub profile: Profile,
    pub gaps: BTreeSet<Gap>,
    pub fired: BTreeSet<FiredSite>,
    pub idle_notes: BTreeSet<Note>,
    pub cold_start: ColdStart,
    pub run: Run,
    /// A signal that asked this process to stop during the last harvest.
    pub interrupted: Option<u8>,
}

pub struct Ending {
    pub exit: Exit,
    pub timed_out: bool,
    pub interrupted: Option<u8>,
    pub elapsed: Duration,
    pub user: Duration,
    pub system: Duration,
}

impl<'a> Session<'a> {
    pub fn new(
        server: Server,
        vms: BTreeMap<u8, Box<dyn Vm>>,
        folder: &'a PrivateFolder,
        tree: Tree,
    ) -> io::Result<Self> {
        let session = Self {
            server,
            vms,
            folder,
            tree,
            events: epoll::create(epoll::CreateFlags::CLOEXEC)?,
            connections: HashMap::new(),
            setups: Vec::new(),
            processes: HashMap::new(),
            bequests: HashMap::new(),
            forks: 0,
            libraries: Catalogue::default(),
            described: Vec::new(),
            refused_settings: None,
            totals: Totals::default(),
        };
        session.watch(&session.server, LISTENER)?;
        session.watch(&session.tree.signals, TREE)?;
        let once = epoll::EventFlags::IN | epoll::EventFlags::ONESHOT;
        epoll::add(&session.events, &session.tree.command_ended, epoll::EventData::new_u64(TREE), once)?;
        Ok(session)
    }

    fn watch(&self, source: impl AsFd, about: u64) -> io::Result<()> {
        Ok(epoll::add(&self.events, source, epoll::EventData::new_u64(about), epoll::EventFlags::IN)?)
    }

    /// Runs until the command has ended, and the rest of its tree has or has had its grace.
    pub fn supervise(&mut self, options: &Options, started: Instant) -> Result<Ending, Error> {
        let (mut schedule, mut timed_out, mut interrupted, mut ended) = (Schedule::new(), false, None, None);
        loop {
            let is_sampling = self.processes.values().any(|process| process.reader.is_sampled());
            let wait = match ended {
                Some(_) => Duration::from_millis(1),
                None if is_sampling => schedule.next.saturating_duration_since(Instant::now()),
                None => IDLE_WAIT,
            };
            let signal = self.handle_events(wait)?;
            interrupted = interrupted.or(signal);
            if is_sampling {
                schedule.run_if_due(|weight| {
                    self.processes.values_mut().for_each(|process| process.sample(weight))
                });
            }
            let has_children = self.tree.reap();
            timed_out |=
                ended.is_none() && options.timeout.is_some_and(|timeout| started.elapsed() > timeout);
            let grace = if ended.is_none() || self.processes.values().all(Process::is_done) {
                SHORT_GRACE
            } else {
                GRACE
            };
            let overstayed = ended.is_some_and(|ended: Instant| ended.elapsed() > grace || signal.is_some());
            let must_end =
                timed_out || self.refused_settings.is_some() || overstayed && options.end_leftovers;
            if must_end && has_children {
                self.tree.kill();
            }
            let Some(exit) = self.tree.exit else { continue };
            let since = *ended.get_or_insert_with(Instant::now);
            if !has_children || overstayed && (!must_end || since.elapsed() > 2 * GRACE) {
                let interrupted = interrupted.or(self.handle_events(Duration::ZERO)?);
                let Tree { user, system, .. } = self.tree;
                let ending = Ending { exit, timed_out, interrupted, elapsed: since - started, user, system };
                return self.refused_settings.take().map_or(Ok(ending), |why| Err(Error::Settings(why)));
            }
        }
    }

    /// Handles all that happens within `wait`, or is waiting. Returns a signal that asks this process to stop.
    fn handle_events(&mut self, wait: Duration) -> io::Result<Option<u8>> {
        let (mut room, mut stop) = ([MaybeUninit::uninit(); 64], None);
        let mut wait = Timespec::try_from(wait).unwrap_or_default();
        loop {
            let (ready, unused) = match epoll::wait(&self.events, &mut room, Some(&wait)) {
                Err(rustix::io::Errno::INTR) => return Ok(stop),
                other => other?,
            };
            for about in ready.iter().map(|event| event.data.u64()) {
                match about & !u64::from(u32::MAX) {
                    LISTENER => self.accept()?,
                    CONNECTION => self
                        .connections
                        .remove(&(about as i32))
                        .into_iter()
                        .try_for_each(|waiting| self.receive(waiting))?,
                    PROCESS => self.harvest_if_ended(about as i32)?,
                    _ => stop = stop.or(self.tree.pass_signals_on()),
                }
            }
            if !unused.is_empty() {
                return Ok(stop);
            }
            wait = Timespec::default();
        }
    }

    fn accept(&mut self) -> io::Result<()> {
        while let Some(connection) = self.server.accept() {
            self.watch(&connection, CONNECTION | connection.as_fd().as_raw_fd() as u64)?;
            self.receive(connection)?;
        }
        Ok(())
    }

    fn receive(&mut self, connection: Connection) -> io::Result<()> {
        match self.server.receive(connection) {
            Ok(request) => request.into_iter().try_for_each(|request| self.serve(request))?,
            Err(waiting) => drop(self.connections.insert(waiting.as_fd().as_raw_fd(), waiting)),
        }
        Ok(())
    }

    fn serve(&mut self, request: Request) -> io::Result<()> {
        let sender = request.sender;
        match request.kind {
            request::HELLO => {
                // The same id again means that the process has become another program.
                self.harvest(sender.as_raw_pid())?;
                Hello::from_bytes(&request.body).map(|hello| self.greet(&hello, request));
            }
            request::FORKED => {
                self.harvest(sender.as_raw_pid())?;
                if let Some(Forked { setup, bequest }) = Forked::from_bytes(&request.body) {
                    let regions = bequest.and_then(|number| self.bequests.remove(&number));
                    self.admit(request, setup, regions.unwrap_or_default(), b"ok");
                }
            }
            request::FORKING => {
                let parent =
                    self.processes.get_mut(&sender.as_raw_pid()).zip(usize::from_bytes(&request.body));
                if let Some(regions) = parent.and_then(|(parent, block)| parent.bequest(block)) {
                    self.forks += 1;
                    self.bequests.insert(self.forks, regions);
                    let _ = request.reply(&self.forks.to_bytes(), None);
                }
            }
            request::FUNCTIONS => {
                let address = u64::from_bytes(&request.body);
                let library =
                    address.and_then(|address| self.libraries.look_up(&proc_folder(sender), address));
                library.map(|library| request.reply(&library.to_bytes(), None));
            }
            request::CALL => {
                let process = self.processes.get_mut(&sender.as_raw_pid());
                let answer = process
                    .zip(Call::from_bytes(&request.body))
                    .and_then(|(process, call)| process.answer(&call));
                answer.map(|answer| request.reply(&answer.to_bytes(), None));
            }
            kind => self.totals.gaps.extend(self.gap(kind, &request.body, sender)),
        }
        Ok(())
    }

    fn gap(&self, kind: u8, body: &[u8], sender: Pid) -> Option<Gap> {
        match kind {
            request::ESCAPED => {
                let is_runtime = |name: &str| self.vms.values().any(|vm| vm.is_named(name));
                let program =
                    escapes::runtime_started_by(body, &proc_folder(sender).join("cwd"), is_runtime)?;
                Some(Gap::Escaped { program })
            }
            request::NESTED => Some(Gap::Nested),
            _ => Some(Gap::GaveUp { seconds: PATIENCE_SECONDS }),
        }
    }

    fn greet(&mut self, hello: &Hello, request: Request) -> Option<()> {
        let is_command = request.sender == self.tree.command;
        let newcomer = Newcomer { proc: proc_folder(request.sender), folder: self.folder, is_command };
        match self.vms.get_mut(&hello.vm)?.plan(&hello.greeting, &newcomer) {
            Ok(attachment) => {
                self.totals.gaps.extend(attachment.gaps);
                if attachment.reader.is_sampled() {
                    unix::take_short_turns(true);
                }
                *self.totals.run.fixed_addresses.get_or_insert(true) &= has_fixed_addresses(&newcomer.proc);
                let shape = memory::shape(attachment.fixed_end, attachment.room);
                let known = self
                    .setups
                    .iter()
                    .position(|setup| Rc::ptr_eq(&setup.reader, &attachment.reader) && setup.shape == shape);
                let setup = known.unwrap_or_else(|| {
                    self.setups.push(Setup {
                        reader: attachment.reader,
                        shape: shape.clone(),
                        unread: attachment.unread,
                    });
                    self.setups.len() - 1
                });
                self.admit(
                    request,
                    setup,
                    Regions::default(),
                    &Admission { setup, shape, plan: attachment.plan }.to_bytes(),
                );
            }
            // A process that was killed while it waited has no files to read, and ran nothing.
            Err(Refusal::Build(why)) => self
                .totals
                .gaps
                .extend(newcomer.proc.join("exe").read_link().map(|_| Gap::RefusedBuild { reason: why })),
            Err(Refusal::Settings(why)) => {
                self.tree.kill();
                self.refused_settings = Some(why);
            }
        }
        Some(())
    }

    /// Gives the sender memory to count in.
    fn admit(&mut self, request: Request, setup: usize, regions: Regions, reply: &[u8]) {
        let (id, Some(setup)) = (request.sender, self.setups.get(setup)) else { return };
        let process = Process::new(id, setup, regions);
        match process.and_then(|process| {
            self.watch(&process.ended, PROCESS | id.as_raw_pid() as u64).map(|()| process)
        }) {
            Ok(process) => {
                // If the reply is lost, the sender has died or will say that it gave up.
                let _ = request.reply(reply, Some(process.memory()));
                self.processes.insert(id.as_raw_pid(), process);
            }
            Err(error) if error.raw_os_error() == Some(libc::ESRCH) => {}
            Err(error) => {
                self.totals.gaps.insert(Gap::NoSharedMemory { cause: error.to_string() });
            }
        }
    }

    /// The id may have passed to a new process since the event.
    fn harvest_if_ended(&mut self, id: i32) -> io::Result<()> {
        if self.processes.get(&id).is_some_and(Process::has_ended) { self.harvest(id) } else { Ok(()) }
    }

    fn harvest(&mut self, id: i32) -> io::Result<()> {
        let Some(process) = self.processes.remove(&id) else { return Ok(()) };
        let reader = process.reader.clone();
        let mut harvest = process.harvest(&self.libraries)?;
        self.totals.gaps.extend(harvest.gaps);
        self.totals.fired.extend(harvest.fired);
        self.totals.cold_start.compiled += harvest.cold_start.compiled;
        self.totals.cold_start.rewritten += harvest.cold_start.rewritten;
        if harvest.recording.op_totals().values().all(|tally| tally[Metric::Count] == 0) {
            self.totals.idle_notes.extend(harvest.recording.notes);
            return Ok(());
        }
        if !self.described.iter().any(|known| Rc::ptr_eq(known, &reader)) {
            harvest.recording.facts.extend(reader.facts());
            self.described.push(reader);
        }
        self.totals
            .profile
            .merge(Profile { runs: Vec::new(), recordings: vec![harvest.recording] })
            .map_err(io::Error::other)
    }

    /// Harvests the processes that are left.
    pub fn finish(mut self) -> io::Result<Totals> {
        if !self.processes.values().all(Process::is_done) {
            self.totals.gaps.insert(Gap::Outlived);
        }
        self.processes.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|id| self.harvest(id))?;
        self.vms.values().for_each(|vm| vm.describe(&mut self.totals.run));
        self.totals.interrupted = self.tree.pass_signals_on();
        Ok(self.totals)
    }
}
