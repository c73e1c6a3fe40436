//! The lines of the user's own code that are behind a change, and the calls down to where it lands.

use super::pairing::{Compared, Counterparts, pairs};
use crate::profile::{Call, Callee, Id, Place};
use crate::query::amount::Amount;
use crate::query::calls::InHead;
use crate::query::group::{RowKey, RowKind};
use crate::query::options::Scope;
use crate::query::paths::{self, Paths, Placing};
use crate::query::priced::Priced;
use crate::query::tree::{Asker, askers, caller};
use crate::query::words::whole;
use crate::report::Cell;
use hashbrown::HashMap;
use std::collections::BTreeMap;
use std::path::Path;

/// A smaller change in the total has no causes worth looking for, unless it fails a gate.
const NOTABLE_CHANGE: f64 = 0.01;
const MOST_CAUSES: usize = 3;
/// The least part of the whole change that a second cause has.
const LEAST_SHARE: f64 = 0.1;
/// A path is followed while one callee has this much of the line's change.
const LEAST_SHARE_OF_A_CALLEE: f64 = 0.3;
/// The frames that a sentence has at each end of a path.
const PATH_ENDS: usize = 3;

/// Whether a total changed enough for [`diff`](super::report::diff) to name the lines behind it, which it can if the
/// profiles are read with their sites and calls.
pub fn has_notable_change(sides: [Compared; 2], scope: &Scope) -> bool {
    pairs(sides, scope).is_ok_and(|pairs| pairs.iter().any(|pair| is_notable(pair)))
}

pub fn is_notable(pair: &Counterparts) -> bool {
    let base = pair.sides[0].total.cost.unwrap_or_default();
    growth(pair).abs().share_of(base) >= Some(NOTABLE_CHANGE)
}

fn growth(pair: &Counterparts) -> Amount {
    pair.sides[1].total.cost.unwrap_or_default() - pair.sides[0].total.cost.unwrap_or_default()
}

/// A line whose cost changed, with all that it asked of code that is not the user's.
pub struct Cause<'a> {
    line: RowKey<'a>,
    delta: Amount,
    /// The callees down to where most of that landed, or else the op that it is in.
    path: Vec<RowKey<'a>>,
    /// The project's line that leads to it, if it is in a library.
    reached_from: Option<RowKey<'a>>,
}

/// One side, seen from the code that the user can change.
struct Charged<'p, 'a> {
    priced: &'p Priced<'a>,
    in_head: InHead<'p, 'a>,
    is_own: Vec<bool>,
    askers: Vec<Option<Asker>>,
    /// 1 for the head, and -1 for the base.
    sign: i128,
}

impl<'p, 'a> Charged<'p, 'a> {
    fn new(priced: &'p Priced<'a>, in_head: InHead<'p, 'a>, sign: i128) -> Self {
        let recording = priced.recording;
        let library = recording.runtime.library();
        let is_own = |file: &str| paths::is_users(file, library.as_deref());
        let is_own = match priced.scope.only.is_empty() {
            true => recording.functions.items().iter().map(|function| is_own(&function.file)).collect(),
            false => priced.in_scope.clone(),
        };
        let askers = if priced.tree().is_some() { askers(recording, &is_own) } else { Vec::new() };
        Self { priced, in_head, is_own, askers, sign }
    }

