//! What a fragment does where a block may start: follow the marks, join code that exists, or begin new code.

use super::cache::{Exit, ExitKind, Lead};
use super::fragment::{Fragment, Piece, Zone};
use super::functions::Functions;
use super::marks::{Opening, Owner};
use super::state::{Ledger, State, Stop};
use super::unit::Joining;
use crate::x86_64::crossing::scope_return_address;
use crate::x86_64::decode::{Bytes, Kind, decode};
use crate::x86_64::glue::Source;

/// No more than this is left pending, so that any two states differ by what one instruction can add.
pub const MOST_PENDING: i16 = 140;
/// How many jumps an op's own copy of its code follows, its probe's included.
pub const PRIVACY: u8 = 5;
/// A check of code that can change ends once it covers this many bytes.
const CHECKED_BYTES: usize = 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Arrival {
    Jump,
    Call,
    /// The instruction is to be translated once more, in the state that it had.
    Again,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Progress {
    /// The next instruction follows in the same note.
    Straight,
    /// A block may start at the next instruction.
    Block,
    /// The fragment is complete.
    End,
}

impl Fragment<'_> {
    pub fn arrive(&mut self, arrival: Arrival) -> Result<Progress, Stop> {
        self.end_run();
        self.make_room()?;
        let from_probe = self.zone.owner == Owner::Probe;
        let Some(opening) = self.find_zone() else {
            self.settle();
            self.jump_by_lookup(Source::Address(self.address));
            return Ok(Progress::End);
        };
        let flow = match opening {
            _ if arrival == Arrival::Again => self.begin_block(None)?,
            Some(Opening::Scope { watcher: Some(watcher), .. }) if !from_probe => {
                self.settle();
                self.glue.bank(&mut self.cursor.code);
                self.jump_by_lookup(Source::Address(watcher));
                Progress::End
            }
            Some(opening) => self.open_at_mark(opening, arrival)?,
            None => self.join_or_begin()?,
        };
        Ok(flow)
    }

    /// The first address at which [`Self::arrive`] is needed again.
    pub fn limit(&self) -> usize {
        let awaited = self.open.iter().map(|edge| edge.address).filter(|&address| address > self.address);
        awaited.chain(self.piece.as_ref().map(|piece| piece.range.end)).fold(self.zone.range.end, usize::min)
    }

    /// Returns what opens here, or `None` if the address is not the unit's.
    fn find_zone(&mut self) -> Option<Option<Opening>> {
        let address = self.address;
        if self.zone.range.start < address && address < self.zone.range.end {
            return Some(None);
        }
        if !self.area.range.contains(&address) {
            let areas = &self.engine.areas;
            self.area = areas.find(address).filter(|area| area.unit == Some(self.unit_number))?.clone();
            let next = areas.find(self.area.range.end).map(|next| next.access);
            let goes_on = next.is_some_and(|next| next.is_executable() && next.is_readable());
            self.readable_end = self.area.range.end + if goes_on { size_of::<Bytes>() } else { 0 };
        }
        let (marked, mark) = self.engine.marks.around(address);
        let mut range = marked.start.max(self.area.range.start)..marked.end.min(self.area.range.end);
        let ledger = match mark.owner {
            Owner::Library => {
                let (function, ledger) = self.function();
                range = range.start.max(function.start)..range.end.min(function.end);
                ledger
            }
            Owner::Op(account) => Ledger::Own { account: account.unwrap_or(0) },
            Owner::Probe | Owner::Agent => Ledger::Nobody,
        };
        self.zone = Zone { range, owner: mark.owner, ledger };
        Some(mark.opening.filter(|_| marked.start == address))
    }

    /// The extent of the C function here, as far as that matters, and its ledger.
    fn function(&mut self) -> (core::ops::Range<usize>, Ledger) {
        if !self.engine.counts_functions {
            return (0..usize::MAX, Ledger::Called { function: 0 });
        }
        let functions = self
            .unit
            .functions
            .get_or_insert_with(|| Functions::of(self.address, self.area.access.from_file));
        let (range, function) = functions.around(self.address);
        (range, Ledger::Called { function })
    }

    fn join_or_begin(&mut self) -> Result<Progress, Stop> {
        let may_be_private =
            matches!(self.zone.owner, Owner::Op(_) | Owner::Probe) && !self.area.access.is_volatile();
        if self.state.privacy > 0 && self.state.pending < MOST_PENDING && may_be_private {
            return self.begin_block(None);
        }
        self.end_privacy();
        // A probe in the midst of an op's code changes nothing.
        if let (Owner::Probe, Ledger::Own { account: 1.. }) = (self.zone.owner, self.state.ledger)
            && self.unit.blocks.find(self.address, false).is_none()
        {
            return self.begin_block(None);
        }
        if self.state.ledger != self.zone.ledger {
            self.adjust_to(0);
            self.state.ledger = self.zone.ledger;
        }
        if let Some(block) = self.unit.blocks.find(self.address, false) {
            self.join(block);
            return Ok(Progress::End);
        }
        // Better to add here than to send a jump through code that adds.
        let (address, ledger) = (self.address, self.state.ledger);
        let fits =
            |state: State| (state.ledger, state.privacy) == (ledger, 0) && state.pending < MOST_PENDING;
        let jump = self
            .open
            .iter()
            .find(|edge| (edge.address, edge.kind) == (address, ExitKind::Jump) && fits(edge.state));
        let own = if self.state.pending < MOST_PENDING { self.state.pending } else { 0 };
        self.adjust_to(jump.map_or(own, |edge| edge.state.pending));
        let (state, here) = (self.state, self.cursor.code.here());
        for edge in self
            .open
            .extract_if(.., |edge| (edge.address, edge.kind, edge.state) == (address, ExitKind::Jump, state))
        {
            // SAFETY: the link is in this chunk, and the block is about to be.
            unsafe { edge.link.point_at(here) };
        }
        self.begin_block(Some(Joining::Plain))
    }

    fn open_at_mark(&mut self, opening: Opening, arrival: Arrival) -> Result<Progress, Stop> {
        match opening {
            // Code that calls an op goes on when that returns.
            Opening::Op { .. } if arrival == Arrival::Call => self.open_scope(None, false),
            Opening::Op { .. } => self.close_op(),
            _ => self.settle(),
        }
        if opening == Opening::Native {
            self.exit(ExitKind::Native);
            self.glue.return_to_caller(&mut self.cursor.code);
            return Ok(Progress::End);
        }
        if let Some(block) = self.unit.blocks.find(self.address, false) {
            self.join(block);
            return Ok(Progress::End);
        }
        self.make_room()?;
        if let Opening::Op { account, prepaid } = opening {
            let ledger = account.map_or(Ledger::CurrentOp, |account| Ledger::Op { account });
            if i8::try_from(i16::from(self.state.owed) + prepaid).is_err() {
                self.pay_down_to(0);
            }
            self.owe(prepaid);
            self.state = State { ledger, pending: -prepaid, privacy: PRIVACY, owed: self.state.owed };
            self.lead = Lead::Prepayment;
            return self.begin_block(Some(Joining::Opening));
        }
        self.state = State { ledger: self.zone.ledger, ..State::default() };
        let lead =
            if let Opening::Scope { watcher: Some(_), .. } = opening { Lead::Watcher } else { Lead::Other };
        self.lead = lead;
        let note = self.begin_run();
        self.unit.blocks.insert(self.address, note, Joining::Opening);
        self.end_run();
        match opening {
            Opening::Scope { account, passes_words, .. } => self.open_scope(account, passes_words),
            Opening::Interlude(account) => {
                self.glue.bank(&mut self.cursor.code);
                self.glue.set_account(&mut self.cursor.code, account);
            }
            _ => {}
        }
        // Until its first dispatch, the evaluation function is something that an op has called.
        if matches!(opening, Opening::Scope { .. }) && self.zone.owner == Owner::Op(None) {
            self.state = State { ledger: self.function().1, privacy: 2 * PRIVACY, ..State::default() };
        }
        self.lead = lead;
        self.begin_block(None)
    }

    fn open_scope(&mut self, account: Option<u32>, passes_words: bool) {
        self.glue.open_scope(&mut self.cursor.code, account, passes_words, scope_return_address());
    }

    /// Begins a run, which other code may join if `joining` says how.
    fn begin_block(&mut self, joining: Option<Joining>) -> Result<Progress, Stop> {
        self.make_room()?;
        let is_volatile = self.area.access.is_volatile();
        if is_volatile {
            self.code().head();
        }
        let note = self.begin_run();
        joining.into_iter().for_each(|joining| self.unit.blocks.insert(self.address, note, joining));
        if is_volatile {
            self.end_run();
            self.check_piece();
            self.make_room()?;
            self.begin_run();
        }
        Ok(Progress::Straight)
    }

    /// Writes a check that the code is as it is now, up to the first instruction that could change what follows.
    fn check_piece(&mut self) {
        let mut piece = Piece { range: self.address..self.address, bytes: self.read() };
        while let Some(bytes) = piece.bytes[piece.range.len()..].first_chunk() {
            let instruction = decode(bytes);
            piece.range.end = (piece.range.end + instruction.length.min(15)).min(self.readable_end);
            let is_last = instruction.kind != Kind::Plain || instruction.may_store;
            if is_last || piece.range.len() >= CHECKED_BYTES || piece.range.end >= self.area.range.end {
                break;
            }
        }
        let (exit, changed): (Exit, _) = (self.exit_here(ExitKind::Changed), self.cursor.side.here());
        self.glue.give_back(&mut self.cursor.side, 2);
        self.cursor.write_exit(self.glue, exit);
        self.glue.borrow(&mut self.cursor.code, 2);
        self.glue.check_bytes(
            &mut self.cursor.code,
            self.address,
            &piece.bytes[..piece.range.len()],
            changed,
        );
        self.glue.give_back(&mut self.cursor.code, 2);
        self.piece = Some(piece);
    }

    /// The program's bytes from the next instruction on, with zeros for any that cannot be read.
    #[inline]
    pub fn read<const N: usize>(&self) -> [u8; N] {
        let length = self.readable_end - self.address;
        // SAFETY: the areas say that the memory is readable, and the program cannot unmap it while the lock is held.
        unsafe {
            if length >= N {
                return crate::sys::peek(self.address);
            }
            core::array::from_fn(
                |index| if index < length { crate::sys::peek(self.address + index) } else { 0 },
            )
        }
    }
}
