//! However SBCL is started, the program behaves as it does without opcost.

use super::{count, fixture, record, recording};
use crate::support::{Scratch, Sums, sbcls, text};
use opcost::profile::Profile;
use std::fs::File;

const PROGRAM: &str = "(defun mix (n) (declare (fixnum n)) (logxor n 5))
(defun main ()
  (dotimes (i 7) (mix i))
  (print (list *posix-argv* *init-hooks* *package* *features* *modules* *gensym-counter* (random 1000000))))";

/// Runs `command` plainly and under opcost with an empty or a filled cache, and returns how often MIX ran.
fn compare(scratch: &Scratch, command: &[&str]) -> u64 {
    let stdin = || File::open(scratch.path("run.lisp")).unwrap();
    let plain = scratch.command(command[0]).args(&command[1..]).stdin(stdin()).output().unwrap();
    let mut counted = scratch.opcost(&["run", "-q", "--"]);
    let counted = counted
        .args(command)
        .env("XDG_CACHE_HOME", scratch.path("caché [*]"))
        .stdin(stdin())
        .output()
        .unwrap();
    let seen = |output: &std::process::Output| (output.status, text(&output.stdout), text(&output.stderr));
    assert_eq!(seen(&counted), seen(&plain), "{command:?}");
    count(&recording(Profile::read(scratch.path("opcost.json")).unwrap()).counts(), "MIX", "LOGXOR")
}

#[test]
fn scripts_options_init_files_the_repl_and_wrappers() {
    for sbcl in sbcls() {
        let scratch = Scratch::new();
        scratch.write("define.lisp", PROGRAM).write("run.lisp", &format!("{PROGRAM}\n(main)\n"));
        let wrapper = format!("exec {sbcl} --dynamic-space-size 512MB --script run.lisp \"$@\"");
        for command in [
            &[&sbcl, "--script", "run.lisp", "--version", "a b"][..],
            &[&sbcl, "--script"],
            &[
                &sbcl,
                "--no-userinit",
                "--load",
                "define.lisp",
                "--eval",
                "(main)",
                "--eval",
                "(exit :code 3)",
            ],
            &[
                &sbcl,
                "--userinit",
                "define.lisp",
                "--eval",
                "(main)",
                "--quit",
                "--end-toplevel-options",
                "x",
            ],
            &[&sbcl, "--no-userinit"],
            &["sh", "-c", &wrapper, "wrapper", "one"],
        ] {
            assert_eq!(compare(&scratch, command), 7, "{command:?}");
        }
    }
}

#[test]
fn asking_for_the_version_records_nothing() {
    for sbcl in sbcls() {
        let scratch = Scratch::new();
        let output = scratch.opcost(&["run", "--", &sbcl, "--version"]).output().unwrap();
        assert!(text(&output.stdout).starts_with("SBCL 2."));
        assert!(!output.status.success() && !scratch.path("opcost.json").exists());
    }
}

#[test]
fn fasls_made_under_opcost_run_without_it() {
    for sbcl in sbcls() {
        let scratch = Scratch::new();
        record(&scratch, &["--detail"], &[&sbcl, "--script", &fixture("compile-time.lisp")]);
        let plain = scratch.command(&sbcl).args(["--script", "made.fasl"]).output().unwrap();
        assert_eq!(text(&plain.stdout).split_whitespace().collect::<String>(), "1133557");
        assert_eq!(
            count(&record(&scratch, &[], &[&sbcl, "--script", "made.fasl"]).1.counts(), "MADE", "LOGIOR"),
            7
        );
    }
}

