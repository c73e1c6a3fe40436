//! Which regions each thread of a process is in, and what was counted in each combination of them.
//!
//! Whenever a thread's regions are about to change, what it has counted goes to the part for those that it was in.
//!
//! A region may hand work to a thread that is not in it, such as a warm pool's, or to a child process. So what such
//! a bystander counts while the region is open is noted a second time, beside the region. A thread that has entered
//! a named region itself is no bystander: its work is seen there.

use crate::runtime::Reading;
use indexmap::IndexMap;
use std::collections::{BTreeSet, HashMap};
use std::rc::Rc;

/// Numbers each entry into a region.
pub type Visit = u64;

/// A region that has been entered and not left.
#[derive(Clone)]
struct OpenRegion {
    /// The program's own name for the object or the frame that it will leave by.
    handle: String,
    /// `None` if the profile is not to keep it.
    label: Option<Label>,
    /// The block of the thread that entered it.
    entered_by: usize,
    /// All that was counted inside it so far.
    counted: Reading,
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Label {
    name: Rc<str>,
    /// The visit, if it began before this process was forked. It holds this process's work only if it ends here.
    inherited: Option<Visit>,
}

#[derive(Clone, Default)]
struct Membership {
    /// In the order entered.
    inside: Vec<Visit>,
    part: usize,
    /// The names of the regions that it stands beside.
    beside: Vec<Rc<str>>,
}

#[derive(Clone, Default)]
pub struct Regions {
    open: IndexMap<Visit, OpenRegion>,
    visits: Visit,
    /// By block.
    threads: Vec<Membership>,
    /// By the path of labels: what was counted with just those open.
    parts: IndexMap<Vec<Label>, Reading>,
    /// By handle: the counts of its latest visit. Programs reuse handles, so these do not pile up.
    ended: HashMap<String, Rc<Reading>>,
    /// The names of the regions that are open in the process's ancestors.
    above: Vec<Rc<str>>,
    /// What bystanders counted: by the names that they stood beside, and the part that has the original.
    beside: IndexMap<(Vec<Rc<str>>, usize), Reading>,
}

/// What was counted in one path of regions, and in none inside it.
pub struct RegionPart {
    pub names: Vec<Rc<str>>,
    pub reading: Reading,
}

/// All that a process counted.
pub struct Parts {
    /// By index. These add up to the total.
    pub inside: Vec<RegionPart>,
    /// Copies of what was counted beside each path.
    pub beside: Vec<RegionPart>,
}

impl OpenRegion {
    fn name(&self) -> Option<&Rc<str>> {
        self.label.as_ref().filter(|label| label.inherited.is_none()).map(|label| &label.name)
    }
}

impl Regions {
    /// The threads that have appeared since the last call started while the regions now open were.
    pub fn notice_threads(&mut self, blocks: usize) {
        for block in self.threads.len()..blocks {
            self.threads.push(Membership::default());
            self.start_thread(block);
        }
    }

    pub fn threads(&self) -> usize {
        self.threads.len()
    }

    /// A new thread has the block, and is inside every open region.
    pub fn start_thread(&mut self, block: usize) {
        self.threads[block].inside = self.open.keys().copied().collect();
        self.choose_part(block);
        self.choose_beside(block);
    }

    /// The names of the regions that this process has entered and not left.
    pub fn open_names(&self) -> impl Iterator<Item = &Rc<str>> {
        self.open.values().filter_map(OpenRegion::name)
    }

    pub fn set_above(&mut self, names: Vec<Rc<str>>) {
        self.above = names;
    }

    /// The names that a thread now stands beside.
    fn names_beside(&self, block: usize) -> Vec<Rc<str>> {
        let inside = &self.threads[block].inside;
        let is_own = |open: &OpenRegion| open.entered_by == block && open.name().is_some();
        if inside.iter().any(|visit| is_own(&self.open[visit])) {
            return Vec::new();
        }
        let others =
            self.open.iter().filter(|(visit, _)| !inside.contains(visit)).filter_map(|(_, open)| open.name());
        let mut seen = BTreeSet::new();
        self.above.iter().chain(others).filter(|&name| seen.insert(name)).cloned().collect()
    }

    /// The blocks of the threads that have come to stand beside other regions. Each is to be charged, and then
    /// given to [`Self::choose_beside`].
    pub fn moved_bystanders(&self) -> Vec<usize> {
        (0..self.threads.len())
            .filter(|&block| self.threads[block].beside != self.names_beside(block))
            .collect()
    }

    /// Returns the names that it stood beside until now.
    pub fn choose_beside(&mut self, block: usize) -> Vec<Rc<str>> {
        let names = self.names_beside(block);
        std::mem::replace(&mut self.threads[block].beside, names)
    }

