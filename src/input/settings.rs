//! Class files and cost files, and the class files that are built in.

use crate::query::{ClassSet, CostModel};
use anyhow::{Context, Result, anyhow, bail, ensure};
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use std::path::Path;

/// Each VM's name, as its profiles give it, and its classes.
const BUILTIN: [(&str, &str); 2] = [
    ("CPython", include_str!("../runtime/cpython/classes.toml")),
    ("SBCL", include_str!("../runtime/sbcl/classes.toml")),
];
const LARGEST_FILE_MB: u64 = 16;

/// The built-in classes of each VM.
pub fn builtin_classes() -> BTreeMap<String, ClassSet> {
    let parse = |(vm, text): (&str, &str)| (vm.into(), toml::from_str(text).expect("the tests parse it"));
    BUILTIN.map(parse).into()
}

/// The text of `vm`'s built-in class file.
pub fn builtin_class_file(vm: &str) -> Option<&'static str> {
    BUILTIN.iter().find(|(name, _)| *name == vm).map(|(_, text)| *text)
}

/// Reads a class file.
pub fn read_classes(path: &Path) -> Result<ClassSet> {
    let mut set: ClassSet = read(path, "class file")?;
    let path = path.display();
    ensure!(!set.classes.is_empty(), "{path} has no classes; give each a [[class]] with a name and patterns");
    for (number, class) in (1..).zip(&mut set.classes) {
        class.name = class.name.trim().into();
        ensure!(!class.name.is_empty(), "{path}: class {number} has an empty name");
        ensure!(!class.patterns.is_empty(), "{path}: class `{}` has no patterns", class.name);
    }
    Ok(set)
}

/// Reads a cost file.
pub fn read_costs(path: &Path) -> Result<CostModel> {
    let model: CostModel = read(path, "cost file")?;
    ensure!(model != CostModel::default(), "{} sets no costs; list them under [costs]", path.display());
    // TOML puts a key that is written below a table's heading in that table.
    let extra = model.extra.keys().map(ToString::to_string);
    if model.costs.keys().cloned().chain(extra).any(|name| name.eq_ignore_ascii_case("default")) {
        bail!("{}: `default` is inside a table, where it names an op; move it to the top", path.display());
    }
    Ok(model)
}

fn read<T: DeserializeOwned>(path: &Path, kind: &str) -> Result<T> {
    let text =
        String::from_utf8(super::read_rest(super::open(path, LARGEST_FILE_MB)?, path, LARGEST_FILE_MB)?)
            .with_context(|| format!("{} is not UTF-8; save it in that encoding", path.display()))?;
    // The library's own message repeats the line, however long it is.
    toml::from_str(&text).map_err(|error| {
        let place = error.span().and_then(|span| text.get(..span.start)).map(|before| {
            let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
            format!("line {}, column {column}: ", before.matches('\n').count() + 1)
        });
        anyhow!("{} is not a valid {kind}: {}{}", path.display(), place.unwrap_or_default(), error.message())
    })
}
