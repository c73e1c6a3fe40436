//! opcost under limits on memory.

use crate::support::{Scratch, text};
use std::process::Output;

const DUMP: &str = include_str!("../fixtures/pystats/3.14.7-jit-numeric.txt");
/// Room for opcost, and for a small input.
const DATA_KB: &str = "20000";

fn with_little_memory(scratch: &Scratch, arguments: &[&str]) -> Output {
    let mut shell = scratch.command("sh");
    shell.args(["-c", "ulimit -d $0 && exec \"$@\"", DATA_KB, env!("CARGO_BIN_EXE_opcost")]).args(arguments);
    // No thread has room for such a stack.
    shell.env("RUST_MIN_STACK", "1000000000").output().unwrap()
}

#[test]
fn running_out_of_memory_is_an_error_with_a_remedy() {
    let scratch = Scratch::new();
    let ops: String = (0..200_000).map(|number| format!("uops[_U{number}].execution_count : 1\n")).collect();
    scratch.write("large.txt", &(DUMP.to_owned() + &ops));
    for arguments in [
        &["report", "large.txt"][..],
        &["diff", "large.txt", "large.txt"],
        &["merge", "-o", "merged.json", "large.txt", "large.txt"],
        &["pystats", "large.txt"],
    ] {
        let output = with_little_memory(&scratch, arguments);
        let message = text(&output.stderr);
        assert_eq!(output.status.code(), Some(2), "{arguments:?}: {message}");
        assert!(message.contains("out of memory") && message.contains("ulimit"), "{message}");
    }
}

#[test]
fn inputs_are_read_with_no_room_for_threads() {
    let scratch = Scratch::new();
    (0..130).for_each(|number| _ = scratch.write(&format!("d/{number}.txt"), DUMP));
    for arguments in [&["pystats", "d"][..], &["diff", "d/1.txt", "d"], &["report", "d/1.txt", "d/2.txt"]] {
        let (limited, free) =
            (with_little_memory(&scratch, arguments), scratch.opcost(arguments).output().unwrap());
        assert!(limited.status.success() && limited.stdout == free.stdout, "{}", text(&limited.stderr));
    }
}
