//! What cannot be recorded is refused with its cause and remedy, and nothing is lost.

use super::{MARK, MODES, fixture, marks};
use crate::support::{Scratch, python, text};
use opcost::profile::Profile;
use std::os::unix::fs::PermissionsExt;

fn refusal(scratch: &Scratch, arguments: &[&str], status: i32, stdout: &str, words: &[&str]) {
    let output = scratch.opcost(&["run"]).args(arguments).output().unwrap();
    let message = text(&output.stderr);
    assert_eq!((output.status.code(), text(&output.stdout).as_str()), (Some(status), stdout), "{message}");
    assert!(words.iter().all(|word| message.contains(word)), "{message}");
}

#[test]
fn a_run_that_records_nothing_says_why_and_replaces_nothing() {
    let scratch = Scratch::new();
    for times in ["1", "2"] {
        scratch
            .opcost(&["run", "--", &python("3.11"), "-c", &format!("{MARK}mark({times})")])
            .output()
            .unwrap();
    }
    refusal(&scratch, &["--", "no-such-program"], 125, "", &["no-such-program", "PATH"]);
    refusal(&scratch, &["--", "echo", "hi"], 125, "hi\n", &["no supported runtime", "3.11 to 3.15"]);
    refusal(&scratch, &["--", "sh", "-c", "exit 9"], 9, "", &["no supported runtime"]);
    let kept =
        ["opcost.old.json", "opcost.json"].map(|name| marks(&Profile::read(scratch.path(name)).unwrap()));
    assert_eq!(kept, [1, 2]);
}

#[test]
fn a_bad_output_is_found_before_the_program_runs() {
    let scratch = Scratch::new();
    scratch.write("app.py", "print('ran')");
    for (output, why) in [
        ("missing/out.json", "No such file"),
        (".", "folder"),
        ("app.py", "not a profile"),
        ("/proc/out", "-o"),
    ] {
        refusal(&scratch, &["-o", output, "--", &python("3.11"), "app.py"], 125, "", &[output, why]);
    }
    assert_eq!(std::fs::read_to_string(scratch.path("app.py")).unwrap(), "print('ran')");
}

#[test]
fn an_unknown_or_unverifiable_build_runs_untouched() {
    let scratch = Scratch::new();
    let version = |hex| format!("const unsigned long Py_Version = {hex};");
    let impostors = [
        (String::new(), "older than 3.11"),
        (version("0x031000f0"), "CPython 3.16"),
        (version("0x030e00f0"), "did not describe itself"),
    ];
    for (definition, why) in impostors {
        let source = format!(
            "#include <stdio.h>\n{definition}\nvoid _PyEval_EvalFrameDefault(void) {{}}\nint main(void) {{ puts(\"ran\"); }}"
        );
        scratch.write("fake.c", &source);
        assert!(
            scratch.command("cc").args(["fake.c", "-rdynamic", "-o", "python3"]).status().unwrap().success()
        );
        refusal(&scratch, &["--", "./python3"], 125, "ran\n", &["python3 ran uncounted", why]);
    }
}

#[test]
fn a_runtime_that_cannot_be_given_the_agent_is_reported() {
    let scratch = Scratch::new();
    scratch.write("app.py", "import subprocess, sys; subprocess.run(sys.argv[1:], env={}, check=True)");
    // It has no loader, and so takes no agent.
    scratch.write("static.c", STATIC_EXIT).compile(&["-static", "-nostdlib", "static.c", "-o", "python3"]);
    std::fs::copy(scratch.path("python3"), scratch.path("other")).unwrap();
    scratch.write("tool", "#!./python3\n");
    std::fs::set_permissions(scratch.path("tool"), PermissionsExt::from_mode(0o755)).unwrap();
    for (program, escapes) in [("./python3", true), ("./tool", true), ("./other", false)] {
        let (output, profile) = scratch.record(&[], &[&python("3.14"), "app.py", program]);
        assert_eq!(profile.runs[0].gaps.len(), usize::from(escapes), "{program}");
        assert_eq!(text(&output.stderr).contains("ran uncounted"), escapes);
    }
}

const STATIC_EXIT: &str = r#"void _start(void) { __asm__("syscall" :: "a"(60), "D"(0)); }"#;

#[test]
fn a_file_with_the_name_of_the_older_profile_is_not_lost() {
    let scratch = Scratch::new();
    scratch.write("opcost.old.json", "my notes").record(&[], &[&python("3.11"), "-c", ""]);
    refusal(
        &scratch,
        &["--", &python("3.11"), "-c", "print(1)"],
        125,
        "",
        &["opcost.old.json", "not a profile"],
    );
    assert_eq!(std::fs::read_to_string(scratch.path("opcost.old.json")).unwrap(), "my notes");
}

#[test]
fn a_build_that_hangs_when_it_is_inspected_is_given_up() {
    let scratch = Scratch::new();
    let source = r#"
        #include <stdio.h>
        #include <unistd.h>
        const unsigned long Py_Version = 0x030e00f0;
        void _PyEval_EvalFrameDefault(void) {}
        int main(int words, char **list) { if (words > 1) { fork(); sleep(1000); } puts("ran"); }"#;
    scratch.write("fake.c", source).compile(&["fake.c", "-rdynamic", "-o", "python3"]);
    refusal(&scratch, &["--", "./python3"], 125, "ran\n", &["did not describe itself in 5 s"]);
}

#[test]
fn a_policy_that_keeps_the_agent_from_working_is_named() {
    let scratch = Scratch::new();
    scratch.compile(&[&fixture("refuse.c"), "-o", "refuse"]);
    for (call, why) in [("executable-memory", "W^X"), ("set-gs", "arch_prctl")] {
        for mode in MODES {
            let python = python("3.14");
            refusal(
                &scratch,
                &[mode, &["--", "./refuse", call, &python, "-c", "print(1)"]].concat(),
                125,
                "1\n",
                &[why],
            );
        }
    }
}
