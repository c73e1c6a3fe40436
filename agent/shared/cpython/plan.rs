//! The plan for a CPython process.

use crate::shared::wire::{Wire, wire_structs};
use alloc::vec::Vec;

/// The address space that the agent reserves near the interpreter for the stubs.
pub const ARENA_SIZE: usize = 256 * 1024;

/// What a probe asks of the agent. The low byte of a request is the opcode.
pub mod help {
    /// Given an instruction's address, return the offset of its [`site`](crate::shared::cpython::site) record.
    pub const SITE: u32 = 1 << 8;
    /// Given the address of an instruction about to be optimized, note it or hold it back.
    pub const FIRING: u32 = 2 << 8;
    /// Given the label of a uop about to run for the first time, log which code it belongs to.
    pub const FRAME: u32 = 3 << 8;
    /// A cold function is starting.
    pub const RESUME: u32 = 4 << 8;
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
    /// 32 bits: minus eight times the uop's argument.
    pub const ARGUMENTS: u8 = 5;
    /// 32 bits: twice the index of the uop's instruction, and one.
    pub const INSTRUCTION: u8 = 6;
}

/// The room for one detour, which counts a jump out of a trace.
pub const DETOUR_SIZE: usize = 16;

wire_structs! {
    /// What the host needs to know of a CPython process. Addresses are the process's own.
    pub struct Greeting {
        /// An address in the evaluation loop.
        pub evaluator: u64,
        /// What was added to the addresses of the file that holds it, when that was loaded.
        pub bias: u64,
        /// Where the stubs will be, or 0 if there is no room.
        pub arena: u64,
        /// The agent's wrapper for the JIT's `emit` functions.
        pub emit_hook: u64,
        /// The agent's wrapper for freeing a code object.
        pub free_hook: u64,
        /// What keeps the process from being translated: one of `layout::fault`, or 0.
        pub hindrance: u64,
    }

    /// How a CPython process counts.
    pub struct Plan {
        /// The machine code for the arena.
        pub stubs: Vec<u8>,
        /// The words to change.
        pub patches: Vec<Patch>,
        /// How many of those, from the first, are entries of dispatch tables.
        pub dispatches: usize,
        /// The read-only pages that those words are in.
        pub sealed: Vec<Pages>,
        /// How to read the interpreter's objects.
        pub objects: Objects,
        /// How to keep track of instructions.
        pub sites: SiteRules,
        /// How to count uops.
        pub jit: Option<JitPlan>,
        /// What to do when a cold function starts.
        pub startup: Startup,
        /// What its hashes are to start from, unless that is to be random.
        pub secret: Option<HashSecret>,
        /// How to count machine instructions.
        pub translation: Option<Translation>,
    }

    /// What the translator needs to know.
    pub struct Translation {
        /// The stubs. A patch whose value is one of these gets its translation instead.
        pub gates: Vec<DispatchStub>,
        /// The handlers' code, in rising order.
        pub op_code: Vec<Span>,
        /// Functions that have an account of their own, or that run ops.
        pub scopes: Vec<Entrance>,
        /// Places in handlers from which an activity lasts until the next dispatch.
        pub interludes: Vec<Entrance>,
        /// Whether each site has an account, which its stub sets, and each C function a counter.
        pub by_site: bool,
        /// How to record the call tree.
        pub tree: Option<TreeRules>,
    }

    /// Byte offsets of fields, and addresses of types, that the call tree needs.
    pub struct TreeRules {
        /// A frame's `previous`.
        pub frame_previous: usize,
        /// Its pointer to the instruction that it last began.
        pub frame_instruction: usize,
        /// Its `owner`.
        pub frame_owner: usize,
        /// `co_flags`.
        pub code_flags: usize,
        /// `PyCFunction_Type`.
        pub function_type: usize,
        /// `PyCMethod_Type`.
        pub method_type: usize,
        /// `PyMethodDescr_Type`.
        pub descriptor_type: usize,
    }

    /// A stub that a dispatch table points at.
    pub struct DispatchStub {
        /// Its address.
        pub stub: usize,
        /// That of its jump to the handler.
        pub last_jump: usize,
        /// Where it goes on.
        pub handler: usize,
        /// The op that it counts. A stub for the JIT's recorder counts none.
        pub opcode: Option<u8>,
    }

    /// Some addresses.
    pub struct Span {
        /// The first.
        pub start: usize,
        /// The one after the last.
        pub end: usize,
    }

    /// A way into an activity, or into the evaluation loop.
    pub struct Entrance {
        /// Its address.
        pub address: usize,
        /// The activity's account.
        pub account: Option<u32>,
        /// How many words of arguments are on the stack.
        pub stack_words: u8,
        /// A stub that only jumps to it, if it is a node of the call tree.
        pub stub: Option<usize>,
    }

    /// `_Py_HashSecret`.
    pub struct HashSecret {
        /// Where it is.
        pub address: usize,
        /// What it is to hold.
        pub bytes: Vec<u8>,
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
    pub struct SiteRules {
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
    pub struct JitPlan {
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
        pub stencils: Vec<Option<PlannedStencil>>,
        /// The probes that stencils refer to.
        pub probes: Vec<Probes>,
    }

    /// A uop's stencil, as it was.
    pub struct PlannedStencil {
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
