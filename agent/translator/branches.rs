//! Translates conditional jumps, and tells the loops that only wait.

use super::banking::accounts;
use super::cache::ExitKind;
use super::fragment::Fragment;
use super::marks::Owner;
use super::unit::Joining;
use super::usual_path::starts_with_call;
use crate::shared::layout::account;
use crate::x86_64::waiting::{LONGEST_WAIT, round_of_waiting};
use core::ops::Range;

impl Fragment<'_> {
    pub fn branch(&mut self, condition: u8, target: usize) {
        let is_shared = self.state.privacy == 0 && self.is_in_unit(target);
        let known = self
            .unit
            .blocks
            .find(target, false)
            .filter(|&(_, joining)| is_shared && joining == Joining::Plain);
        // SAFETY: blocks are the unit's notes.
        let known = known.map(|(block, _)| unsafe { self.engine.cache.noted(block) });
        let known = known.filter(|(_, state)| state.ledger == self.state.ledger);
        // A loop's jump is mostly taken, so it pays to add before it.
        if let Some((_, state)) =
            known.filter(|_| target <= self.address && self.zone.range.contains(&target))
        {
            self.adjust_to(state.pending - self.weight());
        }
        let taken = self.state_if_taken();
        match known.filter(|&(_, state)| state == taken) {
            Some((code, _)) => _ = self.code().branch(condition, code),
            None => {
                let link = self.code().branch(condition, 0);
                self.leave_open(link, ExitKind::Jump, target, taken);
            }
        }
    }

    /// A JIT's templates are compiled with no profile, and their jumps around calls are mostly taken.
    pub fn skips_a_call(&self, skipped: Range<usize>) -> bool {
        let is_template = matches!(self.zone.owner, Owner::Op(Some(_))) && self.state.privacy > 0;
        // SAFETY: the zone is in an area that is readable, and a trace goes on after any template.
        is_template && skipped.end <= self.zone.range.end && unsafe { starts_with_call(skipped) }
    }

    /// The instructions in a round of a loop, if that only waits.
    pub fn waits(&self, round: Range<usize>) -> Option<i16> {
        let is_short = (1..=LONGEST_WAIT).contains(&round.len()) && round.start >= self.zone.range.start;
        if !is_short || self.zone.owner != Owner::Library || self.area.access.is_volatile() {
            return None;
        }
        // SAFETY: the loop is in the zone, up to an instruction that has been read.
        round_of_waiting(unsafe { core::slice::from_raw_parts(round.start as *const u8, round.len()) })
    }

    /// Moves the last few instructions from the current account to that of idle loops. Their function keeps them.
    pub fn count_as_idle(&mut self, instructions: i16) {
        self.state.pending -= instructions;
        for counter in [accounts().idle + account::CALLED, self.state.ledger.lane().1] {
            if counter != 0 {
                self.glue.add_to_counter(&mut self.cursor.code, counter, instructions);
            }
        }
    }
}
