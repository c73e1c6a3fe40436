//! The gate does not pass on signs of work that the cost lacks.

use super::sample::{ROOT, add, changed, counted, flat, merged, ran};
use super::{Desk, assert_has, pick};
use opcost::profile::{Phase, Profile};
use serde_json::json;

/// `profile`, having taken these milliseconds of user time and of system time, some of them uncounted.
fn timed(profile: &Profile, [user, system, uncounted]: [u64; 3]) -> Profile {
    let ns = |ms| Some(ms * 1_000_000);
    changed(profile, |run, _| {
        (run.user_ns, run.system_ns, run.uncounted_ns) = (ns(user), ns(system), ns(uncounted))
    })
}

#[test]
fn time_that_the_cost_does_not_explain_stops_a_pass() {
    for profile in [counted(), flat(&[("NOP", 100, 1)])] {
        let desk = |head| Desk::with_both(&timed(&profile, [1000, 0, 0]), &timed(&profile, head));
        desk([1400, 100, 0]).text("diff --fail-over 2%");
        for slow in [[3000, 0, 0], [1000, 2000, 0]] {
            desk(slow).refuses("diff --fail-over 2%", "grew from 1.00 s to 3.00 s");
            assert_has(&desk(slow).text("diff --fail-over 2% --allow-different time"), "grew from 1.00 s");
        }
        Desk::with_both(&timed(&profile, [10, 0, 0]), &timed(&profile, [90, 0, 0]))
            .text("diff --fail-over 2%");
    }
    let (base, head) = (flat(&[("NOP", 100, 1)]), flat(&[("NOP", 300, 1)]));
    let desk = Desk::with_both(&timed(&base, [1000, 0, 0]), &timed(&head, [3000, 0, 0]));
    desk.text("diff --fail-over 300%");
    Desk::with_both(&timed(&base, [1000, 0, 0]), &timed(&head, [30_000, 0, 0]))
        .exits(3, "diff --fail-over 2%");
}

#[test]
fn time_guards_profiles_of_schema_1_too() {
    let old = include_str!("../../fixtures/analysis/schema-1.json");
    let desk = Desk::with(&Profile::default());
    desk.write("base.json", old);
    desk.write("head.json", old.replace(r#""user_ns":4000000"#, r#""user_ns":4000000000"#));
    desk.refuses("diff base.json head.json --fail-over 2%", "far more than the cost explains");
}

#[test]
fn uncounted_time_is_shown_and_adds_up() {
    let profile = timed(&counted(), [900, 100, 400]);
    let desk = Desk::with(&merged(profile.clone(), profile));
    assert_has(&desk.text("report"), "not counted used 40.0% of the CPU time (0.80 s of 2.00 s)");
    assert_eq!(pick(&desk.json("report")["runs"], "uncounted_ns"), json!([[800_000_000]]));
    assert!(!Desk::with(&timed(&counted(), [900, 100, 3])).text("report").contains("not counted"));
}

#[test]
fn uncounted_time_that_is_large_or_grew_stops_a_pass() {
    for (base, head, objection) in [
        (40, 60, None),
        (200, 0, None),
        (900, 900, Some("In the head: Processes that were not counted used 47.4%")),
        (900, 0, Some("In the base")),
        (10, 250, Some("grew from 0.01 s to 0.25 s")),
    ] {
        let [base, head] = [base, head].map(|uncounted| timed(&counted(), [1000 + uncounted, 0, uncounted]));
        let desk = Desk::with_both(&base, &head);
        match objection {
            Some(reason) => desk.refuses("diff --fail-over 2%", reason),
            None => drop(desk.text("diff --fail-over 2%")),
        }
        desk.text("diff --fail-over 2% --allow-different uncounted");
    }
}

#[test]
fn a_region_does_not_pass_while_work_beside_it_grew() {
    let with_worker = |count| {
        changed(&flat(&[("NOP", count, 1)]), |_, recording| {
            let region = recording.region(ROOT, "r");
            let beside = recording.phase(region, Phase::OtherThreads);
            let compiling = recording.phase(beside, Phase::CompileTime);
            add(recording, region, "NOP", ran(1000));
            add(recording, beside, "NOP", ran(count));
            add(recording, compiling, "NOP", ran(7));
        })
    };
    Desk::with_both(&with_worker(100), &with_worker(120)).text("diff --fail-over 2% --region r");
    let desk = Desk::with_both(&with_worker(100), &with_worker(121));
    desk.refuses("diff --fail-over 2% --region r", "outside it grew from 100 to 121");
    desk.text("diff --fail-over 2% --region r --allow-different threads");
    assert_has(&desk.text("report --region r"), "outside it ran a cost of 121");
    assert_eq!(desk.rows("report", "count"), json!([[1121]]));
    assert_eq!(desk.rows("report --view regions", "count"), json!([[1000]]));
    desk.refuses("report --compile-time", "keeps nothing apart");
}
