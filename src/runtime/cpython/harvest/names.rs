//! Gives a build's ops and a process's code objects their ids in one recording, as they are needed.

use super::lines::LineTable;
use crate::profile::{Function, FunctionId, Op, OpId, Place, Recording, Tier};
use crate::runtime::cpython::build::Build;
use crate::runtime::cpython::uops::Uop;
use crate::shared::cpython::{Flow, LoggedCode};
use crate::shared::wire::Wire;
use hashbrown::HashMap;

/// The number of the code that is the interpreter's own.
pub const INTERPRETER: u32 = 0;

#[derive(Clone, Copy)]
pub struct KnownUop<'a> {
    pub op: OpId,
    pub uop: Uop<'a>,
    pub flow: Flow,
    pub code_size: u64,
}

pub struct Names<'a> {
    pub recording: Recording,
    build: &'a Build,
    logged_codes: &'a [Box<[u8]>],
    bytecodes: [Option<OpId>; 256],
    uops: HashMap<u16, KnownUop<'a>>,
    codes: HashMap<u32, (FunctionId, LineTable)>,
}

impl<'a> Names<'a> {
    pub fn new(recording: Recording, build: &'a Build, logged_codes: &'a [Box<[u8]>]) -> Self {
        Self {
            recording,
            build,
            logged_codes,
            bytecodes: [None; _],
            uops: HashMap::new(),
            codes: HashMap::new(),
        }
    }

    pub fn bytecode(&mut self, number: u8) -> Option<OpId> {
        let known = &mut self.bytecodes[usize::from(number)];
        if known.is_none() {
            let name = &self.build.probe.opcodes.get(&number)?.name;
            *known = Some(self.recording.ops.intern(Op::new(Tier::BYTECODE, name)));
        }
        *known
    }

    pub fn uop(&mut self, id: u16) -> Option<KnownUop<'a>> {
        if !self.uops.contains_key(&id) {
            let stencil = self.build.jit.as_ref()?.stencils.get(&id)?;
            let (op, uop) =
                (self.recording.ops.intern(Op::new(Tier::UOP, &stencil.name)), Uop::new(&stencil.name));
            self.uops.insert(id, KnownUop { op, uop, flow: uop.flow(), code_size: stencil.code_size });
        }
        self.uops.get(&id).copied()
    }

    pub fn place(&mut self, code: u32, offset: u32) -> Place {
        let (function, lines) = self.codes.entry(code).or_insert_with(|| {
            let record = code.checked_sub(1).and_then(|index| self.logged_codes.get(index as usize));
            let code = record.and_then(|bytes| LoggedCode::from_bytes(bytes)).unwrap_or_default();
            (
                self.recording.functions.intern(function(&code)),
                LineTable::decode(&code.line_table, code.first_line),
            )
        });
        Place { function: *function, offset, line: lines.at(offset) }
    }
}

fn function(code: &LoggedCode) -> Function {
    let text = |bytes: &[u8]| {
        if bytes.is_empty() { "<interpreter>".into() } else { String::from_utf8_lossy(bytes).into_owned() }
    };
    // The frame that checks what `__init__` returns has that name for a file, and 3.12's shim has this one.
    let file = if code.file == b"__init__" { "<shim>".into() } else { text(&code.file) };
    let first_line = Some(code.first_line).filter(|_| !code.file.is_empty());
    Function { file, name: text(&code.name), first_line, package: None }
}
