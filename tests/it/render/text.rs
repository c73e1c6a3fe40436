//! The terminal table, Markdown, JSON and CSV.

use super::sample::{self, MARKUP, report};
use super::written;
use opcost::render::{Cell, Column, Format, Kind, Table};
use serde_json::{Value, json};
use unicode_width::UnicodeWidthStr;

#[test]
fn a_table_aligns_wide_characters_and_draws_bars() {
    let expected = "\
python3 app.py

CPython 3.14.8
Name                                          Count  Size   Self
──────────────────────────────────────────────────────────────────────────────────────
_GUARD_TYPE_VERSION_AND_LOCK                 23,800    15  50.0%  ██████████
_SET_IP                       9,007,199,254,740,993     –  25.0%  █████
漢字                                              7  2.50  12.5%  ██▌
Other                                             1        12.5%  ██▌
──────────────────────────────────────────────────────────────────────────────────────
Total                         9,007,199,254,764,801
";
    assert_eq!(written(&report(vec![sample::ops()]), Format::Table, None), expected);
}

#[test]
fn a_table_fits_every_width_and_cuts_no_number() {
    let mut report = report(vec![sample::ops(), sample::classes()]);
    report.notes.push("A sentence that is longer than a narrow terminal, and so has to be wrapped.".into());
    for width in 40..120 {
        let text = written(&report, Format::Table, Some(width));
        assert!(text.lines().all(|line| line.width() <= width), "at {width}:\n{text}");
        for figure in ["9,007,199,254,740,993", "2.50", "25.0%", "80.0%"] {
            assert!(text.contains(figure), "no {figure} at {width}:\n{text}");
        }
    }
}

#[test]
fn only_a_narrow_terminal_leaves_out_a_spare_column() {
    let mut table = sample::ops();
    table.columns[3] = table.columns[3].clone().spare();
    let [narrow, wide] =
        [60, 64].map(|width| written(&report(vec![table.clone()]), Format::Table, Some(width)));
    assert!(!narrow.contains("2.50") && narrow.ends_with("A wider terminal also shows: Size.\n"), "{narrow}");
    assert!(wide.contains("2.50") && !wide.contains("wider"), "{wide}");
}

#[test]
fn a_bar_outlasts_spare_columns_and_a_time_never_outlasts_its_uncertainty() {
    let columns = vec![
        Column::new("name", "Name", Kind::Text),
        Column::new("bar", "", Kind::Bar),
        Column::new("time", "Time", Kind::Percent).spare(),
        Column::new("error", "±", Kind::Percent).spare(),
    ];
    let rows = vec![
        vec!["LOAD_FAST".into(), 1.0.into(), 0.5.into(), 0.25.into()].into(),
        vec!["(rest)".into(), Cell::Blank, 0.5.into(), 0.25.into()].into(),
    ];
    let report = report(vec![Table { columns, rows, ..Table::default() }]);
    let [narrow, wide] = [26, 27].map(|width| written(&report, Format::Table, Some(width)));
    assert!(narrow.contains("█████") && !narrow.contains('%') && narrow.contains("Time, ±."), "{narrow}");
    assert!(wide.contains("█████ 50.0% 25.0%"), "{wide}");
    assert!(wide.contains("(rest)") && !narrow.contains("(rest)"), "{narrow}");
}

#[test]
fn stacked_bars_read_without_colour() {
    for format in [Format::Table, Format::Markdown] {
        let text = written(&report(vec![sample::classes()]), format, None);
        assert!(text.contains(&("█".repeat(10) + &"░".repeat(40))), "{text}");
        assert!(text.contains(&"█".repeat(50)), "{text}");
        assert!(text.contains("█ Calls  ░ Guards"), "{text}");
    }
}

#[test]
fn control_characters_reach_no_terminal() {
    let name = "a\x1b]0;title\x07\r\u{9b}b";
    let mut report = report(vec![Table { headings: vec![name.into()], ..sample::names(&[name]) }]);
    report.notes.push(name.into());
    for format in [Format::Table, Format::Markdown, Format::Csv] {
        let text = written(&report, format, None);
        assert!(text.contains("0;title") && !text.contains(|c: char| c.is_control() && c != '\n'), "{text}");
    }
}

