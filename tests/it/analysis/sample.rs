//! Profiles small enough to work out by hand.

use opcost::profile::*;

pub const APP: &str = "def f(p):\n    p.x\n    p\n";
pub const ROOT: ContextId = ContextId::ROOT;

pub fn op(name: &str) -> Op {
    Op::new(if name.starts_with('_') { Tier::UOP } else { Tier::BYTECODE }, name)
}

pub fn function(file: &str, name: &str, first_line: u32) -> Function {
    Function { file: file.into(), name: name.into(), first_line: Some(first_line), package: None }
}

pub fn time(samples: u64) -> Tally {
    Tally::default().with(Metric::Samples, samples).with(Metric::Ns, samples * 1000)
}

/// Adds to the total of the op called `name`.
pub fn add(recording: &mut Recording, context: ContextId, name: &str, tally: Tally) {
    let op = recording.ops.intern(op(name));
    recording.add(context, op, &tally);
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
            add(&mut recording, ROOT, name, ran(count));
        }
    }
    let run = Run {
        command: vec!["python3".into(), "app.py".into()],
        exit: Some(Exit::Status(0)),
        seed: Some(Seed::Fixed("0".into())),
        cold_start: Some(ColdStart::default()),
        repeats: 1,
        user_ns: Some(2_000_000),
        system_ns: Some(300_000),
        ..Run::default()
    };
    Profile { runs: vec![run], recordings: vec![recording] }
}

/// Counts one more site, in the op totals too.
pub fn add_site(profile: &mut Profile, function: &Function, place: (u32, u32), name: &str, tally: Tally) {
    let recording = &mut profile.recordings[0];
    let site = site(recording, function, place, name);
    let site = recording.sites.intern(site);
    recording.add_site(ROOT, site, &tally);
}

fn site(recording: &mut Recording, function: &Function, (line, offset): (u32, u32), name: &str) -> Site {
    let place = Place { function: recording.functions.intern(function.clone()), offset, line: Some(line) };
    Site { op: recording.ops.intern(op(name)), place: Some(place) }
}

pub fn ran(count: u64) -> Tally {
    Tally::count(count)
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
    let mut profile = with_untimed_jit();
    let recording = &mut profile.recordings[0];
    let jit_code = recording.phase(ROOT, Phase::JitCode);
    recording.add(jit_code, None, &time(645));
    profile
}

/// [`full`], without the time in the JIT.
pub fn with_untimed_jit() -> Profile {
    let mut profile = flat(&[
        ("LOAD_FAST", 0, 10),
        ("LOAD_ATTR", 0, 100),
        ("LOAD_ATTR_SLOT", 0, 40),
        ("MYSTERY", 0, 5),
        ("NOP", 0, 1),
        ("_SET_IP", 0, 15),
        ("_GUARD_X_r11", 0, 20),
        ("_GUARD_X_r22", 0, 30),
    ]);
    let (f, g) = (function("app.py", "f", 1), function("/lib/util.py", "g", 10));
    add_site(&mut profile, &f, (2, 0), "LOAD_FAST", ran(600));
    add_site(&mut profile, &f, (2, 2), "LOAD_ATTR", ran(10));
    add_site(&mut profile, &f, (2, 2), "LOAD_ATTR_SLOT", ran(90).with(Metric::Misses, 30));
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
    let sites = steps.map(|(name, function, line, ..)| site(recording, function, (line, 2), name));
    let trace = recording.traces.intern(Trace { steps: sites.into() });
    recording.add_compilations(ROOT, trace, 2);
    for (index, (name, .., count, exits)) in (0..).zip(steps) {
        recording.by_step.add(ROOT, Step { trace, index }, &ran(count).with(Metric::Misses, exits));
        add(recording, ROOT, name, ran(count));
    }
    recording.add_source("app.py".into(), format!("{:016x}", xxhash_rust::xxh3::xxh3_64(APP.as_bytes())));
    let pairs = [
        ("LOAD_FAST", "LOAD_ATTR_SLOT", 90),
        ("LOAD_FAST", "LOAD_FAST", 270),
        ("_SET_IP", "_GUARD_X_r11", 40),
    ];
    for (first, second, count) in pairs {
        let [first, second] = [first, second].map(|name| recording.ops.intern(op(name)));
        recording.add_pair(ROOT, first, second, count);
    }
    add(recording, ROOT, "LOAD_FAST", time(250));
    add(recording, ROOT, "LOAD_ATTR_SLOT", time(5));
    recording.add(ROOT, None, &time(100).with(Metric::TracesCompiled, 2).with(Metric::JitCodeBytes, 130));
    let hot =
        recording.contexts.intern(Context { parent: Some(ROOT), kind: ContextKind::Excerpt("hot".into()) });
    add(recording, hot, "LOAD_FAST", ran(70));
    let compile_time = recording.phase(ROOT, Phase::CompileTime);
    add(recording, compile_time, "MYSTERY", ran(9));
    profile
}

