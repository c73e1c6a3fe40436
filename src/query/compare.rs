//! Setting a base beside a head: what every comparison has in common.

use super::amount::Amount;
use hashbrown::DefaultHashBuilder;
use indexmap::IndexMap;
use std::hash::Hash;

/// The names of the two sides of a comparison. Whatever each side has is in this order.
pub const SIDES: [&str; 2] = ["base", "head"];

/// The rows of both sides by their keys, in the order that they come. `absorb` adds a row to an earlier
/// one of its side that has its key.
pub fn join<K: Hash + Eq, V>(
    sides: [impl IntoIterator<Item = (K, V)>; 2],
    absorb: impl Fn(&mut V, V),
) -> IndexMap<K, [Option<V>; 2], DefaultHashBuilder> {
    let mut rows = IndexMap::<K, [Option<V>; 2], DefaultHashBuilder>::default();
    for (side, entries) in sides.into_iter().enumerate() {
        for (key, value) in entries {
            match &mut rows.entry(key).or_default()[side] {
                Some(known) => absorb(known, value),
                vacant => *vacant = Some(value),
            }
        }
    }
    rows
}

/// One figure on both sides. `None` is "not recorded", and then no change is known.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Change {
    /// Before.
    pub base: Option<Amount>,
    /// After.
    pub head: Option<Amount>,
}

impl Change {
    /// The head less the base.
    pub fn delta(self) -> Option<Amount> {
        Some(self.head? - self.base?)
    }

    /// That, as a fraction of the base, unless that is 0.
    pub fn relative(self) -> Option<f64> {
        self.delta()?.share_of(self.base?)
    }

    /// How large it is either way, which is what comparisons are sorted by.
    pub fn size(self) -> Option<Amount> {
        self.delta().map(Amount::abs)
    }
}

/// Each side's notes, said once where both have them.
pub fn notes([base, head]: [Vec<String>; 2]) -> Vec<String> {
    let of_base =
        base.iter().map(|note| if head.contains(note) { note.clone() } else { format!("Base: {note}") });
    of_base
        .chain(head.iter().filter(|note| !base.contains(note)).map(|note| format!("Head: {note}")))
        .collect()
}
