//! Whether a program behaves the same when the specializer and the JIT work hard, and what thresholds cost.

mod error;
mod expected;
mod figures;
mod finding;
mod judge;
mod mask;
mod narrow;
mod push;
mod reference;
mod replay;
mod report;
mod sweep;
mod times;
mod tokens;
mod trial;
mod trial_end;

pub use error::Error;
pub use expected::Hunk;
pub use finding::{Conclusion, Finding, Narrowing, Series, Verdict};
pub use mask::Masked;
pub use reference::Difference;
pub use report::{ReportOptions, report};
pub use sweep::{Axis, Sweep, Swept};
pub use trial::{Mode, Subject, Trial};
pub use trial_end::TrialEnd;

use mask::Mask;
use std::time::Duration;

/// How to run a stress test.
#[derive(Clone, Debug, Default)]
pub struct StressOptions {
    /// More text to leave out of the comparison.
    pub ignore: Vec<regex_lite::Regex>,
    /// How long all the runs may take. The default follows from the first run's time.
    pub budget: Option<Duration>,
    /// Whether the verdict may be "same" though much CPU time went to processes that were not stressed.
    pub allows_uncounted: bool,
}

/// Runs `subject` many times, each with this process's stdin. `progress` hears of each run before it starts.
///
/// What [`record`](crate::record::record) asks of this process holds here too.
pub fn stress(
    subject: &Subject,
    options: &StressOptions,
    mut progress: impl FnMut(String),
) -> Result<Finding, Error> {
    let stdin = replay::Replay::of_stdin();
    let masks: Vec<_> = options.ignore.iter().map(Mask::ignoring).chain(Mask::built_in()).collect();
    let mut runs = 0;
    let run = |request: trial::TrialRequest| {
        runs += 1;
        progress(match request.allowed {
            Some(sites) => format!("run {runs}: narrowing, with {} sites allowed", sites.len()),
            None if runs > 3 => format!("run {runs}: {}, to check a difference", request.mode),
            None => format!("run {runs}: {}", request.mode),
        });
        let trial = subject.run(request, &stdin)?;
        if runs == 1 {
            trial::require_cpython(&trial.profile, trial.ending)?;
        }
        Ok::<_, Error>(trial)
    };
    let mut finding = judge::judge(run, &masks, options.budget)?;
    if finding.conclusion == Conclusion::Same && !options.allows_uncounted && finding.uncounted().is_some() {
        finding.conclusion = Conclusion::Uncounted;
    }
    Ok(finding)
}
