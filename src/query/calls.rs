//! The tables of `--view calls`: the tree, and the calls from one function to another.

use super::amount::Amount;
use super::compare::Change;
use super::field::Field;
use super::group::RowKey;
use super::measure::ratio;
use super::options::Options;
use super::paths::{self, Paths, Placing, frame};
use super::priced::Priced;
use super::refusal::{Result, refuse};
use super::request::{Request, rest_caption};
use super::tree::{Sums, caller, made_at};
use super::words::list;
use crate::profile::{Call, Callee, Id, Phase};
use crate::report::{Audience, Cell, Code, Column, Kind, Meaning, Row, Stream, Table};
use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

/// A page leaves out the paths that are too narrow to draw, and holds no more than this many.
const NARROWEST_ON_A_PAGE: u128 = 100_000;
const MOST_ON_A_PAGE: usize = 50_000;

/// Names a place in the base's source as the head does.
pub type InHead<'f, 'a> = &'f dyn Fn(RowKey<'a>) -> RowKey<'a>;

/// The tree of `head`, beside that of the `base` if there is one.
pub fn tree<'a>(
    base: Option<(&Priced<'a>, InHead<'_, 'a>)>,
    head: &Priced<'a>,
    label: &str,
    request: Request,
    options: &'a Options,
) -> Table<Stream<'a>> {
    let mut paths = Paths::default();
    let same: InHead = &|subject| subject;
    for (side, (priced, renamed)) in base.map(|base| (0, base)).into_iter().chain([(1, (head, same))]) {
        let starts = |call: &Call| matches!(call.callee, Callee::Function(function) if priced.in_scope[function.index()]);
        let placing = |_, call: &Call, has_parent: bool| match has_parent
            || priced.scope.only.is_empty()
            || starts(call)
        {
            true => Placing::Below,
            false => Placing::LeftOut,
        };
        paths.add(
            side,
            priced.recording,
            priced.tree().into_iter().flat_map(|tree| tree.iter()),
            renamed,
            placing,
        );
    }
    let paths = paths.finish();
    let mut total = [Sums::default(); 2];
    for sums in (0..paths.len()).map(|node| paths.sums(node)) {
        (0..2).for_each(|side| total[side] += Sums { inclusive: sums[side].own, ..sums[side] });
    }
    let layout = TreeLayout { is_compared: base.is_some(), total, options };
    let library = head.recording.runtime.library();
    let shown = layout.shown(&paths, request.top, |frame| {
        frame.file.is_some_and(|file| paths::is_users(file, library.as_deref()))
    });
    let mut other = total;
    for sums in shown.iter().map(|shown| paths.sums(shown.node)) {
        for (other, shown) in other.iter_mut().zip(sums) {
            *other = Sums { calls: other.calls - shown.calls, own: other.own - shown.own, inclusive: 0 };
        }
    }
    let summed = |caption: String, sums, is_whole| {
        layout.row([Cell::Blank, caption.into(), Cell::Blank, Cell::Blank], sums, is_whole)
    };
    let table = Table {
        code: Some(Code::Calls),
        columns: layout.columns(),
        other: (shown.len() < paths.len())
            .then(|| summed(rest_caption("Other", paths.len() - shown.len(), options), other, false)),
        total: (paths.len() > 0).then(|| summed("Total".into(), total, true)),
        ..request.table(label, options)
    };
    let rows: Vec<_> =
        shown.into_iter().map(|shown| (*paths.frame(shown.node), shown, paths.sums(shown.node))).collect();
    table.with_rows(Stream::new(rows.len(), move |index, _| {
        let (frame, Shown { depth, is_lifted, .. }, sums) = &rows[index];
        let indent = "· ".repeat(if options.medium.is_brief() { *depth } else { 0 })
            + if *is_lifted { "… " } else { "" };
        let [file, line] = place(frame);
        layout.row([(*depth as u64).into(), (indent + &paths::name(frame)).into(), file, line], *sums, true)
    }))
}

