//! Folders, stray files and damaged dumps.

use super::*;

const CLASSES: &str = include_str!("../../fixtures/pystats/3.14.7-jit-classes.txt");
const NAMED_BY_CPYTHON: &str = "d/0123456789abcdef0123456789abcdef01234567.txt";

fn warnings(scratch: &Dumps, input: &str) -> String {
    String::from_utf8(scratch.run(&["pystats", input]).stderr).unwrap()
}

#[test]
fn a_folder_adds_up_whatever_its_files_are_called() {
    // Enough dumps for several batches.
    let scratch = Dumps::with(&[]);
    for number in 0..200 {
        let text = |value| {
            dump(&format!("opcode[NOP].execution_count : {value}\nuops[_U{}].execution_count : 1", value % 7))
        };
        scratch.write(&format!("up/{number:03}.txt"), &text(number));
        scratch.write(&format!("down/{number:03}.txt"), &text(199 - number));
    }
    let report = scratch.report(&["up", "--json-output", "up.json"]);
    assert_eq!(row(&report, "execution_counts", "NOP")["count"], 199 * 200 / 2);
    assert_eq!(row(&report, "meta", "Number of data files")["count"], 200);
    assert_eq!(report, scratch.report(&["down", "--json-output", "down.json"]));
    assert_eq!(
        std::fs::read(scratch.path("up.json")).unwrap(),
        std::fs::read(scratch.path("down.json")).unwrap()
    );

    let scratch = Dumps::with(&[("x/a", V3_14), ("x/b", CLASSES), ("y/a", CLASSES), ("y/b", V3_14)]);
    assert_eq!(scratch.report(&["x"]), scratch.report(&["y"]));
}

#[test]
fn stray_files_do_no_harm() {
    let scratch = Dumps::with(&[
        ("d/a.txt", V3_14),
        ("d/a.txt~", V3_14),
        ("d/old/b.txt", V3_13),
        ("d/notes.txt", "Frames pushed: 5\n"),
        ("d/empty", ""),
    ]);
    std::fs::write(scratch.path("d/core"), [0, 159, 146, 150, b'\n', b':']).unwrap();
    scratch.report(&["d", "--json-output", "d/summary"]);
    assert_eq!(scratch.report(&["d"]), scratch.report(&["d/a.txt"]));
    assert!(warnings(&scratch, "d").contains("`a.txt~`, `core`, `empty`, `notes.txt`, `old` and 1 more"));
}

#[test]
fn a_folder_without_dumps_is_an_error() {
    let scratch = Dumps::with(&[("strays/README", "hello")]);
    std::fs::create_dir(scratch.path("empty")).unwrap();
    scratch.assert_refuses(&["empty"], &["empty holds no pystats dumps", "-X pystats"]);
    scratch.assert_refuses(&["strays"], &["only `README`"]);
    scratch.assert_refuses(&["strays/README"], &["not a pystats dump"]);
    scratch.assert_refuses(&["nowhere"], &["cannot read nowhere"]);
}

#[test]
fn mixed_versions_are_an_error() {
    let v3_15 = V3_14.replacen('\n', "\nopcode[CALL_FUNCTION_EX].specializable : 1\n", 1);
    for (other, cause) in
        [(V3_11, "from 3.11"), (V3_13, "from 3.13"), (&v3_15, "specialize different opcodes")]
    {
        let scratch = Dumps::with(&[("d/a.txt", V3_14), ("d/b.txt", other)]);
        scratch.assert_refuses(&["d"], &["mixed versions", "a.txt", "b.txt", cause]);
    }
    Dumps::with(&[("a.txt", &[V3_13, V3_14].concat())])
        .assert_refuses(&["a.txt"], &["several CPython versions"]);
}

#[test]
fn a_truncated_dump_is_an_error() {
    for text in [V3_11, V3_13, V3_14] {
        let last_line = text.trim_end().rfind('\n').unwrap() + 1;
        for length in [0, 40, 4096, text.len() / 2, last_line, last_line + 30] {
            let scratch = Dumps::with(&[("d/whole.txt", text), (NAMED_BY_CPYTHON, &text[..length])]);
            scratch.assert_refuses(&["d"], &["01234567.txt", "truncated"]);
        }
        let second_is_cut = text.to_owned() + &text[..last_line];
        Dumps::with(&[("a.txt", &second_is_cut)]).assert_refuses(&["a.txt"], &["truncated"]);
    }
}

#[test]
fn a_dump_without_its_start_is_an_error() {
    for text in [V3_11, V3_13, V3_14] {
        let second_line = text.find('\n').unwrap() + 1;
        let at_a_flag = text[..text.rfind(".specializable").unwrap()].rfind('\n').unwrap() + 1;
        for start in [3, second_line, 4096, at_a_flag, text.rfind("opcode[").unwrap()] {
            let cut = &text[start..];
            let scratch = Dumps::with(&[("d/whole.txt", text), ("d/cut.txt", cut)]);
            scratch.write("first.txt", &[cut, text].concat());
            for input in ["d", "d/cut.txt", "first.txt"] {
                scratch.assert_refuses(&[input], &[".txt is truncated", "first line"]);
            }
            assert_eq!(scratch.run(&["diff", "d/whole.txt", "d/cut.txt"]).status.code(), Some(2));
        }
        let second_is_cut = text.to_owned() + &text[second_line..];
        Dumps::with(&[("a.txt", &second_is_cut)]).assert_refuses(&["a.txt"], &["first line"]);
    }
}

