//! Random profiles, and what must hold of all of them.

use super::*;
use proptest::prelude::*;
use std::sync::Arc;

const NAMES: [&str; 6] = ["LOAD_FAST", "LOAD_ATTR", "CALL", "ODD", "_GUARD_r11", "_GUARD_r22"];

/// Which op, in which function, on which line, how often, and with how many samples.
type Execution = (usize, u32, u32, u64, u64);

fn op(index: usize) -> Op {
    Op::new(if NAMES[index].starts_with('_') { Tier::Uop } else { Tier::Bytecode }, NAMES[index])
}

fn counts(executions: &[Execution], has_detail: bool, is_timed: bool) -> Counts {
    let mut counts = Counts { outside_time: is_timed.then(Time::default), ..Counts::default() };
    let (mut detail, mut pairs) = (Detail::default(), BTreeMap::new());
    for &(index, function, line, count, samples) in executions {
        let (op, time) = (op(index), (is_timed && samples > 0).then_some(Time { samples, ns: samples * 9 }));
        let tally = Tally { count, time, misses: has_detail.then_some(0), ..Tally::default() };
        counts.ops.entry(op.clone()).or_default().add(&tally).unwrap();
        *pairs.entry((op.clone(), op.clone())).or_default() += count;
        let (file, name) = (format!("{}.py", function % 2), format!("f{function}"));
        let function = Arc::new(Function { file, name, first_line: Some(function), package: None });
        let line = (line > 0).then_some(line);
        if op.tier == Tier::Uop {
            let steps = vec![Step { op, place: line.map(|_| Place { function, offset: 0, line }) }];
            let tally = TraceTally { compiled: 1, steps: vec![StepTally { count, exits: 0, time }] };
            detail.traces.entry(Trace { steps }).or_default().add(&tally).unwrap();
        } else {
            let sites = detail.functions.entry(function).or_default();
            sites.entry(Site { offset: 0, line, op }).or_default().add(&tally).unwrap();
        }
    }
    Counts { detail: has_detail.then_some(detail), pairs: has_detail.then_some(pairs), ..counts }
}

fn executions() -> impl Strategy<Value = Vec<Execution>> {
    prop::collection::vec((0..NAMES.len(), 0..4u32, 0..4u32, 1..1u64 << 50, 0..3u64), 1..12)
}

/// One successful run on one of two builds.
pub fn profile(has_detail: impl Strategy<Value = bool>) -> impl Strategy<Value = Profile> {
    (executions(), has_detail, any::<[bool; 4]>()).prop_map(|(executions, has_detail, flags)| {
        let [is_timed, build, place, has_region] = flags;
        let facts = (0..NAMES.len()).map(|index| {
            let variant_of = NAMES[index].split_once("_r").map(|(base, _)| base.into());
            let (size, role) =
                (Some(3 + index as u64 * 7 + u64::from(build)), (index < 2).then_some(Role::Generic));
            (op(index), OpFacts { size, role, variant_of, ..OpFacts::default() })
        });
        let (build, path) = (Some(build.to_string()), Some(place.to_string()));
        let recording = Recording {
            runtime: Runtime { vm: "CPython".into(), build, path, ..Runtime::default() },
            facts: facts.collect(),
            counts: counts(&executions, has_detail, is_timed),
            regions: has_region
                .then(|| ("r".into(), counts(&executions[..1], false, is_timed)))
                .into_iter()
                .collect(),
            ..Recording::default()
        };
        let (command, exit) = (vec![place.to_string()], Some(Exit::Status(0)));
        let run = Run { command, exit, repeats: 1, user_ns: is_timed.then_some(5), ..Run::default() };
        Profile { runs: vec![run], recordings: vec![recording] }
    })
}

fn sum(profiles: impl IntoIterator<Item = Profile>) -> Profile {
    let mut sum = Profile::default();
    profiles.into_iter().for_each(|profile| sum.merge(profile).unwrap());
    sum
}

fn bytes(profile: &Profile) -> Vec<u8> {
    let mut bytes = Vec::new();
    profile.write_to(&mut bytes).unwrap();
    bytes
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn neither_order_nor_grouping_changes_a_merge(
        (profiles, shuffled) in prop::collection::vec(profile(prop::bool::weighted(0.8)), 2..6)
            .prop_flat_map(|profiles| (Just(profiles.clone()), Just(profiles).prop_shuffle())),
        split in 0..2usize,
    ) {
        let count = |profile: &Profile| {
            profile.recordings.iter().flat_map(|r| r.counts.ops.values()).map(|tally| tally.count).sum::<u64>()
        };
        let whole = sum(profiles.clone());
        let (first, rest) = shuffled.split_at(split + 1);
        prop_assert_eq!(&whole, &sum([sum(rest.to_vec()), sum(first.to_vec())]));
        prop_assert_eq!(count(&whole), profiles.iter().map(count).sum::<u64>());
        prop_assert!(whole.runs.len() <= 2 && whole.recordings.len() <= 2);
    }

    #[test]
    fn since_undoes_add(earlier in executions(), later in executions(), has_detail: bool, is_timed: bool) {
        let [earlier, later] = [earlier, later].map(|executions| counts(&executions, has_detail, is_timed));
        let mut now = earlier.clone();
        now.add(&later).unwrap();
        prop_assert_eq!(now.since(&earlier), later);
    }

    #[test]
    fn a_file_holds_the_whole_profile(mut profile in profile(any::<bool>())) {
        profile.recordings[0].facts.pop_first();
        prop_assert_eq!(Profile::parse(&bytes(&profile)).unwrap(), profile);
    }

    #[test]
    fn a_file_that_is_cut_short_is_refused(profile in profile(any::<bool>()), end: prop::sample::Index) {
        let bytes = bytes(&profile);
        prop_assert!(Profile::parse(&bytes[..end.index(bytes.len() - 1)]).is_err());
    }
}
