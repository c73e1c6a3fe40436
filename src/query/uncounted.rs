//! The CPU time of a run, and the part of it that no counted process used.

use super::words::percent;
use crate::profile::{Profile, Run};

/// From this share of the time, and these seconds, the counts do not stand for the run.
const LARGE: (f64, f64) = (0.25, 0.1);
/// Less than this is the error of the measurement.
const NOTABLE: (f64, f64) = (0.02, 0.02);

/// The sum of a time over the runs, if each has it.
pub fn seconds(profile: &Profile, time: fn(&Run) -> Option<u64>) -> Option<f64> {
    let each = profile.runs.iter().map(|run| Some(time(run)? as f64 / 1e9));
    each.sum::<Option<f64>>().filter(|_| !profile.runs.is_empty())
}

pub fn cpu_seconds(profile: &Profile) -> Option<f64> {
    Some(seconds(profile, |run| run.user_ns)? + seconds(profile, |run| run.system_ns)?)
}

/// Says so if processes that were not counted used so much CPU time that no verdict can rest on the counts.
pub fn uncounted(profile: &Profile) -> Option<String> {
    sentence(profile, LARGE)
}

/// The same, for any amount that is worth a mention.
pub fn note(profile: &Profile) -> Option<String> {
    sentence(profile, NOTABLE)
}

fn sentence(profile: &Profile, (least_share, least_seconds): (f64, f64)) -> Option<String> {
    let (uncounted, all) = (seconds(profile, |run| run.uncounted_ns)?, cpu_seconds(profile)?);
    (uncounted > least_seconds && uncounted > all * least_share).then(|| {
        let share = percent((uncounted / all).min(1.0));
        format!(
            "Processes that were not counted used {share} of the CPU time ({uncounted:.2} s of {all:.2} s)."
        )
    })
}
