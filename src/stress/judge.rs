//! Which runs to make, and what they add up to.

use super::figures::{self, Figures};
use super::finding::{Conclusion, Finding, Narrowing, Series};
use super::mask::Mask;
use super::narrow;
use super::reference::{Difference, Reference};
use super::trial::{Mode, Trial, TrialRequest, gaps, is_frozen};
use super::trial_end::TrialEnd;
use crate::record::FiredSite;
use std::collections::BTreeMap;
use std::time::{Duration, Instant};

/// A run hangs if it takes this many times as long as the reference, and [`HANG_GRACE`] more.
const HANG_FACTOR: u32 = 5;
const HANG_GRACE: Duration = Duration::from_secs(2);
/// With no budget given, there is time for this many runs like the first, or [`LEAST_BUDGET`].
const BUDGET_RUNS: u32 = 40;
const LEAST_BUDGET: Duration = Duration::from_secs(300);
/// How often a mode that differs is run. More runs tell chance from cause better, while they are quick.
const LEAST_RUNS: usize = 3;
const MOST_RUNS: usize = 8;
const QUICK: Duration = Duration::from_secs(2);

enum Halt<E> {
    Concluded(Conclusion),
    Failed(E),
}

struct Judge<R> {
    run: R,
    start: Instant,
    budget: Duration,
    hang_limit: Duration,
    reference: Reference,
    trials: BTreeMap<Mode, Vec<Judged>>,
}

/// A run, and how it differs from the reference as that is known so far.
struct Judged {
    trial: Trial,
    difference: Option<Difference>,
}

/// Makes runs with `run` until there is a verdict, then narrows a divergence.
pub fn judge<E>(
    mut run: impl FnMut(TrialRequest) -> Result<Trial, E>,
    masks: &[Mask],
    budget: Option<Duration>,
) -> Result<Finding, E> {
    let start = Instant::now();
    let first = run(TrialRequest { mode: Mode::Reference, allowed: None, limit: budget })?;
    let mut judge = Judge {
        run,
        start,
        budget: budget.unwrap_or(LEAST_BUDGET.max(first.elapsed * BUDGET_RUNS)),
        hang_limit: hang_limit(first.elapsed),
        reference: Reference::new(&first, masks),
        trials: BTreeMap::from([(Mode::Reference, vec![Judged { trial: first, difference: None }])]),
    };
    let conclusion = match judge.conclude() {
        Ok(conclusion) | Err(Halt::Concluded(conclusion)) => conclusion,
        Err(Halt::Failed(error)) => return Err(error),
    };
    let narrowing = if let Conclusion::Diverged(mode) = conclusion { judge.narrow(mode)? } else { None };
    Ok(judge.finding(conclusion, narrowing))
}

/// When a run counts as hung, given how long a sound one took.
pub fn hang_limit(sound: Duration) -> Duration {
    sound * HANG_FACTOR + HANG_GRACE
}

/// Stops at a run that says nothing about the command: one ended by the user, or by the budget.
fn cut_short<E>(ending: TrialEnd, budget_was_the_limit: bool) -> Result<(), Halt<E>> {
    match ending {
        TrialEnd::Interrupted(signal) => Err(Halt::Concluded(Conclusion::Interrupted(signal))),
        TrialEnd::Hang if budget_was_the_limit => Err(Halt::Concluded(Conclusion::OutOfTime)),
        _ => Ok(()),
    }
}

impl<E, R: FnMut(TrialRequest) -> Result<Trial, E>> Judge<R> {
    fn conclude(&mut self) -> Result<Conclusion, Halt<E>> {
        self.add(Mode::Stock)?;
        self.add(Mode::Aggressive)?;
        let mut doubt = None;
        for mode in [Mode::Stock, Mode::Aggressive] {
            match self.confirm(mode)? {
                Some(diverged @ Conclusion::Diverged(_)) => return Ok(diverged),
                conclusion => doubt = doubt.or(conclusion),
            }
        }
        // The second mode's reference runs may have explained the first one's difference.
        let doubt =
            doubt.filter(|_| [Mode::Stock, Mode::Aggressive].iter().any(|&mode| self.differing(mode) > 0));
        Ok(doubt.unwrap_or_else(|| self.agreement()))
    }

