//! Markdown tables, printed a row at a time since each takes long to measure.

pub fn start(heading: &str, titles: impl IntoIterator<Item = impl Into<String>>) {
    let titles: Vec<String> = titles.into_iter().map(Into::into).collect();
    println!("\n## {heading}\n\n| {} |\n{}|", titles.join(" | "), "|---".repeat(titles.len()));
}

pub fn row(name: &str, cells: impl IntoIterator<Item = String>) {
    println!("| {name} | {} |", Vec::from_iter(cells).join(" | "));
}

/// `number` to `decimals` places, or a dash if it was not measured.
pub fn fixed(number: f64, decimals: usize) -> String {
    if number.is_nan() { "–".into() } else { format!("{number:.decimals$}") }
}
