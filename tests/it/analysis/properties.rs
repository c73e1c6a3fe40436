//! What must hold of every profile.

use super::sample::{ROOT, op, time};
use clap::ValueEnum;
use opcost::profile::*;
use opcost::query::*;
use opcost::render::Format;
use opcost::report::{Cell, Row, Table};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

const NAMES: [&str; 6] = ["LOAD_FAST", "LOAD_ATTR", "CALL", "ODD", "_GUARD_r11", "_GUARD_r22"];

/// Which op, in which function, on which line, how often, with how many samples, and in which regions.
type Execution = (usize, u32, u32, u64, u64, Vec<String>);

fn record(recording: &mut Recording, execution: &Execution, has_detail: bool, is_timed: bool) {
    let &(index, function, line, count, samples, ref regions) = execution;
    let context = regions.iter().fold(ROOT, |parent, name| recording.region(parent, name));
    let op = recording.ops.intern(op(NAMES[index]));
    let tally = if is_timed { time(samples) } else { Tally::default() }.with(Metric::Count, count);
    if !has_detail {
        return recording.add(context, op, &tally);
    }
    recording.add_pair(context, op, op, count);
    let (file, name) = (format!("{}.py", function % 2), format!("f{function}"));
    let function =
        recording.functions.intern(Function { file, name, first_line: Some(function), package: None });
    let (place, tally) =
        (Place { function, offset: 0, line: (line > 0).then_some(line) }, tally.with(Metric::Misses, 0));
    let calls = (0..line).fold(None, |parent, _| {
        Some(recording.calls.intern(Call {
            parent,
            from: parent.and(Some(place)),
            callee: Callee::Function(function),
        }))
    });
    let callee = recording.builtin(NAMES[index]);
    let call = recording.calls.intern(Call { parent: calls, from: Some(place), callee });
    recording.add_call(context, call, &Tally::count(count));
    if recording.ops[op].tier == Tier::UOP {
        let trace =
            recording.traces.intern(Trace { steps: vec![Site { op, place: place.line.and(Some(place)) }] });
        recording.add_step(context, Step { trace, index: 0 }, &tally);
    } else {
        let site = recording.sites.intern(Site { op, place: Some(place) });
        recording.add_site(context, site, &tally);
    }
}

fn executions() -> impl Strategy<Value = Vec<Execution>> {
    let regions = prop::collection::vec("[rst]", 0..4);
    prop::collection::vec((0..NAMES.len(), 0..4u32, 0..4u32, 1..1u64 << 50, 0..3u64, regions), 1..12)
}

fn recorded(executions: &[Execution], has_detail: bool, [is_timed, build, place]: [bool; 3]) -> Profile {
    let facts = NAMES.iter().zip(0..).map(|(name, index)| {
        let variant_of = name.split_once("_r").map(|(base, _)| base.into());
        let (size, role) = (Some(3 + index * 7 + u64::from(build)), (index < 2).then_some(Role::Generic));
        (op(name), OpFacts { size, role, variant_of, ..OpFacts::default() })
    });
    let facts = facts.collect();
    let (build, path) = (Some(build.to_string()), Some(place.to_string()));
    let mut recording = Recording {
        facts,
        ..Recording::new(Runtime { vm: "CPython".into(), build, path, ..Runtime::default() })
    };
    executions.iter().for_each(|execution| record(&mut recording, execution, has_detail, is_timed));
    let (command, exit) = (vec![place.to_string()], Some(Exit::Status(0)));
    let run = Run { command, exit, repeats: 1, user_ns: is_timed.then_some(5), ..Run::default() };
    Profile { runs: vec![run], recordings: vec![recording] }
}

/// One successful run on one of two builds.
fn profile(has_detail: impl Strategy<Value = bool>) -> impl Strategy<Value = Profile> {
    (executions(), has_detail, any::<[bool; 3]>())
        .prop_map(|(executions, has_detail, flags)| recorded(&executions, has_detail, flags))
}

fn merged(profiles: impl IntoIterator<Item = Profile>) -> Profile {
    profiles.into_iter().fold(Profile::default(), super::sample::merged)
}

fn bytes(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    profile.write_to(&mut bytes).unwrap();
    bytes
}

fn first_table(profile: &Profile, options: &Options) -> Table {
    report(profile, &CostModel::default(), options).unwrap().stored(false).tables.remove(0)
}

fn for_json(view: View) -> Options {
    Options { view: Some(view), medium: Format::Json.medium(), ..Options::default() }
}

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
    let sorts = prop::sample::select(vec![SortKey::Cost, SortKey::Count, SortKey::Name]);
    (views, sorts, 0..5usize, pattern(), prop::collection::vec(class, 0..6)).prop_map(
        |(view, sort, top, keep, classes)| {
            let classes = Classes { user: Some(ClassSet { builtin: false, classes }), ..Classes::default() };
            Options { sort: Some(sort), top: Some(top), keep: vec![keep], classes, ..for_json(view) }
        },
    )
}

