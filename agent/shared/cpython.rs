//! The plan for a CPython process, and the records that its agent logs.

use super::wire::{Wire, wire_structs};
use alloc::vec::Vec;

/// The address space that the agent reserves near the interpreter for the stubs.
pub const ARENA_SIZE: usize = 256 * 1024;

/// What a probe asks of the agent. The low byte of a request is the opcode.
pub mod help {
    /// Given an instruction's address, return the offset of its [`site`](super::site) record.
    pub const SITE: u32 = 1 << 8;
    /// Given the address of an instruction about to be optimized, note it or hold it back.
    pub const FIRING: u32 = 2 << 8;
    /// Given the label of a uop about to run for the first time, log which code it belongs to.
    pub const FRAME: u32 = 3 << 8;
    /// A cold function is starting.
    pub const RESUME: u32 = 4 << 8;
}

/// Byte offsets in the record of one op at one instruction. Each thread has its own copy, among its counters.
pub mod site {
    /// Twice the executions, once the record's share of the [`cached`](super::cached) count is added.
    pub const COUNT: u32 = 0;
    /// The instruction's address; odd once its code is freed; 0 while the record is in no chain.
    pub const KEY: u32 = 8;
    /// 32 bits: the next record in the same slot of the table, or 0.
    pub const NEXT: u32 = 16;
    /// 8 bits: the opcode.
    pub const OPCODE: u32 = 20;
    /// The address of the opcode, argument and counter that any thread last saw at the instruction.
    pub const SEEN: u32 = 24;
    /// Executions in which a guard failed.
    pub const MISSES: u32 = 32;
    /// The record's size.
    pub const SIZE: u32 = 40;
}

/// Byte offsets in an entry of the cache, which the low 16 bits of an instruction's address index, times 8.
///
/// An entry's count is never reset. A record that takes the entry subtracts [`share`](cached::share) from its own
/// count, and adds it back when it loses the entry. Each is one store, so the sum is right after any death.
pub mod cached {
    /// Tells which op at which instruction may use the entry, or is 0.
    pub const TAG: u32 = 0;
    /// Executions of all the records that have had the entry.
    pub const COUNT: u32 = 8;
    /// 32 bits: the record that has the entry, or 0. These are kept apart from the busy fields.
    pub const RECORD: u32 = 8 << 16;
    /// The size of the whole cache.
    pub const SIZE: u32 = 2 * RECORD;

    /// What an entry with this count is worth to a record, whose count is odd while it has an entry.
    pub fn share(count: u64) -> u64 {
        count.wrapping_mul(2).wrapping_sub(1)
    }
}

/// The kinds of log record.
pub mod record {
    /// A [`Code`](super::Code). They are numbered from 1; 0 is the interpreter's own bytecode.
    pub const CODE: u32 = 1;
    /// A [`Site`](super::Site).
    pub const SITE: u32 = 2;
    /// The offsets at which a trace's counters start and end, then a `Vec` of [`Step`](super::Step).
    pub const TRACE: u32 = 3;
    /// A [`Frame`](super::Frame).
    pub const FRAME: u32 = 4;
    /// A [`Site`](super::Site), with no counter, at which the specializer or the JIT fired.
    pub const FIRED: u32 = 5;
}

/// The kinds of [`Hole`].
pub mod hole {
    /// 32 bits: the offset of the counter before the uop.
    pub const ENTRY: u8 = 0;
    /// 32 bits: the offset of the counter after the uop.
    pub const AFTER: u8 = 1;
    /// 32 bits: the uop's label.
    pub const LABEL: u8 = 2;
    /// 32 bits: the next uop's label.
    pub const NEXT_LABEL: u8 = 3;
    /// 64 bits: the address of the temperature of the uop's exit.
    pub const TEMPERATURE: u8 = 4;
}

/// The room for one detour, which counts a jump out of a trace.
pub const DETOUR_SIZE: usize = 16;

