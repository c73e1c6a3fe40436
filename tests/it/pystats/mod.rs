//! `opcost pystats`, on real dumps and on small ones whose figures are worked out by hand.

mod comparison;
mod inputs;
mod names;
mod sizes;
mod summary;

use crate::support::{Scratch, python};
use serde_json::{Value, json};
use std::process::Output;

const V3_11: &str = include_str!("../../fixtures/pystats/3.11.2-classes.txt");
const V3_13: &str = include_str!("../../fixtures/pystats/3.13.5-numeric.txt");
/// From a JIT build.
const V3_14: &str = include_str!("../../fixtures/pystats/3.14.7-jit-numeric.txt");

const LAST_LINE: &str = "Rare event (watched_globals_modification): 0\n";

/// A whole 3.14 dump that has little but `lines`.
fn dump(lines: &str) -> String {
    format!("opcode[BINARY_SLICE].specializable : 1\n{lines}\nObject mortal increfs: 0\n{LAST_LINE}")
}

/// A scratch folder with dumps in it.
struct Dumps(Scratch);

impl std::ops::Deref for Dumps {
    type Target = Scratch;

    fn deref(&self) -> &Scratch {
        &self.0
    }
}

impl Dumps {
    fn with(files: &[(&str, &str)]) -> Self {
        let scratch = Scratch::new();
        files.iter().for_each(|(name, text)| _ = scratch.write(name, text));
        Self(scratch)
    }

    fn run(&self, args: &[&str]) -> Output {
        self.opcost(args).output().unwrap()
    }

    fn stdout(&self, args: &[&str]) -> String {
        let output = self.run(args);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The JSON of `opcost pystats ARGS`.
    fn report(&self, args: &[&str]) -> Value {
        serde_json::from_str(&self.stdout(&[&["pystats", "--format", "json"], args].concat())).unwrap()
    }

    #[track_caller]
    fn assert_refuses(&self, args: &[&str], mentions: &[&str]) {
        let output = self.run(&[&["pystats"], args].concat());
        let message = String::from_utf8_lossy(&output.stderr);
        assert_eq!((output.status.code(), output.stdout.len()), (Some(2), 0), "{message}");
        for mention in mentions {
            assert!(message.contains(mention), "no {mention:?} in: {message}");
        }
    }
}

fn tables(report: &Value) -> impl Iterator<Item = &Value> {
    report["tables"].as_array().unwrap().iter()
}

/// The table `view`; `view:OPCODE` for those that each opcode has.
#[track_caller]
fn table<'a>(report: &'a Value, name: &str) -> &'a Value {
    let (view, opcode) = name.split_once(':').map_or((name, None), |(view, opcode)| (view, Some(opcode)));
    let is_wanted =
        |table: &&Value| table["view"] == view && opcode.is_none_or(|op| table["headings"][1] == op);
    tables(report).find(is_wanted).unwrap_or_else(|| panic!("no table {name}"))
}

/// The rows of a table, each as a list of the values of `keys`.
#[track_caller]
fn rows(report: &Value, name: &str, keys: &[&str]) -> Value {
    let rows = table(report, name)["rows"].as_array().unwrap();
    rows.iter()
        .map(|row| keys.iter().map(|key| row.get(key).expect(key).clone()).collect::<Value>())
        .collect()
}

#[track_caller]
fn row<'a>(report: &'a Value, name: &str, label: &str) -> &'a Value {
    let rows = table(report, name)["rows"].as_array().unwrap();
    rows.iter().find(|row| row["name"] == label).unwrap_or_else(|| panic!("no row {label} in {name}"))
}

#[track_caller]
fn assert_notes(table_or_report: &Value, phrase: &str) {
    let notes = table_or_report["notes"].to_string();
    assert!(notes.contains(phrase), "no {phrase:?} in {notes}");
}

#[test]
fn markdown_is_the_default_and_has_every_section() {
    let markdown = Dumps::with(&[("a.txt", V3_14)]).stdout(&["pystats", "a.txt"]);
    let headings =
        markdown.lines().filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches(['#', ' ']));
    let sections: Vec<_> = headings.filter(|heading| heading.contains(char::is_lowercase)).collect();
    let expected = "Pystats of CPython 3.14; Execution counts; Pair counts; Predecessor/Successor Pairs; \
        Specialization stats; Specialization effectiveness; Deferred by instruction; Misses by instruction; \
        Call stats; Object stats; GC stats; Optimization (Tier 2) stats; JIT memory stats; \
        JIT trace total memory histogram; Trace length histogram; Optimized trace length histogram; \
        Trace run length histogram; Uop execution stats; Total Bytes Executed per JIT'ed UOp; Pair counts; \
        Unsupported opcodes; Optimizer errored out with opcode; Rare events; Meta stats";
    assert_eq!(sections.join("; "), expected);
    assert!(markdown.contains("| STORE_FAST | 64,001 | 12.2% | 12.2% |  |"));
    assert!(markdown.contains(
        "| Name | Count | Stencil Size (Bytes) | Total Size | Self (Total Size) | Cumulative (Total Size) |"
    ));
    // 33,331,847 uops in 306,038 traces.
    assert!(markdown.contains("| Uops executed | 33,331,847 |  | 108.9 |"));
}

