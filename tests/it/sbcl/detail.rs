//! Functions, lines and time.

use super::{count, fixture, record, script};
use crate::support::{Scratch, Sums, sbcls};
use opcost::profile::Metric;

#[test]
fn vops_have_their_function_package_and_line() {
    let source = std::fs::read_to_string(fixture("lines.lisp")).unwrap();
    for sbcl in sbcls() {
        let scratch = Scratch::new();
        scratch.write("lines.lisp", &source).write("build.lisp", "(load (compile-file \"lines.lisp\"))");
        for (flags, file) in
            [(&[][..], "lines.lisp"), (&["--detail"], "lines.lisp"), (&["--detail"], "build.lisp")]
        {
            let counts = record(&scratch, flags, &[&sbcl, "--script", file]).1.counts();
            let find = |part| {
                let (site, tally) =
                    counts.sites.iter().find(|(site, _)| site.op.name.contains(part)).unwrap();
                let function = &site.function;
                assert_eq!(
                    (&*function.file, function.package.as_deref()),
                    ("lines.lisp", Some("COMMON-LISP-USER"))
                );
                (&*function.name, function.first_line, site.line, tally[Metric::Count])
            };
            assert_eq!(find("LOGXOR"), ("MIX", Some(5), Some(14), 5));
            assert_eq!(find("LOGIOR"), ("(FLET LOCAL :IN MIX)", Some(8), Some(10), 5));
            for (op, total) in &counts.ops {
                let of_op = counts.sites.iter().filter(|(site, _)| site.op == *op);
                assert_eq!(of_op.map(|(_, tally)| tally[Metric::Count]).sum::<u64>(), total[Metric::Count]);
            }
            assert_eq!(counts.no_op.get(Metric::Ns).is_some(), !flags.is_empty());
        }
    }
}

#[test]
fn a_functions_counts_include_its_methods_and_local_functions_from_any_package() {
    for sbcl in sbcls() {
        assert_eq!(script(&sbcl, "methods.lisp").0, "21 21 300 4000 ");
    }
}

#[test]
fn code_compiled_in_a_deleted_package_is_counted() {
    let program = "(let ((*package* (make-package :gone)))
                     (delete-package *package*)
                     (funcall (compile nil '(lambda (n) (declare (fixnum n)) (logxor n 5))) 1))";
    for sbcl in sbcls() {
        let counts =
            record(Scratch::new().write("a.lisp", program), &[], &[&sbcl, "--script", "a.lisp"]).1.counts();
        assert_eq!(count(&counts, "(LAMBDA (N))", "LOGXOR"), 1);
    }
}

#[test]
fn a_source_that_is_gone_gives_no_lines() {
    let program = "(defun f () (delete-file *load-truename*)) (f)";
    let scratch = Scratch::new();
    let counts =
        record(scratch.write("a.lisp", program), &[], &[&sbcls()[0], "--script", "a.lisp"]).1.counts();
    assert!(counts.sites.keys().any(|site| site.function.name == "F"));
    assert!(counts.sites.keys().all(|site| site.line.is_none()));
}

/// One VOP takes nearly all the time, so this holds however the sampler is scheduled.
#[test]
fn time_goes_to_the_vops_that_take_it() {
    for sbcl in sbcls() {
        let counts =
            record(&Scratch::new(), &["--detail"], &[&sbcl, "--script", &fixture("time.lisp")]).1.counts();
        let time = |name: &str| {
            let sites = counts.sites.iter().filter(|(site, _)| site.function.name == name);
            sites.map(|(_, tally)| tally[Metric::Ns]).sum::<u64>()
        };
        let all = counts.total(Metric::Ns);
        assert!(time("ROOT") > all / 2 && time("DIVIDE") == 0, "ROOT has {} of {all} ns", time("ROOT"));
        let slowest = counts.ops.iter().max_by_key(|(_, tally)| tally[Metric::Ns]).unwrap().0;
        assert!(slowest.name.contains("SQRT"), "{slowest:?}");
    }
}
