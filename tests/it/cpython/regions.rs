//! Regions that nest, cross threads, die and fork. `mark(n)` takes a power of ten at each step, so each digit of a
//! count says whether that step was counted.

use super::{MARK, configurations, count, executions, gate, marks, record, record_next};
use crate::support::{Counts, JIT_PYTHONS, Scratch, Sums, python, text};
use opcost::profile::{Metric, Profile, Recording};

const PRELUDE: &str = "
import opcost, os, sys, threading
def marks(region): return sum(region.counts.get(name, 0) for name in ('MATCH_MAPPING', '_MATCH_MAPPING'))
def in_thread(work):
    thread = threading.Thread(target=work)
    thread.start()
    thread.join()
";

/// Runs `source` by op and by site, with and without the GIL and the JIT.
fn each_way(source: &str, check: impl Fn(&str, &Profile)) {
    let ways: [(&str, &[&str]); 5] = [
        ("3.11", &["--detail"]),
        ("3.13", &["--jit"]),
        ("3.14t", &[]),
        ("3.14t", &["--detail"]),
        ("3.15", &["--aggressive", "--detail"]),
    ];
    for (version, flags) in ways {
        println!("{version} {flags:?}");
        let (stdout, profile) = record(version, flags, &format!("{MARK}{PRELUDE}{source}"));
        check(stdout.trim_end(), &profile);
    }
}

fn marked(counts: &Counts) -> u64 {
    executions(counts, "MATCH_MAPPING")
}

fn marks_in(profile: &Profile, path: &[&str]) -> u64 {
    marked(&profile.recordings[0].in_path(path))
}

#[test]
fn one_object_entered_twice_holds_each_op_once() {
    let source = "
mark(1)
region = opcost.region('r')
with region:
    mark(10)
    with region:
        print(marks(region), end=' ')
        mark(100)
    print(marks(region), end=' ')
    mark(1000)
mark(10_000)
print(marks(region))
region.__exit__(None, None, None)";
    each_way(source, |stdout, profile| {
        assert_eq!(stdout, "0 100 1110");
        assert_eq!(
            [marks_in(profile, &[]), marks_in(profile, &["r"]), marks(profile)],
            [10_001, 1110, 11_111]
        );
    });
}

#[test]
fn regions_that_overlap_are_a_path_in_the_order_entered() {
    let source = "
a, b = opcost.region('a'), opcost.region('b')
a.__enter__(); mark(1)
b.__enter__(); mark(10)
a.__exit__(None, None, None); mark(100)
a.__enter__(); mark(1000)
b.__exit__(None, None, None); a.__exit__(None, None, None)
print(marks(a), marks(b))";
    each_way(source, |stdout, profile| {
        assert_eq!(stdout, "1000 1110");
        let paths: [&[&str]; 5] = [&[], &["a"], &["a", "b"], &["b"], &["b", "a"]];
        assert_eq!(paths.map(|path| marks_in(profile, path)), [0, 1, 10, 100, 1000]);
    });
}

#[test]
fn a_region_left_from_another_thread_holds_the_one_that_entered_it() {
    let source = "
region, go = opcost.region('r'), threading.Event()
def stranger():
    go.wait()
    mark(1)
    region.__exit__(None, None, None)
thread = threading.Thread(target=stranger)
thread.start()
region.__enter__()
mark(10)
go.set()
thread.join()
mark(100)
other = opcost.region('other')
in_thread(lambda: (mark(1000), other.__enter__(), mark(10_000)))
mark(100_000)
other.__exit__(None, None, None)
print(marks(region), marks(other))";
    each_way(source, |stdout, profile| {
        assert_eq!(stdout, "10 10000");
        assert_eq!([&[][..], &["r"], &["other"]].map(|path| marks_in(profile, path)), [101_101, 10, 10_000]);
    });
}

#[test]
fn a_thread_that_takes_over_an_ended_ones_counters_starts_afresh() {
    let source = "
def alone(times):
    thread = threading.Thread(target=mark, args=(times,))
    thread.start()
    while os.path.exists(f'/proc/self/task/{thread.native_id}'): os.sched_yield()
alone(1)
with opcost.region('r'): alone(10)
alone(100)";
    each_way(source, |_, profile| assert_eq!([marks_in(profile, &[]), marks_in(profile, &["r"])], [101, 10]));
}

#[test]
fn a_region_that_is_open_at_death_keeps_its_counts() {
    for death in ["os.kill(os.getpid(), 9)", "os._exit(0)", "os.execv('/bin/sh', ['sh', '-c', ':'])"] {
        let source = format!(
            "
mark(1)
with opcost.region('outer'):
    mark(10)
    with opcost.region('inner'):
        in_thread(lambda: mark(100))
        mark(10_000)
        {death}"
        );
        each_way(&source, |_, profile| {
            let paths = [&[][..], &["outer"], &["outer", "inner"]];
            assert_eq!(paths.map(|path| marks_in(profile, path)), [1, 10, 10_100], "{death}");
        });
    }
}

