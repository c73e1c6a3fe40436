//! How control flows through each kind of uop, told by its name. A name that is not known here is treated as
//! one that may do anything, which costs a counter and is never wrong.

use super::build::variant_base;
use crate::shared::cpython::Flow;

/// Starts of the names of plain uops.
const PLAIN: &[&str] = &[
    "_BINARY_OP_ADD_",
    "_BINARY_OP_MULTIPLY_",
    "_BINARY_OP_SUBTRACT_",
    "_BINARY_OP_TRUEDIV_FLOAT",
    "_BINARY_OP_SUBSCR_LIST_INT",
    "_BINARY_OP_SUBSCR_STR_INT",
    "_BINARY_OP_SUBSCR_TUPLE_INT",
    "_BINARY_OP_SUBSCR_USTR_INT",
    "_BINARY_OP_SUBSCR_CHECK_FUNC",
    "_BINARY_OP_SUBSCR_INIT_CALL",
    "_BINARY_SUBSCR_LIST_INT",
    "_BINARY_SUBSCR_STR_INT",
    "_BINARY_SUBSCR_TUPLE_INT",
    "_BUILD_LIST",
    "_BUILD_SLICE",
    "_BUILD_TUPLE",
    "_CALL_LIST_APPEND",
    "_CALL_TYPE_1",
    "_CHECK_ATTR_",
    "_CHECK_CALL_",
    "_CHECK_FUNCTION",
    "_CHECK_IS_",
    "_CHECK_MANAGED_",
    "_CHECK_METHOD_",
    "_CHECK_OBJECT",
    "_CHECK_PEP_523",
    "_CHECK_RECURSION_",
    "_CHECK_STACK_SPACE",
    "_CHECK_VALIDITY",
    "_COMPARE_OP_",
    "_COPY",
    "_END_FOR",
    "_END_SEND",
    "_EXPAND_METHOD",
    "_FOR_ITER_GEN_FRAME",
    "_GUARD_",
    "_INIT_CALL_",
    "_INSERT_NULL",
    "_IS_NONE",
    "_IS_OP",
    "_ITER_CHECK_",
    "_ITER_NEXT_LIST",
    "_ITER_NEXT_RANGE",
    "_ITER_NEXT_TUPLE",
    "_LIST_APPEND",
    "_LOAD_ATTR_",
    "_LOAD_COMMON_CONSTANT",
    "_LOAD_CONST",
    "_LOAD_DEREF",
    "_LOAD_FAST",
    "_LOAD_GLOBAL_",
    "_LOAD_SMALL_INT",
    "_LOCK_OBJECT",
    "_MAKE_CELL",
    "_MAKE_HEAP_SAFE",
    "_MAKE_WARM",
    "_MAYBE_EXPAND_METHOD",
    "_NOP",
    "_POP_FRAME",
    "_POP_ITER",
    "_POP_TOP",
    "_POP_TWO",
    "_PUSH_FRAME",
    "_PUSH_NULL",
    "_PUSH_TAGGED_ZERO",
    "_REPLACE_WITH_TRUE",
    "_RESUME_CHECK",
    "_RETURN_VALUE",
    "_RROT",
    "_SAVE_RETURN_OFFSET",
    "_SEND_GEN_FRAME",
    "_SET_IP",
    "_SPILL_OR_RELOAD",
    "_STORE_ATTR_",
    "_STORE_DEREF",
    "_STORE_FAST",
    "_STORE_SUBSCR_LIST_INT",
    "_SWAP",
    "_TIER2_RESUME_CHECK",
    "_TO_BOOL_",
    "_UNARY_NEGATIVE_FLOAT",
    "_UNARY_NOT",
    "_UNPACK_SEQUENCE_",
    "_YIELD_VALUE",
];

const FRAME_CHANGES: &[&str] =
    &["_PUSH_FRAME", "_POP_FRAME", "_RETURN_VALUE", "_RETURN_GENERATOR", "_YIELD_VALUE"];
const FRAME_GUARDS: &[&str] = &["_GUARD_IP_", "_GUARD_CODE_VERSION"];
const BRANCHES: &[&str] = &["_GUARD_IS_", "_GUARD_BIT_IS_"];
/// The JIT inserts these with no bytecode offset.
const INSERTED: &[&str] = &["_MAKE_WARM", "_SPILL_OR_RELOAD"];

/// A uop's name, without a stack-cache suffix.
#[derive(Clone, Copy)]
pub struct Uop<'a>(&'a str);

impl<'a> Uop<'a> {
    pub fn new(name: &'a str) -> Self {
        Self(variant_base(name).unwrap_or(name))
    }

    fn is_any(self, starts: &[&str]) -> bool {
        starts.iter().any(|start| self.0.starts_with(start))
    }

    /// It ends every trace's code, is never reached, and is emitted with no instruction.
    pub fn is_padding(self) -> bool {
        self.0 == "_FATAL_ERROR"
    }

    pub fn flow(self) -> Flow {
        match self.0 {
            "_START_EXECUTOR" => Flow::Start,
            "_JUMP_TO_TOP" => Flow::Loop,
            "_EXIT_TRACE" => Flow::SideExit,
            "_DYNAMIC_EXIT" => Flow::DynamicExit,
            "_ERROR_POP_N" => Flow::ErrorExit,
            "_DEOPT" | "_HANDLE_PENDING_AND_DEOPT" => Flow::Deopt,
            "_COLD_EXIT" | "_COLD_DYNAMIC_EXIT" => Flow::ColdExit,
            _ if self.is_any(&["_CHECK_PERIODIC"]) => Flow::Yielding,
            _ if self.is_any(PLAIN) => Flow::Plain,
            _ => Flow::Calling,
        }
    }

    pub fn changes_frame(self) -> bool {
        self.is_any(FRAME_CHANGES)
    }

    /// Whether the next uop may run in other code, or is the first that is sure to run in the traced code.
    pub fn precedes_new_frame(self) -> bool {
        self.changes_frame() || self.guards_frame()
    }

    fn guards_frame(self) -> bool {
        self.is_any(FRAME_GUARDS)
    }

    /// Whether it belongs with the uop before it, because its exit leads to some other instruction.
    pub fn follows_previous(self) -> bool {
        self.is_any(BRANCHES) || self.guards_frame()
    }

    /// Whether it belongs with the uop after it.
    pub fn is_inserted(self) -> bool {
        self.is_any(INSERTED)
    }
}