    fn line(&self, place: Place) -> RowKey<'a> {
        (self.in_head)(RowKey::at(Some(place), self.priced))
    }

    fn signed(&self, cost: Amount) -> Amount {
        if self.sign > 0 { cost } else { Amount::ZERO - cost }
    }

    /// The cost of each of the user's lines by op, or with `None` in what it called.
    fn add_costs(&self, lines: &mut BTreeMap<RowKey<'a>, BTreeMap<Option<&'a str>, Amount>>) {
        let mut costs = HashMap::<_, Amount>::new();
        let mut add =
            |place: Place, op, cost| *costs.entry((Place { offset: 0, ..place }, op)).or_default() += cost;
        self.priced.each_site(|fact| {
            if let Some(place) = fact.site.place.filter(|place| self.is_own[place.function.index()]) {
                add(place, Some(fact.op.family()), fact.op.cost(fact.tally).unwrap_or_default());
            }
        });
        for (id, _, sums) in self.priced.tree().into_iter().flat_map(|tree| tree.iter()) {
            if let Some(asker) = self.askers[id.index()].filter(|asker| asker.is_charged) {
                add(asker.place, None, Amount::whole(sums.own));
            }
        }
        for ((place, op), cost) in costs {
            *lines.entry(self.line(place)).or_default().entry(op).or_default() += self.signed(cost);
        }
    }

    /// Whether each place is on `line`. Most are told from it by their functions' names alone.
    fn is_on(&self, line: &RowKey<'a>, place: Place) -> bool {
        let name = &self.priced.recording.functions[place.function].name;
        line.function.is_some_and(|function| function.name == *name) && self.line(place) == *line
    }

    /// Adds what `line` called, down to the user's next frame.
    fn add_calls(&self, line: &RowKey<'a>, paths: &mut Paths<'a>) {
        let (recording, Some(tree)) = (self.priced.recording, self.priced.tree()) else { return };
        let is_own = |callee| matches!(callee, Callee::Function(function) if self.is_own[function.index()]);
        let placing = |id: crate::profile::CallId, call: &Call, _| match self.askers[id.index()] {
            Some(asker) if !is_own(call.callee) && self.is_on(line, asker.place) => {
                if caller(recording, id, true).is_some_and(is_own) { Placing::Top } else { Placing::Below }
            }
            _ => Placing::LeftOut,
        };
        paths.add(usize::from(self.sign > 0), recording, tree.iter(), self.in_head, placing);
    }

    /// The project's line under which `function` cost most.
    fn reached_from(&self, function: &RowKey<'a>) -> Option<RowKey<'a>> {
        let recording = self.priced.recording;
        let is_in_project = |file: &str| Scope::holds(Path::new(""), file) && !paths::is_installed(file);
        let tree = self.priced.tree().filter(|_| !function.file.is_some_and(is_in_project))?;
        let in_project: Vec<_> =
            recording.functions.items().iter().map(|function| is_in_project(&function.file)).collect();
        let (askers, mut lines) = (askers(recording, &in_project), BTreeMap::<_, u128>::new());
        let is_it = |callee| matches!(callee, Callee::Function(id) if Some(&recording.functions[id]) == function.function);
        tree.each_once(
            |callee| is_it(callee).then_some(()),
            |(), id, sums| {
                askers[id.index()]
                    .into_iter()
                    .for_each(|asker| *lines.entry(self.line(asker.place)).or_default() += sums.inclusive);
            },
        );
        lines.into_iter().max_by_key(|(_, cost)| *cost).map(|(line, _)| line)
    }
}

