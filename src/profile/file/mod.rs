//! The versioned file. `docs/profile-format.md` describes it.

mod blocks;
mod head;
mod schema1;

use super::atomic::write_atomically;
use super::recording::{Breakdowns, Profile, Recording};
use head::{FORMAT, Head, SCHEMA, Stamp};
use std::io::{self, BufRead, BufReader, BufWriter, Write};
use std::path::{Path, PathBuf};

/// How the first line of a file ends when each of its blocks has a line of its own.
const BLOCKS_FOLLOW: &[u8] = b"\"blocks\":[\n";

/// A profile that could not be read or written.
#[derive(Debug, thiserror::Error)]
#[error("{}: {problem}", path.display())]
pub struct FileError {
    /// The file.
    pub path: PathBuf,
    /// What is wrong with it.
    pub problem: FileProblem,
}

/// What is wrong with a profile's file.
#[derive(Debug, thiserror::Error)]
pub enum FileProblem {
    /// Reading failed.
    #[error("cannot read it: {0}")]
    Read(io::Error),
    /// Writing failed.
    #[error("cannot write it: {0}")]
    Write(io::Error),
    /// It is some other kind of file.
    #[error("not an opcost profile; `opcost run -- COMMAND` records one")]
    NotAProfile,
    /// A later release wrote it.
    #[error("a newer opcost wrote this profile (schema {0}; this one reads up to {SCHEMA}); upgrade opcost")]
    Newer(u64),
    /// It is cut short or altered.
    #[error("the profile is damaged ({0}); record it again")]
    Damaged(String),
}

impl Profile {
    /// Reads the profile in the file at `path`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        let file = std::fs::File::open(path).map_err(FileProblem::Read);
        let profile = file.and_then(|file| Self::read_from(BufReader::new(file), Breakdowns::ALL));
        profile.map_err(|problem| FileError { path: path.into(), problem })
    }

    /// Reads a profile from the contents of its file.
    pub fn parse(bytes: &[u8]) -> Result<Self, FileProblem> {
        Self::read_from(bytes, Breakdowns::ALL)
    }

    /// Reads a profile, which may lack the breakdowns that are not `wanted`.
    pub fn read_from(mut input: impl BufRead, wanted: Breakdowns) -> Result<Self, FileProblem> {
        let mut bytes = Vec::new();
        input.read_until(b'\n', &mut bytes).map_err(FileProblem::Read)?;
        let is_by_line = bytes.starts_with(b"{\"format\"") && bytes.ends_with(BLOCKS_FOLLOW);
        if is_by_line {
            bytes.extend(b"]}");
        } else {
            input.read_to_end(&mut bytes).map_err(FileProblem::Read)?;
        }
        let Head { runs, recordings, blocks, .. } = head(&bytes)?;
        drop(bytes);
        let mut blocks = blocks::BlockReader { parsed: blocks.into_iter(), lines: input };
        let recordings = recordings.into_iter().map(|mut stored| {
            let mut recording = stored.start()?;
            match stored.counts.take() {
                Some(counts) => schema1::read(&mut recording, counts, stored.regions, stored.compile_time)?,
                None => blocks.read(&mut recording, &stored.blocks, wanted)?,
            }
            Ok(recording)
        });
        let recordings = recordings.collect::<Result<_, String>>().map_err(FileProblem::Damaged)?;
        if is_by_line {
            blocks.finish().map_err(FileProblem::Damaged)?;
        }
        Ok(Self { runs, recordings })
    }

    /// Whether `bytes` are meant to be a profile, sound or not.
    pub fn recognises(bytes: &[u8]) -> bool {
        memchr::memmem::find(bytes, format!("\"{FORMAT}\"").as_bytes()).is_some()
    }

    /// Writes the profile to `path`, whole or not at all. A new file is for its owner alone, since it
    /// holds the command line.
    pub fn write(&self, path: impl AsRef<Path>) -> Result<(), FileError> {
        let path = path.as_ref();
        write_atomically(path, 0o600, |out| self.write_to(out))
            .map_err(|error| FileError { path: path.into(), problem: FileProblem::Write(error) })
    }

    /// Writes the contents of the profile's file to `out`.
    pub fn write_to(&self, out: impl Write) -> io::Result<()> {
        let mut out = BufWriter::with_capacity(1 << 16, out);
        let recordings: Vec<_> = self.recordings.iter().map(Recording::sorted).collect();
        let head = serde_json::to_string(&Head::of(&self.runs, &recordings, &blocks::NAMES))?;
        write!(out, "{}", head.trim_end_matches([']', '}']))?;
        let blocks = recordings.iter().flat_map(|r| blocks::NAMES.map(|name| (r, name)));
        for (number, (recording, name)) in blocks.enumerate() {
            write!(out, "{}\n\"{}\"", if number == 0 { "" } else { "," }, blocks::encode(recording, name)?)?;
        }
        writeln!(out, "\n]}}")?;
        out.flush()
    }
}

/// Two profiles are equal if their files are, whatever ids their tables gave out.
impl PartialEq for Profile {
    fn eq(&self, other: &Self) -> bool {
        let (mut ours, mut theirs) = (Vec::new(), Vec::new());
        self.write_to(&mut ours).and_then(|()| other.write_to(&mut theirs)).is_ok() && ours == theirs
    }
}

fn head(bytes: &[u8]) -> Result<Head, FileProblem> {
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let check = |format: &str, schema| match schema {
        _ if format != FORMAT => Err(FileProblem::NotAProfile),
        0 => Err(FileProblem::Damaged("there is no schema 0".into())),
        1..=SCHEMA => Ok(()),
        _ => Err(FileProblem::Newer(schema)),
    };
    let error = match serde_json::from_slice::<Head>(bytes) {
        Ok(head) => return check(&head.format, head.schema).map(|()| head),
        Err(error) => error,
    };
    match serde_json::from_slice::<Stamp>(bytes) {
        Ok(version) => check(&version.format, version.schema)?,
        Err(_) if !Profile::recognises(bytes) => return Err(FileProblem::NotAProfile),
        Err(_) => {}
    }
    Err(FileProblem::Damaged(error.to_string()))
}
