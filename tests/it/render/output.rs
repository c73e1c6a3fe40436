//! Where a command's report goes.

use crate::support::{Scratch, text};
use opcost::profile::{ContextId, Op, OpFacts, Profile, Recording, Tally, Tier};
use std::fs;
use std::os::unix::fs::PermissionsExt;

/// A folder with a profile whose one op has a long name.
fn profiled() -> Scratch {
    let op = Op::new(Tier::BYTECODE, "LOAD_ATTR_NONDESCRIPTOR_WITH_VALUES");
    let mut recording = Recording::default();
    recording.facts.insert(op.clone(), OpFacts { size: Some(100), ..OpFacts::default() });
    let op = recording.ops.intern(op);
    recording.add(ContextId::ROOT, op, &Tally::count(1234));
    let scratch = Scratch::new();
    Profile { recordings: vec![recording], ..Profile::default() }.write(scratch.path("opcost.json")).unwrap();
    scratch
}

#[test]
fn colour_and_width_follow_the_environment() {
    let scratch = profiled();
    let printed = |variables: &[(&str, &str)]| {
        let mut command = scratch.opcost(&["report"]);
        ["NO_COLOR", "CLICOLOR_FORCE", "COLUMNS"].iter().for_each(|name| _ = command.env_remove(name));
        text(&command.envs(variables.iter().copied()).output().unwrap().stdout)
    };
    let plain = printed(&[]);
    assert!(
        plain.contains("LOAD_ATTR_NONDESCRIPTOR_WITH_VALUES  1,234") && !plain.contains('\x1b'),
        "{plain}"
    );
    assert!(printed(&[("CLICOLOR_FORCE", "1")]).contains("\x1b[1m"));
    assert_eq!(printed(&[("CLICOLOR_FORCE", "1"), ("NO_COLOR", "1")]), plain);
    let narrow = printed(&[("COLUMNS", "60")]);
    assert!(narrow.contains('…') && narrow.lines().all(|line| line.chars().count() <= 60), "{narrow}");
}

#[test]
fn a_closed_pipe_is_no_error_and_a_full_disk_is() {
    let scratch = profiled();
    for format in ["table", "markdown", "json", "csv", "html"] {
        let mut command = scratch.opcost(&["report", "--format", format]);
        let (_, closed) = std::io::pipe().unwrap();
        let output = command.stdout(closed).output().unwrap();
        assert!(output.status.success() && output.stderr.is_empty(), "{format}: {output:?}");
        let output = command.stdout(fs::File::create("/dev/full").unwrap()).output().unwrap();
        assert!(output.status.code() == Some(2) && text(&output.stderr).contains("No space"), "{output:?}");
    }
}

#[test]
fn a_file_is_replaced_whole_or_not_at_all() {
    let scratch = profiled();
    let real = scratch.write("real", "before").path("real");
    fs::set_permissions(&real, fs::Permissions::from_mode(0o600)).unwrap();
    std::os::unix::fs::symlink("real", scratch.path("link")).unwrap();
    let write =
        |format| scratch.opcost(&["report", "-o", "link", "--format", format]).output().unwrap().status;
    assert!(!write("callgrind").success());
    assert_eq!(fs::read_to_string(&real).unwrap(), "before");
    assert!(write("csv").success());
    assert!(fs::read_to_string(&real).unwrap().starts_with("view,runtime,"));
    assert_eq!(real.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(fs::read_dir(scratch.path("")).unwrap().count(), 3);
}

#[test]
fn dev_stdout_adds_to_the_log_that_it_leads_to() {
    let scratch = profiled();
    let log = fs::File::options().append(true).open(scratch.write("log", "earlier\n").path("log")).unwrap();
    scratch.opcost(&["report", "--format", "csv", "-o", "/dev/stdout"]).stdout(log).status().unwrap();
    assert!(fs::read_to_string(scratch.path("log")).unwrap().starts_with("earlier\nview,"));
}