fn place(frame: &RowKey) -> [Cell; 2] {
    [
        frame.file.map_or(Cell::Blank, Cell::from),
        frame.line.map_or(Cell::Blank, |line| u64::from(line).into()),
    ]
}

fn number(number: u128) -> Cell {
    Amount::whole(number).into()
}

#[derive(Clone, Copy)]
struct Shown {
    node: usize,
    depth: usize,
    /// Whether its parent is left out.
    is_lifted: bool,
}

#[derive(Clone, Copy)]
struct TreeLayout<'a> {
    is_compared: bool,
    total: [Sums; 2],
    options: &'a Options,
}

impl TreeLayout<'_> {
    /// The nodes to show and their depths, each before its callees, the weightiest of which is first.
    fn shown(&self, paths: &Paths, top: usize, is_users: impl Fn(&RowKey) -> bool) -> Vec<Shown> {
        let is_page = self.options.medium.is_explorable();
        // No node weighs less than one below it, so the heaviest nodes form a tree.
        let width = |node| paths.sums(node).map(|sums| sums.inclusive).into_iter().max().unwrap_or(0);
        let weight = |node| if is_page { width(node) } else { paths.growth(node).unsigned_abs() };
        let mut weights: Vec<_> = (0..paths.len()).map(weight).collect();
        let mut is_shown: Vec<_> = (0..paths.len())
            .map(|node| {
                self.options.keep.iter().any(|keep| paths.frame(node).names().any(|name| keep.matches(name)))
            })
            .collect();
        for (node, parent) in (0..paths.len()).rev().filter_map(|node| Some((node, paths.parent(node)?))) {
            weights[parent] = weights[parent].max(weights[node]);
            is_shown[parent] |= is_shown[node];
        }
        // Where rows are few, none goes to a frame of the runtime's that only passes a call on.
        let mut is_passed = vec![false; paths.len()];
        for node in (0..paths.len()).filter(|_| self.options.medium.is_brief() && top < usize::MAX) {
            if let Some(parent) = paths.parent(node).filter(|&parent| !is_users(paths.frame(parent))) {
                is_passed[parent] |= weights[node] >= weights[parent] - weights[parent] / 100;
            }
        }
        let above = |node: usize| {
            std::iter::successors(paths.parent(node), |&node| paths.parent(node))
                .find(|&node| !is_passed[node])
        };
        let mut order = Vec::from_iter((0..paths.len()).filter(|&node| !is_passed[node]));
        order.sort_by_key(|&node| Reverse(weights[node]));
        let (top, least) = match self.options.top {
            None if is_page => {
                (MOST_ON_A_PAGE, self.total[0].own.max(self.total[1].own) / NARROWEST_ON_A_PAGE)
            }
            _ => (top, u128::from(self.is_compared && self.options.medium.is_brief())),
        };
        order
            .iter()
            .take(top)
            .filter(|&&node| weights[node] >= least)
            .for_each(|&node| is_shown[node] = true);
        order.retain(|&node| is_shown[node]);
        order.sort_by_key(|&node| above(node));
        let below = |parent: Option<usize>, depth: usize| {
            let start = order.partition_point(|&node| above(node) < parent);
            let end = order.partition_point(|&node| above(node) <= parent);
            order[start..end].iter().rev().map(move |&node| Shown {
                node,
                depth,
                is_lifted: paths.parent(node) != parent,
            })
        };
        let (mut shown, mut pending) = (Vec::with_capacity(order.len()), Vec::from_iter(below(None, 0)));
        while let Some(next) = pending.pop() {
            shown.push(next);
            pending.extend(below(Some(next.node), next.depth + 1));
        }
        shown
    }

    fn columns(&self) -> Vec<Column> {
        let figure = |key, title| Column::fixed(key, title, Kind::Number);
        let depth = Column::fixed("depth", "Depth", Kind::Ordinal)
            .meaning(Meaning::Depth)
            .only_for(Audience::Programs);
        let mut columns = vec![depth, Field::Function.column(), Field::File.column(), Field::Line.column()];
        if self.is_compared {
            columns.extend([
                figure("base_calls", "Base calls").spare(),
                figure("head_calls", "Head calls").meaning(Meaning::Count).spare(),
                figure("base_inclusive", "Base inclusive").meaning(Meaning::BaseInclusive).spare(),
                figure("head_inclusive", "Head inclusive").meaning(Meaning::Inclusive).spare(),
                Column::fixed("inclusive_delta", "Δ inclusive", Kind::Delta),
                Column::fixed("inclusive_change", "Change", Kind::Change),
                Column::fixed("cost_delta", "Δ cost", Kind::Delta).meaning(Meaning::Cost),
            ]);
        } else {
            let calls = Field::Calls.column().meaning(Meaning::Count);
            columns.extend([
                calls,
                Field::Inclusive.column(),
                Field::ShareWithInner.column(),
                Field::Cost.column(),
            ]);
        }
        columns
    }

    /// The row for the rest is not `whole`: it has no inclusive cost.
    fn row(&self, labels: [Cell; 4], [base, head]: [Sums; 2], is_whole: bool) -> Row {
        let if_whole = |cell: Cell| if is_whole { cell } else { Cell::Blank };
        let change = |base, head| Change { base: Some(Amount::whole(base)), head: Some(Amount::whole(head)) };
        let mut cells = Vec::from(labels);
        if self.is_compared {
            let inclusive = change(base.inclusive, head.inclusive);
            cells.extend([base.calls, head.calls].map(number));
            cells.extend([inclusive.base, inclusive.head, inclusive.delta()].map(Cell::from).map(if_whole));
            cells.extend([if_whole(inclusive.relative().into()), change(base.own, head.own).delta().into()]);
        } else {
            let share = if_whole(ratio(head.inclusive, self.total[1].own).into());
            cells.extend([number(head.calls), if_whole(number(head.inclusive)), share, number(head.own)]);
        }
        cells.into()
    }
}