wire_structs! {
    /// What the host needs to know of a CPython process. Addresses are the process's own.
    pub struct Greeting {
        /// The file that holds the evaluation loop, or nothing for the executable.
        pub library: Vec<u8>,
        /// What was added to that file's addresses when it was loaded.
        pub bias: u64,
        /// Where the stubs will be, or 0 if there is no room.
        pub arena: u64,

        /// The agent's wrapper for the JIT's `emit` functions.
        pub emit_hook: u64,
        /// The agent's wrapper for freeing a code object.
        pub free_hook: u64,
    }

    /// How a CPython process counts.
    pub struct Plan {
        /// The machine code for the arena.
        pub stubs: Vec<u8>,
        /// The words to change.
        pub patches: Vec<Patch>,
        /// The read-only pages that those words are in.
        pub sealed: Vec<Pages>,
        /// How to read the interpreter's objects.
        pub objects: Objects,
        /// How to keep track of instructions.
        pub sites: Sites,
        /// How to count uops.
        pub jit: Option<Jit>,
        /// What to do when a cold function starts.
        pub startup: Startup,
    }

    /// One word to change.
    pub struct Patch {
        /// Where.
        pub address: usize,
        /// What it holds if the host read the right file.
        pub expected: u64,
        /// What it is to hold.
        pub value: u64,
    }

    /// A run of pages.
    pub struct Pages {
        /// Its address.
        pub start: usize,
        /// Its length in bytes.
        pub length: usize,
        /// Its `PROT_` bits.
        pub protection: usize,
    }

    /// Addresses of functions, and byte offsets of fields, of the interpreter.
    pub struct Objects {
        /// The function that returns the thread state.
        pub get_thread_state: usize,
        /// `PyUnicode_GetLength`.
        pub string_length: usize,
        /// `PyUnicode_ReadChar`.
        pub string_char: usize,
        /// `PyBytes_Size`.
        pub bytes_size: usize,
        /// `PyBytes_AsString`.
        pub bytes_data: usize,
        /// The original `tp_dealloc` of code objects.
        pub free_code: usize,
        /// `_Py_IsFinalizing`, in versions that wipe the counters of their built-in code as they finalize; or 0.
        pub is_finalizing: usize,
        /// `PyCode_Type`.
        pub code_type: usize,
        /// The pointers to follow from the thread state to its current frame.
        pub frame_path: Vec<usize>,
        /// The frame's code object, which may be tagged.
        pub frame_code: usize,
        /// The frame's 32-bit index among its code's thread-local copies, if there are any.
        pub frame_copy: Option<usize>,
        /// `ob_type`. `ob_size` follows it.
        pub object_type: usize,
        /// `co_firstlineno`.
        pub first_line: usize,
        /// `co_filename`.
        pub file: usize,
        /// `co_qualname`.
        pub name: usize,
        /// `co_linetable`.
        pub line_table: usize,
        /// `co_code_adaptive`. `co_tlbc` comes just before it.
        pub bytecode: usize,
    }

    /// How to keep track of instructions.
    pub struct Sites {
        /// The offset in each block of the [`cached`] records.
        pub cache: u32,
        /// The offset in each block of the table of 32-bit record offsets, indexed by instruction address.
        pub table: u32,
        /// The bits of an instruction's address that index the table.
        pub mask: u32,
        /// By opcode: whether a miss changes its counter.
        pub watched: Vec<bool>,
        /// By opcode: whether it may run with no code object.
        pub frameless: Vec<bool>,
        /// What a miss takes off a counter.
        pub miss_step: u16,
        /// A miss replaces a counter below this.
        pub expiry: u16,
        /// The counter that holds an instruction back for longest.
        pub held_back: u16,
        /// The sorted [`site_digest`]s of the only instructions that may be optimized.
        pub allowed: Option<Vec<u64>>,
    }

    /// How to count uops.
    pub struct Jit {
        /// The executor's pointer to its instructions.
        pub trace: usize,
        /// The executor's 32-bit number of instructions.
        pub length: usize,
        /// The size of an instruction.
        pub stride: usize,
        /// The offset of the executor's exits, where instructions name an exit by index and not by address.
        pub indexed_exits: Option<usize>,
        /// The offset of the temperature in an exit.
        pub temperature: usize,
        /// Whether steps have labels, and say which bytecode they came from.
        pub places: bool,
        /// By uop id.
        pub stencils: Vec<Option<Stencil>>,
        /// The probes that stencils refer to.
        pub probes: Vec<Probes>,
    }

    /// A uop's stencil, as it was.
    pub struct Stencil {
        /// Its `emit` function.
        pub emit: usize,
        /// The size of its code.
        pub code_size: usize,
        /// The size of its data.
        pub data_size: usize,
        /// The index of its probes.
        pub probes: usize,
    }

    /// The code around a uop, and which ways out of it are counted.
    pub struct Probes {
        /// What runs before it.
        pub before: Template,
        /// What runs after it.
        pub after: Template,
        /// How many detours it makes room for, after its data.
        pub detours: usize,
        /// Whether a failed guard is counted.
        pub counts_jump: bool,
        /// Whether an error is counted.
        pub counts_error: bool,
        /// Whether its exit's index is its `oparg`.
        pub exit_in_oparg: bool,
    }

    /// Machine code with holes.
    pub struct Template {
        /// The bytes.
        pub code: Vec<u8>,
        /// What to fill in.
        pub holes: Vec<Hole>,
    }

    /// A place in a template.
    pub struct Hole {
        /// Its byte offset.
        pub at: usize,
        /// One of [`hole`].
        pub kind: u8,
    }

    /// What to do when a cold function starts.
    pub struct Startup {
        /// A change to the code's `co_warmup`, on a version that has one.
        pub warmup: Option<Warmup>,
        /// How to turn the JIT on in a process that ignores `PYTHON_JIT`.
        pub jit_switch: Option<JitSwitch>,
    }

    /// A change to a code object's 16-bit `co_warmup`.
    pub struct Warmup {
        /// The field's offset.
        pub field: usize,
        /// The value that new code has.
        pub stock: u16,
        /// The value that it is to have.
        pub wanted: u16,
    }

    /// How to turn the JIT on. Addresses of what the build lacks are 0.
    pub struct JitSwitch {
        /// `Py_IsInitialized`.
        pub is_initialized: usize,
        /// `Py_IgnoreEnvironmentFlag`.
        pub ignores_environment: usize,
        /// The offset of the interpreter in the thread state.
        pub interpreter: usize,
        /// The offset of the interpreter's `jit` flag.
        pub flag: usize,
        /// `_PyOptimizer_NewUOpOptimizer`.
        pub new_optimizer: usize,
        /// `_Py_SetTier2Optimizer`.
        pub set_optimizer: usize,
    }

    /// A code object. Equal ones are logged once.
    pub struct Code {
        /// `co_filename` in UTF-8, made absolute if it names a file.
        pub file: Vec<u8>,
        /// `co_qualname` in UTF-8.
        pub name: Vec<u8>,
        /// `co_firstlineno`.
        pub first_line: u32,
        /// `co_linetable`.
        pub line_table: Vec<u8>,
    }

    /// One op at one instruction.
    pub struct Site {
        /// The offset of its [`site`] record.
        pub counter: u32,
        /// The number of its code.
        pub code: u32,
        /// The instruction's byte offset.
        pub offset: u32,
        /// The op.
        pub opcode: u8,
    }

    /// One uop of a trace. Counters are offsets in a block, or 0 where there is none.
    pub struct Step {
        /// The uop's id.
        pub uop: u16,
        /// Counts each time that it starts.
        pub entry: u32,
        /// Counts each time that it goes on to the next.
        pub after: u32,
        /// Says that it is running. The counter there is set once its frame has been logged.
        pub label: u32,
        /// Where a failed guard goes.
        pub jump: Option<Edge>,
        /// Where an error goes.
        pub error: Option<Edge>,
        /// The index of a bytecode instruction: the uop's own, or where an exit resumes.
        pub target: Option<u32>,
        /// Its first operand, if that is small: an error exit has its instruction's index here.
        pub operand: Option<u32>,
    }

    /// A jump within a trace.
    pub struct Edge {
        /// The index of the step that it goes to.
        pub to: u16,
        /// Counts each time that it is taken.
        pub counter: u32,
    }

    /// The code that a trace runs in, from one uop on.
    pub struct Frame {
        /// The `label` of that uop.
        pub label: u32,
        /// The number of the code.
        pub code: u32,
    }
}

impl Template {
    /// Whether it has a hole of this kind.
    pub fn has(&self, kind: u8) -> bool {
        self.holes.iter().any(|hole| hole.kind == kind)
    }
}

/// FNV-1a.
pub fn digest<'a>(bytes: impl IntoIterator<Item = &'a u8>) -> u64 {
    let mix = |hash: u64, byte: &u8| (hash ^ u64::from(*byte)).wrapping_mul(0x100_0000_01b3);
    bytes.into_iter().fold(0xcbf2_9ce4_8422_2325, mix)
}

/// Names a function across runs.
pub fn function_digest(file: &[u8], name: &[u8], first_line: u32) -> u64 {
    digest(file.iter().chain(&[0]).chain(name).chain(&first_line.to_le_bytes()))
}

/// Names an instruction across runs.
pub fn site_digest(function: u64, offset: u32) -> u64 {
    digest(function.to_le_bytes().iter().chain(&offset.to_le_bytes()))
}
