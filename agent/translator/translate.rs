//! Translates the program's instructions, from one address on, for as long as they follow each other.

use super::arrival::{Arrival, MOST_PENDING, PRIVACY, Progress};
use super::banking::accounts;
use super::cache::{Exit, ExitKind, Situation};
use super::engine::{Engine, VM_UNIT};
use super::fragment::Fragment;
use super::marks::{Owner, Shortcut};
use super::state::{Ledger, State, Stop};
use super::targets::WaysIn;
use super::unit::Joining;
use super::usual_path::starts_with_call;
use crate::block::Block;
use crate::shared::layout::{account, fault};
use crate::sys::peek;
use crate::x86_64::assembler::Head;
use crate::x86_64::decode::{Bytes, Instruction, Kind, Vector15, decode};
use crate::x86_64::glue::{Source, reaches};
use crate::x86_64::plain::plain_length;
use crate::x86_64::tables::Transfer;
use crate::x86_64::waiting::{LONGEST_WAIT, round_of_waiting};
use core::ops::Range;

/// The instruction being translated.
#[derive(Clone, Copy)]
struct Current<'a> {
    instruction: &'a Instruction,
    bytes: &'a Bytes,
    /// The address after it.
    next: usize,
}

impl Engine {
    /// Has `write` add a fragment to a unit, and returns its entry.
    fn add_fragment(
        &mut self,
        unit_number: u32,
        address: usize,
        state: State,
        write: impl FnOnce(&mut Fragment<'_>) -> Result<(), Stop>,
    ) -> Result<usize, Stop> {
        let mut unit = self.units.remove(&unit_number).ok_or(Stop::NotCode)?;
        let entry = Fragment::new(self, &mut unit, unit_number, address, state).and_then(|mut fragment| {
            write(&mut fragment)?;
            fragment.finish()
        });
        let could_move = unit_number != VM_UNIT && !unit.chunks.is_empty();
        if entry == Err(Stop::Aside(fault::NO_ROOM_FOR_CODE)) && could_move {
            self.areas.forget_unit(unit_number);
            unit.targets.iter().for_each(|target| self.targets.withdraw(target));
            return Err(Stop::Crowded);
        }
        self.units.insert(unit_number, unit);
        entry
    }

    /// Code in a unit that goes on from `address`.
    pub fn translate(
        &mut self,
        unit: u32,
        address: usize,
        state: State,
        arrival: Arrival,
    ) -> Result<usize, Stop> {
        self.add_fragment(unit, address, state, |fragment| fragment.fill(arrival))
    }

    /// Code that any transfer to `address` can go to, with all counted.
    pub fn target(&mut self, transfer: Transfer, address: usize) -> Result<usize, Stop> {
        match self.targets.find(transfer, address) {
            Some(known) => Ok(known.code),
            None => self.add_target(transfer, address, false),
        }
    }

    /// The same, and lookups will find it from now on.
    pub fn add_landing(&mut self, transfer: Transfer, address: usize) -> Result<usize, Stop> {
        match self.targets.find(transfer, address) {
            Some(known) if known.landing != 0 => Ok(known.code),
            _ => self.add_target(transfer, address, true),
        }
    }

    fn add_target(&mut self, transfer: Transfer, address: usize, with_landing: bool) -> Result<usize, Stop> {
        let original = self.gates.get(&address).copied().unwrap_or(address);
        let (unit, known) = (self.unit_at(original)?, self.targets.find(transfer, address));
        let entry = self.add_fragment(unit, original, State::default(), |fragment| {
            if with_landing {
                fragment.landing(address, transfer);
            }
            match known {
                Some(known) => _ = fragment.code().jump(known.code),
                None => {
                    fragment.fill(if transfer == Transfer::Call { Arrival::Call } else { Arrival::Jump })?
                }
            }
            Ok(())
        });
        if entry == Err(Stop::Crowded) {
            return self.add_target(transfer, address, with_landing);
        }
        let entry = entry?;
        let new = if with_landing { WaysIn::at_landing(entry) } else { WaysIn { code: entry, landing: 0 } };
        let translation = WaysIn { code: known.unwrap_or(new).code, ..new };
        let target = self.targets.publish(transfer, address, translation)?;
        self.units.entry(unit).and_modify(|unit| unit.targets.push(target));
        Ok(translation.code)
    }

    /// The code to call for a function of the VM's, while another unit is being added to.
    fn vm_function(&mut self, address: usize) -> Option<usize> {
        self.areas.find(address).filter(|area| area.unit == Some(VM_UNIT))?;
        self.target(Transfer::Call, address).ok()
    }
}

impl Fragment<'_> {
    fn fill(&mut self, mut arrival: Arrival) -> Result<(), Stop> {
        if arrival == Arrival::Call {
            self.glue.drop_own_return_address(&mut self.cursor.code);
        }
        while self.arrive(arrival)? != Progress::End {
            let (limit, mut flow) = (self.limit(), Progress::Straight);
            while flow == Progress::Straight {
                if !self.copy_plain(limit) {
                    flow = self.instruction(arrival)?;
                }
                arrival = Arrival::Jump;
                let is_due = self.address >= limit || self.state.pending >= MOST_PENDING || !self.has_room();
                if flow == Progress::Straight && is_due {
                    flow = Progress::Block;
                }
            }
            if flow == Progress::End {
                break;
            }
        }
        Ok(())
    }

