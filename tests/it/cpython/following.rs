//! A runtime is counted however it comes to run, and sees only the variables that it was given.

use super::{MARK, MODES, fixture, marks};
use crate::support::{Scratch, python, text};

/// Makes as many marks as its argument says, and prints its arguments and all that it can see of its environment.
const SHOWS: &str = "
import os, sys
mark(int(sys.argv[1]))
first = sorted(filter(None, open('/proc/self/environ').read().split('\\0')))
print(sys.argv, sorted(os.environ.items()), first, flush=True)";

/// Runs a command with opcost and without. Returns how many marks it made.
fn behaves_the_same(scratch: &Scratch, flags: &[&str], command: &[&str]) -> u64 {
    let plain = scratch.command(command[0]).args(&command[1..]).output().unwrap();
    assert!(plain.status.success() && !plain.stdout.is_empty(), "{plain:?}");
    let (output, profile) = scratch.record(flags, command);
    assert_eq!((text(&output.stdout), text(&output.stderr)), (text(&plain.stdout), String::new()));
    marks(&profile)
}

#[test]
fn a_child_is_followed_through_every_way_of_starting_one() {
    let scratch = Scratch::new();
    scratch.write("app.py", &format!("{MARK}{SHOWS}")).compile(&[&fixture("starter.c"), "-o", "starter"]);
    assert_eq!(behaves_the_same(&scratch, &["--light"], &["./starter", &python("3.14"), "app.py"]), 0xffff);
}

#[test]
fn children_are_followed_through_programs_that_have_lost_the_variables() {
    let scratch = Scratch::new();
    scratch.write("app.py", &format!("{MARK}{SHOWS}")).write(
        "parent.py",
        "
import os, subprocess, sys
run = lambda *words, **options: subprocess.run(words, check=True, env={'PATH': '/usr/bin:/bin'}, **options)
run('sh', '-c', '\"$@\"; true', 'sh', 'env', '-i', 'A=1', sys.executable, 'app.py', '1')
run('xargs', sys.executable, 'app.py', input=b'20', close_fds=False)
run(sys.executable, '-c', 'import os, sys; os.system(sys.executable + \" app.py 300\")')
run('awk', 'BEGIN { for (name in ENVIRON) if (name ~ /PRELOAD|OPCOST/) print name }')
os.execve(os.open(sys.executable, os.O_RDONLY), [sys.executable, 'app.py', '4000'], {'LD_PRELOAD': ''})",
    );
    for mode in MODES {
        assert_eq!(behaves_the_same(&scratch, mode, &[&python("3.14"), "parent.py"]), 4321);
    }
}

#[test]
fn a_program_that_would_not_load_the_agent_gets_no_variable() {
    let scratch = Scratch::new();
    let source = r#"
        __asm__(".globl _start; _start: mov (%rsp), %rax; mov 16(%rsp,%rax,8), %rdi;"
                "test %rdi, %rdi; setnz %dil; mov $60, %eax; syscall");"#;
    scratch.write("static.c", source).compile(&["-static", "-nostdlib", "static.c", "-o", "has-variables"]);
    let script = "import subprocess as s; print([s.run('./has-variables', env=e).returncode for e in ({}, {'A': ''})])";
    assert_eq!(text(&scratch.record(&[], &[&python("3.14"), "-c", script]).0.stdout), "[0, 1]\n");
}

#[test]
fn regions_work_in_a_child_that_was_followed() {
    let (scratch, package) = (Scratch::new(), crate::support::repository("python"));
    let source =
        format!("{MARK}import opcost\nwith opcost.region() as r: mark(7)\nprint(r.counts['MATCH_MAPPING'])");
    let command = ["env", "-i", &format!("PYTHONPATH={}", package.display()), &python("3.14"), "-c", &source];
    assert_eq!(text(&scratch.record(&[], &command).0.stdout), "7\n");
}

fn libpython(version: &str) -> String {
    let python = python(version);
    let folder = if python == crate::support::DEBIAN_PYTHON { "lib/x86_64-linux-gnu" } else { "lib" };
    python.replace("bin/python3", &format!("{folder}/libpython{version}.so.1.0"))
}

#[test]
fn a_libpython_that_is_loaded_later_is_counted() {
    let scratch = Scratch::new();
    scratch.write("app.py", &format!("{MARK}mark(10_000)"));
    scratch.compile(&[&fixture("late.c"), "-o", "late", "-ldl", "-pthread"]);
    for version in ["3.11", "3.13", "3.14"] {
        for (flags, thread) in [(&["--jit", "--detail"][..], "0"), (&["--light"], "0"), (&["--light"], "1")] {
            let (output, profile) = scratch.record(flags, &["./late", &libpython(version), thread, "app.py"]);
            let found = (output.status.code(), marks(&profile), text(&output.stderr));
            assert_eq!(found, (Some(0), 10_000, String::new()), "{version} {flags:?} {thread}");
        }
    }
}

/// As PyInstaller unpacks one.
#[test]
fn a_libpython_with_no_interpreter_beside_it_is_counted_when_python_starts_it() {
    let scratch = Scratch::new();
    scratch.write("a/b/bundle/app.py", &format!("{MARK}mark(70)"));
    scratch.compile(&[&fixture("late.c"), "-o", "late", "-ldl", "-pthread"]);
    std::fs::copy(libpython("3.14"), scratch.path("a/b/bundle/libpython3.14.so.1.0")).unwrap();
    let script = "import subprocess, sys
subprocess.run(['./late', 'a/b/bundle/libpython3.14.so.1.0', '0', 'a/b/bundle/app.py'], env={'PYTHONHOME': sys.prefix})";
    let (output, profile) = scratch.record(&[], &[&python("3.14"), "-c", script]);
    assert_eq!((marks(&profile), text(&output.stderr)), (70, String::new()));
}

#[test]
fn a_python_that_the_loader_is_asked_to_run_is_counted() {
    let command = ["/lib64/ld-linux-x86-64.so.2", &python("3.14"), "-c", &format!("{MARK}mark(70)")];
    for mode in MODES {
        let (output, profile) = Scratch::new().record(mode, &command);
        assert_eq!((marks(&profile), text(&output.stderr)), (70, String::new()));
    }
}

#[test]
fn every_thread_has_its_own_counters_however_it_was_made() {
    let scratch = Scratch::new();
    scratch.compile(&[
        "-shared",
        "-fPIC",
        &fixture("foreign_threads.c"),
        "-o",
        "threads.so",
        "-pthread",
        "-lrt",
    ]);
    let source = format!(
        "{MARK}
import ctypes, os, threading
together = threading.Barrier(4)
@ctypes.CFUNCTYPE(ctypes.c_int, ctypes.c_void_p)
def work(_):
    together.wait()
    mark(500_000)
    return 0
library = ctypes.CDLL('./threads.so', mode=os.RTLD_DEEPBIND)
for start in library.with_c11, library.with_pthreads, library.with_timers: start(work)
print(sum('opcost-counters' in line for line in open('/proc/self/maps')) > 5)"
    );
    for (version, mode) in [("3.14t", MODES[0]), ("3.14t", MODES[1]), ("3.11", MODES[1]), ("3.15", MODES[1])]
    {
        let (output, profile) = scratch.record(mode, &[&python(version), "-c", &source]);
        assert_eq!(
            (marks(&profile), text(&output.stdout).as_str()),
            (6_000_000, "True\n"),
            "{version} {mode:?}"
        );
    }
}
