//! The report on two profiles.

use super::causes::{self, Cause};
use super::matching::Matches;
use super::pairing::{self, Compared, Counterparts};
use super::{changes, conditions};
use crate::query::calls;
use crate::query::compare::{self, SIDES};
use crate::query::notes;
use crate::query::options::{Options, View};
use crate::query::refusal::{Result, refuse};
use crate::query::report::require_code;
use crate::query::request::Request;
use crate::query::uncounted;
use crate::report::{Report, Stream};
use std::cell::LazyCell;
use std::rc::Rc;

/// What changed from the base to the head, which are `sides` in that order.
pub fn diff<'a>(sides: [Compared<'a>; 2], options: &'a Options) -> Result<Report<Stream<'a>>> {
    let pairs = pairing::pairs(sides, &options.scope)?;
    let mut report = compare(sides, &pairs, options)?;
    add_causes(&mut report, pairs.iter().filter(|pair| causes::is_notable(pair)));
    Ok(report)
}

/// Opens `report` with the lines behind the change in each of `pairs`.
pub fn add_causes<'p, 'a: 'p>(
    report: &mut Report<Stream>,
    pairs: impl Iterator<Item = &'p Rc<Counterparts<'a>>>,
) {
    let causes = pairs.flat_map(|pair| {
        let matches = LazyCell::new(|| Matches::new(&pair.sides));
        causes::causes(pair, &|subject| matches.in_head(subject))
    });
    let causes: Vec<_> = causes.collect();
    report.notes.splice(0..0, causes.iter().map(Cause::sentence));
    report.fields.insert("causes".into(), causes.iter().map(Cause::json).collect());
}

pub fn compare<'a>(
    sides: [Compared; 2],
    pairs: &[Rc<Counterparts<'a>>],
    options: &'a Options,
) -> Result<Report<Stream<'a>>> {
    if options.function.is_some() {
        return refuse(
            "--function shows one profile; use it with `opcost report`, or compare with --view calls",
        );
    }
    if options.medium.is_narrow() {
        return refuse("this format holds one profile; use it with `opcost report`");
    }
    require_code(pairs.iter().flat_map(|pair| &pair.sides), &options.scope)?;
    let requests = Request::all(options)?;
    for (index, name) in SIDES.iter().enumerate() {
        for request in &requests {
            let present = pairs.iter().filter_map(|pair| pair.present(index));
            request.require_data(present).or_else(|refusal| refuse(format!("in the {name}, {refusal}")))?;
        }
    }
    let mut report = Report::titled(format!("{} → {}", sides[0].name, sides[1].name));
    for (side, name) in sides.iter().zip(["Base", "Head"]) {
        let gaps = notes::gaps(side.profile).into_iter().map(|gap| format!("{name} is incomplete: {gap}"));
        let failures =
            notes::failures(side.profile).into_iter().map(|how| format!("{name}'s command {how}."));
        let uncounted = uncounted::note(side.profile).map(|note| format!("{name}: {note}"));
        report.notes.extend(gaps.chain(failures).chain(uncounted));
        report
            .fields
            .insert(format!("{}_runs", name.to_lowercase()), notes::runs_field(side.profile, options));
        report.fields.insert(format!("{}_gaps", name.to_lowercase()), notes::typed_gaps(side.profile));
    }
    report
        .notes
        .extend(conditions::differences(sides, pairs, options).into_iter().map(|found| found.sentence));
    report.notes.extend(notes::about_scope(&options.scope));
    let mut sorted = Vec::new();
    for pair in pairs {
        let matches = LazyCell::new(|| Matches::new(&pair.sides));
        for &request in &requests {
            if let Some(lack) = (0..2).find_map(|index| request.view.lack(pair.present(index)?)) {
                report.notes.extend((!request.is_extra).then(|| format!("{} {lack}.", pair.label)));
                continue;
            }
            let ([base, head], in_head) = (&pair.sides, |subject| matches.in_head(subject));
            let (mut table, is_sorted) = match request.view {
                View::Calls => {
                    (calls::tree(Some((base, &in_head)), head, &pair.label, request, options), Some(true))
                }
                _ => changes::table(pair, request, options, &in_head),
            };
            let was_asked = !request.is_extra || options.view.is_none();
            sorted.extend(
                is_sorted
                    .filter(|_| was_asked)
                    .map(|is_sorted| is_sorted && options.sort == Some(request.sort)),
            );
            table.notes.extend((request.view == View::Regions).then(|| notes::REGIONS.into()));
            if !request.is_extra {
                table.notes.extend(compare::notes(pair.sides.each_ref().map(|side| {
                    let limits = side.recording.notes.iter().map(ToString::to_string);
                    notes::about_costs(side)
                        .into_iter()
                        .chain(limits)
                        .chain(notes::about_idling(side))
                        .chain(notes::about_other_threads(side))
                        .collect()
                })));
                for (side, name) in pair.sides.iter().zip(SIDES) {
                    table.fields.insert(format!("{name}_cost_model"), notes::model_name(side).into());
                }
            } else if table.total.is_none() && options.for_people() {
                continue;
            }
            report.tables.push(table);
        }
    }
    Request::require_order(&sorted, options)?;
    Ok(report)
}
