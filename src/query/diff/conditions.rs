//! Whether two profiles were recorded alike.

use super::pairing::{Compared, Counterparts};
use crate::profile::{ColdStart, Jit, Profile, Run, Seed};
use crate::query::compare::SIDES;
use crate::query::cost::Basis;
use crate::query::notes;
use crate::query::options::Options;
use crate::query::words::{counted, list};
use std::collections::BTreeSet;
use std::rc::Rc;

/// A way for two profiles to differ that stops the gate, unless it is allowed.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Difference {
    /// The runtime's version or binary
    Builds,
    /// The thresholds of the specializer and the JIT
    Thresholds,
    /// The seeds of the runtime's own randomness
    Seeds,
    /// Whether the JIT was on
    Jit,
    /// How many runs each side adds up
    Runs,
    /// How many modules had no cached compiled form
    Caches,
    /// The processor's features, by which libraries choose their code
    Processors,
    /// Whether addresses were fixed
    Addresses,
    /// The cost model, as when only one side counted instructions
    Costs,
    /// CPU time that grew far more than the cost did
    Time,
    /// CPU time in processes that were not counted, which is large or grew
    Uncounted,
    /// Work that grew in threads outside the region, while it was open
    Threads,
}

/// One way in which the sides differ.
pub struct Found {
    /// `None` if it is only worth a mention.
    pub kind: Option<Difference>,
    pub sentence: String,
}

pub fn differences(sides: [Compared; 2], pairs: &[Rc<Counterparts>], options: &Options) -> Vec<Found> {
    let profiles = sides.map(|side| side.profile);
    let mut found = Vec::new();
    let mut add =
        |kind, sentence: Option<String>| found.extend(sentence.map(|sentence| Found { kind, sentence }));
    for pair in pairs {
        if let Some(absent) = pair.absent {
            add(None, Some(format!("{} ran only in the {}.", pair.label, SIDES[1 - absent])));
        } else {
            add(Some(Difference::Builds), builds(pair));
            add(Some(Difference::Jit), jits(pair));
            add(Some(Difference::Costs), cost_models(pair));
        }
    }
    if profiles.iter().any(|profile| profile.runs.is_empty()) {
        return found;
    }
    let differ = |what: &str, describe: &dyn Fn(&Run) -> String| {
        let [base, head] = profiles.map(|profile| profile.runs.iter().map(describe).collect::<BTreeSet<_>>());
        (base != head)
            .then(|| format!("The {what} differ: {} in the base, {} in the head.", list(base), list(head)))
    };
    let [base, head] =
        profiles.map(|profile| profile.runs.iter().map(|run| &run.command).collect::<BTreeSet<_>>());
    let commands = differ("commands", &|run| format!("`{}`", notes::command(run, options)));
    add(None, commands.or((base != head).then(|| "The commands differ: `--show-command` shows how.".into())));
    add(Some(Difference::Thresholds), differ("thresholds", &notes::thresholds));
    let seed = |run: &Run| match &run.seed {
        None => "none".into(),
        Some(Seed::Random) => "random".into(),
        Some(Seed::Fixed(seed)) => seed.clone(),
    };
    let is_random =
        profiles.iter().flat_map(|profile| &profile.runs).any(|run| run.seed == Some(Seed::Random));
    let random = is_random.then(|| "The hash seeds differ: they were random.".into());
    add(Some(Difference::Seeds), differ("hash seeds", &seed).or(random));
    let [base, head] = profiles.map(notes::runs);
    let runs = format!("The base adds up {} and the head {head}.", counted(base, "run"));
    add(Some(Difference::Runs), (base != head).then_some(runs));
    add(Some(Difference::Caches), caches(profiles));
    // A count of ops is the same on any processor.
    if pairs.iter().flat_map(|pair| &pair.sides).any(|side| side.costs_instructions()) {
        add(Some(Difference::Processors), processors(profiles));
    }
    add(Some(Difference::Addresses), addresses(profiles));
    found
}

/// Whether every source file that ran is known to have had the same text, wherever it lay.
pub fn ran_the_same_source(pair: &Counterparts) -> bool {
    let [base, head] = pair
        .sides
        .each_ref()
        .map(|side| side.recording.sources.values().map(String::as_str).collect::<BTreeSet<_>>());
    base == head && !base.is_empty() && !base.contains("")
}

