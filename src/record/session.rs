//! The host's one loop: it answers agents, samples their threads, and harvests each process as it ends.

use super::launch::has_fixed_addresses;
use super::lifetime::Lifetime;
use super::memory::{MemorySetup, SharedFile};
use super::natives::Catalogue;
use super::process::Process;
use super::procfs::Status;
use super::regions::Regions;
use super::sampler::Schedule;
use super::server::{Connection, Incoming, Server};
use super::shelf::Shelves;
use super::snapshot::SnapshotListener;
use super::totals::{Known, Totals};
use super::tree::ProcessTree;
use super::tree_time::CpuTime;
use super::window::Window;
use super::{Error, Options, escapes, memory, procfs, unix};
use crate::profile::{Exit, Gap, Note};
use crate::runtime::{Newcomer, PrivateFolder, Rejection, Vm};
use crate::shared::messages::{Admission, ApiCall, Forked, Hello, PATIENCE_SECONDS, request};
use crate::shared::wire::Wire;
use rustix::event::{Timespec, epoll};
use rustix::process::Pid;
use std::collections::{BTreeMap, HashMap};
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
/// Rounds of the processes' clocks take at most this fraction of a core.
const CLOCK_DUTY: u32 = 50;

/// What an event is about, in the top half of its number. The rest is a descriptor.
const LISTENER: u64 = 0;
const CONNECTION: u64 = 1 << 32;
const TREE: u64 = 2 << 32;
const WINDOW_ASKED_FOR: u64 = 3 << 32;
const WINDOW_ENDS: u64 = 4 << 32;

pub struct Session<'a> {
    server: Server,
    vms: BTreeMap<u8, Box<dyn Vm>>,
    folder: &'a PrivateFolder,
    tree: ProcessTree,
    events: OwnedFd,
    connections: HashMap<i32, Connection>,
    setups: Vec<MemorySetup>,
    processes: HashMap<i32, Process>,
    /// The regions of children that are being forked, by the number that each will ask with.
    bequests: HashMap<u64, Regions>,
    forks: u64,
    libraries: Catalogue,
    shelves: Shelves,
    /// When the processes' clocks are next read.
    next_round: Instant,
    refused_settings: Option<String>,
    known: Known,
    totals: Totals,
    snapshots: SnapshotListener,
    window: Option<Window>,
}

pub struct Ending {
    pub exit: Exit,
    pub timed_out: bool,
    pub interrupted: Option<u8>,
    pub elapsed: Duration,
    pub cpu_time: CpuTime,
}

impl<'a> Session<'a> {
    pub fn new(
        (server, snapshots): (Server, SnapshotListener),
        vms: BTreeMap<u8, Box<dyn Vm>>,
        folder: &'a PrivateFolder,
        known: Known,
        tree: ProcessTree,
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
            shelves: Shelves::default(),
            next_round: Instant::now(),
            refused_settings: None,
            known,
            totals: Totals::default(),
            snapshots,
            window: None,
        };
        session.watch(&session.server, LISTENER)?;
        session.watch(&session.tree.signals, TREE)?;
        session.watch(&session.snapshots, WINDOW_ASKED_FOR)?;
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
            let has_children = self.tree.reap(|child| {
                self.processes.get_mut(&child.as_raw_pid()).map(Process::read_clock);
            });
            self.harvest_the_reaped()?;
            self.tree.time.look_if_due();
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
                let (cpu_time, elapsed) = (self.tree.time.total(has_children), since - started);
                let ending = Ending { exit, timed_out, interrupted, elapsed, cpu_time };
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
                    WINDOW_ASKED_FOR => self.open_window()?,
                    WINDOW_ENDS => {
                        let cpu_time = self.tree.time.total(true);
                        self.close_window(cpu_time)?;
                    }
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

