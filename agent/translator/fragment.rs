//! A stretch of translated code while it is being written: its room, its count, and its ways in and out.

use super::areas::Area;
use super::cache::{Cursor, Exit, ExitKind, Handle, Lead, Situation, WILDERNESS};
use super::engine::Engine;
use super::marks::Owner;
use super::state::{Ledger, State, Stop};
use super::targets::WaysIn;
use super::unit::{Joining, Unit};
use crate::shared::layout::stretch;
use crate::x86_64::assembler::{Assembler, Head, Link};
use crate::x86_64::decode::Bytes;
use crate::x86_64::glue::{Glue, Source};
use crate::x86_64::tables::Transfer;
use alloc::vec::Vec;
use core::ops::Range;

/// More than the code that is written between two checks for room.
const CODE_ROOM: usize = 256;
/// Likewise beside the code, apart from the stubs of open edges.
const SIDE_ROOM: usize = 320;
const STUB_SIZE: usize = Glue::ENTER_SIZE + size_of::<Exit>();
/// How many edges are kept open, in case the fragment reaches their targets.
const MOST_OPEN: usize = 12;

/// A jump or call to what has no translation yet.
pub struct OpenEdge {
    pub link: Link,
    pub address: usize,
    pub state: State,
    pub kind: ExitKind,
}

/// Addresses that are translated alike.
#[derive(Default)]
pub struct Zone {
    pub range: Range<usize>,
    pub owner: Owner,
    /// That of code which any op may reach.
    pub ledger: Ledger,
}

/// Code that can change, as it was when a check of it was written.
pub struct Piece {
    pub range: Range<usize>,
    pub bytes: [u8; 2 * size_of::<Bytes>()],
}

pub struct Fragment<'a> {
    pub engine: &'a mut Engine,
    pub glue: Glue,
    pub unit: &'a mut Unit,
    pub unit_number: u32,
    pub cursor: Cursor,
    /// Where to jump to run it. If it only jumps on, this is where to.
    pub entry: usize,
    is_empty: bool,

    /// The next instruction, and the state before it.
    pub address: usize,
    pub state: State,
    pub area: Area,
    /// How far its bytes can be read.
    pub readable_end: usize,
    pub zone: Zone,
    pub piece: Option<Piece>,
    /// Whether the last note is of copied instructions, and goes on.
    in_run: bool,
    /// What the next run follows.
    pub lead: Lead,
    pub open: Vec<OpenEdge>,
    /// The program's return addresses, and their landings.
    pub returns: Vec<(usize, usize)>,
    /// Older code that is to jump to this fragment's instead.
    pub replaced: Vec<(Head, usize)>,
}

impl<'a> Fragment<'a> {
    pub fn new(
        engine: &'a mut Engine,
        unit: &'a mut Unit,
        unit_number: u32,
        address: usize,
        state: State,
    ) -> Result<Self, Stop> {
        let cursor = match unit.cursor.take() {
            Some(cursor) if cursor.code.room() >= CODE_ROOM && cursor.side.room() >= SIDE_ROOM => cursor,
            _ => new_chunk(engine, unit, unit_number, address)?,
        };
        Ok(Self {
            glue: engine.glue,
            engine,
            unit,
            unit_number,
            entry: cursor.code.here(),
            cursor,
            is_empty: true,
            address,
            state,
            area: Area { range: 0..0, access: Default::default(), unit: None },
            readable_end: 0,
            zone: Zone::default(),
            piece: None,
            in_run: false,
            lead: Lead::Other,
            open: Vec::new(),
            returns: Vec::new(),
            replaced: Vec::new(),
        })
    }

    /// Makes it ready to run, and returns its entry.
    pub fn finish(mut self) -> Result<usize, Stop> {
        self.close_edges();
        self.unit.cursor = Some(self.cursor);
        for (address, landing) in self.returns {
            let translation = WaysIn::at_landing(landing);
            self.unit.targets.push(self.engine.targets.publish(Transfer::Jump, address, translation)?);
        }
        // SAFETY: each is the start of a call in this unit, and the fragment makes the same call in the same state.
        self.replaced.into_iter().for_each(|(head, code)| _ = unsafe { head.divert(code) });
        Ok(self.entry)
    }