    /// Copies the next few instructions that start before `limit`, if they are of the commonest kind.
    fn copy_plain(&mut self, limit: usize) -> bool {
        /// With the longest instruction, no more than [`BYTES_AT_ONCE`].
        const LAST_START: usize = BYTES_AT_ONCE - 16;
        const BYTES_AT_ONCE: usize = 64;
        if self.piece.is_some() || self.address + BYTES_AT_ONCE > self.area.range.end {
            return false;
        }
        let (start, end) = (self.address, limit.min(self.address + LAST_START));
        let (mut address, mut count) = (start, 0);
        // SAFETY: the bytes are in the area, which is readable.
        while let Some(length) = plain_length(unsafe { peek(address) }).filter(|_| address < end) {
            (address, count) = (address + length, count + 1);
        }
        // SAFETY: as above.
        self.code().first::<BYTES_AT_ONCE>(address - start, unsafe { peek(start) });
        self.state.pending += count * self.weight();
        self.address = address;
        count > 0
    }

    fn instruction(&mut self, arrival: Arrival) -> Result<Progress, Stop> {
        let checked = self
            .piece
            .as_ref()
            .and_then(|piece| piece.bytes[self.address - piece.range.start..].first_chunk());
        let bytes: Bytes = checked.copied().unwrap_or_else(|| self.read());
        let instruction = decode(&bytes);
        let next = self.address + instruction.length;
        let current = Current { instruction: &instruction, bytes: &bytes, next };
        let is_far =
            instruction.relative && !reaches(&self.cursor.code, instruction.operand_address(&bytes, next));
        self.unit.straddles |= next > self.area.range.end;
        let kind = match instruction.kind {
            _ if next > self.readable_end => Kind::Unsupported,
            _ if instruction.uses_gs && self.weight() == 1 => return Ok(self.give_up(ExitKind::UsesGs)),
            Kind::Plain if instruction.vector15 == Vector15::Untouched && !is_far => {
                self.copy(current);
                return Ok(self.step_to(next, Progress::Straight));
            }
            kind => kind,
        };
        if kind == Kind::Trap {
            self.copy(current);
        }
        self.end_run();
        let target = |distance: i32| next.wrapping_add_signed(distance as isize);
        let operand = Source::Operand { instruction: &instruction, bytes: &bytes, next };
        match kind {
            Kind::Plain => self.borrow_for(current, is_far),
            Kind::Nop => {}
            Kind::Trap => {
                self.step_to(next, Progress::End);
                let link = self.code().jump(0);
                self.leave_open(link, ExitKind::Jump, next, self.state);
                return Ok(Progress::End);
            }
            Kind::Branch { condition, distance } if self.skips_a_call(next..target(distance)) => {
                self.branch(condition ^ 1, next);
                return Ok(self.step_to(target(distance), Progress::Block));
            }
            Kind::Branch { condition, distance } if let Some(round) = self.waits(target(distance)..next) => {
                self.branch(condition ^ 1, next);
                self.count_as_idle(round);
                return Ok(self.step_to(target(distance), Progress::Block));
            }
            Kind::Branch { condition, distance } => self.branch(condition, target(distance)),
            Kind::ShortBranch { distance } => {
                let link = self.glue.short_branch(&mut self.cursor.code, &instruction, &bytes);
                self.leave_open(link, ExitKind::Jump, target(distance), self.state_if_taken());
            }
            Kind::Jump { distance } => {
                (self.state, self.address) = (self.state_if_taken(), target(distance));
                return Ok(Progress::Block);
            }
            Kind::Call { distance } => {
                self.try_shortcut(target(distance), next);
                return Ok(self.call(Source::Address(target(distance)), next));
            }
            Kind::IndirectCall => {
                let word = bytes[..instruction.length].last_chunk().filter(|_| instruction.uses_gs);
                if let (Some(&word), Some(block)) = (word, Block::current()) {
                    self.try_shortcut(block.get(u32::from_le_bytes(word)), next);
                }
                return Ok(self.call(self.constant_target(current).map_or(operand, Source::Address), next));
            }
            Kind::IndirectJump | Kind::Return { .. } => {
                self.leave_indirectly(current, arrival);
                return Ok(Progress::End);
            }
            Kind::SystemCall => self.system_call(current),
            Kind::Pause => {
                self.settle_ahead();
                self.exit(ExitKind::Pause);
                self.copy(current);
            }
            Kind::Repeated { shift } => self.repeat(current, shift),
            Kind::ClearsUpperHalves => {
                self.copy(current);
                self.glue.clear_upper_half(&mut self.cursor.code);
            }
            Kind::Unsupported => return Ok(self.give_up(ExitKind::Unsupported)),
        }
        Ok(self.step_to(next, Progress::Block))
    }

