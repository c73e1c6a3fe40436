//! Versions, and the names that go with them.

use super::*;

/// Prints a dump as this interpreter would write it, in which opcode N ran N times, and then its names.
const SYNTHESIZE: &str = r#"
import dis, json, opcode, sys
ops = {name: number for name, number in dis._all_opmap.items() if 0 < number < 256}
if sys.version_info < (3, 13):
    flagged = {n for n, size in enumerate(opcode._inline_cache_entries) if size} | {ops["BINARY_SLICE"], ops["STORE_SLICE"]}
    lines = [f"opcode[{n}].specializable : 1" for n in flagged] + [f"opcode[{n}].execution_count : {n}" for n in ops.values()]
    lines += ["Calls via PyEval_EvalFrame[0] : 0", "Object method cache dunder misses: 0"]
else:
    lines = ["opcode[BINARY_SLICE].specializable : 1"]
    lines += [f"opcode[{name}].execution_count : {n}" for name, n in ops.items()]
    lines += ["Object increfs: 0" if sys.version_info < (3, 14) else "Object mortal increfs: 0"]
    lines += ["Rare event (watched_globals_modification): 0"]
hits = sum(ops[name] for family in opcode._specializations.values() for name in family if "__" not in name)
json.dump({"dump": "\n".join(lines) + "\n", "ops": ops, "hits": hits}, sys.stdout)
"#;

#[test]
fn the_tables_agree_with_each_interpreter() {
    for version in ["3.12", "3.13", "3.14", "3.15"] {
        let output = std::process::Command::new(python(version)).args(["-c", SYNTHESIZE]).output().unwrap();
        let truth: Value = serde_json::from_slice(&output.stdout).unwrap();
        let report = Dumps::with(&[("a.txt", truth["dump"].as_str().unwrap())]).report(&["a.txt"]);
        assert_eq!(report["title"], format!("Pystats of CPython {version}"));
        assert_eq!(report["notes"], json!([]));
        for (name, number) in truth["ops"].as_object().unwrap() {
            assert_eq!(row(&report, "execution_counts", name)["count"], *number, "{name} in {version}");
        }
        assert_eq!(row(&report, "effectiveness", "Specialized hits")["count"], truth["hits"]);
    }
}

/// The figures are those of 3.11's own script.
#[test]
fn numbered_opcodes_and_failure_kinds_get_names() {
    let report = Dumps::with(&[("a.txt", V3_11)]).report(&["a.txt"]);
    assert_eq!(rows(&report, "execution_counts", &["name", "count"])[3], json!(["RESUME_QUICK", 334_170]));
    assert_eq!(
        rows(&report, "pair_counts", &["name", "count"])[0],
        json!(["LOAD_FAST LOAD_ATTR_ADAPTIVE", 180_232])
    );
    assert_eq!(
        rows(&report, "family_failures:BINARY_SUBSCR", &["name", "count"]),
        json!([["string int", 8], ["other", 5]])
    );
    assert_eq!(row(&report, "effectiveness", "Specialized hits")["count"], 1_276_357);
}

#[test]
fn an_unknown_numbering_gets_no_names_unless_a_version_is_given() {
    let renumbered = V3_11.replace("opcode[93].specializable", "opcode[94].specializable");
    let scratch = Dumps::with(&[("a.txt", &renumbered)]);
    let report = scratch.report(&["a.txt", "--json-output", "a.json"]);
    assert_eq!(rows(&report, "execution_counts", &["name", "count"])[0], json!(["100", 438_517]));
    assert_eq!(table(&report, "effectiveness")["rows"], json!([]));
    assert_notes(&report, "--source-tree");
    for input in ["a.txt", "a.json"] {
        let told = scratch.report(&[input, "--python-version", "3.11"]);
        assert_eq!(row(&told, "execution_counts", "LOAD_CONST")["count"], 438_517);
    }
    scratch.assert_refuses(&["a.txt", "--python-version", "3.14"], &["cannot apply"]);
}

