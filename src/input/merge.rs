//! Adding many inputs up.

use super::{Sizes, load_with};
use crate::profile::{Breakdowns, Profile, Recording};
use anyhow::{Context, Result};
use rayon::prelude::*;
use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

/// The sum of the inputs at `paths`, and notes on what it lacks. Only a few are held at a time.
///
/// `visit` sees each input, whose pystats counts by then have the sizes of `build`.
pub fn merge(
    paths: &[PathBuf],
    build: Option<&Recording>,
    visit: impl FnMut(&Path, &Profile) -> Result<()>,
) -> Result<(Profile, Vec<String>)> {
    merge_with(paths, Breakdowns::ALL, build, visit)
}

/// Like [`merge`], but the sum may lack the breakdowns that are not `wanted`.
pub fn merge_with(
    paths: &[PathBuf],
    wanted: Breakdowns,
    build: Option<&Recording>,
    mut visit: impl FnMut(&Path, &Profile) -> Result<()>,
) -> Result<(Profile, Vec<String>)> {
    let (mut merged, mut sizes, mut with_detail) = (Profile::default(), Sizes::default(), BTreeSet::new());
    let key = |recording: &Recording| (recording.runtime.to_string(), recording.runtime.build.clone());
    // One input alone is not worth starting threads for.
    let at_once = if paths.len() > 1 { 2 * rayon::current_num_threads().min(8) } else { 1 };
    for batch in paths.chunks(at_once) {
        let profiles = match batch {
            [path] => vec![load_with(path, wanted)],
            _ => batch.par_iter().map(|path| load_with(path, wanted)).collect(),
        };
        for (path, profile) in batch.iter().zip(profiles) {
            let (name, mut profile) = (path.display(), profile?);
            let seen = sizes.apply(build, &mut profile).and_then(|()| visit(path, &profile));
            seen.with_context(|| name.to_string())?;
            with_detail.extend(profile.recordings.iter().filter(|r| r.was_detailed()).map(key));
            merged.merge(profile).with_context(|| format!("cannot add {name} to the inputs before it"))?;
        }
    }
    sizes.finish()?;
    let lost = merged.recordings.iter().filter(|r| !r.was_detailed() && with_detail.contains(&key(r)));
    let note = |r: &Recording| {
        format!("Only some inputs of {} have counts by line, so the sum has none.", r.runtime)
    };
    let notes = lost.map(note).collect();
    Ok((merged, notes))
}
