//! Translates the program's instructions, from one address on, for as long as they follow each other.

use super::arrival::{Arrival, MOST_PENDING, Progress};
use super::cache::{Exit, ExitKind, Situation};
use super::fragment::Fragment;
use super::marks::Owner;
use super::state::{State, Stop};
use crate::block::Block;
use crate::sys::peek;
use crate::x86_64::decode::{Bytes, Instruction, Kind, Vector15, decode};
use crate::x86_64::glue::{Source, reaches};
use crate::x86_64::plain::plain_length;

/// The instruction being translated.
#[derive(Clone, Copy)]
struct Current<'a> {
    instruction: &'a Instruction,
    bytes: &'a Bytes,
    /// The address after it.
    next: usize,
}

impl Fragment<'_> {
    pub fn fill(&mut self, mut arrival: Arrival) -> Result<(), Stop> {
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
    pub fn step_to(&mut self, next: usize, flow: Progress) -> Progress {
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

    pub fn state_if_taken(&self) -> State {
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

    /// Where an indirect call goes, if that is stored among code which cannot change. JITs call so.
    fn constant_target(&self, Current { instruction, bytes, next }: Current<'_>) -> Option<usize> {
        let operand = (instruction.relative && instruction.segment == 0)
            .then(|| instruction.operand_address(bytes, next))?;
        let is_constant = !self.area.access.is_volatile()
            && (self.area.range.start..self.area.range.end - 7).contains(&operand);
        // SAFETY: it is in the area, which is readable.
        is_constant.then(|| unsafe { peek(operand) })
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