    /// Runs the reference and `mode` in turn. The reference goes last, so that it has seen any clock move on.
    fn confirm(&mut self, mode: Mode) -> Result<Option<Conclusion>, Halt<E>> {
        let start = Instant::now();
        while self.differing(mode) > 0 {
            self.add(Mode::Reference)?;
            let (trials, differing) = (&self.trials[&mode], self.differing(mode));
            // A hang is slow to see, and has been given twice the time by its second run.
            let hangs = trials.iter().all(|each| each.trial.ending == TrialEnd::Hang);
            let least = if hangs { 2 } else { LEAST_RUNS };
            if differing == 0 {
                break;
            } else if trials.len() >= MOST_RUNS || trials.len() >= least && (hangs || start.elapsed() > QUICK)
            {
                let recurs = differing * 4 >= trials.len() * 3;
                let mut differences = trials.iter().flat_map(|each| &each.difference);
                return Ok(Some(if differences.all(|difference| difference.may_be_measured) {
                    Conclusion::OtherTimes(mode)
                } else if recurs {
                    Conclusion::Diverged(mode)
                } else {
                    Conclusion::Intermittent(mode)
                }));
            }
            self.add(mode)?;
        }
        Ok(None)
    }

    /// What it is worth that nothing differed.
    fn agreement(&self) -> Conclusion {
        let Trial { profile, sites, .. } = &self.trials[&Mode::Aggressive][0].trial;
        let has_jit = profile.recordings.iter().any(figures::has_jit);
        let has_compiled = profile.recordings.iter().any(|each| Figures::of(each).traces > Some(0))
            && sites.iter().any(|site| site.starts_trace && !is_frozen(site));
        if self.reference.ending != TrialEnd::SUCCESS {
            Conclusion::AlwaysFails
        } else if has_jit && !has_compiled || sites.is_empty() {
            Conclusion::NothingCompiled
        } else if gaps(profile).next().is_some() {
            Conclusion::Incomplete
        } else {
            Conclusion::Same
        }
    }

    fn add(&mut self, mode: Mode) -> Result<(), Halt<E>> {
        let is_repeat = self.trials.contains_key(&mode);
        let mut trial = self.attempt(mode, None, self.hang_limit * if is_repeat { 2 } else { 1 })?;
        let ending = trial.ending;
        let was_only_slow = ending != TrialEnd::Hang && trial.elapsed > self.hang_limit;
        if was_only_slow
            && self.trials.get(&mode).is_some_and(|trials| trials[0].trial.ending == TrialEnd::Hang)
        {
            self.trials.remove(&mode);
            self.hang_limit *= 2;
        } else if is_repeat {
            trial.profile = Default::default();
        }
        let ends_alike = ending == self.reference.ending;
        if ends_alike {
            self.reference.learn(mode, &trial);
        }
        let difference = if mode == Mode::Reference && ends_alike {
            for earlier in self.trials.values_mut().flatten().filter(|each| each.difference.is_some()) {
                earlier.difference = self.reference.compare(&earlier.trial);
            }
            None
        } else {
            self.reference.compare(&trial)
        };
        self.trials.entry(mode).or_default().push(Judged { trial, difference });
        if mode == Mode::Reference && ending != self.reference.ending {
            return Err(Halt::Concluded(Conclusion::UnsteadyReference(ending)));
        }
        Ok(())
    }

    /// One run, if there is time for it.
    fn attempt(
        &mut self,
        mode: Mode,
        allowed: Option<&[FiredSite]>,
        limit: Duration,
    ) -> Result<Trial, Halt<E>> {
        let left = self.budget.saturating_sub(self.start.elapsed());
        cut_short(if left.is_zero() { TrialEnd::Hang } else { self.reference.ending }, true)?;
        let trial =
            (self.run)(TrialRequest { mode, allowed, limit: Some(limit.min(left)) }).map_err(Halt::Failed)?;
        cut_short(trial.ending, left < limit)?;
        Ok(trial)
    }

    fn differing(&self, mode: Mode) -> usize {
        self.trials[&mode].iter().filter(|each| each.difference.is_some()).count()
    }

