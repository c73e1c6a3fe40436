//! In a hostile setting the program finishes as it would alone, and opcost gives the right counts or a clear error.

use super::{MARK, marks};
use crate::support::{Scratch, python, text};
use opcost::profile::Profile;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

/// Runs a shell script in which `$OPCOST` and `$PYTHON` are set and `app.py N` makes N marks.
fn shell(scratch: &Scratch, script: &str) -> (String, String) {
    scratch.write("app.py", &format!("{MARK}import sys; mark(int(sys.argv[1])); print('done')"));
    let mut command = scratch.command("bash");
    command.args(["-c", script]).env("OPCOST", env!("CARGO_BIN_EXE_opcost")).env("PYTHON", python("3.14"));
    let output = command.output().unwrap();
    (text(&output.stdout), text(&output.stderr))
}

fn quietly(stdout: &str) -> (String, String) {
    (stdout.into(), String::new())
}

fn profile(scratch: &Scratch, name: &str) -> Profile {
    Profile::read(scratch.path(name)).unwrap()
}

fn files(folder: &Path) -> Vec<String> {
    let mut names: Vec<_> =
        folder.read_dir().unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap()).collect();
    names.sort();
    names
}

/// Goes on with threads, the JIT, forks and new programs once its parent `HOST` is gone.
const SURVIVOR: &str = "
import opcost, os, subprocess, sys, threading, time
def alive():
    try: return 'Z' not in open(f'/proc/{HOST}/stat').read().rsplit(')')[1]
    except OSError: return False
while alive(): time.sleep(0.01)
thread = threading.Thread(target=mark, args=(10_000,))
thread.start()
thread.join()
if os.fork() == 0:
    threading.Thread(target=mark, args=(10_000,)).start()
    with opcost.region('lost'): sys.exit(mark(10_000))
print(os.wait()[1], flush=True)
subprocess.run([sys.executable, 'app.py', '1'])
os.system('echo shell')";

#[test]
fn the_program_goes_on_when_opcost_is_killed() {
    // With no cache, the agent's file goes with opcost.
    for cache in ["", "XDG_CACHE_HOME=/proc/none"] {
        let scratch = Scratch::new();
        scratch.write(
            "orphan.py",
            &format!("{MARK}import os; HOST = os.getppid(); os.kill(HOST, 9)\n{SURVIVOR}"),
        );
        let script = format!(
            "mkdir tmp; (TMPDIR=$PWD/tmp {cache} exec $OPCOST run --jit --detail -- $PYTHON orphan.py 2>&1) | cat"
        );
        assert_eq!(shell(&scratch, &script).0, "0\ndone\nshell\n");
        assert_eq!(
            (files(&scratch.path("")), files(&scratch.path("tmp")).len()),
            (["app.py", "orphan.py", "tmp"].map(String::from).to_vec(), 0)
        );
    }
}

#[test]
fn a_daemon_outlives_the_run_unharmed_and_the_profile_says_so() {
    let scratch = Scratch::new();
    let daemon = format!(
        "{MARK}import os; HOST = os.getppid(); mark(3)
marked, tell = os.pipe()
if os.fork(): os.read(marked, 1); os._exit(0)
os.setsid(); mark(4); os.write(tell, b'.')
{SURVIVOR}"
    );
    let (stdout, stderr) =
        shell(scratch.write("daemon.py", &daemon), "$OPCOST run -q --jit -- $PYTHON daemon.py");
    assert_eq!((stdout.as_str(), marks(&profile(&scratch, "opcost.json"))), ("0\ndone\nshell\n", 7));
    assert!(
        stderr.starts_with("Incomplete: a process outlived the command") && stderr.lines().count() == 1,
        "{stderr}"
    );
}

#[test]
fn a_program_may_close_every_descriptor() {
    let source = format!(
        "{MARK}
import os, threading
os.closerange(0, 4096)
thread = threading.Thread(target=mark, args=(10_000,))
thread.start()
thread.join()
if os.fork() == 0:
    mark(5)
    os._exit(os.open('/dev/null', os.O_RDONLY))
os._exit(os.wait()[1] >> 8)"
    );
    let (output, profile) = Scratch::new().record(&["--jit"], &[&python("3.14"), "-c", &source]);
    assert_eq!((output.status.code(), marks(&profile)), (Some(0), 10_005));
}

