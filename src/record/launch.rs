//! The command's environment, and what a profile says of the command.

use super::agent::{self, Agent};
use super::server::Server;
use crate::runtime::variable;
use crate::shared::messages::SESSION_VARIABLE;
use std::ffi::{OsStr, OsString};
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Preloads the agent: after the user's own libraries, some of which must come first, and in place of the agent
/// of an enclosing run.
pub fn join_session(command: &mut Command, agent: &Agent, server: &Server) {
    let preloaded = variable(command, "LD_PRELOAD").unwrap_or_default();
    let is_agent = |library: &[u8]| {
        let path = Path::new(OsStr::from_bytes(library));
        let file = path.read_link().unwrap_or(path.into());
        file.file_name()
            .is_some_and(|name| name.to_string_lossy().trim_start_matches("memfd:").starts_with(agent::NAME))
    };
    let libraries = preloaded.as_bytes().split(|byte| b" :".contains(byte));
    let mut libraries: Vec<&[u8]> =
        libraries.filter(|library| !library.is_empty() && !is_agent(library)).collect();
    libraries.push(agent.path.as_os_str().as_bytes());
    command
        .env("LD_PRELOAD", OsString::from_vec(libraries.join(&b':')))
        .env(SESSION_VARIABLE, server.variable());
}

pub fn words(command: &Command) -> Vec<String> {
    [command.get_program()]
        .into_iter()
        .chain(command.get_args())
        .map(|word| word.to_string_lossy().into_owned())
        .collect()
}

/// The folder that the command starts in.
pub fn folder(command: &Command) -> PathBuf {
    std::env::current_dir()
        .unwrap_or_default()
        .join(command.get_current_dir().unwrap_or(Path::new("")))
        .components()
        .collect()
}

/// Whether the process with this folder under `/proc`, which has only just started, was laid out without chance.
pub fn has_fixed_addresses(proc: &Path) -> bool {
    let number = |file: &Path| i32::from_str_radix(std::fs::read_to_string(file).ok()?.trim(), 16).ok();
    number(&proc.join("personality")).is_some_and(|flags| flags & libc::ADDR_NO_RANDOMIZE != 0)
        || number(Path::new("/proc/sys/kernel/randomize_va_space")) == Some(0)
}
