//! What differs between versions of CPython. Supporting a new one means adding a row here, and its stock
//! values in `thresholds.rs`.

use crate::x86_64::cpython::probes::TraceRegisters;

/// One minor version, on x86-64. Offsets are in bytes, with the GIL; a free-threaded object header is longer.
#[derive(Debug)]
pub struct Version {
    pub minor: u8,
    /// Opcodes that `dis` does not name.
    pub unlisted_opcodes: &'static [(u8, &'static str)],
    /// The pointers to follow from the thread state to its current frame.
    pub frame_path: &'static [usize],
    /// The frame's code object.
    pub frame_code: usize,
    /// The frame's `previous`.
    pub frame_previous: usize,
    /// The frame's `owner`, which a `tlbc_index` moves on.
    pub frame_owner: usize,
    /// Whether `CALL_FUNCTION_EX` always has an item for keyword arguments.
    pub always_unpacks_keywords: bool,
    /// The frame's `tlbc_index`, on a free-threaded build that specializes.
    pub frame_copy: Option<usize>,
    /// `co_firstlineno`.
    pub first_line: usize,
    /// The sizes that a code object may have without its bytecode: with the GIL, and without.
    pub code_sizes: &'static [usize],
    /// `co_warmup`, where whole functions warm up and instructions do not.
    pub code_warmup: Option<usize>,
    /// The end of the names of the ops that try to specialize, where those are not the families' heads.
    pub adaptive_suffix: Option<&'static str>,
    pub counter: CounterFormat,
    pub jit: Option<JitLayout>,
}

/// The 16 bits after an adaptive instruction: a value that counts down, above some bits of backoff.
#[derive(Debug)]
pub struct CounterFormat {
    pub backoff_bits: u32,
    pub max_backoff: u16,
    /// Whether a specialized instruction's counter is a plain number of misses left, which ends at 1.
    pub plain_misses: bool,
}

#[derive(Debug)]
pub struct JitLayout {
    /// The size of an entry of `stencil_groups`.
    pub stencil_stride: usize,
    /// The size of a `_PyUOpInstruction`: in a plain build, and in a pystats build.
    pub instruction_strides: [usize; 2],
    /// The executor's number of instructions.
    pub executor_length: usize,
    /// The executor's exits, where an instruction names its exit by index and not by address.
    pub indexed_exits: Option<usize>,
    /// An exit's temperature.
    pub temperature: usize,
    /// They follow from the stencils' calling convention.
    pub registers: TraceRegisters,
    /// The op that counts backward jumps.
    pub loop_op: &'static str,
    /// The op that counts entries to a function, where traces start there.
    pub resume_op: Option<&'static str>,
}

// These are the same in every version.
pub const THREAD_INTERPRETER: usize = 16;
pub const OBJECT_TYPE: usize = 8;
pub const OBJECT_HEADER: usize = 16;
pub const TYPE_DEALLOC: usize = 48;
pub const FRAME_INSTRUCTION: usize = 56;
pub const CODE_FLAGS: usize = 48;
pub const CODE_FILE: usize = 112;
pub const CODE_NAME: usize = 128;
pub const CODE_LINE_TABLE: usize = 136;
pub const EXECUTOR_TRACE: usize = 24;

const FOUR_BIT_BACKOFF: CounterFormat =
    CounterFormat { backoff_bits: 4, max_backoff: 12, plain_misses: false };