#[test]
fn a_fasl_made_without_opcost_is_named_and_stops_the_gate() {
    let (scratch, sbcl) = (Scratch::new(), &sbcls()[1]);
    scratch
        .write("a.lisp", PROGRAM)
        .write("b.lisp", "(require :sb-posix) (load \"a.fasl\") (dotimes (i 2) (mix i))");
    scratch.command(sbcl).args(["--eval", "(compile-file \"a\")", "--quit"]).output().unwrap();
    let (_, profile) = scratch.record(&[], &[sbcl, "--script", "b.lisp"]);
    assert_eq!(count(&profile.recordings[0].counts(), "MIX", "LOGXOR"), 0);
    let gaps = Vec::from_iter(profile.runs[0].gaps.iter().map(ToString::to_string));
    assert!(gaps.len() == 1 && gaps[0].contains("/a.fasl)"), "{gaps:?}");
    let gate = scratch.opcost(&["diff", "opcost.json", "opcost.json", "--fail-over", "2%"]).output().unwrap();
    assert_eq!(gate.status.code(), Some(2));
}

#[test]
fn options_for_a_jit_are_refused_where_only_sbcl_runs() {
    let (scratch, sbcl) = (Scratch::new(), &sbcls()[1]);
    scratch.write("a.lisp", "(defun ran () (princ :ran)) (ran)");
    for option in ["--jit", "--aggressive", "--set=warmup=2"] {
        let output = scratch.opcost(&["run", option, "--", sbcl, "--script", "a.lisp"]).output().unwrap();
        assert_eq!((output.status.code(), text(&output.stdout)), (Some(2), String::new()), "{option}");
        assert!(text(&output.stderr).contains("SBCL has neither"), "{}", text(&output.stderr));
    }
    // A shell may yet start a CPython, so only the end of the run tells.
    let (output, profile) =
        scratch.record(&["--jit"], &["sh", "-c", &format!("{sbcl} --script a.lisp; true")]);
    assert_eq!((text(&output.stdout).as_str(), profile.runs[0].gaps.len()), ("RAN", 1));
}

#[test]
fn an_executable_saved_under_opcost_runs_with_and_without_it() {
    let save = "(defvar *hooked* #'gc)
                (mix 0)
                (ignore-errors (save-lisp-and-die \"missing/app\"))
                (mix 0)
                (save-lisp-and-die \"app\" :executable t :save-runtime-options t
                                   :toplevel (lambda () (main) (funcall *hooked*)
                                               (print (funcall (compile nil '(lambda () 1))))))";
    for sbcl in sbcls() {
        let scratch = Scratch::new();
        scratch.write("run.lisp", &format!("{PROGRAM}{save}"));
        let (_, profile) = scratch.record(&["--detail"], &[&sbcl, "--script", "run.lisp"]);
        assert_eq!(count(&recording(profile).counts(), "MIX", "LOGXOR"), 2);
        assert!(scratch.command(scratch.path("app")).output().unwrap().status.success());
        assert_eq!(compare(&scratch, &["./app", "--load", "--help"]), 7);
    }
}

#[test]
fn an_sbcl_with_other_internals_is_refused_and_runs_untouched() {
    let alter =
        "(without-package-locks (unintern 'sb-c::generate-code :sb-c)) (save-lisp-and-die \"other.core\")";
    for sbcl in sbcls() {
        let scratch = Scratch::new();
        scratch.write("alter.lisp", alter).write("run.lisp", "(defun f () 42) (princ (f))");
        assert!(scratch.command(&sbcl).args(["--script", "alter.lisp"]).output().unwrap().status.success());
        // With an empty cache, and with the hooks that the sound core compiled.
        for _ in 0..2 {
            let run = |core: &[&str]| {
                let mut command = scratch.opcost(&["run", "--", &sbcl]);
                command
                    .args(core)
                    .args(["--script", "run.lisp"])
                    .env("XDG_CACHE_HOME", scratch.path("cache"))
                    .output()
                    .unwrap()
            };
            let output = run(&["--core", "other.core"]);
            assert_eq!((text(&output.stdout), output.status.code()), ("42".into(), Some(125)));
            assert!(text(&output.stderr).contains("internals"), "{}", text(&output.stderr));
            assert!(run(&[]).status.success());
        }
    }
}
