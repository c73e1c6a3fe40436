use super::sample::{add_site, changed, flat, full, function, merged, ran};
use super::{Desk, assert_has, pick};
use opcost::profile::{Profile, Seed};
use serde_json::json;

/// From 1,650 to 2,090.
fn two_builds() -> Desk {
    let base = flat(&[("LOAD_FAST", 100, 10), ("STORE_FAST", 10, 5), ("CALL", 6, 100), ("NOP", 7, 0)]);
    let head = flat(&[("LOAD_FAST", 150, 12), ("STORE_FAST", 10, 5), ("SWAP", 8, 30), ("NOP", 7, 0)]);
    Desk::with_both(&base, &head)
}

#[test]
fn a_change_splits_into_count_and_unit_cost() {
    let table = &two_builds().json("diff")["tables"][0];
    let keys = "name only_in count_delta count_change cost_delta cost_from_count cost_from_unit_cost";
    assert_eq!(
        pick(&table["rows"], keys),
        json!([
            ["LOAD_FAST", null, 50, 0.5, 800, 500, 300],
            ["CALL", "base", -6, -1.0, -600, -600, 0],
            ["SWAP", "head", 8, null, 240, 240, 0],
            ["NOP", null, 0, 0.0, 0, 0, 0],
            ["STORE_FAST", null, 0, 0.0, 0, 0, 0],
        ])
    );
    let keys = "base_count head_count cost_delta cost_from_count cost_from_unit_cost";
    assert_eq!(pick(&table["total"], keys), json!([123, 175, 440, 140, 300]));
    assert_eq!(pick(&table["total"], "base_cost head_cost cost_change"), json!([1650, 2090, 440.0 / 1650.0]));
}

#[test]
fn people_see_what_changed_and_the_one_sided_totals() {
    let text = two_builds().text("diff");
    for part in
        ["Ran more often", "1,650 → 2,090 (×1.2667)", "Only in the base: 1 row, cost 600", "builds differ"]
    {
        assert_has(&text, part);
    }
    assert!(!text.contains("STORE_FAST"), "{text}");
}

#[test]
fn the_rest_and_a_class_sum_their_ops_splits() {
    let desk = two_builds();
    let other = &desk.json("diff --top 1")["tables"][0]["other"];
    assert_eq!(pick(other, "cost_delta share_of_total"), json!([-360, -360.0 / 1650.0]));
    let classes = desk.rows("diff --view classes", "name cost_from_count cost_from_unit_cost");
    assert_eq!(classes[0], json!(["Locals", 500, 300]));
}

#[test]
fn each_side_can_have_its_own_table() {
    let desk = Desk::with_both(&full(), &full());
    desk.write("faster.toml", "default = 'size'\n[costs]\nLOAD_FAST = 7");
    let rows = desk.rows("diff --head-cost faster.toml", "name cost_from_count cost_from_unit_cost");
    assert_eq!(rows[0], json!(["LOAD_FAST", 0, -3000]));
}

#[test]
fn runtimes_pair_up_by_version() {
    let of = |version: &str, count| {
        changed(&flat(&[("NOP", count, 1)]), |_, r| r.runtime.version = version.into())
    };
    let base = merged(merged(of("3.13.1", 1), of("3.14.7", 10)), of("3.12.0", 100));
    let desk = Desk::with_both(&base, &merged(of("3.14.8", 20), of("3.13.1", 3)));
    let report = desk.json("diff");
    let tables = report["tables"].as_array().unwrap().iter();
    assert_eq!(
        tables.map(|table| json!([table["runtime"], table["total"]["cost_delta"]])).collect::<Vec<_>>(),
        [
            json!(["CPython 3.12.0", -100]),
            json!(["CPython 3.13.1", 2]),
            json!(["CPython 3.14.7 → CPython 3.14.8", 10])
        ]
    );
    assert_has(&report["notes"].to_string(), "CPython 3.12.0 ran only in the base");
}

#[test]
fn different_conditions_are_told() {
    let head = changed(&full(), |run, _| {
        run.command.push("--fast".into());
        run.thresholds.insert("warmup".into(), 1);
        run.seed = Some(Seed::Fixed("7".into()));
    });
    assert_eq!(
        Desk::with_both(&full(), &head).json("diff")["notes"],
        json!([
            "The commands differ: `python3 app.py` in the base, `python3 app.py --fast` in the head.",
            "The thresholds differ: stock in the base, warmup=1 in the head.",
            "The hash seeds differ: 0 in the base, 7 in the head.",
        ])
    );
}

/// Each function's file, name, first line and the op on each of its next lines, which all ran 10 times.
fn program(functions: &[(&str, &str, u32, &[&str])]) -> Profile {
    let mut profile = flat(&[("A", 0, 1), ("B", 0, 1), ("C", 0, 1), ("NEW", 0, 7)]);
    for &(file, name, first, ops) in functions {
        for (index, op) in (1..).zip(ops) {
            add_site(&mut profile, &function(file, name, first), (first + index, index * 2), op, ran(10));
        }
    }
    profile
}

#[test]
fn moved_functions_and_lines_are_matched() {
    let base = program(&[
        ("app.py", "steady", 1, &["A", "B"]),
        ("app.py", "slower", 10, &["A", "B", "C"]),
        ("app.py", "<lambda>", 20, &["B"]),
        ("app.py", "<lambda>", 30, &["C"]),
        ("/old/lib/json/decoder.py", "decode", 1, &["A"]),
    ]);
    let head = program(&[
        ("app.py", "slower", 1, &["A", "NEW", "B", "C"]),
        ("app.py", "steady", 10, &["A", "B"]),
        ("app.py", "<lambda>", 20, &["A"]),
        ("app.py", "<lambda>", 30, &["B"]),
        ("app.py", "<lambda>", 40, &["C"]),
        ("/new/lib/json/decoder.py", "decode", 5, &["A"]),
    ]);
    let desk = Desk::with_both(&base, &head);
    let changes = |view: &str| {
        let mut rows = desk.rows(&format!("diff --view {view}"), "function line only_in cost_delta");
        rows.as_array_mut().unwrap().retain(|row| row[3] != 0);
        rows
    };
    assert_eq!(changes("functions"), json!([["slower", 1, null, 70], ["<lambda>", 20, "head", 10]]));
    assert_eq!(changes("lines"), json!([["slower", 3, "head", 70], ["<lambda>", 21, "head", 10]]));
    let back = desk.rows("diff opcost.json opcost.old.json --view lines", "function line only_in cost_delta");
    assert_eq!(back[0], json!(["slower", 3, "base", -70]));
}

#[test]
fn people_get_no_table_when_nothing_changed() {
    let desk = Desk::with_both(&flat(&[("NOP", 1, 1)]), &flat(&[("NOP", 1, 1)]));
    for format in ["table", "markdown"] {
        let text = desk.text(&format!("diff --format {format}"));
        assert!(text.contains("Nothing changed.") && !text.contains(['|', '─']), "{text}");
    }
}