fn source_tree(minor: u32, files: &[(&str, &str)]) -> Dumps {
    let scratch = Dumps::with(files);
    scratch.write("src/Include/patchlevel.h", &format!("#define PY_MINOR_VERSION        {minor}\n"));
    scratch
        .write("src/Python/specialize.c", "#define SPEC_FAIL_OTHER 0\n#define SPEC_FAIL_JUGGLE_TOO_MANY 9\n");
    scratch.write("src/Include/pystats.h", "#define EVAL_CALL_BY_POST 0\n");
    scratch.write(
        "src/Include/opcode.h",
        "#define BINARY_SLICE 1\n#define HAVE_ARGUMENT 2\n#define JUGGLE 2\n#define TOSS_TWO 3\n#define NB_ADD 3\n",
    );
    scratch.write(
        "src/Lib/opcode.py",
        "_specializations = {\n    \"JUGGLE\": [\n        \"TOSS_TWO\",\n    ],\n}\n",
    );
    scratch
}

#[test]
fn a_source_tree_names_a_development_build() {
    let numbered = "opcode[2].specializable : 1
        opcode[2].execution_count : 5
        opcode[2].specialization.failure_kinds[9] : 1
        opcode[3].execution_count : 7
        Calls via PyEval_EvalFrame[0] : 1
        Object method cache dunder misses: 0\n";
    let scratch = source_tree(12, &[("a.txt", numbered), ("new.txt", V3_14)]);
    let report = scratch.report(&["a.txt", "--source-tree", "src", "--json-output", "a.json"]);
    assert_eq!(
        rows(&report, "execution_counts", &["name", "count"]),
        json!([["TOSS_TWO", 7], ["JUGGLE", 5]])
    );
    assert_eq!(row(&report, "family_failures:JUGGLE", "too many")["count"], 1);
    assert_eq!(row(&report, "effectiveness", "Specialized hits")["count"], 7);
    assert_eq!(row(&report, "calls", "Calls via PyEval_EvalFrame (by post)")["count"], 1);
    assert_eq!(scratch.report(&["a.json"])["tables"], report["tables"]);
    scratch.assert_refuses(&["new.txt", "--source-tree", "src"], &["CPython 3.14", "3.12"]);
    scratch.assert_refuses(&["a.txt", "--source-tree", "src/Lib"], &["has no Include/patchlevel.h"]);
}

#[test]
fn a_new_opcode_is_pointed_out_until_a_source_tree_explains_it() {
    let scratch = source_tree(16, &[("a.txt", &dump("opcode[TOSS_TWO].execution_count : 7"))]);
    assert_notes(&scratch.report(&["a.txt"]), "no opcode `TOSS_TWO`");
    let report = scratch.report(&["a.txt", "--source-tree", "src"]);
    assert_eq!((&report["title"], &report["notes"]), (&json!("Pystats of CPython 3.16"), &json!([])));
    assert_eq!(row(&report, "effectiveness", "Specialized hits")["count"], 7);
}

#[test]
fn a_dump_of_a_later_version_does_not_pass_for_the_newest() {
    let text = dump("opcode[GET_ITER_VIRTUAL].execution_count : 2\nopcode[TOSS_TWO].execution_count : 7");
    let scratch =
        source_tree(16, &[("a.txt", &text), ("alpha.txt", &text.replace("TOSS_TWO", "GET_YIELD_FROM_ITER"))]);
    let report = scratch.report(&["a.txt", "--json-output", "a.json"]);
    assert_eq!(report["title"], "Pystats of CPython 3.16 or later");
    assert_notes(&report, "CPython 3.15 has no opcode `TOSS_TWO`");
    assert_eq!(scratch.report(&["a.json"]), report);
    scratch.assert_refuses(&["a.txt", "--sizes-from", &python("3.15")], &["3.16 or later", "3.15.1"]);
    let ranked = scratch.run(&["report", "a.txt", "--sizes-from", &python("3.15")]);
    assert_eq!(ranked.status.code(), Some(2));
    assert_eq!(scratch.report(&["a.txt", "--python-version", "3.15"])["title"], "Pystats of CPython 3.15");
    assert_ne!(scratch.report(&["alpha.txt"])["title"], report["title"]);
}
