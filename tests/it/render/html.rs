//! The web page, in Chromium and Firefox.

use super::browser::{evaluate, evaluate_at};
use super::sample::{self, MARKUP, report, with_sources};
use super::written;
use crate::support::{Scratch, python, text};
use opcost::render::Format;
use opcost::report::{Cell, Code, Kind, Meaning, Report, Table, Topic};
use serde_json::{Value, json};

fn page(report: &Report) -> String {
    written(report, Format::Html, None)
}

/// Opens the report's page, and gives what `script` returns there.
fn browse(report: &Report, script: &str) -> Value {
    evaluate(&page(report), script)
}

#[test]
#[ignore = "needs Chromium and Firefox; .ci/run runs it"]
fn tables_sort_filter_and_chart() {
    let script = r#"
        const seen = { counts: column(2), sizes: column(3) };
        for (const step of ["down", "up", "back"]) {
            find("th button", "Size").click();
            seen[step] = column(3);
        }
        press("/");
        type("set_");
        seen.filtered = [column(1), texts("[role=status]")];
        document.activeElement.blur();
        await navigation(() => press("]"));
        seen.legend = texts(".legend li");
        seen.parts = all(".track .part").map((part) => part.offsetWidth / part.parentNode.offsetWidth);
        seen.parts = seen.parts.map((share) => Math.round(share * 10));
        return seen;
    "#;
    let expected = json!({
        "counts": ["23,800", "9,007,199,254,740,993", "7"],
        "sizes": ["15", "–", "2.5"],
        "down": ["15", "2.5", "–"],
        "up": ["2.5", "15", "–"],
        "back": ["15", "–", "2.5"],
        "filtered": [["_SET_IP"], ["1 of 3 rows match."]],
        "legend": ["Calls", "Guards"],
        "parts": [2, 8, 10],
    });
    assert_eq!(browse(&report(vec![sample::ops(), sample::classes()]), script), expected);
}

#[test]
#[ignore = "needs Chromium and Firefox; .ci/run runs it"]
fn a_row_leads_to_its_source_line_which_opens_to_its_ops() {
    let script = r#"
        await follow("td a", "3");
        const seen = { selected: texts(".selected code"), code: texts(".line code"), misses: texts(".miss") };
        seen.heat = all(".line.opens").map((line) => line.style.getPropertyValue("--heat"));
        press("p");
        document.activeElement.click();
        return { ...seen, ops: texts(".inner tbody td"), warnings: texts(".file .warning").length };
    "#;
    let expected = json!({
        "selected": ["    return x"],
        "code": ["def work(point):", "    x = point.x  # \x0c <b>", "    return x"],
        "misses": ["", "▲ 7", ""],
        "heat": ["1.000", "0.169"],
        "ops": ["OP_2", "700", "7,000", "7"],
        "warnings": 0,
    });
    assert_eq!(browse(&with_sources(report(vec![sample::app_lines()])), script), expected);
}

#[test]
#[ignore = "needs Chromium and Firefox; .ci/run runs it"]
fn markup_stays_text_and_a_changed_file_is_flagged() {
    let mut report = with_sources(report(vec![sample::app_lines()]));
    (report.title, report.notes) = (MARKUP.into(), vec![MARKUP.into()]);
    let script = r#"
        const shown = [document.title, texts("h1")[0], texts(".note")[0], column(2)[2], column(4)[2]];
        await follow("td a", "1");
        shown.push(texts(".file h3")[0], texts(".line code")[0]);
        return { shown, warnings: all(".warning").length, ran: window.ran ?? 0, images: all("img").length };
    "#;
    assert_eq!(
        browse(&report, script),
        json!({"shown": ([MARKUP; 7]), "warnings": 2, "ran": 0, "images": 0})
    );
}

#[test]
#[ignore = "needs Chromium and Firefox; .ci/run runs it"]
fn a_large_table_builds_only_the_rows_asked_for() {
    let sites =
        (0..20_000).map(|row| (format!("m{}.py", row / 100), row % 100 + 1, "f".into(), 20_000 - row));
    let script = r#"
        const built = [column(1).length];
        find("button", "Show more").click();
        built.push(column(1).length);
        press("/");
        type("m199.py:100");
        all(".opener button")[0].click();
        return { built, ops: texts(".inner tbody td") };
    "#;
    let expected = json!({"built": [100, 600], "ops": ["OP_100", "1", "10", "0"]});
    assert_eq!(browse(&report(vec![sample::lines(sites)]), script), expected);
}

