//! The program behaves as it does without opcost.

use super::{MARK, marks};
use crate::support::{DEBIAN_PYTHON, Scratch, python, text};
use opcost::profile::Profile;
use std::io::{BufRead, BufReader, Read};
use std::os::unix::process::CommandExt;
use std::process::Stdio;

#[test]
#[ignore = "needs Debian's Python and its test suite; .ci/run runs it"]
fn a_slice_of_cpython_s_own_tests_gives_the_same_results() {
    let modules = [
        "test_dis",
        "test_generators",
        "test_sys_settrace",
        "test_exceptions",
        "test_descr",
        "test_code",
        "test_frame",
        "test_opcache",
        "test_fork1",
        "test_threading_local",
        "test_posix",
        "test_popen",
        "test_dict",
        "test_coroutines",
    ];
    let scratch = Scratch::new();
    let results = |prefix: &[&str]| {
        let mut command = if prefix.is_empty() { scratch.command("env") } else { scratch.opcost(prefix) };
        let output = command.args([DEBIAN_PYTHON, "-m", "test", "-v"]).args(modules).output().unwrap();
        let stdout = text(&output.stdout);
        let verdicts = stdout
            .lines()
            .filter(|line| line.contains(" ... ") || line.starts_with("FAIL") || line.starts_with("ERROR"));
        (output.status.code(), verdicts.map(String::from).collect::<Vec<_>>())
    };
    let plain = results(&[]);
    assert!(plain.1.len() > 1000, "{plain:?}");
    assert_eq!(results(&["run", "-q", "--"]), plain);
    assert_eq!(results(&["run", "-q", "--detail", "--"]), plain);
}

#[test]
fn it_sees_the_same_descriptors_signals_limits_and_threads() {
    let source = "
import os, resource
print(sorted(os.listdir('/proc/self/fd')), resource.getrlimit(resource.RLIMIT_NOFILE), input())
print([line for line in open('/proc/self/status') if line.startswith(('SigBlk', 'SigIgn', 'SigCgt', 'Threads'))])";
    let scratch = Scratch::new();
    scratch.write("app.py", source);
    let output = |prefix: &str| {
        let script = format!(
            "trap '' HUP; ulimit -Sn 500; echo typed | {prefix} {} app.py 7</dev/null",
            python("3.14")
        );
        let output = scratch.command("bash").args(["-c", &script]).output().unwrap();
        (text(&output.stdout), text(&output.stderr))
    };
    let unusual = |prefix: &str| {
        let script = format!(
            "env --ignore-signal=CHLD,PIPE {prefix} sh -c 'grep SigIgn /proc/self/status; {} -c \"import sys; print(sys.stdin)\"' <&-",
            python("3.14")
        );
        text(
            &scratch
                .command("timeout")
                .args(["-sKILL", "600", "bash", "-c", &script])
                .output()
                .unwrap()
                .stdout,
        )
    };
    assert!(unusual("").ends_with("None\n"));
    assert_eq!(unusual(&format!("{} run -q --", env!("CARGO_BIN_EXE_opcost"))), unusual(""));
    assert!(output("").0.contains("'7'] (500, ") && output("").0.contains("typed"));
    assert_eq!(output(&format!("{} run -q --jit --", env!("CARGO_BIN_EXE_opcost"))), output(""));
}

#[test]
fn a_signal_reaches_it_once_whether_sent_to_opcost_or_to_the_group() {
    let source = format!(
        "{MARK}
import signal, sys
signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGINT, signal.SIGTERM])
mark(5)
print('ready', flush=True)
first = signal.sigwait([signal.SIGINT, signal.SIGTERM])
print(first.name, signal.sigtimedwait([first], 0.3))
sys.exit(3)"
    );
    for (signal, target) in [("INT", "-"), ("INT", ""), ("TERM", "-"), ("TERM", "")] {
        let scratch = Scratch::new();
        let mut run = scratch.opcost(&["run", "-q", "--", &python("3.13"), "-c", &source]);
        let mut child = run.process_group(0).stdout(Stdio::piped()).spawn().unwrap();
        let (mut stdout, mut said) = (BufReader::new(child.stdout.take().unwrap()), String::new());
        stdout.read_line(&mut said).unwrap();
        scratch
            .command("bash")
            .args(["-c", &format!("kill -{signal} -- {target}{}", child.id())])
            .status()
            .unwrap();
        stdout.read_to_string(&mut said).unwrap();
        assert_eq!((said, child.wait().unwrap().code()), (format!("ready\nSIG{signal} None\n"), Some(3)));
        assert_eq!(marks(&Profile::read(scratch.path("opcost.json")).unwrap()), 5);
    }
}

#[test]
fn an_interactive_session_works_and_takes_ctrl_c() {
    let driver = r#"
import os, pty, sys
child, terminal = pty.fork()
if child == 0:
    os.execv(sys.argv[1], sys.argv[1:])
def expect(text, seen=[b""]):
    while text not in seen[0]: seen[0] += os.read(terminal, 4096)
    seen[0] = seen[0].split(text, 1)[1]
expect(b">>> ")
os.write(terminal, b"import sys, time; print(sys.stdin.isatty(), 6 * 7); any(iter(lambda: time.sleep(0.01), 1))\n")
expect(b"True 42")
os.write(terminal, b"\x03")
expect(b"KeyboardInterrupt")
expect(b">>> ")
os.write(terminal, b"sys.exit(4)\n")
expect(b"Count")
try: expect(b"the end")
except OSError: print(os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]))"#;
    let (scratch, python) = (Scratch::new(), python("3.11"));
    let mut command = scratch.command("timeout");
    command.args(["600", &python, "-c", driver, env!("CARGO_BIN_EXE_opcost"), "run", "--", &python, "-q"]);
    let output = command.env("HOME", scratch.path("")).output().unwrap();
    assert_eq!(text(&output.stdout), "4\n", "{}", text(&output.stderr));
}
