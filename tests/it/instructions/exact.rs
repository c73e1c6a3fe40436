//! Counts are exact. Each test takes the difference between two runs that differ only in a number of rounds.

use super::figures::{instructions, profile, sum_where};
use super::generated;
use super::workshop::{MODES, alone, at_fixed_addresses, build, build_in, calling, counted, fixture};
use crate::support::Scratch;
use opcost::profile::{Exit, Metric, Op, Phase, Profile, Tally, Tier};

fn record(scratch: &Scratch, flags: &[&str], call: &str) -> Profile {
    counted(scratch, flags, &at_fixed_addresses(calling(call)));
    profile(scratch)
}

/// The op that makes the call. The whole process would not do: reading the clock takes more instructions at times.
fn of_the_call(profile: &Profile) -> Tally {
    profile.recordings[0].op_totals()[&Op::new(Tier::BYTECODE, "UNARY_INVERT")]
}

/// What 2,000 more rounds add to a figure.
fn added(scratch: &Scratch, flags: &[&str], routine: &str, figure: impl Fn(&Profile) -> Tally) -> Tally {
    let [few, many] =
        [1000, 3000].map(|rounds| figure(&record(scratch, flags, &format!("{routine} {rounds}"))));
    assert!(instructions(&many) >= instructions(&few), "{routine}");
    many.since(&few)
}

#[test]
fn routines_cost_what_their_source_says() {
    let routines = [
        ("plain_loop", 3, 0),
        ("branches", 6, 0),
        ("calls", 11, 0),
        ("long_jump", 13, 0),
        ("sent_signal", 11, 3),
        ("fault", 7, 1),
        ("self_modifying", 7, 0),
        ("system_call", 4, 1),
        ("copy_nothing", 6 + 1, 0),
        ("copy_bytes", 6 + 1 + 1000 / 16, 0),
        ("fill_words", 6 + 1 + 800 / 16, 0),
        ("compare_equal", 6 + 1 + 50, 0),
        ("find_at_once", 6 + 1 + 1, 0),
        ("spin", 0, 0),
        ("search", 304, 0),
    ];
    let scratch = build(&["routines.S"]);
    for flags in MODES {
        let found = routines.map(|(routine, ..)| {
            let added = added(&scratch, flags, routine, of_the_call);
            (routine, instructions(&added), added[Metric::Syscalls])
        });
        assert_eq!(
            found,
            routines.map(|(routine, each, calls)| (routine, 2000 * each, 2000 * calls)),
            "{flags:?}"
        );
    }
}

#[test]
fn threads_that_run_no_python_and_waiting_are_counted_apart() {
    let scratch = build(&["routines.S"]);
    for (routine, phase, each) in [("four_threads", Phase::NativeThreads, 4 * 3), ("spin", Phase::Idle, 3)] {
        let added = added(&scratch, &[], routine, |profile| sum_where(profile, |found| found == Some(phase)));
        assert_eq!(instructions(&added), 2000 * each, "{routine}");
    }
}

#[test]
fn a_loop_that_only_waits_for_a_thread_costs_the_same_however_long() {
    let scratch = build(&["routines.S"]);
    let [short, long] = [10_000_000, 90_000_000].map(|rounds| {
        instructions(&of_the_call(&record(&scratch, &[], &format!("wait_for_thread {rounds}"))))
    });
    assert_eq!(short, long);
}

#[test]
fn a_c_function_has_its_own_instructions() {
    let profile = record(&build(&["routines.S"]), &["--detail"], "plain_loop 1000");
    let recording = &profile.recordings[0];
    let rows =
        recording.by_native.iter().map(|fact| (&recording.natives[fact.key], instructions(&fact.tally)));
    let found: Vec<_> = rows.filter(|(native, _)| native.library.ends_with("library.so")).collect();
    let in_loop = found.iter().find(|(native, _)| native.function == "plain_loop");
    assert_eq!(in_loop.map(|&(_, cost)| cost), Some(2 + 3 * 1000 + 2), "{found:?}");
}

#[test]
fn counts_survive_sigkill() {
    let scratch = build(&["routines.S"]);
    let [few, many] = [1000, 3000].map(|rounds| {
        let command = at_fixed_addresses(calling(&format!("killed {rounds}")));
        scratch.opcost(&["run", "-q", "--"]).args(command).output().unwrap();
        let profile = profile(&scratch);
        assert_eq!(profile.runs[0].exit, Some(Exit::Signal(9)));
        instructions(&of_the_call(&profile))
    });
    assert_eq!(many - few, 3 * 2000);
}

/// One more round of the library's `repeat` adds as much as when the processor steps through them.
fn assert_as_stepped(scratch: &Scratch, variant: usize) {
    let stepped = |rounds| alone(scratch, &calling(&format!("step_through {rounds} {variant}")));
    let [few, many] = [1, 2].map(|rounds| stepped(rounds).trim().parse::<u64>().unwrap());
    assert!(many > few + 1000);
    for flags in MODES {
        let found =
            [1, 2].map(|rounds| of_the_call(&record(scratch, flags, &format!("repeat {rounds} {variant}"))));
        assert_eq!(instructions(&found[1]) - instructions(&found[0]), many - few, "{flags:?} {variant}");
    }
}

#[test]
fn a_cxx_exception_and_longjmp_cost_what_the_processor_steps_through() {
    // With frames in several libraries, the unwinder's work would depend on their order in memory.
    let sources = [&fixture("throwing.cpp"), "-static-libstdc++", "-static-libgcc"];
    assert_as_stepped(&build_in(Scratch::new(), &sources), 0);
}

#[test]
fn random_programs_cost_what_the_processor_steps_through() {
    for round in 0..super::effort() {
        for mapping in 0..generated::MAPPINGS.len() {
            let first = 200 * round + 170 + 5 * mapping as u64;
            assert_as_stepped(&generated::build(first..first + 3), mapping);
        }
    }
}
