//! A base and a head.

use super::*;

const CHANGE: [&str; 5] = ["name", "base_count", "head_count", "difference", "change"];

fn compare(base: &str, head: &str) -> Value {
    Dumps::with(&[("base.txt", base), ("head.txt", head)]).report(&["base.txt", "head.txt"])
}

#[test]
fn one_sided_rows_stay_and_the_largest_difference_leads() {
    let counts = |ops: [(&str, u32); 3]| {
        dump(&ops.map(|(op, count)| format!("opcode[{op}].execution_count : {count}\n")).concat())
    };
    let report = compare(
        &counts([("NOP", 1), ("POP_TOP", 1000), ("SWAP", 40)]),
        &counts([("NOP", 3), ("POP_TOP", 1100), ("COPY", 500)]),
    );
    assert_eq!(
        rows(&report, "execution_counts", &CHANGE),
        json!([
            ["COPY", 0, 500, 500, null],
            ["POP_TOP", 1000, 1100, 100, 0.1],
            ["SWAP", 40, 0, -40, -1.0],
            ["NOP", 1, 3, 2, 2.0]
        ])
    );
}

#[test]
fn a_top_ten_is_joined_before_it_is_cut() {
    let deferred = |count: fn(u32) -> u32| {
        dump(
            &(1..=12)
                .map(|op| format!("opcode[OP{op}].specialization.deferred : {}\n", count(op)))
                .collect::<String>(),
        )
    };
    let report = compare(&deferred(|op| op * 10), &deferred(|op| if op == 1 { 1000 } else { op * 10 }));
    let rows = rows(&report, "deferred", &CHANGE);
    assert_eq!(rows[0], json!(["OP1", 10, 1000, 990, 99.0]));
    // The base's ten, and the head's newcomer.
    assert_eq!(rows.as_array().unwrap().len(), 11);
    assert_eq!(row(&report, "deferred", "OP3")["head_count"], 30);
}

#[test]
fn what_one_side_did_not_record_is_missing() {
    let report = compare(V3_11, V3_14);
    assert_eq!(report["title"], "Pystats of CPython 3.11 (base) and CPython 3.14 (head)");
    let uops = row(&report, "traces", "Uops executed");
    assert_eq!([&uops["base_count"], &uops["head_count"]], [&Value::Null, &json!(33_331_847)]);
    assert_eq!(row(&report, "uop_counts", "_BINARY_OP")["base_count"], Value::Null);
    assert_eq!(row(&report, "family_kinds:BINARY_SUBSCR", "hit")["base_count"], 100_099);
    assert_eq!(row(&report, "family_kinds:TO_BOOL", "deferred")["head_count"], 247);
}

#[test]
fn different_numbers_of_dumps_are_pointed_out() {
    let scratch = Dumps::with(&[("d/a.txt", V3_14), ("d/b.txt", V3_14)]);
    assert_notes(&scratch.report(&["d/a.txt", "d"]), "different numbers of dumps, 1 and 2");
}
