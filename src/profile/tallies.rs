//! A sparse table of facts, packed the same way in memory as in the file.
//!
//! Adding a fact appends a row. Rows of one key are summed whenever the table has doubled, so a table built
//! from any number of pieces needs no index, and stays within twice its final size.

use super::packing::{put, put_tally, take, take_tally};
use super::table::{CallId, ContextId, Id, NativeId, OpId, SiteId, TraceId};
use super::tally::{Metrics, Tally};
use std::marker::PhantomData;

/// Two ops that ran one straight after the other.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Pair {
    /// The earlier.
    pub first: OpId,
    /// The later.
    pub second: OpId,
}

/// One step of a trace.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Step {
    /// The trace.
    pub trace: TraceId,
    /// Its place among the trace's steps, from 0.
    pub index: u32,
}

/// What the facts of a table are about, beside their contexts.
pub trait Key: Copy {
    /// As it is stored.
    fn to_numbers(self) -> [u32; 2];
    /// The reverse.
    fn from_numbers(numbers: [u32; 2]) -> Self;
}

macro_rules! keys {
    ($($key:ty: |$this:ident| $to:expr, |$numbers:pat_param| $from:expr;)*) => {$(
        impl Key for $key {
            fn to_numbers(self) -> [u32; 2] {
                let $this = self;
                $to.map(|number: usize| number as u32)
            }

            fn from_numbers(numbers: [u32; 2]) -> Self {
                let $numbers = numbers.map(|number| number as usize);
                $from
            }
        }
    )*};
}
keys! {
    Option<OpId>: |op| [op.map_or(0, |op| op.index() + 1), 0], |[op, _]| op.checked_sub(1).map(Id::at);
    SiteId: |site| [site.index(), 0], |[site, _]| Id::at(site);
    CallId: |call| [call.index(), 0], |[call, _]| Id::at(call);
    NativeId: |native| [native.index(), 0], |[native, _]| Id::at(native);
    Pair: |pair| [pair.first.index(), pair.second.index()], |[a, b]| Pair { first: Id::at(a), second: Id::at(b) };
    Step: |step| [step.trace.index(), step.index as usize], |[a, b]| Step { trace: Id::at(a), index: b as u32 };
}

/// Some figures of one key in one context, without those of the contexts inside it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Fact<K> {
    /// Where in the run.
    pub context: ContextId,
    /// Of what.
    pub key: K,
    /// The figures.
    pub tally: Tally,
}

/// A context, and a key's two numbers.
type Address = [u32; 3];

/// A table of facts. Several may have one context and key, and then they add up.
#[derive(Clone, Debug)]
pub struct Tallies<K> {
    /// For each row, in LEB128: its address less the one before, and its tally.
    packed: Vec<u8>,
    last: Address,
    rows: usize,
    /// The rows at the start that are in order, each with an address of its own.
    tidy_rows: usize,
    /// The sum of every figure. Until it stops at the maximum, no sum can overflow.
    bound: u64,
    metrics: Metrics,
    key: PhantomData<K>,
}

impl<K> Default for Tallies<K> {
    fn default() -> Self {
        let (packed, last, rows, tidy_rows, bound, metrics, key) = Default::default();
        Self { packed, last, rows, tidy_rows, bound, metrics, key }
    }
}

impl<K: Key> Tallies<K> {
    /// Each fact.
    pub fn iter(&self) -> impl Iterator<Item = Fact<K>> {
        let (mut rest, mut address) = (&self.packed[..], [0; 3]);
        std::iter::from_fn(move || {
            address = take_address(&mut rest, address)?;
            Some(fact(address, take_tally(&mut rest)?))
        })
    }

    /// The metrics that some fact has.
    pub fn metrics(&self) -> Metrics {
        self.metrics
    }

    /// Whether it has no fact.
    pub fn is_empty(&self) -> bool {
        self.rows == 0
    }

    /// Adds a fact. A [`Recording`](super::Recording)'s own methods also keep its totals in step.
    pub fn add(&mut self, context: ContextId, key: K, tally: &Tally) {
        let [first, second] = key.to_numbers();
        if tally.metrics() != Metrics::default() {
            self.push([context.index() as u32, first, second], tally);
        }
        if self.rows > 2 * self.tidy_rows + 4096 {
            self.tidy();
        }
    }

    fn push(&mut self, address: Address, tally: &Tally) {
        for (now, before) in address.into_iter().zip(self.last) {
            let step = now.wrapping_sub(before) as i32;
            put(&mut self.packed, ((step << 1) ^ (step >> 31)) as u32 as u64);
        }
        put_tally(&mut self.packed, tally);
        self.note_row(address, tally);
    }

    fn note_row(&mut self, address: Address, tally: &Tally) {
        let is_in_order = self.rows == self.tidy_rows && (self.rows == 0 || address > self.last);
        self.tidy_rows += usize::from(is_in_order);
        self.rows += 1;
        self.last = address;
        self.metrics |= tally.metrics();
        self.bound = tally.metrics().iter().fold(self.bound, |sum, metric| sum.saturating_add(tally[metric]));
    }

    /// Sorts the rows, and sums those of one address as far as 64 bits allow. Says whether they all did.
    pub(super) fn tidy(&mut self) -> bool {
        if self.tidy_rows == self.rows {
            return true;
        }
        let old = std::mem::take(self);
        let (mut rest, mut address, mut rows) = (&old.packed[..], [0; 3], Vec::with_capacity(old.rows));
        while let Some(next) = take_address(&mut rest, address) {
            address = next;
            rows.push((address, old.packed.len() - rest.len()));
            take_tally(&mut rest);
        }
        rows.sort_by_key(|(address, _)| *address);
        for rows in rows.chunk_by(|a, b| a.0 == b.0) {
            let (address, mut sum) = (rows[0].0, Tally::default());
            for tally in rows.iter().filter_map(|(_, start)| take_tally(&mut &old.packed[*start..])) {
                sum = sum.plus(&tally).unwrap_or_else(|| {
                    self.push(address, &sum);
                    tally
                });
            }
            self.push(address, &sum);
        }
        self.tidy_rows == self.rows
    }

    /// Whether the sum of each address fits in 64 bits.
    pub(super) fn fits(&mut self) -> bool {
        self.bound < u64::MAX || self.tidy()
    }

    /// The rows as the file has them.
    pub(super) fn bytes(&self) -> &[u8] {
        &self.packed
    }

    /// The reverse, unless a row is cut short or `is_sound` denies one.
    pub(super) fn from_bytes(packed: Vec<u8>, is_sound: impl Fn(ContextId, K) -> bool) -> Option<Self> {
        let (mut table, mut rest) = (Self::default(), &packed[..]);
        while !rest.is_empty() {
            let address = take_address(&mut rest, table.last)?;
            let Fact { context, key, tally } = fact(address, take_tally(&mut rest)?);
            is_sound(context, key).then(|| table.note_row(address, &tally))?;
        }
        Some(Self { packed, ..table })
    }
}

fn fact<K: Key>([context, first, second]: Address, tally: Tally) -> Fact<K> {
    Fact { context: Id::at(context as usize), key: K::from_numbers([first, second]), tally }
}

#[inline]
fn take_address(bytes: &mut &[u8], mut address: Address) -> Option<Address> {
    for number in &mut address {
        let zigzag = take(bytes)? as u32;
        *number = number.wrapping_add((zigzag >> 1) ^ (zigzag & 1).wrapping_neg());
    }
    Some(address)
}
