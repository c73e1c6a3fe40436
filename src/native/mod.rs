//! The machine-code functions of a process's libraries: where each begins, and what it is called.

mod file;
mod functions;
mod mapping;
mod names;
mod symbols;
#[cfg(test)]
pub mod tests;
pub mod unwind;

pub use mapping::file_at;

use anyhow::{Context, Result};
use file::CodeFile;
use mapping::{FileId, Mapping};
use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;
use std::sync::{Arc, Mutex, PoisonError};

/// The files that a run's processes have mapped, each read once.
#[derive(Default)]
pub struct Libraries {
    files: Mutex<HashMap<FileId, Arc<CodeFile>>>,
}

/// An ELF file as one process maps it. It needs neither the process nor the file to go on existing.
#[derive(Clone)]
pub struct Library {
    file: Arc<CodeFile>,
    /// What the loader added to the file's addresses.
    bias: u64,
}

impl Libraries {
    /// The library with code at `address` in the process whose folder in `/proc` is `process`.
    /// There is none for generated code, whether that is in anonymous memory or in a file that is not ELF.
    pub fn at(&self, process: &Path, address: u64) -> Result<Option<Library>> {
        let Some(mapping) = Mapping::at(process, address)? else { return Ok(None) };
        let file =
            self.file_of(process, &mapping).with_context(|| format!("cannot read {}", mapping.name()))?;
        let Some(file) = file else { return Ok(None) };
        let in_file = file.address_of(mapping.offset_of(address));
        let bias = in_file.and_then(|in_file| address.checked_sub(in_file));
        let fits = |bias: &u64| file.code.end.checked_add(*bias).is_some();
        Ok(bias.filter(fits).map(|bias| Library { file, bias }))
    }

    fn file_of(&self, process: &Path, mapping: &Mapping) -> Result<Option<Arc<CodeFile>>> {
        let (id, contents) = mapping.open(process)?;
        let mut files = self.files.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(known) = files.get(&id) {
            return Ok(Some(known.clone()));
        }
        let file = CodeFile::read(mapping.name(), contents).map(Arc::new);
        files.extend(file.clone().map(|file| (id, file)));
        Ok(file)
    }
}

impl Library {
    /// Its file's name, with no folder.
    pub fn short_name(&self) -> &str {
        &self.file.name
    }

    /// The addresses of its code in the process.
    pub fn code(&self) -> Range<u64> {
        self.file.code.start + self.bias..self.file.code.end + self.bias
    }

    /// Where each function begins in the process, in rising order from the start of [`Self::code`].
    /// A function lasts until the next begins.
    pub fn starts(&self) -> impl ExactSizeIterator<Item = u64> {
        self.file.starts.iter().map(|start| start + self.bias)
    }

    /// The name of the function that has this index in [`Self::starts`]. A function's parts share a name.
    pub fn name(&self, index: usize) -> Option<String> {
        self.file.starts.get(index).map(|&start| self.file.name_at(start))
    }
}