/// The calls from one line to one callee.
struct Edge<'a> {
    /// Its line is the one that called.
    caller: RowKey<'a>,
    callee: RowKey<'a>,
    sums: Sums,
}

/// The dearest first. A call to a function that is already running has nothing inclusive.
fn edges<'a>(priced: &Priced<'a>, sees_builtins: bool) -> Vec<Edge<'a>> {
    let (recording, mut edges) = (priced.recording, BTreeMap::<_, Sums>::new());
    let is_seen = |callee: &Callee| sees_builtins || !matches!(callee, Callee::Builtin(_));
    priced.tree().into_iter().for_each(|tree| {
        tree.each_once(
            |callee| Some(callee).filter(is_seen),
            |callee, id, sums| {
                // The runtime itself calls what no function does.
                let runtime = Callee::Activity(Phase::StartExit);
                let caller = caller(recording, id, sees_builtins).unwrap_or(runtime);
                if ![runtime, Callee::Folded].contains(&callee) {
                    let line = made_at(recording, id).filter(|_| matches!(caller, Callee::Function(_)));
                    *edges.entry((caller, line.and_then(|place| place.line), callee)).or_default() += sums;
                }
            },
        );
    });
    let edge = |((caller, line, callee), sums)| Edge {
        caller: RowKey { line, ..frame(recording, caller) },
        callee: frame(recording, callee),
        sums,
    };
    let mut edges: Vec<_> = edges.into_iter().map(edge).collect();
    edges.retain(|edge| {
        priced.scope.only.is_empty() || edge.caller.file.is_some_and(|file| priced.scope.has_file(file))
    });
    edges.sort_by_key(|edge| Reverse((edge.sums.inclusive, edge.sums.calls)));
    edges
}

fn edge_columns() -> Vec<Column> {
    let calls = Field::Calls.column().meaning(Meaning::Count);
    vec![
        Field::Function.column(),
        Field::File.column(),
        Field::Line.column(),
        calls,
        Field::Inclusive.column(),
    ]
}

