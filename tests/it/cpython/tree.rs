//! Every op of the whole process tree is counted once.

use super::{MARK, configurations, marks, record};
use crate::support::{Scratch, Sums, python, text};
use std::os::unix::fs::PermissionsExt;

#[test]
fn children_started_in_every_way_are_counted() {
    let source = format!(
        "{MARK}
import multiprocessing, os, subprocess, sys
if __name__ == '__main__':
    if len(sys.argv) > 1:
        sys.exit(mark(int(sys.argv[1])))
    for method, n in ('fork', 1), ('spawn', 20), ('forkserver', 300):
        child = multiprocessing.get_context(method).Process(target=mark, args=(n,))
        child.start()
        child.join()
    subprocess.run([sys.executable, __file__, '4000'])
    os.system(f'{{sys.executable}} {{__file__}} 50000')
    os.waitpid(os.posix_spawn(sys.executable, [sys.executable, __file__, '600000'], os.environ), 0)
    # These helpers would outlive the command, and opcost waits for such a process only so long.
    multiprocessing.forkserver._forkserver._stop()
    multiprocessing.resource_tracker._resource_tracker._stop()
    mark(7)
    os.execv(sys.executable, [sys.executable, __file__, '2'])"
    );
    for (version, flags) in
        configurations().filter(|(version, flags)| *version == "3.11" || *flags == ["--jit"])
    {
        let scratch = Scratch::new();
        let (_, profile) = scratch.write("app.py", &source).record(flags, &[&python(version), "app.py"]);
        assert_eq!(marks(&profile), 654_330, "{version}");
        assert_eq!(profile.runs[0].gaps, [].into(), "{version}");
    }
}

#[test]
fn subinterpreters_that_run_at_once_are_counted() {
    let source = format!(
        "
import threading
from concurrent import interpreters
def work():
    interpreter = interpreters.create()
    interpreter.exec('''{MARK}mark(400_000)''')
    interpreter.close()
threads = [threading.Thread(target=work) for _ in range(3)]
for thread in threads: thread.start()
for thread in threads: thread.join()"
    );
    for version in ["3.14", "3.14t", "3.15"] {
        for flags in [&["--jit"][..], &["--jit", "--detail"]] {
            assert_eq!(marks(&record(version, flags, &source).1), 1_200_000, "{version} {flags:?}");
        }
    }
}

#[test]
fn builds_behind_a_script_and_a_virtual_environment_stay_apart() {
    let scratch = Scratch::new();
    assert!(
        scratch
            .command(python("3.13"))
            .args(["-m", "venv", "--without-pip", "env"])
            .status()
            .unwrap()
            .success()
    );
    scratch.write("app.py", &format!("{MARK}import sys; mark(int(sys.argv[1]))"));
    scratch.write("shim", &format!("#!/bin/bash\nenv/bin/python app.py 5\nexec {} \"$@\"\n", python("3.11")));
    std::fs::set_permissions(scratch.path("shim"), PermissionsExt::from_mode(0o755)).unwrap();
    let (_, profile) = scratch.record(&[], &["./shim", "app.py", "70"]);
    let found = profile
        .recordings
        .iter()
        .map(|each| (each.runtime.to_string(), super::count(&each.counts(), "MATCH_MAPPING")));
    let version = text(&scratch.command(python("3.11")).arg("-V").output().unwrap().stdout);
    assert_eq!(
        found.collect::<Vec<_>>(),
        [(format!("C{}", version.trim()), 70), ("CPython 3.13.16".into(), 5)]
    );
}

#[test]
fn a_shared_libpython_is_counted_in_a_launcher_and_in_a_program_that_embeds_it() {
    let scratch = Scratch::new();
    scratch.write(
        "main.c",
        "int Py_BytesMain(int, char **);\nint main(int n, char **words) { return Py_BytesMain(n, words); }",
    );
    scratch.write("app.py", &format!("{MARK}mark(10_000)"));
    for (name, version) in [("python3", "3.11"), ("server", "3.14")] {
        let folder = python(version).replace("bin/python3", "lib");
        let library = format!("-l:libpython{version}.so.1.0");
        let mut compile = scratch.command("cc");
        compile.args(["main.c", "-o", name, &library, "-L", &folder, &format!("-Wl,-rpath,{folder}")]);
        assert!(compile.status().unwrap().success());
        let (output, profile) = scratch.record(&["--jit", "--detail"], &[&format!("./{name}"), "app.py"]);
        assert_eq!((marks(&profile), text(&output.stderr)), (10_000, String::new()));
        assert!(profile.recordings[0].runtime.path.as_ref().unwrap().contains("libpython"));
    }
}

#[test]
fn more_processes_at_once_than_the_limit_on_files_are_counted() {
    let source = format!(
        "{MARK}
import os
gate, opener = os.pipe()
for _ in range(500):
    if os.fork() == 0:
        os.close(opener)
        os.read(gate, 1)
        mark(10)
        os._exit(0)
os.close(opener)
for _ in range(500): os.wait()"
    );
    let scratch = Scratch::new();
    scratch.write("app.py", &source);
    let script = format!(
        "ulimit -n 128; exec {} run -q --light -- {} app.py",
        env!("CARGO_BIN_EXE_opcost"),
        python("3.14")
    );
    assert!(scratch.command("bash").args(["-c", &script]).status().unwrap().success());
    let profile = opcost::profile::Profile::read(scratch.path("opcost.json")).unwrap();
    assert_eq!((marks(&profile), profile.recordings[0].processes), (5_000, Some(501)));
}

#[test]
fn five_thousand_short_threads_are_counted_in_little_memory() {
    let source = format!(
        "{MARK}
import threading
for _ in range(500):
    threads = [threading.Thread(target=mark, args=(10,)) for _ in range(10)]
    for thread in threads: thread.start()
    for thread in threads: thread.join()
print(sum('opcost-counters' in line for line in open('/proc/self/maps')) < 100)"
    );
    for (version, flags) in [("3.14t", &[][..]), ("3.14t", &["--detail"]), ("3.15", &["--aggressive"])] {
        let (stdout, profile) = record(version, flags, &source);
        assert_eq!((marks(&profile), stdout.as_str()), (50_000, "True\n"), "{version} {flags:?}");
    }
}
