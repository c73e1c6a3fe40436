//! The sentences around the tables.

use super::measure::{Measure, ratio};
use super::side::Side;
use super::{Amount, Basis, Classes, Clock, Pattern, Scope};
use crate::legacy::{Exit, Jit, Profile, Run, Tier};
use crate::render::grouped;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Display;

/// The first few of `items`, and how many more there are.
pub fn list(items: impl IntoIterator<Item = impl Display>) -> String {
    let mut items = items.into_iter();
    let first: Vec<_> = items.by_ref().take(6).map(|item| item.to_string()).collect();
    match items.count() {
        0 => first.join(", "),
        more => format!("{} and {more} more", first.join(", ")),
    }
}

pub fn counted(number: u128, noun: &str) -> String {
    let ending = match (number, noun.ends_with('s')) {
        (1, _) => "",
        (_, true) => "es",
        (_, false) => "s",
    };
    format!("{} {noun}{ending}", whole(number))
}

pub fn whole(number: u128) -> String {
    grouped(i128::try_from(number).unwrap_or(i128::MAX))
}

pub fn percent(fraction: f64) -> String {
    format!("{:.1}%", fraction * 100.0)
}

/// The command as a shell would take it, cut short if it is long.
pub fn command(run: &Run) -> String {
    let words = run.command.iter().map(String::as_str);
    let line = shlex::try_join(words).unwrap_or_else(|_| run.command.join(" "));
    let line = line.split_whitespace().collect::<Vec<_>>().join(" ");
    line.char_indices().nth(120).map_or_else(|| line.clone(), |(end, _)| format!("{}…", &line[..end]))
}

pub fn runs(profile: &Profile) -> u128 {
    profile.runs.iter().map(|run| u128::from(run.repeats.max(1))).sum()
}

pub fn title(profile: &Profile) -> String {
    let commands: BTreeSet<_> = profile.runs.iter().map(command).collect();
    match (Vec::from_iter(commands).as_slice(), runs(profile)) {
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

pub fn gaps(profile: &Profile) -> BTreeSet<&String> {
    profile.runs.iter().flat_map(|run| &run.gaps).collect()
}

pub fn thresholds(run: &Run) -> String {
    let set: Vec<_> = run.thresholds.iter().map(|(name, value)| format!("{name}={value}")).collect();
    if set.is_empty() { "stock".into() } else { set.join(" ") }
}

/// What a reader must know about how the runs went.
pub fn about_runs(profile: &Profile) -> Vec<String> {
    let mut notes: Vec<_> = gaps(profile).into_iter().map(|gap| format!("Incomplete: {gap}")).collect();
    notes.extend(failures(profile).iter().map(|failure| format!("The command {failure}.")));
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
        scope.region.as_ref().map(|region| format!("region `{region}`")),
        scope.compile_time.then(|| "what ran at compile time".into()),
        (!scope.only.is_empty()).then(|| format!("code in {}", list(paths))),
        scope.tier.map(|tier| format!("{}s", tier.name())),
    ];
    let parts: Vec<_> = parts.into_iter().flatten().collect();
    (!parts.is_empty()).then(|| format!("Only {}.", parts.join("; only ")))
}

pub fn tiers(side: &Side) -> BTreeMap<Tier, Measure> {
    let mut tiers = BTreeMap::<Tier, Measure>::new();
    side.ran().for_each(|op| *tiers.entry(op.tier).or_default() += &op.measure);
    tiers
}

/// How the work divides, where it could have run in more than one tier.
pub fn about_tiers(side: &Side) -> Vec<String> {
    let mut tiers = tiers(side);
    if side.recording.runtime.jit == Some(Jit::On) && side.scope.tier.is_none() {
        tiers.entry(Tier::Uop).or_insert(side.total.emptied());
    }
    let shares = tiers.iter().filter_map(|(tier, part)| {
        let count = percent(ratio(part.count, side.total.count)?);
        let cost = part.cost.zip(side.total.cost).and_then(|(part, all)| part.share_of(all));
        Some(match cost.filter(|_| side.basis() != Some(Basis::Count)) {
            Some(cost) => format!("{}s {} of the cost and {count} of the count", tier.name(), percent(cost)),
            None => format!("{}s {count} of the count", tier.name()),
        })
    });
    let shares: Vec<_> = shares.collect();
    let shares = (shares.len() > 1).then(|| format!("Work by tier: {}.", shares.join("; ")));
    let traces = side.counts.traces_compiled.filter(|&traces| traces > 0 && side.scope.is_unfiltered());
    let traces = traces.map(|traces| format!("The JIT compiled {}.", counted(traces.into(), "trace")));
    shares.into_iter().chain(traces).collect()
}

/// The model's name for programs.
pub fn model_name(side: &Side) -> &'static str {
    side.basis().map_or("table", Basis::name)
}