    pub fn code(&mut self) -> &mut Assembler {
        &mut self.cursor.code
    }

    #[inline]
    pub fn has_room(&self) -> bool {
        self.cursor.code.room() >= CODE_ROOM
            && self.cursor.side.room() >= SIDE_ROOM + self.open.len() * STUB_SIZE
    }

    /// Goes on in a new chunk, if this one is nearly full.
    pub fn make_room(&mut self) -> Result<(), Stop> {
        if !self.has_room() {
            self.close_edges();
            let next = new_chunk(self.engine, self.unit, self.unit_number, self.address)?;
            self.code().jump(next.code.here());
            self.cursor = next;
        }
        Ok(())
    }

    /// What each instruction here counts for.
    pub fn weight(&self) -> i16 {
        matches!(self.zone.owner, Owner::Library | Owner::Op(_)).into()
    }

    pub fn note(&mut self, situation: Situation) -> Handle {
        self.end_run();
        self.is_empty = false;
        self.cursor.begin_note(self.address, self.state, situation)
    }

    /// Notes that the state is the program's here, and at each instruction that is copied from now on.
    pub fn begin_run(&mut self) -> Handle {
        let copied = Situation::Copied { counted: self.weight() == 1, lead: core::mem::take(&mut self.lead) };
        let note = self.note(if self.zone.owner == Owner::Probe { Situation::InProbe } else { copied });
        self.in_run = true;
        note
    }

    pub fn end_run(&mut self) {
        if core::mem::take(&mut self.in_run) {
            self.cursor.end_note();
        }
    }

    /// Counts as much as leaves `pending`.
    pub fn adjust_to(&mut self, pending: i16) {
        let amount = core::mem::replace(&mut self.state.pending, pending) - pending;
        let (lane, function) = self.state.ledger.lane();
        if amount != 0 {
            self.glue.add(&mut self.cursor.code, lane, amount);
        }
        if amount != 0 && function != 0 {
            self.glue.add_to_counter(&mut self.cursor.code, function, amount);
        }
    }

    /// Makes what follows fit for any op.
    pub fn end_privacy(&mut self) {
        if let Ledger::Op { account } = self.state.ledger {
            self.glue.set_account(&mut self.cursor.code, account);
        }
        let is_shared = self.zone.owner == Owner::Op(None) && self.state.ledger.account() != 0;
        if is_shared || matches!(self.state.ledger, Ledger::Op { .. } | Ledger::CurrentOp) {
            self.state.ledger = if let Owner::Op(_) = self.zone.owner {
                self.zone.ledger
            } else {
                Ledger::Own { account: 0 }
            };
        }
        self.state.privacy = 0;
        let owed = core::mem::take(&mut self.state.owed);
        if owed != 0 {
            self.glue.add_to_counter(&mut self.cursor.code, stretch::PAID, owed.into());
        }
    }

    /// Counts all that has run.
    pub fn settle(&mut self) {
        self.end_privacy();
        self.adjust_to(0);
    }

    /// Counts all that has run, and the instruction that is about to, which may not come back.
    pub fn settle_ahead(&mut self) {
        self.end_privacy();
        self.adjust_to(-self.weight());
    }

    /// Puts all that has run in the account of the op that is ending. The flags are dead.
    pub fn close_op(&mut self) {
        let State { ledger, pending, .. } = self.state;
        match ledger {
            Ledger::Op { .. } | Ledger::CurrentOp if pending == 0 => {}
            Ledger::Op { account } => self.glue.add_changing_flags(&mut self.cursor.code, account, pending),
            Ledger::CurrentOp => self.glue.add_to_current(&mut self.cursor.code, pending),
            _ => {
                self.settle();
                match ledger.account() {
                    0 => self.glue.bank(&mut self.cursor.code),
                    account => self.glue.bank_in(&mut self.cursor.code, account),
                }
            }
        }
        self.owe(self.state.pending);
        self.state = State { owed: self.state.owed, ..State::default() };
    }

