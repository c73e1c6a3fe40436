use super::sample::{self, changed, flat, full, lisp};
use super::{Desk, assert_has, assert_near, pick};
use opcost::profile::{Exit, Gap, Id, Jit, Step};
use serde_json::json;

#[test]
fn ops_are_ranked_by_cost_with_variants_rolled_up() {
    let desk = Desk::with(&full());
    assert_eq!(
        desk.rows("report", "tier name count size data_size cost self cumulative"),
        json!([
            ["bytecode", "LOAD_FAST", 1000, 10, null, 10000, 0.5, 0.5],
            ["bytecode", "LOAD_ATTR_SLOT", 90, 40, null, 3600, 0.18, 0.68],
            ["uop", "_GUARD_X", 150, 23.333333, 8, 3500, 0.175, 0.855],
            ["uop", "_SET_IP", 100, 15, null, 1500, 0.075, 0.93],
            ["bytecode", "LOAD_ATTR", 10, 100, null, 1000, 0.05, 0.98],
            ["bytecode", "MYSTERY", 80, 5, null, 400, 0.02, 1.0],
        ])
    );
    let table = &desk.json("report")["tables"][0];
    assert_eq!(pick(table, "view runtime"), json!(["ops", "CPython 3.15.1"]));
    assert_eq!(pick(&table["total"], "count cost"), json!([1430, 20000]));
    assert_eq!(table["tiers"]["uop"], json!({"count": 250, "cost": 5000}));
    assert_has(&desk.text("report"), "uops 25.0% of the cost and 17.5% of the count");
}

#[test]
fn ops_group_by_variant_family_and_tier() {
    let desk = Desk::with(&full());
    assert_eq!(
        desk.rows("report --by variant --tier uop --sort name", "name size cost"),
        json!([["_GUARD_X_r11", 20, 2000], ["_GUARD_X_r22", 30, 1500], ["_SET_IP", 15, 1500]])
    );
    assert_eq!(desk.rows("report --by family", "name count cost")[1], json!(["LOAD_ATTR", 100, 4600]));
    assert_eq!(desk.rows("report --by tier", "name cost"), json!([["bytecode", 15000], ["uop", 5000]]));
    desk.refuses("report --view lines --by family", "goes with these views: ops, time, pairs");
}

#[test]
fn the_cut_off_keeps_patterns_and_sums_the_rest() {
    let table = &Desk::with(&full()).json("report --sort count --top 2 --keep '$myst'")["tables"][0];
    assert_eq!(pick(&table["rows"], "name"), json!([["LOAD_FAST"], ["_GUARD_X"], ["MYSTERY"]]));
    assert_eq!(pick(&table["other"], "count cost self"), json!([200, 6100, 0.305]));
}

#[test]
fn only_formats_for_people_cut_rows_off() {
    let names: Vec<_> = (1..=30).map(|number| format!("OP_{number}")).collect();
    let desk = Desk::with(&flat(&names.iter().map(|name| (name.as_str(), 1, 1)).collect::<Vec<_>>()));
    for (options, rows) in [("table", 20), ("markdown", 20), ("json", 30), ("csv", 30), ("table --top 0", 30)]
    {
        assert_eq!(
            desk.text(&format!("report --format {options}")).matches("OP_").count(),
            rows,
            "{options}"
        );
    }
}

#[test]
fn a_cost_past_64_bits_stays_exact() {
    let text = Desk::with(&flat(&[("NOP", u64::MAX, 1000)])).text("report --format csv");
    assert_has(&text, ",18446744073709551615,1000,1000,18446744073709551615000,");
}

