//! Every format, written from reports made by hand.

mod browser;
mod callgrind;
mod html;
mod output;
mod sample;
mod text;

use opcost::render::{self, Format, Report};

/// The report as a reader without colour sees it.
fn written(report: &Report, format: Format, width: Option<usize>) -> String {
    let mut out = Vec::new();
    render::write(report, format, width, &mut out).unwrap();
    let text = String::from_utf8(out).unwrap();
    if format == Format::Table { anstream::adapter::strip_str(&text).to_string() } else { text }
}
