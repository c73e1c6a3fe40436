//! Bars drawn with characters.

use crate::report::{Audience, Kind, Row, Table};

/// The width of a full bar, where there is room.
pub const USUAL_WIDTH: usize = 20;
/// The same for a stacked bar.
pub const STACKED_WIDTH: usize = 50;

/// A bar `fraction` of `width` long, to an eighth of a character. A fall is drawn lighter than a rise.
pub fn plain(fraction: f64, width: usize) -> String {
    let eighths = (fraction.abs().min(1.0) * (width * 8) as f64).round() as usize;
    if fraction < 0.0 {
        return "░".repeat(eighths.div_ceil(8));
    }
    "█".repeat(eighths / 8) + ["", "▏", "▎", "▍", "▌", "▋", "▊", "▉"][eighths % 8]
}

/// The character of a stacked bar's part. Each has its own, so that the bar reads without colour.
pub fn glyph(part: usize) -> char {
    "█░▓▒#=+o%~x:@/^&abcdefghijklmnpqrstuvwyz".chars().cycle().nth(part).unwrap_or('?')
}

/// The columns of a table that make up its stacked bar.
pub struct Stack<'a> {
    /// Each part's place in a row, and its title.
    pub parts: Vec<(usize, &'a str)>,
}

impl<'a> Stack<'a> {
    pub fn of<R>(table: &'a Table<R>) -> Option<Self> {
        let stacked = table.columns_for(Audience::People).filter(|(_, column)| column.kind == Kind::Stacked);
        let parts: Vec<_> = stacked.map(|(place, column)| (place, &*column.title)).collect();
        (!parts.is_empty()).then_some(Self { parts })
    }

    /// Each part's run of characters. Rounding the running total keeps a full bar exactly `width` long.
    pub fn runs(&self, row: &Row, width: usize) -> impl Iterator<Item = String> {
        let (mut sum, mut drawn) = (0.0, 0);
        self.parts.iter().enumerate().map(move |(part, &(place, _))| {
            sum += row.cell(place).number().unwrap_or(0.0).max(0.0);
            let end = (sum.min(1.0) * width as f64).round() as usize;
            let length = end - std::mem::replace(&mut drawn, end);
            std::iter::repeat_n(glyph(part), length).collect()
        })
    }
}