#[test]
fn time_has_shares_unit_times_and_uncertainty() {
    let desk = Desk::with(&full());
    let rows = &desk.json("report --view time")["tables"][0]["rows"];
    assert_eq!(
        pick(rows, "name time_share samples"),
        json!([
            ["(JIT code)", 0.645, 645],
            ["LOAD_FAST", 0.25, 250],
            ["(outside any op)", 0.1, 100],
            ["LOAD_ATTR_SLOT", 0.005, 5],
            ["MYSTERY", 0.0, 0],
            ["LOAD_ATTR", 0.0, 0],
        ])
    );
    // Wilson's interval for 250 of 1,000 is 0.22415 to 0.27776, and for none of them 0 to 0.00383.
    assert_near(&rows[1]["time_share_error"], 0.02776);
    assert_near(&rows[4]["time_share_error"], 0.00383);
    // 250 µs over 1,000 runs. The score interval of 250 events ends at 250 + 1.9208 + 1.96 √250.9604.
    assert_near(&rows[1]["ns_per_execution"], 250.0);
    assert_near(&rows[1]["ns_per_execution_error"], 32.9706);
    let text = desk.text("report --view time");
    let row =
        |name| text.lines().find(|line| line.starts_with(name)).unwrap().split_whitespace().rev().take(3);
    assert!(row("LOAD_FAST").eq(["250", "40", "250"]), "{text}");
    assert!(row("LOAD_ATTR_SLOT").eq(["5", "–", "–"]), "five samples give no unit time: {text}");

    let ops = &desk.json("report")["tables"][0];
    assert_eq!(
        pick(&ops["time_rows"], "name time_ns"),
        json!([["(JIT code)", 645000], ["(outside any op)", 100000]])
    );
    assert_eq!(pick(&ops["rows"][2], "name time_share"), json!(["_GUARD_X", null]));
    assert_has(&desk.text("report"), "(outside any op)");
}

#[test]
fn cycles_come_from_user_time_less_the_collectors() {
    let cycles =
        |profile: &_| Desk::with(profile).json("report --clock 3GHz")["tables"][0]["cycles_per_unit"].clone();
    let (python, lisp) = (full(), lisp());
    assert_near(&cycles(&python), 0.002 * 3e9 / 20000.0);
    assert_near(&cycles(&lisp), (0.002 - (0.0007 - 0.0002)) * 3e9 / 1000.0);
    assert_eq!(cycles(&sample::merged(full(), sample::lisp())), json!(null), "two runtimes share the time");
    let incomplete = changed(&python, |run, _| run.gaps = [Gap::Outlived].into());
    assert_eq!(cycles(&incomplete), json!(null), "the time has work that the cost lacks");
    assert!(!Desk::with(&incomplete).text("report --clock 3GHz").contains("cycles"));
    Desk::with(&python).refuses("report --clock 3.2", "3.2GHz");
}

#[test]
fn lines_and_functions_take_the_uops_that_came_from_them() {
    let desk = Desk::with(&full());
    assert_eq!(
        desk.rows("report --view lines", "file line function count cost misses exits"),
        json!([
            ["app.py", 2, "f", 900, 14100, 30, 50],
            ["app.py", 3, "f", 300, 3000, 0, 0],
            ["/lib/util.py", 11, "g", 230, 2900, 0, 0],
        ])
    );
    let ops = &desk.rows("report --view lines", "ops")[2][0];
    assert_eq!(pick(ops, "name cost"), json!([["_GUARD_X", 1500], ["LOAD_FAST", 1000], ["MYSTERY", 400]]));
    assert_eq!(
        desk.rows("report --view functions", "function line cost jit_share time_share"),
        json!([["f", 1, 17100, 200.0 / 1200.0, null], ["g", 10, 2900, 50.0 / 230.0, null]])
    );
    assert_eq!(
        desk.rows("report --by file", "file cost"),
        json!([["app.py", 17100], ["/lib/util.py", 2900]])
    );
    assert_eq!(
        Desk::with(&lisp()).rows("report --by package", "package cost"),
        json!([["other", 600], ["cl-user", 400]])
    );
}

#[test]
fn functions_on_one_line_share_its_row() {
    let mut profile = full();
    sample::add_site(
        &mut profile,
        &sample::function("app.py", "<lambda>", 3),
        (3, 0),
        "LOAD_FAST",
        sample::ran(1),
    );
    let desk = Desk::with(&profile);
    assert_eq!(desk.rows("report --view lines", "line function count")[1], json!([3, "f", 301]));
    assert_has(&desk.text("report --format callgrind"), "<lambda>");
}

