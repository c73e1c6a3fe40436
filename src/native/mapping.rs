//! Finds and opens the file behind an address of another process.

use anyhow::{Context, Result};
use std::ffi::OsStr;
use std::fs::{File, Metadata};
use std::io::{Cursor, Read, Seek};
use std::ops::Range;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, MetadataExt};
use std::path::{Path, PathBuf};

const VDSO: &str = "[vdso]";

/// A line of `/proc/PID/maps` that names a file or the vDSO.
pub struct Mapping {
    addresses: Range<u64>,
    offset: u64,
    inode: u64,
    path: PathBuf,
}

/// Tells apart two files, and two contents of one.
#[derive(PartialEq, Eq, Hash)]
pub enum FileId {
    Vdso,
    File { device: u64, inode: u64, size: u64, modified: (i64, i64) },
}

pub trait Contents: Read + Seek {}

impl<T: Read + Seek> Contents for T {}

/// The path of the file that a process has at `address`.
pub fn file_at(process: &Path, address: u64) -> Option<PathBuf> {
    Some(Mapping::at(process, address).ok()??.path)
}

impl Mapping {
    pub fn at(process: &Path, address: u64) -> Result<Option<Self>> {
        Self::find(process, |mapping| mapping.addresses.contains(&address))
    }

    fn find(process: &Path, wanted: impl Fn(&Self) -> bool) -> Result<Option<Self>> {
        let path = process.join("maps");
        let maps = std::fs::read(&path).with_context(|| format!("cannot read {}", path.display()))?;
        Ok(maps.split(|&byte| byte == b'\n').filter_map(Self::parse).find(wanted))
    }

    fn parse(line: &[u8]) -> Option<Self> {
        let mut fields = line.splitn(6, |&byte| byte == b' ');
        let mut text = || str::from_utf8(fields.next()?).ok();
        let (addresses, _permissions, offset, _device, inode) = (text()?, text()?, text()?, text()?, text()?);
        let path = fields.next()?.trim_ascii_start();
        let path = path.strip_suffix(b" (deleted)").unwrap_or(path);
        let hex = |digits| u64::from_str_radix(digits, 16).ok();
        let (start, end) = addresses.split_once('-')?;
        (path.starts_with(b"/") || path == VDSO.as_bytes()).then_some(Self {
            addresses: hex(start)?..hex(end)?,
            offset: hex(offset)?,
            inode: inode.parse().ok()?,
            path: OsStr::from_bytes(path).into(),
        })
    }

    pub fn name(&self) -> String {
        self.path.file_name().unwrap_or_default().to_string_lossy().into_owned()
    }

    /// The place in the file of an address in this mapping.
    pub fn offset_of(&self, address: u64) -> u64 {
        self.offset.wrapping_add(address - self.addresses.start)
    }

    fn is_vdso(&self) -> bool {
        self.path == Path::new(VDSO)
    }

    /// Opens the very file that is mapped, and never another that has taken its name.
    pub fn open(&self, process: &Path) -> Result<(FileId, Box<dyn Contents>)> {
        if self.is_vdso() {
            return Ok((FileId::Vdso, Box::new(Cursor::new(own_vdso()?))));
        }
        let Range { start, end } = self.addresses;
        let places = [
            // This reaches a deleted file too, but only with privileges.
            process.join(format!("map_files/{start:x}-{end:x}")),
            process.join("root").join(self.path.strip_prefix("/")?),
            // The path of a file in a `chroot` is given from outside it.
            self.path.clone(),
            process.join("exe"),
        ];
        // An overlay keeps the number of the layer in an inode's high bits, and has its own device.
        let is_mapped = |file: &Metadata| file.is_file() && file.ino() as u32 == self.inode as u32;
        let mut mapped = places.iter().filter(|place| place.metadata().is_ok_and(|file| is_mapped(&file)));
        let file = mapped.find_map(|place| File::open(place).ok());
        let file = file.context("it has been deleted or replaced, or is not readable")?;
        let facts = file.metadata()?;
        let modified = (facts.mtime(), facts.mtime_nsec());
        let id = FileId::File { device: facts.dev(), inode: facts.ino(), size: facts.size(), modified };
        Ok((id, Box::new(file)))
    }
}

/// The kernel gives every 64-bit process the same vDSO.
fn own_vdso() -> Result<Vec<u8>> {
    let own = Path::new("/proc/self");
    let Range { start, end } = Mapping::find(own, Mapping::is_vdso)?.context("there is no vDSO")?.addresses;
    let mut bytes = vec![0; (end - start) as usize];
    File::open(own.join("mem"))?.read_exact_at(&mut bytes, start)?;
    Ok(bytes)
}
