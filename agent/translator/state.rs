//! What is known, at one point of translated code, about the instructions that have run and are not counted yet.
//!
//! Counting is put off for as long as the number is a constant. New code takes over the number of the jump that
//! first led to it, so only joins, calls, returns and indirect jumps have to add anything.

use crate::x86_64::glue::Lane;

/// Where those instructions will go.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub enum Ledger {
    /// There are none: this is opcost's code.
    #[default]
    Nobody,
    /// To the current account, as an op's own. That is this one, unless this is 0.
    Own { account: u32 },
    /// To the current account, as what an op called; and to this counter of a C function, unless it is 0.
    Called { function: u32 },
    /// To this account, as an op's own. XMM15 is empty, and the current account is out of date.
    Op { account: u32 },
    /// To the current account, as an op's own. XMM15 is empty.
    CurrentOp,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct State {
    pub ledger: Ledger,
    pub pending: i16,
    /// While this is above 0, the code is a copy for one op alone, which nothing else joins. Each jump takes one.
    pub privacy: u8,
    /// What ops have paid, or put in their own accounts, and the thread's stretch has not had yet.
    pub owed: i8,
}

impl Ledger {
    /// The account, or 0 if that is not known here.
    pub fn account(self) -> u32 {
        if let Self::Own { account } | Self::Op { account } = self { account } else { 0 }
    }

    /// The lane of XMM15, and the counter of a C function or 0.
    pub fn lane(self) -> (Lane, u32) {
        match self {
            Self::Called { function } => (Lane::Called, function),
            _ => (Lane::Own, 0),
        }
    }
}

impl State {
    pub fn after_jump(self) -> Self {
        Self { privacy: self.privacy.saturating_sub(1), ..self }
    }
}

/// Why there is no translation of an address.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Stop {
    /// Running it will fault.
    NotCode,
    /// Its unit had no room left within reach, and has been dropped. A new one can start elsewhere.
    Crowded,
    /// The translator cannot go on, for this reason: one of `layout::fault`.
    Aside(u64),
}
