//! One run of the command, in one mode.

use super::error::Error;
use super::replay::Replay;
use super::trial_end::TrialEnd;
use crate::profile::{Gap, Profile};
use crate::query;
use crate::record::{self, FiredSite, Outcome, Settings};
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::fmt::{self, Write};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek};
use std::process::Command;
use std::time::Duration;

/// The streams that are compared.
pub const STREAMS: [&str; 2] = ["stdout", "stderr"];
/// How much of a stream is compared line by line. The rest is compared by its digest.
const KEPT_BYTES: u64 = 64 << 20;

/// How hard the specializer and the JIT work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Mode {
    /// Not at all.
    Reference,
    /// At the build's own thresholds, with the JIT on.
    Stock,
    /// As early as is sound.
    Aggressive,
}

impl fmt::Display for Mode {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Reference => "reference",
            Self::Stock => "stock",
            Self::Aggressive => "aggressive",
        })
    }
}

/// A run to make.
#[derive(Clone, Copy, Debug)]
pub struct TrialRequest<'a> {
    /// Its mode.
    pub mode: Mode,
    /// The only sites that may specialize or start a trace.
    pub allowed: Option<&'a [FiredSite]>,
    /// When to end it.
    pub limit: Option<Duration>,
}

/// What a run did.
#[derive(Clone, Debug)]
pub struct Trial {
    /// How it ended.
    pub ending: TrialEnd,
    /// Its stdout and its stderr.
    pub streams: [String; 2],
    /// How long it took.
    pub elapsed: Duration,
    /// The user and system time of its processes.
    pub cpu_time: Duration,
    /// What it ran.
    pub profile: Profile,
    /// Where the specializer and the JIT fired, the project's own code first.
    pub sites: Vec<FiredSite>,
}

impl Trial {
    /// The longest time that the command can have measured: its threads together may use more than has elapsed.
    pub(super) fn longest_clock(&self) -> Duration {
        self.elapsed.max(self.cpu_time)
    }
}

/// The command under test.
#[derive(Clone, Debug, Default)]
pub struct Subject {
    /// The program and its arguments.
    pub command: Vec<OsString>,
    /// Thresholds that replace the aggressive ones, by name.
    pub thresholds: BTreeMap<String, u32>,
}

impl Subject {
    pub(super) fn run(&self, request: TrialRequest, stdin: &Replay) -> Result<Trial, Error> {
        let settings = self.settings(request.mode, request.allowed);
        // Files, unlike pipes, never fill up, and have an end even if some process still holds them.
        let files = [tempfile::tempfile()?, tempfile::tempfile()?];
        let (input, _feeding) = stdin.play()?;
        let mut command = command(&self.command);
        command.stdin(input).stdout(files[0].try_clone()?).stderr(files[1].try_clone()?);
        let outcome = record(command, settings, request.limit)?;
        let [stdout, stderr] = files;
        let ending = TrialEnd::of(&outcome);
        let mut sites: Vec<_> = outcome.fired.into_iter().collect();
        sites.dedup_by(|next, kept| {
            kept.starts_trace |= next.name == kept.name && next.starts_trace;
            next.name == kept.name
        });
        sites.sort_by_key(suspicion);
        let streams = [text(stdout)?, text(stderr)?];
        let profile = outcome.profile;
        let cpu_time = profile.runs.iter().flat_map(|run| [run.user_ns, run.system_ns]).flatten().sum();
        let cpu_time = Duration::from_nanos(cpu_time);
        Ok(Trial { ending, streams, elapsed: outcome.elapsed, cpu_time, profile, sites })
    }

    fn settings(&self, mode: Mode, allowed: Option<&[FiredSite]>) -> Settings {
        let allowed = if mode == Mode::Reference { Some(&[][..]) } else { allowed };
        Settings {
            light: true,
            jit: Some(mode != Mode::Reference),
            aggressive: mode == Mode::Aggressive,
            thresholds: if mode == Mode::Aggressive { self.thresholds.clone() } else { BTreeMap::new() },
            only_sites: allowed.map(|sites| sites.iter().map(|site| site.name.clone()).collect()),
            log_sites: allowed.is_none(),
            ..Settings::default()
        }
    }