#[test]
fn an_existing_preload_stays_first() {
    let scratch = Scratch::new();
    scratch.write("user.c", "int getppid(void) { return 4242; }");
    let script = "cc -shared -fPIC user.c -o user.so
        LD_PRELOAD=$PWD/user.so $OPCOST run -q -- sh -c 'basename ${LD_PRELOAD%%:*}; $PYTHON -c \"import os; print(os.getppid())\"; $PYTHON app.py 6'";
    assert_eq!(shell(&scratch, script), quietly("user.so\n4242\ndone\n"));
    assert_eq!(marks(&profile(&scratch, "opcost.json")), 6);
}

#[test]
fn opcost_inside_opcost_counts_each_op_once_and_says_so() {
    let scratch = Scratch::new();
    let script = "$OPCOST run -q -o outer.json -- sh -c '$PYTHON app.py 1; $OPCOST run -q -o inner.json -- $PYTHON app.py 20'";
    let (stdout, stderr) = shell(&scratch, script);
    let [outer, inner] = ["outer.json", "inner.json"].map(|name| profile(&scratch, name));
    assert_eq!(
        (stdout.as_str(), marks(&outer), marks(&inner), inner.runs[0].gaps.len()),
        ("done\ndone\n", 1, 20, 0)
    );
    assert!(stderr.contains("another `opcost` inside this run"), "{stderr}");
}

#[test]
fn two_runs_at_once_in_one_folder_both_keep_their_profiles() {
    let scratch = Scratch::new();
    let script = "export XDG_CACHE_HOME=$PWD/fresh; for n in 1 20; do $OPCOST run -q -- $PYTHON app.py $n >/dev/null & done; wait";
    assert_eq!(shell(&scratch, script), quietly(""));
    let mut found = ["opcost.json", "opcost.old.json"].map(|name| marks(&profile(&scratch, name)));
    found.sort();
    assert_eq!((found, files(&scratch.path("")).len()), ([1, 20], 4));
}

/// Runs `script` where it can mount file systems of its own.
fn with_mounts(scratch: &Scratch, script: &str) -> (String, String) {
    shell(scratch.write("mounted.sh", script), "unshare --map-root-user --mount bash mounted.sh")
}

#[test]
#[ignore = "needs user namespaces, which some systems deny; .ci/run runs it"]
fn a_full_disk_is_an_error_that_loses_nothing() {
    let script = "mkdir disk; mount -t tmpfs -o size=2m none disk; cd disk; export XDG_CACHE_HOME=$PWD/cache
        $OPCOST run -q -o opcost.json -- $PYTHON ../app.py 1; cp opcost.json ../before.json; rm -r cache
        cat /dev/zero >filler 2>/dev/null
        $OPCOST run -q -- $PYTHON ../app.py 2; echo $?; cmp opcost.json ../before.json; find . -type f | sort";
    let (stdout, stderr) = with_mounts(&Scratch::new(), script);
    assert_eq!(stdout, "done\ndone\n125\n./filler\n./opcost.json\n", "{stderr}");
    assert!(stderr.contains("opcost.json") && stderr.contains("No space left"), "{stderr}");
}

#[test]
#[ignore = "needs user namespaces, which some systems deny; .ci/run runs it"]
fn a_read_only_home_and_a_noexec_temporary_folder_do_no_harm() {
    for (home, left) in [("ro", 0), ("noexec", 1)] {
        let scratch = Scratch::new();
        let script = format!(
            "mkdir home tmp; mount -t tmpfs -o {home},mode=700 none home; mount -t tmpfs -o noexec none tmp
            unset XDG_CACHE_HOME; HOME=$PWD/home TMPDIR=$PWD/tmp $OPCOST run -q -- sh -c '$PYTHON app.py 8; true'
            ls -A tmp; ls -A home | wc -l"
        );
        assert_eq!(with_mounts(&scratch, &script), quietly(&format!("done\n{left}\n")));
        assert_eq!(marks(&profile(&scratch, "opcost.json")), 8);
    }
}

