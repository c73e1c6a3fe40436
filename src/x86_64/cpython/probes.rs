//! The machine code that goes around each uop.
//!
//! A trace is straight-line code, so a few counters give every uop's count: one where it starts or
//! loops, one on each way out, and one after each uop that may never return. With `--detail` each uop also says
//! that it is running, and every failed guard is counted.

use super::requests::call_helper;
use super::stubs::Rewrite;
use super::tree_probe::{CallShape, tell};
use crate::shared::cpython::{Flow, Hole, Probes, Template, head, help, hole, marker};
use crate::shared::layout::block;
use crate::x86_64::assembly::{Widths, if_equal, land};
use iced_x86::code_asm::*;

/// Stands in for the value of a hole of kind 0, the next number for kind 1, and so on.
const MARK: u32 = 0x7a5c_3e10;
/// Room for the rare uop that needs two detours.
const SPARE_DETOURS: usize = 4;

/// What decides a uop's probes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct UopKind {
    pub flow: Flow,
    pub precedes_new_frame: bool,
    /// Whether it has no code, and so takes no time.
    pub is_empty: bool,
    /// What it tells the call tree, if that is recorded.
    pub tells: Option<Telling>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Telling {
    pub registers: TraceRegisters,
    /// Without one, it changes the frame. The depth leaves out the items that are in registers.
    pub call: Option<CallShape>,
}

/// The numbers of the registers in which uops get their arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct TraceRegisters {
    pub frame: u8,
    pub stack: u8,
}

/// The deepest item of the stack that is in a register is in this one.
const FIRST_CACHED: AsmRegister64 = rdi;

impl Telling {
    /// Emits `then`, to be skipped if `register` has the frame that needs no telling. Such code is known by its start
    /// when probes are taken out.
    fn unless_followed(
        code: &mut CodeAssembler,
        register: AsmRegister64,
        then: impl FnOnce(&mut CodeAssembler) -> Result<(), IcedError>,
    ) -> Result<(), IcedError> {
        let mut end = code.create_label();
        code.cmp(qword_ptr(head::FRAME).gs(), register)?;
        code.je(end)?;
        then(code)?;
        land(code, &mut end)
    }

    fn before(self, code: &mut CodeAssembler) -> Result<(), IcedError> {
        let (Some(call), [frame, stack]) =
            (self.call, [self.registers.frame, self.registers.stack].map(Widths::of))
        else {
            return Ok(());
        };
        Self::unless_followed(code, rsp, |code| {
            code.push(mark(hole::INSTRUCTION) as i32)?;
            if call.counts_arguments {
                code.lea(rax, ptr(stack.full + mark(hole::ARGUMENTS)))?;
            }
            match (call.counts_arguments, call.depth) {
                (false, 0) => code.push(FIRST_CACHED)?,
                (counts, depth) => {
                    code.push(qword_ptr(if counts { rax } else { stack.full } - 8 * i32::from(depth)))?
                }
            }
            code.push(stack.full)?;
            code.push(frame.full)?;
            tell(code, head::FOLLOW_CALL, 4)
        })
    }

    fn after(self, code: &mut CodeAssembler) -> Result<(), IcedError> {
        let frame = Widths::of(self.registers.frame).full;
        Self::unless_followed(code, frame, |code| {
            code.push(frame)?;
            tell(code, head::FOLLOW_FRAME, 1)
        })
    }
}

impl UopKind {
    /// With `sampled`, they also say what is running.
    pub fn probes(self, detail: bool, sampled: bool, side_exit: &[Rewrite]) -> Result<Probes, IcedError> {
        let Self { flow, precedes_new_frame, is_empty, tells } = self;
        let may_not_return = matches!(flow, Flow::Yielding | Flow::Calling);
        let before = template(|code| {
            if detail && flow == Flow::Start {
                note_frame(code, hole::LABEL)?;
            }
            if flow == Flow::Start || flow.ends() {
                code.inc(counter(hole::ENTRY))?;
            }
            if sampled && detail && !is_empty {
                set_current(code, mark(hole::LABEL))?;
            } else if sampled && !detail && flow == Flow::Start {
                set_current(code, marker::IN_JIT)?;
            }
            if matches!(flow, Flow::SideExit | Flow::DynamicExit) && !side_exit.is_empty() {
                // No stencil takes an argument in RAX.
                code.mov(rax, u64::from(mark(hole::TEMPERATURE)) | 1 << 62)?;
                for &Rewrite { from, to } in side_exit {
                    code.cmp(word_ptr(rax), u32::from(from))?;
                    if_equal(code, |code| code.mov(word_ptr(rax), u32::from(to)))?;
                }
            }
            tells.into_iter().try_for_each(|telling| telling.before(code))
        })?;
        let after = template(|code| {
            tells.into_iter().try_for_each(|telling| telling.after(code))?;
            if detail && precedes_new_frame {
                note_frame(code, hole::NEXT_LABEL)?;
            }
            if may_not_return {
                code.inc(counter(hole::AFTER))?;
            }
            // A call may have run the interpreter, which says what it is running.
            if sampled && !detail && flow == Flow::Calling {
                set_current(code, marker::IN_JIT)?;
            }
            Ok(())
        })?;
        let counts_jump = !flow.ends() && (detail || !may_not_return);
        Ok(Probes {
            before,
            after,
            detours: if flow == Flow::Start { SPARE_DETOURS } else { counts_jump.into() },
            counts_jump,
            counts_error: !flow.ends() && !may_not_return,
            exit_in_oparg: flow == Flow::DynamicExit,
        })
    }
}

fn mark(kind: u8) -> u32 {
    MARK + u32::from(kind)
}

fn counter(kind: u8) -> AsmMemoryOperand {
    qword_ptr(mark(kind)).gs()
}

fn set_current(code: &mut CodeAssembler, value: u32) -> Result<(), IcedError> {
    code.mov(dword_ptr(block::CURRENT).gs(), value)
}

/// Has the agent log the running code, the first time that the uop with this label runs.
fn note_frame(code: &mut CodeAssembler, kind: u8) -> Result<(), IcedError> {
    code.cmp(counter(kind), 0)?;
    if_equal(code, |code| {
        code.push(mark(kind) as i32)?;
        call_helper(code, help::FRAME)?;
        code.add(rsp, 8)
    })
}

fn template(write: impl FnOnce(&mut CodeAssembler) -> Result<(), IcedError>) -> Result<Template, IcedError> {
    let mut assembler = CodeAssembler::new(64)?;
    write(&mut assembler)?;
    let code = assembler.assemble(0)?;
    let holes = code.array_windows().enumerate().filter_map(|(at, &bytes)| {
        let kind = u8::try_from(u32::from_le_bytes(bytes).checked_sub(MARK)?).ok()?;
        (kind <= hole::INSTRUCTION).then_some(Hole { at, kind })
    });
    Ok(Template { holes: holes.collect(), code })
}
