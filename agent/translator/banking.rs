//! Counting from inside the translator, where translated code would have.

use super::state::{Ledger, State};
use crate::block::Block;
use crate::lock::Fixed;
use crate::shared::layout::{account, stretch};
use crate::x86_64::glue::Lane;
use crate::x86_64::local::Local;

/// A wait is at most this many instructions from the last.
const LONGEST_SPIN: i64 = 128;

/// The accounts of what no op sets off.
#[derive(Clone, Copy, Default)]
pub struct Accounts {
    /// The VM's own threads, outside any op.
    pub outside: u32,
    /// Other threads, outside any op.
    pub foreign_threads: u32,
    /// Loops that only wait.
    pub idle: u32,
}

pub static ACCOUNTS: Fixed<Accounts> = Fixed::new();

pub fn accounts() -> Accounts {
    ACCOUNTS.get().copied().unwrap_or_default()
}

pub fn block(local: &Local) -> Block {
    // SAFETY: a `Local` lies below a block.
    unsafe { Block::at(local.block()) }
}

/// Counts `amount` as translated code with this ledger would.
pub fn count(local: &Local, ledger: Ledger, amount: i64) {
    if let Ledger::Op { account } = ledger {
        local.account.set(account as usize);
    }
    let (mut unbanked, (lane, function)) = (local.unbanked().get(), ledger.lane());
    let part = if lane == Lane::Own { &mut unbanked.own } else { &mut unbanked.called };
    *part = part.wrapping_add(amount);
    local.unbanked().set(unbanked);
    if function != 0 {
        block(local).add(function, amount as u64);
    }
}

/// Counts what is pending, and empties XMM15.
pub fn settle(local: &Local, state: State) {
    count(local, state.ledger, state.pending.into());
    block(local).add(stretch::PAID, state.owed as u64);
    bank(local);
}

pub fn bank(local: &Local) {
    bank_in(local, local.account.get() as u32);
}

fn bank_in(local: &Local, into: u32) {
    let unbanked = local.unbanked().take();
    block(local).add(into + account::OWN, unbanked.own as u64);
    block(local).add(into + account::CALLED, unbanked.called as u64);
    if into != accounts().idle {
        block(local).add(stretch::PAID, (unbanked.own + unbanked.called) as u64);
    }
}

pub fn bank_system_call(local: &Local) {
    bank(local);
    block(local).add(local.account.get() as u32 + account::SYSTEM_CALLS, 1);
}

/// The thread says that it is waiting. How often it does depends on other threads, so a short way here is idle.
pub fn bank_wait(local: &Local, is_system_call: bool) {
    let unbanked = local.unbanked().get();
    let is_spin = unbanked.own == 0 && unbanked.called <= LONGEST_SPIN;
    let into = if is_spin { accounts().idle } else { local.account.get() as u32 };
    bank_in(local, into);
    block(local).add(into + account::SYSTEM_CALLS, is_system_call.into());
}
