//! Translates calls.

use super::arrival::{PRIVACY, Progress};
use super::cache::{ExitKind, Situation};
use super::fragment::Fragment;
use super::marks::{Owner, Shortcut};
use super::state::{Ledger, State};
use super::unit::Joining;
use crate::x86_64::assembler::Head;
use crate::x86_64::glue::{Source, reaches};
use crate::x86_64::tables::Transfer;

impl Fragment<'_> {
    pub fn try_shortcut(&mut self, called: usize, next: usize) {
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

    pub fn call(&mut self, source: Source<'_>, next: usize) -> Progress {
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
}