/// The functions that changed most in the way that the total did, each by its line that did.
pub fn causes<'a>(pair: &Counterparts<'a>, in_head: InHead<'_, 'a>) -> Vec<Cause<'a>> {
    let growth = growth(pair);
    if growth == Amount::ZERO || !pair.sides.iter().all(|side| side.recording.breakdowns.sites) {
        return Vec::new();
    }
    let sides =
        [Charged::new(&pair.sides[0], in_head, -1), Charged::new(&pair.sides[1], &|subject| subject, 1)];
    let larger = &sides[usize::from(growth > Amount::ZERO)];
    let mut lines = BTreeMap::new();
    sides.iter().for_each(|side| side.add_costs(&mut lines));
    // A line that only moved has a loss and a gain, which cancel within its function.
    let mut functions = BTreeMap::<_, (Amount, Vec<_>)>::new();
    for (line, parts) in &lines {
        let (delta, function) = (
            parts.values().fold(Amount::ZERO, |sum, part| sum + *part),
            functions.entry(line.function).or_default(),
        );
        function.0 += larger.signed(delta);
        function.1.push((larger.signed(delta), *line));
    }
    let mut functions: Vec<_> = functions.into_values().collect();
    functions.retain(|(delta, _)| *delta > Amount::ZERO);
    functions.sort_by_key(|(delta, _)| std::cmp::Reverse(*delta));
    let notable =
        functions.iter().take_while(|(delta, _)| delta.share_of(growth.abs()) >= Some(LEAST_SHARE)).count();
    let cause = |(delta, line): (Amount, RowKey<'a>)| {
        let mut paths = Paths::default();
        sides.iter().for_each(|side| side.add_calls(&line, &mut paths));
        let least = delta.to_f64() * LEAST_SHARE_OF_A_CALLEE;
        let mut path = dearest_path(&paths.finish(), larger.sign, least);
        let op = lines[&line].iter().max_by_key(|(_, part)| larger.signed(**part)).and_then(|(op, _)| *op);
        path.extend(op.filter(|_| path.is_empty()).map(|op| RowKey::named(op, RowKind::Plain)));
        Cause { line, delta: larger.signed(delta), path, reached_from: larger.reached_from(&line) }
    };
    let worst = functions
        .into_iter()
        .take(notable.clamp(1, MOST_CAUSES))
        .filter_map(|(_, lines)| lines.into_iter().max());
    worst.map(cause).collect()
}

fn dearest_path<'a>(paths: &Paths<'a>, sign: i128, least: f64) -> Vec<RowKey<'a>> {
    let mut dearest = HashMap::new();
    for node in (0..paths.len()).filter(|&node| (sign * paths.growth(node)) as f64 >= least) {
        let known = dearest.entry(paths.parent(node)).or_insert(node);
        *known = std::cmp::max_by_key(node, *known, |&node| sign * paths.growth(node));
    }
    let nodes = std::iter::successors(dearest.get(&None), |&&node| dearest.get(&Some(node)));
    nodes.map(|&node| *paths.frame(node)).collect()
}

fn place(line: &RowKey) -> String {
    format!(
        "`{}{}`",
        line.file.unwrap_or_default(),
        line.line.map(|line| format!(":{line}")).unwrap_or_default()
    )
}

impl Cause<'_> {
    pub fn sentence(&self) -> String {
        let step = |(index, frame): (usize, &RowKey)| {
            let is_an_end = index == 0 || index + 1 == self.path.len();
            let file = frame.function.filter(|_| is_an_end).map(|function| {
                let start = function.file.rmatch_indices('/').nth(1).map_or(0, |(slash, _)| slash + 1);
                format!(" of `{}`", &function.file[start..])
            });
            format!("`{}`{}", paths::name(frame), file.unwrap_or_default())
        };
        let mut path: Vec<_> = self.path.iter().enumerate().map(step).collect();
        if path.len() > 2 * PATH_ENDS + 1 {
            path.splice(PATH_ENDS..path.len() - PATH_ENDS, ["…".into()]);
        }
        format!(
            "{} in `{}`{} costs {} {}{}{}.",
            place(&self.line),
            paths::name(&self.line),
            self.reached_from.map(|line| format!(", reached from {},", place(&line))).unwrap_or_default(),
            whole(self.delta.abs().floor()),
            if self.delta > Amount::ZERO { "more" } else { "less" },
            if path.is_empty() { "" } else { ", in " },
            path.join(" → "),
        )
    }

    pub fn json(&self) -> serde_json::Value {
        let place = |line: RowKey| serde_json::json!({"file": line.file, "line": line.line, "function": paths::name(&line)});
        let mut object = place(self.line);
        object["cost_delta"] = Cell::from(self.delta).to_value();
        object["path"] = self.path.iter().map(paths::name).collect();
        object["reached_from"] = self.reached_from.map(place).into();
        object["message"] = self.sentence().into();
        object
    }
}
