//! Counts against those worked out by hand.

use super::{count, fixture, markers, record, recording, script};
use crate::support::{Counts, Scratch, Sums, repository, sbcls};
use opcost::profile::{Exit, Metric};
use std::collections::BTreeMap;

#[test]
fn loops_recursion_and_non_local_exits() {
    for sbcl in sbcls() {
        let (printed, recording) = script(&sbcl, "control.lisp");
        let counts = &recording.counts();
        assert_eq!(printed.trim(), "6765");
        assert_eq!(markers(counts, "NESTED-LOOPS"), [100, 300]);
        // (fib 20) has fib(21) = 10,946 leaves, and one inner call fewer.
        assert_eq!(count(counts, "FIB", "XEP-ALLOCATE-FRAME"), 21_891);
        assert_eq!(count(counts, "FIB", "$GENERIC-+$"), 10_945);
        assert_eq!(count(counts, "FIB", "$GENERIC--$"), 21_890);
        assert_eq!(markers(counts, "THROWS"), [1000, 500]);
        assert_eq!(count(counts, "THROWS", "NLX-ENTRY"), 500);
        assert_eq!(count(counts, "THROW-IF-ODD", "$THROW$"), 550);
        assert_eq!(markers(counts, "RETURNS-FROM-CLOSURE"), [25, 15]);
        assert_eq!(markers(counts, "DISPATCHES"), [100, 200]);
        let cleanups = counts
            .sites
            .iter()
            .filter(|(spot, _)| spot.function.name.contains("CLEANS-UP") && spot.op.name.contains("LOGXOR"));
        assert_eq!(cleanups.map(|(_, tally)| tally[Metric::Count]).sum::<u64>(), 100);
        assert_eq!(count(counts, "CLEANS-UP", "LOGIOR"), 50);
    }
}

#[test]
fn handled_errors() {
    for sbcl in sbcls() {
        let counts = script(&sbcl, "errors.lisp").1.counts();
        for function in ["WRONG-TYPE", "OUT-OF-BOUNDS", "FLOAT-TRAP", "UNBOUND"] {
            assert_eq!(markers(&counts, function), [100, 75], "{function} on {sbcl}");
        }
        assert_eq!(markers(&counts, "RESTARTED"), [100, 100]);
        assert_eq!(count(&counts, "RESTARTED-KEY", "UNKNOWN-KEY-ARG-ERROR"), 25);
        assert_eq!(count(&counts, "RESTARTED-KEY", "$RETURN"), 100);
    }
}

/// Runs a script with a counter on every VOP, and so wherever flags are live.
fn with_every_counter(sbcl: &str, file: &str) -> (String, Counts) {
    let hook = fixture("every-vop.lisp");
    let (printed, recording) =
        record(&Scratch::new(), &[], &[sbcl, "--noinform", "--load", &hook, "--script", file]);
    (printed, recording.counts())
}

#[test]
fn live_flags_survive_a_counter() {
    let sum: u64 = (0..500).map(|a| a ^ 500).chain((501..777).map(|a| a | 500)).sum();
    for sbcl in sbcls() {
        let (printed, usual) = script(&sbcl, "flags.lisp");
        for (printed, counts) in
            [(printed, usual.counts()), with_every_counter(&sbcl, &fixture("flags.lisp"))]
        {
            assert_eq!(printed, format!("\n777 \n{sum} "));
            assert_eq!(count(&counts, "TRIPS", "FAST-+"), 777);
            assert_eq!(markers(&counts, "ORDER"), [500, 276]);
        }
    }
}

