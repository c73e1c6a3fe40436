//! A finding as a report.

use super::expected::Hunk;
use super::finding::{Conclusion, Finding, Narrowing, Verdict};
use super::push;
use super::reference::Difference;
use super::trial::{self, Mode, STREAMS, Subject};
use crate::query;
use crate::record::FiredSite;
use crate::report::{Audience, Column, Kind, Report, Row, Table, Tone, Topic, grouped};
use serde_json::json;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::os::unix::fs::MetadataExt;
use std::path::Path;

/// How much of the differing output is shown.
const SHOWN_HUNKS: usize = 5;
const SHOWN_LINES: usize = 20;
const SHOWN_CHARS: usize = 300;
/// The most sites in the table of causes, and in the command that reproduces a divergence.
const SHOWN_SITES: usize = 30;

const HIDDEN_ARGUMENTS: &str = "Put back the arguments that are shown as …, which could be secrets.";

/// What a report holds.
#[derive(Clone, Copy, Debug, Default)]
pub struct ReportOptions {
    /// Whether it has a row for every specialization and uop.
    pub lists_ops: bool,
    /// Whether it is made to be posted, and so shows only the arguments that are known to be harmless.
    pub is_for_posting: bool,
}

/// The report on a finding about `subject`.
pub fn report(finding: &Finding, subject: &Subject, options: ReportOptions) -> Report {
    let mut tables = vec![modes(finding)];
    let mut reproduce = None;
    if let Some((mode, difference)) = &finding.difference {
        tables.extend(differing_output(*mode, difference));
    }
    if let Conclusion::Diverged(mode) = finding.conclusion {
        let narrowed = finding
            .narrowing
            .as_ref()
            .filter(|narrowing| narrowing.is_minimal || !narrowing.suspects().is_empty());
        let sites = narrowed.map(|narrowing| &narrowing.sites[..]);
        let command = trial::as_text(&subject.command);
        let hides = options.is_for_posting || query::names_a_secret(&command);
        let shown = if hides { query::shown_command(&command) } else { command.clone() };
        let line = subject.command_line(
            mode,
            sites.filter(|sites| (1..=SHOWN_SITES).contains(&sites.len())),
            &shown,
        );
        let reference = subject.command_line(Mode::Reference, None, &shown);
        let script = |view, heading, line: &str| block(view, heading, line.split('\n').map(String::from));
        let notes = Vec::from_iter((shown != command).then(|| HIDDEN_ARGUMENTS.into()));
        tables.extend([
            cause(finding.narrowing.as_ref()),
            Table { notes, ..script("reproduce", "To reproduce", &line) },
            script("reference", "To run the reference", &reference),
        ]);
        reproduce = Some(line);
    }
    if finding.conclusion == Conclusion::AlwaysFails {
        tables.extend(failure(&finding.series[&Mode::Reference].first.streams));
    }
    tables.push(masked(finding));
    tables.extend(push::tables(finding, options.lists_ops));
    tables.iter_mut().for_each(|table| table.topic = Some(Topic::Overview));

    let described = |site: &FiredSite| json!({"file": file(site), "line": site.line, "function": site.name.function, "op": site.op});
    let listed = |sites: fn(&Narrowing) -> &[FiredSite]| {
        finding.narrowing.iter().flat_map(sites).map(described).collect()
    };
    let fields = [
        ("verdict", json!(finding.conclusion.verdict())),
        ("culprits", listed(Narrowing::culprits)),
        ("suspects", listed(Narrowing::suspects)),
        ("minimal", json!(finding.narrowing.as_ref().map(|narrowing| narrowing.is_minimal))),
        ("reproduce", json!(reproduce)),
    ];
    let aggressive = finding.series.get(&Mode::Aggressive).into_iter();
    let gaps = aggressive.flat_map(|series| trial::gaps(&series.first.profile)).map(trial::gap_note);
    Report {
        title: format!("Stress test of {}", trial::title(&subject.command)),
        notes: std::iter::once(verdict(finding)).chain(finding.uncounted()).chain(gaps).collect(),
        tone: Some(match finding.conclusion.verdict() {
            Verdict::Same => Tone::Good,
            Verdict::Diverged => Tone::Bad,
            Verdict::Flaky | Verdict::Inconclusive => Tone::Unsure,
        }),
        tables,
        fields: fields.into_iter().map(|(key, value)| (key.into(), value)).collect(),
        ..Report::default()
    }
}

/// A site's file, relative to the current folder if it is inside.
fn file(site: &FiredSite) -> String {
    let (file, here) = (Path::new(&site.name.file), std::env::current_dir().unwrap_or_default());
    file.strip_prefix(here).unwrap_or(file).display().to_string()
}

