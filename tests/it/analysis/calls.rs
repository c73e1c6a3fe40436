//! Calls, inclusive costs and the lines behind a change.

use super::sample::{ROOT, add_site, changed, flat, function, instructions};
use super::{Desk, assert_has, pick};
use crate::support::callgrind_annotate;
use opcost::profile::{Call, Callee, Metric, Phase, Place, Profile};
use serde_json::json;

const RE: &str = "/opt/lib/re.py";

/// With `matching` at 3,000, there are 6,000 instructions.
///
/// | call | from line | calls | own |
/// |---|---|---|---|
/// | (start-exit) | | | 100 |
/// | main | | 1 | 30 |
/// | · fib | 2 | 1 | 50 |
/// | · · fib | 12 | 8 | 400 |
/// | · · · parse | 11 | 4 | 200 |
/// | · parse | 3 | 1 | 1,000 |
/// | · · re.Pattern.match | 2 of re.py | 5 | `matching` |
/// | · · · (gc) | 2 of re.py | 1 | 500 |
/// | · sorted | 4 | 1 | 700 |
/// | · · key | | 10 | 20 |
///
/// Every line of `app` is `shift` further down.
fn program(app: &str, shift: u32, matching: u64) -> Profile {
    let mut profile = flat(&[("CALL", 0, 1)]);
    let functions = [(app, "main", 1), (app, "fib", 10), (RE, "parse", 1), (app, "key", 20)];
    let moved = |index: usize, line: u32| if index == 2 { line } else { line + shift };
    let functions = [0, 1, 2, 3]
        .map(|index| function(functions[index].0, functions[index].1, moved(index, functions[index].2)));
    for (index, line, own, called) in [
        (0, 2, 10, 0),
        (0, 3, 10, 0),
        (0, 4, 10, 700),
        (1, 11, 150, 0),
        (1, 12, 300, 0),
        (2, 2, 1200, matching),
        (3, 21, 20, 0),
    ] {
        let tally = instructions(own, called).with(Metric::Count, 1);
        add_site(&mut profile, &functions[index], (moved(index, line), line), "CALL", tally);
    }
    changed(&profile, |_, recording| {
        recording.runtime.path = Some("/opt/bin/python3".into());
        for (phase, own) in [(Phase::StartExit, 100), (Phase::Gc, 500)] {
            let context = recording.phase(ROOT, phase);
            recording.add(context, None, &instructions(own, 0));
        }
        let ids = functions.map(|function| recording.functions.intern(function));
        let [main, fib, parse, key] = ids.map(Callee::Function);
        let [matcher, sorted] = ["re.Pattern.match", "sorted"].map(|name| recording.builtin(name));
        let mut call = |parent, from: Option<(usize, u32)>, callee, calls, own| {
            let from = from.map(|(index, line)| Place {
                function: ids[index],
                offset: line,
                line: Some(moved(index, line)),
            });
            let call = recording.calls.intern(Call { parent, from, callee });
            recording.add_call(ROOT, call, &instructions(own, 0).with(Metric::Count, calls));
            Some(call)
        };
        call(None, None, Callee::Activity(Phase::StartExit), 0, 100);
        let main = call(None, None, main, 1, 30);
        let outer = call(main, Some((0, 2)), fib, 1, 50);
        let inner = call(outer, Some((1, 12)), fib, 8, 400);
        call(inner, Some((1, 11)), parse, 4, 200);
        let parsing = call(main, Some((0, 3)), parse, 1, 1000);
        let matcher = call(parsing, Some((2, 2)), matcher, 5, matching);
        call(matcher, Some((2, 2)), Callee::Activity(Phase::Gc), 1, 500);
        let sorted = call(main, Some((0, 4)), sorted, 1, 700);
        call(sorted, None, key, 10, 20);
    })
}

fn usual() -> Profile {
    program("app.py", 0, 3000)
}

#[test]
fn a_function_has_its_calls_and_an_inclusive_cost_in_which_recursion_counts_once() {
    let desk = Desk::with(&usual());
    assert_eq!(
        desk.rows("report --view functions --sort inclusive", "function calls cost inclusive"),
        json!([
            ["main", 1, 730, 5900],
            ["parse", 5, 4200, 4700],
            ["fib", 9, 450, 650],
            ["(gc)", null, 500, 500],
            ["(start-exit)", null, 100, 100],
            ["key", 10, 20, 20],
        ])
    );
    assert_eq!(desk.rows("report --by file --sort inclusive", "file inclusive")[0], json!(["app.py", 5900]));
    assert_eq!(desk.rows("report --view functions --cost size", "calls inclusive")[0], json!([null, null]));
}

