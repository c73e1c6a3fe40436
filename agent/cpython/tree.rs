//! The nodes of the call tree, which a process's threads share.

use super::builtins::{self, Builtin};
use super::in_force::PLAN;
use super::sites::Tracker;
use crate::block::Block;
use crate::lock::Lock;
use crate::memory::{self, Memory};
use crate::shared::cpython::{LoggedCall, call_node, callee, head, record};
use crate::shared::layout::stretch;
use crate::shared::wire::Wire;
use alloc::collections::BTreeMap;
use alloc::vec::Vec;

/// Past this many, new contexts fold.
const MOST_NODES: usize = 1_000_000;

/// Taken only with the memory's lock, which therefore covers it across a `fork`.
static TREE: Lock<Tree> =
    Lock::new(Tree { nodes: Vec::new(), children: BTreeMap::new(), builtins: BTreeMap::new() });

#[derive(Clone, Copy)]
pub enum Called {
    Frame {
        frame: usize,
        code: usize,
    },
    Builtin(Builtin),
    /// By its account.
    Activity(u32),
}

/// Where a call leads.
#[derive(Clone, Copy)]
pub struct Branch {
    pub node: u32,
    /// The counter of such calls.
    pub calls: u32,
}

/// One of [`callee`], and its number.
type Callee = (u8, u32);

/// The number of some code, and an offset in it.
type Origin = Option<(u32, u32)>;

struct Node {
    counters: u32,
    parent: Option<u32>,
    callee: Callee,
    /// How many nodes in a row, up to this one, have a callee that was on the path already.
    repeats: u8,
    /// A bit for each callee on its path, which many share.
    on_path: u128,
}

fn bit((kind, number): Callee) -> u128 {
    1 << ((number + 37 * u32::from(kind)) % 128)
}

struct Tree {
    /// In the order of their counters.
    nodes: Vec<Node>,
    /// Indices in `nodes`.
    children: BTreeMap<(Option<u32>, Callee, Origin), u32>,
    /// The number of each name in the log.
    builtins: BTreeMap<Vec<u8>, u32>,
}

impl Called {
    /// What tells it from any other, until code is freed.
    #[inline(always)]
    pub fn key(self) -> usize {
        match self {
            Self::Frame { code, .. } => code,
            Self::Builtin(builtin) => builtin.definition,
            Self::Activity(account) => account as usize,
        }
    }
}

impl Tree {
    fn node(&self, index: u32) -> &Node {
        &self.nodes[index as usize]
    }

    /// Recursion would give a node to every sequence of calls. So a row of repeats is two deep at most: the first
    /// keeps the line that began it, and has the rest as its children.
    fn place(&self, parent: Option<u32>, callee: Callee) -> (Option<u32>, u8) {
        let mut path = core::iter::successors(parent, |&index| self.node(index).parent)
            .take_while(|&index| self.node(index).on_path & bit(callee) != 0);
        match parent
            .filter(|_| path.any(|index| self.node(index).callee == callee))
            .map(|index| self.node(index))
        {
            None => (parent, 0),
            Some(node @ Node { repeats: 2, .. }) => (node.parent, 2),
            Some(node) => (parent, node.repeats + 1),
        }
    }

    fn child(
        &mut self,
        memory: &mut Memory,
        (parent, repeats): (Option<u32>, u8),
        callee: Callee,
        origin: Origin,
    ) -> Option<u32> {
        if let Some(&known) = self.children.get(&(parent, callee, origin)) {
            return Some(known);
        }
        let counters = memory.reserve(call_node::SIZE)?;
        let call = LoggedCall {
            counters,
            parent: parent.map(|parent| self.node(parent).counters),
            code: origin.map(|(code, _)| code),
            offset: origin.map_or(0, |(_, offset)| offset),
            kind: callee.0,
            callee: callee.1,
        };
        memory.log(record::CALL, &call.to_bytes());
        self.children.insert((parent, callee, origin), self.nodes.len() as u32);
        let on_path = parent.map_or(0, |parent| self.node(parent).on_path) | bit(callee);
        self.nodes.push(Node { counters, parent, callee, repeats, on_path });
        Some(self.nodes.len() as u32 - 1)
    }

    fn edge(&mut self, memory: &mut Memory, from: u32, callee: Callee, origin: Origin) -> Option<Branch> {
        let parent =
            self.nodes.binary_search_by_key(&from, |node| node.counters).ok().map(|index| index as u32);
        if callee.0 == callee::ACTIVITY && parent.is_some_and(|parent| self.node(parent).callee == callee) {
            return Some(Branch { node: from, calls: head::SPARE });
        }
        let place = self.place(parent, callee);
        if self.nodes.len() < MOST_NODES || self.children.contains_key(&(place.0, callee, origin)) {
            let node = self.child(memory, place, callee, origin).map(|index| self.node(index).counters)?;
            return Some(Branch { node, calls: node + call_node::CALLS });
        }
        let folded = self.child(memory, (None, 0), (callee::FOLDED, 0), None);
        let flat = self.child(memory, (folded, 0), callee, origin)?;
        Some(Branch { node: from.max(stretch::ROOT), calls: self.node(flat).counters + call_node::CALLS })
    }
}

/// Where a call from the node `from` leads. It is made by `instruction` in `frame`, unless that is 0.
///
/// # Safety
/// What is called is live, and so is the frame if there is an instruction.
pub unsafe fn edge(
    block: Block,
    from: u32,
    frame: usize,
    instruction: usize,
    called: Called,
) -> Option<Branch> {
    let plan = PLAN.get()?;
    let rules = plan.translation.as_ref()?.tree.as_ref()?;
    memory::with(|memory| {
        let (mut tree, mut tracker) = (TREE.lock(), Tracker { plan, memory, block, running: None });
        // SAFETY: the caller's contract.
        let running = |frame| unsafe { plan.objects.running_in(frame) };
        let origin = (instruction != 0).then(|| running(frame)).flatten().and_then(|caller| {
            Some((tracker.number(Some(caller)), plan.objects.offset_of(caller, instruction)?))
        });
        let callee = match called {
            Called::Frame { frame, .. } => (callee::CODE, tracker.number(running(frame))),
            Called::Activity(account) => (callee::ACTIVITY, account),
            Called::Builtin(builtin) => {
                // SAFETY: the caller's contract.
                let (name, next) =
                    (unsafe { builtins::name(rules, &plan.objects, builtin) }, tree.builtins.len() as u32);
                let number = tree.builtins.entry(name).or_insert_with_key(|name| {
                    tracker.memory.log(record::BUILTIN, name);
                    next
                });
                (callee::BUILTIN, *number)
            }
        };
        tree.edge(tracker.memory, from, callee, origin)
    })?
}