    /// Owes the stretch more. The flags are dead.
    pub fn owe(&mut self, more: i16) {
        if self.glue.keeps_stretch {
            let owed = i16::from(self.state.owed) + more;
            self.state.owed = i8::try_from(owed).unwrap_or_else(|_| {
                self.glue.add_changing_flags(&mut self.cursor.code, stretch::PAID, owed);
                0
            });
        }
    }

    /// Pays the stretch as much as leaves `owed`. The flags are dead.
    pub fn pay_down_to(&mut self, owed: i8) {
        let amount = i16::from(core::mem::replace(&mut self.state.owed, owed)) - i16::from(owed);
        if amount != 0 {
            self.glue.add_changing_flags(&mut self.cursor.code, stretch::PAID, amount);
        }
    }

    /// Takes on the state of a block, and jumps to it.
    pub fn join(&mut self, (block, joining): (Handle, Joining)) {
        // SAFETY: blocks are the unit's notes.
        let (code, state) = unsafe { self.engine.cache.noted(block) };
        if joining != Joining::Opening {
            self.adjust_to(state.pending);
        } else if self.glue.keeps_stretch {
            self.pay_down_to((i16::from(state.owed) + state.pending) as i8);
        }
        if self.is_empty && self.cursor.code.here() == self.entry {
            self.entry = code;
        } else {
            self.code().jump(code);
        }
    }

    /// Has a link that was just written lead to the translator, unless the fragment gets to `address` itself.
    pub fn leave_open(&mut self, link: Link, kind: ExitKind, address: usize, state: State) {
        if self.open.len() == MOST_OPEN {
            let oldest = self.open.remove(0);
            self.close(oldest);
        }
        self.open.push(OpenEdge { link, address, state, kind });
    }

    fn close_edges(&mut self) {
        while let Some(edge) = self.open.pop() {
            self.close(edge);
        }
    }

    fn close(&mut self, OpenEdge { link, address, state, kind }: OpenEdge) {
        self.write_exit(link, Exit { address, state, place: self.cursor.offset(link.0), kind });
    }

    pub fn write_exit(&mut self, link: Link, exit: Exit) {
        // SAFETY: the link is in this chunk, and the stub is about to be.
        unsafe { link.point_at(self.cursor.side.here()) };
        self.cursor.write_exit(self.glue, exit);
    }

    /// An exit that is about the current instruction, and would go on here.
    pub fn exit_here(&self, kind: ExitKind) -> Exit {
        Exit {
            address: self.address,
            state: self.state,
            place: self.cursor.offset(self.cursor.code.here()),
            kind,
        }
    }

    /// Calls on the translator.
    pub fn exit(&mut self, kind: ExitKind) {
        let link = self.code().jump(0);
        self.write_exit(link, self.exit_here(kind));
    }

    /// Gets ready for [`Glue::go_through_slot`]. All must be settled.
    pub fn look_up(&mut self, source: Source<'_>) {
        self.glue.borrow(&mut self.cursor.code, 1);
        self.note(Situation::LookingUp);
        self.glue.load_target(&mut self.cursor.code, source);
        self.cursor.end_note();
        self.glue.choose_slot(&mut self.cursor.code);
    }

    pub fn jump_by_lookup(&mut self, source: Source<'_>) {
        self.look_up(source);
        self.glue.go_through_slot(&mut self.cursor.code, Transfer::Jump);
    }

    /// Writes a landing for `address`, and returns where it is.
    pub fn landing(&mut self, address: usize, transfer: Transfer) -> usize {
        let landing = self.cursor.code.here();
        self.glue.landing(&mut self.cursor.code, address, transfer, self.cursor.chunk.region());
        landing
    }

    pub fn is_in_unit(&self, address: usize) -> bool {
        self.area.range.contains(&address)
            || self.engine.areas.find(address).is_some_and(|area| area.unit == Some(self.unit_number))
    }
}

fn new_chunk(engine: &mut Engine, unit: &mut Unit, number: u32, address: usize) -> Result<Cursor, Stop> {
    let mut near = |anchor| engine.cache.new_chunk(engine.glue, number, address, anchor);
    let cursor = match unit.chunks.first() {
        Some(first) => near(first.0),
        None => near(address).or_else(|_| near(WILDERNESS)),
    }?;
    unit.chunks.push(cursor.chunk);
    Ok(cursor)
}