#[test]
fn the_inclusive_costs_of_a_function_s_lines_add_up_to_its_own() {
    let mut rows = Desk::with(&usual()).rows("report --view lines --sort name", "function line inclusive");
    rows.as_array_mut().unwrap().retain(|row| !row[1].is_null());
    assert_eq!(
        rows,
        json!([
            ["parse", 2, 4700],
            ["main", 2, 660],
            ["main", 3, 4510],
            ["main", 4, 730],
            ["fib", 11, 350],
            ["fib", 12, 300],
            ["key", 21, 20]
        ])
    );
}

#[test]
fn the_tree_has_each_call_before_its_callees_and_adds_up() {
    let desk = Desk::with(&usual());
    assert_eq!(
        desk.rows("report --view calls", "depth function calls inclusive cost"),
        json!([
            [0, "main", 1, 5900, 30],
            [1, "parse", 1, 4500, 1000],
            [2, "re.Pattern.match", 5, 3500, 3000],
            [3, "(gc)", 1, 500, 500],
            [1, "sorted", 1, 720, 700],
            [2, "key", 10, 20, 20],
            [1, "fib", 1, 650, 50],
            [2, "fib", 8, 600, 400],
            [3, "parse", 4, 200, 200],
            [0, "(start-exit)", 0, 100, 100],
        ])
    );
    let table = &desk.json("report --view calls --top 2 --keep key")["tables"][0];
    assert_eq!(pick(&table["rows"], "function"), json!([["main"], ["parse"], ["sorted"], ["key"]]));
    assert_eq!([&table["other"]["cost"], &table["total"]["cost"]], [4250, 6000]);
    assert_has(&desk.text("report --view calls"), "· · re.Pattern.match");
    assert_has(&desk.text("report --format html"), r#""code":"calls""#);
    for (options, reason) in [
        ("--sort name", "it can by inclusive"),
        ("--cost size", "--cost instructions"),
        ("--tier bytecode", "leave out --tier"),
    ] {
        desk.refuses(&format!("report --view calls {options}"), reason);
    }
    Desk::with(&super::sample::counted()).refuses("report --view calls", "--detail");
}

#[test]
fn people_are_spared_the_runtime_s_frames_that_only_pass_a_call_on() {
    let desk = Desk::with(&program("app.py", 0, 3_000_000));
    let text = desk.text("report --view calls --top 2");
    assert!(text.contains("· … re.Pattern.match") && !text.contains("parse"), "{text}");
    assert_has(&desk.text("report --view calls --top 0"), "· · re.Pattern.match");
}

#[test]
fn a_function_has_callers_and_callees() {
    let desk = Desk::with(&usual());
    let tables = &desk.json("report --function parse")["tables"];
    let keys = "function line calls inclusive";
    assert_eq!(pick(tables, "view"), json!([["callers"], ["callees"]]));
    assert_eq!(pick(&tables[0]["rows"], keys), json!([["main", 3, 1, 4500], ["fib", 11, 4, 200]]));
    assert_eq!(pick(&tables[1]["rows"], keys), json!([["re.Pattern.match", null, 5, 3500]]));
    assert_eq!(desk.rows("report --function fib", keys), json!([["main", 2, 1, 650], ["fib", 12, 8, 0]]));
    assert_eq!(desk.rows("report --function KEY", keys), json!([["sorted", null, 10, 20]]));
    desk.refuses("report --function ma", "any of main, re.Pattern.match");
    assert_eq!(desk.rows("report --function main", keys), json!([["(start-exit)", null, 1, 5900]]));
    desk.refuses("report --function none", "no function `none`");
}

#[test]
fn only_charges_a_library_s_work_to_the_line_that_asked_for_it() {
    let desk = Desk::with_both(&usual(), &program("app.py", 0, 4000));
    for view in ["ops", "classes", "functions", "lines", "calls"] {
        let table = &desk.json(&format!("report opcost.old.json --only app.py --view {view}"))["tables"][0];
        let rows = table["rows"].as_array().unwrap().iter().map(|row| row["cost"].as_u64().unwrap());
        assert_eq!((rows.sum::<u64>(), &table["total"]["cost"]), (5900, &json!(5900)), "{view}");
    }
    let lines = desk.rows("report opcost.old.json --only app.py --view lines --top 3", "line cost inclusive");
    assert_eq!(lines, json!([[3, 4510, 4510], [4, 710, 730], [11, 350, 350]]));
    assert_has(&desk.exits(3, "diff --fail-over 10% --only app.py"), "grew by 16.95%");
}

#[test]
fn a_change_is_traced_from_the_user_s_line_to_where_it_lands() {
    let desk = Desk::with_both(&usual(), &program("app.py", 5, 4000));
    let cause = "`app.py:8` in `main` costs 1,000 more, in `parse` of `lib/re.py` → `re.Pattern.match`.";
    assert_eq!(desk.json("diff")["notes"][0], cause);
    assert_eq!(
        pick(&desk.json("diff")["causes"], "file line function cost_delta path"),
        json!([["app.py", 8, "main", 1000, ["parse", "re.Pattern.match"]]])
    );
    let failed = String::from_utf8(desk.run("diff --fail-over 2% --format csv").stderr).unwrap();
    assert!(failed.starts_with("Gate FAILED") && failed.lines().nth(1) == Some(cause), "{failed}");
    assert_has(&desk.text("diff opcost.json opcost.old.json"), "`app.py:3` in `main` costs 1,000 less");
    assert_eq!(desk.json("diff --fail-over 50%")["causes"], json!([]));
    assert_eq!(
        desk.rows("diff --view calls --top 3", "function base_inclusive inclusive_delta cost_delta"),
        json!([["main", 5900, 1000, 0], ["parse", 4500, 1000, 0], ["re.Pattern.match", 3500, 1000, 1000]])
    );
    assert_eq!(desk.rows("diff --view functions --sort inclusive", "inclusive_delta")[1], json!([1000]));
}

#[test]
fn an_installed_package_is_not_taken_for_the_standard_library() {
    let package = "/opt/lib/site-packages/app.py";
    let desk = Desk::with_both(&program(package, 0, 3000), &program(package, 0, 4000));
    assert_eq!(pick(&desk.json("diff")["causes"], "file line"), json!([[package, 3]]));
}

#[test]
fn folded_stacks_have_each_path_s_own_cost() {
    let desk = Desk::with(&usual());
    let expected = "main 30\nmain;parse 1000\nmain;parse;re.Pattern.match 3000\nmain;parse;re.Pattern.match;(gc) 500\n\
                    main;sorted 700\nmain;sorted;key 20\nmain;fib 50\nmain;fib;fib 400\nmain;fib;fib;parse 200\n(start-exit) 100\n";
    assert_eq!(desk.text("report --format folded"), expected);
    desk.refuses("report --format folded --view ops", "only the view `calls`");
    desk.refuses("diff opcost.json opcost.json --format folded", "holds one profile");
}

#[test]
fn callgrind_s_reader_finds_the_same_inclusive_costs() {
    let desk = Desk::with(&usual());
    desk.text("report --format callgrind -o out");
    let arguments =
        ["--inclusive=yes", "--auto=no", "--show=Cost", "--show-percs=no", "--threshold=100", "out"];
    let output = callgrind_annotate().args(arguments).current_dir(desk.path("")).output().unwrap();
    let text = String::from_utf8_lossy(&output.stdout).split_whitespace().collect::<Vec<_>>().join(" ");
    for expected in
        ["6,000 PROGRAM TOTALS", "5,900 app.py:main", "4,700 /opt/lib/re.py:parse", "650 app.py:fib"]
    {
        assert_has(&text, expected);
    }
}

#[test]
fn a_failed_gate_says_what_would_explain_it() {
    let run = |count| changed(&flat(&[("NOP", count, 1)]), |run, _| run.fixed_addresses = Some(false));
    let failed = |count| Desk::with_both(&run(100), &run(count)).exits(3, "diff --fail-over 2%");
    assert_has(&failed(103), "Addresses were random");
    assert_has(&failed(150), "`opcost run --detail` to see the lines");
    assert!(!failed(150).contains("Addresses"));
}
