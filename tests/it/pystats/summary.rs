//! `--json-output`, and summaries as inputs.

use super::*;

#[test]
fn a_summary_gives_the_report_of_its_dumps() {
    for text in [V3_11, V3_13, V3_14] {
        let scratch = Dumps::with(&[("d/a.txt", text), ("d/b.txt", text)]);
        let report = scratch.report(&["d", "--json-output", "d.json"]);
        assert_eq!(scratch.report(&["d.json"]), report);
        let summary = std::fs::read(scratch.path("d.json")).unwrap();
        let mut sorted: Value = serde_json::from_slice(&summary).unwrap();
        sorted.sort_all_objects();
        scratch.write("sorted.json", &format!("{sorted:#}"));
        assert_eq!(scratch.report(&["sorted.json"]), report);
    }
}

#[test]
fn a_summary_has_what_the_script_needs() {
    let text = V3_14.to_owned()
        + "uops[_NOP].metadata.code_size : 47\nopcode[CALL].specialization.failure_kinds[59] : 1\n";
    let scratch = Dumps::with(&[("d/a.txt", &text), ("d/b.txt", &text)]);
    scratch.report(&["d", "--json-output", "d.json"]);
    let summary: Value = serde_json::from_slice(&std::fs::read(scratch.path("d.json")).unwrap()).unwrap();
    for (key, value) in V3_14.lines().map(|line| line.split_once(':').unwrap()) {
        let times = if key.contains("specializable") { 1 } else { 2 };
        assert_eq!(summary[key.trim()], times * value.trim().parse::<u64>().unwrap(), "{key}");
    }
    assert_eq!(summary["uops[_NOP].metadata.code_size"], 47);
    assert_eq!(summary["__nfiles__"], 2);
    assert!(summary["_specialized_instructions"].as_array().unwrap().contains(&json!("LOAD_ATTR_SLOT")));
    assert_eq!(summary["_stats_defines"]["2"], json!(["GENERATOR"]));
    assert_eq!(
        [&summary["_defines"]["4"], &summary["_defines"]["59"]],
        [&json!(["OUT_OF_RANGE"]), &json!([])]
    );
}

#[test]
fn a_summary_s_own_names_and_metadata_are_kept() {
    let summary = json!({
        "opcode[CALL].specializable": 2,
        "opcode[CALL].specialization.failure_kinds[11]": 1,
        "opcode[CALL_SIDEWAYS].execution_count": 3,
        "opcode[CALL_LEN].execution_count": 4,
        "uops[SET_IP].execution_count": 5,
        "__nfiles__": 2,
        "_specialized_instructions": ["CALL_SIDEWAYS"],
        "_defines": {"11": ["ATTR_NOT_THIS", "CALL_TOO_FAR"]},
        "metadata": {"commit_id": "abc"},
    });
    let scratch = Dumps::with(&[("a.json", &summary.to_string())]);
    let report = scratch.report(&["a.json", "--json-output", "b.json"]);
    assert_eq!(row(&report, "family_failures:CALL", "too far")["count"], 1);
    // Even if the Python that ran the script did not know CALL_LEN.
    assert_eq!(row(&report, "effectiveness", "Specialized hits")["count"], 7);
    assert_eq!(row(&report, "uop_counts", "_SET_IP")["count"], 5);
    assert!(
        std::fs::read_to_string(scratch.path("b.json"))
            .unwrap()
            .contains(r#""metadata":{"commit_id":"abc"}"#)
    );
}

#[test]
fn sizes_that_the_script_added_up_are_not_used() {
    let summary = json!({
        "opcode[CALL].specializable": 2,
        "uops[_NOP].execution_count": 10,
        "uops[_NOP].metadata.code_size": 94,
        "__nfiles__": 2,
    });
    let report = Dumps::with(&[("a.json", &summary.to_string())]).report(&["a.json"]);
    assert_eq!(row(&report, "uop_cost", "_NOP")["size"], Value::Null);
    assert_notes(&report, "left out");
}

#[test]
fn a_damaged_summary_is_an_error() {
    for (text, cause) in [
        (r#"{"opcode[NOP].execution_count": 1, "#, "line 1"),
        (r#"{"opcode[NOP].execution_count": "many"}"#, "`opcode[NOP].execution_count` is not a count"),
        (r#"{"opcode[NOP].execution_count": 1.5}"#, "line 1"),
        (r#"{"opcode[NOP].execution_count": 1, "opcode[NOP].execution_count": 2}"#, "twice"),
        (r#"{"opcode[NOP].execution_count": 1, "opcode[9].execution_count": 2}"#, "mixed versions"),
        (r#"{"opcode[NOP].execution_count": 1, "_defines": {"0": ["OTHER."]}}"#, "`OTHER.`"),
        ("{}", "counts no opcode"),
    ] {
        Dumps::with(&[("a.json", text)]).assert_refuses(&["a.json"], &["a.json", cause]);
    }
}
