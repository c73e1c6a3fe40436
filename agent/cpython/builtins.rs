//! Tells the functions that are written in C from other callables, and names them as Python does.

use crate::shared::cpython::{Objects, TreeRules};
use crate::sys::{self, peek};
use alloc::vec::Vec;

// Offsets past an object's header, which are the same in every version.
const FUNCTION_DEFINITION: usize = 0;
const FUNCTION_SELF: usize = 8;
const FUNCTION_MODULE: usize = 16;
const DESCRIPTOR_TYPE: usize = 0;
const DESCRIPTOR_DEFINITION: usize = 24;
const TYPE_NAME: usize = 8;
const TYPE_FLAGS: usize = 152;
const TYPE_METHODS: usize = 216;
const TYPE_BASE: usize = 240;

const DEFINITION_SIZE: usize = 32;
const IS_STRING: usize = 1 << 28;
const IS_TYPE: usize = 1 << 31;

#[derive(Clone, Copy)]
pub struct Builtin {
    object: usize,
    /// The address of its `PyMethodDef`.
    pub definition: usize,
}

/// # Safety
/// `object` is live, and has such a field.
#[inline(always)]
unsafe fn field(objects: &Objects, object: usize, offset: usize) -> usize {
    // SAFETY: the caller's contract. The type ends the header.
    unsafe { peek(object + objects.object_type + 8 + offset) }
}

/// # Safety
/// `reference` is an item of a frame's stack.
#[inline(always)]
pub unsafe fn identify(rules: &TreeRules, objects: &Objects, reference: usize) -> Option<Builtin> {
    // The lowest bit marks a borrowed reference, and the next a number that is no object.
    let object = Some(reference & !1).filter(|&object| object != 0 && object & 2 == 0)?;
    // SAFETY: the caller's contract, and the type says which fields there are.
    unsafe {
        let offset = match peek::<usize>(object + objects.object_type) {
            kind if kind == rules.descriptor_type => DESCRIPTOR_DEFINITION,
            kind if kind == rules.function_type || kind == rules.method_type => FUNCTION_DEFINITION,
            _ => return None,
        };
        Some(Builtin { object, definition: field(objects, object, offset) })
    }
}

/// `len`, `math.sqrt` or `re.Pattern.match`.
///
/// # Safety
/// The builtin is live.
pub unsafe fn name(rules: &TreeRules, objects: &Objects, Builtin { object, definition }: Builtin) -> Vec<u8> {
    // SAFETY: the caller's contract. A builtin holds its type, its module's name and what it is bound to, and a
    // type holds its base and its list of methods, which ends with one that has no name.
    unsafe {
        let field = |object, offset| Some(field(objects, object, offset)).filter(|&value| value != 0);
        let type_of = |object| peek::<usize>(object + objects.object_type);
        let is =
            |object, flag: usize| field(type_of(object), TYPE_FLAGS).is_some_and(|flags| flags & flag != 0);
        let text = |address: usize| sys::text(address as _).unwrap_or_default().to_vec();
        let defines = |&kind: &usize| {
            let methods =
                field(kind, TYPE_METHODS).into_iter().flat_map(|first| (first..).step_by(DEFINITION_SIZE));
            methods.take_while(|&method| peek::<usize>(method) != 0).any(|method| method == definition)
        };
        let definer = |kind| core::iter::successors(Some(kind), |&kind| field(kind, TYPE_BASE)).find(defines);
        let type_name = |kind| field(kind, TYPE_NAME).map(text);
        let owner = if type_of(object) == rules.descriptor_type {
            field(object, DESCRIPTOR_TYPE).and_then(type_name)
        } else {
            let bound = field(object, FUNCTION_SELF);
            let class = bound.filter(|&bound| is(bound, IS_TYPE));
            let kinds = bound.map(type_of).into_iter().chain(class);
            let module = field(object, FUNCTION_MODULE).filter(|&module| is(module, IS_STRING));
            let module = module.map(|module| objects.string(module)).filter(|module| module != b"builtins");
            kinds.filter_map(definer).chain(class).find_map(type_name).or(module)
        };
        [owner, Some(text(peek(definition)))].into_iter().flatten().collect::<Vec<_>>().join(&b'.')
    }
}
