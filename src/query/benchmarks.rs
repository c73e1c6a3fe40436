//! Several profiles side by side: each one's share of cost in each class.

use super::amount::Amount;
use super::cost::CostModel;
use super::field::rounded_for;
use super::options::Options;
use super::priced::Priced;
use super::refusal::Result;
use super::request::cut;
use super::words::list;
use crate::profile::Profile;
use crate::report::{Cell, Column, Kind, Table};
use indexmap::IndexMap;
use std::collections::BTreeMap;

const UNCLASSIFIED: &str = "Unclassified";

/// The benchmark × class tables. It keeps only each profile's sums.
#[derive(Clone, Debug, Default)]
pub struct SideBySide {
    /// The rows of each runtime's table.
    runtimes: BTreeMap<String, Vec<Benchmark>>,
}

#[derive(Clone, Debug)]
struct Benchmark {
    name: String,
    cost: Amount,
    has_costs: bool,
    classes: BTreeMap<String, Amount>,
}

impl Benchmark {
    fn share(&self, classes: &[&str]) -> Option<f64> {
        let costs = classes.iter().filter_map(|class| self.classes.get(*class));
        costs.fold(Amount::ZERO, |sum, cost| sum + *cost).share_of(self.cost)
    }
}

impl SideBySide {
    /// Adds a row called `name` for each runtime in `profile`.
    pub fn add(&mut self, name: &str, profile: &Profile, model: &CostModel, options: &Options) -> Result<()> {
        if !profile.recordings.iter().any(|recording| options.scope.has_runtime(&recording.runtime)) {
            return Ok(());
        }
        for priced in Priced::all(profile, model, &options.scope)? {
            let mut classes = BTreeMap::<String, Amount>::new();
            for op in priced.ran() {
                let class = priced.class(op, &options.classes).unwrap_or(UNCLASSIFIED);
                *classes.entry(class.into()).or_default() += op.measure.cost.unwrap_or_default();
            }
            classes.extend(
                priced
                    .activities
                    .iter()
                    .map(|(name, sum)| (format!("({name})"), sum.cost.unwrap_or_default())),
            );
            let (cost, has_costs) = (priced.total.cost.unwrap_or_default(), !priced.has_no_costs());
            let row = Benchmark { name: name.into(), cost, has_costs, classes };
            self.runtimes.entry(priced.label.clone()).or_default().push(row);
        }
        Ok(())
    }

    /// One table for each runtime, with the classes of the largest mean share first.
    pub fn tables(&self, options: &Options) -> Vec<Table> {
        self.runtimes.iter().map(|(runtime, benchmarks)| table(runtime, benchmarks, options)).collect()
    }
}

fn table(runtime: &str, benchmarks: &[Benchmark], options: &Options) -> Table {
    let mut means = IndexMap::<&str, f64>::new();
    for benchmark in benchmarks {
        for (class, cost) in &benchmark.classes {
            *means.entry(class).or_default() +=
                cost.share_of(benchmark.cost).unwrap_or(0.0) / benchmarks.len() as f64;
        }
    }
    means.sort_by(|a, a_mean, b, b_mean| b_mean.total_cmp(a_mean).then(a.cmp(b)));
    let classes: Vec<_> = means.keys().copied().collect();
    let top = match (options.top, options.medium.for_programs) {
        (Some(0), _) | (None, true) => classes.len(),
        (Some(top), _) => top,
        (None, _) => 9,
    };
    let (shown, rest) = cut(classes, top, options, |class| [*class]);
    let mut groups: Vec<_> =
        shown.iter().map(|class| (format!("class:{class}"), *class, vec![*class])).collect();
    if !rest.is_empty() {
        groups.push(("other".into(), "Other", rest.clone()));
    }

    let mut columns =
        vec![Column::new("benchmark", "Benchmark", Kind::Text), Column::new("cost", "Cost", Kind::Number)];
    columns.extend(groups.iter().map(|(key, title, _)| Column::new(key, title, Kind::Stacked)));
    let rows = benchmarks.iter().map(|benchmark| {
        let cost = rounded_for(options.for_people(), benchmark.has_costs.then_some(benchmark.cost));
        let shares = groups.iter().map(|(.., classes)| benchmark.share(classes).into());
        [benchmark.name.as_str().into(), cost].into_iter().chain(shares).collect::<Vec<Cell>>().into()
    });
    let mean =
        groups.iter().map(|(.., classes)| classes.iter().map(|class| means[*class]).sum::<f64>().into());
    let mut table = Table {
        view: "benchmarks".into(),
        runtime: Some(runtime.into()),
        headings: vec![runtime.into(), "Cost shares by class".into()],
        columns,
        rows: rows.collect(),
        total: Some(["Mean".into(), Cell::Blank].into_iter().chain(mean).collect::<Vec<Cell>>().into()),
        ..Table::default()
    };
    table.notes.extend((!rest.is_empty()).then(|| format!("Other: {}.", list(rest))));
    if benchmarks.iter().any(|benchmark| !benchmark.has_costs) {
        table.notes.push("Where no sizes are known, the shares are of the count.".into());
    }
    table
}