    fn serve(&mut self, request: Incoming) -> io::Result<()> {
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
                    address.and_then(|address| self.libraries.look_up(&procfs::folder_of(sender), address));
                library.map(|library| request.reply(&library.to_bytes(), None));
            }
            request::CALL => {
                let id = sender.as_raw_pid();
                let Some((process, call)) =
                    self.processes.get_mut(&id).zip(ApiCall::from_bytes(&request.body))
                else {
                    return Ok(());
                };
                let before: Vec<_> = process.open_names().cloned().collect();
                let answer = process.answer(&call);
                if process.open_names().ne(&before) {
                    self.tell_descendants(id);
                }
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
                    escapes::runtime_started_by(body, &procfs::folder_of(sender).join("cwd"), is_runtime)?;
                Some(Gap::Escaped { program })
            }
            request::NESTED => Some(Gap::Nested),
            _ => Some(Gap::GaveUp { seconds: PATIENCE_SECONDS }),
        }
    }

    fn greet(&mut self, hello: &Hello, request: Incoming) -> Option<()> {
        let is_command = request.sender == self.tree.command;
        let newcomer = Newcomer { proc: procfs::folder_of(request.sender), folder: self.folder, is_command };
        match self.vms.get_mut(&hello.vm)?.plan(&hello.greeting, &newcomer) {
            Ok(attachment) => {
                self.totals.gaps.extend(attachment.gaps);
                if attachment.reader.is_sampled() {
                    unix::take_short_turns(true);
                }
                *self.totals.fixed_addresses.get_or_insert(true) &= has_fixed_addresses(&newcomer.proc);
                let shape = memory::shape(attachment.fixed_end, attachment.room);
                let known = self
                    .setups
                    .iter()
                    .position(|setup| Rc::ptr_eq(&setup.reader, &attachment.reader) && setup.shape == shape);
                let setup = known.unwrap_or_else(|| {
                    self.setups.push(MemorySetup {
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
            Err(Rejection::Build(why)) => self
                .totals
                .gaps
                .extend(newcomer.proc.join("exe").read_link().map(|_| Gap::RefusedBuild { reason: why })),
            Err(Rejection::Settings(why)) => {
                self.tree.kill();
                self.refused_settings = Some(why);
            }
        }
        Some(())
    }

    /// Gives the sender memory to count in.
    fn admit(&mut self, request: Incoming, setup: usize, regions: Regions, reply: &[u8]) -> Option<()> {
        let (id, setup) = (request.sender, self.setups.get(setup)?);
        let status = Status::read(&procfs::folder_of(id))?;
        let lifetime = Lifetime::new(id, &status)?;
        let (memory, file) = SharedFile::create(setup, &mut self.shelves)
            .map_err(|error| self.totals.gaps.insert(Gap::NoSharedMemory { cause: error.to_string() }))
            .ok()?;
        let mut process =
            Process::new(lifetime, status.folder.clone(), setup.reader.clone(), memory, regions);
        process.ancestors = self.ancestors(status);
        process.stand_beside(self.names_open_in(&process.ancestors));
        // If the reply is lost, the sender has died or will say that it gave up.
        let _ = request.reply(reply, Some(file.as_fd()));
        self.processes.insert(id.as_raw_pid(), process);
        Some(())
    }

    /// The counted ones, from the eldest.
    fn ancestors(&self, child: Status) -> Vec<i32> {
        let parent = |child: &Status| {
            Status::read(&child.parent).filter(|parent| parent.folder != procfs::own_folder())
        };
        let line = std::iter::successors(parent(&child).filter(|_| !self.processes.is_empty()), parent);
        let mut ids = line.filter_map(|status| procfs::id_of(&status.folder)).map(Pid::as_raw_pid);
        ids.find_map(|id| Some([&self.processes.get(&id)?.ancestors[..], &[id]].concat())).unwrap_or_default()
    }

    fn names_open_in(&self, processes: &[i32]) -> Vec<Rc<str>> {
        processes
            .iter()
            .filter_map(|id| self.processes.get(id))
            .flat_map(Process::open_names)
            .cloned()
            .collect()
    }

    /// Says that the regions that are open in a process have changed.
    fn tell_descendants(&mut self, ancestor: i32) {
        let descendants = self.processes.iter().filter(|(_, process)| process.ancestors.contains(&ancestor));
        let news: Vec<_> =
            descendants.map(|(&id, process)| (id, self.names_open_in(&process.ancestors))).collect();
        for (id, names) in news {
            self.processes.entry(id).and_modify(|process| process.stand_beside(names));
        }
    }

    /// Now and then reads every process's clock, which also tells which are gone.
    fn harvest_the_reaped(&mut self) -> io::Result<()> {
        let now = Instant::now();
        if now < self.next_round {
            return Ok(());
        }
        self.processes.values_mut().for_each(Process::read_clock);
        self.next_round = now + IDLE_WAIT.max(now.elapsed() * CLOCK_DUTY);
        let reaped = self.processes.iter().filter(|(_, process)| process.lifetime.is_reaped());
        reaped.map(|(&id, _)| id).collect::<Vec<_>>().into_iter().try_for_each(|id| self.harvest(id))
    }

    fn harvest(&mut self, id: i32) -> io::Result<()> {
        let Some(mut process) = self.processes.remove(&id) else { return Ok(()) };
        if process.open_names().next().is_some() {
            self.tell_descendants(id);
        }
        let moment = process.last_moment()?;
        self.window
            .iter_mut()
            .try_for_each(|window| window.add(id, &process, moment.clone(), &self.libraries))?;
        let cpu_time = moment.cpu_time;
        self.totals.add(process.harvest(moment, &self.libraries), process.reader, cpu_time)
    }

    fn open_window(&mut self) -> io::Result<()> {
        match self.snapshots.accept() {
            Some(asker) if self.window.is_some() => asker.say_whether_opened(false),
            Some(asker) => {
                self.watch(&asker, WINDOW_ENDS)?;
                self.window = Some(Window::open(asker, &mut self.processes, self.tree.time.total(true))?);
            }
            None => {}
        }
        Ok(())
    }

    /// `cpu_time` is the tree's so far.
    fn close_window(&mut self, cpu_time: CpuTime) -> io::Result<()> {
        let Some(mut window) = self.window.take() else { return Ok(()) };
        let note = Note::Snapshot { milliseconds: window.opened.elapsed().as_millis() as u64 };
        // Harvests take time, so all are read first.
        let moments: Vec<_> =
            self.processes.iter_mut().map(|(&id, process)| (id, process.moment())).collect();
        for (id, moment) in moments {
            window.add(id, &self.processes[&id], moment?, &self.libraries)?;
        }
        // A process that went uncounted earlier may be running still.
        window.totals.gaps.extend(self.totals.gaps.iter().cloned());
        window.totals.fixed_addresses = self.totals.fixed_addresses;
        let mut profile = window.totals.take_profile(&self.known, None, cpu_time.since(window.cpu_time));
        profile.recordings.iter_mut().for_each(|recording| _ = recording.notes.insert(note.clone()));
        window.asker.send(&profile);
        Ok(())
    }

    /// Harvests the processes that are left. `cpu_time` is the tree's.
    pub fn finish(mut self, cpu_time: CpuTime) -> io::Result<(Totals, Known)> {
        self.close_window(cpu_time)?;
        if !self.processes.values().all(Process::is_done) {
            self.totals.gaps.insert(Gap::Outlived);
        }
        self.processes.keys().copied().collect::<Vec<_>>().into_iter().try_for_each(|id| self.harvest(id))?;
        self.totals.interrupted = self.tree.pass_signals_on();
        Ok((self.totals, self.known))
    }
}
