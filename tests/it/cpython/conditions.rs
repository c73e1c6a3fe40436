//! The profile states the seed and the variables that each process really had.

use crate::support::{PYTHONS, Scratch, python, text};
use opcost::profile::{Run, Seed};
use std::collections::BTreeMap;

const HASH: &str = "print(hash('opcost'), hash('a longer text, which is hashed in another way'))";

/// Runs a shell script in which `$P` is the interpreter and `$HASH` prints hashes.
fn run(version: &str, flags: &[&str], variables: &[(&str, &str)], script: &str) -> (String, Run) {
    let scratch = Scratch::new();
    let mut command = scratch.opcost(&["run", "-q", "--light"]);
    command.args(flags).args(["--", "sh", "-c", script]).env("P", python(version)).env("HASH", HASH);
    let output = command.envs(variables.iter().copied()).output().unwrap();
    assert!(output.status.success(), "{script}: {}", text(&output.stderr));
    (
        text(&output.stdout),
        opcost::profile::Profile::read(scratch.path("opcost.json")).unwrap().runs.remove(0),
    )
}

/// What CPython itself makes of a seed.
fn hashes(version: &str, seed: &str) -> String {
    text(
        &Scratch::new()
            .command(python(version))
            .args(["-c", HASH])
            .env("PYTHONHASHSEED", seed)
            .output()
            .unwrap()
            .stdout,
    )
}

fn fixed(seed: &str) -> Option<Seed> {
    Some(Seed::Fixed(seed.into()))
}

const DEAF: &str =
    r#"$P -I -c "$HASH"; $P -E -c "$HASH"; env -i $P -c "$HASH"; PYTHONHASHSEED= $P -c "$HASH""#;

#[test]
fn the_seed_is_fixed_wherever_the_user_chose_none() {
    for version in PYTHONS {
        let (stdout, run) = run(version, &[], &[], DEAF);
        assert_eq!((stdout, run.seed), (hashes(version, "0").repeat(4), fixed("0")), "{version}");
    }
    let (output, _) = Scratch::new().record(&[], &[&python("3.14"), "-I", "-c", HASH]);
    assert_eq!(text(&output.stdout), hashes("3.14", "0"));
}

#[test]
fn a_seed_that_the_user_chose_is_kept_and_reported() {
    let (stdout, whole) = run("3.14", &[], &[("PYTHONHASHSEED", "4294967295")], DEAF);
    assert_eq!((stdout, whole.seed), (hashes("3.14", "4294967295").repeat(4), fixed("4294967295")));
    let (stdout, mixed) = run("3.14", &[], &[], r#"$P -c "$HASH"; PYTHONHASHSEED=7 $P -c "$HASH""#);
    assert_eq!((stdout, mixed.seed), (hashes("3.14", "0") + &hashes("3.14", "7"), fixed("0, 7")));
    let random: [(&[_], _); 3] =
        [(&[("PYTHONHASHSEED", "random")], "env -i $P"), (&[], "PYTHONHASHSEED=random $P"), (&[], "$P -R")];
    for (variables, start) in random {
        let (stdout, run) =
            run("3.14", &[], variables, &format!(r#"for i in 1 2; do {start} -c "$HASH"; done"#));
        assert_ne!(stdout.lines().next(), stdout.lines().nth(1), "{start}");
        assert_eq!(run.seed, Some(Seed::Random), "{start}");
    }
}

#[test]
fn a_seed_that_an_embedding_program_sets_is_not_taken_for_the_runs() {
    let (scratch, folder) = (Scratch::new(), python("3.14").replace("bin/python3", "lib"));
    let source = r#"
        int Py_BytesMain(int, char **), setenv(const char *, const char *, int);
        int main(int n, char **words) { setenv("PYTHONHASHSEED", "7", 1); return Py_BytesMain(n, words); }"#;
    let path = format!("-Wl,-rpath,{folder}");
    scratch.write("main.c", source).compile(&[
        "main.c",
        "-o",
        "server",
        "-l:libpython3.14.so.1.0",
        "-L",
        &folder,
        &path,
    ]);
    let (output, profile) = scratch.record(&["--light"], &["./server", "-c", HASH]);
    assert_eq!(text(&output.stdout), hashes("3.14", "7"));
    assert!(matches!(&profile.runs[0].seed, Some(Seed::Fixed(seed)) if seed.starts_with("its own")));
}

#[test]
fn cpythons_own_variables_are_recorded_where_they_were_in_force() {
    let (value, backoff) = ("PYTHON_JIT_JUMP_BACKWARD_INITIAL_VALUE", "PYTHON_JIT_SIDE_EXIT_INITIAL_BACKOFF");
    let others = format!("{backoff}=2 PYTHON_SPECIALIZATION_OFF=1 PYTHON_UOPS_OPTIMIZE=0");
    let cases: [(&str, &[_], String, &[_]); 7] = [
        ("3.15", &[], format!("{value}=70 $P -c ''"), &[("jump-backward", 70)]),
        ("3.15", &[(value, "70")], "$P -I -c ''; env -i $P -c ''".into(), &[]),
        (
            "3.15",
            &[(value, "70")],
            format!("$P -c ''; {value}=80 $P -c ''"),
            &[("jump-backward", 70), ("jump-backward (2)", 80)],
        ),
        (
            "3.15",
            &[],
            format!("{others} $P -c ''"),
            &[(backoff, 2), ("PYTHON_SPECIALIZATION_OFF", 1), ("PYTHON_UOPS_OPTIMIZE", 0)],
        ),
        ("3.14", &[], format!("{others} $P -c ''"), &[("PYTHON_UOPS_OPTIMIZE", 0)]),
        ("3.12", &[], format!("{others} $P -c ''"), &[]),
        ("3.15", &[], "PYTHON_SPECIALIZATION_OFF=0 PYTHON_UOPS_OPTIMIZE=1 $P -c ''".into(), &[]),
    ];
    for (version, variables, script, expected) in cases {
        let expected =
            BTreeMap::from_iter(expected.iter().map(|&(name, value): &(&str, u32)| (name.to_owned(), value)));
        assert_eq!(run(version, &["--jit"], variables, &script).1.thresholds, expected, "{version} {script}");
    }
}

#[test]
fn no_variable_defeats_a_threshold_in_silence() {
    let flags = ["--set", "jump-backward=40"];
    for variable in [
        "JIT_JUMP_BACKWARD_INITIAL_VALUE",
        "JIT_JUMP_BACKWARD_INITIAL_BACKOFF",
        "JIT_STRESS",
        "SPECIALIZATION_OFF",
    ] {
        let name = format!("PYTHON_{variable}");
        let (_, in_child) = run("3.15", &flags, &[], &format!("{name}=2 $P -c ''; true"));
        assert!(in_child.gaps.iter().any(|gap| gap.to_string().contains(&name)), "{name}");
        assert_ne!(in_child.thresholds.get("jump-backward"), Some(&40));
        if variable.starts_with("JIT") {
            let (_, around) = run("3.15", &flags, &[(&name, "2")], "$P -c ''");
            assert_eq!((around.gaps, around.thresholds), ([].into(), [("jump-backward".into(), 40)].into()));
        }
    }
}
