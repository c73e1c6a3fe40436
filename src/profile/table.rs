//! Interned tables, and their typed indices.

use hashbrown::{DefaultHashBuilder, HashTable};
use serde::{Deserialize, Serialize};
use std::hash::{BuildHasher, Hash};
use std::num::NonZeroU32;

/// The place of an item in one recording's [`Table`].
pub trait Id: Copy {
    /// The id of the item at `index`.
    fn at(index: usize) -> Self;
    /// Its place, from 0.
    fn index(self) -> usize;
}

macro_rules! ids {
    ($($name:ident),*) => {$(
        /// An index in one recording's table.
        #[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
        pub struct $name(NonZeroU32);

        impl Id for $name {
            fn at(index: usize) -> Self {
                Self(NonZeroU32::MIN.saturating_add(index as u32))
            }

            fn index(self) -> usize {
                self.0.get() as usize - 1
            }
        }
    )*};
}
ids!(CallId, ContextId, FunctionId, NativeId, OpId, SiteId, TraceId);

impl ContextId {
    /// The run itself, outside any region or phase.
    pub const ROOT: Self = Self(NonZeroU32::MIN);
}

/// Holds each distinct item once, in the order that they came.
#[derive(Clone, Debug)]
pub struct Table<I, T> {
    items: Vec<T>,
    /// Filled only when something is interned, so a table that is only read never pays for it.
    lookup: HashTable<I>,
    hasher: DefaultHashBuilder,
}

impl<I: Id, T> Table<I, T> {
    /// The id of `item`, which is added if it is new.
    pub fn intern(&mut self, item: T) -> I
    where
        T: Hash + Eq,
    {
        let Self { items, lookup, hasher } = self;
        let rehash = |id: &I| hasher.hash_one(&items[id.index()]);
        lookup.reserve(items.len() - lookup.len(), rehash);
        for id in (lookup.len()..items.len()).map(I::at) {
            lookup.insert_unique(rehash(&id), id, rehash);
        }
        let entry = lookup.entry(hasher.hash_one(&item), |id| items[id.index()] == item, rehash);
        let id = *entry.or_insert(I::at(items.len())).get();
        if id.index() == items.len() {
            items.push(item);
        }
        id
    }

    /// Each item, with its id.
    pub fn iter(&self) -> impl Iterator<Item = (I, &T)> {
        self.items.iter().enumerate().map(|(index, item)| (I::at(index), item))
    }

    /// The items, in the order of their ids.
    pub fn items(&self) -> &[T] {
        &self.items
    }

    pub(super) fn has(&self, id: I) -> bool {
        id.index() < self.items.len()
    }

    pub(super) fn into_items(self) -> Vec<T> {
        self.items
    }
}

impl<I, T> From<Vec<T>> for Table<I, T> {
    fn from(items: Vec<T>) -> Self {
        Self { items, lookup: HashTable::new(), hasher: DefaultHashBuilder::default() }
    }
}

impl<I, T> Default for Table<I, T> {
    fn default() -> Self {
        Vec::new().into()
    }
}

impl<I: Id, T> std::ops::Index<I> for Table<I, T> {
    type Output = T;

    fn index(&self, id: I) -> &T {
        &self.items[id.index()]
    }
}