/// The text of a site's line, if it is in a file of the project that anyone may read.
fn code(site: &FiredSite) -> Option<String> {
    let here = std::env::current_dir().ok()?;
    let path = here.join(&site.name.file).canonicalize().ok().filter(|path| path.starts_with(&here))?;
    let is_open = |step: &Path| step.metadata().is_ok_and(|found| found.mode() & libc::S_IROTH != 0);
    let is_public = path.is_file() && path.ancestors().take_while(|&step| step != here).all(is_open);
    let lines = BufReader::new(File::open(is_public.then_some(path)?).ok()?).split(b'\n');
    let line = lines.map_while(Result::ok).nth(site.line?.checked_sub(1)? as usize)?;
    Some(excerpt(String::from_utf8_lossy(&line).trim(), 0))
}

fn verdict(finding: &Finding) -> String {
    let reference = finding.series[&Mode::Reference].first.ending;
    let tally = |mode| {
        let series = &finding.series[&mode];
        format!(
            "{} of {} runs with the {mode} thresholds differed from the reference",
            series.differing, series.runs
        )
    };
    match finding.conclusion {
        Conclusion::Same => {
            "Same: with the stock and the aggressive thresholds, the command behaved as it does with \
                             no specialization and no JIT."
                .into()
        }
        Conclusion::Diverged(mode) => {
            match finding.difference.as_ref().and_then(|(_, difference)| difference.ending) {
                Some(ending) => format!("Diverged: {}, with {ending} in place of {reference}.", tally(mode)),
                None => format!("Diverged: {}.", tally(mode)),
            }
        }
        Conclusion::Intermittent(mode) => format!(
            "Flaky: {}, which may be chance. If the output below varies by itself, mask it with `--ignore`.",
            tally(mode)
        ),
        Conclusion::UnsteadyReference(ending) => format!(
            "Flaky: with no specialization and no JIT, the command gave {reference} and later {ending}. \
             Make it repeatable first."
        ),
        Conclusion::OtherTimes(mode) => format!(
            "Inconclusive: {}, always in the same times or rates. If the command measures those, mask them with \
             `--ignore`. If it computes them, it has diverged.",
            tally(mode)
        ),
        Conclusion::AlwaysFails => format!(
            "Inconclusive: nothing differed, but the command fails in the reference too, with {reference}. \
             Make it pass first."
        ),
        Conclusion::NothingCompiled => {
            "Inconclusive: nothing differed, but the JIT compiled nothing of the program. Give it more work."
                .into()
        }
        Conclusion::Incomplete => {
            "Inconclusive: nothing differed, but not every process was stressed.".into()
        }
        Conclusion::Uncounted => {
            "Inconclusive: nothing differed, but much of the work was not stressed. If none of \
            that work is Python's, give `--allow-uncounted`."
                .into()
        }
        Conclusion::Interrupted(_) => "Inconclusive: interrupted before a verdict.".into(),
        Conclusion::OutOfTime => format!(
            "Inconclusive: the budget of {:.0?} ran out before a verdict. Raise it with `--budget`.",
            finding.budget
        ),
    }
}

fn table(view: &str, heading: &str, columns: Vec<Column>, rows: impl IntoIterator<Item = Row>) -> Table {
    Table {
        view: view.into(),
        headings: vec![heading.into()],
        columns,
        rows: rows.into_iter().collect(),
        ..Table::default()
    }
}

fn block(view: &str, heading: &str, lines: impl IntoIterator<Item = String>) -> Table {
    let rows = lines.into_iter().map(|line| vec![line.into()].into());
    table(view, heading, vec![Column::new("text", "", Kind::Verbatim)], rows)
}

fn modes(finding: &Finding) -> Table {
    let columns = vec![
        Column::new("mode", "Mode", Kind::Text),
        Column::new("ending", "First run", Kind::Text),
        Column::new("seconds", "Seconds", Kind::Number),
        Column::new("runs", "Runs", Kind::Number),
        Column::new("differing", "Differing", Kind::Number),
    ];
    let rows = finding.series.iter().map(|(mode, series)| {
        let ending = series.first.ending;
        Row::from(vec![
            mode.to_string().into(),
            ending.to_string().into(),
            series.first.elapsed.as_secs_f64().into(),
            (series.runs as u64).into(),
            (series.differing as u64).into(),
        ])
    });
    table("modes", "Runs", columns, rows)
}

fn differing_output(mode: Mode, difference: &Difference) -> impl Iterator<Item = Table> {
    let streams = STREAMS.iter().zip(&difference.streams).filter(|(_, hunks)| !hunks.is_empty());
    streams.map(move |(stream, hunks)| {
        let mut lines: Vec<_> = hunks.iter().take(SHOWN_HUNKS).flat_map(hunk_lines).collect();
        lines.extend(
            (hunks.len() > SHOWN_HUNKS).then(|| format!("… and {} more places", hunks.len() - SHOWN_HUNKS)),
        );
        block(stream, &format!("Difference in {stream} (- reference, + {mode})"), lines)
    })
}

