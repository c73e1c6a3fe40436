use super::sample::{ROOT, add, changed, flat, full, ran};
use super::{Desk, pick};
use opcost::profile::{Context, ContextKind, Profile};
use serde_json::json;

/// Each execution costs 10. One ran outside any region, 2 in `test_a`, 4 in `setup` inside that, 8 in `test_b[1]`
/// and 16 in `setup` inside that.
fn suite() -> Profile {
    changed(&flat(&[("NOP", 1, 10)]), |_, recording| {
        for (test, count) in [("test_a", 2), ("test_b[1]", 8)] {
            let test = recording.region(ROOT, test);
            let setup = recording.region(test, "setup");
            add(recording, test, "NOP", ran(count));
            add(recording, setup, "NOP", ran(2 * count));
        }
    })
}

#[test]
fn a_region_s_row_includes_the_regions_inside_it() {
    let table = &Desk::with(&suite()).json("report --view regions")["tables"][0];
    assert_eq!(
        pick(&table["rows"], "name cost own_cost"),
        json!([["test_b[1]", 240, 80], ["setup", 200, 200], ["test_a", 60, 20]])
    );
    assert_eq!(table["total"]["cost"], 310);
    assert_eq!(Desk::with(&full()).rows("report --view regions", "name cost"), json!([["hot", 700]]));
    Desk::with(&flat(&[("NOP", 1, 1)])).refuses("report --view regions", "has no regions");
}

#[test]
fn regions_are_picked_by_name_or_glob_and_counted_once() {
    let desk = Desk::with(&suite());
    for (regions, count) in [
        ("test_a", 6),
        ("'test_b[1]'", 24),
        ("'test_*'", 30),
        ("'test_b[*]'", 24),
        ("test_a --region setup", 22),
        ("'*'", 30),
    ] {
        assert_eq!(desk.rows(&format!("report --region {regions}"), "count"), json!([[count]]), "{regions}");
    }
    desk.refuses("report --region test_a --region 'x*'", "no region `x*`");
}

#[test]
fn regions_of_schema_1_are_not_added_up_since_they_may_overlap() {
    let desk = Desk::with(&changed(&full(), |_, recording| {
        let kind = ContextKind::Excerpt("hotter".into());
        let hotter = recording.contexts.intern(Context { parent: Some(ROOT), kind });
        add(recording, hotter, "LOAD_FAST", ran(7));
    }));
    desk.refuses("report --region 'hot*'", "does not say how its regions overlap");
}

#[test]
fn a_region_that_is_gone_is_no_gain() {
    let head = changed(&flat(&[("NOP", 1, 10)]), |_, recording| {
        let test = recording.region(ROOT, "test_a");
        add(recording, test, "NOP", ran(12));
    });
    Desk::with_both(&suite(), &head)
        .refuses("diff --fail-over 1% --region 'test_*'", "on one side only: test_b[1]");
}
