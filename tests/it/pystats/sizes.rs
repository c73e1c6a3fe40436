//! The table of bytes executed, and where its sizes come from.

use super::*;
use opcost::import::pystats::{apply_sizes, read};
use opcost::profile::{Op, OpFacts, Recording, Runtime, Tier};

const COST: [&str; 6] = ["name", "count", "size", "cost", "self", "cumulative"];

fn uops(uops: &[(&str, u64, Option<u64>)]) -> String {
    let lines = uops.iter().map(|(name, count, size)| {
        let size = size.map(|size| {
            format!("uops[{name}].metadata.code_size : {size}\nuops[{name}].metadata.data_size : 1000\n")
        });
        format!("uops[{name}].execution_count : {count}\n{}", size.unwrap_or_default())
    });
    dump(&lines.collect::<String>())
}

#[test]
fn uops_rank_by_count_times_code_size() {
    let text = uops(&[("_A", 50, Some(2)), ("_B", 10, Some(30)), ("_FREE", 70, Some(0)), ("_NEW", 90, None)]);
    let report = Dumps::with(&[("d/a.txt", &text), ("d/b.txt", &text)]).report(&["d"]);
    assert_eq!(
        rows(&report, "uop_cost", &COST),
        json!([
            ["_B", 20, 30, 600, 0.75, 0.75],
            ["_A", 100, 2, 200, 0.25, 1.0],
            ["_FREE", 140, 0, 0, 0.0, 1.0],
            ["_NEW", 180, null, null, null, null]
        ])
    );
    let table = table(&report, "uop_cost");
    assert_eq!(table["total"]["cost"], 800);
    assert_notes(table, "own counting code");
    assert_notes(table, "left out of the Total Size: `_NEW`");
}

#[test]
fn the_files_of_an_input_must_agree_and_the_sides_need_not() {
    let scratch = Dumps::with(&[("d/a.txt", &uops(&[("_A", 10, Some(47))]))]);
    scratch.write("d/z.txt", &uops(&[("_A", 10, Some(48))]));
    let mentions = ["`uops[_A].metadata.code_size` is 47 in d", "a.txt and 48 in d", "z.txt"];
    scratch.assert_refuses(&["d"], &mentions);
    // Again, with the two in different batches.
    (0..100).for_each(|number| _ = scratch.write(&format!("d/m{number}.txt"), &dump("")));
    scratch.assert_refuses(&["d"], &mentions);

    let report = scratch.report(&["d/a.txt", "d/z.txt"]);
    let keys = ["base_size", "base_cost", "head_size", "head_cost", "difference"];
    assert_eq!(rows(&report, "uop_cost", &keys), json!([[47, 470, 48, 480, 10]]));
}

#[test]
fn variants_are_costed_one_by_one_and_may_be_rolled_up() {
    let text = uops(&[("_A_r01", 30, Some(10)), ("_A_r12", 10, Some(20)), ("_B_r00", 100, Some(3))]);
    let scratch = Dumps::with(&[("a.txt", &text)]);
    let report = scratch.report(&["a.txt"]);
    assert_eq!(report["title"], "Pystats of CPython 3.15");
    assert_eq!(rows(&report, "uop_cost", &["name"]), json!([["_B_r00"], ["_A_r01"], ["_A_r12"]]));
    let report = scratch.report(&["a.txt", "--roll-up"]);
    assert_eq!(
        rows(&report, "uop_cost", &COST),
        json!([["_A", 40, 12.5, 500, 0.625, 0.625], ["_B", 100, 3, 300, 0.375, 1.0]])
    );
    assert_eq!(rows(&report, "uop_counts", &["name", "count"]), json!([["_B", 100], ["_A", 40]]));
}

