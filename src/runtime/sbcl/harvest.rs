//! Turns a process's log and counters into facts by VOP, function and line.

use super::flow::{self, StopCount};
use super::forms::LispSource;
use super::logged::{Armed, Counted, Logged};
use super::record::{COUNTER_BYTES, Unit};
use crate::profile::{
    ContextId, Function, Gap, Metric, Note, Op, Phase, Place, Recording, Runtime, Site, SiteId, Tally, Tier,
};
use crate::runtime::{Described, Harvest, Index, Reading, Time};
use crate::shared::layout::block;
use crate::shared::sbcl::TWIN;
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::os::unix::fs::MetadataExt;

/// Lisp's universal time at the Unix epoch.
const UNIX_EPOCH: i64 = 2_208_988_800;
const NO_FILE: &str = "<eval>";
const METRICS: [Metric; 5] =
    [Metric::Count, Metric::Bytes, Metric::OwnCost, Metric::RoutineBytes, Metric::GcNs];

pub struct ProcessIndex {
    /// All but its version, which only Lisp knows.
    pub runtime: Runtime,
    /// Whether sites are kept apart by form, and have their sampled time.
    pub detail: bool,
    pub logged: Logged,
}

impl Index for ProcessIndex {
    fn note(&mut self, kind: u32, bytes: &[u8]) {
        self.logged.note(kind, bytes);
    }

    fn harvest(&self, mut recording: Recording, parts: &[(ContextId, &Reading)]) -> Harvest {
        let vm = || self.runtime.vm.clone();
        recording.runtime = Runtime { version: self.logged.version.clone(), ..self.runtime.clone() };
        recording.metrics |= METRICS.into_iter().collect();
        recording.breakdowns.sites = true;
        recording.phase(ContextId::ROOT, Phase::CompileTime);
        let none = Tally::default().with(Metric::GcNs, 0);
        recording.add(ContextId::ROOT, None, &if self.detail { Time::default().onto(none) } else { none });
        recording.notes.insert(Note::PrecompiledRuntime { vm: vm() });
        let mut tallier = Tallier { index: self, recording, units: HashMap::new(), sources: HashMap::new() };
        let mut is_damaged = self.logged.damaged;
        for &(context, reading) in parts {
            is_damaged |= !tallier.add(context, reading);
        }
        let mut gaps = BTreeSet::from_iter(is_damaged.then(|| Gap::DamagedDescription { vm: vm() }));
        if let [first, others @ ..] = &self.logged.precompiled[..] {
            let files =
                if others.is_empty() { first.clone() } else { format!("{first} and {} more", others.len()) };
            gaps.insert(Gap::PrecompiledFiles { files });
        }
        Harvest { recording: tallier.recording, gaps, ..Harvest::default() }
    }
}

/// A unit that has run.
struct Decoded<'a> {
    unit: Unit<'a>,
    /// The line of each form.
    lines: Vec<Option<u32>>,
    /// The id of each of its sites that has been needed.
    sites: Vec<Option<SiteId>>,
}

/// A counter of stops.
struct StopCounter {
    counter: u32,
    pc: u32,
}

/// The counters of one unit in one reading: those of the program, with a `shift` of 0, or their twins.
struct Counters<'a> {
    reading: &'a Reading,
    base: u32,
    shift: u32,
    stops: &'a [StopCounter],
}

struct Tallier<'a> {
    index: &'a ProcessIndex,
    recording: Recording,
    /// By their first counters.
    units: HashMap<u32, Decoded<'a>>,
    /// By name and date. A file that has changed or gone since it was compiled has no source, and so no lines.
    sources: HashMap<(&'a str, u64), Option<LispSource>>,
}