pub static VERSIONS: [Version; 5] = [
    Version {
        minor: 11,
        unlisted_opcodes: &[(255, "DO_TRACING")],
        frame_path: &[56, 8],
        frame_code: 32,
        frame_previous: 48,
        frame_owner: 69,
        always_unpacks_keywords: false,
        frame_copy: None,
        first_line: 72,
        code_sizes: &[184],
        code_warmup: Some(52),
        adaptive_suffix: Some("_ADAPTIVE"),
        counter: CounterFormat { plain_misses: true, ..FOUR_BIT_BACKOFF },
        jit: None,
    },
    Version {
        minor: 12,
        unlisted_opcodes: &[],
        frame_path: &[56, 0],
        frame_code: 0,
        frame_previous: 8,
        frame_owner: 70,
        always_unpacks_keywords: false,
        frame_copy: None,
        first_line: 68,
        code_sizes: &[192],
        code_warmup: None,
        adaptive_suffix: None,
        counter: FOUR_BIT_BACKOFF,
        jit: None,
    },
    Version {
        minor: 13,
        unlisted_opcodes: &[],
        frame_path: &[72],
        frame_code: 0,
        frame_previous: 8,
        frame_owner: 70,
        always_unpacks_keywords: false,
        frame_copy: None,
        first_line: 68,
        code_sizes: &[200, 216],
        code_warmup: None,
        adaptive_suffix: None,
        counter: FOUR_BIT_BACKOFF,
        jit: Some(JitLayout {
            stencil_stride: 24,
            instruction_strides: [16, 16],
            executor_length: 100,
            indexed_exits: Some(128),
            temperature: 4,
            registers: TraceRegisters { frame: 13, stack: 5 },
            loop_op: "JUMP_BACKWARD",
            resume_op: None,
        }),
    },
    Version {
        minor: 14,
        unlisted_opcodes: &[],
        frame_path: &[72],
        frame_code: 0,
        frame_previous: 8,
        frame_owner: 74,
        always_unpacks_keywords: true,
        frame_copy: Some(72),
        first_line: 68,
        code_sizes: &[208, 232],
        code_warmup: None,
        adaptive_suffix: None,
        counter: FOUR_BIT_BACKOFF,
        jit: Some(JitLayout {
            stencil_stride: 40,
            instruction_strides: [24, 32],
            executor_length: 100,
            indexed_exits: None,
            temperature: 4,
            registers: TraceRegisters { frame: 12, stack: 13 },
            loop_op: "JUMP_BACKWARD_JIT",
            resume_op: None,
        }),
    },
    Version {
        minor: 15,
        unlisted_opcodes: &[],
        frame_path: &[72],
        frame_code: 0,
        frame_previous: 8,
        frame_owner: 74,
        always_unpacks_keywords: true,
        frame_copy: Some(72),
        first_line: 68,
        code_sizes: &[208, 232],
        code_warmup: None,
        adaptive_suffix: None,
        counter: CounterFormat { backoff_bits: 3, max_backoff: 6, plain_misses: false },
        jit: Some(JitLayout {
            stencil_stride: 88,
            instruction_strides: [24, 40],
            executor_length: 76,
            indexed_exits: None,
            temperature: 6,
            registers: TraceRegisters { frame: 13, stack: 14 },
            loop_op: "JUMP_BACKWARD_JIT",
            resume_op: Some("RESUME_CHECK_JIT"),
        }),
    },
];

impl Version {
    /// The version of a `PY_VERSION_HEX`.
    pub fn of(hex: u32) -> Option<&'static Self> {
        let [major, minor, ..] = hex.to_be_bytes();
        VERSIONS.iter().find(|version| major == 3 && version.minor == minor)
    }

    /// The supported versions, for messages.
    pub fn range() -> String {
        format!("3.{} to 3.{}", VERSIONS[0].minor, VERSIONS[VERSIONS.len() - 1].minor)
    }
}

impl CounterFormat {
    pub fn pack(&self, value: u32, backoff: u16) -> u16 {
        (value << self.backoff_bits) as u16 | backoff
    }

    pub fn max_value(&self) -> u32 {
        u32::from(u16::MAX) >> self.backoff_bits
    }

    /// Counters below this fire. The one just at it never counts.
    pub fn firing_below(&self) -> u16 {
        (1 << self.backoff_bits) - 1
    }

    /// What a miss takes off a specialized instruction's counter.
    pub fn miss_step(&self) -> u16 {
        if self.plain_misses { 1 } else { 1 << self.backoff_bits }
    }

    /// A miss replaces a specialized instruction whose counter is below this.
    pub fn expiry(&self) -> u16 {
        if self.plain_misses { 2 } else { self.firing_below() }
    }
}
