//! All that opcost has found out about one build of CPython. It is cached, so it holds no address of a process.

use super::outline::Outline;
use super::versions::Version;
use crate::profile::{Jit, Op, OpFacts, Role, Runtime, Tier};
use crate::x86_64::cpython::patterns::Holder;
use crate::x86_64::handlers::Handler;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The op that returns from the evaluation loop. It may have no code object, and what follows is not its time.
pub const LEAVES_INTERPRETER: &str = "INTERPRETER_EXIT";

/// Families whose counters lead to the JIT and not to a specialized form.
const JIT_FAMILIES: [&str; 2] = ["JUMP_BACKWARD", "RESUME"];

#[derive(Debug, Serialize, Deserialize)]
pub struct Build {
    /// The file that holds the evaluation loop.
    pub path: String,
    /// A digest of its machine code.
    pub digest: String,
    pub probe: SelfReport,
    /// Whether it was built with `--enable-pystats`.
    pub pystats: bool,
    /// The address of the dispatch table.
    pub table: u64,
    pub handlers: BTreeMap<u8, Handler>,
    /// `None` if it is in no one place.
    pub instruction_pointer: Option<Holder>,
    pub frame_pointer: Option<Holder>,
    pub stack_pointer: Option<Holder>,
    /// The exported functions and variables that the agent uses.
    pub symbols: BTreeMap<String, u64>,
    /// The function that frees a code object.
    pub free_code: u64,
    /// The start, end and `PROT_` bits of each run of pages that is not writable once loaded.
    pub sealed: Vec<(u64, u64, u32)>,
    pub jit: Option<JitCode>,
    pub outline: Outline,
}

/// What the interpreter says of itself.
#[derive(Debug, Serialize, Deserialize)]
pub struct SelfReport {
    pub hex_version: u32,
    pub version: String,
    pub free_threaded: bool,
    pub debug: bool,

    /// The size of an object's header.
    pub header_size: usize,
    /// The size of a code object without its bytecode.
    pub code_size: usize,
    pub opcodes: BTreeMap<u8, Opcode>,
    /// The executable, then any `libpython` that it loaded.
    pub files: Vec<String>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Opcode {
    pub name: String,
    /// The head of its family, if that has specialized forms.
    pub family: Option<String>,
    /// Whether a counter follows it.
    pub has_counter: bool,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct JitCode {
    /// The address of `stencil_groups`.
    pub table: u64,
    /// By uop id.
    pub stencils: BTreeMap<u16, Stencil>,
    /// The offset of `jit` in the interpreter state, where there is one.
    pub flag: Option<usize>,
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Stencil {
    pub name: String,
    pub emit: u64,
    pub code_size: u64,
    pub data_size: u64,
}

/// The name of the uop that `name` is a stack-cache variant of: `_NOP` for `_NOP_r11`.
pub fn variant_base(name: &str) -> Option<&str> {
    let (base, digits) = name.rsplit_once("_r")?;
    (digits.len() == 2 && digits.bytes().all(|byte| byte.is_ascii_digit())).then_some(base)
}

impl Opcode {
    /// Whether its family's counter decides when it specializes.
    pub fn adapts(&self) -> bool {
        self.has_counter && self.family.as_deref().is_some_and(|family| !JIT_FAMILIES.contains(&family))
    }
}

impl Build {
    pub fn version(&self) -> &'static Version {
        Version::of(self.probe.hex_version).expect("only supported versions are inspected")
    }

    pub fn runtime(&self) -> Runtime {
        let SelfReport { free_threaded, debug, .. } = self.probe;
        let traits = [(free_threaded, "free-threaded"), (debug, "debug"), (self.pystats, "pystats")];
        let traits: Vec<_> = traits.iter().filter(|(has, _)| *has).map(|(_, name)| *name).collect();
        Runtime {
            vm: "CPython".into(),
            version: self.probe.version.clone(),
            variant: (!traits.is_empty()).then(|| traits.join(" ")),
            build: Some(self.digest.clone()),
            path: Some(self.path.clone()),
            jit: Some(if self.jit.is_some() { Jit::Off } else { Jit::Absent }),
        }
    }

    /// A free-threaded build specializes only where each thread has its own copy of the bytecode.
    pub fn specializes(&self) -> bool {
        !self.probe.free_threaded || self.version().frame_copy.is_some()
    }

    /// Whether the op runs the specializer when its counter reaches 0.
    pub fn tries_to_specialize(&self, opcode: &Opcode) -> bool {
        let head = self
            .version()
            .adaptive_suffix
            .map_or(Some(opcode.name.as_str()), |end| opcode.name.strip_suffix(end));
        opcode.adapts() && head == opcode.family.as_deref()
    }

    pub fn role(&self, opcode: &Opcode) -> Option<Role> {
        let generic = self.tries_to_specialize(opcode) || opcode.family.as_ref() == Some(&opcode.name);
        opcode.adapts().then_some(if generic { Role::Generic } else { Role::Specialized })
    }

    pub fn facts(&self) -> BTreeMap<Op, OpFacts> {
        let bytecodes = self.probe.opcodes.iter().map(|(number, opcode)| {
            let facts = OpFacts {
                size: Some(self.handlers[number].size),
                family: opcode.family.as_deref().map(Into::into),
                role: self.role(opcode),
                ..OpFacts::default()
            };
            (Op::new(Tier::BYTECODE, &opcode.name), facts)
        });
        let uops = self.jit.iter().flat_map(|jit| jit.stencils.values()).map(|stencil| {
            let facts = OpFacts {
                size: Some(stencil.code_size),
                data_size: Some(stencil.data_size),
                variant_of: variant_base(&stencil.name).map(Into::into),
                ..OpFacts::default()
            };
            (Op::new(Tier::UOP, &stencil.name), facts)
        });
        bytecodes.chain(uops).collect()
    }
}
