//! All the CPU time of the tree is accounted for. Each program works until its own clock says so, and so these hold
//! however busy the machine is.

use super::{MARK, gate, marks, record_next};
use crate::support::{Scratch, Sums, python, text};
use opcost::profile::{Metric, Profile};

/// `burn MILLISECONDS [linger]`: uses that much CPU time and says so; it then stays for a while, or until opcost ends.
const BURN: &str = r#"
    #include <stdlib.h>
    #include <time.h>
    #include <unistd.h>
    int main(int count, char **words) {
        while (clock() < atol(words[1]) * (CLOCKS_PER_SEC / 1000)) for (volatile int i = 0; i < 100000; i++);
        write(1, ".", 1);
        if (count > 2) close(1), close(2), sleep(5);
    }"#;

const PRELUDE: &str = "
import os, signal, subprocess, sys, time
def work(seconds):
    end = time.process_time() + seconds
    while time.process_time() < end: sum(range(1000))
";

fn scratch() -> Scratch {
    let scratch = Scratch::new();
    scratch.write("burn.c", BURN).compile(&["-w", "burn.c", "-o", "burn"]);
    scratch
}

/// The milliseconds that no counted process used, and those of the whole tree.
fn milliseconds(profile: &Profile) -> (u64, u64) {
    let run = &profile.runs[0];
    (run.uncounted_ns.unwrap() / 1_000_000, (run.user_ns.unwrap() + run.system_ns.unwrap()) / 1_000_000)
}

#[test]
fn time_that_no_counted_process_used_is_known_however_it_escaped() {
    let scratch = scratch();
    for escape in [
        "subprocess.run(['./burn', '300'])",
        "os.execv('./burn', ['burn', str(300 + int(time.process_time() * 1000))])",
        "subprocess.Popen(['./burn', '300', 'linger'], stdout=subprocess.PIPE).stdout.read()",
        "signal.signal(signal.SIGCHLD, signal.SIG_IGN); subprocess.run(['./burn', '300', 'linger'])",
    ] {
        let source = format!("{PRELUDE}work(0.2); {escape}");
        let (uncounted, all) =
            milliseconds(&scratch.record(&["--light"], &[&python("3.14"), "-c", &source]).1);
        assert!((260..360).contains(&uncounted) && all >= 480, "{escape}: {uncounted} of {all} ms");
    }
}

#[test]
fn time_before_a_process_became_a_runtime_is_not_counted() {
    let scratch = Scratch::new();
    let source = BURN.replace(r#"write(1, ".", 1);"#, "execv(words[2], words + 2);");
    scratch.write("burn.c", &source).compile(&["-w", "burn.c", "-o", "burn"]);
    let (uncounted, _) = milliseconds(&scratch.record(&[], &["./burn", "300", &python("3.14"), "-c", ""]).1);
    assert!((280..340).contains(&uncounted), "{uncounted} ms");
}

#[test]
fn counted_processes_leave_little_time_unaccounted_for_however_they_end() {
    let source = format!(
        "{PRELUDE}
for _ in range(10): subprocess.run([sys.executable, '-S', '-c', ''])
for end in [lambda: os._exit(0)] * 50 + [lambda: (work(0.2), time.sleep(0.5), os.kill(os.getpid(), 9))]:
    if os.fork() == 0: end()
    os.wait()
work(0.2)
os.kill(os.getpid(), 9)"
    );
    for flags in super::MODES {
        let (uncounted, all) =
            milliseconds(&Scratch::new().record(flags, &[&python("3.14"), "-c", &source]).1);
        assert!(uncounted < all / 10, "{flags:?}: {uncounted} of {all} ms");
    }
}

#[test]
fn the_gate_refuses_work_that_it_never_saw_and_allows_a_little() {
    let scratch = scratch();
    scratch.write(
        "app.py",
        "import subprocess, sys\nsum(i for i in range(3_000_000))\nsubprocess.run(['./burn', sys.argv[1]])",
    );
    let run = |milliseconds| record_next(&scratch, &[], &[&python("3.14"), "app.py", milliseconds]);
    for milliseconds in ["010", "010", "012"] {
        run(milliseconds);
    }
    let (status, said) = gate(&scratch, &["--allow-different", "time"]);
    assert_eq!(status, Some(0), "{said}");
    run("900");
    let (status, said) = gate(&scratch, &["--allow-different", "time"]);
    assert!(status == Some(2) && said.contains("--allow-different uncounted"), "{said}");
}

/// Checks that the sampled time is what the program's own clock said.
fn check_sampled_time(scratch: &Scratch, before: &[&str], after: &[&str]) {
    let source = format!(
        "{MARK}{PRELUDE}
import threading
big = 1 << 2_000_000
def invert():
    while time.process_time() < 0.3:
        for _ in range(20): ~big
threading.Thread(target=invert).start()
mark(7)"
    );
    let run = [env!("CARGO_BIN_EXE_opcost"), "run", "-q", "--light", "--"];
    let words = [before, &run, after, &[&python("3.14"), "-c", &source]]
        .concat()
        .into_iter()
        .map(String::from)
        .collect::<Vec<_>>();
    let output = scratch.command(&words[0]).args(&words[1..]).output().unwrap();
    assert_eq!((output.status.code(), text(&output.stderr)), (Some(0), String::new()));
    let profile = Profile::read(scratch.path("opcost.json")).unwrap();
    let counts = profile.recordings[0].counts();
    let all = (counts.total(Metric::Ns) + counts.no_op[Metric::Ns]) / 1_000_000;
    assert!((290..400).contains(&all), "{before:?} {after:?}: {all} ms");
    assert_eq!(marks(&profile), 7);
}

#[test]
fn sampled_time_is_right_when_the_program_has_to_wait_for_a_core() {
    let status = std::fs::read_to_string("/proc/self/status").unwrap();
    let cores = status.lines().find_map(|line| line.strip_prefix("Cpus_allowed_list:")).unwrap();
    let (scratch, core) = (scratch(), cores.trim().split(['-', ',']).next().unwrap());
    let rival = || scratch.command("taskset").args(["-c", core, "./burn", "60000"]).spawn().unwrap();
    let rivals = [(); 3].map(|()| Rival(rival()));
    check_sampled_time(&scratch, &[], &["taskset", "-c", core]);
    drop(rivals);
}

struct Rival(std::process::Child);

impl Drop for Rival {
    fn drop(&mut self) {
        let _ = self.0.kill().and_then(|()| self.0.wait());
    }
}

#[test]
#[ignore = "needs user namespaces, which some systems deny; .ci/run runs it"]
fn sampled_time_is_right_in_a_pid_namespace() {
    let (scratch, unshare) = (Scratch::new(), ["unshare", "--map-root-user", "--pid", "--fork"]);
    check_sampled_time(&scratch, &[], &unshare);
    check_sampled_time(&scratch, &unshare, &[]);
}

#[test]
#[ignore = "needs user namespaces, which some systems deny; .ci/run runs it"]
fn a_runtime_in_a_network_namespace_of_its_own_is_uncounted_time() {
    let child = format!("{PRELUDE}work(0.3)");
    let source =
        format!("{PRELUDE}subprocess.run(['unshare', '-rn', sys.executable, '-c', sys.argv[1]], check=True)");
    let (_, profile) = Scratch::new().record(&[], &[&python("3.14"), "-c", &source, &child]);
    assert!(milliseconds(&profile).0 >= 290);
}