#[test]
fn markdown_opens_each_section_once() {
    let under =
        |path: &[&str]| Table { headings: path.iter().map(|&h| h.into()).collect(), ..sample::names(&["x"]) };
    let tables =
        vec![under(&["A", "B"]), under(&["A", "B"]), under(&["A", "C"]), under(&["A"]), under(&["D", "C"])];
    let text = written(&report(tables), Format::Markdown, None);
    let headings: Vec<_> = text.lines().filter(|line| line.starts_with('#')).collect();
    assert_eq!(headings, ["## python3 app.py", "### A", "#### B", "#### C", "### A", "### D", "#### C"]);
}

#[test]
fn markdown_keeps_names_as_text() {
    let mut report = report(vec![sample::names(&["__init__", "_SET_IP <= 8", "[a](b) | <i> @me"])]);
    report.notes = vec!["1. Pass `--only <PATH>` for *it*".into(), "An odd ` <b>".into()];
    report.tables.push(sample::table("output", &[("line", Kind::Verbatim)], vec![vec!["```".into()]]));
    let expected = r"## python3 app.py

1\. Pass `--only <PATH>` for \*it\*

An odd \` \<b\>

### CPython 3.14.8

| Name |
| :-- |
| \__init\_\_ |
| _SET_IP <= 8 |
| \[a\](b) \| \<i\> @<!-- -->me |

````
```
````

";
    assert_eq!(written(&report, Format::Markdown, None), expected);
}

#[test]
fn markdown_makes_no_link_of_an_address() {
    let report = report(vec![sample::names(&["www.example.org", "app/WWW.py", "https://example.org"])]);
    let text = written(&report, Format::Markdown, None);
    for row in ["| www<!-- -->.example.org |", "| app/WWW<!-- -->.py |", "| https<!-- -->://example.org |"] {
        assert!(text.contains(row), "{text}");
    }
}

#[test]
fn json_has_exact_numbers_nulls_and_inner_rows() {
    let mut report = report(vec![sample::ops(), sample::app_lines()]);
    report.fields.insert("verdict".into(), "same".into());
    let json: Value = serde_json::from_str(&written(&report, Format::Json, None)).unwrap();
    assert_eq!((&json["schema"], &json["verdict"]), (&json!(1), &json!("same")));
    let (ops, lines) = (&json["tables"][0], &json["tables"][1]);
    assert_eq!((&ops["view"], &ops["runtime"]), (&json!("ops"), &json!("CPython 3.14.8")));
    let count = 9_007_199_254_740_993_u64;
    assert_eq!(
        ops["rows"][1],
        json!({"name": "_SET_IP", "tier": "uop", "count": count, "size": null, "self": 0.25})
    );
    assert_eq!(ops["total"]["count"], 9_007_199_254_764_801_u64);
    assert_eq!(lines["rows"][0]["ops"], json!([{"name": "OP_2", "count": 700, "cost": 7000, "misses": 7}]));
    assert_eq!(lines["rows"][2]["file"], MARKUP);
}

#[test]
fn csv_is_one_rectangle_with_no_formulas() {
    let mut changes = sample::table("diff", &[("name", Kind::Text), ("change", Kind::Delta)], Vec::new());
    changes.rows.push(vec!["=SUM(A1,\"b\")".into(), (-5_i128).into()].into());
    let expected = r#"view,runtime,name,tier,count,size,self,change
ops,CPython 3.14.8,_GUARD_TYPE_VERSION_AND_LOCK,uop,23800,15,0.5,
ops,CPython 3.14.8,_SET_IP,uop,9007199254740993,,0.25,
ops,CPython 3.14.8,漢字,uop,7,2.5,0.125,
ops,CPython 3.14.8,Other,uop,1,,0.125,
diff,CPython 3.14.8,"'=SUM(A1,""b"")",,,,,-5
"#;
    assert_eq!(written(&report(vec![sample::ops(), changes]), Format::Csv, None), expected);
}

#[test]
fn csv_names_the_section_where_tables_share_a_view() {
    let under =
        |heading: &str| Table { headings: vec!["Misses".into(), heading.into()], ..sample::names(&["x"]) };
    let text = written(&report(vec![under("CALL"), under("SEND")]), Format::Csv, None);
    assert_eq!(text.lines().nth(2), Some("ops,CPython 3.14.8,Misses / SEND,x"));
}

#[test]
fn a_check_s_result_is_a_word() {
    let rows = [true, false].map(|passed| vec![opcost::report::Cell::Passed(passed)]);
    let checks = report(vec![sample::table("gate", &[("result", opcost::report::Kind::Text)], rows.into())]);
    assert!(written(&checks, Format::Markdown, None).contains("| ✅ passed |\n| ❌ FAILED |"));
    assert!(written(&checks, Format::Table, None).contains("FAILED"));
}
