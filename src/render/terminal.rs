//! Tables for a terminal.

use super::bars::{self, Stack};
use super::layout::{self, GAP, Need, Panel};
use super::text::show;
use crate::report::{Audience, Cell, Column, Kind, Meaning, Report, Row, Table, harmless};
use anstyle::{Ansi256Color, AnsiColor, Style};
use std::borrow::Cow;
use std::io::{Result, Write};
use std::ops::RangeInclusive;
use unicode_width::UnicodeWidthStr;

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const DIM: Style = Style::new().dimmed();
const BAR: Style = AnsiColor::Cyan.on_default();
const RISE: Style = AnsiColor::Red.on_default();
const FALL: Style = AnsiColor::Green.on_default();
/// Mid-tones, which show on light and dark backgrounds.
const PART_COLOURS: [u8; 10] = [33, 208, 35, 167, 135, 178, 37, 205, 106, 245];

/// The least width at which cut text can still be recognized.
const LEAST_TEXT: usize = 14;
const LEAST_TITLE: usize = 7;
const SHORT_BAR: usize = 5;

pub fn write(report: &Report, width: Option<usize>, out: &mut dyn Write) -> Result<()> {
    let mut page = Page { out, width: width.unwrap_or(usize::MAX), is_empty: true };
    page.paragraph(&report.title, BOLD)?;
    page.notes(&report.notes)?;
    for (headings, table) in report.outline() {
        page.gap()?;
        for (depth, heading) in headings {
            page.paragraph(heading, if depth + 1 < table.path().len() { BOLD.underline() } else { BOLD })?;
        }
        page.table(table)?;
        page.notes(&table.notes)?;
    }
    Ok(())
}

struct Page<'a> {
    out: &'a mut dyn Write,
    width: usize,
    is_empty: bool,
}

