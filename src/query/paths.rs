//! Call trees as people know them: one node for each path of callees, with a base beside a head.

use super::group::{RowKey, RowKind};
use super::groups::RUNTIME_FILE;
use super::tree::Sums;
use crate::profile::{Call, CallId, Callee, Id, Recording};
use hashbrown::{DefaultHashBuilder, HashMap};
use indexmap::{IndexMap, IndexSet};
use std::path::Path;

/// A callee as a row has it. A builtin has a name alone.
pub fn frame(recording: &Recording, callee: Callee) -> RowKey<'_> {
    let of_runtime = |name| RowKey { file: Some(RUNTIME_FILE), ..RowKey::named(name, RowKind::Activity) };
    match callee {
        Callee::Function(function) => {
            let function = &recording.functions[function];
            RowKey {
                file: Some(&function.file),
                line: function.first_line,
                function: Some(function),
                ..RowKey::default()
            }
        }
        Callee::Builtin(builtin) => RowKey::named(&recording.functions[builtin].name, RowKind::Plain),
        Callee::Activity(phase) => of_runtime(phase.name()),
        Callee::Folded => of_runtime("folded"),
    }
}

/// A frame's name. An activity's is in brackets.
pub fn name(frame: &RowKey) -> String {
    match (frame.function, frame.kind) {
        (Some(function), _) => function.name.clone(),
        (None, RowKind::Activity) => format!("({})", frame.name),
        (None, _) => frame.name.into(),
    }
}

/// Whether `file` is the user's, or a package's that they installed, and not the runtime's own.
pub fn is_users(file: &str, runtime_library: Option<&Path>) -> bool {
    let is_standard = runtime_library.is_some_and(|library| Path::new(file).starts_with(library));
    !file.starts_with('<') && (!is_standard || is_installed(file))
}

/// Installed packages can lie inside the runtime's library, or the project.
pub fn is_installed(file: &str) -> bool {
    file.contains("-packages/")
}

/// Where a call goes among the paths.
pub enum Placing {
    /// Under its parent, or at the top if that was left out.
    Below,
    Top,
    LeftOut,
}

/// A node comes after its parent.
#[derive(Default)]
pub struct Paths<'a> {
    frames: IndexSet<RowKey<'a>, DefaultHashBuilder>,
    /// By parent and frame.
    nodes: IndexMap<(Option<u32>, u32), [Sums; 2], DefaultHashBuilder>,
}

impl<'a> Paths<'a> {
    /// Adds the `calls` of one `side`. `renamed` gives the other side's name for a frame.
    pub fn add(
        &mut self,
        side: usize,
        recording: &'a Recording,
        calls: impl Iterator<Item = (CallId, &'a Call, Sums)>,
        renamed: &dyn Fn(RowKey<'a>) -> RowKey<'a>,
        placing: impl Fn(CallId, &Call, bool) -> Placing,
    ) {
        let (mut frames, mut nodes) = (HashMap::new(), vec![None; recording.calls.items().len()]);
        for (id, call, sums) in calls {
            let parent = call.parent.and_then(|parent| nodes[parent.index()]);
            let parent = match placing(id, call, parent.is_some()) {
                Placing::Below => parent,
                Placing::Top => None,
                Placing::LeftOut => continue,
            };
            let frame = *frames.entry(call.callee).or_insert_with(|| {
                let frame = frame(recording, call.callee);
                self.frames.insert_full(if frame.function.is_some() { renamed(frame) } else { frame }).0
                    as u32
            });
            let node = self.nodes.entry((parent, frame));
            nodes[id.index()] = Some(node.index() as u32);
            node.or_default()[side] += Sums { inclusive: sums.own, ..sums };
        }
    }

    /// Adds each node to the inclusive costs above it, once every call is there.
    pub fn finish(mut self) -> Self {
        for node in (0..self.len()).rev() {
            if let Some(parent) = self.parent(node) {
                (0..2)
                    .for_each(|side| self.nodes[parent][side].inclusive += self.nodes[node][side].inclusive);
            }
        }
        self
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn parent(&self, node: usize) -> Option<usize> {
        self.nodes.keys()[node].0.map(|parent| parent as usize)
    }

    pub fn frame(&self, node: usize) -> &RowKey<'a> {
        &self.frames[self.nodes.keys()[node].1 as usize]
    }

    /// The base's and the head's. A lone profile is a head.
    pub fn sums(&self, node: usize) -> [Sums; 2] {
        self.nodes[node]
    }

    pub fn growth(&self, node: usize) -> i128 {
        let [base, head] = self.sums(node);
        head.inclusive as i128 - base.inclusive as i128
    }
}
