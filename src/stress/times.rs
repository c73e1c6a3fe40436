//! Whether a masked time is really a result, as in `timeout is 30s`.
//!
//! One that varies between reference runs is a measurement. So may one be that does not, if its clock is coarse.

use super::expected::Hunk;
use super::mask::{self, Mask};
use super::trial::Mode;
use std::collections::BTreeMap;
use std::time::Duration;

/// Words that introduce a measurement: `passed in 0.12s`.
const MEASURING_WORDS: [&str; 8] = ["in", "took", "elapsed", "after", "real", "user", "sys", "total"];
/// How far apart, in units of the last digit, the steady readings of a coarse clock may be.
const WHOLE_TICKS: f64 = 1.5;
const FRACTIONAL_TICKS: f64 = 9.5;

/// The word before a time, and how many earlier times follow that word. Lines that come and go leave it as it is.
type Place = (String, usize);

/// A time in some run's output.
struct Printed {
    text: String,
    line_number: usize,
    line: String,
    /// Whether it is longer than its run, which cannot then have measured it.
    is_beyond_the_run: bool,
}

/// A time that every reference run has printed alike.
struct Steady {
    printed: Printed,
    /// What each other mode has printed there, or `None` if that varies.
    in_modes: BTreeMap<Mode, Option<String>>,
}

/// The times in one stream that every reference run has printed alike.
pub struct SteadyTimes {
    masks: Vec<Mask>,
    times: BTreeMap<Place, Steady>,
}

/// The lines in which a run has other times than the reference.
#[derive(Default)]
pub struct ChangedTimes {
    /// Where they cannot be measurements.
    pub certain: Vec<Hunk>,
    /// Where they could be, though nothing suggests it.
    pub doubtful: Vec<Hunk>,
}

impl SteadyTimes {
    /// `clock`, here and below, is the longest time that the run can have measured.
    pub fn new(text: &str, clock: Duration, masks: &[Mask]) -> Self {
        let steady = |(place, printed)| (place, Steady { printed, in_modes: BTreeMap::new() });
        Self { masks: masks.into(), times: printed(masks, text, clock).into_iter().map(steady).collect() }
    }

    /// Takes note of the times in a run of any mode.
    pub fn learn(&mut self, mode: Mode, text: &str) {
        let found = printed(&self.masks, text, Duration::MAX);
        self.times.retain(|place, steady| {
            let text = found.get(place).map(|found| &found.text);
            if mode == Mode::Reference {
                return text == Some(&steady.printed.text);
            }
            let known = steady.in_modes.entry(mode).or_insert_with(|| text.cloned());
            known.take_if(|known| Some(&*known) != text);
            true
        });
    }

    pub fn changes(&self, text: &str, clock: Duration) -> ChangedTimes {
        let mut changed = ChangedTimes::default();
        for (place, theirs) in printed(&self.masks, text, clock) {
            let Some(Steady { printed: ours, in_modes }) = self.times.get(&place) else { continue };
            let is_steady = in_modes.values().any(|text| text.as_ref() == Some(&theirs.text));
            let hunks = if ours.text == theirs.text {
                continue;
            } else if ours.is_beyond_the_run || theirs.is_beyond_the_run {
                &mut changed.certain
            } else if is_steady
                && !MEASURING_WORDS.contains(&&*place.0)
                && are_apart(&ours.text, &theirs.text)
            {
                &mut changed.doubtful
            } else {
                continue;
            };
            hunks.push(Hunk {
                line: ours.line_number,
                expected: vec![ours.line.clone()],
                found: vec![theirs.line],
            });
        }
        for hunks in [&mut changed.certain, &mut changed.doubtful] {
            hunks.sort_by_key(|hunk| hunk.line);
            hunks.dedup();
        }
        changed
    }
}

fn printed(masks: &[Mask], text: &str, clock: Duration) -> BTreeMap<Place, Printed> {
    let (mut times, mut earlier) = (BTreeMap::new(), BTreeMap::<String, usize>::new());
    for (line_number, line) in (1..).zip(text.split_inclusive('\n')) {
        mask::find_times(masks, line.trim_end_matches(['\r', '\n']), |before, time| {
            // A time with no unit is matched together with its word.
            let own_word = time.split(|c: char| !c.is_alphabetic()).next().filter(|word| !word.is_empty());
            let last_word = || before.rsplit(|c: char| !c.is_alphabetic()).find(|word| !word.is_empty());
            let word = own_word.or_else(last_word).unwrap_or_default().to_lowercase();
            let count = earlier.entry(word.clone()).or_default();
            let is_beyond_the_run = Reading::of(time).exceeds(clock);
            times.insert(
                (word, *count),
                Printed { text: time.into(), line_number, line: line.into(), is_beyond_the_run },
            );
            *count += 1;
        });
    }
    times
}

/// Whether two times differ by more than rounding explains.
fn are_apart(one: &str, other: &str) -> bool {
    let (one, other) = (Reading::of(one), Reading::of(other));
    let ticks = if one.is_whole && other.is_whole { WHOLE_TICKS } else { FRACTIONAL_TICKS };
    (one.value - other.value).abs() > ticks * one.tick.min(other.tick)
}

