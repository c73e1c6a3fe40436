//! The web page, in headless Chromium.

use super::sample::{self, MARKUP, report, with_sources};
use super::written;
use opcost::render::{Format, Report};
use serde_json::{Value, json};
use std::os::unix::fs::MetadataExt;
use std::process::Command;

/// Opens the report's page, and gives what `script` returns there.
fn browse(report: &Report, script: &str) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("report.html");
    let test =
        format!("<script>{{ {} check(async () => {{ {script} }}) }}</script>", include_str!("browser.js"));
    std::fs::write(&page, written(report, Format::Html, None) + &test).unwrap();
    let is_root = page.metadata().unwrap().uid() == 0;
    let output = Command::new(std::env::var_os("CHROMIUM").unwrap_or("chromium".into()))
        .args(["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-sync"])
        .args(["--disable-background-networking", "--disable-component-update"])
        .args(is_root.then_some("--no-sandbox"))
        .arg(format!("--user-data-dir={}", folder.path().join("profile").display()))
        .args(["--virtual-time-budget=10000", "--dump-dom"])
        .arg(page)
        .output()
        .expect("these tests need Chromium, on PATH or named by CHROMIUM");
    let dom = String::from_utf8_lossy(&output.stdout);
    let answer = dom.split("ANSWER").nth(1).unwrap_or_else(|| panic!("no page: {output:?}"));
    let bytes: Vec<u8> =
        answer.split(',').map(|byte| byte.parse().expect("the script never ended")).collect();
    serde_json::from_slice(&bytes).unwrap()
}

#[test]
#[ignore = "needs Chromium; .ci/run runs it"]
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
#[ignore = "needs Chromium; .ci/run runs it"]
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
#[ignore = "needs Chromium; .ci/run runs it"]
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
#[ignore = "needs Chromium; .ci/run runs it"]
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