#[test]
#[ignore = "needs Chromium and Firefox; .ci/run runs it"]
fn a_filter_has_its_own_total_and_says_when_nothing_matches() {
    let buckets = [("<= 1,024", 1), ("<= 64", 20), ("<= 8", 300), ("<= 128", 4000u64)];
    let rows = buckets.map(|(name, count)| vec![name.into(), count.into(), Cell::Int(7)]);
    let columns = [("range", Kind::Text), ("count", Kind::Number), ("size", Kind::Number)];
    let mut histogram = sample::table("lengths", &columns, rows.into());
    histogram.total = Some(vec!["Total".into(), Cell::Int(4321), Cell::Int(7)].into());
    let script = r#"
        find("th button", "Range").click();
        const seen = { sorted: column(1).slice(0, 4) };
        press("/");
        type("8");
        seen.total = texts("section:first-child tfoot td");
        type("zebra");
        seen.empty = shown(".warning");
        type("");
        return { ...seen, whole: texts("section:first-child tfoot td"), warnings: shown(".warning") };
    "#;
    let expected = json!({
        "sorted": ["<= 8", "<= 64", "<= 128", "<= 1,024"],
        "total": ["Matching", "4,300", ""],
        "empty": ["Nothing on this page matches the filter."],
        "whole": ["Total", "4,321", "7"],
        "warnings": [],
    });
    assert_eq!(browse(&report(vec![histogram.clone(), histogram]), script), expected);
}

#[test]
#[ignore = "needs Chromium and Firefox; .ci/run runs it"]
fn the_address_follows_the_line_and_the_focus_survives() {
    let sites = (1..=150).map(|line| ("gone.py".into(), line, "f".into(), 1000 - line));
    let script = r#"
        find("button", "Show more").focus();
        document.activeElement.click();
        const seen = { more: document.activeElement.children[2].textContent };
        const link = find("td a", "7");
        link.focus();
        await navigation(() => link.click());
        press("n");
        seen.line = new URLSearchParams(location.hash.slice(1)).get("line");
        seen.missing = [texts(".files a"), texts(".selected code"), all(".file .warning").length];
        await navigation(() => history.back());
        seen.back = document.activeElement === link;
        await navigation(() => (location.hash = link.hash.replace("gone.py", "other.py")));
        return { ...seen, unknown: texts(".file") };
    "#;
    let expected = json!({
        "more": "101",
        "line": "8",
        "missing": [["gone.pyno source100.0%"], ["in f"], 1],
        "back": true,
        "unknown": ["This report has no figures for other.py."],
    });
    assert_eq!(browse(&report(vec![sample::lines(sites)]), script), expected);
}

/// A tree of calls: each row's depth, function, and inclusive cost in the base and the head.
fn calls(rows: &[(u64, &str, u64, u64)], is_comparison: bool) -> Table {
    let keys = ["depth", "function", "file", "line", "inclusive", "base"];
    let kinds = [Kind::Ordinal, Kind::Text, Kind::Text, Kind::Ordinal, Kind::Number, Kind::Number];
    let columns: Vec<_> = keys.into_iter().zip(kinds).take(5 + usize::from(is_comparison)).collect();
    let row = |&(depth, name, base, head): &(u64, &str, u64, u64)| {
        vec![depth.into(), name.into(), "app.py".into(), Cell::Int(2), head.into(), base.into()]
    };
    let mut table = sample::table("calls", &columns, rows.iter().map(row).collect());
    use Meaning::*;
    let meanings = [Depth, Function, File, Line, Inclusive, BaseInclusive];
    table.columns.iter_mut().zip(meanings).for_each(|(column, meaning)| column.meaning = Some(meaning));
    Table { code: Some(Code::Calls), topic: Some(Topic::Where), ..table }
}

const FRAMES: &str = r#"
    const frames = () => all(".flame a").map((frame) => `${frame.ariaLabel} ${Math.round(parseFloat(frame.style.width))}`);
"#;

