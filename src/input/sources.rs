//! Finding a profile's source files on this machine.

use crate::profile::Profile;
use crate::report::{Code, Meaning, Report, Rows, Source};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Component, Path, PathBuf};

/// A larger file is generated data, and would make the page slow.
const LARGEST_SOURCE: u64 = 2 << 20;

fn roots<'a>(profiles: impl IntoIterator<Item = &'a Profile>) -> BTreeSet<&'a Path> {
    profiles
        .into_iter()
        .flat_map(|profile| &profile.runs)
        .filter_map(|run| run.root.as_deref())
        .map(Path::new)
        .collect()
}

/// The name that `profiles` have for `path`: relative to their project if it lies in one, else as it is.
pub fn project_path(path: &Path, profiles: &[&Profile]) -> PathBuf {
    let real = path.canonicalize().ok().or_else(|| path.is_absolute().then(|| path.into()));
    let roots = roots(profiles.iter().copied());
    // In reverse order the deepest of two nested projects comes first.
    let inside =
        real.as_ref().and_then(|real| roots.iter().rev().find_map(|root| real.strip_prefix(root).ok()));
    let outside = real.as_deref().filter(|_| path.starts_with(".."));
    inside.or(outside).unwrap_or(path).components().filter(|part| *part != Component::CurDir).collect()
}

/// The text of each file in `report`'s tables of lines that the run saw and that is still there.
pub fn read_sources(report: &Report<impl Rows>, profile: &Profile) -> BTreeMap<String, Source> {
    let mut files = BTreeSet::new();
    for table in report.tables.iter().filter(|table| table.code == Some(Code::Lines)) {
        let Some(place) = table.place_of(Meaning::File) else { continue };
        files.extend(table.rows.each(false).filter_map(|row| row.cell(place).text().map(String::from)));
    }
    let folders: Vec<_> = roots([profile]).into_iter().chain([Path::new(".")]).collect();
    let source = |file: &String| {
        let digests: BTreeSet<_> = profile.recordings.iter().filter_map(|r| r.sources.get(file)).collect();
        let copies = folders.iter().filter(|_| !digests.is_empty()).filter_map(|folder| {
            let path = folder.join(file);
            path.metadata().ok().filter(|found| found.is_file() && found.len() <= LARGEST_SOURCE)?;
            let bytes = std::fs::read(path).ok()?;
            let digest = Some(xxhash_rust::xxh3::xxh3_64(&bytes));
            let changed = digests.iter().any(|recorded| u64::from_str_radix(recorded, 16).ok() != digest);
            Some(Source { text: String::from_utf8_lossy(&bytes).into(), changed })
        });
        Some((file.clone(), copies.min_by_key(|copy| copy.changed)?))
    };
    files.iter().filter_map(source).collect()
}
