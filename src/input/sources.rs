//! Finding a profile's source files on this machine.

use crate::profile::Profile;
use crate::report::{Code, Meaning, Report, Rows, Source};
use std::collections::BTreeSet;
use std::path::{Component, Path, PathBuf};

/// A larger file is generated data, and would make the page slow.
const LARGEST_SOURCE: u64 = 2 << 20;
/// The bits of a mode that let the group and others read.
const EVERYONE: u32 = 0o044;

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

/// Gives `report` the text of each file in its tables of lines that the run saw and that is still there.
///
/// A page is passed around, so it gets only the project's files and those of the runtime's own library, and none
/// that fewer people can read than can read the file `page`. Those at or under the paths in `also` are exempt.
pub fn attach_sources(
    report: &mut Report<impl Rows>,
    profile: &Profile,
    also: &[PathBuf],
    page: Option<&Path>,
) {
    let mut files = BTreeSet::new();
    for table in report.tables.iter().filter(|table| table.code == Some(Code::Lines)) {
        let Some(place) = table.place_of(Meaning::File) else { continue };
        files.extend(table.rows.each(false).filter_map(|row| row.cell(place).text().map(String::from)));
    }
    let projects: Vec<_> = roots([profile]).into_iter().chain([Path::new(".")]).collect();
    let libraries = profile.recordings.iter().filter_map(|recording| recording.runtime.library());
    let also = real_paths(also);
    let (mut public, page_readers) = (real_paths(roots([profile])), readers_of_page(page));
    public.extend(real_paths(libraries));
    let mut withheld = Vec::new();
    for file in files {
        let digests: BTreeSet<_> = profile.recordings.iter().filter_map(|r| r.sources.get(&file)).collect();
        let (mut copies, mut is_there) = (Vec::new(), false);
        for project in projects.iter().filter(|_| !digests.is_empty()) {
            let Ok(path) = project.join(&file).canonicalize() else { continue };
            // The project may have moved here since the run.
            let moved = real_paths(Path::new(&file).is_relative().then_some(project));
            let is_public = public.iter().chain(&moved).any(|folder| is_open(&path, folder, page_readers));
            is_there = true;
            if is_public || also.iter().any(|named| path.starts_with(named)) {
                copies.push(read(&path, &digests));
            }
        }
        withheld.extend((is_there && copies.is_empty()).then(|| file.clone()));
        report
            .sources
            .extend(copies.into_iter().flatten().min_by_key(|copy| copy.changed).map(|copy| (file, copy)));
    }
    if let [first, rest @ ..] = &withheld[..] {
        let more = if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) };
        report.notes.push(format!(
            "The page leaves out source that is private, or outside the project: `{first}`{more}. \
             `--source PATH` includes it."
        ));
    }
}

fn real_paths(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    paths.into_iter().filter_map(|path| path.as_ref().canonicalize().ok()).collect()
}

/// Whether `file` is in `folder`, and from there on open to all of `wanted`.
fn is_open(file: &Path, folder: &Path, wanted: u32) -> bool {
    let mut inside = file.ancestors().take_while(|step| *step != folder);
    file.starts_with(folder) && inside.all(|step| readers(step) & wanted == wanted)
}

/// Those who can read a new file, or the one that `page` replaces.
fn readers_of_page(page: Option<&Path>) -> u32 {
    let mut builder = tempfile::Builder::new();
    #[cfg(unix)]
    builder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o666));
    builder.tempfile().map_or(EVERYONE, |new| readers(new.path())) | page.map_or(0, readers)
}

#[cfg(unix)]
fn readers(path: &Path) -> u32 {
    path.metadata().map_or(0, |found| std::os::unix::fs::MetadataExt::mode(&found) & EVERYONE)
}

#[cfg(not(unix))]
fn readers(_: &Path) -> u32 {
    EVERYONE
}

fn read(path: &Path, digests: &BTreeSet<&String>) -> Option<Source> {
    path.metadata().ok().filter(|found| found.is_file() && found.len() <= LARGEST_SOURCE)?;
    let bytes = std::fs::read(path).ok()?;
    let digest = Some(xxhash_rust::xxh3::xxh3_64(&bytes));
    let changed = digests.iter().any(|recorded| u64::from_str_radix(recorded, 16).ok() != digest);
    Some(Source { text: String::from_utf8_lossy(&bytes).into(), changed })
}
