//! The code objects that a process logged.

use super::lines::Lines;
use crate::legacy::{Function, Place};
use crate::shared::cpython::LoggedCode;
use crate::shared::wire::Wire;
use std::cell::OnceCell;
use std::sync::Arc;

type Decoded = (Arc<Function>, Lines);

/// Each is decoded when it is first needed: a forked child inherits many and runs few.
pub struct Codes<'a>(Vec<(&'a [u8], OnceCell<Decoded>)>);

impl<'a> Codes<'a> {
    /// The number of the code that is the interpreter's own.
    pub const INTERPRETER: u32 = 0;

    pub fn new() -> Self {
        Self(vec![(&[], OnceCell::new())])
    }

    pub fn push(&mut self, record: &'a [u8]) {
        self.0.push((record, OnceCell::new()));
    }

    pub fn place(&self, code: u32, offset: u32) -> Place {
        let (record, decoded) = self.0.get(code as usize).unwrap_or(&self.0[0]);
        let (function, lines) = decoded.get_or_init(|| decode(record));
        Place { function: function.clone(), offset, line: lines.at(offset) }
    }
}

fn decode(record: &[u8]) -> Decoded {
    let mut code = LoggedCode::from_bytes(record).unwrap_or_default();
    // The frame that checks what `__init__` returns has that name for a file, and 3.12's shim has this one.
    if code.file == b"__init__" {
        code.file = b"<shim>".into();
    }
    let text = |bytes: &[u8]| {
        if bytes.is_empty() { "<interpreter>".into() } else { String::from_utf8_lossy(bytes).into_owned() }
    };
    let first_line = Some(code.first_line).filter(|_| !code.file.is_empty());
    let function = Function { file: text(&code.file), name: text(&code.name), first_line, package: None };
    (Arc::new(function), Lines::decode(&code.line_table, code.first_line))
}