#[test]
fn a_place_has_no_time_unless_all_its_tiers_do() {
    let desk = Desk::with(&changed(&sample::with_untimed_jit(), |_, recording| {
        recording.add_step(sample::ROOT, Step { trace: Id::at(0), index: 0 }, &sample::time(645));
    }));
    let total = |options| desk.json(&format!("report {options}"))["tables"][0]["total"]["time_share"].clone();
    for options in ["--view lines", "--view functions", "--view classes --only app.py"] {
        assert_eq!(total(options), json!(null), "{options}");
    }
    for options in ["--view lines --tier uop", "--view traces"] {
        assert_eq!(total(options), json!(0.645), "{options}");
    }
    desk.refuses("report --view time --only app.py", "leave out --only");
}

#[test]
fn time_outside_any_function_has_a_row() {
    let desk = Desk::with(&changed(&lisp(), |_, recording| {
        recording.add_site(sample::ROOT, Id::at(0), &sample::time(40));
        recording.add(sample::ROOT, None, &sample::time(60));
    }));
    for (options, caption) in [
        ("--view functions", "(outside any op)"),
        ("--view lines", "(outside any op)"),
        ("--by package", "(outside any op)"),
        ("--by file", "<runtime>"),
    ] {
        let table = &desk.json(&format!("report {options}"))["tables"][0];
        assert_eq!(table["total"]["time_share"], 0.4);
        assert_eq!(pick(&table["time_rows"], "name time_share"), json!([["(outside any op)", 0.6]]));
        let text = desk.text(&format!("report {options}"));
        assert_has(text.lines().find(|line| line.contains(caption)).expect(&text), "60.0%");
    }
}

#[test]
fn an_order_that_a_view_cannot_honour_is_refused() {
    let desk = Desk::with_both(&full(), &full());
    for command in ["report", "diff"] {
        desk.refuses(&format!("{command} --view functions --sort time"), "`opcost run --light` samples time");
        desk.refuses(&format!("{command} --view pairs --sort entries"), "it can by count, cost, name");
        desk.refuses(&format!("{command} --sort instructions"), "without --light");
    }
    desk.refuses("report --format callgrind --top 3", "leave out --top");
    desk.refuses("report --tier jit", "there are bytecode, uop, vop");
}

#[test]
fn tiers_are_compared_where_there_could_be_two() {
    let text = |profile| Desk::with(&profile).text("report");
    assert_has(&text(full()), "bytecodes 75.0% of the cost and 82.5% of the count; uops 25.0% of the cost");
    let interpreted = flat(&[("NOP", 1, 1), ("_NOP", 0, 1)]);
    assert!(!text(changed(&interpreted, |_, r| r.runtime.jit = Some(Jit::Absent))).contains("tier"));
    assert_has(&text(interpreted), "uops 0.0% of the cost");
}

#[test]
fn specialization_has_families_and_sites() {
    let tables = &Desk::with(&full()).json("report --view specialization")["tables"];
    let keys = "name count hits misses unspecialized hit_rate miss_rate";
    assert_eq!(pick(&tables[0]["rows"], keys), json!([["LOAD_ATTR", 100, 60, 30, 10, 0.6, 0.3]]));
    assert_eq!(
        pick(&tables[1]["rows"], "file line offset name misses exits"),
        json!([["app.py", 2, 2, "LOAD_ATTR", 30, 50]])
    );
}

#[test]
fn pairs_cost_both_their_ops() {
    assert_eq!(
        Desk::with(&full()).rows("report --view pairs", "first second count self share_of_first cost"),
        json!([
            ["LOAD_FAST", "LOAD_FAST", 270, 0.675, 0.75, 5400],
            ["LOAD_FAST", "LOAD_ATTR_SLOT", 90, 0.225, 0.25, 4500],
            ["_SET_IP", "_GUARD_X", 40, 0.1, 1.0, 1400],
        ])
    );
}

#[test]
fn traces_have_their_origin_uops_and_exits() {
    let tables = &Desk::with(&full()).json("report --view traces")["tables"];
    let trace = &tables[0]["rows"][0];
    let keys = "trace file line length size entries compiled count cost guard_exits";
    assert_eq!(pick(trace, keys), json!([1, "app.py", 2, 3, 65, 100, 2, 250, 5000, 50]));
    assert_eq!(pick(&trace["uops"], "name line"), json!([["_SET_IP", 2], ["_GUARD_X", 2], ["_GUARD_X", 11]]));
    for exits in [&trace["exits"], &tables[1]["rows"]] {
        assert_eq!(pick(exits, "name line step exits exit_rate"), json!([["_GUARD_X", 2, 1, 50, 0.5]]));
    }
}

