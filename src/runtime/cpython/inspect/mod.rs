//! Finds out how a build of CPython can be counted, from its file and from the interpreter itself.

mod activities;
mod dispatch;
mod evaluation;
mod stencils;
mod timed;

use super::build::{Build, Opcode, SelfReport};
use super::versions::{FRAME_INSTRUCTION, OBJECT_HEADER, TYPE_DEALLOC, Version};
use crate::shared::messages::PATIENCE_SECONDS;
use crate::x86_64::cpython::patterns;
use crate::x86_64::handlers;
use crate::x86_64::image::Image;
use anyhow::{Context, Result, bail, ensure};
use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;
use timed::output_in_time;
use xxhash_rust::xxh3::xxh3_64;

/// Other processes wait meanwhile, so this is well short of their own patience.
const PROBE_PATIENCE: Duration = Duration::from_secs(PATIENCE_SECONDS / 4);

/// The exported names that a plan may use.
const SYMBOLS: [&str; 18] = [
    "PyFunction_Type",
    "PyCFunction_Type",
    "PyCMethod_Type",
    "PyMethodDescr_Type",
    "PyThreadState_GetUnchecked",
    "_PyThreadState_UncheckedGet",
    "PyUnicode_GetLength",
    "PyUnicode_ReadChar",
    "PyBytes_Size",
    "PyBytes_AsString",
    "PyCode_Type",
    "Py_IsInitialized",
    "_Py_IsFinalizing",
    "Py_IgnoreEnvironmentFlag",
    "_PyOptimizer_NewUOpOptimizer",
    "_Py_SetTier2Optimizer",
    "Py_Version",
    "_Py_HashSecret",
];

/// The files of a running CPython.
pub struct Installation {
    /// The file that holds the evaluation loop.
    pub image: PathBuf,
    /// The program, which may only embed CPython.
    pub executable: PathBuf,
    /// The variables that the interpreter may need to start.
    pub environment: Vec<(OsString, OsString)>,
    /// Interpreters that have run, of which one may be of the same version.
    pub acquaintances: Vec<PathBuf>,
}

impl Installation {
    /// Changes whenever the image or opcost does.
    pub fn fingerprint(&self) -> Result<u64> {
        let mut key = self.image.as_os_str().as_bytes().to_vec();
        for path in [self.image.as_path(), Path::new("/proc/self/exe")] {
            let file = path.metadata().with_context(|| format!("cannot read {}", path.display()))?;
            let (changed, modified) = ([file.ctime(), file.ctime_nsec()], [file.mtime(), file.mtime_nsec()]);
            key.extend(format!("{:?}", (file.ino(), file.size(), changed, modified)).bytes());
        }
        Ok(xxh3_64(&key))
    }

    /// Inspects the build, or reads what an earlier run found. The cache only saves time.
    pub fn cached_build(&self, folder: Option<&Path>) -> Result<Build> {
        // A library that is installed nowhere may be unpacked to a new place for each run.
        let is_installed = self.is_interpreter()
            || self.prefixes().any(|prefix| prefix.join("bin").is_dir() && prefix != Path::new("/"));
        let Some(folder) = folder.filter(|_| is_installed) else { return self.build() };
        let fingerprint = self.fingerprint()?;
        let file = folder.join(format!("cpython-{:016x}", xxh3_64(self.image.as_os_str().as_bytes())));
        let cached = std::fs::read(&file).ok().and_then(|bytes| {
            let (seal, contents) = bytes.split_first_chunk()?;
            (u64::from_le_bytes(*seal) == fingerprint ^ xxh3_64(contents))
                .then(|| postcard::from_bytes(contents).ok())?
        });
        if let Some(build) = cached {
            return Ok(build);
        }
        let build = self.build()?;
        let contents = postcard::to_stdvec(&build)?;
        let sealed = [&(fingerprint ^ xxh3_64(&contents)).to_le_bytes()[..], &contents].concat();
        let _ = crate::profile::write_atomically(&file, 0o600, |out| out.write_all(&sealed));
        Ok(build)
    }

    fn build(&self) -> Result<Build> {
        let bytes = std::fs::read(&self.image).context("its file cannot be read")?;
        let image = Image::parse(&bytes, &SYMBOLS).context("its file is not a sound x86-64 ELF file")?;
        let hex_version = supported_version(&image)?;
        let name = self.interpreter_name(hex_version);
        // A program that embeds CPython must not be run with Python's arguments, so its library's own interpreter is.
        let beside =
            || self.prefixes().map(|prefix| prefix.join("bin").join(&name)).find(|path| path.is_file());
        let own = self.is_interpreter().then(|| self.executable.clone()).or_else(beside);
        let mut failure = None;
        if let Some(own) = own {
            let probe =
                probe(Command::new(own).env_clear().envs(self.environment.iter().cloned()).current_dir("/"))?;
            let is_of_image = self.is_interpreter()
                || probe.files.len() == 1
                || probe.files.iter().any(|file| self.image == Path::new(file));
            if probe.hex_version == hex_version && is_of_image {
                return analyse(&self.image, &image, probe);
            }
            failure = Some("the interpreter installed beside it is another build".into());
        }
        let probe = self.probe_of_a_twin(&name, hex_version).with_context(|| {
            let program = self.executable.display();
            failure.unwrap_or(format!("it is embedded in {program}, and no `{name}` of its very version is installed beside it or on PATH to name its opcodes"))
        })?;
        analyse(&self.image, &image, probe)
    }

    pub fn is_interpreter(&self) -> bool {
        self.executable.file_name().is_some_and(|name| is_interpreter_name(&name.to_string_lossy()))
    }

    fn prefixes(&self) -> impl Iterator<Item = &Path> {
        self.image.ancestors().skip(2).take(2)
    }

