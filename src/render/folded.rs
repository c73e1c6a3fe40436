//! The call tree as folded stacks, for flame graph tools.

use crate::report::{Cell, Code, Meaning, Report, Rows, harmless};
use std::io::{Error, ErrorKind, Result, Write};

pub fn write(report: &Report<impl Rows>, out: &mut dyn Write) -> Result<()> {
    let trees: Vec<_> = report.tables.iter().filter(|table| table.code == Some(Code::Calls)).collect();
    if trees.is_empty() {
        let remedy = "folded stacks hold one run's calls: record them with `opcost run --detail`";
        return Err(Error::new(ErrorKind::InvalidInput, remedy));
    }
    for table in &trees {
        let places = [Meaning::Depth, Meaning::Function, Meaning::File, Meaning::Cost]
            .map(|held| table.place_of(held));
        let mut stack = Vec::from_iter(table.runtime.as_deref().filter(|_| trees.len() > 1).map(frame));
        let roots = stack.len();
        for row in table.rows.each(false) {
            let [depth, name, file, cost] =
                places.map(|place| place.map_or(&Cell::Blank, |place| row.cell(place)));
            stack.truncate(roots + depth.number().unwrap_or(0.0) as usize);
            stack.push(match (name.text().unwrap_or_default(), file.text()) {
                // Such a name, as `<module>` is, says nothing by itself.
                (name, Some(file)) if name.starts_with('<') => frame(&format!("{name} ({file})")),
                (name, _) => frame(name),
            });
            if let Cell::Int(cost @ 1..) = cost {
                writeln!(out, "{} {cost}", stack.join(";"))?;
            }
        }
    }
    Ok(())
}

fn frame(name: &str) -> String {
    harmless(name).replace(';', ",")
}
