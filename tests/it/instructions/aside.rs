//! Where the translator cannot be sure it steps aside: the program is unharmed, and the profile says so.

use super::figures::{gate, profile};
use super::workshop::{alone, build, calling, fixture};
use crate::support::{JIT_PYTHONS, PYTHONS, Scratch, python, text};

fn assert_steps_aside(scratch: &Scratch, flags: &[&str], command: &[String], why: &str) {
    let output = scratch.opcost(&["run", "-q"]).args(flags).arg("--").args(command).output().unwrap();
    let found = (output.status.code(), text(&output.stdout));
    assert_eq!(found, (Some(0), alone(scratch, command)), "{flags:?} {command:?}: {}", text(&output.stderr));
    let gaps = profile(scratch).runs.remove(0).gaps;
    assert!(gaps.iter().any(|gap| gap.to_string().contains(why)), "{command:?}: {gaps:?}");
    let (status, said) = gate(scratch, "opcost.json", "opcost.json");
    assert!(status == 2 && said.contains(why), "{said}");
}

#[test]
fn threads_and_timers_go_on_as_they_were() {
    let scratch = build(&["aside.c"]);
    for (deed, why) in [
        ("takes_gs", "GS"),
        ("returns_far", "cannot translate"),
        ("steps_itself", "cannot translate"),
        ("takes_low_memory", "no address space"),
        ("runs_unreadable_code", "could not be read"),
        ("unprotects_the_interpreter", "own code"),
    ] {
        assert_steps_aside(&scratch, &[], &calling(deed), why);
    }
    assert_steps_aside(&scratch, &["--light"], &calling("takes_gs"), "GS");
}

#[test]
fn code_that_is_changed_through_proc_runs_as_it_now_is() {
    let script = r"
import ctypes
get_id = ctypes.CDLL(None).getppid
get_id()
with open('/proc/self/mem', 'r+b', buffering=0) as memory:
    memory.seek(ctypes.cast(get_id, ctypes.c_void_p).value)
    memory.write(b'\xb8\x07\0\0\0\xc3')
print(get_id())";
    let command = [python("3.14"), "-c".into(), script.into()];
    assert_steps_aside(&Scratch::new(), &[], &command, "/proc/self/mem");
}

#[test]
fn a_program_that_takes_gs_keeps_its_memory() {
    let scratch = Scratch::new();
    let off = PYTHONS.map(|version| (version, &["--no-jit"][..]));
    let on = JIT_PYTHONS.map(|version| [(version, &["--jit"][..]), (version, &["--aggressive", "--detail"])]);
    for (version, flags) in off.into_iter().chain(on.into_iter().flatten()) {
        let command = [python(version), fixture("takes_gs.py")];
        assert_steps_aside(&scratch, flags, &command, "GS");
        assert_steps_aside(&scratch, &[flags, &["--light"]].concat(), &command, "GS");
    }
}
