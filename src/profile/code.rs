//! Where in the code an op ran.

use super::table::{FunctionId, OpId};
use serde::{Deserialize, Serialize};

/// A function, or other unit of compiled code.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Function {
    /// Relative to the run's root inside the project, absolute outside it; or a label such as `<string>`.
    pub file: String,
    /// Its qualified name.
    pub name: String,
    /// The line that it starts on.
    pub first_line: Option<u32>,
    /// The package or namespace that its name is in, where the file does not say.
    pub package: Option<String>,
}

/// One instruction of a function.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Place {
    /// The function.
    pub function: FunctionId,
    /// The instruction's position in it, in the VM's own unit.
    pub offset: u32,
    /// Its source line, if it has one.
    pub line: Option<u32>,
}

/// One op at one place.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Site {
    /// The op.
    pub op: OpId,
    /// The instruction that it ran for, if that is known.
    pub place: Option<Place>,
}

/// The code of a JIT trace. Traces with the same code are one.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Trace {
    /// Its ops in order, exit stubs last. The first place among them is the trace's origin.
    pub steps: Vec<Site>,
}

/// A function of machine code.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct Native {
    /// Its symbol, or its address where it has none.
    pub function: String,
    /// The program or library that holds it.
    pub library: String,
}
