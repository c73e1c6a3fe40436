//! Finds the bytecode instruction that each uop of a trace came from.

use super::names::{INTERPRETER, KnownUop, Names};
use crate::profile::Place;
use crate::shared::cpython::{Flow, LoggedUop};
use std::collections::HashMap;

/// `frames` gives the code that the trace ran in from a label's uop on. Past a change of frame that never
/// ran, places are unknown.
pub fn places(
    steps: &[LoggedUop],
    uops: &[KnownUop<'_>],
    frames: &HashMap<u32, u32>,
    names: &mut Names<'_>,
) -> Vec<Option<Place>> {
    let mut places: Vec<Option<Place>> = vec![None; steps.len()];
    let mut code = (uops[0].flow == Flow::ColdExit).then_some(INTERPRETER);
    for (index, (step, known)) in steps.iter().zip(uops).enumerate() {
        if index > 0 && uops[index - 1].uop.precedes_new_frame() {
            code = None;
        }
        code = frames.get(&step.label).copied().or(code);
        let previous = index.checked_sub(1).and_then(|previous| places[previous]);
        places[index] = match known.flow {
            Flow::ColdExit => code.map(|code| names.place(code, 0)),
            Flow::Loop => places[0],
            // An exit belongs to the first uop that leads to it.
            flow if flow.ends() => places[index].take().or(previous),
            _ if known.uop.follows_previous() => previous,
            _ => code.map(|code| names.place(code, 2 * instruction(index, steps, uops).unwrap_or(0))),
        };
        for edge in step.jump.iter().chain(&step.error) {
            if places[usize::from(edge.to)].is_none() {
                places[usize::from(edge.to)] = places[index];
            }
        }
    }
    places
}

/// The index of a uop's instruction. A uop that can leave the trace has lost it to its exits, which keep it.
fn instruction(index: usize, steps: &[LoggedUop], uops: &[KnownUop<'_>]) -> Option<u32> {
    let (step, _) = steps.iter().zip(uops).skip(index).find(|(_, known)| !known.uop.is_inserted())?;
    let from_error = || steps[usize::from(step.error.as_ref()?.to)].operand;
    let from_exit = || steps[usize::from(step.jump.as_ref()?.to)].target;
    step.target.or_else(from_error).or_else(from_exit)
}