    fn choose_part(&mut self, block: usize) {
        let mut path = Vec::new();
        for label in self.threads[block].inside.iter().filter_map(|visit| self.open[visit].label.as_ref()) {
            if !path.contains(label) {
                path.push(label.clone());
            }
        }
        let part = self.parts.entry(path);
        self.threads[block].part = part.index();
        part.or_default();
    }

    /// The index of the part that a thread is counting in.
    pub fn part_of(&self, block: usize) -> usize {
        self.threads[block].part
    }

    /// Adds what a thread has counted since it was last read.
    pub fn charge(&mut self, block: usize, reading: &Reading) {
        let Membership { inside, part, beside } = &self.threads[block];
        if !beside.is_empty() && !reading.is_empty() {
            self.beside.entry((beside.clone(), *part)).or_default().add(reading);
        }
        self.parts[*part].add(reading);
        inside.iter().for_each(|visit| self.open[visit].counted.add(reading));
    }

    pub fn enter(&mut self, block: usize, handle: &str, name: &str) {
        self.visits += 1;
        self.ended.remove(handle);
        let label = (!name.is_empty()).then(|| Label { name: name.into(), inherited: None });
        let open =
            OpenRegion { handle: handle.into(), label, entered_by: block, counted: Reading::default() };
        self.open.insert(self.visits, open);
        self.threads[block].inside.push(self.visits);
        self.choose_part(block);
    }

    /// The visit that a thread ends by leaving `handle`: its own latest, or else any thread's.
    pub fn find(&self, block: usize, handle: &str) -> Option<Visit> {
        let candidates = || self.open.iter().rev().filter(|(_, open)| open.handle == handle);
        let own = candidates().find(|(_, open)| open.entered_by == block);
        own.or_else(|| candidates().next()).map(|(&visit, _)| visit)
    }

    pub fn name(&self, visit: Visit) -> Option<&str> {
        self.open[&visit].label.as_ref().map(|label| &*label.name)
    }

    /// The blocks of the threads that are inside.
    pub fn members(&self, visit: Visit) -> Vec<usize> {
        (0..self.threads.len()).filter(|&block| self.threads[block].inside.contains(&visit)).collect()
    }

    pub fn leave(&mut self, visit: Visit) {
        for block in self.members(visit) {
            self.threads[block].inside.retain(|&inside| inside != visit);
            self.choose_part(block);
        }
        if let Some(OpenRegion { handle, mut counted, .. }) = self.open.shift_remove(&visit) {
            counted.tidy();
            self.ended.insert(handle, Rc::new(counted));
        }
    }

    /// What was counted in the latest visit of `handle`, if that has ended.
    pub fn counted_in(&self, handle: &str) -> Option<&Reading> {
        self.ended.get(handle).map(Rc::as_ref)
    }

    /// All that has been charged.
    pub fn total(&self) -> Reading {
        let mut total = Reading::default();
        self.parts.values().for_each(|part| total.add(part));
        total
    }

    /// The regions of the child that a thread is about to fork: those that it is in, with nothing counted.
    pub fn for_child_of(&self, block: usize) -> Self {
        let inherit = |&visit: &Visit| {
            let OpenRegion { handle, label, .. } = &self.open[&visit];
            let label = label.clone().map(|label| Label { inherited: Some(visit), ..label });
            (visit, OpenRegion { handle: handle.clone(), label, entered_by: 0, counted: Reading::default() })
        };
        let open = self.threads[block].inside.iter().map(inherit).collect();
        Self { open, visits: self.visits, ended: self.ended.clone(), ..Self::default() }
    }

    /// Takes away what an earlier copy had. Parts keep their places.
    pub fn subtract(&mut self, earlier: &Self) {
        let parts = self.parts.values_mut().zip(earlier.parts.values());
        for (now, before) in parts.chain(self.beside.values_mut().zip(earlier.beside.values())) {
            now.subtract(before);
        }
    }

    /// A region that is still open ends here, unless it was another process's.
    pub fn finish(self) -> Parts {
        let is_own = |label: &Label| label.inherited.is_none_or(|visit| !self.open.contains_key(&visit));
        let part = |(path, reading): (Vec<Label>, Reading)| {
            let mut seen = BTreeSet::new();
            let names = path.into_iter().filter(is_own).map(|label| label.name);
            RegionPart { names: names.filter(|name| seen.insert(name.clone())).collect(), reading }
        };
        let inside: Vec<RegionPart> = self.parts.into_iter().map(part).collect();
        let beside = self.beside.into_iter().filter_map(|((mut names, part), reading)| {
            names.retain(|name| !inside[part].names.contains(name));
            (!names.is_empty()).then_some(RegionPart { names, reading })
        });
        Parts { beside: beside.collect(), inside }
    }
}