#[test]
fn scopes_narrow_the_counts() {
    let desk = Desk::with(&full());
    let total =
        |options: &str| pick(&desk.json(&format!("report {options}"))["tables"][0]["total"], "count cost");
    assert_eq!(total("--region hot"), json!([70, 700]));
    assert_eq!(total("--compile-time"), json!([9, 45]));
    assert_eq!(total("--only ./app.py"), json!([1200, 17100]));
    assert_eq!(total("--only ."), json!([1200, 17100]));
    assert_eq!(total("--only /lib/ --view lines"), json!([230, 2900]));
    desk.refuses("report --only app", "no counted code is in `app`");
    desk.refuses("report --region cold", "it has hot");
    desk.refuses("report --runtime sbcl", "the profile has CPython 3.15.1");
}

#[test]
fn a_view_that_was_not_recorded_names_the_remedy() {
    let desk = Desk::with(&flat(&[("NOP", 1, 1)]));
    for options in ["--view lines", "--view traces", "--view pairs", "--only src", "--format callgrind"] {
        desk.refuses(&format!("report {options}"), "--detail");
    }
    Desk::with(&Default::default()).refuses("report", "the profile is empty");
    let desk = Desk::with(&sample::lisp());
    desk.refuses("report --view traces", "has no JIT");
    desk.refuses("report --view pairs", "not recorded for compiled code");
}

#[test]
fn every_view_comes_in_every_format() {
    let desk = Desk::with_both(&flat(&[("NOP", 1, 1)]), &full());
    for view in "ops classes time functions lines specialization sites pairs traces exits".split(' ') {
        for command in ["report", "diff opcost.json opcost.json"] {
            let rows =
                desk.json(&format!("{command} --view {view}"))["tables"][0]["rows"].as_array().unwrap().len();
            let csv = desk.text(&format!("{command} --view {view} --format csv"));
            assert!(rows > 0 && csv.lines().count() == rows + 1, "{command} {view}: {csv}");
            for format in ["table", "markdown", "html"] {
                assert_has(
                    &desk.text(&format!("{command} --view {view} --format {format}")),
                    "CPython 3.15.1",
                );
            }
        }
    }
}

#[test]
fn a_page_knows_whether_the_source_has_changed() {
    let desk = Desk::with(&full());
    let profile = changed(&full(), |run, _| run.root = desk.0.path().to_str().map(String::from));
    let options =
        opcost::query::Options { medium: opcost::render::Format::Html.medium(), ..Default::default() };
    let model = Default::default();
    let report = opcost::query::report(&profile, &model, &options).unwrap();
    let views: Vec<_> = report.tables.iter().map(|table| table.view.as_str()).collect();
    assert_eq!(
        views.join(" "),
        "ops classes time functions lines specialization sites pairs traces exits regions"
    );
    for (text, has_changed) in [(sample::APP, false), ("pass\n", true)] {
        desk.write("app.py", text);
        let mut report = report.clone();
        opcost::input::attach_sources(&mut report, &profile, &[], None);
        let sources = report.sources;
        assert_eq!(
            (sources.len(), &*sources["app.py"].text, sources["app.py"].changed),
            (1, text, has_changed)
        );
    }
}

#[test]
fn the_summary_tells_of_gaps_failures_and_an_idle_jit() {
    let profile = changed(&full(), |run, recording| {
        run.gaps.insert("A child ran uncounted.".to_owned().into());
        run.exit = Some(Exit::Signal(9));
        recording.runtime.jit = Some(Jit::Off);
    });
    let summary = opcost::query::summary(&profile);
    assert_eq!(summary.notes, ["Incomplete: A child ran uncounted.", "The command was killed by signal 9."]);
    assert_has(&summary.tables[0].notes.join("\n"), "has a JIT and it was off: use `--jit`");
    let totals = opcost::query::tier_totals(&profile.recordings[0]);
    assert!(
        totals.values().map(|total| (total.count, total.cost)).eq([(1180, Some(15000)), (250, Some(5000))])
    );
}