impl<'a> Tallier<'a> {
    /// Adds what one context counted. Says whether every description was sound.
    fn add(&mut self, context: ContextId, reading: &Reading) -> bool {
        let counted = &self.index.logged.counted;
        let mut units: BTreeMap<u32, Vec<StopCounter>> = BTreeMap::new();
        for (meaning, gains) in counted.moved(reading.gains()) {
            let counter = meaning.counters.start;
            match meaning.of {
                Counted::Unit(_) => _ = units.entry(counter).or_default(),
                Counted::Stop { base, pc } => {
                    units.entry(base).or_default().push(StopCounter { counter, pc })
                }
                // User time includes the compiler's, so GC time does too.
                Counted::GcTime => {
                    let ns = gains.of(counter) + gains.of(counter + TWIN);
                    self.recording.add(context, None, &Tally::default().with(Metric::GcNs, ns));
                }
            }
        }
        self.recording.add(context, None, &reading.timed(block::OUTSIDE, Tally::default()));
        let mut is_sound = true;
        for (&base, stops) in &units {
            if let Some(Described { of: Counted::Unit(armed), .. }) = counted.find(base) {
                for shift in [0, TWIN] {
                    is_sound &=
                        self.add_unit(context, armed, &Counters { reading, base, shift, stops }).is_some();
                }
            }
        }
        is_sound
    }

    fn add_unit(&mut self, context: ContextId, armed: &'a Armed, counters: &Counters<'_>) -> Option<()> {
        let Counters { reading, base, shift, stops } = *counters;
        let (gains, counter) = (reading.gains(), |index: u32| base + index * COUNTER_BYTES + shift);
        let probes: Vec<u64> = (0..armed.probes).map(|index| gains.of(counter(index))).collect();
        let stop = |stop: &StopCounter| StopCount {
            pc: stop.pc,
            count: gains.of(stop.counter + shift).cast_signed(),
        };
        let stops: Vec<StopCount> = stops.iter().map(stop).collect();
        let has_time = shift == 0 && reading.has_time();
        if !has_time && probes.iter().all(|&count| count == 0) && stops.iter().all(|stop| stop.count == 0) {
            return Some(());
        }
        if !self.units.contains_key(&base) {
            let decoded = self.decode(armed)?;
            self.units.insert(base, decoded);
        }
        let decoded = self.units.get_mut(&base)?;
        let context = if shift == 0 { context } else { self.recording.phase(context, Phase::CompileTime) };
        for (index, count) in (0..).zip(flow::site_counts(&decoded.unit, &probes, &stops)?) {
            let site = &decoded.unit.sites[index as usize];
            let mut tally = Tally::count(count)
                .with(Metric::Bytes, count.checked_mul(site.bytes)?)
                .with(Metric::OwnCost, count.checked_mul(decoded.unit.vops.get(site.vop)?.template_cost)?)
                .with(Metric::RoutineBytes, count.checked_mul(site.routine_bytes)?);
            if has_time && index < armed.marks {
                tally = reading.timed(counter(armed.probes + index), tally);
            }
            if count > 0 || tally[Metric::Samples] > 0 {
                let site = decoded.site(index as usize, self.index.detail, &mut self.recording)?;
                self.recording.add_site(context, site, &tally);
            }
        }
        Some(())
    }

    fn decode(&mut self, armed: &'a Armed) -> Option<Decoded<'a>> {
        let unit: Unit<'a> = postcard::from_bytes(&armed.unit).ok()?;
        let source = self.sources.entry((unit.file, unit.written)).or_insert_with(|| {
            let found = std::fs::metadata(unit.file).ok()?;
            let is_unchanged = found.is_file() && found.mtime() + UNIX_EPOCH == unit.written as i64;
            is_unchanged.then(|| std::fs::read(unit.file).ok().map(LispSource::new))?
        });
        let features = self.index.logged.features_of(armed);
        let lines = unit.forms.iter().map(|form| source.as_mut()?.line(form, features)).collect();
        Some(Decoded { lines, sites: vec![None; unit.sites.len()], unit })
    }
}

impl Decoded<'_> {
    fn site(&mut self, index: usize, detail: bool, recording: &mut Recording) -> Option<SiteId> {
        let Self { unit, lines, sites } = self;
        if sites[index].is_none() {
            let site = &unit.sites[index];
            let function = unit.functions.get(site.function)?;
            let function = recording.functions.intern(Function {
                file: if unit.file.is_empty() { NO_FILE } else { unit.file }.into(),
                name: function.name.into(),
                first_line: *lines.get(function.form)?,
                package: Some(function.package.into()),
            });
            let place = Place {
                function,
                offset: if detail { site.form as u32 } else { 0 },
                line: *lines.get(site.form)?,
            };
            let op = recording.ops.intern(Op::new(Tier::VOP, unit.vops.get(site.vop)?.name));
            sites[index] = Some(recording.sites.intern(Site { op, place: Some(place) }));
        }
        sites[index]
    }
}
