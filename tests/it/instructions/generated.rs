//! Random machine code leaves the same registers, flags and memory, translated or not.

use super::generator::programs;
use super::workshop::{alone, build_in, calling, counted, fixture};
use crate::support::Scratch;
use std::ops::Range;

/// The ways of mapping code, as `generated.c` numbers them.
pub const MAPPINGS: [&str; 4] = ["read-only", "writable", "mapped twice", "mapped page by page"];

pub fn build(seeds: Range<u64>) -> Scratch {
    let scratch = Scratch::new();
    scratch.write("programs.S", &programs(seeds));
    build_in(scratch, &[&fixture("generated.c"), "programs.S"])
}

fn compare(seeds: Range<u64>, flags: &[&str], signals: u32) {
    let scratch = build(seeds.clone());
    for (number, mapping) in MAPPINGS.iter().enumerate() {
        let command = calling(&format!("run_all {number} {signals}"));
        let expected = alone(&scratch, &command);
        let found = counted(&scratch, flags, &command);
        assert_eq!([expected.lines().count(), found.lines().count()], [3 * seeds.clone().count(); 2]);
        expected
            .lines()
            .zip(found.lines())
            .for_each(|(expected, found)| assert_eq!(found, expected, "{mapping}"));
    }
}

#[test]
fn random_programs_run_as_they_do_alone() {
    for round in 0..super::effort() {
        compare(200 * round..200 * round + 100, &[], 0);
        compare(200 * round + 100..200 * round + 130, &["--detail"], 0);
    }
}

#[test]
fn a_storm_of_signals_sees_the_programs_own_state_and_changes_nothing() {
    for round in 0..super::effort() {
        compare(200 * round + 130..200 * round + 160, &[], 2000);
        compare(200 * round + 160..200 * round + 170, &["--detail"], 1000);
    }
}
