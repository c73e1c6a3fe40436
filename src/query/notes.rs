//! The sentences around the tables.

use super::amount::Amount;
use super::classes::Classes;
use super::command::{self, shown_command};
use super::cost::Basis;
use super::measure::{Measure, ratio};
use super::options::{Clock, Options, Scope};
use super::pattern::Pattern;
use super::priced::Priced;
use super::selection::region_names;
use super::uncounted::{self, seconds};
use super::words::{counted, list, percent, whole};
use crate::profile::{Callee, Exit, Gap, Jit, Metric, Phase, Profile, Run, Tier, TierKind, Worded};
use serde_json::{Value, json};
use std::collections::{BTreeMap, BTreeSet};

pub const REGIONS: &str = "A region's figures include those of the regions inside it. The total has what ran outside any region too.";

fn command_words(run: &Run, options: &Options) -> Vec<String> {
    if options.shows_command { run.command.clone() } else { shown_command(&run.command) }
}

pub fn command(run: &Run, options: &Options) -> String {
    command::line(&command_words(run, options))
}

pub fn runs(profile: &Profile) -> u128 {
    profile.runs.iter().map(|run| u128::from(run.repeats.max(1))).sum()
}

pub fn title(profile: &Profile, options: &Options) -> String {
    let distinct: BTreeMap<_, _> = profile.runs.iter().map(|run| (&run.command, run)).collect();
    let commands: Vec<_> = distinct.values().map(|run| command(run, options)).collect();
    match (&commands[..], runs(profile)) {
        ([], _) => "Imported counts".into(),
        ([command], 1) => command.clone(),
        ([command], runs) => format!("{command} ({})", counted(runs, "run")),
        (commands, runs) => format!("{} of {} commands", counted(runs, "run"), commands.len()),
    }
}

/// How each run that did not succeed ended.
pub fn failures(profile: &Profile) -> BTreeSet<String> {
    let failure = |run: &Run| match run.exit? {
        Exit::Status(0) => None,
        Exit::Status(status) => Some(format!("exited with status {status}")),
        Exit::Signal(signal) => Some(format!("was killed by signal {signal}")),
    };
    profile.runs.iter().filter_map(failure).collect()
}

pub fn gaps(profile: &Profile) -> BTreeSet<&Gap> {
    profile.runs.iter().flat_map(|run| &run.gaps).collect()
}

/// The runs for programs, which get the gaps here as sentences and in [`typed_gaps`] as values.
pub fn runs_field(profile: &Profile, options: &Options) -> Value {
    let run = |run: &Run| {
        let mut fields = json!(run);
        fields["command"] = command_words(run, options).into();
        fields["gaps"] = run.gaps.iter().map(Gap::to_string).collect();
        fields
    };
    profile.runs.iter().map(run).collect()
}

pub fn typed_gaps(profile: &Profile) -> Value {
    gaps(profile).into_iter().map(|gap| json!(Worded(gap))).collect()
}

pub fn thresholds(run: &Run) -> String {
    let set: Vec<_> = run.thresholds.iter().map(|(name, value)| format!("{name}={value}")).collect();
    if set.is_empty() { "stock".into() } else { set.join(" ") }
}

/// What a reader must know about how the runs went.
pub fn about_runs(profile: &Profile) -> Vec<String> {
    let mut notes: Vec<_> = gaps(profile).into_iter().map(|gap| format!("Incomplete: {gap}")).collect();
    notes.extend(failures(profile).iter().map(|failure| format!("The command {failure}.")));
    notes.extend(uncounted::note(profile));
    if profile.runs.iter().any(|run| !run.thresholds.is_empty()) {
        let sets: BTreeSet<_> = profile.runs.iter().map(thresholds).collect();
        notes.push(format!("Thresholds: {}.", list(sets)));
    }
    if profile.runs.iter().any(|run| run.cold_start.is_some_and(|cold| cold.rewritten > 0)) {
        notes.push("The counts include rewriting modules that had no cached form: use `--warmup`.".into());
    }
    notes
}

pub fn about_scope(scope: &Scope) -> Option<String> {
    let paths = scope.only.iter().map(|path| match path.as_os_str().is_empty() {
        true => "the project".into(),
        false => format!("`{}`", path.display()),
    });
    let parts = [
        (!scope.regions.is_empty())
            .then(|| format!("region {}", list(scope.regions.iter().map(|name| format!("`{name}`"))))),
        scope.compile_time.then(|| "what ran at compile time".into()),
        (!scope.only.is_empty()).then(|| format!("code in {}", list(paths))),
        scope.tier.as_ref().map(|tier| format!("{}s", tier.to_lowercase())),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| format!("Only {}.", parts.join("; only ")))
}

pub fn tiers<'a>(priced: &Priced<'a>) -> BTreeMap<&'a Tier, Measure> {
    let mut tiers = BTreeMap::<_, Measure>::new();
    priced.ran().for_each(|op| *tiers.entry(op.tier).or_default() += &op.measure);
    tiers
}