    /// The shell command that makes the same run of `shown`, which stands for the command.
    pub(super) fn command_line(&self, mode: Mode, allowed: Option<&[FiredSite]>, shown: &[String]) -> String {
        let Settings { thresholds, only_sites, .. } = self.settings(mode, allowed);
        let flag = match mode {
            Mode::Reference => "--no-specialize",
            Mode::Stock => "--jit",
            Mode::Aggressive => "--aggressive",
        };
        let mut line = format!("opcost run --quiet --light -o /dev/null {flag}");
        line.extend(thresholds.iter().map(|(name, value)| format!(" --set {name}={value}")));
        line.extend(
            only_sites.iter().flatten().map(|site| format!(" --only-site {}", quoted(&[site.to_string()]))),
        );
        line + " -- " + &quoted(shown)
    }
}

/// `words` as a shell reads them.
fn quoted(words: &[String]) -> String {
    shlex::Quoter::new().allow_nul(true).join(words.iter().map(|word| &**word)).unwrap_or_default()
}

pub fn as_text(command: &[OsString]) -> Vec<String> {
    command.iter().map(|word| word.to_string_lossy().into()).collect()
}

/// `command` for a title, without the arguments that could be secrets.
pub fn title(command: &[OsString]) -> String {
    query::shown_command(&as_text(command)).join(" ")
}

pub fn command(words: &[OsString]) -> Command {
    let mut command = Command::new(words.first().cloned().unwrap_or_default());
    command.args(words.iter().skip(1));
    command
}

/// Records one run, and leaves none of its processes to disturb the next.
pub fn record(command: Command, settings: Settings, timeout: Option<Duration>) -> Result<Outcome, Error> {
    Ok(record::record(
        command,
        &record::Options { settings, timeout, end_leftovers: true, fix_addresses: false },
    )?)
}

/// What opcost could not count or set in a run.
pub fn gaps(profile: &Profile) -> impl Iterator<Item = &Gap> {
    profile.runs.iter().flat_map(|run| &run.gaps)
}

/// A gap, as a report's note.
pub fn gap_note(gap: &Gap) -> String {
    format!("Incomplete: {gap}.")
}

/// Refuses a run in which no thresholds could have had any effect.
pub fn require_cpython(profile: &Profile, ending: TrialEnd) -> Result<(), Error> {
    let has_cpython = profile.recordings.iter().any(|recording| recording.runtime.vm == "CPython");
    if has_cpython || !matches!(ending, TrialEnd::Exit(_)) {
        return Ok(());
    }
    let gaps = gaps(profile).map(Gap::to_string).reduce(|all, gap| all + "; " + &gap);
    let remedy = || {
        "give a command that runs CPython 3.11 to 3.15, and passes LD_PRELOAD and OPCOST_SESSION on to it"
            .into()
    };
    Err(Error::NoCpython { ending, remedy: gaps.unwrap_or_else(remedy) })
}

/// Whether a site is in the modules that CPython has built in, which run at every start.
pub fn is_frozen(site: &FiredSite) -> bool {
    site.name.file.starts_with("<frozen ")
}

/// Least for the likeliest causes: the project, then its packages, then the standard library.
fn suspicion(site: &FiredSite) -> u8 {
    match &site.name.file {
        file if file.contains("-packages/") => 1,
        file if file.contains("/lib/python3") || is_frozen(site) => 2,
        _ => 0,
    }
}

/// What was written to `file`. Bytes that are not UTF-8 are spelled out, so that they are still compared.
fn text(mut file: File) -> io::Result<String> {
    file.rewind()?;
    let (mut reader, mut bytes, mut text) = (BufReader::new(file), Vec::new(), String::new());
    reader.by_ref().take(KEPT_BYTES).read_to_end(&mut bytes)?;
    for chunk in bytes.utf8_chunks() {
        let _ = write!(text, "{}{}", chunk.valid(), chunk.invalid().escape_ascii());
    }
    let (mut digest, mut length) = (xxhash_rust::xxh3::Xxh3::new(), 0);
    while let block @ [_, ..] = reader.fill_buf()? {
        digest.update(block);
        let read = block.len();
        reader.consume(read);
        length += read;
    }
    if length > 0 {
        let _ = writeln!(text, "\n[{length} more bytes, with the digest {:016x}]", digest.digest());
    }
    Ok(text)
}
