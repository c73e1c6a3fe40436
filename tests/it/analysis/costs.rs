use super::sample::{changed, full, lisp};
use super::{Desk, assert_has, pick};
use serde_json::{Value, json};

fn total(desk: &Desk, options: &str) -> Value {
    desk.json(&format!("report {options}"))["tables"][0]["total"]["cost"].clone()
}

#[test]
fn models_come_from_the_profile() {
    let desk = Desk::with(&lisp());
    assert_eq!(desk.rows("report", "size cost"), json!([[25, 1000]]));
    assert_eq!(total(&desk, "--cost count"), 40);
    assert_eq!(total(&desk, "--cost own"), 120);
    assert_eq!(total(&desk, "--charge-routines"), 1200);
    assert_eq!(total(&desk, "--charge-routines --cost own"), 120, "template costs hold the routine already");
    Desk::with(&full()).refuses("report --cost own", "no unit costs of its own");
    desk.refuses("report --cost bytes", "not instructions, size, own or count");
}

#[test]
fn extra_costs_and_the_ignore_list_need_no_table() {
    let desk = Desk::with(&full());
    assert_eq!(total(&desk, "--extra load_attr=2 --extra '$_GUARD_X$=0.5'"), 20000 + 200 + 75);
    assert_eq!(total(&desk, "--ignore '$LOAD_'"), 5400);
    assert_eq!(total(&desk, "--ignore '$LOAD_' --view lines"), 5400);
    assert_has(&desk.text("report --ignore LAOD"), "No op matches `LAOD`");
}

#[test]
fn a_table_prices_variants_then_their_op_then_the_default() {
    let desk = Desk::with(&full());
    let costs = "[costs]\nload_fast = 0.25\n_GUARD_X = 2\n_GUARD_X_r22 = 4\n";
    for (top, expected) in [("", 650), ("default = 1", 650 + 280), ("default = 'size'", 650 + 6500)] {
        desk.write("costs.toml", format!("\u{feff}{top}\n{costs}").replace('\n', "\r\n"));
        assert_eq!(total(&desk, "--cost costs.toml"), expected, "{top}");
    }
    desk.write("costs.toml", format!("ignore = ['MYST']\n{costs}LAOD = 1\n[extra]\n'FAST$' = 1"));
    assert_eq!(total(&desk, "--cost costs.toml"), 1650);
    let text = desk.text("report --cost costs.toml");
    assert_has(&text, "leave out 3 ops with no known cost");
    assert_has(&text, "unknown ops: LAOD");
}

#[test]
fn a_bad_cost_file_is_named_with_the_cause() {
    let desk = Desk::with(&full());
    for (text, cause) in [
        ("", "sets no costs"),
        ("[cost]\nNOP = 1", "unknown field `cost`"),
        ("[costs]\nNOP = -1", "line 2"),
        ("[costs]\nNOP = nan", "out of range"),
        ("[costs]\nNOP = 2e-9", "smaller unit"),
        ("[costs]\nNOP = '1,5'", "a number with no quotes"),
        ("[costs]\nNOP = 1\nnop = 2", "listed twice"),
        ("[costs]\nNOP = 1\ndefault = 2", "move it to the top"),
        ("ignore = ['A$B']", "can only anchor"),
    ] {
        desk.write("costs.toml", text);
        desk.refuses("report --cost costs.toml", cause);
        desk.refuses("report --cost costs.toml", "costs.toml");
    }
}

#[test]
fn an_error_does_not_repeat_a_long_line() {
    let (desk, long) = (Desk::with(&full()), "x".repeat(6_000_000));
    for text in [format!("unit = 'ns'\n{long}"), format!("unit = 'ns'\n{long} = 1")] {
        desk.write("costs.toml", text);
        let error = String::from_utf8(desk.run("report --cost costs.toml").stderr).unwrap();
        assert!(error.len() < 1200, "{} bytes", error.len());
        assert_has(&error, "costs.toml is not a valid cost file: line 2, column ");
    }
}

#[test]
fn with_no_sizes_ops_rank_by_count_and_have_no_cost() {
    let desk = Desk::with(&changed(&full(), |_, recording| recording.facts.clear()));
    let table = &desk.json("report")["tables"][0];
    assert_eq!(
        pick(&table["rows"][0], "name size cost self"),
        json!(["LOAD_FAST", null, null, 1000.0 / 1430.0])
    );
    assert_has(&table["notes"].to_string(), "ranked by count");
    desk.refuses("report --cost size", "--sizes-from");
}

#[test]
fn measured_times_become_a_table() {
    let desk = Desk::with(&full());
    desk.text("report --save-costs ns.toml");
    // LOAD_FAST has 250 µs. The JIT's 645 µs are shared over 5,000 bytes. LOAD_ATTR_SLOT's 5 samples and the
    // others' none count half a sample more, unless the op ran too little to say: then it gets the mean.
    assert_eq!(
        desk.rows("report --cost ns.toml --by variant --sort name", "name unit_cost"),
        json!([
            ["LOAD_ATTR", 629.3706],
            ["LOAD_ATTR_SLOT", 61.1111],
            ["LOAD_FAST", 250],
            ["MYSTERY", 6.25],
            ["_GUARD_X_r11", 2580],
            ["_GUARD_X_r22", 3870],
            ["_SET_IP", 1935],
        ])
    );
    Desk::with(&lisp()).refuses("report --save-costs ns.toml", "0 samples");
}
