//! Questions about classes and patterns.

use super::classes::{Class, Classes};
use super::pattern::Pattern;
use crate::profile::{Metric, Profile};
use crate::report::{Cell, Column, Kind, Report, Row, Table};
use std::collections::BTreeSet;

const NAME: (&str, &str, Kind) = ("name", "Name", Kind::Text);
const TIER: (&str, &str, Kind) = ("tier", "Tier", Kind::Text);
const CLASS: (&str, &str, Kind) = ("class", "Class", Kind::Text);
const PATTERN: (&str, &str, Kind) = ("pattern", "By pattern", Kind::Text);

fn table(view: &str, runtime: Option<&str>, columns: &[(&str, &str, Kind)], rows: Vec<Row>) -> Table {
    let columns = columns.iter().map(|&(key, title, kind)| Column::new(key, title, kind)).collect();
    Table { view: view.into(), runtime: runtime.map(String::from), columns, rows, ..Table::default() }
}

/// The VMs whose classes differ, or just `None` where the user's replace them all.
fn vms(classes: &Classes) -> Vec<Option<&str>> {
    match &classes.user {
        Some(user) if !user.builtin => vec![None],
        _ => classes.builtin.keys().map(|vm| Some(vm.as_str())).collect(),
    }
}

fn found(class: Option<(&Class, &Pattern)>) -> [Cell; 2] {
    [class.map(|(class, _)| class.name.as_str()).into(), class.map(|(_, pattern)| pattern.to_string()).into()]
}

/// Each class and its patterns, in the order that they are tried.
pub fn list_classes(classes: &Classes) -> Report {
    let tables = vms(classes).into_iter().map(|vm| {
        let rows = classes.for_vm(vm.unwrap_or_default()).map(|class| {
            let patterns: Vec<_> = class.patterns.iter().map(Pattern::to_string).collect();
            let tier = class.tier.clone().map_or(Cell::Blank, Cell::from);
            vec![class.name.as_str().into(), tier, patterns.join(" ").into()].into()
        });
        let mut table =
            table("classes", vm, &[CLASS, TIER, ("patterns", "Patterns", Kind::Text)], rows.collect());
        table.hide_empty_columns();
        table
    });
    Report {
        title: "Classes: the first that matches wins".into(),
        tables: tables.collect(),
        ..Report::default()
    }
}

/// The class that each of `names` falls in, for each VM.
pub fn classify_names(names: &[String], classes: &Classes) -> Report {
    let tables = vms(classes).into_iter().map(|vm| {
        let rows = names.iter().map(|name| {
            let class = classes.classify(vm.unwrap_or_default(), None, &[name]);
            [name.as_str().into()].into_iter().chain(found(class)).collect::<Vec<_>>().into()
        });
        table("names", vm, &[NAME, CLASS, PATTERN], rows.collect())
    });
    Report { tables: tables.collect(), ..Report::default() }
}

/// The ops of each build in `profile` that any of `patterns` matches, whether they ran or not.
pub fn list_matches(profile: &Profile, patterns: &[Pattern], classes: &Classes) -> Report {
    let tables = profile.recordings.iter().map(|recording| {
        let totals = recording.op_totals();
        let ops: BTreeSet<_> = recording.facts.keys().chain(totals.keys().copied()).collect();
        let rows = ops.into_iter().filter_map(|op| {
            let base = recording.facts.get(op).and_then(|facts| facts.variant_of.as_deref());
            let names = [&*op.name, base.unwrap_or(&op.name)];
            patterns.iter().find(|pattern| pattern.matches_any(&names))?;
            let count = totals.get(op).map_or(0, |tally| tally[Metric::Count]);
            let [class, pattern] =
                found(classes.classify(&recording.runtime.vm, Some(&op.tier.name), &names));
            Some(vec![names[0].into(), op.tier.name.as_ref().into(), class, pattern, count.into()].into())
        });
        let columns = [NAME, TIER, CLASS, PATTERN, ("count", "Count", Kind::Number)];
        table("matches", Some(&recording.runtime.to_string()), &columns, rows.collect())
    });
    Report { tables: tables.collect(), ..Report::default() }
}