#[test]
fn derived_counts_and_sizes_equal_those_with_a_counter_on_every_vop() {
    let files = [
        fixture("control.lisp"),
        fixture("errors.lisp"),
        repository("examples/words.lisp").to_str().unwrap().into(),
    ];
    let of_the_script = |counts: Counts| {
        let sites = counts.sites.into_iter();
        sites.filter(|(spot, _)| !spot.function.file.ends_with("every-vop.lisp")).collect::<BTreeMap<_, _>>()
    };
    for sbcl in sbcls() {
        for file in &files {
            let (printed, usual) = record(&Scratch::new(), &[], &[&sbcl, "--script", file]);
            let (printed_too, every) = with_every_counter(&sbcl, file);
            assert_eq!(printed, printed_too);
            assert_eq!(of_the_script(usual.counts()), of_the_script(every), "{file} on {sbcl}");
        }
    }
}

#[test]
fn bytes_costs_and_routines_are_the_compilers_own() {
    let asked = "(let* ((table (sb-kernel:%code-debug-info sb-fasl:*assembler-routines*))
                        (place (gethash 'sb-vm::generic-+ (if (listp table) (first table) table))))
                   (format t \"~D ~D\" (sb-c::template-cost (sb-c::template-or-lose 'sb-vm::generic-+))
                           (- (1+ (second place)) (first place))))";
    for sbcl in sbcls() {
        let scratch = Scratch::new();
        let answer =
            scratch.write("ask.lisp", asked).command(&sbcl).args(["--script", "ask.lisp"]).output().unwrap();
        let answer: Vec<u64> =
            crate::support::text(&answer.stdout).split(' ').map(|word| word.parse().unwrap()).collect();
        let counts = script(&sbcl, "control.lisp").1.counts();
        let fib = || counts.sites.iter().filter(|(spot, _)| spot.function.name == "FIB");
        let tally = |name: &str| *fib().find(|(spot, _)| &*spot.op.name == name).unwrap().1;
        let add = tally("GENERIC-+");
        assert_eq!(
            (add.get(Metric::OwnCost), add.get(Metric::RoutineBytes)),
            (Some(10_945 * answer[0]), Some(10_945 * answer[1]))
        );
        // POP [RBP+8], without the function's header; and a short jump.
        assert_eq!(tally("XEP-ALLOCATE-FRAME").get(Metric::Bytes), Some(3 * 21_891));
        assert_eq!(tally("BRANCH-IF").get(Metric::Bytes), Some(2 * 21_891));
        assert_eq!(tally("BRANCH-IF").get(Metric::RoutineBytes), Some(0));
    }
}

#[test]
fn threads_lose_no_counts() {
    for sbcl in sbcls() {
        assert_eq!(count(&script(&sbcl, "threads.lisp").1.counts(), "SPIN", "LOGXOR"), 3 * 2 * 20_000_000);
    }
}

#[test]
fn counts_survive_a_fork_and_sigkill() {
    for sbcl in sbcls() {
        let (_, profile) = Scratch::new().record(&[], &[&sbcl, "--script", &fixture("fork-and-kill.lisp")]);
        assert_eq!(profile.runs[0].exit, Some(Exit::Signal(9)));
        let recording = recording(profile);
        assert_eq!(recording.processes, Some(2));
        assert_eq!(count(&recording.counts(), "SPIN", "LOGXOR"), 1230);
        assert_eq!(count(&recording.counts(), "SPIN", "XEP-ALLOCATE-FRAME"), 3);
    }
}

#[test]
fn a_loop_that_timeouts_interrupt_counts_each_trip() {
    let program = "(declaim (type (simple-array fixnum (1)) *trips*))
                   (defglobal *trips* (make-array 1 :element-type 'fixnum))
                   (defun spin (trips)
                     (declare (type (simple-array fixnum (1)) trips) (optimize speed (safety 0)))
                     (loop (if (oddp (aref trips 0)) (incf (aref trips 0) 3) (incf (aref trips 0)))))
                   (dotimes (i 50) (handler-case (with-timeout 0.002 (spin *trips*)) (timeout ())))
                   (princ (aref *trips* 0))";
    for sbcl in sbcls() {
        let scratch = Scratch::new();
        let (printed, recording) =
            record(scratch.write("a.lisp", program), &[], &[&sbcl, "--script", "a.lisp"]);
        let sum: u64 = printed.parse().unwrap();
        let (stores, started) =
            (sum / 4 * 2 + sum % 4, count(&recording.counts(), "SPIN", "DATA-VECTOR-SET"));
        // A store that was entered and interrupted counts as started.
        assert!((stores..=stores + 50).contains(&started), "{started} for {stores}");
    }
}

#[test]
fn compile_time_is_kept_apart() {
    for sbcl in sbcls() {
        let recording = script(&sbcl, "compile-time.lisp").1;
        assert_eq!(count(&recording.counts(), "SPIN", "LOGXOR"), 54_000);
        assert_eq!(count(&recording.counts(), "MADE", "LOGIOR"), 7);
        assert_eq!(count(&recording.compile_time(), "SPIN", "LOGXOR"), 600_321);
    }
}

#[test]
fn gc_time_is_sbcls_own_figure() {
    let program = "(defun collect () (dotimes (i 5) (gc :full t))) (collect) (princ *gc-run-time*)";
    for sbcl in sbcls() {
        let scratch = Scratch::new();
        let (printed, recording) =
            record(scratch.write("a.lisp", program), &[], &[&sbcl, "--script", "a.lisp"]);
        assert_eq!(recording.counts().no_op.get(Metric::GcNs), Some(printed.parse::<u64>().unwrap() * 1000));
        assert!(recording.notes.iter().any(|note| note.to_string().contains("precompiled")));
    }
}

#[test]
fn regions_nest_and_keep_their_counts_at_death() {
    let program = "(defun spin (n) (declare (fixnum n)) (let ((sum 0)) (declare (fixnum sum)) (dotimes (i n sum) (setf sum (logxor sum i)))))
                   (defun nest (depth) (opcost:with-region (\"r\") (spin 10) (when (plusp depth) (nest (1- depth)))))
                   (spin 1)
                   (nest 2)
                   (opcost:with-region (\"last\")
                     (sb-thread:join-thread (sb-thread:make-thread #'spin :arguments 100))
                     (nest 0)
                     (spin 1000)
                     (sb-unix:unix-kill (sb-unix:unix-getpid) 9))";
    for sbcl in sbcls() {
        let (_, profile) =
            Scratch::new().write("a.lisp", program).record(&[], &[&sbcl, "--script", "a.lisp"]);
        let (recording, paths) = (recording(profile), [&[][..], &["r"], &["last"], &["last", "r"]]);
        assert_eq!(paths.map(|path| count(&recording.in_path(path), "SPIN", "LOGXOR")), [1, 30, 1100, 10]);
    }
}

#[test]
fn lisp_reads_its_own_counts() {
    let api = repository("src/runtime/sbcl/lisp/opcost.lisp");
    for sbcl in sbcls() {
        let (printed, recording) = script(&sbcl, "api.lisp");
        assert_eq!(printed, "T VALUE 3 3 4324 4324 5 NIL NIL ");
        assert_eq!(count(&recording.in_region("outer"), "SPIN", "LOGXOR"), 4320);
        assert_eq!(count(&recording.in_region("INNER"), "SPIN", "LOGXOR"), 300);
        assert_eq!(count(&recording.counts(), "SPIN", "LOGXOR"), 4329);

        let own_copy =
            [&sbcl, "--noinform", "--load", api.to_str().unwrap(), "--script", &fixture("api.lisp")];
        assert_eq!(record(&Scratch::new(), &[], &own_copy).0, printed);
        let plain = Scratch::new().command(&sbcl).args(&own_copy[1..]).output().unwrap();
        assert_eq!(plain.stdout, b"NIL VALUE NIL 3 NIL NIL NIL NIL NIL ");
    }
}

#[test]
fn new_threads_the_collector_and_requests_do_not_wait_for_each_other() {
    for sbcl in sbcls() {
        let command =
            ["timeout", "-s", "KILL", "120", &sbcl, "--script", &super::fixture("busy-threads.lisp")];
        assert_eq!(super::record(&Scratch::new(), &[], &command).0, "done");
    }
}
