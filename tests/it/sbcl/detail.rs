//! Functions, lines and time.

use super::{count, fixture, record, script};
use crate::support::{Scratch, sbcls};

#[test]
fn vops_have_their_function_package_and_line() {
    let source = std::fs::read_to_string(fixture("lines.lisp")).unwrap();
    for sbcl in sbcls() {
        let scratch = Scratch::new();
        scratch.write("lines.lisp", &source).write("build.lisp", "(load (compile-file \"lines.lisp\"))");
        for (flags, file) in
            [(&[][..], "lines.lisp"), (&["--detail"], "lines.lisp"), (&["--detail"], "build.lisp")]
        {
            let counts = record(&scratch, flags, &[&sbcl, "--script", file]).1.counts;
            let functions = &counts.detail.as_ref().unwrap().functions;
            let sites = || {
                functions.iter().flat_map(|(function, sites)| sites.iter().map(move |site| (function, site)))
            };
            let find = |part| {
                let (function, (site, tally)) =
                    sites().find(|(_, (site, _))| site.op.name.contains(part)).unwrap();
                assert_eq!(
                    (&*function.file, function.package.as_deref()),
                    ("lines.lisp", Some("COMMON-LISP-USER"))
                );
                (&*function.name, function.first_line, site.line, tally.count)
            };
            assert_eq!(find("LOGXOR"), ("MIX", Some(5), Some(14), 5));
            assert_eq!(find("LOGIOR"), ("(FLET LOCAL :IN MIX)", Some(8), Some(10), 5));
            for (op, total) in &counts.ops {
                let of_op = sites().filter(|(_, (site, _))| site.op == *op);
                assert_eq!(of_op.map(|(_, (_, tally))| tally.count).sum::<u64>(), total.count);
            }
            assert_eq!(counts.outside_time.is_some(), !flags.is_empty());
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
            record(Scratch::new().write("a.lisp", program), &[], &[&sbcl, "--script", "a.lisp"]).1.counts;
        assert_eq!(count(&counts, "(LAMBDA (N))", "LOGXOR"), 1);
    }
}

#[test]
fn a_source_that_is_gone_gives_no_lines() {
    let program = "(defun f () (delete-file *load-truename*)) (f)";
    let scratch = Scratch::new();
    let counts = record(scratch.write("a.lisp", program), &[], &[&sbcls()[0], "--script", "a.lisp"]).1.counts;
    let functions = counts.detail.unwrap().functions;
    assert!(functions.keys().any(|function| function.name == "F"));
    assert!(functions.values().flatten().all(|(site, _)| site.line.is_none()));
}

/// One VOP takes nearly all the time, so this holds however the sampler is scheduled.
#[test]
fn time_goes_to_the_vops_that_take_it() {
    for sbcl in sbcls() {
        let counts =
            record(&Scratch::new(), &["--detail"], &[&sbcl, "--script", &fixture("time.lisp")]).1.counts;
        let time = |name: &str| {
            let functions = counts.detail.iter().flat_map(|detail| &detail.functions);
            let sites =
                functions.filter(|(function, _)| function.name == name).flat_map(|(_, sites)| sites.values());
            sites.filter_map(|site| site.time).map(|time| time.ns).sum::<u64>()
        };
        let all: u64 = counts.ops.values().filter_map(|tally| tally.time).map(|time| time.ns).sum();
        assert!(time("ROOT") > all / 2 && time("DIVIDE") == 0, "ROOT has {} of {all} ns", time("ROOT"));
        let slowest = counts.ops.iter().max_by_key(|(_, tally)| tally.time.unwrap_or_default().ns).unwrap().0;
        assert!(slowest.name.contains("SQRT"), "{slowest:?}");
    }
}
