//! The same commands on what real runtimes recorded.

use super::{Desk, assert_has, pick};
use crate::support::{JIT_PYTHONS, PYTHONS, Scratch, python, text};
use serde_json::json;

#[test]
fn every_op_of_every_pinned_cpython_has_a_class() {
    for version in PYTHONS {
        let flags: &[&str] = if JIT_PYTHONS.contains(&version) { &["--jit"] } else { &[] };
        let (_, profile) = Scratch::new().record(flags, &[&python(version), "-c", "pass"]);
        let mut ops = Desk::with(&profile).rows("classes --match '$'", "name class");
        let ops = ops.as_array_mut().unwrap();
        assert!(ops.len() > 150, "{version} lists {} ops", ops.len());
        ops.retain(|op| op[1].is_null());
        assert!(ops.is_empty(), "{version}: {ops:?}");
    }
}

const TEST: &str = "
from work import total, other
def test_it():
    assert total(2_000_000) > 0 and other() == 1
";
const WORK: &str = "
def total(n):
    result = 0
    for i in range(n):
        result += 1
    return result

def other():
    return 1
";

#[test]
fn two_cold_checkouts_of_a_pytest_suite_gate_soundly() {
    let command = [&*python("3.14"), "-m", "pytest", "-q", "-p", "no:cacheprovider"].map(String::from);
    let checkout = |work: &str, flags: &[&str]| {
        let scratch = Scratch::new();
        scratch.write("test_work.py", TEST).write("work.py", work);
        let (output, profile) = scratch.record(flags, &command.each_ref().map(String::as_str));
        assert!(output.status.success(), "{}", text(&output.stdout));
        profile
    };
    let warm = ["--warmup", "--detail"];
    let base = checkout(WORK, &warm);
    Desk::with_both(&base, &checkout(WORK, &warm)).text("diff --fail-over 0.1% --allow-different time");

    let slower = WORK.replace("    return 1", "    for i in range(100_000):\n        -i\n    return 1");
    let head = checkout(&format!("# Every line has moved.\n\n{slower}"), &warm);
    let desk = Desk::with_both(&base, &head);
    assert_has(&desk.exits(3, "diff --fail-over 0.5%"), "Gate FAILED");
    let functions = &desk.json("diff --view functions --only work.py")["tables"][0]["rows"];
    assert_eq!(pick(&functions[0], "function line only_in"), json!(["other", 10, null]));
    assert_eq!(pick(&functions[1], "count_delta"), json!([0]));

    Desk::with_both(&checkout(WORK, &[]), &head).refuses("diff --fail-over 0.5%", "--warmup");
}
