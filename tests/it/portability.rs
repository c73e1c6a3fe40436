//! Programs that are built unlike opcost: for an old glibc, or with a sanitizer.

use crate::support::{Scratch, Sums, cxx, installed, old_glibc, python, text};
use opcost::profile::{Metric, Op, Profile, Tier};
use std::os::unix::fs::symlink;
use std::process::Command;

const MODES: [&[&str]; 2] = [&[], &["--light"]];

/// Runs MATCH_MAPPING 111 times: in a thread, in a fork and in a child.
const APP: &str = "import os, subprocess, sys, threading
MARK = 'for i in range(%d):\\n match i:\\n  case {}: pass'
thread = threading.Thread(target=exec, args=(MARK % 100,))
thread.start(), thread.join()
if not os.fork():
    exec(MARK % 10)
    os._exit(0)
os.wait()
subprocess.run([sys.executable, '-c', MARK % 1], check=True)
print(os.confstr('CS_GNU_LIBC_VERSION'))
";

/// Starts a thread, and then overruns a buffer if it has an argument.
const CHECKED: &str = r#"#include <pthread.h>
#include <stdlib.h>
static void *work(void *place) { *(char *)place = 1; return 0; }
int main(int count, char **) {
    char *buffer = (char *)malloc(1);
    pthread_t thread;
    pthread_create(&thread, 0, work, buffer + count - 1);
    pthread_join(thread, 0);
    free(buffer);
    return system("echo started");
}
"#;

#[track_caller]
fn succeed(command: &mut Command) {
    let output = command.output().unwrap();
    assert!(output.status.success(), "{command:?}: {}", text(&output.stderr));
}

fn marks(profile: &Profile) -> u64 {
    let op = Op::new(Tier::BYTECODE, "MATCH_MAPPING");
    profile
        .recordings
        .iter()
        .filter_map(|recording| Some(recording.counts().ops.get(&op)?[Metric::Count]))
        .sum()
}

/// Makes the program `name`, which looks for its libraries in `lib/`, run on glibc 2.17.
fn move_to_old_glibc(scratch: &Scratch, name: &str) {
    let (libraries, patchelf) = old_glibc();
    link_entries(&libraries, scratch);
    let loader = libraries.join("ld-linux-x86-64.so.2");
    succeed(scratch.command(patchelf).arg("--set-interpreter").arg(loader).arg(name));
}

fn link_entries(folder: &std::path::Path, scratch: &Scratch) {
    std::fs::create_dir_all(scratch.path("lib")).unwrap();
    for entry in folder.read_dir().unwrap().map(Result::unwrap) {
        symlink(entry.path(), scratch.path("lib").join(entry.file_name())).unwrap();
    }
}

#[test]
fn a_python_on_glibc_2_17_is_counted() {
    let scratch = Scratch::new();
    std::fs::create_dir(scratch.path("bin")).unwrap();
    std::fs::copy(python("3.14"), scratch.path("bin/python3")).unwrap();
    link_entries(&installed("3.14").join("lib"), &scratch);
    move_to_old_glibc(&scratch, "bin/python3");
    for flags in MODES {
        let (output, profile) = scratch.write("app.py", APP).record(flags, &["bin/python3", "app.py"]);
        assert_eq!((&*text(&output.stdout), &*text(&output.stderr)), ("glibc 2.17\n", ""), "{flags:?}");
        assert_eq!((marks(&profile), &profile.runs[0].gaps), (111, &[].into()), "{flags:?}");
    }
}

/// It links neither libdl nor libpthread, and then loads a library that starts a thread.
#[test]
fn a_child_on_glibc_2_17_runs() {
    let (scratch, (libraries, _)) = (Scratch::new(), old_glibc());
    let start = r#"int puts(const char *); const char *gnu_get_libc_version(void);
void *__libc_dlopen_mode(const char *, int), exit(int);
__attribute__((force_align_arg_pointer)) void _start(void) {
    puts(gnu_get_libc_version());
    exit(!__libc_dlopen_mode("./plugin.so", 2));
}"#;
    let plugin = r#"int puts(const char *), pthread_create(long *, void *, void *, void *), pthread_join(long, void *);
__attribute__((constructor)) static void load(void) {
    long thread;
    pthread_create(&thread, 0, puts, "thread");
    pthread_join(thread, 0);
}"#;
    scratch.write("start.c", start).write("plugin.c", plugin);
    let cc = |arguments: &[&str], library| {
        succeed(
            scratch
                .command("cc")
                .args(["-w", "-fPIC", "-nostdlib"])
                .args(arguments)
                .arg(libraries.join(library))
                .arg(libraries.join("libc.so.6")),
        )
    };
    cc(&["start.c", "-o", "child", "-Wl,--disable-new-dtags,-rpath,$ORIGIN/lib"], "ld-linux-x86-64.so.2");
    cc(&["plugin.c", "-shared", "-o", "plugin.so"], "libpthread.so.0");
    move_to_old_glibc(&scratch, "child");
    let (output, _) =
        scratch.record(&[], &[&python("3.14"), "-c", "import os; exit(os.system('./child') != 0)"]);
    assert_eq!((&*text(&output.stdout), output.status.code()), ("2.17\nthread\n", Some(0)), "{output:?}");
}

#[test]
fn a_child_that_is_built_with_a_sanitizer_starts_and_is_checked() {
    let scratch = Scratch::new();
    scratch.write("checked.cc", CHECKED);
    let runtime = format!("-Wl,-rpath,{}", installed("c++").join("lib").display());
    succeed(scratch.command(cxx()).args([
        "checked.cc",
        "-pthread",
        "-fsanitize=address,undefined",
        &runtime,
    ]));
    let run = |flags, command: &str| {
        let source = format!("import subprocess; exit(subprocess.call({command}))");
        scratch.record(flags, &[&python("3.14"), "-c", &source]).0
    };
    for flags in MODES {
        let sound = run(flags, "['./a.out']");
        assert_eq!((&*text(&sound.stdout), sound.status.code()), ("started\n", Some(0)), "{sound:?}");
        let faulty = run(flags, "['./a.out', 'overrun']");
        assert!(text(&faulty.stderr).contains("heap-buffer-overflow"), "{faulty:?}");
    }
}
