//! Runs a program that may hang.

use rustix::fs::{MemfdFlags, memfd_create};
use rustix::process::{Pid, Signal, kill_process_group};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::os::unix::process::CommandExt;
use std::process::{Command, Output, Stdio};
use std::time::{Duration, Instant};

const POLL: Duration = Duration::from_micros(500);

/// The command's output, or `None` if it took too long and was killed with all that it started.
pub fn output_in_time(command: &mut Command, patience: Duration) -> io::Result<Option<Output>> {
    // Unlike a pipe, a file never fills, and no child of the command's can keep it from ending.
    let file = || memfd_create("opcost-output", MemfdFlags::CLOEXEC).map(File::from);
    let (stdout, stderr) = (file()?, file()?);
    command.stdin(Stdio::null()).stdout(stdout.try_clone()?).stderr(stderr.try_clone()?);
    let (mut child, started) = (command.process_group(0).spawn()?, Instant::now());
    while started.elapsed() < patience {
        if let Some(status) = child.try_wait()? {
            return Ok(Some(Output { status, stdout: contents(stdout)?, stderr: contents(stderr)? }));
        }
        std::thread::sleep(POLL);
    }
    kill_process_group(Pid::from_child(&child), Signal::KILL)?;
    child.wait().map(|_| None)
}

fn contents(mut file: File) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    file.rewind()?;
    file.read_to_end(&mut bytes).map(|_| bytes)
}
