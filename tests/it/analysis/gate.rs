use super::sample::{add_site, changed, flat, full, function, merged, ran};
use super::{Desk, assert_has, pick};
use opcost::profile::{ColdStart, Exit, Jit, Profile, Recording, Run, Seed};
use serde_json::json;

fn base() -> Profile {
    flat(&[("LOAD_FAST", 900, 10), ("CALL", 10, 100), ("SWAP", 0, 1)])
}

/// 2% dearer, all of it in calls, which are 20% dearer.
fn head() -> Profile {
    flat(&[("LOAD_FAST", 900, 10), ("CALL", 12, 100), ("SWAP", 0, 1)])
}

#[test]
fn a_limit_fails_only_when_it_is_exceeded() {
    let desk = Desk::with_both(&base(), &head());
    for (limit, status) in [
        ("2%", 0),
        ("1.9999%", 3),
        ("CALL=20%", 0),
        ("call=19%", 3),
        ("Calls=19%", 3),
        ("family:CALL=19%", 3),
        ("Locals=0", 0),
        ("5% --fail-over Calls=5%", 3),
        ("0.3% --cost count", 0),
        ("0% --ignore CALL", 0),
    ] {
        desk.exits(status, &format!("diff --fail-over {limit}"));
    }
    desk.text("diff opcost.json opcost.old.json --fail-over 0%");
}

#[test]
fn the_verdict_is_in_every_format() {
    let desk = Desk::with_both(&base(), &head());
    let report = |format: &str| desk.exits(3, &format!("diff --fail-over 1% --format {format}"));
    assert_has(&report("markdown"), "Gate FAILED: the total cost grew by 2.00% (limit 1%).");
    assert_has(&report("markdown"), "work inside C functions");
    let json: serde_json::Value = serde_json::from_str(&report("json")).unwrap();
    assert_eq!(pick(&json["gate"]["limits"], "passed change limit"), json!([[false, 0.02, 0.01]]));
    assert_has(&String::from_utf8_lossy(&desk.run("diff --fail-over 1% --format csv").stderr), "Gate FAILED");
}

#[test]
fn an_op_that_is_new_fails_any_limit() {
    let desk = Desk::with_both(&base(), &flat(&[("LOAD_FAST", 1, 10), ("SWAP", 1, 1)]));
    assert_has(&desk.exits(3, "diff --fail-over SWAP=1000%"), "grew from nothing");
}

#[test]
fn a_limit_must_name_something() {
    let desk = Desk::with_both(&base(), &head());
    desk.refuses("diff --fail-over LOAD=1%", "these did: LOAD_FAST");
    desk.refuses("diff --fail-over SWAP=1%", "no such op or class ran");
    for limit in ["2", "-1%", "nan%", "=1%", "1,5%"] {
        desk.refuses(&format!("diff --fail-over {limit}"), "--fail-over");
    }
}

type Change = fn(&mut Run, &mut Recording);

#[test]
fn it_never_passes_for_want_of_data() {
    let faults: [(Change, &str); 6] = [
        (|_, recording| recording.by_op = Default::default(), "is empty"),
        (|run, _| run.gaps = ["A child ran uncounted.".to_owned().into()].into(), "is incomplete: A child"),
        (|run, _| run.exit = Some(Exit::Status(1)), "exited with status 1"),
        (|run, _| run.exit = Some(Exit::Signal(9)), "killed by signal 9"),
        (|run, _| run.exit = None, "no recorded end"),
        (|_, recording| drop(recording.facts.pop_first()), "no cost for CALL"),
    ];
    let line = "diff --fail-over 50% --allow-different builds,thresholds,seeds,jit,runs,caches";
    for (fault, reason) in faults {
        Desk::with_both(&changed(&base(), fault), &head()).refuses(line, reason);
        Desk::with_both(&base(), &changed(&head(), fault)).refuses(line, reason);
    }
    Desk::with_both(&base(), &Profile::default()).refuses(line, "is empty");
    Desk::with_both(&base(), &head()).refuses(&format!("{line} --tier uop"), "is empty");
    let two = merged(base(), changed(&base(), |_, recording| recording.runtime.version = "3.13.0".into()));
    let desk = Desk::with_both(&two, &head());
    desk.refuses(line, "CPython 3.13.0 ran only in the base");
    desk.text(&format!("{line} --runtime 3.15"));
}