#[test]
fn a_stock_binary_gives_the_sizes_in_every_command() {
    let scratch = Dumps::with(&[("a.txt", &(V3_14.to_owned() + "uops[_SET_IP].metadata.code_size : 47\n"))]);
    let python = python("3.14");
    let report = scratch.report(&["a.txt", "--sizes-from", &python]);
    let table = table(&report, "uop_cost");
    assert_eq!(table["rows"][0]["name"], "_COMPARE_OP_INT");
    assert_eq!(table["total"]["cost"].as_u64().unwrap() / 10_000_000, 160);
    assert_eq!(row(&report, "uop_cost", "_SET_IP")["size"], 15);
    assert_eq!(table["notes"], json!(["Sizes are from CPython 3.14.8."]));

    let compared = scratch.report(&["a.txt", "a.txt", "--head-sizes-from", &python]);
    let set_ip = row(&compared, "uop_cost", "_SET_IP");
    assert_eq!([&set_ip["base_size"], &set_ip["head_size"]], [47, 15]);

    scratch.stdout(&["merge", "-o", "merged.json", "a.txt", "--sizes-from", &python]);
    for args in [&["merged.json"][..], &["a.txt", "--sizes-from", &python]] {
        let text = scratch.stdout(&[&["report", "--format", "json"], args].concat());
        assert_eq!(row(&serde_json::from_str(&text).unwrap(), "ops", "_SET_IP")["size"], 15);
        assert!(!text.contains("counting code"));
    }
    let diff = scratch.stdout(&["diff", "a.txt", "a.txt", "--sizes-from", &python]);
    assert!(diff.contains("Sizes are from CPython 3.14.8"), "{diff}");
}

#[test]
fn each_side_takes_a_jit_binary_of_its_own_version() {
    let scratch = Dumps::with(&[("old.txt", V3_13), ("new.txt", V3_14)]);
    let [old, new, no_jit] = ["3.13", "3.14", "3.14t"].map(python);
    scratch.assert_refuses(&["old.txt", "new.txt", "--sizes-from", &new], &["old.txt", "3.13", "3.14.8"]);
    scratch.assert_refuses(&["new.txt", "--sizes-from", &no_jit], &["has no JIT"]);
    let report = scratch.report(&["old.txt", "new.txt", "--sizes-from", &old, "--sizes-from", &new]);
    assert_notes(table(&report, "uop_cost"), "Base: Sizes are from CPython 3.13");
    assert_notes(table(&report, "uop_cost"), "Head: Sizes are from CPython 3.14");
}

#[test]
fn a_later_version_s_uops_take_no_sizes_from_the_newest() {
    let known = ("_POP_TOP_r10", 5, None);
    let scratch =
        Dumps::with(&[("same.txt", &uops(&[known])), ("later.txt", &uops(&[known, ("_TOSS_r01", 1, None)]))]);
    let python = python("3.15");
    let sized = scratch.report(&["same.txt", "--sizes-from", &python]);
    assert!(row(&sized, "uop_cost", "_POP_TOP_r10")["size"].as_u64() > Some(0));
    scratch.assert_refuses(&["later.txt", "--sizes-from", &python], &["has no `_TOSS_r01`", "later"]);
    let status = |input| scratch.run(&["report", input, "--sizes-from", &python]).status.code();
    assert_eq!([status("same.txt"), status("later.txt")], [Some(0), Some(2)]);
}

#[test]
fn a_pystats_binary_s_sizes_come_with_a_warning_and_never_blend_with_the_keys() {
    let scratch = Dumps::with(&[("a.txt", &uops(&[("_A", 1, Some(5)), ("_B", 1, Some(6))]))]);
    let (a, b) = (Op::new(Tier::UOP, "_A"), Op::new(Tier::UOP, "_B"));
    let variant = Some("pystats".into());
    let build = Recording {
        runtime: Runtime { vm: "CPython".into(), version: "3.14.7".into(), variant, ..Runtime::default() },
        facts: [(a.clone(), OpFacts { size: Some(36), ..OpFacts::default() })].into(),
        ..Recording::default()
    };
    let mut profile = read(&scratch.path("a.txt")).unwrap();
    assert!(apply_sizes(&mut profile, &build).unwrap());
    let Recording { facts, notes, .. } = &profile.recordings[0];
    assert_eq!((facts[&a].size, facts[&b].size), (Some(36), None));
    assert!(
        notes.len() == 1
            && notes
                .iter()
                .map(ToString::to_string)
                .all(|note| note.contains("3.14.7") && note.contains("counting code"))
    );
}
