//! From the offset of a counter to what the log said of it.

use super::reading::Gains;
use std::cell::Cell;
use std::ops::Range;

/// What a run of counters stands for.
pub(crate) struct Described<T> {
    pub counters: Range<u32>,
    pub of: T,
}

pub(crate) struct Meanings<T> {
    /// In the order of their counters, which never overlap.
    all: Vec<Described<T>>,
    /// Counters are mostly looked up in order, which then takes no search.
    last_found: Cell<usize>,
}

impl<T> Default for Meanings<T> {
    fn default() -> Self {
        Self { all: Vec::new(), last_found: Cell::new(0) }
    }
}

impl<T> Meanings<T> {
    /// Counters are logged in the order that they were reserved, unless two threads race.
    pub fn insert(&mut self, counters: Range<u32>, of: T) {
        let later = self.all.iter().rev().take_while(|known| known.counters.start > counters.start).count();
        self.all.insert(self.all.len() - later, Described { counters, of });
    }

    pub fn find(&self, counter: u32) -> Option<&Described<T>> {
        let holds = |index: usize| self.all.get(index).filter(|meaning| meaning.counters.contains(&counter));
        let last = self.last_found.get();
        let near = [last, last + 1].into_iter().find(|&index| holds(index).is_some());
        self.last_found.set(near.unwrap_or_else(|| self.search(counter)));
        holds(self.last_found.get())
    }

    /// The first meaning that ends past `counter`. It is mostly a little way on from the last one found.
    fn search(&self, counter: u32) -> usize {
        let is_before = |meaning: &Described<T>| meaning.counters.end <= counter;
        let mut start = if self.all.get(self.last_found.get()).is_some_and(is_before) {
            self.last_found.get()
        } else {
            0
        };
        let mut stride = 2;
        while self.all.get(start + stride).is_some_and(is_before) {
            (start, stride) = (start + stride, 4 * stride);
        }
        start + self.all[start..self.all.len().min(start + stride)].partition_point(is_before)
    }

    /// Each meaning that has any of `gains`, with those.
    pub fn moved<'a>(&'a self, gains: Gains<'a>) -> impl Iterator<Item = (&'a Described<T>, Gains<'a>)> {
        let mut rest = gains.0;
        std::iter::from_fn(move || {
            loop {
                let Some(meaning) = self.find(rest.first()?.counter) else {
                    rest = &rest[1..];
                    continue;
                };
                let length = rest.iter().take_while(|gain| gain.counter < meaning.counters.end).count();
                return Some((meaning, Gains(rest.split_off(..length)?)));
            }
        })
    }
}
