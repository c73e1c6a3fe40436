//! A translated program does what it does alone.

use super::workshop::{MODES, alone, build, calling, counted, fixture};
use crate::support::{Scratch, installed, python_with_extensions};

/// Runs each function that the file exports, in a process of its own. Each checks itself.
fn run_cases(file: &str, cases: usize) {
    let source = std::fs::read_to_string(fixture(file)).unwrap();
    let heading = regex_lite::Regex::new(r"(?m)^(?:NAMED )?void (\w+)\((?:void)?\)").unwrap();
    let scratch = build(&[file]);
    assert_eq!(heading.find_iter(&source).count(), cases);
    for case in heading.captures_iter(&source) {
        let command = calling(&case[1]);
        alone(&scratch, &command);
        MODES.iter().for_each(|flags| _ = counted(&scratch, flags, &command));
    }
}

#[test]
fn handlers_see_and_change_the_programs_own_state() {
    run_cases("signals.c", 14);
}

#[test]
fn stacks_are_unwound_and_switched() {
    run_cases("unwinding.cpp", 6);
}

#[test]
fn processes_and_threads_start_in_every_way() {
    run_cases("processes.c", 7);
}

#[test]
fn code_that_is_replaced_runs_as_it_now_is() {
    run_cases("changing_code.c", 8);
}

fn run_script(name: &str) -> String {
    counted(&Scratch::new(), &["--jit"], &[python_with_extensions(), fixture(name)])
}

#[test]
fn code_is_translated_when_there_is_no_room_near_it() {
    assert_eq!(run_script("crowded.py"), "500000\n1.414213562373095048801688724\n");
}

#[test]
fn greenlets_switch() {
    assert_eq!(run_script("greenlets.py"), "25600\nTrue\n4950\n19000\n");
}

#[test]
fn callbacks_from_c_run() {
    assert_eq!(run_script("callbacks.py"), "[5, 4, 3, 2, 1]\n9950.0\n");
}

#[test]
fn numba_compiles_and_runs() {
    assert_eq!(run_script("compiled_by_numba.py"), "332833500\nempty\n");
}

#[test]
fn wasmtime_finds_its_traps() {
    let path = format!("PYTHONPATH={}", installed("wasmtime").display());
    let command = ["env".into(), path, python_with_extensions(), fixture("webassembly.py")];
    let expected = "MEMORY_OUT_OF_BOUNDS\nINTEGER_DIVISION_BY_ZERO\nSTACK_OVERFLOW\n6765\n42\n";
    assert_eq!(counted(&Scratch::new(), &[], &command), expected);
}