    #[inline]
    fn step_to(&mut self, next: usize, flow: Progress) -> Progress {
        self.state.pending += self.weight();
        self.address = next;
        flow
    }

    #[inline]
    fn copy(&mut self, Current { instruction, bytes, next }: Current<'_>) {
        self.glue.copy(&mut self.cursor.code, instruction, bytes, next);
    }

    fn give_up(&mut self, kind: ExitKind) -> Progress {
        self.end_run();
        self.exit(kind);
        Progress::End
    }

    fn state_if_taken(&self) -> State {
        State { pending: self.state.pending + self.weight(), ..self.state }.after_jump()
    }

    fn borrow_for(&mut self, current: Current<'_>, is_far: bool) {
        let (Current { instruction, bytes, next }, glue) = (current, self.glue);
        let register = is_far.then(|| glue.borrow_for_operand(self.code(), instruction, bytes, next));
        glue.lend_vector(self.code(), instruction.vector15);
        self.note(Situation::Borrowing { vector: instruction.vector15, register });
        match register {
            Some(register) => glue.copy_through(self.code(), instruction, bytes, register),
            None => self.copy(current),
        }
        glue.reclaim_vector(self.code(), instruction.vector15);
        register.into_iter().for_each(|register| glue.give_back_for_operand(self.code(), register));
    }

