//! The columns of each view, and what it needs.

use super::cost::Basis;
use super::field::Field::{self, *};
use super::options::{Grouping, SortKey, View};
use super::priced::{NO_INSTRUCTIONS, Priced};
use super::selection::region_names;
use crate::profile::{Metric, TierKind};

/// The columns of a table.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Those that say what a row is.
    pub labels: &'static [Field],
    /// The figures that a brief medium has room for.
    pub brief: &'static [Field],
    /// The others.
    pub more: &'static [Field],
    /// Those of machine instructions.
    pub machine: &'static [Field],
    /// The figures that a comparison shows. Shares and the default order go by the first.
    pub compared: &'static [SortKey],
}

const COST_AND_COUNT: &[SortKey] = &[SortKey::Cost, SortKey::Count];
const OF_OPS: &[Field] =
    &[Instructions, InstructionsEach, CalledShare, OwnInstructions, CalledInstructions, Syscalls, SizeCost];
const OF_CODE: &[Field] =
    &[Instructions, CalledShare, OwnInstructions, CalledInstructions, Syscalls, SizeCost];
const USUAL: Layout =
    Layout { labels: &[Name], brief: &[], more: &[], machine: &[Instructions], compared: COST_AND_COUNT };

/// The tables that a row opens to: its ops, a trace's exits, and a trace's uops.
pub const PARTS: Layout = Layout { labels: &[Name, Tier], brief: &[Count, Cost, Misses], ..USUAL };
pub const EXITS: Layout = Layout {
    labels: &[Name, File, Line, Function, Step],
    brief: &[Exits, Count, ExitRate],
    machine: &[],
    ..USUAL
};
pub const UOPS: Layout = Layout {
    labels: &[Step, Name, File, Line, Function],
    brief: &[Count, Size, Cost, Exits, TimeShare, TimeError],
    more: &[Samples, TimeNs],
    machine: &[Instructions, InstructionsEach],
    ..USUAL
};

impl View {
    pub(super) fn layout(self, by: Grouping) -> Layout {
        let (labels, brief, more): (&[_], &[_], &[_]) = match self {
            Self::Ops => (
                &[Name, Tier],
                &[Count, Size, UnitCost, Cost, Share, Cumulative, Bar, TimeShare, TimeError],
                &[DataSize, Misses, NsEach, NsError, Samples, TimeNs],
            ),
            Self::Classes => (
                &[Name, RowKind],
                &[Count, Cost, Share, Cumulative, Bar, TimeShare, TimeError],
                &[Size, InJit, Misses, Samples, TimeNs],
            ),
            Self::Time => (
                &[Name, Tier],
                &[Count, TimeShare, TimeError, Bar, NsEach, NsError, Samples],
                &[TimeNs, Cost],
            ),
            Self::Functions | Self::Lines => (
                match (self, by) {
                    (Self::Lines, _) => &[File, Line, Function],
                    (_, Grouping::File) => &[File],
                    (_, Grouping::Package) => &[Package],
                    _ => &[Function, Package, File, Line],
                },
                match self {
                    Self::Lines => &[Count, Cost, Share, Bar, Inclusive, Misses, InJit, TimeShare, TimeError],
                    _ => &[Count, Cost, Share, Bar, Inclusive, Calls, Misses, InJit, TimeShare, TimeError],
                },
                &[Cumulative, Unspecialized, Exits, Samples, TimeNs],
            ),
            Self::Specialization => {
                (&[Name], &[Count, Hits, Misses, Unspecialized, HitRate], &[MissRate, Cost])
            }
            Self::Sites => (
                &[File, Line, Function, Name, Offset],
                &[Misses, Unspecialized, HitRate, Exits],
                &[Count, Hits, MissRate, Cost],
            ),
            Self::Pairs => (&[First, Second, Tier], &[Count, Share, Cumulative, Bar, OfFirst], &[Cost]),
            Self::Traces => (
                &[Trace, File, Line, Function],
                &[Length, CodeSize, Entries, Count, Share, GuardExits, TimeShare, TimeError],
                &[Cost, Compiled, Samples, TimeNs],
            ),
            Self::Exits => (&[Name, File, Line, Function, Trace, Step], &[Exits, ExitRate, Share], &[Count]),
            Self::Calls => (&[Function, File, Line], &[Inclusive], &[]),
            Self::Regions => (&[Name], &[Count, Cost, ShareWithInner, Bar, OwnCost], &[Misses, InJit]),
            Self::Activities => (&[Name], &[Cost, Share, Bar], &[]),
            Self::Native => (&[Function, Library], &[Cost, Share, Cumulative, Bar], &[]),
        };
        let (machine, compared): (&[_], &[_]) = match self {
            Self::Ops => (OF_OPS, COST_AND_COUNT),
            Self::Classes | Self::Regions => (OF_CODE, COST_AND_COUNT),
            Self::Time => (&[], &[SortKey::Time, SortKey::Count]),
            Self::Functions | Self::Lines => (OF_CODE, &[SortKey::Cost, SortKey::Count, SortKey::Misses]),
            Self::Specialization | Self::Sites => {
                (&[Instructions], &[SortKey::Misses, SortKey::Unspecialized, SortKey::Count])
            }
            Self::Calls => (&[], &[SortKey::Inclusive, SortKey::Calls]),
            Self::Pairs => (&[], &[SortKey::Count, SortKey::Cost]),
            Self::Traces => (OF_CODE, &[SortKey::Cost, SortKey::Count, SortKey::Entries, SortKey::Exits]),
            Self::Exits => (&[], &[SortKey::Exits, SortKey::Count]),
            Self::Activities => (&[Instructions, Syscalls], &[SortKey::Cost, SortKey::Syscalls]),
            Self::Native => (&[Instructions], &[SortKey::Cost, SortKey::Instructions]),
        };
        Layout { labels, brief, more, machine, compared }
    }

