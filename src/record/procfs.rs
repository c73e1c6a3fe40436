//! Finds processes and threads under `/proc`. Each has an id in every PID namespace that can see it, and `/proc`,
//! this process and the thread itself may each go by a different one.

use rustix::process::{Pid, PidfdFlags, pidfd_open};
use std::collections::HashMap;
use std::os::fd::AsRawFd;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::time::Duration;

/// This process's ids, from the one that `/proc` goes by to its own.
static OWN_IDS: LazyLock<Vec<i32>> = LazyLock::new(|| ids(Path::new("/proc/self")));

fn numbers_after(label: &str, file: &Path) -> Vec<i32> {
    let text = std::fs::read(file).unwrap_or_default();
    let line = text.split(|&byte| byte == b'\n').find_map(|line| line.strip_prefix(label.as_bytes()));
    let words = str::from_utf8(line.unwrap_or_default()).unwrap_or_default().split_ascii_whitespace();
    words.filter_map(|word| word.parse().ok()).collect()
}

/// A process's or a thread's ids, from the one that names its folder to its own.
fn ids(folder: &Path) -> Vec<i32> {
    let status = folder.join("status");
    Some(numbers_after("NSpid:", &status))
        .filter(|ids| !ids.is_empty())
        .unwrap_or_else(|| numbers_after("Pid:", &status))
}

/// The id by which this process knows the one with this folder, or a thread.
pub fn id_of(folder: &Path) -> Option<Pid> {
    Pid::from_raw(*ids(folder).get(OWN_IDS.len().checked_sub(1)?)?)
}

pub fn folder_of(process: Pid) -> PathBuf {
    let outer = || {
        let handle = pidfd_open(process, PidfdFlags::empty()).ok()?;
        numbers_after("Pid:", format!("/proc/self/fdinfo/{}", handle.as_raw_fd()).as_ref()).pop()
    };
    let id = if OWN_IDS.len() > 1 { outer().unwrap_or(0) } else { process.as_raw_pid() };
    format!("/proc/{id}").into()
}

pub fn own_folder() -> PathBuf {
    format!("/proc/{}", OWN_IDS.first().unwrap_or(&0)).into()
}

/// The folder of the thread of a process that knows itself as `id`.
pub fn thread_folder(process: &Path, id: u32) -> Option<PathBuf> {
    let tasks = process.join("task");
    let others = std::iter::once_with(|| tasks.read_dir().into_iter().flatten().flatten()).flatten();
    let mut candidates = [tasks.join(id.to_string())].into_iter().chain(others.map(|entry| entry.path()));
    candidates.find(|folder| ids(folder).last() == Some(&id.cast_signed()))
}

/// The fields of a `stat` file, from the state on. The name before them may hold anything.
pub fn stat_fields(stat: &[u8]) -> std::str::SplitAsciiWhitespace<'_> {
    let after_name = stat.rsplit(|&byte| byte == b')').next().unwrap_or_default();
    str::from_utf8(after_name).unwrap_or_default().split_ascii_whitespace()
}

pub fn ticks_to_time(ticks: u64) -> Duration {
    Duration::from_secs(ticks) / rustix::param::clock_ticks_per_second() as u32
}

/// What a process's `stat` file says.
pub struct Status {
    pub folder: PathBuf,
    pub parent: PathBuf,
    /// Whether it has ended, and waits to be reaped.
    pub is_zombie: bool,
    /// Its user and system time, with those of the children that it has waited for.
    pub user: Duration,
    pub system: Duration,
    /// When it started, which tells it from an earlier process with its id.
    pub start: u64,
    pub resident_pages: u64,
    /// Whether it ignores SIGCHLD, so that the kernel reaps its children and gives their time to nobody.
    pub disowns_children: bool,
}

impl Status {
    pub fn read(folder: &Path) -> Option<Self> {
        let text = std::fs::read(folder.join("stat")).ok()?;
        let fields: Vec<&str> = stat_fields(&text).collect();
        // By the numbers that proc_pid_stat(5) gives them.
        let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
        Some(Self {
            folder: folder.into(),
            parent: format!("/proc/{}", field(4)?).into(),
            is_zombie: fields[0] == "Z" && field(20)? <= 1,
            user: ticks_to_time(field(14)? + field(16)?),
            system: ticks_to_time(field(15)? + field(17)?),
            start: field(22)?,
            resident_pages: field(24)?,
            disowns_children: field(33)? >> (libc::SIGCHLD - 1) & 1 == 1,
        })
    }
}

/// Every descendant of this process, each after its parent.
pub fn descendants() -> Vec<Status> {
    let mut children: HashMap<PathBuf, Vec<Status>> = HashMap::new();
    let entries = std::fs::read_dir("/proc").into_iter().flatten().flatten();
    let processes = entries.filter(|entry| entry.file_name().as_encoded_bytes()[0].is_ascii_digit());
    for status in processes.filter_map(|entry| Status::read(&entry.path())) {
        children.entry(status.parent.clone()).or_default().push(status);
    }
    let (mut found, mut next) = (children.remove(&own_folder()).unwrap_or_default(), 0);
    while let Some(parent) = found.get(next) {
        found.extend(children.remove(&parent.folder).unwrap_or_default());
        next += 1;
    }
    found
}
