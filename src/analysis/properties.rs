//! What must hold of every profile.

use super::*;
use crate::legacy::properties::profile;
use crate::render::{Cell, Format, Row, Table};
use clap::ValueEnum;
use proptest::prelude::*;

fn figure(table: &Table, row: &Row, key: &str) -> i128 {
    match row.cells[table.columns.iter().position(|column| column.key == key).unwrap()] {
        Cell::Int(number) => number,
        Cell::Missing => 0,
        ref other => panic!("{key} is {other:?}"),
    }
}

fn sum(table: &Table, key: &str) -> i128 {
    table.rows.iter().chain(&table.other).map(|row| figure(table, row, key)).sum()
}

fn options() -> impl Strategy<Value = Options> {
    let pattern = || "\\$?[A-Z_]{1,2}\\$?".prop_map(|text| text.parse::<Pattern>().unwrap());
    let class =
        ("[a-c]", pattern()).prop_map(|(name, pattern)| Class { name, patterns: vec![pattern], tier: None });
    let views = prop::sample::select(vec![View::Ops, View::Classes, View::Functions, View::Lines]);
    let sorts = prop::sample::select(SortKey::value_variants());
    (views, sorts, 0..5usize, pattern(), prop::collection::vec(class, 0..6)).prop_map(
        |(view, sort, top, keep, classes)| {
            let classes = Classes { user: Some(ClassSet { builtin: false, classes }), ..Classes::default() };
            let (view, sort, top) = (Some(view), Some(sort), Some(top));
            Options { view, sort, top, keep: vec![keep], classes, format: Format::Json, ..Options::default() }
        },
    )
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn totals_survive_classes_places_and_cut_offs(profile in profile(Just(true)), options in options()) {
        let recording = &profile.recordings[0];
        let ops = || recording.counts.ops.iter().map(|(op, tally)| (i128::from(tally.count), &recording.facts[op]));
        let count: i128 = ops().map(|(count, _)| count).sum();
        let cost: i128 = ops().map(|(count, facts)| count * i128::from(facts.size.unwrap())).sum();
        let table = &report(&profile, &CostModel::default(), &options).unwrap().tables[0];
        prop_assert_eq!((sum(table, "count"), sum(table, "cost")), (count, cost));
        prop_assert_eq!(figure(table, table.total.as_ref().unwrap(), "cost"), cost);
    }

    #[test]
    fn a_profile_equals_itself_in_every_view(profile in profile(Just(true))) {
        let model = CostModel::default();
        let sides = [Compared { name: "", profile: &profile, model: &model }; 2];
        let limits = Gate { limits: vec!["0%".parse().unwrap()], ..Gate::default() };
        for &view in View::value_variants().iter().filter(|view| **view != View::Time) {
            let options = Options { view: Some(view), format: Format::Json, ..Options::default() };
            let (report, passed) = gate(sides, &limits, &options).unwrap();
            prop_assert!(passed);
            for (table, row) in report.tables.iter().flat_map(|table| table.rows.iter().map(move |row| (table, row))) {
                for key in ["count_delta", "cost_from_count", "cost_from_unit_cost"] {
                    prop_assert_eq!(figure(table, row, key), 0);
                }
            }
        }
    }

    #[test]
    fn changes_add_up_to_the_change_in_total(base in profile(Just(true)), head in profile(Just(true)), options in options()) {
        let model = CostModel::default();
        let [before, after] = [&base, &head].map(|profile| sum(&report(profile, &model, &options).unwrap().tables[0], "cost"));
        let sides = [&base, &head].map(|profile| Compared { name: "", profile, model: &model });
        prop_assert_eq!(sum(&diff(sides, &options).unwrap().tables[0], "cost_delta"), after - before);
    }

    #[test]
    fn a_pattern_matches_a_part_of_the_name_between_anchors(pattern in "\\$?[abA]{1,3}\\$?", name in "[aAb]{0,5}") {
        let expected = format!("${name}$").to_lowercase().contains(&pattern.to_lowercase());
        prop_assert_eq!(pattern.parse::<Pattern>().unwrap().matches(&name), expected);
    }

    #[test]
    fn scaling_is_exact_where_it_can_be(unit in 0..1u64 << 30, part: u64, whole in 1..u64::MAX) {
        let unit = Amount::whole(unit);
        prop_assert_eq!(unit.times(whole.into()).scaled(part.into(), whole.into()), unit.times(part.into()));
    }
}
