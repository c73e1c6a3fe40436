//! Works out how often each uop of a trace ran, from the few counters that it has.

use crate::shared::cpython::{Edge, Flow, LoggedUop};

/// The index of the uop that a loop goes back to.
pub const LOOP_TOP: usize = 1;

/// How often each step started, and how many passes are unaccounted for at the trace's end.
///
/// A pass that was under way when the counters were read counts as having reached the next uop that may not
/// return. Those passes are the only imbalance.
pub fn step_counts(steps: &[LoggedUop], flows: &[Flow], count: impl Fn(u32) -> u64) -> (Vec<u64>, u64) {
    let loops: u64 = steps
        .iter()
        .zip(flows)
        .filter(|&(_, &flow)| flow == Flow::Loop)
        .map(|(step, _)| count(step.entry))
        .sum();
    let taken = |edge: &Option<Edge>| {
        edge.as_ref().filter(|edge| edge.counter != 0).map_or(0, |edge| count(edge.counter))
    };
    let (mut arriving, mut imbalance) = (None, 0);
    let counts = steps.iter().zip(flows).enumerate().map(|(index, (step, flow))| {
        let derived = arriving.map(|arriving: u64| arriving + if index == LOOP_TOP { loops } else { 0 });
        let started = if step.entry == 0 { derived.unwrap_or(0) } else { count(step.entry) };
        if flow.ends() {
            imbalance += derived.map_or(0, |derived| derived.abs_diff(started));
        }
        arriving = match step.after {
            0 if flow.ends() => None,
            0 => Some(started.saturating_sub(taken(&step.jump) + taken(&step.error))),
            after => Some(count(after)),
        };
        started
    });
    (counts.collect(), imbalance)
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// A loop of guards and calls that all share one exit. LoggedUop i's counters are 3i + 1 to 3i + 3.
    fn trace(calls: &[bool]) -> (Vec<LoggedUop>, Vec<Flow>) {
        let body = calls.iter().map(|&calls| if calls { Flow::Calling } else { Flow::Plain });
        let flows: Vec<Flow> =
            [Flow::Start].into_iter().chain(body).chain([Flow::Loop, Flow::Deopt]).collect();
        let step = |(index, &flow): (u32, &Flow)| LoggedUop {
            entry: if flow == Flow::Start || flow.ends() { 3 * index + 1 } else { 0 },
            after: if flow == Flow::Calling { 3 * index + 2 } else { 0 },
            jump: (flow == Flow::Plain).then(|| Edge { to: flows.len() as u16 - 1, counter: 3 * index + 3 }),
            ..LoggedUop::default()
        };
        ((0..).zip(&flows).map(step).collect(), flows)
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn counts_equal_a_simulation(calls in prop::collection::vec(any::<bool>(), 1..8), stays in prop::collection::vec(0usize..40, 0..10)) {
            let (steps, flows) = trace(&calls);
            let (mut ran, mut counters) = (vec![0; steps.len()], vec![0; 3 * steps.len() + 1]);
            let (top, exit) = (calls.len() + 1, calls.len() + 2);
            for stay in stays {
                let body = (1..=top).cycle().scan(0, |passed, index| {
                    *passed += usize::from(index != top);
                    (*passed <= stay + 1 && !(index == top && *passed == stay + 1)).then_some((index, *passed == stay + 1))
                });
                for (index, leaves) in [(0, false)].into_iter().chain(body).chain([(exit, false)]) {
                    ran[index] += 1;
                    counters[3 * index + 1] += 1;
                    counters[3 * index + if leaves { 3 } else { 2 }] += 1;
                }
            }
            prop_assert_eq!(step_counts(&steps, &flows, |counter| counters[counter as usize]), (ran, 0));
        }
    }
}
