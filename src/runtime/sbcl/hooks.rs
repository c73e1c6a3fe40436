//! Keeps the Lisp hooks in opcost's cache, and tells a process how to load them.

use super::record::{COUNTER_BYTES, LOG_KIND};
use crate::profile::write_atomically;
use crate::shared::layout::block;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use xxhash_rust::xxh3::xxh3_64;

/// Loads `HOOKS`, which it compiles on first use.
const BOOT: &str = concat!(include_str!("lisp/agent.lisp"), include_str!("lisp/boot.lisp"));
const HOOKS: &str = concat!(
    include_str!("lisp/opcost.lisp"),
    include_str!("lisp/listing.lisp"),
    include_str!("lisp/flow.lisp"),
    include_str!("lisp/describe.lisp"),
    include_str!("lisp/probe.lisp"),
    include_str!("lisp/arm.lisp"),
    include_str!("lisp/asdf.lisp"),
    include_str!("lisp/install.lisp"),
);

/// The form that loads the hooks into a process of `build`. Their folder in `cache` holds ASDF's FASLs too.
pub fn loading_form(cache: &Path, build: &str, detail: bool) -> io::Result<String> {
    let boot = constants(detail) + BOOT;
    let folder = cache.join(format!("sbcl-{build}-{:016x}", xxh3_64(boot.as_bytes())));
    let (source, fasl) = (folder.join("boot.lisp"), folder.join("boot.fasl"));
    if !fasl.with_file_name("hooks.fasl").exists() || !fasl.exists() {
        std::fs::create_dir_all(&folder)?;
        write_atomically(&folder.join("hooks.lisp"), 0o600, |file| file.write_all(HOOKS.as_bytes()))?;
        write_atomically(&source, 0o600, |file| file.write_all(boot.as_bytes()))?;
        return Ok(load(&source));
    }
    Ok(load(&fasl))
}

/// What the Lisp must know of the host.
fn constants(detail: bool) -> String {
    format!(
        "(cl:defpackage \"OPCOST-HOOKS\" (:use \"COMMON-LISP\"))\n\
         (cl:in-package \"OPCOST-HOOKS\")\n\
         (defconstant +detail+ {})\n\
         (defconstant +probe-tag+ :opcost-{:016x})\n\
         (defconstant +log-kind+ {LOG_KIND})\n\
         (defconstant +counter-bytes+ {COUNTER_BYTES})\n\
         (defconstant +running-offset+ {})\n",
        if detail { "t" } else { "nil" },
        xxh3_64(HOOKS.as_bytes()),
        block::CURRENT,
    )
}

/// An ASCII form that takes the agent's hook off `*init-hooks*` and loads `file`. It needs no compiler, and reads
/// the same whatever package and readtable case a saved core has.
fn load(file: &Path) -> String {
    let octets: String = file.as_os_str().as_bytes().iter().map(|byte| format!(" {byte}.")).collect();
    format!(
        "(|CL|:|PROGN| (|CL|:|SETQ| |SB-EXT|:|*INIT-HOOKS*| (|CL|:|CDR| |SB-EXT|:|*INIT-HOOKS*|)) \
         (|CL|:|LOAD| (|SB-EXT|:|PARSE-NATIVE-NAMESTRING| (|SB-EXT|:|OCTETS-TO-STRING| \
         (|CL|:|COERCE| '({octets}) '(|CL|:|VECTOR| (|CL|:|UNSIGNED-BYTE| 8.))))) :|VERBOSE| () :|PRINT| ()))"
    )
}
