//! Names and numbers in sentences and cells.

use std::borrow::Cow;

/// `text` with whatever could move the cursor, restyle the terminal or reorder a line spelled out.
pub fn harmless(text: &str) -> Cow<'_, str> {
    let is_active =
        |c: char| c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    if !text.contains(is_active) {
        return text.into();
    }
    let mut inert = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '\t' => inert.push(' '),
            _ if is_active(c) => inert.extend(c.escape_default()),
            _ => inert.push(c),
        }
    }
    inert.into()
}

/// `number` with thousands separators.
pub fn grouped(number: impl Into<i128>) -> String {
    group_digits(&number.into().to_string())
}

pub(crate) fn group_digits(number: &str) -> String {
    let start = usize::from(number.starts_with('-'));
    let end = number.find('.').unwrap_or(number.len());
    let mut grouped = String::with_capacity(number.len() + end / 3);
    for (place, digit) in number.char_indices() {
        if place > start && place < end && (end - place).is_multiple_of(3) {
            grouped.push(',');
        }
        grouped.push(digit);
    }
    grouped
}