#[test]
fn a_forked_child_adds_to_the_regions_that_it_leaves_and_to_no_others() {
    let source = "
with opcost.region() as earlier: mark(1)
with opcost.region('outer') as outer:
    with opcost.region('inner') as inner:
        mark(10)
        if os.fork() == 0:
            mark(100)
            os._exit(0)
        os.wait()
        child = os.fork()
        mark(10_000 if child else 1000)
    if not child:
        mark(100_000)
        print(marks(earlier), marks(inner), end=' ', flush=True)
        os._exit(0)
    os.wait()
print(marks(inner), marks(outer))";
    each_way(source, |stdout, profile| {
        assert_eq!(stdout, "1 1000 10010 10010");
        let paths = [&[][..], &["inner"], &["outer"], &["outer", "inner"]];
        assert_eq!(paths.map(|path| marks_in(profile, path)), [100_101, 1000, 0, 10_010]);
    });
}

/// The thread takes two marked ops in turn, in so much code that its sites push each other out of the cache.
#[test]
fn a_thread_that_is_still_running_is_read_at_one_moment() {
    let source = "
import opcost, threading, time
names, turn = {}, ' match x:\\n  case {}: pass\\n match x:\\n  case []: pass\\n'
exec(''.join(f'def f{i}(x):\\n' + turn * 20 for i in range(400)), names)
functions = [names[f'f{i}'] for i in range(400)]
def spin(started, stop):
    while not stop:
        for function in functions: function(1)
        started.set()
for index in range(10):
    started, stop = threading.Event(), []
    with opcost.region(str(index)) as region:
        thread = threading.Thread(target=spin, args=(started, stop))
        thread.start()
        started.wait()
    stop.append(True)
    thread.join()
    print(region.counts['MATCH_MAPPING'], region.counts['MATCH_SEQUENCE'])";
    for flags in [&[][..], &["--detail"]] {
        let (stdout, profile) = record("3.14t", flags, source);
        let turns = |counts: Counts| ["MATCH_MAPPING", "MATCH_SEQUENCE"].map(|name| count(&counts, name));
        assert_eq!(stdout.lines().count(), 10);
        for (index, line) in stdout.lines().enumerate() {
            let [first, second] = turns(profile.recordings[0].in_region(&index.to_string()));
            assert!(
                second >= 8000 && (first == second || first == second + 1),
                "{flags:?}: {first} and {second}"
            );
            assert_eq!(line, format!("{first} {second}"));
        }
        let [first, second] = turns(profile.recordings[0].counts());
        assert!(first == second && first % 8000 == 0, "{flags:?}: {first} and {second} in all");
    }
}

/// A `with` statement would end the trace, so this makes the two requests itself.
#[test]
fn regions_inside_a_trace_take_nothing_from_its_counts() {
    let source = "
from opcost._host import sender
def main(enter, leave):
    for i in range(300):
        match i:
            case {}: pass
        enter()
        match i:
            case []: pass
        leave()
main(sender('enter 1 r'), sender('leave 1'))";
    for version in JIT_PYTHONS {
        for flags in [&["--aggressive"][..], &["--aggressive", "--detail"]] {
            let (_, profile) = record(version, flags, source);
            let found = |path| {
                let counts = profile.recordings[0].in_path(path);
                ["MATCH_MAPPING", "MATCH_SEQUENCE"].map(|name| executions(&counts, name))
            };
            assert_eq!([found(&[]), found(&["r"])], [[300, 0], [0, 300]], "{version} {flags:?}");
            assert!(
                count(&profile.recordings[0].in_region("r"), "_MATCH_SEQUENCE") > 200,
                "{version} {flags:?}"
            );
        }
    }
}

/// Each region has new code, and shares a hot function with the others. Some of the code is freed. The process
/// prints how much memory its counters take after 100 regions, and the least that they take later on.
const MANY: &str = "
def counters():
    with open('/proc/self/status') as status:
        return next(int(line.split()[1]) for line in status if line.startswith('RssShmem'))
def add(x): return x + x
for _ in range(100): add(1)
kept, sizes = [], []
for i in range(600):
    names = {'mark': mark}
    exec(compile('def test(a):\\n' + ' a = ~a\\n' * 100 + ' mark(a)', f'<{i}>', 'exec'), names)
    with opcost.region(str(i)):
        names['test'](i)
    if i % 20 == 0: add(1.0)
    if i % 2: kept.append(names['test'])
    del names['test']
    sizes.append(counters())
for test in kept: test(1)
print(min(sizes[500:]))";

