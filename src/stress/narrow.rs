//! Delta debugging: from all the sites that fired to a few that are needed together.

/// Shrinks `failing`, which makes the program diverge, until no one item can be left out.
///
/// Each needed item is found by a search for the shortest prefix that still fails beside those found before, so
/// `k` of `n` take about `k log n` runs, and fewer when the likely ones come first. Only a set that was seen to
/// fail is ever kept, so `failing` is sound when `fails` stops the search with an error.
pub fn minimize<T: Clone, E>(
    failing: &mut Vec<T>,
    mut fails: impl FnMut(&[T]) -> Result<bool, E>,
) -> Result<(), E> {
    // The items before `needed` are known to be needed; the rest are candidates.
    let mut needed = 0;
    while needed < failing.len() {
        let mut too_short = None;
        let mut stride = 1;
        while too_short.map_or(needed, |length| length + 1) < failing.len() {
            let length = too_short
                .map_or(needed, |length: usize| (length + stride).min(length.midpoint(failing.len())));
            if fails(&failing[..length])? {
                failing.truncate(length);
            } else {
                too_short = Some(length);
                stride = stride.saturating_mul(8);
            }
        }
        if failing.len() > needed {
            failing[needed..].rotate_right(1);
            needed += 1;
        }
    }
    // Allowing one site can hide another's fault, so an item needed earlier may be needed no longer.
    let mut place = 0;
    while place < failing.len() && failing.len() > 1 {
        let without = [&failing[..place], &failing[place + 1..]].concat();
        if fails(&without)? {
            (*failing, place) = (without, 0);
        } else {
            place += 1;
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn finds_exactly_the_needed_items_in_few_runs(guilty in prop::collection::btree_set(0..1000u32, 0..5)) {
            let (mut failing, mut runs) = ((0..1000).collect(), 0);
            let outcome = minimize(&mut failing, |allowed| {
                runs += 1;
                Ok::<_, ()>(guilty.iter().all(|item| allowed.contains(item)))
            });
            failing.sort_unstable();
            prop_assert!(outcome.is_ok() && failing.iter().eq(&guilty));
            prop_assert!(runs <= 1 + 15 * guilty.len(), "{runs} runs");
        }

        #[test]
        fn whatever_is_left_fails(table in prop::collection::vec(any::<bool>(), 255), mut budget in 0..30) {
            let fails = |set: &[usize]| table.get(set.iter().map(|item| 1 << item).sum::<usize>()) != Some(&false);
            let mut failing = (0..8).collect();
            let outcome = minimize(&mut failing, |allowed| {
                budget -= 1;
                if budget < 0 { Err(()) } else { Ok(fails(allowed)) }
            });
            prop_assert!(fails(&failing));
            for place in (0..failing.len()).filter(|_| outcome.is_ok() && failing.len() > 1) {
                prop_assert!(!fails(&[&failing[..place], &failing[place + 1..]].concat()));
            }
        }
    }
}
