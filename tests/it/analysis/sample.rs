//! Profiles small enough to work out by hand.

use opcost::legacy::*;
use std::collections::BTreeMap;
use std::sync::Arc;

pub const APP: &str = "def f(p):\n    p.x\n    p\n";

pub fn op(name: &str) -> Op {
    Op::new(if name.starts_with('_') { Tier::Uop } else { Tier::Bytecode }, name)
}

pub fn function(file: &str, name: &str, first_line: u32) -> Arc<Function> {
    Arc::new(Function { file: file.into(), name: name.into(), first_line: Some(first_line), package: None })
}

fn time(samples: u64) -> Option<Time> {
    Some(Time { samples, ns: samples * 1000 })
}

/// A successful run of ops, each with its count and size.
pub fn flat(ops: &[(&str, u64, u64)]) -> Profile {
    let runtime = Runtime {
        vm: "CPython".into(),
        version: "3.15.1".into(),
        build: Some("0123456789ab".into()),
        jit: Some(Jit::On),
        ..Runtime::default()
    };
    let mut recording = Recording { runtime, processes: Some(1), ..Recording::default() };
    for &(name, count, size) in ops {
        recording.facts.insert(op(name), OpFacts { size: Some(size), ..OpFacts::default() });
        if count > 0 {
            recording.counts.ops.insert(op(name), Tally { count, ..Tally::default() });
        }
    }
    let run = Run {
        command: vec!["python3".into(), "app.py".into()],
        exit: Some(Exit::Status(0)),
        hash_seed: Some("0".into()),
        cold_start: Some(ColdStart::default()),
        repeats: 1,
        user_ns: Some(2_000_000),
        system_ns: Some(300_000),
        ..Run::default()
    };
    Profile { runs: vec![run], recordings: vec![recording] }
}

/// Counts one more site, in the op totals too.
pub fn add_site(
    profile: &mut Profile,
    function: &Arc<Function>,
    place: (u32, u32),
    name: &str,
    tally: Tally,
) {
    let counts = &mut profile.recordings[0].counts;
    counts.ops.entry(op(name)).or_default().add(&tally).unwrap();
    let sites = counts.detail.get_or_insert_default().functions.entry(function.clone()).or_default();
    sites.insert(Site { line: Some(place.0), offset: place.1, op: op(name) }, tally);
}

pub fn ran(count: u64) -> Tally {
    Tally { count, ..Tally::default() }
}

