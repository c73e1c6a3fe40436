//! Divides a file's code into functions, leaving no address out.

use std::ops::Range;

/// Compilers align functions to this, so a shorter gap before an aligned function is padding.
const ALIGNMENT: u64 = 16;

/// The start of every extent that begins in `code`, and of every stretch of `code` that none covers.
pub fn starts(code: &Range<u64>, mut extents: Vec<Range<u64>>) -> Vec<u64> {
    extents.retain(|extent| code.contains(&extent.start));
    extents.sort_unstable_by_key(|extent| extent.start);
    let mut starts = vec![code.start];
    let mut covered = code.start;
    for extent in extents.into_iter().chain(std::iter::once(code.end..code.end)) {
        let is_padding = covered.checked_next_multiple_of(ALIGNMENT) == Some(extent.start);
        if covered < extent.start && !is_padding {
            starts.push(covered);
        }
        starts.push(extent.start);
        covered = covered.max(extent.end);
    }
    starts.dedup();
    starts.pop();
    starts
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn a_gap_is_a_function_and_padding_is_not() {
        let extents = vec![0x150..0x155, 0x110..0x123, 0x130..0x138, 0..0x10];
        assert_eq!(starts(&(0x100..0x170), extents), [0x100, 0x110, 0x130, 0x138, 0x150, 0x155]);
    }

    proptest! {
        #![proptest_config(crate::seeded())]
        #[test]
        fn starts_rise_and_no_function_reaches_far_past_its_extent(
            pairs in prop::collection::vec((0..600u64, 0..80u64), 0..20),
        ) {
            let code = 100..500;
            let extents: Vec<_> = pairs.iter().map(|&(start, size)| start..start + size).collect();
            let starts = starts(&code, extents.clone());
            prop_assert_eq!(starts[0], code.start);
            prop_assert!(starts.windows(2).all(|pair| pair[0] < pair[1] && pair[1] < code.end));
            let extents: Vec<_> = extents.iter().filter(|extent| code.contains(&extent.start)).collect();
            prop_assert!(extents.iter().all(|extent| starts.contains(&extent.start)));
            for address in code {
                let start = starts[starts.partition_point(|&start| start <= address) - 1];
                let in_gap = !extents.iter().any(|extent| extent.contains(&start));
                let near = |extent: &&Range<u64>| (extent.start..extent.end + ALIGNMENT).contains(&address);
                prop_assert!(in_gap || extents.iter().any(near));
            }
        }
    }
}
