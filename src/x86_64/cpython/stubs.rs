//! The machine code that each entry of the dispatch table is pointed at: count, then run the handler.

use super::patterns::Holder;
use super::requests::call_helper;
use super::site_probe::SiteProbe;
use super::tree_probe::{CallShape, Interpreter, TreeProbe};
use crate::shared::cpython::counters;
use crate::shared::cpython::{head, help};
use crate::shared::layout::block;
use crate::x86_64::assembly::{Widths, if_equal, land};
use crate::x86_64::handlers::Handler;
use anyhow::{Context, Result};
use iced_x86::code_asm::*;
use iced_x86::{BlockEncoderOptions, Decoder, DecoderOptions};

/// Each stub starts a cache line.
pub const STUB_ALIGNMENT: usize = 64;
/// What goes between stubs: a breakpoint.
pub const FILLER: u8 = 0xcc;

/// A change to an instruction's counter, if it has a certain value.
#[derive(Clone, Copy)]
pub struct Rewrite {
    pub from: u16,
    pub to: u16,
}

/// What one opcode's stub does besides counting.
#[derive(Default)]
pub struct Tuning {
    /// Applies only to an instruction that has not just failed to specialize again, which leaves the same counter.
    pub when_new: Option<Rewrite>,
    /// Applied in order.
    pub rewrites: Vec<Rewrite>,
    /// Remember the instruction if a miss would make it specialize again.
    pub notes_expiry: bool,
    /// Ask the agent before the counter fires.
    pub asks: bool,
    /// Tell the agent that a cold function starts.
    pub announces: bool,
}

impl Tuning {
    fn reads_instruction(&self) -> bool {
        self.when_new.is_some() || !self.rewrites.is_empty() || self.notes_expiry || self.asks
    }
}

/// The stub of one opcode.
pub struct Stub<'a> {
    pub number: u8,
    pub handler: &'a Handler,
    pub instruction_pointer: Option<Holder>,
    /// What a miss takes off the counter, if the op's misses are watched for.
    pub miss_step: Option<u16>,
    /// Counters below this fire.
    pub firing_below: u16,
    pub tuning: Tuning,
    pub detail: bool,
    /// Whether it will be translated, and not sampled.
    pub translated: bool,
    /// If it is to follow the call tree.
    pub tree: Option<Interpreter>,
    pub call: Option<CallShape>,
}

pub struct Assembled {
    pub code: Vec<u8>,
    /// The offset of its jump to the handler, if it is to be translated.
    pub last_jump: u64,
}

/// A stub at `address` that only goes on to `handler`.
pub fn jump(address: u64, handler: u64) -> Result<Vec<u8>> {
    let mut code = CodeAssembler::new(64)?;
    code.jmp(handler)?;
    Ok(code.assemble(address)?)
}