fn hunk_lines(hunk: &Hunk) -> Vec<String> {
    // Long lines are shown from just before they part.
    let common =
        |(one, other): (&String, &String)| one.chars().zip(other.chars()).take_while(|(a, b)| a == b).count();
    let pairs: Vec<_> = hunk.expected.iter().zip(&hunk.found).take(SHOWN_LINES).map(common).collect();
    let mut lines = vec![format!("@@ line {}", hunk.line)];
    for (sign, side) in [('-', &hunk.expected), ('+', &hunk.found)] {
        for (number, line) in side.iter().take(SHOWN_LINES).enumerate() {
            let from = pairs
                .get(number)
                .filter(|&&common| common > SHOWN_CHARS / 2)
                .map_or(0, |common| common - SHOWN_CHARS / 4);
            let end = if line.ends_with('\n') { "" } else { " (no newline)" };
            lines.push(format!("{sign}{}{end}", excerpt(line.strip_suffix('\n').unwrap_or(line), from)));
        }
        lines.extend(
            (side.len() > SHOWN_LINES)
                .then(|| format!("{sign}… and {} more lines", side.len() - SHOWN_LINES)),
        );
    }
    lines
}

fn excerpt(line: &str, from: usize) -> String {
    let mut rest = line.chars().skip(from);
    let shown: String = rest.by_ref().take(SHOWN_CHARS).collect();
    format!("{}{shown}{}", if from > 0 { "…" } else { "" }, if rest.next().is_some() { "…" } else { "" })
}

/// The end of what a failing reference printed.
fn failure(streams: &[String; 2]) -> impl Iterator<Item = Table> {
    STREAMS.iter().zip(streams).filter(|(_, text)| !text.is_empty()).map(|(stream, text)| {
        let last: Vec<_> = text.lines().rev().take(SHOWN_LINES).collect();
        block(
            stream,
            &format!("End of the reference's {stream}"),
            last.iter().rev().map(|line| excerpt(line, 0)),
        )
    })
}

fn cause(narrowing: Option<&Narrowing>) -> Table {
    let note = match narrowing {
        None => "The divergence did not come back when only the sites that had fired were allowed to.".into(),
        Some(Narrowing { sites, is_minimal: true, .. }) if sites.is_empty() => {
            "It diverges even when no site may specialize or start a trace. The command may be looking at the JIT's \
             state or at its own bytecode."
                .into()
        }
        Some(Narrowing { is_minimal: true, fired, runs, .. }) => format!(
            "Narrowed from {} sites in {runs} runs. It diverges when only these may specialize or start a trace, \
             and not with any one of them left out.",
            grouped(*fired as u64)
        ),
        Some(Narrowing { sites, fired, .. }) if sites.len() == *fired => format!(
            "Not found: the search stopped before it had ruled out any of {} sites. `--budget` gives it more time.",
            grouped(*fired as u64)
        ),
        Some(Narrowing { sites, fired, .. }) => format!(
            "Not found: the search stopped early, with {} of {} sites left, most of which may be innocent. \
             `--budget` gives it more time.",
            grouped(sites.len() as u64),
            grouped(*fired as u64)
        ),
    };
    let columns = vec![
        Column::new("file", "File", Kind::Text),
        Column::new("line", "Line", Kind::Ordinal),
        Column::new("function", "Function", Kind::Text),
        Column::new("op", "Op", Kind::Text),
        Column::new("code", "Code", Kind::Text).only_for(Audience::People).spare(),
    ];
    let row = |site: &FiredSite| {
        Row::from(vec![
            file(site).into(),
            site.line.map(u64::from).into(),
            site.name.function.clone().into(),
            site.op.clone().into(),
            code(site).into(),
        ])
    };
    let sites = narrowing.into_iter().flat_map(Narrowing::culprits);
    Table { notes: vec![note], ..table("culprits", "Cause", columns, sites.take(SHOWN_SITES).map(row)) }
}

fn masked(finding: &Finding) -> Table {
    let columns = vec![
        Column::new("stream", "Stream", Kind::Text),
        Column::new("what", "What", Kind::Text),
        Column::new("places", "Places", Kind::Number),
        Column::new("example", "Example", Kind::Text),
    ];
    let rows = finding.masked.iter().map(|masked| {
        let example = excerpt(&masked.example, 0);
        Row::from(vec![
            masked.stream.into(),
            masked.what.clone().into(),
            (masked.places as u64).into(),
            example.into(),
        ])
    });
    table("masked", "Masked", columns, rows)
}
