//! ASDF systems, and dyncount's tables.

use super::{count, fixture, recording};
use crate::support::{Scratch, Sums, sbcls, text};
use opcost::profile::{Metric, Profile, Recording};
use std::path::Path;

/// The files under `folder`, with their times.
fn listing(scratch: &Scratch, folder: &Path) -> String {
    text(&scratch.command("find").arg(folder).args(["-printf", "%p %T@\n"]).output().unwrap().stdout)
}

fn record_with_cache(scratch: &Scratch, sbcl: &str, script: &[&str]) -> (String, Recording) {
    let mut command = scratch.opcost(&["run", "-q", "--", sbcl, "--script"]);
    let output = command.args(script).env("XDG_CACHE_HOME", scratch.path("cache")).output().unwrap();
    assert!(output.status.success(), "{}", text(&output.stderr));
    (text(&output.stdout), recording(Profile::read(scratch.path("opcost.json")).unwrap()))
}

#[test]
fn the_users_fasls_are_left_alone_and_cold_and_warm_runs_agree() {
    let mixer = "(defmacro spun (n) (declare (fixnum n)) (logior n 1))
                 (defun mix (n) (declare (fixnum n)) (spun 1) (logxor n 5))";
    let load = "(asdf:load-asd (truename \"system/mixer.asd\")) (asdf:load-system \"mixer\") (dotimes (i 7) (mix i))";
    for sbcl in sbcls() {
        for (translations, users_fasls) in
            [("", "cache/common-lisp"), ("(asdf:disable-output-translations)", "system")]
        {
            let scratch = Scratch::new();
            scratch
                .write("system/mixer.asd", "(defsystem \"mixer\" :components ((:file \"mixer\")))")
                .write("system/mixer.lisp", mixer)
                .write("run.lisp", &format!("(require :asdf) {translations} {load}"));
            scratch
                .command(&sbcl)
                .args(["--script", "run.lisp"])
                .env("XDG_CACHE_HOME", scratch.path("cache"))
                .output()
                .unwrap();
            let before = listing(&scratch, &scratch.path(users_fasls));
            assert!(before.contains("mixer.fasl"));
            let [cold, warm] = [(); 2].map(|()| record_with_cache(&scratch, &sbcl, &["run.lisp"]).1);
            assert_eq!(count(&cold.counts(), "MIX", "LOGXOR"), 7);
            assert_eq!(cold.counts().ops, warm.counts().ops);
            let expansions =
                [cold, warm].map(|run| count(&run.compile_time(), "(MACRO-FUNCTION SPUN)", "LOGIOR"));
            assert_eq!(expansions, [1, 0]);
            assert_eq!(listing(&scratch, &scratch.path(users_fasls)), before);
        }
    }
}

#[test]
fn testing_and_the_users_own_operations_are_the_program() {
    let systems = "(defclass cl-user::bench-op (non-propagating-operation) ())
        (defsystem \"mixer\" :components ((:file \"mixer\"))
          :perform (cl-user::bench-op (o c) (symbol-call :cl-user :mix 300))
          :perform (test-op (o c) (symbol-call :cl-user :mix 20) (load-system \"mixer/late\")))
        (defsystem \"mixer/late\" :components ((:file \"late\")))";
    let mixer = "(defun mix (n) (dotimes (i n) (setf (get 'mix 'sink) (logxor (the fixnum i) 5))))";
    let run = "(require :asdf) (asdf:load-asd (truename \"mixer.asd\"))
               (asdf:test-system \"mixer\") (asdf:operate 'bench-op \"mixer\")";
    for sbcl in sbcls() {
        let scratch = Scratch::new();
        scratch.write("mixer.asd", systems).write("mixer.lisp", mixer).write("run.lisp", run);
        scratch.write("late.lisp", "(mix 1) (eval-when (:compile-toplevel) (mix 50000))");
        let [cold, warm] = [(); 2].map(|()| record_with_cache(&scratch, &sbcl, &["run.lisp"]).1);
        assert_eq!(count(&cold.counts(), "MIX", "LOGXOR"), 321);
        assert_eq!(count(&warm.counts(), "MIX", "LOGXOR"), 321);
        assert_eq!(count(&cold.compile_time(), "MIX", "LOGXOR"), 50000);
    }
}

#[test]
fn builds_that_the_user_keeps_apart_stay_apart() {
    let run = "(require :asdf)
        (push (intern (second *posix-argv*) :keyword) *features*)
        (asdf:initialize-output-translations
          `(:output-translations (t (,(uiop:getcwd) ,(second *posix-argv*) :**/ :*.*.*)) :ignore-inherited-configuration))
        (asdf:load-asd (truename \"kind.asd\"))
        (let ((*standard-output* (make-broadcast-stream))) (asdf:load-system \"kind\"))
        (princ (kind))";
    for sbcl in sbcls() {
        let scratch = Scratch::new();
        scratch
            .write("kind.asd", "(defsystem \"kind\" :components ((:file \"kind\")))")
            .write("kind.lisp", "(defun kind () #+checked :checked #+fast :fast)")
            .write("run.lisp", run);
        for kind in ["CHECKED", "FAST"] {
            assert_eq!(record_with_cache(&scratch, &sbcl, &["run.lisp", kind]).0, kind);
            assert!(!scratch.path(kind).join(scratch.path("kind.fasl").strip_prefix("/").unwrap()).exists());
        }
    }
}

#[test]
#[ignore = "needs Debian's Lisp libraries; .ci/run runs it"]
fn the_suites_of_cl_ppcre_and_alexandria_pass_and_repeat() {
    for sbcl in sbcls() {
        let scratch = Scratch::new();
        let [cold, warm, again] = [(); 3].map(|()| {
            let (printed, recording) = record_with_cache(&scratch, &sbcl, &[&fixture("suites.lisp")]);
            assert_eq!(printed, "(T T T)");
            recording.counts().ops
        });
        assert!(warm == again, "two warm runs on {sbcl} differ");
        // flexi-streams makes its constant tables while it compiles, and then not again as it loads.
        let [cold, warm] =
            [cold, warm].map(|ops| ops.values().map(|tally| tally[Metric::Count]).sum::<u64>());
        assert!(warm > 1_000_000_000 && warm.abs_diff(cold) < warm / 5000, "{cold} cold, {warm} warm");

        let report = scratch.opcost(&["report", "--view", "classes", "--format", "json"]).output().unwrap();
        let report: serde_json::Value = serde_json::from_slice(&report.stdout).unwrap();
        let classes = include_str!("../../../src/runtime/sbcl/classes.toml");
        let (mut unclassified, mut total) = (0.0, 0.0);
        for row in report["tables"][0]["rows"].as_array().unwrap() {
            let cost = row["cost"].as_f64().unwrap();
            total += cost;
            unclassified += if classes.contains(&format!("name = {}", row["name"])) { 0.0 } else { cost };
        }
        assert!(unclassified < 0.02 * total, "{unclassified} of {total}");
    }
}

#[test]
fn a_dyncount_table_is_an_input_with_its_own_costs() {
    let output =
        Scratch::new().opcost(&["report", "--format", "json", &fixture("dyncount.stats")]).output().unwrap();
    let report: serde_json::Value = serde_json::from_slice(&output.stdout).unwrap();
    let (table, top) = (&report["tables"][0], &report["tables"][0]["rows"][0]);
    assert_eq!(table["runtime"], "SBCL 2.6.5");
    assert_eq!(
        (&top["name"], &top["count"], &top["cost"]),
        (&"CALL".into(), &6_617_363.into(), &172_051_438.into())
    );
}
