//! The views, and the columns of each.

use super::field::Field::{self, *};
use super::measure::Measure;
use super::side::Side;
use super::{Grouping, Options, Result, SortKey, refuse};
use crate::render::Format;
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

/// One table to make for each runtime.
#[derive(Clone, Copy)]
pub struct Plan {
    pub view: View,
    pub by: Grouping,
    pub sort: SortKey,
    pub layout: Layout,
    /// How many rows to show.
    pub top: usize,
    /// Whether it only accompanies the view that was asked for.
    pub is_extra: bool,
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
    fn layout(self, by: Grouping) -> Layout {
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

    fn groupings(self) -> &'static [Grouping] {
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
        match self {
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
                Some("has no pairs; `opcost run --detail` records them where it can")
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

impl Plan {
    /// The tables that `options` ask for.
    pub fn all(options: &Options) -> Result<Vec<Self>> {
        let view = match (options.format, options.view, options.by) {
            (Format::Callgrind, None | Some(View::Lines), _) => View::Lines,
            (Format::Callgrind, ..) => return refuse("--format callgrind has only the view `lines`"),
            (Format::Html, None, _) => {
                let plans = View::value_variants().iter().map(|&view| Self::new(view, options));
                return Ok(plans.map(|plan| Self { is_extra: plan.view != View::Ops, ..plan }).collect());
            }
            (_, None, Some(by)) if View::Functions.groupings().contains(&by) => View::Functions,
            (_, view, _) => view.unwrap_or(View::Ops),
        };
        if let Some(by) = options.by.filter(|by| !view.groupings().contains(by)) {
            let views = View::value_variants().iter().filter(|view| view.groupings().contains(&by));
            let views = super::notes::list(views.map(name_of));
            return refuse(format!("--by {} goes with these views: {views}", name_of(&by)));
        }
        let plan = Self::new(view, options);
        let extra = |view, sort| {
            let top = if options.for_people() && options.top.is_none() { 10 } else { plan.top };
            Self { sort, top, is_extra: true, ..Self::new(view, options) }
        };
        let mut plans = vec![plan];
        match (view, options.format) {
            (_, Format::Csv) => {}
            (View::Specialization, Format::Json) => plans.push(extra(View::Sites, SortKey::Misses)),
            (View::Specialization, _) => {
                plans.extend([
                    extra(View::Sites, SortKey::Misses),
                    extra(View::Sites, SortKey::Unspecialized),
                ]);
            }
            (View::Traces, _) => plans.push(extra(View::Exits, SortKey::Exits)),
            _ => {}
        }
        Ok(plans)
    }

    pub fn new(view: View, options: &Options) -> Self {
        let by = options.by.filter(|by| view.groupings().contains(by));
        let by = by.or(view.groupings().first().copied()).unwrap_or(Grouping::Op);
        let layout = view.layout(by);
        let top = match (options.top, options.format) {
            (_, Format::Callgrind) | (Some(0), _) | (None, Format::Json | Format::Csv | Format::Html) => {
                usize::MAX
            }
            (Some(top), _) => top,
            (None, _) => 20,
        };
        Self { view, by, sort: options.sort.unwrap_or(layout.lead()), layout, top, is_extra: false }
    }

    /// Whether a row has anything to say in this view.
    pub fn lists(&self, row: &Measure) -> bool {
        match (self.view, self.sort) {
            (View::Sites, SortKey::Unspecialized) => row.unspecialized > 0,
            (View::Sites, _) => row.unspecialized > 0 || row.exits > 0 || row.misses > Some(0),
            (View::Exits, _) => row.exits > 0,
            (View::Time, _) => row.ns.is_some(),
            _ => true,
        }
    }

    /// Whether a narrow terminal may leave `field` out of a table with these `labels`.
    pub fn can_spare(&self, field: Field, labels: &[Field]) -> bool {
        match field {
            // Where a row is a place in the source, its file and line say where.
            Function => labels[0] != field,
            TimeShare | TimeError => {
                self.sort != SortKey::Time && !matches!(self.view, View::Time | View::Traces)
            }
            InJit | HitRate | OfFirst | CodeSize | Length => true,
            _ => false,
        }
    }

    pub fn title(&self) -> &'static str {
        match (self.view, self.by, self.sort) {
            (View::Ops, Grouping::Family, _) => "Families",
            (View::Ops, Grouping::Tier, _) => "Tiers",
            (View::Ops, ..) => "Ops",
            (View::Classes, ..) => "Classes",
            (View::Time, ..) => "Time",
            (View::Functions, Grouping::File, _) => "Files",
            (View::Functions, Grouping::Package, _) => "Packages",
            (View::Functions, ..) => "Functions",
            (View::Lines, ..) => "Lines",
            (View::Specialization, ..) => "Specialization",
            (View::Sites, _, SortKey::Unspecialized) => "Sites that stay unspecialized",
            (View::Sites, ..) => "Worst sites",
            (View::Pairs, ..) => "Pairs",
            (View::Traces, ..) => "Traces",
            (View::Exits, ..) => "Trace exits",
        }
    }

    /// Refuses a view that was asked for when none of `sides` has data for it.
    pub fn require_data<'s, 'a: 's>(&self, sides: impl IntoIterator<Item = &'s Side<'a>>) -> Result<()> {
        let lacks: Option<Vec<_>> =
            sides.into_iter().map(|side| Some(format!("{} {}", side.label, self.view.lack(side)?))).collect();
        match lacks {
            Some(lacks) if !self.is_extra => refuse(lacks.join("\n")),
            _ => Ok(()),
        }
    }
}
