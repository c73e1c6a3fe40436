//! Merging profiles: counts add, facts are compared, builds stay apart.

use super::add::{add_maps, sum, whole_sum};
use super::{Counts, Op, OpFacts, Overflow, Profile, Recording, Run, Runtime};
use std::fmt::Debug;

/// Why two profiles cannot be merged.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum MergeError {
    /// A sum did not fit.
    #[error("{0}; merge fewer profiles at a time")]
    Overflow(Overflow),
    /// They disagree on a fact about one build.
    #[error(
        "the inputs disagree on the {fact} of {op} in {runtime} ({} and {}), so they are not from one \
         build; compare them with `opcost diff` instead", values[0], values[1]
    )]
    Facts {
        /// The build.
        runtime: String,
        /// The op's name.
        op: String,
        /// Which fact.
        fact: &'static str,
        /// What each says.
        values: [String; 2],
    },
}

impl From<Overflow> for MergeError {
    fn from(overflow: Overflow) -> Self {
        Self::Overflow(overflow)
    }
}

impl Profile {
    /// Adds `other`. Neither order nor grouping changes the result. After an error the sum is unfinished.
    pub fn merge(&mut self, other: Self) -> Result<(), MergeError> {
        self.runs.extend(other.runs);
        self.runs.sort();
        self.runs = fold_neighbours(std::mem::take(&mut self.runs), Run::same_but_for_times, Run::add)?;
        self.recordings.extend(other.recordings);
        self.recordings.sort_by(|a, b| a.runtime.identity().cmp(&b.runtime.identity()));
        self.recordings = fold_neighbours(
            std::mem::take(&mut self.recordings),
            |a, b| a.runtime.identity() == b.runtime.identity(),
            Recording::add,
        )?;
        Ok(())
    }
}

fn fold_neighbours<T>(
    sorted: Vec<T>,
    same: impl Fn(&T, &T) -> bool,
    add: impl Fn(&mut T, T) -> Result<(), MergeError>,
) -> Result<Vec<T>, MergeError> {
    let mut folded: Vec<T> = Vec::with_capacity(sorted.len());
    for item in sorted {
        match folded.last_mut() {
            Some(last) if same(last, &item) => add(last, item)?,
            _ => folded.push(item),
        }
    }
    Ok(folded)
}

impl Run {
    fn same_but_for_times(&self, other: &Self) -> bool {
        let untimed = |run: &Self| Self { repeats: 0, user_ns: None, system_ns: None, ..run.clone() };
        self.command == other.command && untimed(self) == untimed(other)
    }

    fn add(&mut self, other: Self) -> Result<(), MergeError> {
        self.repeats = sum(self.repeats.max(1), other.repeats.max(1))?;
        self.user_ns = whole_sum(self.user_ns, other.user_ns)?;
        self.system_ns = whole_sum(self.system_ns, other.system_ns)?;
        Ok(())
    }
}

impl Recording {
    fn add(&mut self, other: Self) -> Result<(), MergeError> {
        for (op, facts) in other.facts {
            match self.facts.get_mut(&op) {
                Some(known) if *known == facts => {}
                Some(known) => known.reconcile(facts, &op, &self.runtime)?,
                None => drop(self.facts.insert(op, facts)),
            }
        }
        self.runtime.path = self.runtime.path.take().into_iter().chain(other.runtime.path).min();
        self.runtime.jit = self.runtime.jit.max(other.runtime.jit);
        self.processes = whole_sum(self.processes, other.processes)?;
        self.counts.add(&other.counts)?;
        add_maps(&mut self.regions, &other.regions, Counts::add)?;
        if let Some(counts) = &other.compile_time {
            self.compile_time.get_or_insert_default().add(counts)?;
        }
        self.notes.extend(other.notes);
        Ok(())
    }
}

impl OpFacts {
    /// Takes what only `other` knows.
    fn reconcile(&mut self, other: Self, op: &Op, runtime: &Runtime) -> Result<(), MergeError> {
        let conflict = |fact| {
            move |values| MergeError::Facts {
                runtime: runtime.to_string(),
                op: op.name.to_string(),
                fact,
                values,
            }
        };
        agree(&mut self.size, other.size).map_err(conflict("size"))?;
        agree(&mut self.data_size, other.data_size).map_err(conflict("data size"))?;
        agree(&mut self.family, other.family).map_err(conflict("family"))?;
        agree(&mut self.role, other.role).map_err(conflict("role"))?;
        agree(&mut self.variant_of, other.variant_of).map_err(conflict("base op"))
    }
}

fn agree<T: PartialEq + Debug>(known: &mut Option<T>, other: Option<T>) -> Result<(), [String; 2]> {
    match (&known, other) {
        (Some(a), Some(b)) if *a != b => return Err([format!("{a:?}"), format!("{b:?}")]),
        (None, other) => *known = other,
        _ => {}
    }
    Ok(())
}
