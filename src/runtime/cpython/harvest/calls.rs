//! Adds the nodes of a process's call tree to a recording.

use super::logged::Logged;
use super::names::Names;
use crate::profile::{Call, CallId, Callee, ContextId, Metric, Phase, Tally};
use crate::runtime::Gains;
use crate::runtime::accounts::{at_least_zero, phase_of};
use crate::shared::cpython::{LoggedCall, call_node, callee};
use crate::shared::layout::stretch;
use hashbrown::HashMap;

pub struct Calls<'a> {
    logged: &'a Logged,
    /// By index in the log. A forked child inherits many nodes, and gets to few.
    ids: HashMap<usize, CallId>,
}

impl<'a> Calls<'a> {
    pub fn new(logged: &'a Logged) -> Self {
        Self { logged, ids: HashMap::new() }
    }

    /// Adds what is outside any call.
    pub fn add_root(names: &mut Names<'_>, context: ContextId, gains: Gains<'_>) {
        let root = names.recording.calls.intern(Call {
            parent: None,
            from: None,
            callee: Callee::Activity(Phase::StartExit),
        });
        let tally = Tally::count(0).with(Metric::OwnInstructions, at_least_zero(gains.of(stretch::ROOT)));
        names.recording.add_call(context, root, &tally);
    }

    pub fn add(&mut self, names: &mut Names<'_>, context: ContextId, index: usize, gains: Gains<'_>) {
        let figure = |word| at_least_zero(gains.of(self.logged.calls[index].counters + word));
        let (calls, instructions) = (figure(call_node::CALLS), figure(call_node::INSTRUCTIONS));
        if calls + instructions > 0 {
            let call = self.id(names, index);
            names.recording.add_call(
                context,
                call,
                &Tally::count(calls).with(Metric::OwnInstructions, instructions),
            );
        }
    }

    fn id(&mut self, names: &mut Names<'_>, index: usize) -> CallId {
        let all = &self.logged.calls;
        let parent_of = |&index: &usize| {
            let parent = all[index].parent?;
            all[..index].binary_search_by_key(&parent, |call| call.counters).ok()
        };
        let mut known = None;
        let path = std::iter::successors(Some(index), parent_of);
        let new: Vec<usize> = path
            .take_while(|index| {
                known = self.ids.get(index).copied();
                known.is_none()
            })
            .collect();
        let last = new.into_iter().rfold(known, |parent, index| {
            let from = all[index].code.map(|code| names.place(code, all[index].offset));
            let callee = self.callee(names, &all[index]);
            let id = names.recording.calls.intern(Call { parent, from, callee });
            self.ids.insert(index, id);
            Some(id)
        });
        last.expect("a path has a node")
    }

    fn callee(&self, names: &mut Names<'_>, call: &LoggedCall) -> Callee {
        match call.kind {
            callee::CODE => Callee::Function(names.place(call.callee, 0).function),
            callee::BUILTIN => names
                .recording
                .builtin(self.logged.builtins.get(call.callee as usize).map_or("", |name| name)),
            callee::ACTIVITY => phase_of(call.callee).map_or(Callee::Folded, Callee::Activity),
            _ => Callee::Folded,
        }
    }
}
