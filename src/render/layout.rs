//! Fitting columns and text into a terminal's width.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The space between two columns.
pub const GAP: usize = 2;

/// The widths that one column could live with, from most to least comfortable.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    /// With its title on one line and its bars at full length.
    pub full: usize,
    /// With its title wrapped and its bars short; no cell loses anything.
    pub snug: usize,
    /// With its text cut or wrapped too. Numbers are never cut. At 0 it is left out.
    pub least: usize,
}

/// Columns that are printed side by side: the index and width of each.
pub type Panel = Vec<(usize, usize)>;

/// Lays columns out within `width`. Those that cannot fit go on in further panels, each of which repeats the
/// first `labels` columns, so that nothing is lost.
pub fn panels(needs: &[Need], labels: usize, width: usize) -> Vec<Panel> {
    let least = |columns: &[usize]| span(columns.iter().map(|&column| needs[column].least));
    let mut repeated: Vec<usize> = (0..labels).collect();
    while repeated.len() > 1 && least(&repeated) > width / 2 {
        repeated.pop();
    }
    let mut panels = Vec::new();
    let mut columns = repeated.clone();
    for column in repeated.len()..needs.len() {
        columns.push(column);
        if least(&columns) > width && columns.len() > repeated.len() + 1 {
            columns.pop();
            panels.push(fit(needs, &columns, width));
            columns.truncate(repeated.len());
            columns.push(column);
        }
    }
    panels.push(fit(needs, &columns, width));
    panels
}

/// The width of columns side by side.
pub fn span(widths: impl Iterator<Item = usize>) -> usize {
    widths.filter(|&width| width > 0).map(|width| width + GAP).sum::<usize>().saturating_sub(GAP)
}

fn fit(needs: &[Need], columns: &[usize], width: usize) -> Panel {
    let mut panel: Panel = columns.iter().map(|&column| (column, needs[column].full.min(width))).collect();
    let is_too_wide = |panel: &Panel| span(panel.iter().map(|&(_, width)| width)) > width;
    let narrow = |panel: &mut Panel, floor: fn(&Need) -> usize| {
        while is_too_wide(panel) {
            let yielding = panel.iter_mut().filter(|(column, width)| *width > floor(&needs[*column]));
            let Some((_, widest)) = yielding.max_by_key(|(_, width)| *width) else { break };
            *widest -= 1;
        }
    };
    narrow(&mut panel, |need| need.snug);
    if is_too_wide(&panel) {
        panel.retain(|&(column, _)| needs[column].least > 0);
        panel.iter_mut().for_each(|(column, used)| *used = needs[*column].full.min(width));
        narrow(&mut panel, |need| need.snug);
    }
    narrow(&mut panel, |need| need.least);
    panel.iter_mut().for_each(|(column, used)| *used = needs[*column].least.max(*used));
    panel.retain(|&(_, used)| used > 0);
    panel
}

/// `text` within `width`, cut after its first `kept` columns. Op names differ at both ends, and paths at the last.
pub fn elide(text: &str, width: usize, kept: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let room = width.saturating_sub(1);
    let head = &text[..fitting_bytes(text.chars(), room.min(kept))];
    let tail = &text[text.len() - fitting_bytes(text.chars().rev(), room.saturating_sub(head.width()))..];
    format!("{head}…{tail}")
}

fn fitting_bytes(chars: impl Iterator<Item = char>, mut room: usize) -> usize {
    // A variation selector can widen the character before it.
    let width = |c: char| if c == '\u{fe0f}' { 1 } else { c.width().unwrap_or(0) };
    chars
        .take_while(|&c| room.checked_sub(width(c)).map(|left| room = left).is_some())
        .map(char::len_utf8)
        .sum()
}

/// `text` broken at spaces into lines within `width`. A longer word stays whole, on a line of its own.
pub fn wrap(text: &str, width: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    let (mut start, mut end, mut used) = (0, 0, 0);
    for word in text.split_inclusive(' ') {
        if end > start && used + word.trim_end().width() > width && word != " " {
            lines.push(text[start..end].trim_end());
            (start, used) = (end, 0);
        }
        end += word.len();
        used += word.width();
    }
    lines.push(text[start..].trim_end());
    lines
}

#[cfg(test)]
mod tests {
    use super::*;
    use proptest::prelude::*;

    proptest! {
        #![proptest_config(crate::render::seeded())]

        #[test]
        fn panels_fit_and_lose_no_column(
            sizes in prop::collection::vec((1..19usize, 0..30usize, 0..30usize), 1..25),
            labels in 0..4usize,
            width in 40..200usize,
        ) {
            let need = |&(least, text, title)| Need { least, snug: least + text, full: least + text + title };
            let needs: Vec<_> = sizes.iter().map(need).collect();
            let panels = panels(&needs, labels.min(needs.len()), width);
            for panel in &panels {
                prop_assert!(span(panel.iter().map(|&(_, used)| used)) <= width);
                prop_assert!(panel.iter().all(|&(column, used)| used >= needs[column].least));
            }
            for column in 0..needs.len() {
                prop_assert!(panels.iter().flatten().any(|&(shown, _)| shown == column));
            }
        }

        #[test]
        fn elided_text_fits(text in "[a-z_/漢字é🐍]{0,40}", width in 1..30usize) {
            prop_assert!(elide(&text, width, width / 2).width() <= width);
        }

        #[test]
        fn wrapping_keeps_every_word(text in "[a-c漢 ]{0,80}", width in 1..30usize) {
            let lines = wrap(&text, width);
            prop_assert!(lines.iter().flat_map(|line| line.split_whitespace()).eq(text.split_whitespace()));
            prop_assert!(lines.iter().all(|line| line.width() <= width || !line.contains(' ')));
        }
    }
}