#[test]
fn every_format_has_the_counts() {
    let scratch = Dumps::with(&[("a.txt", V3_14)]);
    for (format, count) in [("table", "33,331,847"), ("html", "33331847"), ("csv", "33331847")] {
        assert!(scratch.stdout(&["pystats", "a.txt", "--format", format]).contains(count), "{format}");
    }
    scratch.assert_refuses(&["a.txt", "--format", "callgrind"], &["no counts by line"]);
}

#[test]
fn an_output_s_extension_chooses_the_format() {
    let scratch = Dumps::with(&[("a.txt", V3_14)]);
    let written = |args: &[&str]| {
        scratch.stdout(&[&["pystats", "a.txt", "-o"], args].concat());
        std::fs::read_to_string(scratch.path(args[0])).unwrap()
    };
    for (file, format) in [
        ("x.html", "html"),
        ("x.JSON", "json"),
        ("x.csv", "csv"),
        ("x.md", "markdown"),
        ("x.out", "markdown"),
    ] {
        assert!(written(&[file]) == scratch.stdout(&["pystats", "a.txt", "--format", format]), "{file}");
    }
    assert!(written(&["x.html", "--format", "markdown"]).contains("\n| Name | Count |"));
    scratch.assert_refuses(&["a.txt", "-o", "x.callgrind"], &["no counts by line"]);
}

#[test]
fn a_family_s_figures() {
    let text = dump(
        "opcode[LOAD_ATTR].specializable : 1
         opcode[LOAD_ATTR].execution_count : 20
         opcode[LOAD_ATTR].specialization.hit : 50
         opcode[LOAD_ATTR].specialization.miss : 10
         opcode[LOAD_ATTR].specialization.deferred : 16
         opcode[LOAD_ATTR].specialization.success : 1
         opcode[LOAD_ATTR].specialization.failure : 4
         opcode[LOAD_ATTR].specialization.failure_kinds[4] : 1
         opcode[LOAD_ATTR].specialization.failure_kinds[14] : 2
         opcode[LOAD_ATTR].specialization.failure_kinds[59] : 1
         opcode[LOAD_ATTR_SLOT].execution_count : 60
         opcode[LOAD_ATTR_SLOT].specialization.miss : 10
         opcode[NOP].execution_count : 120",
    );
    let report = Dumps::with(&[("a.txt", &text)]).report(&["a.txt"]);
    let shares = |name| rows(&report, name, &["name", "count", "ratio"]);
    assert_eq!(
        shares("family_kinds"),
        json!([["deferred", 16, 0.2], ["hit", 50, 0.625], ["miss", 10, 0.125]])
    );
    assert_eq!(shares("family_attempts"), json!([["Success", 1, 0.2], ["Failure", 4, 0.8]]));
    assert_eq!(
        shares("family_failures"),
        json!([["property", 2, 0.5], ["kind 59", 1, 0.25], ["out of range", 1, 0.25]])
    );
    assert_eq!(
        shares("effectiveness"),
        json!([
            ["Basic", 120, 0.6],
            ["Not specialized", 20, 0.1],
            ["Specialized hits", 50, 0.25],
            ["Specialized misses", 10, 0.05]
        ])
    );
    assert_eq!(shares("misses"), json!([["LOAD_ATTR_SLOT", 10, 1.0]]));
    assert_eq!(
        rows(&report, "execution_counts", &["name", "self", "cumulative"]),
        json!([["NOP", 0.6, 0.6], ["LOAD_ATTR_SLOT", 0.3, 0.9], ["LOAD_ATTR", 0.1, 1.0]])
    );
    assert_eq!(row(&report, "execution_counts", "LOAD_ATTR")["miss_ratio"], Value::Null);
}

#[test]
fn unknown_keys_are_shown() {
    let extra = "JIT GOT size: 8\nRare event (new_one): 2\nopcode[NOP].novelty : 3\nGC[0] pauses: 4\n";
    let report = Dumps::with(&[("a.txt", &(V3_14.to_owned() + extra))]).report(&["a.txt"]);
    assert_eq!(
        rows(&report, "other_counters", &["name", "count"]),
        json!([["GC[0] pauses", 4], ["JIT GOT size", 8], ["opcode[NOP].novelty", 3]])
    );
    assert_eq!(row(&report, "rare_events", "new one")["count"], 2);
    for text in [V3_11, V3_13, V3_14] {
        let report = Dumps::with(&[("a.txt", text)]).report(&["a.txt"]);
        assert!(tables(&report).all(|table| table["view"] != "other_counters"));
        assert_eq!(report["notes"], json!([]));
    }
}
