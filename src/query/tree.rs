//! Sums over the call tree, in which recursion counts once.

use super::selection::Selection;
use crate::profile::{Call, CallId, Callee, FunctionId, Id, Metric, Place, Recording};
use hashbrown::HashMap;

/// A line of a function.
pub type Line = (FunctionId, Option<u32>);

/// Some calls, and their instructions.
#[derive(Clone, Copy, Debug, Default)]
pub struct Sums {
    pub calls: u128,
    /// Without those of the calls that they made.
    pub own: u128,
    pub inclusive: u128,
}

impl std::ops::AddAssign for Sums {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.own += other.own;
        self.inclusive += other.inclusive;
    }
}

/// The sums of each call, over the facts that a scope picks.
pub struct Tree<'a> {
    recording: &'a Recording,
    sums: Vec<Sums>,
    /// Whether a call, or one below it, has a fact.
    ran: Vec<bool>,
}

impl<'a> Tree<'a> {
    pub fn new(selection: &Selection<'a>) -> Self {
        let (recording, length) = (selection.recording, selection.recording.calls.items().len());
        let (mut sums, mut ran) = (vec![Sums::default(); length], vec![false; length]);
        for fact in selection.among(&recording.by_call) {
            let (calls, own) = (fact.tally[Metric::Count].into(), fact.tally[Metric::OwnInstructions].into());
            sums[fact.key.index()] += Sums { calls, own, inclusive: own };
            ran[fact.key.index()] |= calls + own > 0;
        }
        for (index, call) in recording.calls.items().iter().enumerate().rev() {
            if let Some(parent) = call.parent.map(Id::index) {
                sums[parent].inclusive += sums[index].inclusive;
                ran[parent] |= ran[index];
            }
        }
        Self { recording, sums, ran }
    }

    /// Each call that ran, after its parent.
    pub fn iter(&self) -> impl Iterator<Item = (CallId, &'a Call, Sums)> {
        let calls = self.recording.calls.iter().filter(|(id, _)| self.ran[id.index()]);
        calls.map(|(id, call)| (id, call, self.sums[id.index()]))
    }

    /// Visits each call that ran on the way down, with `true`, and again on the way back.
    fn walk(&self, mut visit: impl FnMut(CallId, bool)) {
        let (mut first, mut next, mut root) =
            (vec![None; self.sums.len()], vec![None; self.sums.len()], None);
        for (id, call, _) in self.iter() {
            next[id.index()] = call.parent.map_or(&mut root, |parent| &mut first[parent.index()]).replace(id);
        }
        let mut pending = Vec::from_iter(root.map(|root| (root, true)));
        while let Some((id, is_entered)) = pending.pop() {
            visit(id, is_entered);
            if is_entered {
                pending.push((id, false));
                pending.extend(first[id.index()].map(|child| (child, true)));
            } else {
                pending.extend(next[id.index()].map(|sibling| (sibling, true)));
            }
        }
    }

    /// Visits each call that has a `key`. One with the key of a call above it has nothing `inclusive`.
    pub fn each_once<K: Copy + Eq + std::hash::Hash>(
        &self,
        key: impl Fn(Callee) -> Option<K>,
        mut visit: impl FnMut(K, CallId, Sums),
    ) {
        let mut open = HashMap::<K, u32>::new();
        self.walk(|id, is_entered| {
            let Some(key) = key(self.recording.calls[id].callee) else { return };
            let (depth, sums) = (open.entry(key).or_default(), self.sums[id.index()]);
            if is_entered {
                visit(key, id, if *depth == 0 { sums } else { Sums { inclusive: 0, ..sums } });
            }
            *depth = if is_entered { *depth + 1 } else { *depth - 1 };
        });
    }