#[test]
#[ignore = "needs Chromium and Firefox; .ci/run runs it"]
fn the_flame_graph_zooms_searches_inverts_and_leads_to_the_source() {
    let rows = [
        (0, "main", 100),
        (1, "load", 60),
        (2, "parse", 30),
        (3, MARKUP, 10),
        (2, "parse", 15),
        (1, "parse", 25),
    ];
    let table = calls(&rows.map(|(depth, name, cost)| (depth, name, 0, cost)), false);
    let script = r#"
        const seen = { whole: frames() };
        press("/");
        type("parse");
        seen.found = [texts(".match"), texts(".tools [role=status]")];
        type("");
        await follow(".flame a", "load");
        seen.zoomed = [frames(), texts(".detail > span")];
        await navigation(() => history.back());
        await follow(".tools a", "Invert");
        seen.inverted = frames().slice(0, 7);
        await follow(".flame a", "parse");
        await follow(".detail a", "app.py:2");
        return { ...seen, source: texts(".selected .number"), ran: window.ran ?? 0 };
    "#;
    let expected = json!({
        "whole": ["all 100", "main 100", "load 60", "parse 25", "parse 45", format!("{MARKUP} 10")],
        "found": [["parse", "parse"], ["Matches, with all that they called: 70 (70.0%)"]],
        "zoomed": [
            ["all 100", "main 100", "load 100", "parse 75", format!("{MARKUP} 17")],
            ["load app.py:2", "60 (60.0%) · own 15 (15.0%)"],
        ],
        "inverted": ["all 100", "parse 60", "main 15", "load 15", format!("{MARKUP} 10"), "load 35", "main 25"],
        "source": ["2"],
        "ran": 0,
    });
    let report = with_sources(report(vec![table, sample::app_lines()]));
    let script = format!(r#"{FRAMES} await follow("aside a", "Flame graph"); {script}"#);
    assert_eq!(browse(&report, &script), expected);
}

#[test]
#[ignore = "needs Chromium and Firefox; .ci/run runs it"]
fn a_differential_flame_graph_has_room_for_what_is_gone() {
    let table =
        calls(&[(0, "main", 50, 80), (1, "new", 0, 50), (1, "same", 30, 30), (1, "old", 20, 0)], true);
    let script = r#"
        const tint = ({ style }) => Number(style.getPropertyValue("--strength")) && style.getPropertyValue("--tint");
        return [frames(), all(".flame a").slice(2).map(tint), texts(".detail > span")[1]];
    "#;
    let expected = json!([
        ["all 100", "main 100", "new 50", "same 30", "old 20"],
        ["var(--worse)", 0, "var(--cool)"],
        "+30 (+60.00% of the total) · 50 → 80",
    ]);
    assert_eq!(browse(&report(vec![table]), &[FRAMES, script].concat()), expected);
}

const BASE: &str = "def work(n):
    total = 0
    for i in range(n):
        total += len(str(i))
        total += i % 3
    return total
work(20000)
";

/// The page that `opcost ARGUMENTS` writes in `scratch`.
fn page_of(scratch: &Scratch, arguments: &[&str]) -> String {
    let output =
        scratch.opcost(&arguments[..1]).args(["--format", "html"]).args(&arguments[1..]).output().unwrap();
    assert!(!output.stdout.is_empty(), "{}", text(&output.stderr));
    text(&output.stdout)
}

/// Records `BASE`, and then the same with its dearest line deleted and a dearer one added.
fn two_runs() -> Scratch {
    let scratch = Scratch::new();
    let head = BASE
        .replace("        total += len(str(i))\n", "")
        .replace("return total", "return sorted(map(str, range(9 * n)))");
    for (source, file) in [(BASE, "base.json"), (&head, "head.json")] {
        let mut run = scratch.write("app.py", source).opcost(&["run", "-q", "--detail", "--jit", "-o", file]);
        assert!(run.args(["--", &python("3.14"), "app.py"]).status().unwrap().success());
    }
    scratch
}

#[test]
#[ignore = "needs Chromium and Firefox; .ci/run runs it"]
fn a_failed_gate_leads_to_the_changed_line_and_deleted_lines_stand_apart() {
    let page = page_of(&two_runs(), &["diff", "base.json", "head.json", "--fail-over", "2%"]);
    let script = r#"
        const seen = { first: texts("h2"), verdict: texts(".verdict.bad")[0].slice(0, 11), rose: all(".figure.rise").length };
        await follow("aside a", "Source");
        await navigation(() => all(".files a").find((link) => link.title === "app.py").click());
        const change = (line) => Number(all(".line.opens").find((node) => node.querySelector(".number").textContent === line)
            ?.firstChild.textContent.replaceAll(",", "") ?? 0);
        const [line, deleted] = texts(".deleted span")[0].replaceAll(",", "").split(": ").map(Number);
        seen.deleted = [line, deleted < -1e6, Math.abs(change("4")) < -deleted / 4];
        return { ...seen, hottest: texts(".selected .number"), warnings: texts(".file .warning") };
    "#;
    let expected = json!({
        "first": ["Overview"],
        "verdict": "Gate FAILED",
        "rose": 1,
        "deleted": [4, true, true],
        "hottest": ["5"],
        "warnings": [],
    });
    assert_eq!(evaluate(&page, script), expected);
}

#[test]
#[ignore = "needs Chromium and Firefox; .ci/run runs it"]
fn every_page_fits_a_phone_a_tablet_and_a_laptop() {
    let scratch = two_runs();
    let script = r#"
        const faults = [];
        for (const link of all("aside a")) {
            if (!link.ariaCurrent) await navigation(() => link.click());
            await laidOut();
            const { scrollWidth, clientWidth } = document.documentElement;
            if (scrollWidth > clientWidth) faults.push(`${link.textContent} scrolls`);
            if (innerWidth > 1000 && all(".wide").length) faults.push(`a table of ${link.textContent} scrolls`);
            const code = all(".line code")[0];
            if (code && code.offsetWidth < innerWidth / 4) faults.push("the code has no room");
        }
        return { faults, hasPages: all("aside a").length > 9, questions: texts("aside small") };
    "#;
    let questions = ["Where is the cost?", "What ran?", "Why no faster?"];
    let expected = json!({"faults": [], "hasPages": true, "questions": questions});
    for arguments in [&["report", "head.json"][..], &["diff", "base.json", "head.json"]] {
        let page = page_of(&scratch, arguments);
        for width in [390, 820, 1280] {
            assert_eq!(evaluate_at(width, &page, script), expected, "{arguments:?} at {width} px");
        }
    }
}

#[test]
#[ignore = "needs Chromium and Firefox; .ci/run runs it"]
fn a_stress_test_is_one_page_with_the_guilty_line() {
    let scratch = Scratch::new();
    scratch.write("app.py", include_str!("../../fixtures/stress/module_property.py"));
    let page = page_of(&scratch, &["stress", "--", &python("3.14"), "app.py", "40"]);
    let script = r#"
        const reproduce = all("section").find((section) => section.textContent.startsWith("To reproduce"));
        reproduce.querySelector("button").click();
        const copied = String(getSelection());
        return {
            pages: all("aside a").length,
            verdict: texts(".verdict.bad")[0].slice(0, 8),
            code: shown("td").filter((cell) => cell.includes(" for ")),
            copied: copied.startsWith("opcost run") && copied.endsWith("app.py 40") && !copied.includes("\n"),
        };
    "#;
    let guilty = include_str!("../../fixtures/stress/module_property.py").lines().nth(16).unwrap().trim();
    assert_eq!(
        evaluate(&page, script),
        json!({"pages": 0, "verdict": "Diverged", "code": [guilty], "copied": true})
    );
}

#[test]
#[ignore = "needs Chromium and Firefox; .ci/run runs it"]
fn a_recorded_tree_fills_the_flame_graph_and_the_overview_leads_into_it() {
    let scratch = two_runs();
    let script = r#"
        const total = texts(".figure")[0].split(" ")[0];
        const dearest = texts(".ranking a")[0];
        await follow(".ranking a", dearest);
        const seen = { dearest, page: all("h2")[0].firstChild.data, zoomed: texts(".flame [aria-current]") };
        await follow(".flame a", "all");
        return { ...seen, addsUp: texts(".detail > span")[1].startsWith(`${total} (`) };
    "#;
    let expected = json!({"dearest": "<module> › work › sorted", "page": "Flame graph", "zoomed": ["sorted"], "addsUp": true});
    for arguments in [&["report", "head.json"][..], &["diff", "base.json", "head.json"]] {
        assert_eq!(evaluate(&page_of(&scratch, arguments), script), expected, "{arguments:?}");
    }
}