#[test]
fn counts_stay_exact_while_idle_counters_are_cleared_away() {
    let check = |recording: &Recording| {
        for index in [0, 1, 299, 598, 599] {
            let counts = recording.in_region(&index.to_string());
            assert_eq!([marked(&counts), executions(&counts, "UNARY_INVERT")], [index, 100]);
        }
        let all = recording.counts();
        assert_eq!(marked(&all), 599 * 600 / 2 + 300);
        let sites = || all.sites.iter().chain(&all.steps);
        let inverts = sites().filter(|(spot, _)| spot.op.name.contains("UNARY_INVERT"));
        let of_file = |file| {
            inverts
                .clone()
                .filter(|(spot, _)| spot.function.file == file)
                .map(|(_, tally)| tally[Metric::Count])
                .sum::<u64>()
        };
        assert_eq!(["<0>", "<1>", "<598>", "<599>"].map(of_file), [100, 200, 100, 200]);
    };
    for (version, flags) in
        configurations().filter(|(version, _)| ["3.11", "3.14t", "3.15"].contains(version))
    {
        let (stdout, profile) =
            record(version, &[flags, &["--detail"]].concat(), &format!("{MARK}{PRELUDE}{MANY}"));
        check(&profile.recordings[0]);
        // The records of 500 regions' 300 sites alone would take 9,600 kB.
        assert!(stdout.trim().parse::<u64>().unwrap() < 4800, "{version} {flags:?}: {stdout} kB");
        if flags != ["--jit"] {
            let sites = profile.recordings[0].counts().sites;
            let mut adds = sites
                .iter()
                .filter(|(spot, _)| spot.function.name == "add" && spot.function.file == "app.py");
            let (_, tally) = adds.find(|(spot, _)| &*spot.op.name == "BINARY_OP_ADD_INT").unwrap();
            assert_eq!(tally[Metric::Misses], 30, "{version}");
        }
    }
}

/// Its parent stands in for a debugger, which keeps any other tracer off.
#[test]
fn a_region_whose_thread_cannot_be_paused_is_right_or_marks_the_profile() {
    let source = "
import ctypes, opcost, os, threading
child = os.fork()
if child:
    while os.wait()[0] != child: pass
    os._exit(0)
started, stop = threading.Event(), []
def spin():
    TRACE_ME = 0
    ctypes.CDLL(None).ptrace(TRACE_ME, 0, 0, 0)
    started.set()
    while not stop:
        match 1:
            case {}: pass
        match 1:
            case []: pass
with opcost.region('r'):
    threading.Thread(target=spin).start()
    started.wait()
stop.append(True)";
    let scratch = Scratch::new();
    let (output, profile) =
        scratch.write("app.py", source).record(&["--detail"], &[&python("3.14t"), "app.py"]);
    let counts = profile.recordings[0].in_region("r");
    let [first, second] = ["MATCH_MAPPING", "MATCH_SEQUENCE"].map(|name| count(&counts, name));
    let is_marked = text(&output.stderr).contains("could not be paused");
    assert_eq!(is_marked, !profile.runs[0].gaps.is_empty());
    assert!(is_marked || first == second || first == second + 1, "{first} and {second}");
    assert!(counts.total(Metric::Count) < 1 << 40);
}

/// `app.py HOW N`: a region hands N marks to a worker, which makes 1,000,000 before it and as many after.
const HANDING: &str = "
import concurrent.futures, multiprocessing, subprocess
how, rounds = sys.argv[1], int(sys.argv[2])
def in_own_region(rounds):
    with opcost.region('r'): mark(rounds)
if how == 'child':
    mark(rounds)
elif how == 'subprocess':
    with opcost.region('r'): subprocess.run([sys.executable, __file__, 'child', str(rounds)])
elif how == 'fork':
    with opcost.region('r'):
        if os.fork() == 0: os._exit(mark(rounds) or 0)
        os.wait()
else:
    processes = lambda: concurrent.futures.ProcessPoolExecutor(1, multiprocessing.get_context('fork'))
    with processes() if how == 'processes' else concurrent.futures.ThreadPoolExecutor(1) as pool:
        pool.submit(mark, 1_000_000).result()
        with opcost.region('r'): pool.submit(in_own_region if how == 'remedy' else mark, rounds).result()
        pool.submit(mark, 1_000_000).result()";

#[test]
fn work_that_a_region_hands_to_another_thread_or_process_is_noted_beside_it() {
    for (version, flags) in [("3.14", &[][..]), ("3.14t", &["--light", "--detail"])] {
        for how in ["threads", "processes", "subprocess", "fork", "remedy"] {
            let scratch = Scratch::new();
            scratch.write("app.py", &format!("{MARK}{PRELUDE}{HANDING}"));
            let (_, profile) = scratch.record(flags, &[&python(version), "app.py", how, "70"]);
            let (recording, all) =
                (&profile.recordings[0], if ["subprocess", "fork"].contains(&how) { 70 } else { 2_000_070 });
            let found = [recording.in_region("r"), recording.beside_region("r"), recording.counts()]
                .map(|counts| marked(&counts));
            assert_eq!(found, if how == "remedy" { [70, 0, all] } else { [0, 70, all] }, "{how} {flags:?}");
            assert_eq!(profile.runs[0].gaps, [].into());
        }
    }
}

#[test]
fn a_region_does_not_pass_the_gate_when_the_work_that_it_hands_on_grows() {
    let scratch = Scratch::new();
    scratch.write("app.py", &format!("{MARK}{PRELUDE}{HANDING}"));
    for rounds in ["1000", "1000", "100000"] {
        record_next(&scratch, &[], &[&python("3.14"), "app.py", "threads", rounds]);
    }
    let (status, said) = gate(&scratch, &["--region", "r"]);
    assert!(status == Some(2) && said.contains("thread"), "{said}");
}
