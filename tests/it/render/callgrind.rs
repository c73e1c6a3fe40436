//! Callgrind files, as Valgrind's own reader sees them.

use super::{sample, written};
use crate::support::callgrind_annotate;
use opcost::render::{self, Format, Table};

/// The output of `callgrind_annotate`, with single spaces and no percentages.
fn annotated(tables: Vec<Table>) -> String {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("app.py"), "def work(point):\n    x = point.x\n    return x\n")
        .unwrap();
    std::fs::write(folder.path().join("out"), written(&sample::report(tables), Format::Callgrind, None))
        .unwrap();
    let output = callgrind_annotate()
        .args(["--show-percs=no", "--threshold=100", "out"])
        .current_dir(&folder)
        .output()
        .unwrap();
    assert!(output.status.success() && output.stderr.is_empty(), "{output:?}");
    String::from_utf8(output.stdout).unwrap().split_whitespace().collect::<Vec<_>>().join(" ")
}

#[test]
fn totals_functions_and_lines_are_read_back() {
    let text = annotated(vec![sample::app_lines()]);
    for expected in [
        "Events recorded: Cost Count Misses",
        "7,230 723 7 PROGRAM TOTALS",
        "7,000 700 7 app.py:work",
        "200 20 0 app.py:(SETF X)",
        "7,000 700 7 x = point.x",
    ] {
        assert!(text.contains(expected), "no `{expected}` in {text}");
    }
}

#[test]
fn two_runtimes_are_not_added_up() {
    let other = Table { runtime: Some("CPython 3.15.1".into()), ..sample::app_lines() };
    let text = annotated(vec![sample::app_lines(), other]);
    assert!(text.contains("7,000 700 7 7,000 700 7 x = point.x"), "{text}");
}

#[test]
fn a_report_with_no_lines_is_refused() {
    let error = render::write(&sample::report(vec![sample::ops()]), Format::Callgrind, None, &mut Vec::new());
    assert!(error.unwrap_err().to_string().contains("--detail"));
}