#[test]
fn a_bad_line_is_named() {
    for line in
        ["Frames pushed: 1,000", "Frames pushed: -1", "Frames pushed:", "x: 18446744073709551616", "oops"]
    {
        Dumps::with(&[("a.txt", &dump(line))]).assert_refuses(&["a.txt"], &["a.txt:2", line]);
    }
}

#[test]
fn a_dump_reads_the_same_however_it_was_saved() {
    let clean = Dumps::with(&[("a.txt", V3_14)]).report(&["a.txt"]);
    for text in [
        V3_14.replace('\n', "\r\n"),
        V3_14.replace('\n', " \n\n"),
        format!("\u{feff}{V3_14}"),
        format!("Run of 3 May at 12:30\n\n{V3_14}"),
        format!("ok\nSpecialization stats:\n{V3_14}"),
    ] {
        assert_eq!(Dumps::with(&[("d/a.txt", &text)]).report(&["d"]), clean);
    }
    let unterminated = Dumps::with(&[("a.txt", V3_14.trim_end())]);
    assert_eq!(unterminated.report(&["a.txt"]), clean);
    assert!(warnings(&unterminated, "a.txt").contains("does not end in a newline"));
    Dumps::with(&[("a.txt", &V3_14.replace('\n', "\r"))]).assert_refuses(&["a.txt"], &["carriage return"]);
}

#[test]
fn sums_may_pass_64_bits() {
    let text = dump(&format!("opcode[NOP].execution_count : {}", u64::MAX));
    let scratch = Dumps::with(&[("d/a.txt", &text), ("d/b.txt", &text)]);
    scratch.stdout(&["pystats", "d", "--json-output", "d.json"]);
    assert!(scratch.stdout(&["pystats", "d.json"]).contains("| NOP | 36,893,488,147,419,103,230 |"));
    let error = opcost::import::pystats::read(&scratch.path("d")).unwrap_err();
    assert!(format!("{error:#}").contains("too large for a profile"));
}

#[test]
fn no_output_replaces_an_input() {
    let scratch = Dumps::with(&[("d/a.txt", V3_14)]);
    for input in ["d", "d/a.txt"] {
        scratch.assert_refuses(&[input, "-o", "d/../d/a.txt"], &["is an input"]);
        scratch.assert_refuses(&[input, "--json-output", "d/a.txt"], &["is an input"]);
    }
    scratch.assert_refuses(&["d", "--json-output", "out", "-o", "./out"], &["the same file"]);
    scratch.assert_refuses(&["d", "d", "--json-output", "out"], &["one input"]);
    assert_eq!(std::fs::read_to_string(scratch.path("d/a.txt")).unwrap(), V3_14);
}

#[test]
fn the_analysis_reads_dumps() {
    let text = dump(
        "opcode[CACHE].pair_count[RESUME_CHECK] : 4
         opcode[RESUME].execution_count : 1
         opcode[RESUME].specialization.miss : 3
         opcode[RESUME_CHECK].execution_count : 9
         opcode[RESUME_CHECK].specialization.miss : 3
         opcode[RESUME_CHECK].pair_count[NOP] : 6
         opcode[NOP].execution_count : 6",
    );
    let scratch = Dumps::with(&[("d/a.txt", &text), ("d/b.txt", &text)]);
    let json = |args: &[&str]| -> Value {
        serde_json::from_str(&scratch.stdout(&[args, &["--format", "json"]].concat())).unwrap()
    };
    assert_eq!(
        rows(&json(&["report", "d"]), "ops", &["name", "count", "size"]),
        json!([["RESUME_CHECK", 18, null], ["NOP", 12, null], ["RESUME", 2, null]])
    );
    assert!(scratch.stdout(&["report", "d"]).contains("by count"));
    scratch.stdout(&["merge", "-o", "all.json", "d", "d/a.txt"]);
    assert_eq!(row(&json(&["report", "all.json"]), "ops", "NOP")["count"], 18);
    assert!(scratch.stdout(&["diff", "d/a.txt", "d"]).contains("+9"));

    let recording = &opcost::import::pystats::read(&scratch.path("d")).unwrap().recordings[0].sorted();
    let totals = recording.op_totals().into_iter();
    let misses: Vec<_> =
        totals.map(|(op, tally)| (&*op.name, tally.get(opcost::profile::Metric::Misses))).collect();
    assert_eq!(misses, [("NOP", Some(0)), ("RESUME", Some(0)), ("RESUME_CHECK", Some(6))]);
    let name = |op| &*recording.ops[op].name;
    let pairs = recording.by_pair.iter().map(|fact| (fact.key, fact.tally[opcost::profile::Metric::Count]));
    let pairs: Vec<_> = pairs.map(|(pair, count)| (name(pair.first), name(pair.second), count)).collect();
    assert_eq!(pairs, [("RESUME_CHECK", "NOP", 12)]);
}
