//! The time and memory that opcost adds to a process and to a thread.

use crate::measure::{command, in_turn, once, stdout};
use crate::options::{Interpreter, Mode, Options};
use crate::support::{Scratch, repository};
use crate::table::{self, fixed};

/// Runs the file that its argument names, and prints its own peak memory in kB.
const PEAK_MEMORY: &str = "
import runpy, sys
runpy.run_path(sys.argv[1])
print(next(line.split()[1] for line in open('/proc/self/status') if line.startswith('VmHWM')))";

/// Prints the resident kB that each of 200 live threads takes, after a first few have run the same code.
const THREAD_MEMORY: &str = "
import threading
done, worked = threading.Event(), threading.Semaphore(0)
def work():
    sum(len(str(i)) for i in range(5000))
    worked.release()
    done.wait()
def resident_after(threads):
    for _ in range(threads): threading.Thread(target=work).start()
    for _ in range(threads): worked.acquire()
    return next(int(line.split()[1]) for line in open('/proc/self/smaps_rollup') if line.startswith('Rss'))
before = resident_after(4)
print((resident_after(200) - before) / 200)
done.set()";

/// `-c pass` is so short that its least time needs more runs than other workloads'.
const RUNS_PER_ROUND: u32 = 4;

pub fn added(options: &Options) {
    let titles = [
        "CPython",
        "Mode",
        "ms, build seen before",
        "ms, new build",
        "MB, no work",
        "MB, varied work",
        "kB a thread",
    ];
    table::start("Added to a process", titles);
    for python in options.interpreters() {
        options.modes.iter().for_each(|&mode| add_row(options, &python, mode));
    }
}

fn add_row(options: &Options, python: &Interpreter, mode: Mode) {
    let scratch = Scratch::new();
    let plain_and_recorded = |arguments: &[&str]| {
        let plain = [&[python.path.as_str()], arguments].concat();
        [&plain, &options.recording(mode.flags(), &plain)].map(|words| command(&scratch, python.jit, words))
    };
    let added_kilobytes = |arguments: &[&str]| {
        let [plain, recorded] = plain_and_recorded(arguments)
            .map(|mut command| stdout(&mut command).trim().parse::<f64>().unwrap());
        recorded - plain
    };

    let mut commands = plain_and_recorded(&["-c", "pass"]);
    let seen = in_turn(RUNS_PER_ROUND * options.rounds, &mut commands);
    let with_empty_cache =
        |round: u32| once(commands[1].env("XDG_CACHE_HOME", scratch.path(&round.to_string())));
    let new =
        (0..options.rounds).map(with_empty_cache).map(|usage| usage.wall_seconds).fold(f64::MAX, f64::min);

    scratch.write("empty.py", "");
    let varied = repository("tests/fixtures/cpython/varied.py");
    let figures = [
        1e3 * (seen[1].wall_seconds - seen[0].wall_seconds),
        1e3 * (new - seen[0].wall_seconds),
        added_kilobytes(&["-c", PEAK_MEMORY, "empty.py"]) / 1024.0,
        added_kilobytes(&["-c", PEAK_MEMORY, varied.to_str().unwrap()]) / 1024.0,
        added_kilobytes(&["-c", THREAD_MEMORY]),
    ];
    table::row(&python.name, [mode.name()].into_iter().chain(figures.map(|figure| fixed(figure, 1))));
}
