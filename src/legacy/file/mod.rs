//! The versioned file. `docs/profile-format.md` describes it.

mod decode;
mod encode;
mod layout;

use super::{Profile, write_atomically};
use layout::{FORMAT, Header, SCHEMA};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};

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
    #[error("a newer opcost wrote this profile (schema {0}; this one reads {SCHEMA}); upgrade opcost")]
    Newer(u64),
    /// It is cut short or altered.
    #[error("the profile is damaged ({0}); record it again")]
    Damaged(String),
}

impl Profile {
    /// Reads the profile in the file at `path`.
    pub fn read(path: impl AsRef<Path>) -> Result<Self, FileError> {
        let path = path.as_ref();
        let profile = std::fs::read(path).map_err(FileProblem::Read).and_then(|bytes| Self::parse(&bytes));
        profile.map_err(|problem| FileError { path: path.into(), problem })
    }

    /// Reads a profile from the contents of its file.
    pub fn parse(bytes: &[u8]) -> Result<Self, FileProblem> {
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        if memchr::memmem::find(bytes, b"\"blocks\":[\n").is_some()
            && let Ok(profile) = crate::profile::Profile::parse(bytes)
        {
            return Ok((&profile).into());
        }
        match serde_json::from_slice::<layout::File>(bytes) {
            Ok(file) => {
                check(&file.format, file.schema)?;
                decode::profile(file).map_err(FileProblem::Damaged)
            }
            Err(error) => {
                match serde_json::from_slice::<Header>(bytes) {
                    Ok(header) => check(&header.format, header.schema)?,
                    Err(_) if !Self::recognises(bytes) => return Err(FileProblem::NotAProfile),
                    Err(_) => {}
                }
                Err(FileProblem::Damaged(error.to_string()))
            }
        }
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
        serde_json::to_writer(&mut out, &encode::profile(self))?;
        writeln!(out)?;
        out.flush()
    }
}

fn check(format: &str, schema: u64) -> Result<(), FileProblem> {
    match schema {
        _ if format != FORMAT => Err(FileProblem::NotAProfile),
        SCHEMA => Ok(()),
        0 => Err(FileProblem::Damaged("there is no schema 0".into())),
        _ => Err(FileProblem::Newer(schema)),
    }
}
