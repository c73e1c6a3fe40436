//! Which runtime of the base is compared with which of the head.

use crate::profile::{Profile, Runtime};
use crate::query::compare::SIDES;
use crate::query::cost::CostModel;
use crate::query::options::Scope;
use crate::query::priced::{Priced, require_tier};
use crate::query::refusal::{Result, refuse};
use crate::query::selection::{Selection, best_basis, select};
use std::rc::Rc;

/// One side of a comparison.
#[derive(Clone, Copy, Debug)]
pub struct Compared<'a> {
    /// What people know it by: its file.
    pub name: &'a str,
    /// Its counts.
    pub profile: &'a Profile,
    /// How its ops are weighed.
    pub model: &'a CostModel,
}

/// A runtime of the base, and its counterpart.
pub struct Counterparts<'a> {
    pub label: String,
    pub sides: [Priced<'a>; 2],
    /// The side that lacks the runtime, and stands here as having run nothing.
    pub absent: Option<usize>,
}

impl<'a> Counterparts<'a> {
    pub fn present(&self, index: usize) -> Option<&Priced<'a>> {
        (self.absent != Some(index)).then(|| &self.sides[index])
    }
}

/// Ways in which two runtimes are alike, the closest first.
const LIKENESSES: [fn(&Runtime, &Runtime) -> bool; 6] = [
    |a, b| a.identity() == b.identity(),
    |a, b| (&a.vm, &a.version, &a.variant) == (&b.vm, &b.version, &b.variant),
    |a, b| same_series(a, b) && a.variant == b.variant,
    same_series,
    |a, b| (&a.vm, &a.variant) == (&b.vm, &b.variant),
    |a, b| a.vm == b.vm,
];

fn same_series(a: &Runtime, b: &Runtime) -> bool {
    a.vm == b.vm && a.version.split('.').take(2).eq(b.version.split('.').take(2))
}

pub fn pairs<'a>(sides: [Compared<'a>; 2], scope: &'a Scope) -> Result<Vec<Rc<Counterparts<'a>>>> {
    require_tier(sides[0].profile, scope).or_else(|_| require_tier(sides[1].profile, scope))?;
    let within = |index: usize, refusal| format!("{} (the {}): {refusal}", sides[index].name, SIDES[index]);
    let selected = |index: usize| select(sides[index].profile, scope).or_else(|r| refuse(within(index, r)));
    let (mut base, mut head) = (selected(0)?, selected(1)?);
    let mut matched: Vec<([Selection; 2], Option<usize>)> = Vec::new();
    if base.len() == 1 && head.len() == 1 {
        matched.push(([base.remove(0), head.remove(0)], None));
    }
    for alike in LIKENESSES {
        base.retain(|old| {
            let found = head.iter().position(|new| alike(&old.recording.runtime, &new.recording.runtime));
            matched.extend(found.map(|index| ([old.clone(), head.remove(index)], None)));
            found.is_none()
        });
    }
    matched.extend(base.into_iter().map(|old| ([old.clone(), old.emptied()], Some(1))));
    matched.extend(head.into_iter().map(|new| ([new.emptied(), new], Some(0))));
    matched.sort_by(|([a, _], _), ([b, _], _)| a.recording.runtime.cmp(&b.recording.runtime));
    let pair = |([old, new], absent): ([Selection<'a>; 2], _)| {
        let best = best_basis(&[&old, &new]);
        let label = if old.label == new.label {
            old.label.clone()
        } else {
            format!("{} → {}", old.label, new.label)
        };
        let side = |index: usize, selection| {
            Priced::new(selection, sides[index].model, best).or_else(|refusal| refuse(within(index, refusal)))
        };
        Ok(Rc::new(Counterparts { label, sides: [side(0, old)?, side(1, new)?], absent }))
    };
    matched.into_iter().map(pair).collect()
}