fn builds(pair: &Counterparts) -> Option<String> {
    let [base, head] = pair.sides.each_ref().map(|side| side.recording);
    // Imported counts name no build, but their sizes can still tell two apart.
    let sizes_differ = base.facts.iter().any(|(op, facts)| {
        facts.size.zip(head.facts.get(op).and_then(|facts| facts.size)).is_some_and(|(a, b)| a != b)
    });
    if base.runtime.to_string() != head.runtime.to_string() {
        Some(format!("The builds differ: {} in the base, {} in the head.", base.runtime, head.runtime))
    } else {
        (base.runtime.build != head.runtime.build || sizes_differ)
            .then(|| format!("The builds differ: the sides ran two different binaries of {}.", base.runtime))
    }
}

fn cost_models(pair: &Counterparts) -> Option<String> {
    let [base, head] = &pair.sides;
    let counted = pair.sides.iter().position(|side| side.has(Basis::Instructions));
    let takes_the_best = base.model.default.is_none() && base.model.costs.is_empty();
    if base.effective_model() != head.effective_model() {
        Some("The cost models differ: give both sides one with --cost.".into())
    } else if !base.scope.only.is_empty() && base.has_tree() != head.has_tree() {
        Some(
            "The cost models differ: only one side has the calls by which --only charges a library's work."
                .into(),
        )
    } else {
        counted.filter(|_| takes_the_best && !base.costs_instructions()).map(|side| {
            format!(
                "The cost models differ: only the {} counted the instructions of {}, so both are weighed by {}. \
                 Record both alike, or choose with --cost.",
                SIDES[side],
                pair.sides[side].label,
                notes::model_name(base),
            )
        })
    }
}

fn processors(profiles: [&Profile; 2]) -> Option<String> {
    let [base, head] = profiles.map(|profile| {
        profile.runs.iter().filter_map(|run| run.processor_features.as_ref()).collect::<BTreeSet<_>>()
    });
    let sets = || base.iter().chain(&head);
    let odd = sets().flat_map(|set| set.iter()).filter(|feature| !sets().all(|set| set.contains(*feature)));
    (base != head && !base.is_empty() && !head.is_empty()).then(|| {
        format!(
            "The processors differ in {}: record both sides on one machine.",
            list(BTreeSet::from_iter(odd))
        )
    })
}

fn addresses(profiles: [&Profile; 2]) -> Option<String> {
    let [base, head] = profiles.map(|profile| {
        profile.runs.iter().filter_map(|run| run.fixed_addresses).reduce(|all, one| all && one)
    });
    let side = SIDES[usize::from(head?)];
    (base? != head?).then(|| {
        format!("Addresses were fixed only in the {side}: record both sides with `opcost run --warmup`.")
    })
}

fn jits(pair: &Counterparts) -> Option<String> {
    let [base, head] = pair.sides.each_ref().map(|side| side.recording.runtime.jit.map(|jit| jit == Jit::On));
    (base? != head?)
        .then(|| format!("The JIT was on only in the {}.", SIDES[usize::from(head == Some(true))]))
}

/// A module with no cached form costs counted work, which a cold base would set against a regression.
fn caches(profiles: [&Profile; 2]) -> Option<String> {
    let sum = |figure: fn(ColdStart) -> u64| {
        profiles.map(|profile| {
            let each =
                |run: &Run| u128::from(run.cold_start.map_or(0, figure)) * u128::from(run.repeats.max(1));
            profile.runs.iter().map(each).sum::<u128>()
        })
    };
    let (compiled, rewritten) = (sum(|cold| cold.compiled), sum(|cold| cold.rewritten));
    let rewrote_cold = |run: &Run| !run.warmed_up && run.cold_start.is_some_and(|cold| cold.rewritten > 0);
    let are_warm = profiles.iter().flat_map(|profile| &profile.runs).all(|run| run.warmed_up);
    let remedy = "record both sides with `opcost run --warmup`";
    if let Some(cold) = profiles.iter().position(|profile| profile.runs.iter().any(rewrote_cold)) {
        let modules = counted(rewritten[cold], "module");
        Some(format!(
            "The {} started cold, and its counts include rewriting {modules}: {remedy}.",
            SIDES[cold]
        ))
    } else if compiled[0] != compiled[1] && !are_warm {
        let [base, head] = compiled.map(|modules| counted(modules, "module"));
        Some(format!("The base compiled {base} from source and the head {head}: {remedy}."))
    } else {
        (rewritten[0] > rewritten[1]).then(|| {
            let [base, head] = rewritten.map(|modules| counted(modules, "module"));
            format!("Even after its warm-up the base rewrote {base}, and the head {head}: let both write their caches.")
        })
    }
}