proptest! {
    #![proptest_config(Config { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn neither_order_nor_grouping_changes_a_merge(
        (profiles, shuffled) in prop::collection::vec(profile(prop::bool::weighted(0.8)), 2..6)
            .prop_flat_map(|profiles| (Just(profiles.clone()), Just(profiles).prop_shuffle())),
        split in 0..2usize,
    ) {
        let count = |profile: &Profile| {
            let totals = profile.recordings.iter().flat_map(|recording| recording.op_totals().into_values());
            totals.map(|tally| tally[Metric::Count]).sum::<u64>()
        };
        let whole = merged(profiles.clone());
        let (first, rest) = shuffled.split_at(split + 1);
        prop_assert_eq!(&whole, &merged([merged(rest.to_vec()), merged(first.to_vec())]));
        prop_assert_eq!(count(&whole), profiles.iter().map(count).sum::<u64>());
        prop_assert!(whole.runs.len() <= 2 && whole.recordings.len() <= 2);
    }

    #[test]
    fn a_file_holds_the_whole_profile(mut profile in profile(Just(true)), options in options()) {
        profile.recordings[0].facts.pop_first();
        let read = Profile::parse(&bytes(&profile)).unwrap();
        prop_assert_eq!(&read.recordings[0].facts, &profile.recordings[0].facts);
        prop_assert_eq!(first_table(&read, &options).total, first_table(&profile, &options).total);
        prop_assert_eq!(read, profile);
    }

    #[test]
    fn a_file_that_is_cut_short_is_refused(profile in profile(any::<bool>()), end: prop::sample::Index) {
        let bytes = bytes(&profile);
        for wanted in [Breakdowns::ALL, Breakdowns::default()] {
            prop_assert!(Profile::read_from(&bytes[..end.index(bytes.len() - 1)], wanted).is_err());
        }
    }

    #[test]
    fn a_region_has_all_that_ran_in_it_once(executions in executions()) {
        let profile = recorded(&executions, false, [false; 3]);
        let count = |names: &[&str]| {
            let inside = executions.iter().filter(|execution| execution.5.iter().any(|name| names.contains(&&**name)));
            inside.map(|execution| i128::from(execution.3)).sum::<i128>()
        };
        prop_assume!(count(&["r", "s"]) > 0);
        let table = first_table(&profile, &for_json(View::Regions));
        for row in &table.rows {
            let Cell::Text(name) = &row.cells[0] else { panic!("{row:?}") };
            prop_assert_eq!(figure(&table, row, "count"), count(&[name]));
        }
        let scope = Scope { regions: vec!["[rs]".into()], ..Scope::default() };
        prop_assert_eq!(sum(&first_table(&profile, &Options { scope, ..for_json(View::Ops) }), "count"), count(&["r", "s"]));
    }

    #[test]
    fn totals_survive_classes_places_and_cut_offs(executions in executions(), options in options()) {
        let profile = recorded(&executions, true, [true; 3]);
        let facts = &profile.recordings[0].facts;
        let ops = || executions.iter().map(|execution| (i128::from(execution.3), &facts[&op(NAMES[execution.0])]));
        let count: i128 = ops().map(|(count, _)| count).sum();
        let cost: i128 = ops().map(|(count, facts)| count * i128::from(facts.size.unwrap())).sum();
        let table = &first_table(&profile, &options);
        prop_assert_eq!((sum(table, "count"), sum(table, "cost")), (count, cost));
        prop_assert_eq!(figure(table, table.total.as_ref().unwrap(), "cost"), cost);
    }

    #[test]
    fn a_profile_equals_itself_in_every_view(profile in profile(Just(true))) {
        let model = CostModel::default();
        let sides = [Compared { name: "", profile: &profile, model: &model }; 2];
        let limits = Gate { limits: vec!["0%".parse().unwrap()], ..Gate::default() };
        let unrecorded = [View::Time, View::Calls, View::Regions, View::Activities, View::Native];
        for &view in View::value_variants().iter().filter(|view| !unrecorded.contains(view)) {
            let options = for_json(view);
            let (report, passed) = gate(sides, &limits, &options).unwrap();
            let report = report.stored(false);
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
        let [before, after] = [&base, &head].map(|profile| sum(&first_table(profile, &options), "cost"));
        let sides = [&base, &head].map(|profile| Compared { name: "", profile, model: &model });
        prop_assert_eq!(sum(&diff(sides, &options).unwrap().stored(false).tables[0], "cost_delta"), after - before);
    }

    #[test]
    fn a_pattern_matches_a_part_of_the_name_between_anchors(pattern in "\\$?[abA]{1,3}\\$?", name in "[aAb]{0,5}") {
        let expected = format!("${name}$").to_lowercase().contains(&pattern.to_lowercase());
        prop_assert_eq!(pattern.parse::<Pattern>().unwrap().matches(&name), expected);
    }
}
