//! What makes one run like the next, and what the profile says of that.

use super::record;
use crate::support::{Scratch, python, text};
use opcost::profile::Metric;
use std::collections::BTreeSet;

/// Prints addresses on the stack, in the heap and in mappings, from before and after regions and a thread.
const ADDRESSES: &str = "
import ctypes, mmap, opcost, os, threading
libc = ctypes.CDLL(None)
libc.malloc.restype = libc.getenv.restype = ctypes.c_void_p
def show():
    mapping = ctypes.addressof(ctypes.c_char.from_buffer(mmap.mmap(-1, 1 << 20)))
    print(libc.getenv(b'LD_PRELOAD'), libc.malloc(5000), id(object()), mapping)
show()
for i in range(200):
    with opcost.region(str(i)): exec(f'x = {i}')
show()";

/// Whether this system lets a process turn off the randomization of its addresses.
fn can_fix_addresses() -> bool {
    Scratch::new().command("setarch").args(["-R", "true"]).output().unwrap().status.success()
}

#[test]
fn a_warm_up_fixes_addresses_where_the_system_allows_it() {
    let scratch = Scratch::new();
    scratch.write("app.py", ADDRESSES);
    let run = || {
        let (output, profile) =
            scratch.record(&["--warmup", "--detail", "--jit"], &[&python("3.14"), "app.py"]);
        (text(&output.stdout), profile.runs[0].fixed_addresses)
    };
    let ((first, is_fixed), (second, _)) = (run(), run());
    assert_eq!(first.lines().count(), 2);
    assert_eq!(is_fixed, Some(first == second), "{first}{second}");
    assert!(first == second || !can_fix_addresses());
}

#[test]
fn the_profile_says_whether_addresses_were_fixed_whoever_fixed_them() {
    let (scratch, python) = (Scratch::new(), python("3.14"));
    let show = format!("{python} -c 'print(id(object()))'");
    let mut scripts = vec![format!("{show}; {show}")];
    if can_fix_addresses() {
        scripts.extend([
            format!("setarch -R {show}; setarch -R {show}"),
            format!("{show}; setarch -R {show}; {show}"),
        ]);
    }
    for script in scripts {
        let (output, profile) = scratch.record(&[], &["sh", "-c", &script]);
        let addresses: BTreeSet<String> = text(&output.stdout).lines().map(Into::into).collect();
        assert_eq!(profile.runs[0].fixed_addresses, Some(addresses.len() == 1), "{script}");
    }
}

#[test]
fn the_environment_has_one_length_even_with_no_cache() {
    let scratch = Scratch::new();
    let script = "import os; print(len(os.environ['LD_PRELOAD']), len(os.environ['OPCOST_SESSION']))";
    let mut run = scratch.opcost(&["run", "-q", "--", &python("3.14"), "-c", script]);
    let output = run.env("XDG_CACHE_HOME", "/dev/null").env_remove("LD_PRELOAD").output().unwrap();
    // Room for any process id and descriptor; and two 32-digit numbers with a user's id.
    let expected = ("/proc//fd/".len() + 2 * 10, "opcost-::".len() + 2 * 32 + 10);
    assert_eq!(text(&output.stdout), format!("{} {}\n", expected.0, expected.1));
}

#[test]
fn the_processors_features_are_those_that_the_kernel_lists() {
    let run = record("3.14", &[], "").1.runs.remove(0);
    let (features, listed) =
        (run.processor_features.unwrap(), std::fs::read_to_string("/proc/cpuinfo").unwrap());
    let field =
        |name: &str| listed.lines().find(|line| line.starts_with(name)).unwrap().split(": ").nth(1).unwrap();
    for name in ["ssse3", "avx", "avx2", "fma", "bmi2", "avx512f", "avx512vl", "fsrm"] {
        assert_eq!(features.contains(name), field("flags").split(' ').any(|flag| flag == name), "{name}");
    }
    assert!(features.contains(field("vendor_id").trim()));
}

#[test]
fn only_a_light_run_is_sampled() {
    for (flags, is_light) in [(&[][..], false), (&["--light"], true)] {
        let (_, profile) = record("3.14", flags, "");
        assert_eq!(
            (profile.runs[0].light, profile.recordings[0].metrics.has(Metric::Ns)),
            (is_light, is_light)
        );
    }
}