#[test]
fn different_conditions_must_be_allowed() {
    let differences: [(Change, &str); 7] = [
        (|_, recording| recording.runtime.build = Some("other".into()), "builds"),
        (|_, recording| recording.runtime.version = "3.15.2".into(), "builds"),
        (|run, _| run.thresholds = [("warmup".into(), 1)].into(), "thresholds"),
        (|run, _| run.seed = Some(Seed::Fixed("1".into())), "seeds"),
        (|_, recording| recording.runtime.jit = Some(Jit::Off), "jit"),
        (|run, _| run.repeats = 2, "runs"),
        (|run, _| run.cold_start = Some(ColdStart { compiled: 1, rewritten: 0 }), "caches"),
    ];
    for (difference, name) in differences {
        let desk = Desk::with_both(&changed(&base(), difference), &head());
        desk.refuses("diff --fail-over 5%", &format!("--allow-different {name}"));
        desk.text(&format!("diff --fail-over 5% --allow-different {name}"));
        desk.exits(3, &format!("diff --fail-over 1% --allow-different {name}"));
    }
}

#[test]
fn a_cold_side_cannot_hide_a_regression() {
    let started = |profile, (warmed_up, compiled, rewritten)| {
        changed(&profile, |run, _| {
            (run.warmed_up, run.cold_start) = (warmed_up, Some(ColdStart { compiled, rewritten }))
        })
    };
    for (old, new, objection) in [
        ((false, 3, 0), (false, 3, 0), None),
        ((true, 3, 0), (true, 5, 0), None),
        ((true, 0, 2), (true, 0, 2), None),
        ((false, 3, 0), (true, 0, 0), Some("--warmup")),
        ((false, 0, 2), (false, 0, 2), Some("--warmup")),
        ((true, 0, 0), (false, 0, 1), Some("The head started cold")),
        ((true, 0, 2), (true, 0, 0), Some("Even after its warm-up")),
    ] {
        let desk = Desk::with_both(&started(base(), old), &started(head(), new));
        match objection {
            Some(reason) => desk.refuses("diff --fail-over 1%", reason),
            None => drop(desk.exits(3, "diff --fail-over 1%")),
        }
    }
}

#[test]
fn a_head_that_ran_another_copy_of_the_code_is_noticed() {
    let same = "Both sides ran the same source";
    assert_has(&Desk::with_both(&full(), &full()).text("diff --fail-over 1%"), same);
    let edited = changed(&full(), |_, recording| {
        recording.sources.insert("app.py".into(), "1f".into());
    });
    assert!(!Desk::with_both(&full(), &edited).text("diff --fail-over 1%").contains(same));

    let [checked_out, installed] = ["src/pkg/a.py", "/venv/pkg/a.py"].map(|file| {
        let mut profile = full();
        add_site(&mut profile, &function(file, "f", 1), (2, 0), "LOAD_FAST", ran(500));
        profile
    });
    Desk::with_both(&checked_out, &installed).refuses(
        "diff --fail-over 1% --only app.py --only src/pkg",
        "In the head, no counted code is in `src/pkg`; there is some in `/venv/pkg`",
    );
}

#[test]
fn a_region_or_a_path_narrows_the_gate() {
    let mut head = full();
    add_site(&mut head, &function("/lib/util.py", "g", 10), (12, 4), "LOAD_FAST", ran(500));
    let desk = Desk::with_both(&full(), &head);
    desk.exits(3, "diff --fail-over 1%");
    desk.text("diff --fail-over 0% --only app.py");
    desk.text("diff --fail-over 0% --region hot");
    let without = self::head();
    Desk::with_both(&full(), &without)
        .refuses("diff --fail-over 1% --region hot", "(the head): the profile has no region");
}
