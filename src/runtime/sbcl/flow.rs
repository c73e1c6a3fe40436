//! Works out every VOP's count from a unit's few counters. `lisp/flow.lisp` chose them, and explains how.

use super::record::Unit;

/// Traps or interrupts at one place that have not returned there.
#[derive(Clone, Copy)]
pub struct StopCount {
    pub pc: u32,
    /// Negative if more have returned than have happened since the counts were cleared.
    pub count: i64,
}

/// How often each site of `unit` was entered, given the count of each of its probes. `None` if the unit is damaged.
pub fn site_counts(unit: &Unit, probes: &[u64], stops: &[StopCount]) -> Option<Vec<u64>> {
    let mut variables = vec![0i128; unit.variables];
    for (probe, &count) in unit.probes.iter().zip(probes) {
        *variables.get_mut(probe.run)? = count.into();
    }
    let mut stops_by_site = vec![0; unit.sites.len()];
    for stop in stops {
        let Some(site) = site_at(unit, stop.pc) else { continue };
        let (run, count) = (unit.sites[site].run, i128::from(stop.count));
        stops_by_site[site] += count;
        *variables.get_mut(unit.runs + run)? += count;
        if unit.probes.iter().any(|probe| probe.run == run && stop.pc <= probe.pc) {
            variables[run] += count;
        }
    }
    for equation in &unit.equations {
        let sum = |terms: &[usize]| terms.iter().map(|&term| variables.get(term)).sum::<Option<i128>>();
        let value = sum(&equation.added)? - sum(&equation.subtracted)?;
        *variables.get_mut(equation.variable)? = value;
    }
    let counts = unit.sites.iter().zip(stops_by_site).map(|(site, stops)| {
        let remaining = variables.get_mut(site.run)?;
        // A thread that is killed, or still running, between two counters can leave a difference of -1.
        let count = u64::try_from(*remaining).unwrap_or(0);
        *remaining -= stops;
        Some(count)
    });
    counts.collect()
}

/// The site whose code holds `pc`. Of several that start at one place, all but the last are empty.
fn site_at(unit: &Unit, pc: u32) -> Option<usize> {
    let sites = unit.sites.iter().enumerate();
    let starts = sites.flat_map(|(index, site)| [(site.pc, index), (site.elsewhere_pc, index)]);
    starts.filter(|&(start, _)| 0 < start && start <= pc).max().map(|(_, index)| index)
}

#[cfg(test)]
mod tests {
    use super::super::record::{Equation, PlacedVop, Probe};
    use super::*;
    use proptest::prelude::*;

    /// Run 0 has two sites and branches to run 1 or run 2. Runs 0 and 1 have the probes.
    fn branch() -> Unit<'static> {
        let site = |run, pc, elsewhere_pc| PlacedVop { run, pc, elsewhere_pc, ..PlacedVop::default() };
        Unit {
            sites: vec![site(0, 10, 90), site(0, 30, 0), site(1, 40, 0), site(2, 60, 0)],
            runs: 3,
            probes: vec![Probe { run: 0, pc: 10 }, Probe { run: 1, pc: 40 }],
            variables: 6,
            equations: vec![Equation { variable: 2, added: vec![0], subtracted: vec![3, 1] }],
            ..Unit::default()
        }
    }

    #[test]
    fn a_negative_difference_is_no_count() {
        assert_eq!(site_counts(&branch(), &[0, 1], &[]), Some(vec![0, 0, 1, 0]));
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn counts_equal_those_of_the_paths_taken([left, right, trapped, before_probe] in prop::array::uniform4(0..1u64 << 60)) {
            let stops = [StopCount { pc: 91, count: trapped as i64 }, StopCount { pc: 40, count: before_probe as i64 }];
            let branched = left + before_probe + right;
            prop_assert_eq!(
                site_counts(&branch(), &[branched + trapped, left], &stops),
                Some(vec![branched + trapped, branched, left + before_probe, right])
            );
        }
    }
}
