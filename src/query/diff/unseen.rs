//! Signs of work that the cost does not show, with which a gate must not pass.

use super::conditions::Difference;
use super::pairing::{Compared, Counterparts, pairs};
use crate::profile::Phase;
use crate::query::amount::Amount;
use crate::query::compare::SIDES;
use crate::query::cost::{Basis, CostModel};
use crate::query::measure::Measure;
use crate::query::options::Scope;
use crate::query::priced::Priced;
use crate::query::uncounted::{cpu_seconds, seconds, uncounted};
use crate::query::words::whole;
use std::rc::Rc;

/// How far two runs of one program can differ on a busy machine: by this factor, and then by these seconds.
const NOISE_FACTOR: f64 = 1.5;
const NOISE_SECONDS: f64 = 0.1;
/// Instructions leave only the kernel and the caches unexplained, so more is put down to the machine.
const NOISE_FACTOR_WITH_INSTRUCTIONS: f64 = 2.0;
/// How much slower counting instructions, or counting by site, can make a run.
const SLOWDOWN_OF_A_MODE: f64 = 2.5;
/// Fewer instructions or ops than this take less time than the noise.
const NOTABLE_WORK: u128 = 100_000;

/// Each sign, and the difference that allows it. `percent` is the strictest limit.
pub fn signs(sides: [Compared; 2], pairs: &[Rc<Counterparts>], percent: Amount) -> Vec<(Difference, String)> {
    let mut signs = Vec::from_iter(uncounted_time(sides, percent).map(|sign| (Difference::Uncounted, sign)));
    signs.extend(pairs.iter().filter_map(|pair| Some((Difference::Threads, other_threads(pair, percent)?))));
    signs.extend(unexplained_time(sides).map(|sign| (Difference::Time, sign)));
    signs
}

fn uncounted_time(sides: [Compared; 2], percent: Amount) -> Option<String> {
    let large = |side: usize| Some(format!("In the {}: {}", SIDES[side], uncounted(sides[side].profile)?));
    let grown = || {
        let [base, head] = sides.map(|side| seconds(side.profile, |run| run.uncounted_ns));
        let (base, head, allowed) = (base?, head?, cpu_seconds(sides[0].profile)? * percent.to_f64() / 100.0);
        (head > base * NOISE_FACTOR + NOISE_SECONDS && head - base > allowed).then(|| {
            format!("The CPU time of processes that were not counted grew from {base:.2} s to {head:.2} s.")
        })
    };
    let sign = large(1).or_else(|| large(0)).or_else(grown)?;
    Some(format!("{sign} Gate a command whose work is done in the runtime."))
}

fn other_threads(pair: &Counterparts, percent: Amount) -> Option<String> {
    let [base, head] = pair.sides.each_ref().map(Priced::cost_of_other_threads);
    (head - base).exceeds(percent, pair.sides[0].total.cost?).then(|| {
        format!(
            "While the region was open, the cost in threads and processes outside it grew from {} to {}: open a \
             region of the same name in the worker, or start the worker inside the region.",
            whole(base.floor()),
            whole(head.floor()),
        )
    })
}

/// Time is known only for whole runs, so this takes no account of a scope or a model.
fn unexplained_time(sides: [Compared; 2]) -> Option<String> {
    let counted = |side: Compared| {
        Some(cpu_seconds(side.profile)? - seconds(side.profile, |run| run.uncounted_ns).unwrap_or(0.0))
    };
    let (base, head) = (counted(sides[0])?.max(0.0), counted(sides[1])?);
    let (model, scope) = (CostModel::default(), Scope::default());
    let (mut growth, mut slowdown) = (1.0f64, 1.0f64);
    let mut noise = NOISE_FACTOR_WITH_INSTRUCTIONS;
    for pair in pairs(sides.map(|side| Compared { model: &model, ..side }), &scope).ok()? {
        let [before, after] = &pair.sides;
        let cost = |side: &Priced| side.total.cost.unwrap_or_default().to_f64();
        growth = growth.max(cost(after) / cost(before));
        if !after.costs_instructions() {
            noise = NOISE_FACTOR;
        }
        // These take time and are kept out of the cost.
        for (phase, apart) in after.apart.iter().filter(|(phase, _)| **phase != Phase::OtherThreads) {
            let work = |sum: &Measure| sum.instructions().unwrap_or(sum.count());
            if work(apart) >= NOTABLE_WORK {
                growth = growth.max(work(apart) as f64 / before.apart.get(phase).map_or(0, work) as f64);
            }
        }
        let modes = |side: &Priced| [side.has(Basis::Instructions), side.recording.was_detailed()];
        let heavier = modes(before).into_iter().zip(modes(after)).filter(|(before, after)| after > before);
        slowdown = slowdown.max(SLOWDOWN_OF_A_MODE.powi(heavier.count() as i32));
    }
    (head > base * growth * slowdown * noise + NOISE_SECONDS).then(|| {
        format!(
            "The CPU time grew from {base:.2} s to {head:.2} s, far more than the cost explains: the head does \
             more work that is not counted, as in the kernel or, without instructions, in C. If the machine was \
             to blame, record both again."
        )
    })
}
