//! Finds the path that a handler takes to specialize its instruction, which it does when the counter is zero.

use crate::x86_64::call_graph::closure;
use crate::x86_64::handlers::{register, successors};
use crate::x86_64::image::Image;
use iced_x86::{
    ConditionCode, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};
use std::collections::{BTreeMap, BTreeSet, HashSet, VecDeque};

/// An instruction's counter follows its opcode and argument.
const COUNTER_OFFSET: i64 = 2;
/// The most instructions that are read to find a handler's tests of the counter.
const SEARCH_BUDGET: usize = 600;
/// The most instructions between a handler, a call that it makes at once, and the dispatch after that.
const NEARBY: usize = 60;
const CALLEE_SAVED: [Register; 7] = {
    use Register::{R12, R13, R14, R15, RBP, RBX, RSP};
    [RBX, RBP, RSP, R12, R13, R14, R15]
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Place {
    Register(Register),
    /// A word of the stack frame.
    Slot(Register, i64),
}

#[derive(Clone, Copy, PartialEq)]
enum Value {
    /// The counter's address plus this.
    Pointer(i64),
    /// The counter, or some of its bits.
    Counter,
}

/// How the flags came from the counter.
#[derive(Clone, Copy)]
enum Test {
    AgainstZero,
    AgainstBound,
}

#[derive(Clone)]
struct State {
    values: BTreeMap<Place, Value>,
    flags: Option<Test>,
}

/// Follows every path from a handler to its first test of its instruction's counter, and gives where each test
/// sends a counter of zero. `pointer` is the number of the register that points at the instruction.
pub fn when_zero(image: &Image<'_>, handler: u64, pointer: u8) -> BTreeSet<u64> {
    let values = BTreeMap::from([(Place::Register(register(pointer)), Value::Pointer(-COUNTER_OFFSET))]);
    let mut pending = VecDeque::from([(handler, State { values, flags: None })]);
    let (mut seen, mut found, mut effects) = (HashSet::new(), BTreeSet::new(), InstructionInfoFactory::new());
    while let Some((address, mut state)) = pending.pop_front().filter(|_| seen.len() < SEARCH_BUDGET) {
        let Some(instruction) = seen.insert(address).then(|| decode(image, address)).flatten() else {
            continue;
        };
        let (next, target) = (instruction.next_ip(), instruction.near_branch_target());
        match instruction.flow_control() {
            FlowControl::ConditionalBranch => match state.is_taken(instruction.condition_code()) {
                Some(taken) => _ = found.insert(if taken { target } else { next }),
                None => pending.extend([(target, state.clone()), (next, state)]),
            },
            FlowControl::UnconditionalBranch => pending.push_front((target, state)),
            FlowControl::Next | FlowControl::Call | FlowControl::IndirectCall => {
                state.run(&instruction, &mut effects);
                pending.push_front((next, state));
            }
            _ => {}
        }
    }
    found
}

impl State {
    fn is_taken(&self, condition: ConditionCode) -> Option<bool> {
        use ConditionCode::{a, ae, b, be, e, ne};
        match (self.flags?, condition) {
            (Test::AgainstZero, e) | (Test::AgainstBound, b | be) => Some(true),
            (Test::AgainstZero, ne) | (Test::AgainstBound, a | ae) => Some(false),
            _ => None,
        }
    }

    fn pointer_in(&self, register: Register, plus: i64) -> Option<Value> {
        match self.values.get(&Place::Register(register))? {
            Value::Pointer(offset) => Some(Value::Pointer(offset.wrapping_add(plus))),
            Value::Counter => None,
        }
    }

    fn address(&self, instruction: &Instruction) -> Option<Value> {
        let address = self.pointer_in(instruction.memory_base(), instruction.memory_displacement64() as i64);
        address.filter(|_| instruction.memory_index() == Register::None)
    }

    fn operand(&self, instruction: &Instruction, operand: u32) -> Option<Value> {
        let is_short =
            instruction.op_kind(operand) == OpKind::Memory && instruction.memory_size().size() == 2;
        if is_short && self.address(instruction) == Some(Value::Pointer(0)) {
            return Some(Value::Counter);
        }
        self.values.get(&place(instruction, operand)?).copied()
    }

    fn run(&mut self, instruction: &Instruction, effects: &mut InstructionInfoFactory) {
        let on_counter = instruction.op_count() == 2 && self.operand(instruction, 0) == Some(Value::Counter);
        let constant = instruction.try_immediate(1).ok().filter(|_| instruction.op_count() == 2);
        let (result, test) = match (instruction.mnemonic(), constant) {
            (Mnemonic::Mov | Mnemonic::Movzx, None) => (self.operand(instruction, 1), None),
            (Mnemonic::Lea, _) => (self.address(instruction), None),
            (Mnemonic::Add, Some(step)) => (self.pointer_in(instruction.op0_register(), step as i64), None),
            (Mnemonic::Shr | Mnemonic::And, _) if on_counter => {
                (Some(Value::Counter), Some(Test::AgainstZero))
            }
            (Mnemonic::Test, _) | (Mnemonic::Cmp, Some(0)) if on_counter => (None, Some(Test::AgainstZero)),
            (Mnemonic::Cmp, Some(_)) if on_counter => (None, Some(Test::AgainstBound)),
            _ => (None, None),
        };
        if instruction.flow_control() != FlowControl::Next {
            self.flags = None;
            self.values.retain(|place, _| !matches!(place, Place::Register(r) if !CALLEE_SAVED.contains(r)));
        } else if instruction.rflags_modified() != 0 {
            self.flags = test;
        }
        let writes = |access| !matches!(access, OpAccess::None | OpAccess::Read | OpAccess::CondRead);
        let info = effects.info(instruction);
        for used in info.used_registers().iter().filter(|used| writes(used.access())) {
            self.values.remove(&Place::Register(used.register().full_register()));
        }
        if let Some(place) = place(instruction, 0).filter(|_| writes(info.op0_access())) {
            self.values.remove(&place);
            self.values.extend(result.map(|value| (place, value)));
        }
    }
}

fn place(instruction: &Instruction, operand: u32) -> Option<Place> {
    match (instruction.op_kind(operand), instruction.memory_base(), instruction.memory_index()) {
        (OpKind::Register, ..) => Some(Place::Register(instruction.op_register(operand).full_register())),
        (OpKind::Memory, base @ (Register::RSP | Register::RBP), Register::None) => {
            Some(Place::Slot(base, instruction.memory_displacement64() as i64))
        }
        _ => None,
    }
}

/// The function that does all the work from `start`: it is called at once, and then the code reads an opcode
/// and dispatches, having stored no opcode or counter itself.
pub fn sole_callee(image: &Image<'_>, start: u64) -> Option<u64> {
    let is_short = |instruction: &Instruction, operand| {
        instruction.op_kind(operand) == OpKind::Memory && matches!(instruction.memory_size().size(), 1 | 2)
    };
    let mut pending = VecDeque::from([(start, None, false)]);
    for _ in 0..NEARBY {
        let (address, callee, has_read) = pending.pop_front()?;
        let instruction = decode(image, address)?;
        let (next, target) = (instruction.next_ip(), instruction.near_branch_target());
        match (instruction.flow_control(), callee) {
            (FlowControl::Next, _)
                if instruction.mnemonic() == Mnemonic::Mov && is_short(&instruction, 0) => {}
            (FlowControl::Next, _) => {
                pending.push_back((
                    next,
                    callee,
                    has_read || (callee.is_some() && is_short(&instruction, 1)),
                ));
            }
            (FlowControl::UnconditionalBranch, _) => pending.push_back((target, callee, has_read)),
            (FlowControl::Call, None) => pending.push_back((next, Some(target), false)),
            // The other way reports a failure.
            (FlowControl::ConditionalBranch, Some(_)) => {
                pending.extend([(next, callee, has_read), (target, callee, has_read)]);
            }
            (FlowControl::IndirectBranch, Some(_)) if has_read => return callee,
            _ => {}
        }
    }
    None
}

/// The direct calls that can be the first call that a handler makes.
pub fn first_calls(image: &Image<'_>, handler: u64) -> BTreeSet<u64> {
    let before_a_call = |address| {
        let instruction = decode(image, address).filter(|instruction| !instruction.is_call_near());
        instruction.into_iter().flat_map(|instruction| successors(&instruction))
    };
    let reached =
        closure([handler], NEARBY, before_a_call).into_iter().filter_map(|address| decode(image, address));
    reached.filter(Instruction::is_call_near).map(|call| call.near_branch_target()).collect()
}

fn decode(image: &Image<'_>, address: u64) -> Option<Instruction> {
    image.instruction(address).map(|(instruction, _)| instruction)
}
