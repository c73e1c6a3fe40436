//! A snapshot holds what ran in its window, and the run goes on as it would have.

use super::{MARK, executions, marks};
use crate::support::{Scratch, Sums, installed, python, text};
use opcost::profile::{Metric, Profile};
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

/// A command that is told to stop if a test fails.
struct Running(Child);

impl Running {
    fn start(command: &mut Command) -> Self {
        Self(command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    }

    fn id(&self) -> String {
        self.0.id().to_string()
    }

    /// Has the program run a line of Python, and gives the line that it answers with.
    fn run(&mut self, line: &str) -> String {
        writeln!(self.0.stdin.as_ref().unwrap(), "{line}").unwrap();
        next_line(self.0.stdout.as_mut().unwrap())
    }

    fn signal(&self, name: &str) {
        assert!(
            Command::new("sh")
                .args(["-c", r#"kill -s "$0" "$1""#, name, &self.id()])
                .status()
                .unwrap()
                .success()
        );
    }

    fn succeeds(mut self) {
        let status = self.0.wait().unwrap();
        assert!(status.success(), "{}", std::io::read_to_string(self.0.stderr.take().unwrap()).unwrap());
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        if self.0.try_wait().unwrap().is_none() {
            self.signal("TERM");
        }
    }
}

fn next_line(stream: impl Read) -> String {
    BufReader::with_capacity(1, stream).lines().next().unwrap().unwrap()
}

fn obedient(scratch: &Scratch, version: &str, flags: &[&str]) -> Running {
    let source = "import opcost, os, subprocess, sys, threading
for line in sys.stdin: exec(line); print(os.getpid(), flush=True)";
    scratch.write("app.py", &format!("{MARK}{source}")).write("child.py", &format!("{MARK}mark(300_000)"));
    let mut command = scratch.opcost(&["run", "-q", "-o", "whole.json"]);
    Running::start(command.args(flags).args(["--", &python(version), "app.py"]))
}

/// Returns once the window is open.
fn open_window(scratch: &Scratch, process: &str) -> Running {
    let mut snapshot = Running::start(&mut scratch.opcost(&["snapshot", "--for", "1h", process]));
    let said = next_line(snapshot.0.stderr.as_mut().unwrap());
    assert!(said.starts_with("Recording for"), "{said}");
    snapshot
}

fn read(scratch: &Scratch, name: &str) -> Profile {
    let profile = Profile::read(scratch.path(name)).unwrap();
    assert_eq!(profile.runs[0].gaps, [].into());
    profile
}

fn close_window(scratch: &Scratch, snapshot: Running) -> Profile {
    snapshot.signal("INT");
    snapshot.succeeds();
    read(scratch, "opcost.json")
}

#[test]
fn a_window_holds_what_ran_in_it_and_takes_nothing_from_the_run() {
    let ways: [(_, &[_]); 4] = [
        ("3.11", &["--light"]),
        ("3.14t", &["--detail"]),
        ("3.15", &["--jit"]),
        ("3.14", &["--jit", "--detail"]),
    ];
    for (version, flags) in ways {
        let scratch = Scratch::new();
        let mut run = obedient(&scratch, version, flags);
        let process = run.run("mark(10_000); region = opcost.region('r'); region.__enter__(); mark(1)");
        let snapshot = open_window(&scratch, &process);
        run.run("mark(20); region.__exit__(None, None, None); subprocess.run([sys.executable, 'child.py'])");
        run.run("thread = threading.Thread(target=mark, args=(4000,)); thread.start(); thread.join()");
        let first = close_window(&scratch, snapshot);
        assert_eq!(marks(&first), 304_020, "{version} {flags:?}");
        assert_eq!(executions(&first.recordings[0].in_region("r"), "MATCH_MAPPING"), 20);

        run.run("mark(500)");
        let snapshot = open_window(&scratch, &run.id());
        run.run("mark(7)");
        run.succeeds();
        snapshot.succeeds();
        assert_eq!(
            [marks(&read(&scratch, "opcost.json")), marks(&read(&scratch, "whole.json"))],
            [7, 314_528]
        );
    }
}

#[test]
fn a_window_of_a_busy_thread_is_whole() {
    for flags in [&["--jit", "--detail"][..], &["--light"]] {
        let scratch = Scratch::new();
        let mut run = obedient(&scratch, "3.14", flags);
        let spin = r"while not stop:\n match 1:\n  case {}: pass\n match 1:\n  case []: pass";
        run.run(&format!("stop = []; threading.Thread(target=exec, args=('{spin}', globals())).start()"));
        let output = scratch.opcost(&["snapshot", "--for", "1s", &run.id()]).output().unwrap();
        assert!(text(&output.stderr).contains("This is a snapshot"), "{}", text(&output.stderr));
        run.run("stop.append(1)");
        run.succeeds();
        let (window, whole) = (read(&scratch, "opcost.json"), read(&scratch, "whole.json"));
        let counts = window.recordings[0].counts();
        let [first, second] = ["MATCH_MAPPING", "MATCH_SEQUENCE"].map(|name| executions(&counts, name));
        assert!(first > 0 && first.abs_diff(second) <= 2 && first <= marks(&whole), "{first} and {second}");
        assert_eq!(counts.total(Metric::Ns) > 0, flags == ["--light"]);
    }
}

#[test]
fn what_cannot_be_asked_is_refused() {
    let scratch = Scratch::new();
    let mut run = obedient(&scratch, "3.14", &["--light"]);
    run.run("");
    let refused = |process: &str, why: &str| {
        let output = scratch.opcost(&["snapshot", "--for", "0.01s", process]).output().unwrap();
        assert!(
            output.status.code() == Some(2) && text(&output.stderr).contains(why),
            "{}",
            text(&output.stderr)
        );
    };
    refused("4294967295", "is in no `opcost run`");
    let mut snapshot = open_window(&scratch, &run.id());
    refused(&run.id(), "another snapshot");
    snapshot.0.kill().and_then(|()| snapshot.0.wait()).unwrap();
    run.run("mark(3)");
    run.succeeds();
    assert_eq!(marks(&read(&scratch, "whole.json")), 3);
    assert!(!scratch.path("opcost.json").exists());
}

/// In a network namespace of its own, the test's run is the only one.
#[test]
#[ignore = "needs root, to be two users; .ci/run runs it"]
fn the_only_run_is_found_and_answers_no_other_user() {
    let stranger = "
import os, socket
name = next(line.split('@')[1].strip() for line in open('/proc/net/unix') if '@opcost-snapshot' in line)
os.setuid(65534)
link = socket.socket(socket.AF_UNIX)
link.connect('\\0' + name)
print(link.recv(1), flush=True)";
    let script = r#"export XDG_CACHE_HOME=$PWD/cache
        $0 snapshot 2>&1 | grep -c 'no run under way'
        $0 run -q -o whole.json -- "$1" -c 'print(flush=True)
while True: pass' | { read started; "$1" -c "$2"; $0 snapshot --for 1s; } &
        while [ ! -s opcost.json ] && [ $SECONDS -lt 60 ]; do sleep 0.1; done
        chmod -R a+rwX ."#;
    let scratch = Scratch::new();
    let mut command = scratch.command("bash");
    command.args(["-c", r#"((EUID == 0)) || as=sudo; exec $as unshare "$@""#, "bash"]);
    command.args(["--net", "--pid", "--fork", "--mount-proc", "bash", "-c", script]);
    let output = command.args([env!("CARGO_BIN_EXE_opcost"), &python("3.14"), stranger]).output().unwrap();
    assert_eq!(text(&output.stdout), "1\nb''\n", "{}", text(&output.stderr));
    assert!(read(&scratch, "opcost.json").recordings[0].counts().total(Metric::Count) > 0);
}

#[test]
fn a_window_of_gunicorn_holds_its_requests_and_no_start_up() {
    let application = "
match []:
    case []: pass
def app(environment, start):
    mark(10)
    start('200 OK', [])
    return [b'done']";
    let scratch = Scratch::new();
    scratch.write("app.py", &format!("{MARK}{application}"));
    scratch.write(
        "ready.py",
        "import os\ndef post_worker_init(worker): os.write(1, b'%d\\n' % worker.sockets[0].getsockname()[1])",
    );
    let mut command = scratch.opcost(&["run", "-q", "--detail", "-o", "whole.json", "--", &python("3.14")]);
    command.args([
        "-m",
        "gunicorn",
        "-c",
        "ready.py",
        "--workers=4",
        "--timeout=600",
        "--bind=127.0.0.1:0",
        "app:app",
    ]);
    let mut server = Running::start(
        command
            .env("PYTHONPATH", installed("gunicorn"))
            .env("HOME", scratch.path(""))
            .env_remove("XDG_RUNTIME_DIR"),
    );
    let [port, ..] = [(); 4].map(|()| next_line(server.0.stdout.as_mut().unwrap()));
    let request = |_| {
        let mut link = TcpStream::connect(format!("127.0.0.1:{port}")).unwrap();
        link.write_all(b"GET / HTTP/1.0\r\n\r\n").unwrap();
        assert!(std::io::read_to_string(link).unwrap().ends_with("done"));
    };
    (0..7).for_each(request);
    let snapshot = open_window(&scratch, &server.id());
    (0..200).for_each(request);
    let window = close_window(&scratch, snapshot);
    (0..3).for_each(request);
    server.signal("TERM");
    server.succeeds();
    let found = [window, read(&scratch, "whole.json")].map(|profile| {
        let sites = profile.recordings[0].counts().sites;
        let loads = sites
            .iter()
            .filter(|(spot, _)| spot.function.file == "app.py" && &*spot.op.name == "MATCH_SEQUENCE");
        let marks = sites
            .iter()
            .filter(|(spot, _)| spot.function.name == "mark" && &*spot.op.name == "MATCH_MAPPING");
        [
            marks.map(|(_, tally)| tally[Metric::Count]).sum::<u64>(),
            loads.map(|(_, tally)| tally[Metric::Count]).sum(),
        ]
    });
    assert_eq!(found, [[2000, 0], [2100, 4]]);
}
