//! Fitting columns and text into a terminal's width.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

/// The space between two columns, where there is room.
pub const GAP: usize = 2;
/// Text that is cut to this width still reads well.
const READABLE_TEXT: usize = 24;

/// The widths that one column could live with, from most to least comfortable.
#[derive(Clone, Copy, Debug)]
pub struct Need {
    /// With its title on one line and its bars at full length.
    pub full: usize,
    /// With its title wrapped and its bars short.
    pub snug: usize,
    /// With its title cut; still no cell loses anything.
    pub terse: usize,
    /// With its text cut or wrapped too. Numbers are never cut. At 0 it is left out.
    pub least: usize,
}

impl Need {
    /// Snug, with only the longest text cut.
    fn readable(&self) -> usize {
        self.snug.min(READABLE_TEXT).max(self.least)
    }
}

/// Columns that are printed side by side.
#[derive(Clone, Debug)]
pub struct Panel {
    /// The index and the width of each.
    pub columns: Vec<(usize, usize)>,
    /// The space between two.
    pub gap: usize,
}

impl Panel {
    fn new(needs: &[Need], columns: &[usize], gap: usize, width: impl Fn(&Need) -> usize) -> Self {
        let columns = columns.iter().map(|&column| (column, width(&needs[column])));
        Self { columns: columns.filter(|&(_, width)| width > 0).collect(), gap }
    }

    pub fn width(&self) -> usize {
        self.columns.iter().map(|(_, width)| width + self.gap).sum::<usize>().saturating_sub(self.gap)
    }

    /// Takes from the widest columns that are above their `floor`. Returns whether that was enough.
    fn narrow(&mut self, needs: &[Need], floor: fn(&Need) -> usize, width: usize) -> bool {
        while self.width() > width {
            let yielding = self.columns.iter_mut().filter(|(column, used)| *used > floor(&needs[*column]));
            let Some((_, widest)) = yielding.max_by_key(|(_, used)| *used) else { return false };
            *widest -= 1;
        }
        true
    }
}

/// Whether the columns fit `width` only without their bars or with their text cut short, if at all.
pub fn is_crowded(needs: &[Need], width: usize) -> bool {
    let all: Vec<usize> = (0..needs.len()).collect();
    Panel::new(needs, &all, 1, Need::readable).width() > width
}

/// Lays columns out within `width`. Those that cannot fit go on in further panels, each of which repeats the
/// first `labels` columns, so that nothing is lost.
pub fn panels(needs: &[Need], labels: usize, width: usize) -> Vec<Panel> {
    let least = |columns: &[usize], gap| Panel::new(needs, columns, gap, |need| need.least).width();
    let all: Vec<usize> = (0..needs.len()).collect();
    if least(&all, 1) <= width {
        return vec![fit(needs, &all, width)];
    }
    let mut repeated = &all[..labels];
    while repeated.len() > 1 && least(repeated, GAP) > width / 2 {
        repeated = &repeated[..repeated.len() - 1];
    }
    let (mut panels, mut columns) = (Vec::new(), repeated.to_vec());
    for &column in &all[repeated.len()..] {
        columns.push(column);
        if least(&columns, GAP) > width && columns.len() > repeated.len() + 1 {
            panels.push(fit(needs, &columns[..columns.len() - 1], width));
            columns = [repeated, &[column]].concat();
        }
    }
    panels.push(fit(needs, &columns, width));
    panels
}

fn fit(needs: &[Need], columns: &[usize], width: usize) -> Panel {
    let essential: Vec<_> = columns.iter().copied().filter(|&column| needs[column].least > 0).collect();
    let roomy = |columns, gap| Panel::new(needs, columns, gap, |need| need.full.min(width).max(need.least));
    let within = |columns, gap, floor| {
        let mut panel: Panel = roomy(columns, gap);
        (panel.narrow(needs, |need| need.snug, width) || panel.narrow(needs, floor, width)).then_some(panel)
    };
    let [snug, readable]: [fn(&Need) -> usize; 2] = [|need| need.snug, Need::readable];
    let choices = [(columns, GAP, snug), (columns, 1, readable), (&essential, GAP, snug)];
    choices.into_iter().find_map(|(columns, gap, floor)| within(columns, gap, floor)).unwrap_or_else(|| {
        let mut panel = roomy(&essential, 1);
        panel.narrow(needs, snug, width);
        panel.narrow(needs, |need| need.terse, width);
        panel.narrow(needs, |need| need.least, width);
        panel
    })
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
        #![proptest_config(crate::seeded())]

        #[test]
        fn panels_fit_and_lose_no_column(
            sizes in prop::collection::vec((1..19usize, 0..30usize, 0..30usize), 1..25),
            labels in 0..4usize,
            width in 40..200usize,
        ) {
            let need = |&(least, text, title)| Need { least, terse: least + text, snug: least + text, full: least + text + title };
            let needs: Vec<_> = sizes.iter().map(need).collect();
            let panels = panels(&needs, labels.min(needs.len()), width);
            for panel in &panels {
                prop_assert!(panel.width() <= width);
                prop_assert!(panel.columns.iter().all(|&(column, used)| used >= needs[column].least));
            }
            for column in 0..needs.len() {
                prop_assert!(panels.iter().flat_map(|panel| &panel.columns).any(|&(shown, _)| shown == column));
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