/// What the cost is, and whatever the model misses.
pub fn about_costs(side: &Side) -> Vec<String> {
    let model = side.model;
    let unit = model.unit.as_ref().map(|unit| format!(", in {unit}")).unwrap_or_default();
    let extra = if model.extra.is_empty() { "" } else { ", plus the extra costs" };
    let mut notes = vec![match side.basis() {
        _ if side.has_no_costs() => "No sizes are known, so ops are ranked by count.".into(),
        Some(Basis::Size) if model.charge_routines => {
            format!("Cost is bytes of machine code, with the assembly routines that were called{extra}.")
        }
        Some(Basis::Size) => format!("Cost is count × size, in bytes of machine code{extra}."),
        Some(Basis::Own) => format!("Cost is in the runtime's own units{extra}."),
        Some(Basis::Count) => format!("Cost is the count{extra}."),
        None => format!("Cost is count × the unit cost in the table{unit}{extra}."),
    }];
    if let Some(other) = model.runtime.as_ref().filter(|name| **name != side.recording.runtime.to_string()) {
        notes.push(format!("The table was made for {other}."));
    }
    let unpriced = side.unpriced();
    if !unpriced.is_empty() {
        let count = side.ran().filter(|op| op.measure.cost.is_none()).map(|op| op.measure.count).sum();
        notes.push(format!(
            "The costs leave out {} with no known {} ({} of the count): {}.",
            counted(unpriced.len() as u128, "op"),
            if side.basis() == Some(Basis::Size) { "size" } else { "cost" },
            percent(ratio(count, side.total.count).unwrap_or(0.0)),
            list(unpriced),
        ));
    }
    let ignored = side.counts.ops.keys().map(|op| side.names(op)).filter(|names| model.ignores(*names));
    let ignored: BTreeSet<_> = ignored.map(|[_, name]| name).collect();
    notes.extend((!ignored.is_empty()).then(|| format!("Ignored: {}.", list(ignored))));
    notes.extend(about_strays(side, model.ignore.iter().chain(model.extra.keys())));
    if !model.costs.is_empty() {
        let known: BTreeSet<_> = known_names(side).map(str::to_ascii_uppercase).collect();
        let strays: Vec<_> = model.costs.keys().filter(|name| !known.contains(*name)).collect();
        notes.extend((!strays.is_empty()).then(|| format!("The table lists unknown ops: {}.", list(strays))));
    }
    notes
}

fn known_names<'a>(side: &Side<'a>) -> impl Iterator<Item = &'a str> {
    side.recording.facts.keys().chain(side.counts.ops.keys()).flat_map(|op| side.names(op))
}

/// Patterns that match no op are likely slips.
fn about_strays<'p>(side: &Side, patterns: impl Iterator<Item = &'p Pattern>) -> Option<String> {
    let strays = patterns.filter(|pattern| !known_names(side).any(|name| pattern.matches(name)));
    let strays: Vec<_> = strays.map(|pattern| format!("`{pattern}`")).collect();
    (!strays.is_empty()).then(|| format!("No op matches {}.", list(strays)))
}

