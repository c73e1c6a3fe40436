//! The views, and the columns of each.

use super::field::Field::{self, *};
use super::side::Side;
use super::{Grouping, SortKey};
use crate::legacy as profile;
use clap::ValueEnum;

/// A way to break a profile down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum View {
    /// Each op
    Ops,
    /// Each class of ops; with several inputs, their cost shares side by side
    Classes,
    /// Each op's measured CPU time
    Time,
    /// Each function (needs --detail)
    Functions,
    /// Each source line (needs --detail)
    Lines,
    /// Hits, misses and unspecialized runs of each family, and the worst sites
    Specialization,
    /// Each instruction that missed or stayed unspecialized (needs --detail)
    Sites,
    /// Ops that ran one after the other (needs --detail)
    Pairs,
    /// Each JIT trace, and the guards that left them (needs --detail)
    Traces,
    /// Each guard that left a JIT trace (needs --detail)
    Exits,
}

/// The name that the command line has for `value`.
pub fn name_of(value: &impl ValueEnum) -> String {
    value.to_possible_value().map(|value| value.get_name().into()).unwrap_or_default()
}

/// The columns of a table.
#[derive(Clone, Copy)]
pub struct Layout {
    /// Those that say what a row is.
    pub labels: &'static [Field],
    /// The figures that fit a terminal.
    pub brief: &'static [Field],
    /// Those that only HTML and programs get.
    pub more: &'static [Field],
    /// The figures that a comparison shows. Shares and the default order go by the first.
    pub compared: &'static [SortKey],
}

const COST_AND_COUNT: &[SortKey] = &[SortKey::Cost, SortKey::Count];
const TIME: &[Field] = &[TimeShare, TimeError, NsEach, NsError, Samples, TimeNs];

/// The tables that a row opens to: its ops, a trace's exits, and a trace's uops.
pub const PARTS: Layout =
    Layout { labels: &[Name, Tier], brief: &[Count, Cost, Misses], more: &[], compared: COST_AND_COUNT };
pub const EXITS: Layout = Layout {
    labels: &[Name, File, Line, Function, Step],
    brief: &[Exits, Count, ExitRate],
    more: &[],
    compared: COST_AND_COUNT,
};
pub const UOPS: Layout = Layout {
    labels: &[Step, Name, File, Line, Function],
    brief: &[Count, Size, Cost, Exits, TimeShare, TimeError],
    more: &[Samples, TimeNs],
    compared: COST_AND_COUNT,
};

impl View {
    pub(super) fn layout(self, by: Grouping) -> Layout {
        let (labels, brief, more, compared): (&[_], &[_], &[_], &[_]) = match self {
            Self::Ops => (
                &[Name, Tier],
                &[Count, Size, UnitCost, Cost, Share, Cumulative, Bar, TimeShare, TimeError],
                &[DataSize, Misses, NsEach, NsError, Samples, TimeNs],
                COST_AND_COUNT,
            ),
            Self::Classes => (
                &[Name, RowKind],
                &[Count, Cost, Share, Cumulative, Bar, TimeShare, TimeError],
                &[Size, InJit, Misses, Samples, TimeNs],
                COST_AND_COUNT,
            ),
            Self::Time => (
                &[Name, Tier],
                &[Count, TimeShare, TimeError, Bar, NsEach, NsError, Samples],
                &[TimeNs, Cost],
                &[SortKey::Time, SortKey::Count],
            ),
            Self::Functions | Self::Lines => (
                match (self, by) {
                    (Self::Lines, _) => &[File, Line, Function],
                    (_, Grouping::File) => &[File],
                    (_, Grouping::Package) => &[Package],
                    _ => &[Function, Package, File, Line],
                },
                &[Count, Cost, Share, Bar, Misses, InJit, TimeShare, TimeError],
                &[Cumulative, Unspecialized, Exits, Samples, TimeNs],
                &[SortKey::Cost, SortKey::Count, SortKey::Misses],
            ),
            Self::Specialization => (
                &[Name],
                &[Count, Hits, Misses, Unspecialized, HitRate],
                &[MissRate, Cost],
                &[SortKey::Misses, SortKey::Unspecialized, SortKey::Count],
            ),
            Self::Sites => (
                &[File, Line, Function, Name, Offset],
                &[Misses, Unspecialized, HitRate, Exits],
                &[Count, Hits, MissRate, Cost],
                &[SortKey::Misses, SortKey::Unspecialized, SortKey::Count],
            ),
            Self::Pairs => (
                &[First, Second, Tier],
                &[Count, Share, Cumulative, Bar, OfFirst],
                &[Cost],
                &[SortKey::Count, SortKey::Cost],
            ),
            Self::Traces => (
                &[Trace, File, Line, Function],
                &[Length, CodeSize, Entries, Count, Share, GuardExits, TimeShare, TimeError],
                &[Cost, Compiled, Samples, TimeNs],
                &[SortKey::Cost, SortKey::Count, SortKey::Entries, SortKey::Exits],
            ),
            Self::Exits => (
                &[Name, File, Line, Function, Trace, Step],
                &[Exits, ExitRate, Share],
                &[Count],
                &[SortKey::Exits, SortKey::Count],
            ),
        };
        Layout { labels, brief, more, compared }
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

    /// Why `side` has nothing for this view.
    pub(super) fn lack(self, side: &Side) -> Option<&'static str> {
        let specializes = || side.recording.facts.values().any(|facts| facts.role.is_some());
        let runs_vops = || side.counts.ops.keys().any(|op| op.tier == profile::Tier::Vop);
        match self {
            Self::Traces | Self::Exits if runs_vops() => Some("has no JIT, so no traces"),
            Self::Pairs if runs_vops() && side.counts.pairs.is_none() => {
                Some("has no pairs: they are not recorded for VOPs")
            }
            Self::Time if side.total.ns.is_none() && !side.scope.only.is_empty() => {
                Some("has no sampled time by file; leave out --only")
            }
            Self::Time if side.total.ns.or(side.counts.jit_time.map(|_| 0)).is_none() => {
                Some("has no sampled time here")
            }
            Self::Specialization | Self::Sites if !specializes() => Some("has no specializing ops"),
            Self::Pairs if !side.scope.only.is_empty() => {
                Some("counts pairs for no one file; leave out --only")
            }
            Self::Pairs if side.counts.pairs.is_none() => {
                Some("has no pairs; `opcost run --detail` records them")
            }
            Self::Functions | Self::Lines | Self::Sites | Self::Traces | Self::Exits
                if side.counts.detail.is_none() =>
            {
                Some("has no counts by instruction; record it with `opcost run --detail`")
            }
            _ => None,
        }
    }
}

impl Layout {
    pub fn lead(&self) -> SortKey {
        self.compared[0]
    }

    pub fn is_time(field: Field) -> bool {
        TIME.contains(&field)
    }
}