/// How the work divides, where it could have run in more than one tier.
pub fn about_tiers(priced: &Priced) -> Vec<String> {
    let mut tiers = tiers(priced);
    if priced.recording.runtime.jit == Some(Jit::On) && priced.scope.tier.is_none() {
        let known = priced.recording.facts.keys().map(|op| &op.tier);
        known
            .filter(|tier| tier.kind == TierKind::Jit)
            .for_each(|tier| _ = tiers.entry(tier).or_insert(priced.total.emptied()));
    }
    let shares = tiers.iter().filter_map(|(tier, part)| {
        let count = percent(ratio(part.count(), priced.total.count())?);
        let cost = part.cost.zip(priced.total.cost).and_then(|(part, all)| part.share_of(all));
        Some(match cost.filter(|_| priced.basis() != Some(Basis::Count)) {
            Some(cost) => format!("{}s {} of the cost and {count} of the count", tier.name, percent(cost)),
            None => format!("{}s {count} of the count", tier.name),
        })
    });
    let shares: Vec<_> = shares.collect();
    let shares = (shares.len() > 1).then(|| format!("Work by tier: {}.", shares.join("; ")));
    let traces = priced
        .rest()
        .sum(Metric::TracesCompiled)
        .filter(|&traces| traces > 0 && priced.scope.is_unfiltered());
    let traces = traces.map(|traces| format!("The JIT compiled {}.", counted(traces, "trace")));
    shares.into_iter().chain(traces).collect()
}

/// The model's name for programs.
pub fn model_name(priced: &Priced) -> &'static str {
    priced.basis().map_or("table", Basis::name)
}

/// What the cost is, and whatever the model misses.
pub fn about_costs(priced: &Priced) -> Vec<String> {
    let model = priced.model;
    let unit = model.unit.as_ref().map(|unit| format!(", in {unit}")).unwrap_or_default();
    let extra = if model.extra.is_empty() { "" } else { ", plus the extra costs" };
    let mut notes = vec![match priced.basis() {
        _ if priced.has_no_costs() => "No sizes are known, so ops are ranked by count.".into(),
        Some(Basis::Instructions) => {
            format!("Cost is machine instructions, with the C functions that were called{extra}.")
        }
        Some(Basis::Size) if model.charge_routines => {
            format!("Cost is bytes of machine code, with the assembly routines that were called{extra}.")
        }
        Some(Basis::Size) => format!("Cost is count × size, in bytes of machine code{extra}."),
        Some(Basis::Own) => format!("Cost is in the runtime's own units{extra}."),
        Some(Basis::Count) => format!("Cost is the count{extra}."),
        None => format!("Cost is count × the unit cost in the table{unit}{extra}."),
    }];
    if let Some(other) = model.runtime.as_ref().filter(|name| **name != priced.recording.runtime.to_string())
    {
        notes.push(format!("The table was made for {other}."));
    }
    let outside = priced
        .rest()
        .instructions()
        .filter(|&outside| outside > 0 && priced.activities.is_empty() && priced.scope.only.is_empty());
    let all = priced.sums.iter().chain(priced.beside_ops.values()).sum::<Measure>().instructions();
    notes.extend(outside.zip(all).and_then(|(outside, all)| ratio(outside, all)).map(|share| {
        format!(
            "This leaves out the {} of the instructions that belong to no op: see `--view activities`.",
            percent(share)
        )
    }));
    let unpriced = priced.unpriced();
    if !unpriced.is_empty() {
        let count = priced.ran().filter(|op| op.measure.cost.is_none()).map(|op| op.measure.count()).sum();
        notes.push(format!(
            "The costs leave out {} with no known {} ({} of the count): {}.",
            counted(unpriced.len() as u128, "op"),
            if priced.basis() == Some(Basis::Size) { "size" } else { "cost" },
            percent(ratio(count, priced.total.count()).unwrap_or(0.0)),
            list(unpriced),
        ));
    }
    let ignored = priced.ops().map(|(_, op, _)| priced.names(op)).filter(|names| model.ignores(*names));
    let ignored: BTreeSet<_> = ignored.map(|[_, name]| name).collect();
    notes.extend((!ignored.is_empty()).then(|| format!("Ignored: {}.", list(ignored))));
    notes.extend(about_strays(priced, model.ignore.iter().chain(model.extra.keys())));
    if !model.costs.is_empty() {
        let known: BTreeSet<_> = known_names(priced).map(str::to_ascii_uppercase).collect();
        let strays: Vec<_> = model.costs.keys().filter(|name| !known.contains(*name)).collect();
        notes.extend((!strays.is_empty()).then(|| format!("The table lists unknown ops: {}.", list(strays))));
    }
    notes
}

fn known_names<'a>(priced: &Priced<'a>) -> impl Iterator<Item = &'a str> {
    priced.recording.facts.keys().chain(priced.recording.ops.items()).flat_map(|op| priced.names(op))
}

/// Patterns that match no op are likely slips.
fn about_strays<'p>(priced: &Priced, patterns: impl Iterator<Item = &'p Pattern>) -> Option<String> {
    let strays = patterns.filter(|pattern| !known_names(priced).any(|name| pattern.matches(name)));
    let strays: Vec<_> = strays.map(|pattern| format!("`{pattern}`")).collect();
    (!strays.is_empty()).then(|| format!("No op matches {}.", list(strays)))
}

