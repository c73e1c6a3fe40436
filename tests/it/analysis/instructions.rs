//! Machine instructions as the cost.

use super::sample::{ROOT, add, changed, counted, flat, instructions};
use super::{Desk, assert_has, pick};
use opcost::profile::{Phase, Run};
use serde_json::json;

#[test]
fn instructions_are_the_cost_and_size_stays_a_column() {
    let desk = Desk::with(&counted());
    let table = &desk.json("report")["tables"][0];
    let keys = "name cost instructions own_instructions called_instructions instructions_per_execution syscalls size_cost";
    assert_eq!(
        pick(&table["rows"], keys),
        json!([
            ["CALL", 6000, 6000, 1000, 5000, 600, 4, 1000],
            ["(gc)", 2000, 2000, 2000, 0, null, 0, null],
            ["LOAD_FAST", 1500, 1500, 1500, 0, 5, 0, 3000],
            ["(start-exit)", 500, 500, 500, 0, null, 6, null],
        ])
    );
    assert_eq!(pick(&table["total"], "count cost instructions syscalls"), json!([310, 10000, 10000, 10]));
    assert_eq!(
        pick(table, "cost_model idle_instructions cycles_per_unit"),
        json!(["instructions", 900, null])
    );
    assert_eq!(
        desk.rows("report --cost size", "name cost instructions"),
        json!([["LOAD_FAST", 3000, 1500], ["CALL", 1000, 6000]])
    );
    assert_has(&desk.text("report --cost size"), "leaves out the 25.0% of the instructions");
}

#[test]
fn every_breakdown_adds_up_to_the_total() {
    let desk = Desk::with(&counted());
    for (scope, total) in [("", 10000), ("--region work", 8000)] {
        for view in ["ops", "classes", "functions", "lines", "activities", "native"] {
            let costs = desk.rows(&format!("report --view {view} {scope}"), "cost");
            let sum: u64 = costs.as_array().unwrap().iter().map(|row| row[0].as_u64().unwrap()).sum();
            assert_eq!(sum, total, "{view} {scope}");
        }
    }
}

#[test]
fn an_activity_that_never_ran_is_0_and_one_that_was_not_found_is_missing() {
    assert_eq!(
        Desk::with(&counted()).rows("report --view activities", "name cost"),
        json!([["ops", 7500], ["gc", 2000], ["start-exit", 500], ["jit-compile", 0]])
    );
}

#[test]
fn c_functions_have_their_libraries() {
    let desk = Desk::with(&counted());
    assert_eq!(
        desk.rows("report --view native --top 2", "function library cost"),
        json!([["sort", "/lib/libc.so", 5000], ["_PyEval", "/bin/python", 2500]])
    );
    assert!(!desk.text("report --view native --format json").contains("syscalls"), "they were not recorded");
    let callgrind = desk.text("report --view native --format callgrind");
    assert_has(&callgrind, "summary: 10000");
    assert_has(&callgrind, "ob=(1) /lib/libc.so\nfl=(1) ???\nfn=(1) sort\n0 5000");
    assert_has(&desk.text("report --format callgrind"), "events: Cost Count Syscalls\nsummary: 10000 310 10");
}

#[test]
fn the_new_views_come_in_every_format() {
    let head = changed(&counted(), |_, recording| {
        let work = recording.region(ROOT, "work");
        let gc = recording.phase(work, Phase::Gc);
        recording.add(gc, None, &instructions(1000, 0));
        recording.add_native(work, opcost::profile::Id::at(2), &instructions(1000, 0));
    });
    let desk = Desk::with_both(&counted(), &head);
    for (view, name) in [("activities", "gc"), ("native", "collect"), ("regions", "work")] {
        assert_eq!(desk.rows(&format!("diff --view {view}"), "cost_delta")[0], json!([1000]));
        for command in ["report", "diff"] {
            for format in ["table", "markdown", "json", "csv", "html"] {
                assert_has(&desk.text(&format!("{command} --view {view} --format {format}")), name);
            }
        }
        assert_has(&desk.text("report --format html"), &format!(r#""view":"{view}""#));
    }
    assert_has(&desk.exits(3, "diff --fail-over gc=49%"), "the cost of `gc` grew by 50.00%");
    desk.text("diff --fail-over ops=0%");
}

#[test]
fn each_mode_names_the_other_for_what_it_lacks() {
    for options in ["--view time", "--sort time", "--save-costs ns.toml"] {
        Desk::with(&counted()).refuses(&format!("report {options}"), "opcost run --light");
    }
    for options in ["--view activities", "--view native", "--cost instructions"] {
        Desk::with(&flat(&[("NOP", 1, 1)])).refuses(&format!("report {options}"), "without --light");
    }
}

#[test]
fn the_gate_sees_work_in_c_and_not_idle_spinning() {
    let in_c = changed(&counted(), |_, recording| add(recording, ROOT, "CALL", instructions(0, 300)));
    let desk = Desk::with_both(&counted(), &in_c);
    assert_has(&desk.exits(3, "diff --fail-over 2%"), "grew by 3.00%");
    desk.text("diff --fail-over 0% --cost size");
    let spun = changed(&counted(), |_, recording| {
        let idle = recording.phase(ROOT, Phase::Idle);
        recording.add(idle, None, &instructions(50_000, 0));
    });
    Desk::with_both(&counted(), &spun).text("diff --fail-over 0%");
}

#[test]
fn the_gate_refuses_another_processor_layout_or_cost_model() {
    let on = |features: &[&str], fixed_addresses| {
        changed(&counted(), |run: &mut Run, _| {
            run.processor_features = Some(features.iter().map(|name| name.to_string()).collect());
            run.fixed_addresses = Some(fixed_addresses);
        })
    };
    let light = flat(&[("LOAD_FAST", 300, 10), ("CALL", 10, 100)]);
    for (head, name, reason) in [
        (on(&["avx2", "avx512f"], true), "processors", "differ in avx512f"),
        (on(&["avx2"], false), "addresses", "fixed only in the base"),
        (light.clone(), "costs", "only the base counted the instructions"),
    ] {
        let desk = Desk::with_both(&on(&["avx2"], true), &head);
        desk.refuses("diff --fail-over 0%", reason);
        desk.text(&format!("diff --fail-over 0% --allow-different {name}"));
    }
    Desk::with_both(&counted(), &light).text("diff --fail-over 0% --cost size");
    Desk::with_both(&counted(), &counted())
        .refuses("diff --fail-over 0% --head-cost count", "cost models differ");
}
