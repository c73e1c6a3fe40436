//! What a query needs to know of where its report is going.

/// What a format can hold. The default is a short text for people.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Medium {
    /// Programs read it, so figures are exact and no row is left out.
    pub for_programs: bool,
    /// A row can open to tables of its own.
    pub nests: bool,
    /// Its tables share their columns, so a view comes without those that usually follow it.
    pub is_one_grid: bool,
    /// It holds one profile's figures by place in the code, and nothing else.
    pub annotates_code: bool,
    /// It holds one profile's tree of calls, and nothing else.
    pub holds_stacks: bool,
}

impl Medium {
    /// Whether people can sort, filter and open its tables, so that it has room for everything.
    pub fn is_explorable(self) -> bool {
        self.nests && !self.for_programs
    }

    /// Whether it holds one kind of figure of one profile, whole and in its own order.
    pub fn is_narrow(self) -> bool {
        self.annotates_code || self.holds_stacks
    }

    /// Whether it has room for only the first rows.
    pub fn is_brief(self) -> bool {
        !self.nests && !self.for_programs
    }
}
