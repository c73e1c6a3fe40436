//! A counter for each C function that runs. The host knows where functions start, and names them afterwards.

use crate::shared::layout::FUNCTION_RECORD;
use crate::shared::messages::{CountedFunction, LibraryCode, request};
use crate::shared::wire::Wire;
use crate::{link, memory};
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

/// The functions of one area.
pub struct Functions {
    library: LibraryCode,
    /// One more than there are starts: the first is for any code before them.
    counters: Vec<u32>,
}

impl Functions {
    /// Those of the library at `address`. Generated code is all one function.
    pub fn of(address: usize, from_file: bool) -> Self {
        let reply = from_file.then(|| link::exchange(request::FUNCTIONS, &address.to_bytes())).flatten();
        let library = reply.and_then(|reply| LibraryCode::from_bytes(&reply.bytes)).unwrap_or_default();
        Self { counters: vec![0; library.starts.len() + 1], library }
    }

    /// The extent of the function at `address`, and its counter, or 0 if there is no room for one.
    pub fn around(&mut self, address: usize) -> (Range<usize>, u32) {
        let LibraryCode { number, base, ref starts } = self.library;
        let place = starts.partition_point(|&start| base + start as usize <= address);
        let start_of = |index: Option<usize>| Some(base + *starts.get(index?)? as usize);
        let range = start_of(place.checked_sub(1)).unwrap_or(0)..start_of(Some(place)).unwrap_or(usize::MAX);
        if self.counters[place] == 0 {
            let reserved = memory::with(|memory| {
                let counter = memory.reserve(8)?;
                let function = CountedFunction { counter, library: number, index: place.checked_sub(1) };
                memory.log(FUNCTION_RECORD, &function.to_bytes());
                Some(counter)
            });
            self.counters[place] = reserved.flatten().unwrap_or(0);
        }
        (range, self.counters[place])
    }
}
