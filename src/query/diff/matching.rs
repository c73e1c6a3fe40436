//! Finding the base's files, functions and lines in the head, where they may have moved.

use crate::profile::{Function, FunctionId, Id, Site};
use crate::query::group::{RowKey, RowKind};
use crate::query::priced::Priced;
use hashbrown::HashMap;
use similar::{Algorithm, DiffOp, capture_diff_slices};
use std::cell::LazyCell;
use std::collections::{BTreeMap, BTreeSet};
use std::hash::Hash;

/// The families of ops on each line of a function: what a line is known by when its number changes.
type Shape<'a> = BTreeMap<u32, Vec<(u32, &'a str)>>;
/// Functions by file, then by package and name, then in order of their first lines.
type Files<'a> = BTreeMap<&'a str, BTreeMap<(Option<&'a str>, &'a str), Vec<(&'a Function, FunctionId)>>>;

/// Where the head has each part of the base.
pub struct Matches<'a> {
    files: HashMap<&'a str, &'a str>,
    functions: HashMap<&'a Function, (&'a Function, Lines)>,
}

enum Lines {
    Unmoved,
    Moved(HashMap<u32, u32>),
}

impl<'a> Matches<'a> {
    pub fn new(sides: &[Priced<'a>; 2]) -> Self {
        let [base, head] = sides.each_ref().map(files);
        let files = match_files(base.keys().copied().collect(), head.keys().copied().collect());
        let mut functions = HashMap::new();
        let sites = LazyCell::new(|| sides.each_ref().map(sites_by_function));
        for (old_file, new_file) in &files {
            let digest = |index: usize, file: &str| {
                sides[index].recording.sources.get(file).filter(|digest| !digest.is_empty())
            };
            let is_unchanged = digest(0, old_file).is_some() && digest(0, old_file) == digest(1, new_file);
            for (name, old) in &base[old_file] {
                let Some(new) = head[new_file].get(name) else { continue };
                let first_lines =
                    |all: &[(&Function, _)]| all.iter().map(|(f, _)| f.first_line).collect::<Vec<_>>();
                if is_unchanged {
                    let same = old.iter().filter_map(|(a, _)| {
                        Some((*a, new.iter().find(|(b, _)| b.first_line == a.first_line)?.0))
                    });
                    functions.extend(same.map(|(a, b)| (a, (b, Lines::Unmoved))));
                    continue;
                }
                let shapes = |index: usize, all: &[(_, FunctionId)]| {
                    all.iter()
                        .map(|(_, id)| shape(&sides[index], &sites[index][id.index()]))
                        .collect::<Vec<_>>()
                };
                let (old_shapes, new_shapes) = (shapes(0, old), shapes(1, new));
                let places = if first_lines(old) == first_lines(new) {
                    (0..old.len()).map(|place| (place, place)).collect()
                } else {
                    let outlines = |all: &[Shape<'a>]| all.iter().map(outline).collect::<Vec<_>>();
                    align(&outlines(&old_shapes), &outlines(&new_shapes))
                };
                for (a, b) in places {
                    functions.insert(old[a].0, (new[b].0, match_lines(&old_shapes[a], &new_shapes[b])));
                }
            }
        }
        Self { files, functions }
    }

    /// A subject of the base, as the head names it.
    pub fn in_head(&self, mut subject: RowKey<'a>) -> RowKey<'a> {
        subject.file = subject.file.map(|file| self.files.get(file).copied().unwrap_or(file));
        let Some(old) = subject.function else { return subject };
        let Some((new, lines)) = self.functions.get(old) else {
            return RowKey { kind: RowKind::Removed, ..subject };
        };
        subject.function = Some(new);
        match (subject.line, lines) {
            (None, _) | (_, Lines::Unmoved) => subject,
            (line, _) if line == old.first_line => RowKey { line: new.first_line, ..subject },
            (Some(line), Lines::Moved(lines)) => match lines.get(&line) {
                Some(&line) => RowKey { line: Some(line), ..subject },
                None => RowKey { kind: RowKind::Removed, ..subject },
            },
        }
    }
}

fn files<'a>(side: &Priced<'a>) -> Files<'a> {
    let mut all: Vec<_> = side.functions_that_ran().map(|(id, function)| (function, id)).collect();
    all.sort();
    let mut files = Files::new();
    for (function, id) in all {
        let name = (function.package.as_deref(), function.name.as_str());
        files.entry(&function.file).or_default().entry(name).or_default().push((function, id));
    }
    files
}

/// Pairs files by path, and then by the ends of their paths: a library lies elsewhere in another environment.
fn match_files<'a>(mut base: BTreeSet<&'a str>, mut head: BTreeSet<&'a str>) -> HashMap<&'a str, &'a str> {
    let mut matches = HashMap::new();
    for depth in [usize::MAX, 4, 3, 2, 1] {
        let mut by_end = HashMap::<Vec<&str>, [Vec<&str>; 2]>::new();
        for (index, files) in [&base, &head].into_iter().enumerate() {
            for file in files {
                by_end.entry(file.rsplit('/').take(depth).collect()).or_default()[index].push(file);
            }
        }
        for [old, new] in by_end.into_values() {
            if let ([old], [new]) = (&old[..], &new[..]) {
                matches.insert(*old, *new);
                base.remove(old);
                head.remove(new);
            }
        }
    }
    matches
}

/// The sites of each function, by its id.
fn sites_by_function<'a>(side: &Priced<'a>) -> Vec<Vec<&'a Site>> {
    let mut sites = vec![Vec::new(); side.recording.functions.items().len()];
    for site in side.among(&side.recording.by_site).map(|fact| &side.recording.sites[fact.key]) {
        site.place.into_iter().for_each(|place| sites[place.function.index()].push(site));
    }
    sites.iter_mut().for_each(|sites| sites.sort_by_key(|site| (site.place, site.op)));
    sites
}

fn shape<'a>(side: &Priced<'a>, sites: &[&Site]) -> Shape<'a> {
    let mut shape = Shape::new();
    for (op, site) in sites.iter().filter_map(|site| Some((&side.recording.ops[site.op], site.place?))) {
        let Some(line) = site.line else { continue };
        let family = side.facts(op).family.as_deref().unwrap_or(&op.name);
        let ops = shape.entry(line).or_default();
        if ops.last().is_none_or(|(offset, _)| *offset != site.offset) {
            ops.push((site.offset, family));
        }
    }
    shape
}

fn outline<'a>(shape: &Shape<'a>) -> Vec<Vec<&'a str>> {
    shape.values().map(|ops| ops.iter().map(|(_, family)| *family).collect()).collect()
}

fn match_lines(base: &Shape, head: &Shape) -> Lines {
    if base.keys().eq(head.keys()) {
        return Lines::Unmoved;
    }
    let [old, new] = [base, head].map(|shape| shape.keys().copied().collect::<Vec<_>>());
    Lines::Moved(align(&outline(base), &outline(head)).into_iter().map(|(a, b)| (old[a], new[b])).collect())
}

/// The places of the items that stayed, or were changed where they stood.
fn align<T: Hash + Ord>(base: &[T], head: &[T]) -> Vec<(usize, usize)> {
    let stayed = |op: &DiffOp| op.old_range().zip(op.new_range());
    capture_diff_slices(Algorithm::Patience, base, head).iter().flat_map(stayed).collect()
}