fn edge_cells(frame: &RowKey, sums: Sums) -> Vec<Cell> {
    let [file, line] = place(frame);
    vec![paths::name(frame).into(), file, line, number(sums.calls), number(sums.inclusive)]
}

/// Every call between functions, to go with their lines. Those hold the builtins' instructions already.
pub fn graph(priced: &Priced) -> Table {
    let mut columns = edge_columns();
    columns.extend([
        Column::fixed("callee", "Callee", Kind::Text).meaning(Meaning::Callee),
        Column::fixed("callee_file", "Callee's file", Kind::Text).meaning(Meaning::CalleeFile),
        Column::fixed("callee_line", "Callee's line", Kind::Ordinal).meaning(Meaning::CalleeLine),
    ]);
    let is_listed = |edge: &Edge| {
        priced.scope.only.is_empty() || edge.callee.file.is_some_and(|file| priced.scope.has_file(file))
    };
    let row = |Edge { caller, callee, sums }| {
        let mut cells = edge_cells(&caller, sums);
        cells.extend([paths::name(&callee).into()].into_iter().chain(place(&callee)));
        cells.into()
    };
    let rows = edges(priced, false).into_iter().filter(is_listed).map(row).collect();
    Table {
        view: "graph".into(),
        runtime: Some(priced.label.clone()),
        code: Some(Code::Graph),
        columns,
        rows,
        ..Table::default()
    }
}

/// The callers and the callees of the functions called `name`, or else of the one whose name holds it.
pub fn neighbours(priced: &Priced, name: &str, request: Request, options: &Options) -> Result<[Table; 2]> {
    let edges = edges(priced, true);
    let names: BTreeSet<_> =
        edges.iter().flat_map(|edge| [&edge.caller, &edge.callee]).map(paths::name).collect();
    let mut found: Vec<_> =
        names.iter().filter(|known| known.to_lowercase().contains(&name.to_lowercase())).collect();
    if names.contains(name) {
        found.retain(|known| *known == name);
    }
    let name = match found[..] {
        [only] => only,
        [] => {
            return refuse(format!(
                "{} called no function `{name}`; `--view functions` lists them",
                priced.label
            ));
        }
        _ => {
            return refuse(format!("--function {name} could be any of {}; give the whole name", list(found)));
        }
    };
    let mut sides = [BTreeMap::<_, Sums>::new(), BTreeMap::new()];
    for Edge { caller, callee, sums } in edges {
        for (side, (this, other)) in sides.iter_mut().zip([(callee, caller), (caller, callee)]) {
            if paths::name(&this) == *name {
                *side.entry(other).or_default() += sums;
            }
        }
    }
    let table = |(view, title, side): (&str, &str, BTreeMap<RowKey, Sums>)| {
        let mut rows = Vec::from_iter(side);
        rows.sort_by_key(|(_, sums)| Reverse((sums.inclusive, sums.calls)));
        let summed = |caption: &str, rows: &[(RowKey, Sums)]| {
            let mut sum = Sums::default();
            rows.iter().for_each(|(_, sums)| sum += *sums);
            (!rows.is_empty()).then(|| edge_cells(&RowKey::named(caption, Default::default()), sum).into())
        };
        let (shown, rest) = rows.split_at(request.top.min(rows.len()));
        Table {
            view: view.into(),
            headings: vec![priced.label.clone(), format!("{title} of {name}")],
            code: None,
            columns: edge_columns(),
            rows: shown.iter().map(|(frame, sums)| edge_cells(frame, *sums).into()).collect(),
            other: summed(&rest_caption("Other", rest.len(), options), rest),
            total: summed("Total", &rows),
            ..request.table(&priced.label, options)
        }
    };
    let [callers, callees] = sides;
    Ok([("callers", "Callers", callers), ("callees", "Callees", callees)].map(table))
}