impl Stub<'_> {
    /// Assembles it for `address`, which like the handlers' is relative to the image.
    pub fn assemble(&self, address: u64) -> Result<Assembled> {
        let handler = self.handler;
        let mut code = CodeAssembler::new(64)?;
        if self.tuning.announces {
            code.push(0)?;
            call_helper(&mut code, help::RESUME)?;
            code.add(rsp, 8)?;
        }
        let mut tree =
            self.tree.map(|interpreter| TreeProbe::new(&mut code, interpreter, self.call, handler));
        tree.iter_mut().try_for_each(|tree| tree.check(&mut code))?;
        let borrowed = self.load_instruction(&mut code)?;
        let mut probe = None;
        if self.detail {
            probe
                .insert(SiteProbe::new(&mut code, self.number, self.miss_step, self.instruction()?, handler))
                .count(&mut code)?;
        } else {
            code.inc(qword_ptr(counters::opcode(self.number)).gs())?;
        }
        match (&probe, self.translated) {
            (Some(probe), true) => probe.set_account(&mut code)?,
            (None, false) => code.mov(dword_ptr(block::CURRENT).gs(), counters::opcode(self.number))?,
            _ => {}
        }
        self.tune(&mut code, probe.as_ref())?;
        probe.iter().try_for_each(|probe| probe.give_back(&mut code))?;
        borrowed.into_iter().try_for_each(|register| code.pop(register))?;
        // The translator follows a jump by itself, and would not count a copy.
        let (opening, rest) = if self.translated {
            (&[][..], Some(handler.address))
        } else {
            (&handler.opening[..], handler.rest)
        };
        let last_jump = code.instructions().len();
        for (address, bytes) in opening {
            code.add_instruction(Decoder::with_ip(64, bytes, *address, DecoderOptions::NONE).decode())?;
        }
        rest.into_iter().try_for_each(|rest| code.jmp(rest))?;
        probe.into_iter().try_for_each(|probe| probe.rare_path(&mut code))?;
        tree.into_iter().try_for_each(|tree| tree.rare_paths(&mut code))?;
        let done = code.assemble_options(address, BlockEncoderOptions::RETURN_NEW_INSTRUCTION_OFFSETS)?.inner;
        Ok(Assembled { last_jump: done.new_instruction_offsets[last_jump].into(), code: done.code_buffer })
    }

    /// The number of the register through which the stub reads the instruction.
    fn instruction(&self) -> Result<u8> {
        let pointer = self.instruction_pointer.context(
            "it keeps its pointer to the running instruction in no place that opcost can find, which --detail and \
             thresholds need",
        )?;
        Ok(match pointer {
            Holder::Register(number) => number,
            Holder::Slot { .. } => self.handler.free_registers.first().copied().unwrap_or(0),
        })
    }

    /// Brings the pointer from the stack, if it is there and needed. Returns any register that was pushed for that.
    fn load_instruction(&self, code: &mut CodeAssembler) -> Result<Option<AsmRegister64>> {
        let is_needed = self.detail || self.tuning.reads_instruction();
        let pushed = usize::from(self.handler.free_registers.is_empty());
        let (Some(slot), true) = (self.instruction_pointer.and_then(|holder| holder.slot(pushed)), is_needed)
        else {
            return Ok(None);
        };
        let register = Widths::of(self.instruction()?).full;
        let borrowed = (pushed == 1).then_some(register);
        borrowed.into_iter().try_for_each(|register| code.push(register))?;
        code.mov(register, slot)?;
        Ok(borrowed)
    }

    fn tune(&self, code: &mut CodeAssembler, probe: Option<&SiteProbe>) -> Result<()> {
        let Tuning { when_new, ref rewrites, notes_expiry, asks, .. } = self.tuning;
        if !self.tuning.reads_instruction() {
            return Ok(());
        }
        let instruction = Widths::of(self.instruction()?).full;
        let (counter, expired) = (word_ptr(instruction + 2), qword_ptr(head::EXPIRED).gs());
        let rewrite = |code: &mut CodeAssembler, Rewrite { from, to }| {
            code.cmp(counter, u32::from(from))?;
            if_equal(code, |code| {
                code.mov(counter, u32::from(to))?;
                probe.into_iter().try_for_each(|probe| probe.note_counter(code, to))
            })
        };
        if let Some(when_new) = when_new {
            let mut not_new = code.create_label();
            code.cmp(expired, instruction)?;
            code.je(not_new)?;
            rewrite(code, when_new)?;
            land(code, &mut not_new)?;
            code.mov(expired, 0)?;
        }
        rewrites.iter().try_for_each(|&pair| rewrite(code, pair))?;
        if notes_expiry {
            code.cmp(counter, 0)?;
            if_equal(code, |code| code.mov(expired, instruction))?;
        }
        if asks {
            let mut not_yet = code.create_label();
            code.cmp(counter, u32::from(self.firing_below))?;
            code.jae(not_yet)?;
            code.push(instruction)?;
            call_helper(code, help::FIRING | u32::from(self.number))?;
            code.add(rsp, 8)?;
            land(code, &mut not_yet)?;
        }
        Ok(())
    }
}
