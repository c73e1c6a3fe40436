//! Reads what the translator counts, for any VM.

use super::Gains;
use crate::profile::{ContextId, Metric, Phase, Recording, Tally};
use crate::shared::layout::{account, activity, fault};

const PHASES: [(u32, Phase); 7] = [
    (activity::OUTSIDE, Phase::StartExit),
    (activity::FOREIGN_THREADS, Phase::NativeThreads),
    (activity::IDLE, Phase::Idle),
    (activity::GC, Phase::Gc),
    (activity::JIT_COMPILE, Phase::JitCompile),
    (activity::SPECIALIZE, Phase::Specialize),
    (activity::COMPILE, Phase::Compile),
];

const STOPS: [(u64, &str); 8] = [
    (fault::UNFIT_PROCESSOR, "its processor lacks AVX, or it has a shadow stack"),
    (fault::EARLY_THREAD, "a library started a thread before opcost was loaded"),
    (fault::NO_WRITABLE_CODE, "the system forbids memory that is both writable and executable"),
    (fault::NO_ROOM_FOR_CODE, "there was no address space for the translated code"),
    (fault::UNREADABLE_CODE, "its code, or /proc/self/maps, could not be read"),
    (fault::UNKNOWN_INSTRUCTION, "it ran an instruction that opcost cannot translate"),
    (fault::WRITES_THROUGH_PROC, "it opened /proc/self/mem for writing"),
    (fault::VM_CODE_CHANGED, "it changed the interpreter's own code"),
];

pub(crate) fn phase_of(activity: u32) -> Option<Phase> {
    PHASES.into_iter().find(|&(account, _)| account == activity).map(|(_, phase)| phase)
}

/// Why the translator did not start or stepped aside, given bits of [`fault`].
pub(crate) fn reasons_to_stop(faults: u64) -> impl Iterator<Item = &'static str> {
    STOPS.into_iter().filter(move |(bit, _)| faults & bit != 0).map(|(_, reason)| reason)
}

/// A thread that was read in mid-op can owe a few instructions, which the next reading then has too many of.
pub(crate) fn at_least_zero(gain: u64) -> u64 {
    gain.cast_signed().max(0).cast_unsigned()
}

/// `tally`, with the figures of the account at `offset`. Each execution has paid for `prepaid` instructions.
pub(crate) fn with_account(tally: Tally, gains: Gains<'_>, offset: u32, prepaid: u16) -> Tally {
    let own = gains.of(offset + account::OWN).wrapping_add(tally[Metric::Count] * u64::from(prepaid));
    tally
        .with(Metric::OwnInstructions, at_least_zero(own))
        .with(Metric::CalledInstructions, at_least_zero(gains.of(offset + account::CALLED)))
        .with(Metric::Syscalls, gains.of(offset + account::SYSTEM_CALLS))
}

/// Says that instructions are counted, and each activity apart unless its account `is_lost` among the ops.
pub(crate) fn declare_activities(recording: &mut Recording, is_lost: impl Fn(u32) -> bool) {
    let nothing = with_account(Tally::default(), Gains(&[]), 0, 0);
    for (_, phase) in PHASES.into_iter().filter(|&(account, _)| !is_lost(account)) {
        let context = recording.phase(ContextId::ROOT, phase);
        recording.add(context, None, &nothing);
    }
}

/// Adds what belongs to no op. Returns how many of those instructions were in the code of ops all the same.
pub(crate) fn add_activities(recording: &mut Recording, context: ContextId, gains: Gains<'_>) -> u64 {
    let mut in_op_code = 0;
    for (account, phase) in PHASES {
        let tally = with_account(Tally::default(), gains, account, 0);
        let (own, called) = (tally[Metric::OwnInstructions], tally[Metric::CalledInstructions]);
        if own + called + tally[Metric::Syscalls] > 0 {
            let context = recording.phase(context, phase);
            let tally = tally.with(Metric::OwnInstructions, own + called).with(Metric::CalledInstructions, 0);
            recording.add(context, None, &tally);
        }
        in_op_code += own;
    }
    in_op_code
}
