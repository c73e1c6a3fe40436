//! Which tables to make, and what goes in each.

use super::field::Field;
use super::measure::Measure;
use super::side::Side;
use super::view::{Layout, name_of};
use super::{Grouping, Options, Result, SortKey, View, notes, refuse};
use crate::render::Format;
use clap::ValueEnum;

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
            let views = notes::list(views.map(name_of));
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
            Field::Function => labels[0] != field,
            Field::TimeShare | Field::TimeError => {
                self.sort != SortKey::Time && !matches!(self.view, View::Time | View::Traces)
            }
            Field::InJit | Field::HitRate | Field::OfFirst | Field::CodeSize | Field::Length => true,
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
