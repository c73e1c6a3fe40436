//! Works out which ops tell the call tree of what, and where they find it.

use crate::runtime::cpython::build::{Build, variant_base};
use crate::runtime::cpython::uops::Uop;
use crate::runtime::cpython::versions::{JitLayout, Version};
use crate::x86_64::cpython::probes::Telling;
use crate::x86_64::cpython::tree_probe::CallShape;

/// Starts of the names of the uops that can call a builtin.
const CALLING_UOPS: [&str; 9] = [
    "_CALL_BUILTIN_O",
    "_CALL_BUILTIN_FAST",
    "_CALL_METHOD_DESCRIPTOR_",
    "_CALL_NON_PY_GENERAL",
    "_CALL_KW_NON_PY",
    "_CALL_FUNCTION_EX_NON_PY_GENERAL",
    "_CALL_LEN",
    "_CALL_ISINSTANCE",
    "_CALL_LIST_APPEND",
];

/// Whether the build keeps all that the call tree needs where opcost can find it.
pub fn is_possible(build: &Build) -> bool {
    [build.instruction_pointer, build.frame_pointer, build.stack_pointer].iter().all(Option::is_some)
}

/// Any form of a call may miss and call a builtin.
pub fn call_shape(version: &Version, op: &str) -> Option<CallShape> {
    let form = op.trim_start_matches("INSTRUMENTED_").trim_start_matches("PRE").strip_prefix("CALL")?;
    let is = |start| form.starts_with(start);
    let (depth, counts_arguments) = match () {
        () if is("_INTRINSIC") => return None,
        () if (is("_FUNCTION_EX") || is("_EX_")) && version.always_unpacks_keywords => (4, false),
        () if is("_FUNCTION_EX") || is("_KW") => (3, true),
        () => (2, true),
    };
    Some(CallShape { depth, counts_arguments })
}

/// What a uop tells the tree, if anything.
pub fn telling(version: &Version, layout: &JitLayout, name: &str) -> Option<Telling> {
    let base = variant_base(name).unwrap_or(name);
    let cached = name.as_bytes().get(base.len() + 2).map_or(0, |digit| digit - b'0');
    let call = CALLING_UOPS.iter().any(|start| base.starts_with(start)).then(|| {
        let (depth, counts_arguments) = match base {
            "_CALL_LEN" | "_CALL_LIST_APPEND" => (3, false),
            "_CALL_ISINSTANCE" => (4, false),
            // These count the object whose method it is among their arguments.
            "_CALL_METHOD_DESCRIPTOR_O_INLINE" | "_CALL_METHOD_DESCRIPTOR_NOARGS_INLINE" => (1, true),
            _ => return call_shape(version, &base[1..]).and_then(|shape| without(shape, cached)),
        };
        without(CallShape { depth, counts_arguments }, cached)
    });
    let call = call.flatten();
    (call.is_some() || Uop::new(name).changes_frame())
        .then_some(Telling { registers: layout.registers, call })
}

fn without(shape: CallShape, cached: u8) -> Option<CallShape> {
    Some(CallShape { depth: shape.depth.checked_sub(cached)?, ..shape })
}