    fn narrow(&mut self, mode: Mode) -> Result<Option<Narrowing>, E> {
        let guilty = self.trials[&mode].iter().find(|each| each.difference.is_some());
        let mut sites = guilty.map(|each| each.trial.sites.clone()).unwrap_or_default();
        let (fired, mut runs) = (sites.len(), 0);
        let mut diverges = |allowed: &[FiredSite]| {
            runs += 1;
            let trial = self.attempt(mode, Some(allowed), self.hang_limit)?;
            Ok(self.reference.compare(&trial).is_some_and(|difference| !difference.may_be_measured))
        };
        let search = match diverges(&sites) {
            Ok(false) => return Ok(None),
            Ok(true) => narrow::minimize(&mut sites, diverges),
            Err(stop) => Err(stop),
        };
        match search {
            Err(Halt::Failed(error)) => Err(error),
            _ => Ok(Some(Narrowing { sites, fired, runs, is_minimal: search.is_ok() })),
        }
    }

    fn finding(self, conclusion: Conclusion, narrowing: Option<Narrowing>) -> Finding {
        let Self { reference, trials, budget, .. } = self;
        let is_concerned = |mode| match conclusion {
            Conclusion::Diverged(guilty)
            | Conclusion::Intermittent(guilty)
            | Conclusion::OtherTimes(guilty) => mode == guilty,
            Conclusion::UnsteadyReference(_) => mode == Mode::Reference,
            _ => mode != Mode::Reference,
        };
        let (mut series, mut difference) = (BTreeMap::new(), None);
        for (mode, mut trials) in trials {
            let (runs, differing) =
                (trials.len(), trials.iter().filter(|each| each.difference.is_some()).count());
            if difference.is_none() && is_concerned(mode) {
                difference = trials.iter_mut().find_map(|each| Some((mode, each.difference.take()?)));
            }
            series.insert(mode, Series { first: trials.swap_remove(0).trial, runs, differing });
        }
        Finding { conclusion, series, difference, narrowing, masked: reference.masked(), budget }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::record::SiteName;

    /// The conclusion when each aggressive run would take `seconds`, and the others take one.
    fn with_aggressive_runs_of(seconds: u64) -> (Conclusion, usize) {
        let run = |TrialRequest { mode, limit, .. }: TrialRequest| {
            let elapsed = Duration::from_secs(if mode == Mode::Aggressive { seconds } else { 1 });
            let ending =
                if limit.is_some_and(|limit| elapsed > limit) { TrialEnd::Hang } else { TrialEnd::SUCCESS };
            let (streams, cpu_time, profile) = Default::default();
            Ok::<_, ()>(Trial { ending, streams, elapsed, cpu_time, profile, sites: Vec::new() })
        };
        let finding = judge(run, &[], None).unwrap();
        (finding.conclusion, finding.series[&Mode::Aggressive].differing)
    }

    #[test]
    fn a_hang_is_narrowed_to_its_site() {
        let site = |offset| FiredSite {
            name: SiteName { file: "app.py".into(), function: "f".into(), first_line: 1, offset },
            line: None,
            op: "CALL".into(),
            starts_trace: false,
        };
        let run = |TrialRequest { mode, allowed, .. }: TrialRequest| {
            let hangs = mode == Mode::Aggressive && allowed.is_none_or(|sites| sites.contains(&site(7)));
            let ending = if hangs { TrialEnd::Hang } else { TrialEnd::SUCCESS };
            let (streams, elapsed, cpu_time, profile) = Default::default();
            Ok::<_, ()>(Trial {
                ending,
                streams,
                elapsed,
                cpu_time,
                profile,
                sites: (0..20).map(site).collect(),
            })
        };
        let narrowing = judge(run, &[], None).unwrap().narrowing.unwrap();
        assert_eq!((narrowing.sites, narrowing.is_minimal), (vec![site(7)], true));
    }

    #[test]
    fn a_slow_run_is_no_hang() {
        assert_eq!(with_aggressive_runs_of(10), (Conclusion::NothingCompiled, 0));
        assert_eq!(with_aggressive_runs_of(20), (Conclusion::Diverged(Mode::Aggressive), 2));
    }
}