/// The number in a time or a rate.
#[derive(Debug, PartialEq)]
struct Reading {
    value: f64,
    /// What its last digit is worth.
    tick: f64,
    is_whole: bool,
    /// Whether `value` and `tick` are seconds. A rate is not, and a bare number need not be.
    is_seconds: bool,
}

impl Reading {
    fn of(time: &str) -> Self {
        let time = time.trim_start_matches(|c: char| !c.is_ascii_digit());
        let minutes = time.split_once('m').and_then(|(minutes, rest)| {
            let rest = rest.trim_start();
            Some((minutes.parse::<f64>().ok()?, rest))
                .filter(|_| rest.starts_with(|c: char| c.is_ascii_digit()))
        });
        let (minutes, time) = minutes.unwrap_or((0.0, time));
        let (digits, unit) =
            time.split_at(time.find(|c: char| c != '.' && !c.is_ascii_digit()).unwrap_or(time.len()));
        let (exponent, unit) = unit.strip_prefix("e-").map_or((0, unit), |rest| {
            let unit = rest.trim_start_matches(|c: char| c.is_ascii_digit());
            (rest[..rest.len() - unit.len()].parse().unwrap_or(0), unit)
        });
        let unit_exponent = match unit.trim_start() {
            unit if unit.is_empty() || unit.contains('/') => None,
            unit if unit.starts_with('n') => Some(9),
            unit if unit.starts_with(['u', 'µ', 'μ']) || unit.starts_with("micro") => Some(6),
            unit if unit.starts_with('m') => Some(3),
            _ => Some(0),
        };
        let decimals = digits.split_once('.').map_or(0, |(_, fraction)| fraction.len());
        let scale = 0.1f64.powi(exponent) * 0.1f64.powi(unit_exponent.unwrap_or(0));
        Self {
            value: minutes * 60.0 + digits.parse().unwrap_or(0.0) * scale,
            tick: scale * 0.1f64.powf(decimals as f64),
            is_whole: decimals == 0,
            is_seconds: unit_exponent.is_some(),
        }
    }

    fn exceeds(&self, clock: Duration) -> bool {
        self.is_seconds && self.value - self.tick > clock.as_secs_f64()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    /// How many lines have certainly and doubtfully changed in the last of `stock`, when every run takes `seconds`.
    fn changes(references: &[&str], stock: &[&str], seconds: u64) -> (usize, usize) {
        let clock = Duration::from_secs(seconds);
        let mut times = SteadyTimes::new(references[0], clock, &Mask::built_in());
        references.iter().for_each(|text| times.learn(Mode::Reference, text));
        stock.iter().for_each(|text| times.learn(Mode::Stock, text));
        let changed = times.changes(stock[stock.len() - 1], clock);
        (changed.certain.len(), changed.doubtful.len())
    }

    #[test]
    fn a_time_longer_than_its_run_is_a_result() {
        for (one, other) in [
            ("timeout is 30s", "timeout is 5s"),
            ("timeout is 30s", "timeout is 29s"),
            ("retry in 500 ms", "retry in 5000 ms"),
            ("ttl 1m30s, done in 0.1s", "warning\nttl 2m30s, done in 0.2s"),
        ] {
            assert_eq!(changes(&[one], &[other], 1), (1, 0), "{one}");
        }
    }

    #[test]
    fn a_steady_change_that_the_run_could_have_measured_is_in_doubt() {
        for (one, other) in [
            ("timeout is 30s", "timeout is 5s"),
            ("delay 30ms", "delay 5ms"),
            ("limit 100 req/s", "limit 10 req/s"),
            ("simulated time: 12.5", "simulated time: 25.0"),
        ] {
            assert_eq!(changes(&[one], &[other], 60), (0, 1), "{one}");
        }
    }

    #[test]
    fn measurements_are_no_change() {
        for (references, stock) in [
            (&["5 passed in 1.25s"][..], &["5 passed in 0.75s"][..]),
            (&["Elapsed: 0.31"], &["Elapsed: 0.12"]),
            (&["fib 0.02s"], &["fib 0.05s"]),
            (&["fib 1 ms"], &["fib 0 ms"]),
            (&["fib 30 ms", "fib 31 ms"], &["fib 12 ms"]),
            (&["fib 30 ms"], &["fib 13 ms", "fib 12 ms"]),
            (&["eta 300s", "eta 310s"], &["eta 100s"]),
            (&["timeout is 30s"], &["timeout is 30s"]),
        ] {
            assert_eq!(changes(references, stock, 2), (0, 0), "{references:?}");
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn every_spelling_of_a_time_has_its_value(nanos in 0..1_000_000_000_000u64, spelling in 0..6usize) {
            let seconds = nanos as f64 / 1e9;
            let spellings = [
                format!("{nanos}ns"),
                format!("{:.3} usec", seconds * 1e6),
                format!("{:.6} milliseconds", seconds * 1e3),
                format!("{seconds:.9}s (0:01:02)"),
                format!("{}m {:.9}s", nanos / 60_000_000_000, seconds % 60.0),
                format!("{nanos}e-09 s"),
            ];
            let reading = Reading::of(&spellings[spelling]);
            prop_assert!((reading.value - seconds).abs() < 1e-10 && (reading.tick - 1e-9).abs() < 1e-15, "{reading:?}");
        }
    }
}
