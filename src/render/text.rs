//! Cells as people read them.

use super::bars;
use crate::report::{Cell, Kind, group_digits, grouped, harmless};
use std::borrow::Cow;

/// What stands for a value that was not recorded.
const MISSING: &str = "–";

/// About three significant digits, and every digit before the point.
fn decimal(number: f64) -> String {
    let decimals = match number.abs() {
        0.0 => return "0".into(),
        ..1e-4 => return format!("{number:.1e}"),
        ..0.01 => 5,
        ..1.0 => 3,
        ..10.0 => 2,
        ..1000.0 => 1,
        _ => 0,
    };
    group_digits(&format!("{number:.decimals$}"))
}

fn percent(fraction: f64, decimals: usize) -> String {
    group_digits(&format!("{:.decimals$}", fraction * 100.0 + 0.0)) + "%"
}

/// `cell` as text that is safe to print.
pub(super) fn show(cell: &Cell, kind: Kind) -> Cow<'_, str> {
    let Some(number) = cell.number() else {
        return match cell {
            Cell::Text(text) => harmless(text),
            Cell::Passed(passed) => if *passed { "passed" } else { "FAILED" }.into(),
            _ if *cell == Cell::Blank || kind == Kind::Bar => "".into(),
            _ => MISSING.into(),
        };
    };
    let digits = match (kind, cell) {
        (Kind::Bar, _) => bars::plain(number, bars::USUAL_WIDTH),
        (Kind::Percent | Kind::Stacked, _) => percent(number, 1),
        // Gates are set in tenths of a percent, so a change needs one more digit than a share.
        (Kind::Change, _) => percent(number, 2),
        (Kind::Ordinal, Cell::Int(whole)) => whole.to_string(),
        (_, Cell::Int(whole)) => grouped(*whole),
        _ => decimal(number),
    };
    if matches!(kind, Kind::Delta | Kind::Change) && number > 0.0 { format!("+{digits}") } else { digits }
        .into()
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    #[test]
    fn each_kind_has_its_form() {
        for (cell, kind, expected) in [
            (Cell::Int(u64::MAX.into()), Kind::Number, "18,446,744,073,709,551,615"),
            (Cell::Int(-123_456), Kind::Delta, "-123,456"),
            (Cell::Int(1000), Kind::Delta, "+1,000"),
            (Cell::Int(0), Kind::Delta, "0"),
            (Cell::Int(1234), Kind::Ordinal, "1234"),
            (Cell::Float(1234.56), Kind::Number, "1,235"),
            (Cell::Float(12.34), Kind::Number, "12.3"),
            (Cell::Float(0.00123), Kind::Number, "0.00123"),
            (Cell::Float(0.000_001_23), Kind::Number, "1.2e-6"),
            (Cell::Float(0.1234), Kind::Percent, "12.3%"),
            (Cell::Float(0.0123), Kind::Change, "+1.23%"),
            (Cell::Float(-0.0), Kind::Change, "0.00%"),
            (Cell::Float(f64::NAN), Kind::Number, "–"),
            (Cell::Missing, Kind::Number, "–"),
            (Cell::Blank, Kind::Number, ""),
            ("a\x1b[2J\n\u{202e}".into(), Kind::Text, r"a\u{1b}[2J\n\u{202e}"),
        ] {
            assert_eq!(show(&cell, kind), expected);
        }
    }

    proptest! {
        #![proptest_config(crate::seeded())]

        #[test]
        fn grouping_keeps_the_number(number: i128) {
            let text = grouped(number);
            prop_assert_eq!(text.replace(',', "").parse(), Ok(number));
            prop_assert!(text.split(',').skip(1).all(|group| group.len() == 3));
        }
    }
}
