//! `system` and `popen`, which start a shell with the process's own environment and take no other.

use super::environment::{self, Mention, Preloading};
use super::launch::inspect;
use super::program::{AT_FDCWD, Program};
use crate::natively::natively;
use crate::sys;
use alloc::vec::Vec;
use core::ffi::c_char;

/// The kernel takes no longer argument.
const LONGEST_COMMAND: usize = 128 << 10;

/// Calls `start` with the command that the shell should get.
///
/// # Safety
/// `command` is what `system` or `popen` was given.
pub unsafe fn with_command<T>(command: *const c_char, start: impl FnOnce(*const c_char) -> T) -> T {
    let arguments = [c"sh".as_ptr(), c"-c".as_ptr(), command, core::ptr::null()];
    // SAFETY: `environ` is a list of writable C strings, and the range is within the one at `index`. `inspect`
    // gives a standing only if it could read the command.
    unsafe {
        match inspect(Program::At(AT_FDCWD, c"/bin/sh".as_ptr()), arguments.as_ptr(), sys::environ) {
            Some(Preloading::Unusable(Some(Mention { variable: index, bytes }))) => {
                (*sys::environ.add(index)).cast_mut().add(bytes.start).write_bytes(b' ', bytes.len());
            }
            Some(Preloading::Scrubbed) => {
                if let Some(longer) = natively(|| with_agent(sys::text(command)?)) {
                    return start(longer.as_ptr().cast());
                }
            }
            _ => {}
        }
    }
    start(command)
}

/// A command for a shell that becomes another, which has the agent and runs `command`. Other threads may be using
/// the environment, so that cannot be changed even for a moment.
fn with_agent(command: &[u8]) -> Option<Vec<u8>> {
    // SAFETY: `environ` is a list of C strings.
    let (libraries, marker) = unsafe { environment::stowaways(sys::environ) }?;
    let mut script = b"export".to_vec();
    for variable in [libraries.as_c_str(), marker.as_c_str()] {
        quote(variable.to_bytes(), &mut script);
    }
    script.extend(b"; exec /bin/sh -c --");
    quote(command, &mut script);
    script.extend(b" sh\0");
    (script.len() < LONGEST_COMMAND).then_some(script)
}

/// Appends a space and one word.
fn quote(word: &[u8], script: &mut Vec<u8>) {
    script.extend(b" '");
    for byte in word {
        script.extend(if *byte == b'\'' { br"'\''" } else { core::slice::from_ref(byte) });
    }
    script.push(b'\'');
}
