//! The part of a `--detail` stub or probe that tells the agent of a change of frame, or of a call into C.

use super::patterns::Holder;
use crate::shared::cpython::head;
use crate::x86_64::assembly::{Widths, land};
use crate::x86_64::handlers::Handler;
use iced_x86::code_asm::*;
use iced_x86::{Code, Instruction, MemoryOperand, Register};

/// Where an op finds what it is about to call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallShape {
    /// How many items down the stack it is, apart from the arguments that the op's own argument counts.
    pub depth: u8,
    pub counts_arguments: bool,
}

/// What the stubs of one build need to know.
#[derive(Clone, Copy)]
pub struct Interpreter {
    pub frame: Holder,
    pub stack: Holder,
    pub instruction: Holder,
    /// The offset of an object's type.
    pub object_type: usize,
    /// `PyFunction_Type`, relative to the image.
    pub function_type: u64,
}

pub struct TreeProbe {
    interpreter: Interpreter,
    call: Option<CallShape>,
    scratch: [Widths; 2],
    /// Those that are used, where the handler needs their values.
    borrowed: Vec<Widths>,
    other_frame: CodeLabel,
    calls_c: CodeLabel,
    done: CodeLabel,
}

/// Calls the agent's function whose address is in the word `function`, and drops the words that were pushed for it.
pub fn tell(code: &mut CodeAssembler, function: u32, pushed: i32) -> Result<(), IcedError> {
    code.call(qword_ptr(function).gs())?;
    code.add(rsp, 8 * pushed)
}

impl TreeProbe {
    pub fn new(
        code: &mut CodeAssembler,
        interpreter: Interpreter,
        call: Option<CallShape>,
        handler: &Handler,
    ) -> Self {
        let Interpreter { frame, stack, instruction, .. } = interpreter;
        let taken = [frame, stack, instruction, Holder::Register(4)].map(Holder::register);
        let is_free = |number: &u8| handler.free_registers.contains(number);
        let mut numbers: Vec<u8> = (0..16).filter(|number| !taken.contains(number)).collect();
        numbers.sort_by_key(|number| !is_free(number));
        let needed = if call.is_some() { 2 } else { usize::from(matches!(frame, Holder::Slot { .. })) };
        let [other_frame, calls_c, done] = [(); 3].map(|()| code.create_label());
        Self {
            interpreter,
            call,
            scratch: [numbers[0], numbers[1]].map(Widths::of),
            borrowed: numbers[..needed]
                .iter()
                .filter(|number| !is_free(number))
                .map(|&number| Widths::of(number))
                .collect(),
            other_frame,
            calls_c,
            done,
        }
    }

    /// The register that has the holder's value: its own, or else the second scratch one.
    fn fetch(
        &self,
        code: &mut CodeAssembler,
        holder: Holder,
        pushed: usize,
    ) -> Result<AsmRegister64, IcedError> {
        let Some(slot) = holder.slot(self.borrowed.len() + pushed) else {
            return Ok(Widths::of(holder.register()).full);
        };
        let into = self.scratch[usize::from(self.call.is_some())].full;
        code.mov(into, slot)?;
        Ok(into)
    }

    /// Puts the callable in the first scratch register.
    fn load_callable(&self, code: &mut CodeAssembler, call: CallShape) -> Result<(), IcedError> {
        let [callable, other] = self.scratch;
        let instruction = self.fetch(code, self.interpreter.instruction, 0)?;
        code.movzx(callable.half, byte_ptr(instruction + 1))?;
        code.imul_3(callable.full, callable.full, if call.counts_arguments { -8 } else { 0 })?;
        let stack = self.fetch(code, self.interpreter.stack, 0)?;
        code.lea(other.full, ptr(stack + callable.full - 8 * i32::from(call.depth)))?;
        // Before 3.13, it comes second unless it is a method.
        code.mov(callable.full, qword_ptr(other.full))?;
        code.test(callable.full, callable.full)?;
        code.cmovz(callable.full, qword_ptr(other.full + 8))?;
        code.and(callable.full, -2)
    }

    /// The usual path.
    pub fn check(&mut self, code: &mut CodeAssembler) -> Result<(), IcedError> {
        self.borrowed.iter().try_for_each(|register| code.push(register.full))?;
        if let Some(call) = self.call {
            let [callable, other] = self.scratch;
            self.load_callable(code, call)?;
            let function_type =
                MemoryOperand::with_base_displ(Register::RIP, self.interpreter.function_type as i64);
            code.add_instruction(Instruction::with2(
                Code::Lea_r64_m,
                Register::from(other.full),
                function_type,
            )?)?;
            code.cmp(qword_ptr(callable.full + self.interpreter.object_type), other.full)?;
            code.jne(self.calls_c)?;
        }
        let frame = self.fetch(code, self.interpreter.frame, 0)?;
        code.cmp(qword_ptr(head::FRAME).gs(), frame)?;
        code.jne(self.other_frame)?;
        land(code, &mut self.done)?;
        self.borrowed.iter().rev().try_for_each(|register| code.pop(register.full))
    }

    /// It goes after the rest of the stub.
    pub fn rare_paths(mut self, code: &mut CodeAssembler) -> Result<(), IcedError> {
        let Interpreter { frame, stack, instruction, .. } = self.interpreter;
        land(code, &mut self.other_frame)?;
        self.push(code, frame, 0)?;
        tell(code, head::FOLLOW_FRAME, 1)?;
        code.jmp(self.done)?;
        if self.call.is_some() {
            land(code, &mut self.calls_c)?;
            self.push(code, instruction, 0)?;
            code.push(self.scratch[0].full)?;
            self.push(code, stack, 2)?;
            self.push(code, frame, 3)?;
            tell(code, head::FOLLOW_CALL, 4)?;
            code.jmp(self.done)?;
        }
        Ok(())
    }

    fn push(&self, code: &mut CodeAssembler, holder: Holder, pushed: usize) -> Result<(), IcedError> {
        let register = self.fetch(code, holder, pushed)?;
        code.push(register)
    }
}
