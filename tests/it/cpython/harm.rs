//! The functions that the agent wraps behave as libc's own do, and recording needs little of the kernel.

use super::{MARK, MODES, fixture, marks};
use crate::support::{Scratch, python, text};
use opcost::profile::Profile;
use std::os::unix::fs::PermissionsExt;

#[test]
fn every_wrapped_function_fails_as_libcs_does() {
    let scratch = Scratch::new();
    scratch.write("bare", "echo a script with no first line\n");
    std::fs::set_permissions(scratch.path("bare"), PermissionsExt::from_mode(0o755)).unwrap();
    let command = [&python("3.14"), "-c", "import ctypes; ctypes.CDLL('./wrapped.so').run()"];
    for (version, scripts_run) in [("-DNEW", 0), ("-DOLD", 2)] {
        scratch.compile(&["-shared", "-fPIC", "-w", version, &fixture("wrapped.c"), "-o", "wrapped.so"]);
        let plain = scratch.command(command[0]).args(&command[1..]).output().unwrap();
        let expected = text(&plain.stdout);
        assert!(plain.status.success() && expected.contains("open(bad, O_RDONLY) = -1, 14"), "{expected}");
        assert_eq!(expected.matches("no first line").count(), scripts_run);
        for mode in MODES {
            let (output, _) = scratch.record(mode, &command);
            assert_eq!((text(&output.stdout), text(&output.stderr)), (expected.clone(), String::new()));
        }
    }
}

#[test]
fn a_kernel_without_pidfd_open_will_do() {
    let scratch = Scratch::new();
    let source = format!("{MARK}import os\nif os.fork(): os.wait()\nmark(35)");
    let mut command = scratch.compile(&[&fixture("refuse.c"), "-o", "refuse"]).command("./refuse");
    command.args(["pidfd", env!("CARGO_BIN_EXE_opcost"), "run", "-q", "--", &python("3.14"), "-c", &source]);
    assert!(command.status().unwrap().success());
    assert_eq!(marks(&Profile::read(scratch.path("opcost.json")).unwrap()), 70);
}

#[test]
#[ignore = "needs a kernel that runs 32-bit programs; .ci/run runs it"]
fn a_32_bit_child_is_not_asked_to_load_the_agent() {
    // It prints what `LD_PRELOAD`, its first variable, holds.
    let source = r#"__asm__(".globl _start; _start: mov 12(%esp), %ecx; mov $-1, %edx;"
        "1: inc %edx; cmpb $0, (%ecx,%edx); jne 1b; mov $1, %ebx; mov $4, %eax; int $0x80;"
        "xor %ebx, %ebx; mov $1, %eax; int $0x80");"#;
    let scratch = Scratch::new();
    scratch.write("old.c", source).compile(&["-m32", "-static", "-nostdlib", "old.c", "-o", "old"]);
    let script = "import os; os.execve('./old', ['old'], {name: os.environ[name] for name in ('LD_PRELOAD', 'OPCOST_SESSION')})";
    assert_eq!(
        text(&scratch.record(&[], &[&python("3.14"), "-c", script]).0.stdout).trim_end(),
        "LD_PRELOAD="
    );
}
