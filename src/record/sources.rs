//! Makes source paths relative to the project, so that two checkouts compare, and notes what the files held.

use crate::legacy::{Detail, Function, Place, Profile};
use std::collections::btree_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::mem::take;
use std::path::{Path, PathBuf};
use std::sync::Arc;

/// The top of the Git work tree that holds `folder`, or else `folder` itself.
pub fn project_root(folder: &Path) -> PathBuf {
    folder.ancestors().find(|ancestor| ancestor.join(".git").exists()).unwrap_or(folder).into()
}

/// Runtimes give files' absolute paths. Any other name is a label, such as `<string>`.
pub fn settle(profile: &mut Profile, root: &Path) {
    let mut renamer = Renamer { root, files: HashMap::new(), functions: HashMap::new() };
    for recording in &mut profile.recordings {
        let all = [&mut recording.counts]
            .into_iter()
            .chain(recording.regions.values_mut())
            .chain(&mut recording.compile_time);
        all.filter_map(|counts| counts.detail.as_mut()).for_each(|detail| renamer.settle(detail));
    }
}

struct Renamer<'a> {
    root: &'a Path,
    /// By the runtime's name for a file: its name in the profile, and its digest.
    files: HashMap<String, (String, Option<String>)>,
    functions: HashMap<Arc<Function>, Arc<Function>>,
}

impl Renamer<'_> {
    fn settle(&mut self, detail: &mut Detail) {
        let Detail { functions, traces, mut sources } = take(detail);
        // Two names may turn out to be one file.
        let (mut whole, mut twins) = (Detail::default(), Vec::new());
        for (function, sites) in functions {
            let function = self.rename(&function, &mut sources);
            let twin = whole.functions.insert(function.clone(), sites);
            twins.extend(
                twin.map(|sites| Detail { functions: [(function, sites)].into(), ..Detail::default() }),
            );
        }
        for (mut trace, tally) in traces {
            for Place { function, .. } in trace.steps.iter_mut().filter_map(|step| step.place.as_mut()) {
                *function = self.rename(function, &mut sources);
            }
            match whole.traces.entry(trace) {
                Entry::Vacant(new) => _ = new.insert(tally),
                Entry::Occupied(known) => {
                    twins.push(Detail { traces: [(known.key().clone(), tally)].into(), ..Detail::default() });
                }
            }
        }
        *detail = whole;
        twins.iter().for_each(|twin| detail.add(twin).expect("the parts of one run's counts fit"));
        detail.sources = sources;
    }

    fn rename(&mut self, function: &Arc<Function>, sources: &mut BTreeMap<String, String>) -> Arc<Function> {
        let (file, digest) = self.files.entry(function.file.clone()).or_insert_with_key(|name| {
            let path = Some(PathBuf::from(name)).filter(|path| path.is_absolute());
            let found = path.as_ref().and_then(|path| path.canonicalize().ok()).filter(|path| path.is_file());
            let digest = found.as_ref().and_then(|path| std::fs::read(path).ok());
            // A link out of the project keeps the name that it has inside.
            let inside = found.iter().chain(&path).find_map(|path| path.strip_prefix(self.root).ok());
            let name =
                inside.or(found.as_deref()).map_or(name.clone(), |path| path.to_string_lossy().into_owned());
            (name, digest.map(|bytes| format!("{:016x}", xxhash_rust::xxh3::xxh3_64(&bytes))))
        });
        if let Some(digest) = digest.as_ref().filter(|_| !sources.contains_key(file)) {
            sources.insert(file.clone(), digest.clone());
        }
        let renamed = || Arc::new(Function { file: file.clone(), ..Function::clone(function) });
        self.functions.entry(function.clone()).or_insert_with(renamed).clone()
    }
}