    /// The instructions in other frames, and in activities, while each line was its function's innermost.
    ///
    /// With the lines' own costs they add up to the function's inclusive cost. Builtins are in those already.
    pub fn beneath_lines(&self) -> HashMap<Line, u128> {
        let mut lines = HashMap::<Line, i128>::new();
        // For each function, the lines of it that the path has calls from.
        let mut calling = vec![Vec::new(); self.recording.functions.items().len()];
        self.walk(|id, is_entered| {
            let (sums, from) = (self.sums[id.index()], made_at(self.recording, id));
            let mut add = |line: Option<Line>, sum: i128| {
                line.into_iter().for_each(|line| *lines.entry(line).or_default() += sum)
            };
            if let Some(Place { function, line, .. }) = from {
                let calling = &mut calling[function.index()];
                if !is_entered {
                    calling.pop();
                    return;
                }
                add(calling.last().copied(), -(sums.inclusive as i128));
                add(Some((function, line)), sums.inclusive as i128);
                calling.push((function, line));
            }
            // These instructions are in the own costs of the function's lines.
            let owner = match self.recording.calls[id].callee {
                Callee::Function(function) => Some(function),
                _ => from.filter(|_| is_builtin_of_an_op(self.recording, id)).map(|place| place.function),
            };
            add(
                owner.filter(|_| is_entered).and_then(|owner| calling[owner.index()].last().copied()),
                -(sums.own as i128),
            );
        });
        lines.into_iter().filter(|(_, sum)| *sum > 0).map(|(line, sum)| (line, sum as u128)).collect()
    }
}

/// A call, then each builtin or activity above it that no function is between.
fn without_frames(recording: &Recording, id: CallId) -> impl Iterator<Item = &Call> {
    /// More is a damaged file, which must not take quadratic time.
    const DEEPEST: usize = 256;
    let above = |call: &&Call| {
        Some(&recording.calls[call.parent?]).filter(|parent| !matches!(parent.callee, Callee::Function(_)))
    };
    std::iter::successors(Some(&recording.calls[id]), above).take(DEEPEST)
}

/// The instruction that was running when the call was made.
pub fn made_at(recording: &Recording, id: CallId) -> Option<Place> {
    without_frames(recording, id).find_map(|call| call.from)
}

/// What made the call; with `sees_builtins` false, what called the builtins that did.
pub fn caller(recording: &Recording, id: CallId, sees_builtins: bool) -> Option<Callee> {
    let mut above = without_frames(recording, id).skip(1).take_while(|call| call.callee != Callee::Folded);
    let is_seen = |call: &&Call| sees_builtins || !matches!(call.callee, Callee::Builtin(_));
    let by_instruction = || made_at(recording, id).map(|place| Callee::Function(place.function));
    above.find(is_seen).map(|call| call.callee).or_else(by_instruction)
}

/// Whether it is a builtin whose instructions are also in the cost of the op that called it.
fn is_builtin_of_an_op(recording: &Recording, id: CallId) -> bool {
    let is_builtin = matches!(recording.calls[id].callee, Callee::Builtin(_));
    is_builtin && matches!(caller(recording, id, false), Some(Callee::Function(_)))
}

/// The innermost instruction of some chosen code that a call was made under.
#[derive(Clone, Copy)]
pub struct Asker {
    pub place: Place,
    /// Whether the call's own instructions are missing from the costs of the chosen code's ops.
    pub is_charged: bool,
}

/// The asker of each call.
pub fn askers(recording: &Recording, is_chosen: &[bool]) -> Vec<Option<Asker>> {
    let mut askers = Vec::<Option<Asker>>::with_capacity(recording.calls.items().len());
    for (id, call) in recording.calls.iter() {
        let direct = made_at(recording, id).filter(|place| is_chosen[place.function.index()]);
        let is_charged = match call.callee {
            Callee::Function(function) => !is_chosen[function.index()],
            _ => direct.is_none() || !is_builtin_of_an_op(recording, id),
        };
        let place = direct.or_else(|| Some(askers[call.parent?.index()]?.place));
        askers.push(place.map(|place| Asker { place, is_charged }));
    }
    askers
}