    fn branch(&mut self, condition: u8, target: usize) {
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
    fn skips_a_call(&self, skipped: Range<usize>) -> bool {
        let is_template = matches!(self.zone.owner, Owner::Op(Some(_))) && self.state.privacy > 0;
        // SAFETY: the zone is in an area that is readable, and a trace goes on after any template.
        is_template && skipped.end <= self.zone.range.end && unsafe { starts_with_call(skipped) }
    }

    /// The instructions in a round of a loop, if that only waits.
    fn waits(&self, round: Range<usize>) -> Option<i16> {
        let is_short = (1..=LONGEST_WAIT).contains(&round.len()) && round.start >= self.zone.range.start;
        if !is_short || self.zone.owner != Owner::Library || self.area.access.is_volatile() {
            return None;
        }
        // SAFETY: the loop is in the zone, up to an instruction that has been read.
        round_of_waiting(unsafe { core::slice::from_raw_parts(round.start as *const u8, round.len()) })
    }

    /// Moves the last few instructions from the current account to that of idle loops. Their function keeps them.
    fn count_as_idle(&mut self, instructions: i16) {
        self.state.pending -= instructions;
        for counter in [accounts().idle + account::CALLED, self.state.ledger.lane().1] {
            if counter != 0 {
                self.glue.add_to_counter(&mut self.cursor.code, counter, instructions);
            }
        }
    }

    fn try_shortcut(&mut self, called: usize, next: usize) {
        const IF_ZERO: u8 = 4;
        let shortcut = self.engine.shortcuts.iter().find(|shortcut| shortcut.called == called);
        if let Some(&Shortcut { function, .. }) =
            shortcut.filter(|_| self.weight() == 0 && self.state.pending == 0)
        {
            self.pay_down_to(0);
            self.code().call_far(function);
            self.branch(IF_ZERO, next);
        }
    }

    /// Where an indirect call goes, if that is stored among code which cannot change. JITs call so.
    fn constant_target(&self, Current { instruction, bytes, next }: Current<'_>) -> Option<usize> {
        let operand = (instruction.relative && instruction.segment == 0)
            .then(|| instruction.operand_address(bytes, next))?;
        let is_constant = !self.area.access.is_volatile()
            && (self.area.range.start..self.area.range.end - 7).contains(&operand);
        // SAFETY: it is in the area, which is readable.
        is_constant.then(|| unsafe { peek(operand) })
    }

    fn call(&mut self, source: Source<'_>, next: usize) -> Progress {
        // That only asks for its own address.
        if matches!(source, Source::Address(target) if target == next) {
            self.code().push_address(next);
            return self.step_to(next, Progress::Block);
        }
        let (is_stable, ledger) = (!self.area.access.is_volatile(), self.state.ledger);
        let own = Ledger::Own { account: ledger.account() };
        self.settle_ahead();
        let first = self.unit.blocks.find(self.address, true).filter(|_| is_stable);
        // SAFETY: blocks are the unit's notes.
        let first = first.map(|block| (block, unsafe { self.engine.cache.noted(block.0) }));
        if let Some((block, _)) =
            first.filter(|(_, (_, state))| [self.zone.ledger, own].contains(&state.ledger))
        {
            self.join(block);
            return Progress::End;
        }
        // What follows the call can be one op's alone, until another op makes it too.
        let is_private =
            is_stable && first.is_none() && ledger.account() != 0 && self.zone.owner == Owner::Op(None);
        self.state.ledger = if is_private { own } else { self.zone.ledger };
        if is_private {
            self.code().head();
        }
        self.replaced.extend(first.map(|(_, (code, _))| (Head(code), self.cursor.code.here())));
        // The VM's unit is never dropped, so any other may call straight into it.
        let direct = match source {
            Source::Address(target) if self.is_in_unit(target) => {
                Some((target, self.engine.targets.find(Transfer::Call, target).map(|known| known.code)))
            }
            Source::Address(target) => self.engine.vm_function(target).map(|code| (target, Some(code))),
            _ => None,
        };
        let start = if direct.is_some() {
            self.note(Situation::Calling { looks_up: false })
        } else {
            self.begin_run()
        };
        self.end_run();
        if is_stable {
            self.unit.blocks.insert(self.address, start, Joining::Call);
        }
        if direct.is_none() {
            self.look_up(source);
            self.note(Situation::Calling { looks_up: true });
        }
        self.code().push_address(next);
        self.cursor.end_note();
        match direct {
            None => self.glue.go_through_slot(&mut self.cursor.code, Transfer::Call),
            Some((_, Some(code))) if reaches(&self.cursor.code, code) => _ = self.code().call(code),
            Some((_, Some(code))) => self.code().call_far(code),
            Some((target, None)) => {
                let link = self.code().call(0);
                self.leave_open(link, ExitKind::Call, target, State::default());
            }
        }
        let landing = self.landing(next, Transfer::Jump);
        // At the end of a unit, what follows the landing looks `next` up, and must not find itself.
        if self.is_in_unit(next) {
            self.returns.push((next, landing));
        }
        self.state.privacy = if is_private { PRIVACY } else { 0 };
        self.step_to(next, Progress::Block)
    }

    fn leave_indirectly(&mut self, current: Current<'_>, arrival: Arrival) {
        let Current { instruction, bytes, next } = current;
        let operand = Source::Operand { instruction, bytes, next };
        let may_dispatch =
            self.zone.owner == Owner::Op(None) && !instruction.relative && arrival != Arrival::Again;
        if instruction.kind == Kind::IndirectJump && may_dispatch {
            return self.dispatch(current, operand);
        }
        self.settle_ahead();
        match instruction.kind {
            Kind::Return { dropped: 0 } => self.glue.return_to_caller(&mut self.cursor.code),
            Kind::Return { dropped } => self.jump_by_lookup(Source::Stack(dropped)),
            _ => self.jump_by_lookup(operand),
        }
    }

    /// The dispatch table holds translations, so a jump through it needs no lookup. Whether this is such a jump
    /// shows when it is first taken, and until then its start is diverted.
    fn dispatch(&mut self, current: Current<'_>, operand: Source<'_>) {
        let head = self.code().head();
        let (exit, stub): (Exit, _) = (self.exit_here(ExitKind::Dispatch), self.cursor.side.here());
        self.state.pending += 1;
        self.close_op();
        self.pay_down_to(0);
        self.copy(current);
        self.code().fill_out(head);
        self.glue.peek_at_target(&mut self.cursor.side, operand);
        self.cursor.write_exit(self.glue, exit);
        // SAFETY: no thread has run the code yet.
        let first_bytes = unsafe { head.divert(stub) };
        self.cursor.side.bytes(first_bytes);
    }

    fn system_call(&mut self, current: Current<'_>) {
        self.unit.has_system_call = true;
        self.settle_ahead();
        let watched = self.glue.divert_watched_call(&mut self.cursor.code);
        if self.weight() == 1 {
            self.glue.count_system_call(&mut self.cursor.code);
        }
        // A signal must be able to come just before and just after: the call may block, or be restarted.
        self.begin_run();
        self.copy(current);
        self.end_run();
        self.write_exit(watched, self.exit_here(ExitKind::SystemCall));
        self.glue.after_system_call(&mut self.cursor.code, current.next);
    }

    /// Charges for the most that it can repeat, and takes back what it did not.
    fn repeat(&mut self, current: Current<'_>, shift: u8) {
        if self.weight() == 0 {
            self.begin_run();
            return self.copy(current);
        }
        self.end_privacy();
        let (lane, function) = self.state.ledger.lane();
        self.glue.add_repeats(&mut self.cursor.code, lane, function, shift, false);
        self.note(Situation::Repeating { shift });
        self.copy(current);
        if shift == 0 {
            self.glue.add_repeats(&mut self.cursor.code, lane, function, 0, true);
            self.state.pending += 1;
        }
    }
}
