use super::sample::{flat, full};
use super::{Desk, assert_has, pick};
use serde_json::json;

const MINE: &str = "
[[class]]
name = 'Slots'
patterns = ['_slot$']
[[class]]
name = 'Loads'
patterns = ['$LOAD_', 'SET']
tier = 'Bytecode'
";

#[test]
fn built_in_classes_leave_a_stranger_its_own_row() {
    let table = &Desk::with(&full()).json("report --view classes")["tables"][0];
    assert_eq!(
        pick(&table["rows"], "name kind count cost"),
        json!([
            ["Locals", "class", 1000, 10000],
            ["Attribute access", "class", 100, 4600],
            ["Guards", "class", 150, 3500],
            ["JIT upkeep", "class", 100, 1500],
            ["MYSTERY", "op", 80, 400],
        ])
    );
    assert_eq!(table["unclassified_share"], 0.02);
}

#[test]
fn the_first_of_a_users_classes_wins() {
    let desk = Desk::with(&full());
    desk.write("mine.toml", MINE);
    assert_eq!(
        desk.rows("report --view classes --classes mine.toml", "name cost"),
        json!([["Loads", 11000], ["Slots", 3600], ["_GUARD_X", 3500], ["_SET_IP", 1500], ["MYSTERY", 400]])
    );
    desk.write("mine.toml", format!("builtin = true{MINE}"));
    assert_eq!(desk.rows("report --view classes --classes mine.toml", "name")[2], json!(["Guards"]));
}

#[test]
fn a_bad_class_file_is_named_with_the_cause() {
    let desk = Desk::with(&full());
    for (text, cause) in [
        ("", "has no classes"),
        ("[[class]]\nname = 'A'\npattern = ['B']", "unknown field `pattern`"),
        ("[[class]]\nname = 'A'\npatterns = []", "`A` has no patterns"),
        ("[[class]]\nname = 'A'\npatterns = ['']", "line 3"),
    ] {
        desk.write("mine.toml", text);
        desk.refuses("report --classes mine.toml", cause);
    }
}

#[test]
fn names_and_patterns_can_be_asked_about() {
    let desk = Desk::with(&full());
    assert_eq!(
        desk.rows(
            "classes --vm cpython _CHECK_EXC_MATCH _CHECK_PEP_523 _SWAP_FAST_1 _POP_TOP_INT_r10 WHAT",
            "class"
        ),
        json!([["Exceptions"], ["Guards"], ["Locals"], ["Reference counting"], [null]])
    );
    assert_eq!(
        desk.rows("classes --match 'P$' --match '$_GUARD_X$'", "name count"),
        json!([["NOP", 0], ["_GUARD_X_r11", 100], ["_GUARD_X_r22", 50], ["_SET_IP", 100]])
    );
    desk.write("copy.toml", desk.text("classes --vm cpython --toml"));
    assert_eq!(
        desk.rows("classes --classes copy.toml", "patterns"),
        desk.rows("classes --vm cpython", "patterns")
    );
    desk.refuses("classes --vm ruby", "CPython and SBCL");
}

#[test]
fn several_profiles_stand_side_by_side() {
    let desk = Desk::with(&full());
    flat(&[("LOAD_FAST", 1, 10), ("CALL", 3, 10)]).write(desk.path("calls.json")).unwrap();
    let table = &desk.json("report opcost.json calls.json --view classes --top 2")["tables"][0];
    let keys = "benchmark cost class:Locals class:Calls other";
    assert_eq!(
        pick(&table["rows"], keys),
        json!([["opcost", 20000, 0.5, 0.0, 0.5], ["calls", 40, 0.25, 0.75, 0.0]])
    );
    assert_eq!(pick(&table["total"], "class:Locals class:Calls"), json!([0.375, 0.375]));
    assert_has(&desk.text("report opcost.json calls.json --view classes"), "█ Calls");
    assert_has(&desk.text("report opcost.json calls.json"), "Only some inputs");
}