/// The share of the cost that is in no class.
pub fn unclassified(side: &Side, classes: &Classes) -> Option<f64> {
    let strays = side.ran().filter(|op| op.class(classes, &side.recording.runtime.vm).is_none());
    let strays: Measure = strays.map(|op| &op.measure).sum();
    strays.cost.unwrap_or_default().share_of(side.total.cost?)
}

pub fn about_classes(side: &Side, classes: &Classes) -> Vec<String> {
    let share = match unclassified(side, classes) {
        _ if classes.for_vm(&side.recording.runtime.vm).next().is_none() => {
            Some("This VM has no built-in classes: give yours with `--classes FILE`.".into())
        }
        Some(share) if share > 0.0 => {
            Some(format!("Ops in no class keep their own rows: {:.2}% of the cost.", share * 100.0))
        }
        _ => None,
    };
    let patterns = classes.user.iter().flat_map(|set| &set.classes).flat_map(|class| &class.patterns);
    share.into_iter().chain(about_strays(side, patterns)).collect()
}

pub fn about_time(side: &Side) -> Option<String> {
    let all = side.all_time();
    side.counts.outside_time.filter(|_| all.samples > 0)?;
    Some(format!(
        "Time is a share of {:.3} s of CPU time, from {}; ± is its 95% interval.",
        all.ns? as f64 / 1e9,
        counted(all.samples, "sample"),
    ))
}

/// The limits of the recording, which every report repeats.
pub fn about_recording(side: &Side) -> Vec<String> {
    let mut notes: Vec<_> = side.recording.notes.iter().cloned().collect();
    if side.recording.runtime.jit == Some(Jit::Off) {
        notes.push("This build has a JIT and it was off: use `--jit`.".into());
    }
    notes
}

/// What else the recording holds.
pub fn about_the_rest(side: &Side) -> Vec<String> {
    let mut notes = Vec::new();
    let apart = side.recording.compile_time.iter().flat_map(|counts| counts.ops.values());
    let apart: u128 = apart.map(|tally| u128::from(tally.count)).sum();
    if apart > 0 && !side.scope.compile_time {
        notes.push(format!(
            "{} ran at compile time and are kept apart: see `--compile-time`.",
            counted(apart, "op")
        ));
    }
    if !side.recording.regions.is_empty() && side.scope.region.is_none() {
        notes.push(format!("Regions, for `--region`: {}.", list(side.recording.regions.keys())));
    }
    notes
}

/// Cycles for each unit of cost, where the CPU time and the cost are of the same work.
pub fn cycles(profile: &Profile, side: &Side, clock: Clock) -> Option<(f64, String)> {
    let is_whole = side.scope.is_unfiltered() && std::ptr::eq(side.counts, &side.recording.counts);
    let seconds = |time: fn(&Run) -> Option<u64>| {
        profile.runs.iter().map(|run| Some(time(run)? as f64 / 1e9)).sum::<Option<f64>>()
    };
    let mut time = seconds(|run| run.user_ns)?;
    let gc = side.counts.gc_ns.filter(|&gc| gc > 0);
    if let Some(gc) = gc {
        // The collector's time includes system time, of which it is taken to cause two thirds.
        time -= gc as f64 / 1e9 - seconds(|run| run.system_ns).unwrap_or(0.0) * 2.0 / 3.0;
    }
    let cost = side.total.cost.filter(|cost| *cost > Amount::ZERO && side.unpriced().is_empty())?;
    let cycles = time * clock.hz / cost.to_f64();
    let note = format!(
        "{cycles:.*} cycles per unit of cost: {time:.3} s of user time{} at {:.2} GHz{}.",
        (2.0 - cycles.log10().floor()).clamp(0.0, 9.0) as usize,
        if gc.is_some() { " outside the GC" } else { "" },
        clock.hz / 1e9,
        if clock.detected { " (this machine's clock)" } else { "" },
    );
    (is_whole && profile.recordings.len() == 1 && time > 0.0).then_some((cycles, note))
}
