//! `report`, `diff`, the gate, `merge` and `classes`, on profiles whose figures are worked out by hand.

mod calls;
mod classes;
mod costs;
mod diff;
mod files;
mod first_release;
mod gate;
mod instructions;
mod privacy;
mod properties;
mod recorded;
mod regions;
mod report;
mod sample;
mod unseen;

use opcost::profile::Profile;
use serde_json::Value;
use std::path::PathBuf;
use std::process::{Command, Output};

/// A folder to run `opcost` in.
struct Desk(tempfile::TempDir);

impl Desk {
    /// With `opcost.json` in it.
    fn with(profile: &Profile) -> Self {
        let desk = Self(tempfile::tempdir().unwrap());
        profile.write(desk.path("opcost.json")).unwrap();
        desk
    }

    /// With the two files that a bare `diff` reads.
    fn with_both(base: &Profile, head: &Profile) -> Self {
        let desk = Self::with(head);
        base.write(desk.path("opcost.old.json")).unwrap();
        desk
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn write(&self, name: &str, text: impl AsRef<[u8]>) {
        std::fs::write(self.path(name), text).unwrap();
    }

    fn run(&self, line: &str) -> Output {
        let mut command = Command::new(env!("CARGO_BIN_EXE_opcost"));
        command
            .args(shlex::split(line).unwrap())
            .current_dir(self.0.path())
            .env_remove("COLUMNS")
            .output()
            .unwrap()
    }

    #[track_caller]
    fn exits(&self, status: i32, line: &str) -> String {
        let output = self.run(line);
        assert_eq!(output.status.code(), Some(status), "{line}: {output:?}");
        String::from_utf8(output.stdout).unwrap()
    }

    #[track_caller]
    fn text(&self, line: &str) -> String {
        self.exits(0, line)
    }

    #[track_caller]
    fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.text(&format!("{line} --format json"))).unwrap()
    }

    /// The first table's rows, with the values of the space-separated `keys`.
    #[track_caller]
    fn rows(&self, line: &str, keys: &str) -> Value {
        pick(&self.json(line)["tables"][0]["rows"], keys)
    }

    #[track_caller]
    fn refuses(&self, line: &str, reason: &str) {
        let output = self.run(line);
        assert_eq!((output.status.code(), &*output.stdout), (Some(2), &b""[..]), "{line}: {output:?}");
        assert_has(&String::from_utf8_lossy(&output.stderr), reason);
    }
}

#[track_caller]
fn pick(rows: &Value, keys: &str) -> Value {
    match rows.as_array() {
        Some(rows) => rows.iter().map(|row| pick(row, keys)).collect(),
        None => keys
            .split(' ')
            .map(|key| rows.get(key).unwrap_or_else(|| panic!("no {key} in {rows}")).clone())
            .collect(),
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "no {part:?} in:\n{text}");
}

#[track_caller]
fn assert_near(value: &Value, expected: f64) {
    assert!((value.as_f64().unwrap() - expected).abs() < 1e-4, "{value} is not {expected}");
}
