//! Finds the bytecode instruction that each uop of a trace came from.

use super::codes::Codes;
use crate::legacy::Place;
use crate::runtime::cpython::uops::Uop;
use crate::shared::cpython::Flow;
use crate::shared::cpython::LoggedUop;
use std::collections::HashMap;

/// `frames` gives the code that the trace ran in from a label's uop on. Past a change of frame that never
/// ran, places are unknown.
pub fn places(
    steps: &[LoggedUop],
    uops: &[Uop<'_>],
    frames: &HashMap<u32, u32>,
    codes: &Codes<'_>,
) -> Vec<Option<Place>> {
    let mut places: Vec<Option<Place>> = vec![None; steps.len()];
    let mut code = (uops[0].flow() == Flow::ColdExit).then_some(Codes::INTERPRETER);
    for (index, (step, uop)) in steps.iter().zip(uops).enumerate() {
        if index > 0 && uops[index - 1].precedes_new_frame() {
            code = None;
        }
        code = frames.get(&step.label).copied().or(code);
        let previous = index.checked_sub(1).and_then(|previous| places[previous].clone());
        places[index] = match uop.flow() {
            Flow::ColdExit => code.map(|code| codes.place(code, 0)),
            Flow::Loop => places[0].clone(),
            // An exit belongs to the first uop that leads to it.
            flow if flow.ends() => places[index].take().or(previous),
            _ if uop.follows_previous() => previous,
            _ => code.map(|code| codes.place(code, 2 * instruction(index, steps, uops).unwrap_or(0))),
        };
        for edge in step.jump.iter().chain(&step.error) {
            if places[usize::from(edge.to)].is_none() {
                places[usize::from(edge.to)] = places[index].clone();
            }
        }
    }
    places
}

/// The index of a uop's instruction. A uop that can leave the trace has lost it to its exits, which keep it.
fn instruction(index: usize, steps: &[LoggedUop], uops: &[Uop<'_>]) -> Option<u32> {
    let (step, _) = steps.iter().zip(uops).skip(index).find(|(_, uop)| !uop.is_inserted())?;
    let from_error = || steps[usize::from(step.error.as_ref()?.to)].operand;
    let from_exit = || steps[usize::from(step.jump.as_ref()?.to)].target;
    step.target.or_else(from_error).or_else(from_exit)
}
