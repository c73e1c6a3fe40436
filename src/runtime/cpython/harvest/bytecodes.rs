//! Adds the counters that have fixed places: those of opcodes, of their pairs, and of what is no op.

use super::logged::Prepayments;
use super::names::Names;
use super::words;
use crate::profile::{ContextId, Phase, Tally};
use crate::runtime::Reading;
use crate::runtime::cpython::build::{Build, LEAVES_INTERPRETER};
use crate::shared::cpython::{counters, marker};
use crate::shared::layout::block;

pub fn add_opcodes(names: &mut Names<'_>, context: ContextId, reading: &Reading, prepaid: &Prepayments) {
    let gains = reading.gains().within(counters::opcode(0)..counters::OPCODES_END);
    let mut numbers: Vec<u8> = gains.0.iter().map(|gain| counters::opcode_at(gain.counter)).collect();
    numbers.sort_unstable();
    numbers.dedup();
    for number in numbers {
        let tally = words::of_opcode(gains, number, prepaid);
        if let Some(op) = (!words::is_nothing(&tally)).then(|| names.bytecode(number)).flatten() {
            names.recording.add(context, op, &tally);
        }
    }
}

pub fn add_pairs(names: &mut Names<'_>, context: ContextId, reading: &Reading) {
    let gains = reading.gains().within(counters::PAIRS + counters::pair_row(0)..counters::SITE_CACHE);
    for gain in gains.0.iter().filter(|gain| gain.amount > 0) {
        let [first, second] = counters::pair_at(gain.counter).map(|number| names.bytecode(number));
        if let Some((first, second)) = first.zip(second) {
            names.recording.add_pair(context, first, second, gain.amount);
        }
    }
}

/// Sites are not timed one by one: that would cost another store for every op.
pub fn add_time(names: &mut Names<'_>, build: &Build, detail: bool, context: ContextId, reading: &Reading) {
    if !reading.has_time() {
        return;
    }
    let time = |marker| Some(reading.timed(marker, Tally::default())).filter(|time| !words::is_nothing(time));
    for (&number, opcode) in &build.probe.opcodes {
        if let Some(time) = time(if detail { counters::pair_row(number) } else { counters::opcode(number) }) {
            let op = (opcode.name != LEAVES_INTERPRETER).then(|| names.bytecode(number)).flatten();
            names.recording.add(context, op, &time);
        }
    }
    if let Some(time) = time(block::OUTSIDE) {
        names.recording.add(context, None, &time);
    }
    if let Some(time) = time(marker::IN_JIT) {
        let jit_code = names.recording.phase(context, Phase::JitCode);
        names.recording.add(jit_code, None, &time);
    }
}
