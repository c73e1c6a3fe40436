use super::sample::{changed, flat, full, lisp, merged};
use super::{Desk, pick};
use opcost::profile::{Breakdowns, Metric, Profile};
use serde_json::json;

/// As the first release wrote it. It must never be written again.
const SCHEMA_1: &str = include_str!("../../fixtures/analysis/schema-1.json");

#[test]
fn a_profile_of_the_first_release_opens_whole() {
    assert_eq!(Profile::parse(SCHEMA_1.as_bytes()).unwrap(), merged(full(), lisp()));
}

#[test]
fn the_documented_example_is_a_profile() {
    let page = include_str!("../../../docs/profile-format.md");
    let desk = Desk::with(&full());
    desk.write("toy.json", page.split("```").nth(1).unwrap().trim_start_matches("json"));
    assert_eq!(desk.rows("report toy.json", "name cost"), json!([["ADD", 30000], ["PUSH", 24000]]));
}

#[test]
fn a_damaged_or_newer_profile_is_refused() {
    let desk = Desk::with(&full());
    for (text, cause) in [
        (SCHEMA_1[..SCHEMA_1.len() / 2].into(), "bad.json: the profile is damaged"),
        (SCHEMA_1[..14].into(), "bad.json"),
        (SCHEMA_1.replace(r#""schema":1"#, r#""schema":3"#), "upgrade opcost"),
        (r#"{"format":"opcost-profile","schema":3,"runs":7}"#.into(), "upgrade opcost"),
        (SCHEMA_1.replace(r#""ops":[[0,"#, r#""ops":[[99,"#), "names op 99"),
        (SCHEMA_1.replace(r#""ops":[[0,10]"#, r#""ops":[[0,10],[0,10]"#), "listed twice"),
        (SCHEMA_1.replace(r#""ops":[[0,10]"#, r#""ops":[[0,-10]"#), "damaged"),
        (String::new(), "the file is empty"),
        ("Dear reader,\n".into(), "not an opcost profile"),
        (desk.text("report --format json"), "is a report"),
    ] {
        desk.write("bad.json", text);
        desk.refuses("report bad.json", cause);
    }
    desk.write("opcost.json.gz", b"\x1f\x8b\x08\0\0\0\0\0\0\x03\x03\0\0\0\0\0\0\0\0\0");
    desk.refuses("report opcost.json.gz", "is compressed; unpack it with `gunzip`");
    std::fs::File::create(desk.path("huge.json")).unwrap().set_len(1_000_000_001).unwrap();
    desk.refuses("report huge.json", "over the limit of 1000 MB");
    desk.refuses("report none.json", "cannot read none.json");
    desk.refuses("diff", "there is no opcost.old.json");
}

#[test]
fn merging_adds_counts_but_not_sizes_and_keeps_builds_apart() {
    let desk = Desk::with_both(&changed(&full(), |_, r| r.runtime.build = Some("ffffffff".into())), &full());
    desk.text("merge -o a.json opcost.json opcost.old.json opcost.json");
    desk.text("merge -o b.json opcost.old.json opcost.json opcost.json");
    assert_eq!(std::fs::read(desk.path("a.json")).unwrap(), std::fs::read(desk.path("b.json")).unwrap());
    let report = desk.json("report a.json");
    assert_eq!(pick(&report["runs"], "repeats user_ns"), json!([[3, 6_000_000]]));
    let tables = &report["tables"];
    assert_eq!(
        pick(tables, "runtime"),
        json!([["CPython 3.15.1 (build 01234567)"], ["CPython 3.15.1 (build ffffffff)"]])
    );
    assert_eq!(pick(&tables[0]["rows"][0], "count size"), json!([2000, 10]));
    assert_eq!(pick(&tables[1]["rows"][0], "count size"), json!([1000, 10]));
}

#[test]
fn a_sum_with_a_part_that_was_not_recorded_is_not_recorded() {
    let sum = merged(full(), flat(&[("LOAD_ATTR_SLOT", 10, 40)]));
    let recording = &sum.recordings[0];
    assert!(recording.breakdowns == Breakdowns::default() && !recording.metrics.has(Metric::TracesCompiled));
    let rows = Desk::with(&sum).rows("report", "count misses time_ns");
    assert_eq!((&rows[0], &rows[1]), (&json!([1000, null, null]), &json!([100, null, null])));
}

#[test]
fn a_merge_that_cannot_be_right_writes_nothing() {
    for (other, cause) in [((1 << 63, 1), "overflows"), ((1, 2), "size of NOP in CPython 3.15.1 (1 and 2)")] {
        let desk = Desk::with_both(&flat(&[("NOP", 1 << 63, 1)]), &flat(&[("NOP", other.0, other.1)]));
        desk.refuses("merge -o sum.json opcost.old.json opcost.json", cause);
        assert!(!desk.path("sum.json").exists());
    }
}

#[test]
fn no_output_replaces_an_input() {
    let desk = Desk::with_both(&full(), &full());
    for line in ["report -o", "report --save-costs", "diff -o", "merge opcost.json -o"] {
        desk.refuses(&format!("{line} ./opcost.json"), "is an input");
    }
    assert_eq!(Profile::read(desk.path("opcost.json")).unwrap(), full());
}
