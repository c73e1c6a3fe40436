//! Whether the CPU time grew far more than the cost explains, as when work moves into C or the kernel.

use super::pairing::{Compared, pairs};
use crate::profile::{Profile, Run};
use crate::query::cost::{Basis, CostModel};
use crate::query::measure::Measure;
use crate::query::options::Scope;
use crate::query::priced::Priced;

/// How far two runs of one program can differ on a busy machine: by this factor, and then by these seconds.
const NOISE_FACTOR: f64 = 1.5;
const NOISE_SECONDS: f64 = 0.1;
/// How much slower counting instructions, or counting by site, can make a run.
const SLOWDOWN_OF_A_MODE: f64 = 2.5;
/// Fewer instructions or ops than this take less time than the noise.
const NOTABLE_WORK: u128 = 100_000;

fn seconds(profile: &Profile) -> Option<f64> {
    let of_run = |run: &Run| Some((run.user_ns? as f64 + run.system_ns? as f64) / 1e9);
    profile.runs.iter().map(of_run).sum::<Option<f64>>().filter(|_| !profile.runs.is_empty())
}

/// Says so if it did. Time is known only for whole runs, so this takes no account of a scope or a model.
pub fn unexplained(sides: [Compared; 2]) -> Option<String> {
    let (base, head) = (seconds(sides[0].profile)?, seconds(sides[1].profile)?);
    let (model, scope) = (CostModel::default(), Scope::default());
    let (mut growth, mut slowdown) = (1.0f64, 1.0f64);
    for pair in pairs(sides.map(|side| Compared { model: &model, ..side }), &scope).ok()? {
        let [before, after] = &pair.sides;
        let cost = |side: &Priced| side.total.cost.unwrap_or_default().to_f64();
        growth = growth.max(cost(after) / cost(before));
        // These take time and are kept out of the cost.
        for (phase, apart) in &after.apart {
            let work = |sum: &Measure| sum.instructions().unwrap_or(sum.count());
            if work(apart) >= NOTABLE_WORK {
                growth = growth.max(work(apart) as f64 / before.apart.get(phase).map_or(0, work) as f64);
            }
        }
        let modes = |side: &Priced| [side.has(Basis::Instructions), side.recording.was_detailed()];
        let heavier = modes(before).into_iter().zip(modes(after)).filter(|(before, after)| after > before);
        slowdown = slowdown.max(SLOWDOWN_OF_A_MODE.powi(heavier.count() as i32));
    }
    (head > base * growth * slowdown * NOISE_FACTOR + NOISE_SECONDS).then(|| {
        format!(
            "The CPU time grew from {base:.2} s to {head:.2} s, far more than the cost explains: the head does \
             more work that is not counted, as in the kernel or, without instructions, in C. If the machine was \
             to blame, record both again."
        )
    })
}
