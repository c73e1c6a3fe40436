//! What a runtime tells the translator about code: whose it is, and where ops and activities begin.

use alloc::collections::BTreeMap;
use core::ops::Range;

/// Whose instructions these are.
#[derive(Clone, Copy, Default, PartialEq)]
pub enum Owner {
    /// Any code of the program's that is not an op's own.
    #[default]
    Library,
    /// The code of ops, and its account if only one op runs it.
    Op(Option<u32>),
    /// opcost's, between the program's instructions. It is not counted, and no handler may see it.
    Probe,
    /// opcost's own functions. They are not counted.
    Agent,
}

/// What begins at an address. Accounts are offsets in a thread's block.
#[derive(Clone, Copy, PartialEq)]
pub enum Opening {
    /// An op, with its account unless its probe sets one. The flags are dead here. Whoever reads the account adds
    /// `prepaid` instructions for each time that the op began.
    Op { account: Option<u32>, prepaid: i16 },
    /// A function whose return brings the current account back. Until then it may have an account of its own.
    /// All that comes to it goes to its `watcher` instead, if it has one, which gets here through a probe.
    Scope { account: Option<u32>, passes_words: bool, watcher: Option<usize> },
    /// An activity that lasts until the next op.
    Interlude(u32),
    /// A function that is to run untranslated.
    Native,
}

/// What to try before a call that opcost's own code makes, directly or through a word of the block. It is a function that runs untranslated, takes no
/// lock, changes only the flags, and sets the zero flag if the call is needless now.
#[derive(Clone, Copy)]
pub struct Shortcut {
    pub called: usize,
    pub function: usize,
}

/// Holds from an address up to the next mark.
#[derive(Clone, Copy, Default)]
pub struct Mark {
    pub owner: Owner,
    pub opening: Option<Opening>,
}

#[derive(Default)]
pub struct Marks(BTreeMap<usize, Mark>);

impl Marks {
    /// Gives `range`, which has no marks inside it, to an owner.
    pub fn set_owner(&mut self, range: Range<usize>, owner: Owner) {
        if !range.is_empty() {
            self.0.entry(range.end).or_default();
            self.0.entry(range.start).or_default().owner = owner;
        }
    }

    pub fn set_opening(&mut self, address: usize, opening: Opening) {
        let owner = self.around(address).1.owner;
        self.0.insert(address, Mark { owner, opening: Some(opening) });
    }

    /// The mark that holds at `address`, and how far it holds.
    pub fn around(&self, address: usize) -> (Range<usize>, Mark) {
        let (start, mark) =
            self.0.range(..=address).next_back().map_or((0, Mark::default()), |(&at, &mark)| (at, mark));
        (start..self.0.range(address + 1..).next().map_or(usize::MAX, |(&end, _)| end), mark)
    }

    pub fn forget(&mut self, range: Range<usize>) {
        self.0.extract_if(range, |_, _| true).for_each(drop);
    }
}