    fn interpreter_name(&self, hex_version: u32) -> String {
        let library = self.image.file_name().unwrap_or_default().to_string_lossy();
        let named_by_library = library.strip_prefix("lib").and_then(|rest| Some(rest.split_once(".so")?.0));
        let named_by_library = named_by_library.filter(|name| name.starts_with("python3.")).map(Into::into);
        named_by_library.unwrap_or(format!("python3.{}", hex_version.to_be_bytes()[1]))
    }

    /// Opcodes and layouts follow from the version and the flags that `name` ends with, whoever built it.
    fn probe_of_a_twin(&self, name: &str, hex_version: u32) -> Option<SelfReport> {
        let folders = std::env::var_os("PATH").unwrap_or_default();
        let on_path = std::env::split_paths(&folders).map(|folder| folder.join(name));
        let flags = name.rsplit(|letter: char| letter.is_ascii_digit()).next().unwrap_or_default();
        let candidates = self
            .acquaintances
            .iter()
            .cloned()
            .chain(on_path.filter(|path| path.is_absolute() && path.is_file()));
        candidates.filter_map(|python| probe(Command::new(python).arg("-E").current_dir("/")).ok()).find(
            |probe| {
                (probe.hex_version, probe.free_threaded, probe.debug)
                    == (hex_version, flags.contains('t'), flags.contains('d'))
            },
        )
    }
}

pub fn is_interpreter_name(file_name: &str) -> bool {
    let rest = file_name.strip_prefix("platform-").unwrap_or(file_name).strip_prefix("python");
    rest.is_some_and(|rest| !rest.ends_with("-config") && !rest.starts_with(char::is_alphabetic))
}

/// Inspects the build that the command `python` runs, which may be a wrapper.
pub fn build_run_by(python: &Path) -> Result<Build> {
    let probe = probe(Command::new(python).arg("-E"))?;
    let path = PathBuf::from(probe.files.last().context("it names no executable")?);
    let bytes = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
    let image = Image::parse(&bytes, &SYMBOLS)?;
    supported_version(&image)?;
    analyse(&path, &image, probe)
}

fn supported_version(image: &Image<'_>) -> Result<u32> {
    let supported = format!("opcost knows CPython {}", Version::range());
    let hex = image.symbols.get("Py_Version").and_then(|&address| image.word(address));
    let hex = hex.with_context(|| format!("it is older than 3.11, and {supported}"))? as u32;
    let [major, minor, _, release] = hex.to_be_bytes();
    ensure!(Version::of(hex).is_some(), "it is CPython {major}.{minor}, and {supported}");
    ensure!(release >> 4 != 0xa, "it is an alpha of {major}.{minor}, whose internals were still changing");
    Ok(hex)
}

fn probe(python: &mut Command) -> Result<SelfReport> {
    let name = python.get_program().display().to_string();
    let output =
        output_in_time(python.args(["-B", "-P", "-S", "-c", include_str!("probe.py")]), PROBE_PATIENCE);
    let output = output.with_context(|| format!("cannot run {name}"))?;
    let output = output
        .with_context(|| format!("{name} did not describe itself in {} s", PROBE_PATIENCE.as_secs()))?;
    serde_json::from_slice(&output.stdout).or_else(|_| {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint = complaint.lines().last().unwrap_or("it said nothing");
        bail!("{name} did not describe itself as CPython {} does ({complaint})", Version::range())
    })
}

fn analyse(path: &Path, image: &Image<'_>, mut probe: SelfReport) -> Result<Build> {
    let version = Version::of(probe.hex_version).context("its version is unknown")?;
    ensure!(
        version.code_sizes.contains(&probe.code_size),
        "its code objects are not laid out as 3.{}'s are",
        version.minor
    );
    for &(number, name) in version.unlisted_opcodes {
        probe.opcodes.insert(number, Opcode { name: name.into(), family: None, has_counter: false });
    }
    let (table, entries) = dispatch::find_table(image, &probe.opcodes)?;
    let entry = |name| {
        probe.opcodes.iter().find(|(_, opcode)| opcode.name == name).map(|(number, _)| entries[number])
    };
    let pointers = ["NOP", "PUSH_NULL"].map(|name| patterns::instruction_pointer(image, entry(name)?));
    let frames = ["NOP", "PUSH_NULL"]
        .map(|name| patterns::pointer_stored_through(image, entry(name)?, FRAME_INSTRUCTION));
    let stack_pointer =
        entry("PUSH_NULL").and_then(|handler| patterns::pointer_stored_through(image, handler, 0));
    let dealloc = TYPE_DEALLOC + probe.header_size - OBJECT_HEADER;
    let free_code =
        image.symbols.get("PyCode_Type").and_then(|code_type| image.word(code_type + dealloc as u64));
    let mut build = Build {
        path: path.to_string_lossy().into_owned(),
        digest: format!("{:016x}", image.digest()),
        pystats: image.places_of("].pair_count[").next().is_some(),
        table,
        handlers: handlers::measure(image, &entries)?,
        instruction_pointer: pointers[0].filter(|_| pointers[0] == pointers[1]),
        frame_pointer: frames[0].filter(|_| frames[0] == frames[1]),
        stack_pointer,
        symbols: image.symbols.clone(),
        free_code: free_code.context("it does not export PyCode_Type")?,
        sealed: image.sealed.clone(),
        // A free-threaded build may have stencils, but never makes a trace.
        jit: version
            .jit
            .as_ref()
            .filter(|_| !probe.free_threaded)
            .and_then(|layout| stencils::find(image, layout)),
        probe,
        outline: Default::default(),
    };
    build.outline = activities::outline(image, &build);
    Ok(build)
}
