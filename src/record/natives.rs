//! The C functions that translated processes count, and their names.

use crate::native::{Libraries, Library};
use crate::profile::{ContextId, Metric, Native, NativeId, Recording, Tally};
use crate::runtime::accounts::at_least_zero;
use crate::runtime::{Meanings, Reading};
use crate::shared::messages::{CountedFunction, LibraryCode};
use hashbrown::HashMap;
use std::path::Path;

/// The libraries that a run's processes have asked about. A forked child keeps its parent's numbers.
#[derive(Default)]
pub struct Catalogue {
    files: Libraries,
    /// By number, less one.
    numbered: Vec<Library>,
}

impl Catalogue {
    /// The functions of the library at `address` in the process that has this folder under `/proc`.
    pub fn look_up(&mut self, proc: &Path, address: u64) -> Option<LibraryCode> {
        let library = self.files.at(proc, address).ok()??;
        let base = library.code().start;
        let starts = library.starts().map(|start| u32::try_from(start - base).ok()).collect::<Option<_>>()?;
        self.numbered.push(library);
        Some(LibraryCode { number: self.numbered.len() as u32, base: base as usize, starts })
    }

    fn name(&self, function: &CountedFunction) -> Native {
        let library = function.library.checked_sub(1).and_then(|index| self.numbered.get(index as usize));
        let name = library.zip(function.index).and_then(|(library, index)| library.name(index));
        Native {
            function: name.unwrap_or_else(|| "<unnamed>".into()),
            library: library.map_or("<generated>", Library::short_name).into(),
        }
    }
}

/// The functions that have a counter in one process.
#[derive(Default)]
pub struct CountedFunctions(Meanings<CountedFunction>);

impl CountedFunctions {
    pub fn note(&mut self, function: CountedFunction) {
        self.0.insert(function.counter..function.counter.saturating_add(8), function);
    }

    pub fn add(&self, recording: &mut Recording, parts: &[(ContextId, &Reading)], catalogue: &Catalogue) {
        let mut ids = HashMap::<u32, NativeId>::new();
        for &(context, reading) in parts {
            for (meaning, gains) in self.0.moved(reading.gains()) {
                let function = &meaning.of;
                let instructions = at_least_zero(gains.of(function.counter));
                if instructions > 0 {
                    let id = ids
                        .entry(function.counter)
                        .or_insert_with(|| recording.natives.intern(catalogue.name(function)));
                    recording.add_native(
                        context,
                        *id,
                        &Tally::default().with(Metric::OwnInstructions, instructions),
                    );
                }
            }
        }
    }
}