/// 1,430 executions that cost 20,000, with 1,000 samples of 1 µs.
///
/// | op | size | app.py:2 | app.py:3 | /lib/util.py:11 | cost | samples |
/// |---|---|---|---|---|---|---|
/// | LOAD_FAST | 10 | 600 | 300 | 100 | 10,000 | 250 |
/// | LOAD_ATTR | 100 | 10 | | | 1,000 | |
/// | LOAD_ATTR_SLOT | 40 | 90, 30 missed | | | 3,600 | 5 |
/// | MYSTERY | 5 | | | 80 | 400 | |
/// | _SET_IP | 15 | 100 | | | 1,500 | 645 in the JIT, |
/// | _GUARD_X_r11 | 20 | 100, 50 exits | | | 2,000 | 100 outside |
/// | _GUARD_X_r22 | 30 | | | 50 | 1,500 | |
pub fn full() -> Profile {
    let mut profile = flat(&[
        ("LOAD_FAST", 0, 10),
        ("LOAD_ATTR", 0, 100),
        ("LOAD_ATTR_SLOT", 0, 40),
        ("MYSTERY", 0, 5),
        ("NOP", 0, 1),
        ("_SET_IP", 100, 15),
        ("_GUARD_X_r11", 100, 20),
        ("_GUARD_X_r22", 50, 30),
    ]);
    let (f, g) = (function("app.py", "f", 1), function("/lib/util.py", "g", 10));
    add_site(&mut profile, &f, (2, 0), "LOAD_FAST", ran(600));
    add_site(&mut profile, &f, (2, 2), "LOAD_ATTR", ran(10));
    add_site(&mut profile, &f, (2, 2), "LOAD_ATTR_SLOT", Tally { misses: Some(30), ..ran(90) });
    add_site(&mut profile, &f, (3, 22), "LOAD_FAST", ran(300));
    add_site(&mut profile, &g, (11, 0), "LOAD_FAST", ran(100));
    add_site(&mut profile, &g, (11, 2), "MYSTERY", ran(80));

    let recording = &mut profile.recordings[0];
    for (name, role) in [("LOAD_ATTR", Role::Generic), ("LOAD_ATTR_SLOT", Role::Specialized)] {
        let facts = recording.facts.get_mut(&op(name)).unwrap();
        (facts.family, facts.role) = (Some("LOAD_ATTR".into()), Some(role));
    }
    for (name, data_size) in [("_GUARD_X_r11", 12), ("_GUARD_X_r22", 0)] {
        let facts = recording.facts.get_mut(&op(name)).unwrap();
        (facts.variant_of, facts.data_size) = (Some("_GUARD_X".into()), Some(data_size));
    }
    let steps =
        [("_SET_IP", &f, 2, 100, 0), ("_GUARD_X_r11", &f, 2, 100, 50), ("_GUARD_X_r22", &g, 11, 50, 0)];
    let steps = steps.into_iter().map(|(name, function, line, count, exits)| {
        let place = Some(Place { function: function.clone(), offset: 2, line: Some(line) });
        (Step { op: op(name), place }, StepTally { count, exits, time: None })
    });
    let (steps, tallies) = steps.unzip();
    let counts = &mut recording.counts;
    let detail = counts.detail.as_mut().unwrap();
    detail.traces.insert(Trace { steps }, TraceTally { compiled: 2, steps: tallies });
    detail.sources.insert("app.py".into(), format!("{:016x}", xxhash_rust::xxh3::xxh3_64(APP.as_bytes())));
    let pairs = [
        ("LOAD_FAST", "LOAD_ATTR_SLOT", 90),
        ("LOAD_FAST", "LOAD_FAST", 270),
        ("_SET_IP", "_GUARD_X_r11", 40),
    ];
    counts.pairs = Some(pairs.map(|(a, b, count)| ((op(a), op(b)), count)).into());
    counts.ops.get_mut(&op("LOAD_FAST")).unwrap().time = time(250);
    counts.ops.get_mut(&op("LOAD_ATTR_SLOT")).unwrap().time = time(5);
    (counts.jit_time, counts.outside_time) = (time(645), time(100));
    (counts.traces_compiled, counts.jit_code_bytes) = (Some(2), Some(130));
    let only = |name, count| Counts { ops: BTreeMap::from([(op(name), ran(count))]), ..Counts::default() };
    recording.regions.insert("hot".into(), only("LOAD_FAST", 70));
    recording.compile_time = Some(only("MYSTERY", 9));
    profile
}

/// VOPs, whose sizes differ by site: CALL ran 10 times in `cl-user` and 30 in `other`.
pub fn lisp() -> Profile {
    let mut profile = flat(&[]);
    let recording = &mut profile.recordings[0];
    recording.runtime = Runtime { vm: "SBCL".into(), version: "2.6.5".into(), ..Runtime::default() };
    recording.notes.insert("Precompiled code was not counted.".into());
    recording.counts.gc_ns = Some(700_000);
    for (package, count, bytes) in [("cl-user", 10, 400), ("other", 30, 600)] {
        let tally = Tally {
            bytes: Some(bytes),
            routine_bytes: Some(count * 5),
            own_cost: Some(count * 3),
            ..ran(count)
        };
        let function = Function { package: Some(package.into()), ..(*function("app.lisp", "F", 1)).clone() };
        let site = Site { offset: 0, line: None, op: Op::new(Tier::Vop, "CALL") };
        recording.counts.ops.entry(site.op.clone()).or_default().add(&tally).unwrap();
        recording
            .counts
            .detail
            .get_or_insert_default()
            .functions
            .insert(function.into(), [(site, tally)].into());
    }
    profile
}

/// `profile`, after `change`.
pub fn changed(profile: &Profile, change: impl FnOnce(&mut Run, &mut Recording)) -> Profile {
    let mut profile = profile.clone();
    change(&mut profile.runs[0], &mut profile.recordings[0]);
    profile
}

pub fn merged(mut first: Profile, second: Profile) -> Profile {
    first.merge(second).unwrap();
    first
}
