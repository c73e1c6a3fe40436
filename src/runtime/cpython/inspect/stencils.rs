//! Finds the JIT's stencils, their names and its switch, without symbols.

use crate::runtime::cpython::build::{JitCode, Stencil, variant_base};
use crate::runtime::cpython::versions::JitLayout;
use crate::x86_64::cpython::patterns::only_flag_read_by;
use crate::x86_64::image::Image;
use std::collections::BTreeMap;

/// The one uop whose id is the same in every version.
const ANCHOR: (&str, u64) = ("_EXIT_TRACE", 300);
const LARGEST_STENCIL: u64 = 1 << 16;

pub fn find(image: &Image<'_>, layout: &JitLayout) -> Option<JitCode> {
    let tables =
        image.pointers_to(ANCHOR.0).into_iter().filter_map(|anchor| anchor.checked_sub(8 * ANCHOR.1));
    let mut names = tables.map(|table| names_at(image, table)).max_by_key(BTreeMap::len)?;
    // Where uops have stack-cache variants, only those have stencils.
    if names.values().any(|name| variant_base(name).is_some()) {
        names.retain(|_, name| variant_base(name).is_some());
    }
    let stride = layout.stencil_stride / 8;
    let ids = usize::from(*names.last_key_value()?.0) + 1;
    let stencils_in = |words: &[u64]| {
        let entry = |id: u16| words[usize::from(id) * stride..].first_chunk().copied().unwrap_or([0; 3]);
        let filled = |[emit, code, data]: [u64; 3]| code.max(data) < LARGEST_STENCIL && image.is_code(emit);
        // A few names have no stencil, but no stencil lacks a name.
        let fits = filled(entry(ids as u16 - 1))
            && (0..ids as u16).all(|id| entry(id) == [0; 3] || names.contains_key(&id) && filled(entry(id)));
        fits.then(|| {
            let stencil = |(&id, &name): (&u16, &&str)| {
                let [emit, code_size, data_size] = entry(id);
                (id, Stencil { name: name.into(), emit, code_size, data_size })
            };
            names.iter().filter(|&(&id, _)| filled(entry(id))).map(stencil).collect()
        })
    };
    let first = usize::from(*names.first_key_value()?.0) * stride;
    let windows =
        image.word_runs().flat_map(|(start, words)| (start..).step_by(8).zip(words.windows(ids * stride)));
    let likely = windows.filter(|(_, words)| words[0] == 0 && words[first] != 0);
    let mut found = likely.filter_map(|(table, words)| Some((table, stencils_in(words)?)));
    let (table, stencils) = found.next().filter(|_| found.next().is_none())?;
    Some(JitCode { table, stencils, flag: find_flag(image) })
}

/// Reads `_PyOpcode_uop_name` up to the first word that is neither null nor a uop's name.
fn names_at<'a>(image: &Image<'a>, table: u64) -> BTreeMap<u16, &'a str> {
    let is_uop = |name: &&str| matches!(name.as_bytes(), [b'_', b'A'..=b'Z', b'A'..=b'Z', ..]);
    let entries = (0..u16::MAX).map_while(|id| match image.word(table + 8 * u64::from(id))? {
        0 => Some(None),
        name => Some(Some((id, image.string(name).filter(is_uop)?))),
    });
    entries.flatten().collect()
}

/// The offset of the interpreter's `jit` flag, from the code of `sys._jit.is_enabled`.
fn find_flag(image: &Image<'_>) -> Option<usize> {
    const FAR_INTO_INTERPRETER: std::ops::Range<u64> = 0x1000..0x100_0000;
    let functions = image.pointers_to("is_enabled").into_iter().filter_map(|method| image.word(method + 8));
    only_flag_read_by(image, functions, FAR_INTO_INTERPRETER)
}