#[test]
fn spaces_and_colons_in_paths_do_no_harm() {
    let scratch = Scratch::new();
    let script = r#"mkdir "a b:c"; cp app.py "a b:c/my app.py"; cd "a b:c"; cp $PYTHON python3; cp $OPCOST .
        XDG_CACHE_HOME=$PWD TMPDIR=$PWD ./opcost run -q --detail -o "o u:t.json" -- "$PWD/python3" "my app.py" 9"#;
    assert_eq!(shell(&scratch, script), quietly("done\n"));
    assert_eq!(marks(&profile(&scratch, "a b:c/o u:t.json")), 9);
}

#[test]
fn limits_on_address_space_and_file_size_are_respected() {
    for flags in ["--jit", "--jit --detail"] {
        for limit in ["-v 200000", "-f 100000"] {
            let scratch = Scratch::new();
            let script = format!("ulimit {limit}; $OPCOST run -q {flags} -- $PYTHON app.py 10000");
            assert_eq!(shell(&scratch, &script), quietly("done\n"), "{flags} {limit}");
            assert_eq!(marks(&profile(&scratch, "opcost.json")), 10_000);
        }
    }
}

/// As root, the script runs as nobody, on copies of what root's home hides.
#[test]
fn an_ordinary_user_can_record_and_their_files_are_private() {
    let scratch = Scratch::new();
    std::fs::set_permissions(scratch.path(""), PermissionsExt::from_mode(0o1777)).unwrap();
    let script = "cp $OPCOST opcost; cp -r ${PYTHON%/bin/*} python; chmod -R a+rX opcost python app.py
        [ $EUID = 0 ] && as='setpriv --reuid 65534 --regid 65534 --clear-groups'
        $as env -u PYTHONPATH XDG_CACHE_HOME=$PWD/cache ./opcost run -q -- python/bin/python3 -B app.py 11
        stat -c %a opcost.json cache/opcost";
    assert_eq!(shell(&scratch, script), quietly("done\n600\n700\n"));
    assert_eq!(marks(&profile(&scratch, "opcost.json")), 11);
}

#[test]
fn no_code_is_loaded_from_a_cache_that_others_can_write_to() {
    for prepare in ["mkdir -p cache/opcost; chmod 777 cache/opcost", "mkdir -m 777 cache"] {
        let scratch = Scratch::new();
        let script = format!(
            "{prepare}; XDG_CACHE_HOME=$PWD/cache $OPCOST run -q -- sh -c '$PYTHON app.py 1; echo ${{LD_PRELOAD%%/[0-9]*}}'; find cache -type f"
        );
        assert_eq!(shell(&scratch, &script), quietly("done\n/proc\n"));
    }
}

#[test]
fn the_host_tells_nothing_to_a_process_without_the_secret() {
    let source = r#"
import os, socket
name, secret, _ = os.environ["OPCOST_SESSION"].split(":")
idle = socket.socket(socket.AF_UNIX)
idle.connect("\0" + name)
for key in "0" * len(secret), secret:
    link = socket.socket(socket.AF_UNIX)
    link.connect("\0" + name)
    link.sendall(key.encode() + b"\x03\x00\x04read")
    link.shutdown(socket.SHUT_WR)
    print(len(link.recv(1)))"#;
    assert_eq!(super::record("3.14", &[], source).0, "0\n1\n");
}

#[test]
fn a_program_that_limits_its_own_address_space_keeps_the_use_of_it() {
    let source = format!(
        "{MARK}
import resource, threading
resource.setrlimit(resource.RLIMIT_AS, (120 << 20, 120 << 20))
threading.stack_size(1 << 18)
together = threading.Barrier(4)
threads = [threading.Thread(target=lambda: (together.wait(), mark(10_000))) for _ in range(4)]
for thread in threads: thread.start()
for thread in threads: thread.join()
print(len(bytearray(30 << 20)) >> 20)"
    );
    for flags in [&["--jit"][..], &["--jit", "--detail"]] {
        let (stdout, profile) = super::record("3.14", flags, &source);
        assert_eq!((stdout.as_str(), marks(&profile)), ("30\n", 40_000));
    }
}

#[test]
fn a_child_that_became_another_program_is_not_waited_for() {
    let source = "from subprocess import *; import os; Popen(['tail', '-f', f'--pid={os.getppid()}', '/dev/null'], preexec_fn=os.setsid, stdout=DEVNULL, stderr=DEVNULL)";
    assert_eq!(super::record("3.14", &[], source).1.recordings[0].processes, Some(2));
}