/// The share of the cost that is in no class.
pub fn unclassified(priced: &Priced, classes: &Classes) -> Option<f64> {
    let strays = priced.ran().filter(|op| priced.class(op, classes).is_none());
    let strays: Measure = strays.map(|op| &op.measure).sum();
    strays.cost.unwrap_or_default().share_of(priced.total.cost?)
}

pub fn about_classes(priced: &Priced, classes: &Classes) -> Vec<String> {
    let share = match unclassified(priced, classes) {
        _ if classes.for_vm(&priced.recording.runtime.vm).next().is_none() => {
            Some("This VM has no built-in classes: give yours with `--classes FILE`.".into())
        }
        Some(share) if share > 0.0 => {
            Some(format!("Ops in no class keep their own rows: {:.2}% of the cost.", share * 100.0))
        }
        _ => None,
    };
    let patterns = classes.user.iter().flat_map(|set| &set.classes).flat_map(|class| &class.patterns);
    share.into_iter().chain(about_strays(priced, patterns)).collect()
}

pub fn about_time(priced: &Priced) -> Option<String> {
    let all = priced.all_time();
    all.is_any().then_some(())?;
    Some(format!(
        "Time is a share of {:.3} s of CPU time, from {}; ± is its 95% interval.",
        all[Metric::Ns] as f64 / 1e9,
        counted(all[Metric::Samples], "sample"),
    ))
}

/// The limits of the recording, which every report repeats.
pub fn about_recording(priced: &Priced) -> Vec<String> {
    let mut notes: Vec<_> = priced.recording.notes.iter().map(ToString::to_string).collect();
    if priced.recording.runtime.jit == Some(Jit::Off) {
        notes.push("This build has a JIT and it was off: use `--jit`.".into());
    }
    notes.extend(about_idling(priced));
    notes.extend(about_other_threads(priced));
    if priced.recording.calls.items().iter().any(|call| call.callee == Callee::Folded) {
        notes.push("The tree of calls was full. The calls under `(folded)` are counted, and their cost is their callers'.".into());
    }
    notes
}

pub fn about_idling(priced: &Priced) -> Option<String> {
    let idle = Some(priced.idle_instructions()).filter(|&idle| idle > 0)?;
    Some(format!("Idle threads spun for {}, which is no part of the cost.", counted(idle, "instruction")))
}

pub fn about_other_threads(priced: &Priced) -> Option<String> {
    let cost = Some(priced.cost_of_other_threads()).filter(|cost| *cost > Amount::ZERO)?;
    let cost = whole(cost.floor());
    Some(format!(
        "While the region was open, threads and processes outside it ran a cost of {cost}, which is not in it."
    ))
}

/// What else the recording holds.
pub fn about_the_rest(priced: &Priced, lists_regions: bool) -> Vec<String> {
    let mut notes = Vec::new();
    let apart = priced.apart.get(&Phase::CompileTime).map_or(0, Measure::count);
    if apart > 0 && !priced.scope.compile_time {
        notes.push(format!(
            "{} ran at compile time and are kept apart: see `--compile-time`.",
            counted(apart, "op")
        ));
    }
    let regions: BTreeSet<_> = region_names(priced.recording).collect();
    if !regions.is_empty() && priced.scope.regions.is_empty() && !lists_regions {
        notes.push(format!("Regions, for `--region` and `--view regions`: {}.", list(regions)));
    }
    notes
}

/// Cycles for each unit of cost, where the CPU time and the cost are of the same work.
pub fn cycles(profile: &Profile, priced: &Priced, clock: Clock) -> Option<(f64, String)> {
    let is_whole = priced.scope.is_unfiltered() && priced.regions.is_empty() && !priced.scope.compile_time;
    let is_whole = is_whole && gaps(profile).is_empty() && uncounted::note(profile).is_none();
    let mut time = seconds(profile, |run| run.user_ns)?;
    let gc = priced.rest().sum(Metric::GcNs).filter(|&gc| gc > 0);
    if let Some(gc) = gc {
        // The collector's time includes system time, of which it is taken to cause two thirds.
        time -= gc as f64 / 1e9 - seconds(profile, |run| run.system_ns).unwrap_or(0.0) * 2.0 / 3.0;
    }
    let cost = priced.total.cost.filter(|cost| *cost > Amount::ZERO && priced.unpriced().is_empty())?;
    let cycles = time * clock.hz / cost.to_f64();
    let note = format!(
        "{cycles:.*} cycles per unit of cost: {time:.3} s of user time{} at {:.2} GHz{}.",
        (2.0 - cycles.log10().floor()).clamp(0.0, 9.0) as usize,
        if gc.is_some() { " outside the GC" } else { "" },
        clock.hz / 1e9,
        if clock.detected { " (this machine's clock)" } else { "" },
    );
    // Counting instructions takes time of its own.
    (is_whole && !priced.has(Basis::Instructions) && profile.recordings.len() == 1 && time > 0.0)
        .then_some((cycles, note))
}