    pub(super) fn groupings(self) -> &'static [Grouping] {
        match self {
            Self::Ops | Self::Time | Self::Pairs => {
                &[Grouping::Op, Grouping::Variant, Grouping::Family, Grouping::Tier]
            }
            Self::Traces | Self::Exits => &[Grouping::Op, Grouping::Variant],
            Self::Functions => &[Grouping::Function, Grouping::File, Grouping::Package],
            _ => &[],
        }
    }

    pub(super) fn is_by_site(self) -> bool {
        matches!(self, Self::Functions | Self::Lines | Self::Sites | Self::Traces | Self::Exits)
    }

    /// Why `priced` has nothing for this view.
    pub(super) fn lack(self, priced: &Priced) -> Option<&'static str> {
        let (recording, scope) = (priced.recording, priced.scope);
        let specializes = || recording.facts.values().any(|facts| facts.role.is_some());
        let is_compiled = || priced.ops().any(|(_, op, _)| op.tier.kind == TierKind::Compiler);
        let has_pairs = || priced.is_covered(&recording.by_pair, recording.breakdowns.pairs);
        let has_time = priced.total.metrics.has(Metric::Ns);
        Some(match self {
            Self::Traces | Self::Exits if is_compiled() => "has no JIT, so no traces",
            Self::Pairs if is_compiled() && !has_pairs() => {
                "has no pairs: they are not recorded for compiled code"
            }
            Self::Time if priced.has(Basis::Instructions) && !recording.metrics.has(Metric::Ns) => {
                "has no sampled time; record it with `opcost run --light`"
            }
            Self::Time if !has_time && !scope.only.is_empty() => {
                "has no sampled time by file; leave out --only"
            }
            Self::Time if !has_time && priced.jit_time().is_none() => "has no sampled time here",
            Self::Specialization | Self::Sites if !specializes() => "has no specializing ops",
            Self::Pairs if !scope.only.is_empty() => "counts pairs for no one file; leave out --only",
            Self::Pairs if !has_pairs() => "has no pairs; `opcost run --detail` records them",
            _ if self.is_by_site() && !priced.has_sites() => {
                "has no counts by instruction; record it with `opcost run --detail`"
            }
            Self::Regions if region_names(recording).next().is_none() => {
                "has no regions; mark one in the program and record it again"
            }
            Self::Activities | Self::Native | Self::Calls if !priced.has(Basis::Instructions) => {
                NO_INSTRUCTIONS
            }
            Self::Calls if !recording.breakdowns.calls => {
                "has no tree of calls; record it with `opcost run --detail`"
            }
            Self::Calls if priced.costs_instructions() && !priced.has_inclusive_costs() => {
                "has its calls for no one op; leave out --tier, --ignore, --extra and any cost file"
            }
            Self::Activities | Self::Native | Self::Calls if !priced.costs_instructions() => {
                "has this view in instructions alone; use --cost instructions"
            }
            Self::Activities | Self::Native if !scope.is_unfiltered() => {
                "has this view for no one file or tier; leave out --only and --tier"
            }
            Self::Native if !priced.costs_plain_instructions() => {
                "has its C functions for no one op; leave out --ignore, --extra and any cost file"
            }
            Self::Native if !recording.breakdowns.natives => {
                "has no instructions by C function; record it with `opcost run --detail`"
            }
            _ => return None,
        })
    }
}

impl Layout {
    pub fn lead(&self) -> SortKey {
        self.compared[0]
    }

    pub fn figures(&self) -> impl Iterator<Item = Field> {
        self.brief.iter().chain(self.more).chain(self.machine).copied()
    }

    /// The orders that it has figures for.
    pub fn sort_keys(&self) -> impl Iterator<Item = SortKey> {
        // A tree has one order.
        let is_tree = self.lead() == SortKey::Inclusive;
        self.figures().filter_map(Field::sort_key).chain((!is_tree).then_some(SortKey::Name))
    }
}