impl Page<'_> {
    fn line(&mut self, text: &str, style: Style) -> Result<()> {
        self.is_empty = false;
        writeln!(self.out, "{style}{}{style:#}", text.trim_end())
    }

    fn gap(&mut self) -> Result<()> {
        if self.is_empty { Ok(()) } else { writeln!(self.out) }
    }

    fn paragraph(&mut self, text: &str, style: Style) -> Result<()> {
        if text.is_empty() {
            return Ok(());
        }
        layout::wrap(&harmless(text), self.width).into_iter().try_for_each(|line| self.line(line, style))
    }

    fn notes(&mut self, notes: &[String]) -> Result<()> {
        notes.iter().try_for_each(|note| self.paragraph(note, PLAIN))
    }

    fn table(&mut self, table: &Table) -> Result<()> {
        if let Some(mut lines) = table.verbatim() {
            return lines.try_for_each(|line| {
                let style = match line.chars().next() {
                    Some('+') => RISE,
                    Some('-') => FALL,
                    _ => PLAIN,
                };
                self.line(&line, style)
            });
        }
        let stack = Stack::of(table);
        let mut slots = slots(table, stack.as_ref());
        if slots.is_empty() {
            return Ok(());
        }
        if table.all_rows().next().is_none() {
            return if table.notes.is_empty() { self.line("(none)", DIM) } else { Ok(()) };
        }
        let mut needs: Vec<_> = slots.iter().map(|slot| slot.need(table, self.width)).collect();
        let mut left_out = Vec::new();
        while layout::is_crowded(&needs, self.width)
            && let Some(spare) = last_spare(&slots)
        {
            left_out.splice(0..0, slots.drain(spare.clone()).filter_map(|slot| slot.spare_title()));
            needs.drain(spare);
        }
        let labels = slots.iter().take_while(|slot| slot.is_label()).count();
        for (number, panel) in layout::panels(&needs, labels, self.width).iter().enumerate() {
            if number > 0 {
                self.gap()?;
            }
            self.panel(table, &slots, panel)?;
            if let Some(stack) = &stack
                && panel.columns.iter().any(|&(slot, _)| matches!(slots[slot], Slot::Stack(_)))
            {
                self.legend(stack)?;
            }
        }
        if !left_out.is_empty() {
            self.paragraph(&format!("A wider terminal also shows: {}.", left_out.join(", ")), DIM)?;
        }
        Ok(())
    }

    fn panel(&mut self, table: &Table, slots: &[Slot], panel: &Panel) -> Result<()> {
        let shown = || panel.columns.iter().map(|&(slot, width)| (&slots[slot], width));
        let rule = "─".repeat(panel.width());
        let mut titles: Vec<_> = shown().map(|(slot, width)| slot.title(width)).collect();
        let height = titles.iter().map(Vec::len).max().unwrap_or(0);
        for title in &mut titles {
            title.splice(0..0, vec![Piece::default(); height - title.len()]);
        }
        self.row(&titles, slots, panel)?;
        self.line(&rule, DIM)?;
        let rows =
            table.rows.iter().filter(|row| !has_lost_its_figures(row, table, slots)).map(|row| (row, PLAIN));
        let body = rows.chain(table.other.iter().map(|row| (row, DIM)));
        for (row, style) in body.chain(table.total.iter().map(|row| (row, BOLD))) {
            if style == BOLD {
                self.line(&rule, DIM)?;
            }
            let cells: Vec<_> = shown().map(|(slot, width)| slot.cell(row, width, style)).collect();
            self.row(&cells, slots, panel)?;
        }
        Ok(())
    }

    fn row(&mut self, cells: &[Vec<Piece>], slots: &[Slot], panel: &Panel) -> Result<()> {
        let blank = Piece::default();
        for number in 0..cells.iter().map(Vec::len).max().unwrap_or(0) {
            let mut line = String::new();
            for (cell, &(slot, width)) in cells.iter().zip(&panel.columns) {
                let piece = cell.get(number).unwrap_or(&blank);
                let room = width.saturating_sub(piece.width);
                let before = if slots[slot].is_aligned_left() { 0 } else { room };
                line.extend(std::iter::repeat_n(' ', before));
                line.push_str(&piece.styled);
                line.extend(std::iter::repeat_n(' ', room - before + panel.gap));
            }
            self.line(&line, PLAIN)?;
        }
        Ok(())
    }

    fn legend(&mut self, stack: &Stack) -> Result<()> {
        let (mut line, mut used) = (String::new(), 0);
        for (part, (_, title)) in stack.parts.iter().enumerate() {
            let (title, style) = (harmless(title), part_style(part));
            let width = 2 + title.width();
            if used > 0 && used + width > self.width {
                self.line(&std::mem::take(&mut line), PLAIN)?;
                used = 0;
            }
            line += &format!("{style}{}{style:#} {title}{:GAP$}", bars::glyph(part), "");
            used += width + GAP;
        }
        self.line(&line, PLAIN)
    }
}

fn part_style(part: usize) -> Style {
    Ansi256Color(PART_COLOURS[part % PART_COLOURS.len()]).on_default()
}

/// One line of one cell.
#[derive(Clone, Default)]
struct Piece {
    styled: String,
    width: usize,
}

impl Piece {
    fn new(text: &str, style: Style) -> Self {
        let is_plain = text.is_empty() || style == PLAIN;
        Self {
            styled: if is_plain { text.into() } else { format!("{style}{text}{style:#}") },
            width: text.width(),
        }
    }
}

/// A column as it is drawn.
enum Slot<'a> {
    Column(usize, &'a Column),
    Stack(&'a Stack<'a>),
}

fn slots<'a>(table: &'a Table, stack: Option<&'a Stack>) -> Vec<Slot<'a>> {
    let mut slots = Vec::new();
    for (place, column) in table.columns_for(Audience::People) {
        slots.extend(stack.filter(|stack| stack.parts[0].0 == place).map(Slot::Stack));
        slots.push(Slot::Column(place, column));
    }
    slots
}

/// The next columns to leave out. A figure goes with its `±`, since it would look precise without it.
fn last_spare(slots: &[Slot]) -> Option<RangeInclusive<usize>> {
    let last = slots.iter().rposition(|slot| slot.spare_title().is_some())?;
    let has_figure =
        slots[last].spare_title() == Some("±") && slots[..last].last().and_then(Slot::spare_title).is_some();
    Some(last - usize::from(has_figure)..=last)
}

