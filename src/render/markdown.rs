//! GitHub-flavoured Markdown.

use super::bars::{self, Stack};
use super::text::show;
use crate::report::{Audience, Cell, Kind, Report, Row, Table, harmless};
use std::io::{Result, Write};

/// The title's level: a first-level heading shouts in a pull request.
const TITLE_LEVEL: usize = 2;
const DEEPEST_LEVEL: usize = 6;

pub fn write(report: &Report, out: &mut dyn Write) -> Result<()> {
    if !report.title.is_empty() {
        heading(TITLE_LEVEL, &report.title, out)?;
    }
    notes(&report.notes, out)?;
    for (headings, table) in report.outline() {
        for (depth, text) in headings {
            heading(TITLE_LEVEL + 1 + depth, text, out)?;
        }
        if let Some(lines) = table.verbatim() {
            code_block(&lines.collect::<Vec<_>>(), out)?;
        } else if table.all_rows().next().is_some() {
            grid(table, out)?;
        } else if table.notes.is_empty() && !table.columns.is_empty() {
            writeln!(out, "(none)\n")?;
        }
        notes(&table.notes, out)?;
    }
    Ok(())
}

fn heading(level: usize, text: &str, out: &mut dyn Write) -> Result<()> {
    writeln!(out, "{} {}\n", "#".repeat(level.min(DEEPEST_LEVEL)), sentence(text))
}

fn notes(notes: &[String], out: &mut dyn Write) -> Result<()> {
    notes.iter().try_for_each(|note| writeln!(out, "{}\n", sentence(note)))
}

fn code_block(lines: &[String], out: &mut dyn Write) -> Result<()> {
    let longest_run = lines.iter().flat_map(|line| line.split(|c| c != '`')).map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    writeln!(out, "{fence}\n{}\n{fence}\n", lines.join("\n"))
}

fn grid(table: &Table, out: &mut dyn Write) -> Result<()> {
    let columns: Vec<_> = table.columns_for(Audience::People).collect();
    let mut line = |cells: Vec<String>| writeln!(out, "| {} |", cells.join(" | "));
    line(columns.iter().map(|(_, column)| escape(&harmless(&column.title))).collect())?;
    let alignment = |kind| if matches!(kind, Kind::Text | Kind::Bar) { ":--" } else { "--:" };
    line(columns.iter().map(|(_, column)| alignment(column.kind).into()).collect())?;
    let cells = |row: &Row| -> Vec<String> {
        let text = |cell: &Cell, kind| {
            let mark =
                if let Cell::Passed(passed) = cell { if *passed { "✅ " } else { "❌ " } } else { "" };
            format!("{mark}{}", escape(show(cell, kind).trim()))
        };
        columns.iter().map(|&(place, column)| text(row.cell(place), column.kind)).collect()
    };
    table.rows.iter().chain(&table.other).try_for_each(|row| line(cells(row)))?;
    if let Some(total) = &table.total {
        let bold = |text: String| if text.is_empty() { text } else { format!("**{text}**") };
        line(cells(total).into_iter().map(bold).collect())?;
    }
    writeln!(out)?;
    Stack::of(table).map_or(Ok(()), |stack| chart(table, &stack, out))
}

/// Stacked bars go in a code block, where all characters are equally wide.
fn chart(table: &Table, stack: &Stack, out: &mut dyn Write) -> Result<()> {
    let label = |row| harmless(Cell::text(Row::cell(row, 0)).unwrap_or_default());
    let bar = |row| stack.runs(row, bars::STACKED_WIDTH).collect::<String>();
    let mut lines: Vec<_> = table
        .all_rows()
        .map(|row| format!("{:1$}  {2}", bar(row), bars::STACKED_WIDTH, label(row)))
        .collect();
    let key =
        |(part, (_, title)): (usize, &(usize, &str))| format!("{} {}", bars::glyph(part), harmless(title));
    let legend: Vec<_> = stack.parts.iter().enumerate().map(key).collect();
    lines.push(String::new());
    lines.extend(legend.chunks(5).map(|keys| keys.join("  ")));
    code_block(&lines, out)
}

/// Text that starts a line. What it has between backticks stays code, in which nothing is markup.
fn sentence(text: &str) -> String {
    let text = harmless(text);
    let text = text.trim();
    let mut sentence = if text.matches('`').count().is_multiple_of(2) && !text.contains("``") {
        let span =
            |(number, span): (usize, &str)| if number % 2 == 1 { format!("`{span}`") } else { escape(span) };
        text.split('`').enumerate().map(span).collect()
    } else {
        escape(text)
    };
    let after_digits = sentence.trim_start_matches(|c: char| c.is_ascii_digit());
    if ["- ", "--", "+ ", ". ", ") "].iter().any(|marker| after_digits.starts_with(marker)) {
        sentence.insert(sentence.len() - after_digits.len(), '\\');
    }
    sentence
}

fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for (place, c) in text.char_indices() {
        let after = &text[place + c.len_utf8()..];
        let is_word_next = after.starts_with(char::is_alphanumeric);
        // People read this raw too, so what cannot be markup stays bare: `_SET_IP`, `<= 8`.
        let is_markup = match c {
            '_' => !is_word_next,
            '<' => !after.starts_with(['=', ' ']),
            _ => "\\`*[]>|&~$#".contains(c),
        };
        // GitHub would make a link of `www.example.org` and `https://example.org`.
        let before = &text.as_bytes()[place.saturating_sub(3)..place];
        if (c == '.' && before.eq_ignore_ascii_case(b"www")) || (c == ':' && after.starts_with("//")) {
            escaped.push_str("<!-- -->");
        }
        if is_markup {
            escaped.push('\\');
        }
        escaped.push(c);
        // GitHub would notify the user `@property`, and link `#1` to an issue.
        if "@#".contains(c) && is_word_next {
            escaped.push_str("<!-- -->");
        }
    }
    escaped
}
