//! A folder of dumps, and whatever else has strayed into it.

use super::dump::{self, DumpSum};
use super::file::{read_file, without_bom};
use super::keys::some_of;
use super::raw::Raw;
use anyhow::{Context, ensure};
use rayon::prelude::*;
use std::borrow::Cow;
use std::fs::{self, File};
use std::io::Read;
use std::path::{Path, PathBuf};

/// Each batch has totals of its own, so their number bounds the memory.
const MAX_BATCHES: usize = 8;
/// Fewer dumps are read sooner than a batch learns its keys.
const MIN_BATCH: usize = 64;

/// A file that CPython did not name is a dump if a line about an op starts within this much of it.
const SNIFFED_BYTES: u64 = 1024;
/// Copies of a dump, which would count it twice, and documents that may quote one.
const STRAY_ENDINGS: [&str; 6] = ["~", ".bak", ".orig", ".swp", ".md", ".json"];

pub(super) fn read(folder: &Path) -> anyhow::Result<Raw> {
    let listing = fs::read_dir(folder).and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect());
    let mut paths: Vec<PathBuf> = listing.with_context(|| format!("cannot read {}", folder.display()))?;
    paths.sort_unstable_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    let batches: Vec<_> =
        paths.par_chunks(paths.len().div_ceil(MAX_BATCHES).max(MIN_BATCH)).map(read_batch).collect();

    let (mut totals, mut strays) = (DumpSum::default(), Vec::new());
    for batch in batches {
        let (more, more_strays) = batch?;
        totals.add_totals(more)?;
        strays.extend(more_strays);
    }
    let other_files = if strays.is_empty() { String::new() } else { format!(", only {}", some_of(&strays)) };
    ensure!(
        strays.len() < paths.len(),
        "{} holds no pystats dumps{other_files}. A `--enable-pystats` build of CPython writes one on exit \
         when it is run with `-X pystats`",
        folder.display()
    );
    let mut raw = totals.finish();
    if !strays.is_empty() {
        raw.warnings.push(format!("Skipped in `{}`, as not dumps: {}.", folder.display(), some_of(&strays)));
    }
    Ok(raw)
}

/// The sum of the dumps among `paths`, and the names of the rest.
fn read_batch(paths: &[PathBuf]) -> anyhow::Result<(DumpSum<'_>, Vec<String>)> {
    let (mut totals, mut strays, mut bytes) = (DumpSum::default(), Vec::new(), Vec::new());
    for path in paths {
        if is_dump(path)? {
            read_file(path, &mut bytes)?;
            totals.add_dump(path, without_bom(&bytes))?;
        } else {
            strays.push(name(path).into());
        }
    }
    Ok((totals, strays))
}

/// Such a file is a dump even while it is empty or damaged.
fn is_named_by_cpython(name: &str) -> bool {
    name.strip_suffix(".txt")
        .is_some_and(|stem| stem.len() == 40 && stem.bytes().all(|b| b.is_ascii_hexdigit()))
}

fn name(path: &Path) -> Cow<'_, str> {
    path.file_name().unwrap_or_default().to_string_lossy()
}

pub(super) fn is_dump(path: &Path) -> anyhow::Result<bool> {
    let name = name(path);
    if name.starts_with('.') || STRAY_ENDINGS.iter().any(|ending| name.ends_with(ending)) || !path.is_file() {
        return Ok(false);
    }
    if is_named_by_cpython(&name) {
        return Ok(true);
    }
    let mut head = Vec::with_capacity(SNIFFED_BYTES as usize);
    File::open(path)
        .and_then(|file| file.take(SNIFFED_BYTES).read_to_end(&mut head))
        .with_context(|| format!("cannot read {}; move it away if it is not a dump", path.display()))?;
    Ok(dump::start(without_bom(&head)).is_some())
}