/// Whether `row` has figures, and all of them in columns that were left out.
fn has_lost_its_figures(row: &Row, table: &Table, slots: &[Slot]) -> bool {
    let is_figure = |slot: &Slot| {
        !slot.is_label() && matches!(slot, Slot::Column(place, _) if *row.cell(*place) != Cell::Blank)
    };
    !slots.iter().any(is_figure) && self::slots(table, None).iter().any(is_figure)
}

impl<'a> Slot<'a> {
    fn spare_title(&self) -> Option<&'a str> {
        if let Self::Column(_, Column { is_spare: true, title, .. }) = self { Some(title) } else { None }
    }

    fn is_label(&self) -> bool {
        matches!(self, Self::Column(_, Column { kind: Kind::Text | Kind::Ordinal, .. }))
    }

    fn is_aligned_left(&self) -> bool {
        matches!(self, Self::Stack(_) | Self::Column(_, Column { kind: Kind::Text | Kind::Bar, .. }))
    }

    fn need(&self, table: &Table, page_width: usize) -> Need {
        let &Self::Column(place, column) = self else {
            let width = bars::STACKED_WIDTH.min(page_width / 8 * 5);
            return Need { full: width, snug: width, terse: width, least: width };
        };
        if column.kind == Kind::Bar {
            return Need { full: bars::USUAL_WIDTH, snug: SHORT_BAR, terse: 0, least: 0 };
        }
        let title = harmless(&column.title);
        let word = title.split(' ').map(UnicodeWidthStr::width).max().unwrap_or(0);
        let cells = table.all_rows().map(|row| show(row.cell(place), column.kind).width()).max().unwrap_or(0);
        let least = if column.kind == Kind::Text { cells.min(LEAST_TEXT) } else { cells };
        let [full, snug, terse] = [title.width(), word, word.min(LEAST_TITLE)].map(|title| cells.max(title));
        Need { full, snug, terse, least: least.max(word.min(LEAST_TITLE)) }
    }

    fn title(&self, width: usize) -> Vec<Piece> {
        match self {
            Self::Column(_, column) if column.kind != Kind::Bar => {
                wrapped(&harmless(&column.title), width, width, BOLD)
            }
            _ => Vec::new(),
        }
    }

    fn cell(&self, row: &Row, width: usize, style: Style) -> Vec<Piece> {
        let (cell, kind) = match *self {
            Self::Column(place, column)
                if matches!(column.meaning, Some(Meaning::File | Meaning::Library)) =>
            {
                return vec![Piece::new(
                    &layout::elide(&show(row.cell(place), column.kind), width, 0),
                    style,
                )];
            }
            Self::Column(place, column) => (row.cell(place), column.kind),
            Self::Stack(stack) => {
                let mut bar = Piece::default();
                for (part, run) in stack.runs(row, width).enumerate() {
                    let run = Piece::new(&run, part_style(part));
                    bar = Piece { styled: bar.styled + &run.styled, width: bar.width + run.width };
                }
                return vec![bar];
            }
        };
        let (text, style): (Cow<str>, _) = match (kind, cell.number()) {
            (Kind::Bar, Some(fraction)) => (bars::plain(fraction, width).into(), BAR),
            (Kind::Change, Some(change)) if change != 0.0 => {
                (show(cell, kind), if change > 0.0 { RISE } else { FALL }.effects(style.get_effects()))
            }
            _ => (show(cell, kind), style),
        };
        wrapped(&text, width, width / 2, style)
    }
}

/// `text` in lines within `width`. A longer word is cut after its first `kept` columns.
fn wrapped(text: &str, width: usize, kept: usize, style: Style) -> Vec<Piece> {
    if text.width() <= width {
        return vec![Piece::new(text, style)];
    }
    layout::wrap(text, width)
        .into_iter()
        .map(|line| Piece::new(&layout::elide(line, width, kept), style))
        .collect()
}
