//! Finding the base's files, functions and lines in the head, where they may have moved.

use crate::analysis::breakdown::{RowKind, Subject};
use crate::analysis::side::Side;
use crate::legacy::Function;
use similar::{Algorithm, DiffOp, capture_diff_slices};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::hash::Hash;

/// The families of ops on each line of a function: what a line is known by when its number changes.
type Shape<'a> = BTreeMap<u32, Vec<(u32, &'a str)>>;
/// Functions by file, then by package and name, then in order of their first lines.
type Files<'a> = BTreeMap<&'a str, BTreeMap<(Option<&'a str>, &'a str), Vec<&'a Function>>>;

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
    pub fn new(sides: &[Side<'a>; 2]) -> Self {
        let [base, head] = sides.each_ref().map(files);
        let files = match_files(base.keys().copied().collect(), head.keys().copied().collect());
        let mut functions = HashMap::new();
        for (old_file, new_file) in &files {
            let digest = |index: usize, file: &str| {
                sides[index].counts.detail.as_ref()?.sources.get(file).filter(|digest| !digest.is_empty())
            };
            let is_unchanged = digest(0, old_file).is_some() && digest(0, old_file) == digest(1, new_file);
            for (name, old) in &base[old_file] {
                let Some(new) = head[new_file].get(name) else { continue };
                let first_lines = |all: &[&Function]| all.iter().map(|f| f.first_line).collect::<Vec<_>>();
                if is_unchanged {
                    let same = old
                        .iter()
                        .filter_map(|a| Some((*a, *new.iter().find(|b| b.first_line == a.first_line)?)));
                    functions.extend(same.map(|(a, b)| (a, (b, Lines::Unmoved))));
                    continue;
                }
                let shapes = |index, all: &[&'a Function]| {
                    all.iter().map(|f| shape(&sides[index], f)).collect::<Vec<_>>()
                };
                let (old_shapes, new_shapes) = (shapes(0, old), shapes(1, new));
                let places = if first_lines(old) == first_lines(new) {
                    (0..old.len()).map(|place| (place, place)).collect()
                } else {
                    let outlines = |all: &[Shape<'a>]| all.iter().map(outline).collect::<Vec<_>>();
                    align(&outlines(&old_shapes), &outlines(&new_shapes))
                };
                for (a, b) in places {
                    functions.insert(old[a], (new[b], match_lines(&old_shapes[a], &new_shapes[b])));
                }
            }
        }
        Self { files, functions }
    }

    /// A subject of the base, as the head names it.
    pub fn in_head(&self, mut subject: Subject<'a>) -> Subject<'a> {
        subject.file = subject.file.map(|file| self.files.get(file).copied().unwrap_or(file));
        let Some(old) = subject.function else { return subject };
        let Some((new, lines)) = self.functions.get(old) else {
            return Subject { kind: RowKind::Removed, ..subject };
        };
        subject.function = Some(new);
        match (subject.line, lines) {
            (None, _) | (_, Lines::Unmoved) => subject,
            (line, _) if line == old.first_line => Subject { line: new.first_line, ..subject },
            (Some(line), Lines::Moved(lines)) => match lines.get(&line) {
                Some(&line) => Subject { line: Some(line), ..subject },
                None => Subject { kind: RowKind::Removed, ..subject },
            },
        }
    }
}

fn files<'a>(side: &Side<'a>) -> Files<'a> {
    let details = || side.counts.detail.iter();
    let steps = details().flat_map(|detail| detail.traces.keys()).flat_map(|trace| &trace.steps);
    let traced = steps.filter_map(|step| step.place.as_ref()).map(|place| &place.function);
    let mut all: Vec<&Function> =
        details().flat_map(|d| d.functions.keys()).chain(traced).map(|f| &**f).collect();
    all.dedup_by(|a, b| std::ptr::eq(*a, *b));
    all.sort();
    all.dedup();
    let mut files = Files::new();
    for function in all {
        let name = (function.package.as_deref(), function.name.as_str());
        files.entry(&function.file).or_default().entry(name).or_default().push(function);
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

fn shape<'a>(side: &Side<'a>, function: &Function) -> Shape<'a> {
    let mut shape = Shape::new();
    let sites = side.counts.detail.as_ref().and_then(|detail| detail.functions.get(function));
    for site in sites.into_iter().flat_map(|sites| sites.keys()) {
        let Some(line) = site.line else { continue };
        let family = side.facts(&site.op).family.as_deref().unwrap_or(&site.op.name);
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