/// VOPs, whose sizes differ by site: CALL ran 10 times in `cl-user` and 30 in `other`.
pub fn lisp() -> Profile {
    let mut profile = flat(&[]);
    let recording = &mut profile.recordings[0];
    recording.runtime = Runtime { vm: "SBCL".into(), version: "2.6.5".into(), ..Runtime::default() };
    recording.notes.insert("Precompiled code was not counted.".to_owned().into());
    recording.add(ROOT, None, &Tally::default().with(Metric::GcNs, 700_000));
    let op = recording.ops.intern(Op::new(Tier::VOP, "CALL"));
    for (package, count, bytes) in [("cl-user", 10, 400), ("other", 30, 600)] {
        let tally = ran(count).with(Metric::Bytes, bytes).with(Metric::RoutineBytes, count * 5);
        let function = Function { package: Some(package.into()), ..function("app.lisp", "F", 1) };
        let place = Place { function: recording.functions.intern(function), offset: 0, line: None };
        let site = recording.sites.intern(Site { op, place: Some(place) });
        recording.add_site(ROOT, site, &tally.with(Metric::OwnCost, count * 3));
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

pub fn instructions(own: u64, called: u64) -> Tally {
    Tally::default().with(Metric::OwnInstructions, own).with(Metric::CalledInstructions, called)
}

/// 10,000 instructions, of which 7,500 are in ops. Idle threads spun for 900 more.
///
/// | what | size | place | count | own | called | system calls |
/// |---|---|---|---|---|---|---|
/// | LOAD_FAST | 10 | app.py:2 | 300 | 1,500 | | |
/// | CALL | 100 | app.py:3, in the region `work` | 10 | 1,000 | 5,000 | 4 |
/// | gc | | in the region `work` | | 2,000 | | |
/// | start-exit | | | | 500 | | 6 |
///
/// By C function, `_PyEval` has 2,500, `sort` 5,000, `collect` 2,000 and `main` 500.
pub fn counted() -> Profile {
    let mut profile = flat(&[("LOAD_FAST", 0, 10), ("CALL", 0, 100)]);
    let f = function("app.py", "f", 1);
    add_site(&mut profile, &f, (2, 0), "LOAD_FAST", instructions(1500, 0).with(Metric::Count, 300));
    let recording = &mut profile.recordings[0];
    let (work, call) = (recording.region(ROOT, "work"), site(recording, &f, (3, 2), "CALL"));
    let call = recording.sites.intern(call);
    recording.add_site(
        work,
        call,
        &instructions(1000, 5000).with(Metric::Count, 10).with(Metric::Syscalls, 4),
    );
    for (parent, phase, own, syscalls) in [
        (work, Phase::Gc, 2000, 0),
        (ROOT, Phase::StartExit, 500, 6),
        (ROOT, Phase::Idle, 900, 0),
        (ROOT, Phase::JitCompile, 0, 0),
    ] {
        let context = recording.phase(parent, phase);
        recording.add(context, None, &instructions(own, 0).with(Metric::Syscalls, syscalls));
    }
    for (context, function, library, own) in [
        (ROOT, "_PyEval", "/bin/python", 1500),
        (work, "_PyEval", "/bin/python", 1000),
        (work, "sort", "/lib/libc.so", 5000),
        (work, "collect", "/bin/python", 2000),
        (ROOT, "main", "/bin/python", 500),
    ] {
        let native = recording.natives.intern(Native { function: function.into(), library: library.into() });
        recording.add_native(context, native, &instructions(own, 0));
    }
    profile
}
