//! The machine code that each entry of the dispatch table is pointed at: count, then run the handler.

use super::tuning::{Rewrite, Tuning};
use crate::profile::Role;
use crate::runtime::cpython::build::{Build, Handler, Opcode, register};
use crate::runtime::cpython::counters;
use crate::shared::cpython::{help, site};
use crate::shared::layout::block;
use anyhow::{Context, Result};
use iced_x86::code_asm::*;
use iced_x86::{Decoder, DecoderOptions};

/// The op that returns from the evaluation loop. What follows it is not that op's time.
pub const LEAVES_INTERPRETER: &str = "INTERPRETER_EXIT";

/// One register, by width.
#[derive(Clone, Copy)]
struct Widths(AsmRegister64, AsmRegister32);

impl Widths {
    fn of(number: u8) -> Self {
        let offset = u32::from(number);
        let registers = || {
            use iced_x86::Register::EAX;
            Some(Self(get_gpr64(register(number))?, get_gpr32(EAX + offset)?))
        };
        registers().expect("there are 16 general registers")
    }
}

/// Asks the agent for help. The result replaces the argument, which the caller has pushed and must pop.
pub fn call_helper(code: &mut CodeAssembler, request: u32) -> Result<(), IcedError> {
    code.push(request as i32)?;
    code.call(qword_ptr(block::HELPER).gs())
}

/// Emits `then`, to be skipped if the flags say "not equal".
pub fn if_equal(
    code: &mut CodeAssembler,
    then: impl FnOnce(&mut CodeAssembler) -> Result<(), IcedError>,
) -> Result<(), IcedError> {
    let mut end = code.create_label();
    code.jne(end)?;
    then(code)?;
    land(code, &mut end)
}

/// Sets a label that does not take over the next instruction.
fn land(code: &mut CodeAssembler, label: &mut CodeLabel) -> Result<(), IcedError> {
    code.set_label(label)?;
    code.zero_bytes()
}

/// The stub of one opcode.
pub struct Stub<'a> {
    pub build: &'a Build,
    pub number: u8,
    pub opcode: &'a Opcode,
    pub tuning: Tuning,
    pub detail: bool,
}

/// The registers and labels of a stub that counts by site.
struct SiteProbe {
    record: Widths,
    scratch: Widths,
    spilled: Vec<Widths>,
    search: CodeLabel,
    elsewhere: CodeLabel,
    changed: CodeLabel,
    found: CodeLabel,
}

impl Stub<'_> {
    /// Assembles it for `address`, which like the handlers' is relative to the image.
    pub fn assemble(&self, address: u64) -> Result<Vec<u8>> {
        let handler = &self.build.handlers[&self.number];
        let mut code = CodeAssembler::new(64)?;
        if self.tuning.announces {
            code.push(0)?;
            call_helper(&mut code, help::RESUME)?;
            code.add(rsp, 8)?;
        }
        let mut probe = None;
        if self.detail {
            probe = Some(self.count_site(&mut code, handler)?);
        } else {
            code.inc(qword_ptr(counters::opcode(self.number)).gs())?;
            let running = if self.leaves() { block::OUTSIDE } else { counters::opcode(self.number) };
            code.mov(dword_ptr(block::CURRENT).gs(), running)?;
        }
        self.tune(&mut code, probe.as_ref())?;
        for spilled in probe.iter().flat_map(|probe| probe.spilled.iter().rev()) {
            code.pop(spilled.0)?;
        }
        for (address, bytes) in &handler.opening {
            code.add_instruction(Decoder::with_ip(64, bytes, *address, DecoderOptions::NONE).decode())?;
        }
        if let Some(rest) = handler.rest {
            code.jmp(rest)?;
        }
        if let Some(probe) = probe {
            self.rare_paths(&mut code, probe)?;
        }
        Ok(code.assemble(address)?)
    }

    fn leaves(&self) -> bool {
        self.opcode.name == LEAVES_INTERPRETER
    }

    fn is_watched(&self) -> bool {
        self.build.role(self.opcode) == Some(Role::Specialized)
    }

    fn instruction(&self) -> Result<Widths> {
        let why = "no register points at the instruction at every dispatch (was it built without optimization?), \
                   which --detail and thresholds need";
        self.build.instruction_register.map(Widths::of).context(why)
    }

    fn count_site(&self, code: &mut CodeAssembler, handler: &Handler) -> Result<SiteProbe> {
        const RSP: u8 = 4;
        let instruction = self.instruction()?;
        let mut numbers: Vec<u8> = (0..16)
            .filter(|&number| number != RSP && Some(number) != self.build.instruction_register)
            .collect();
        numbers.sort_by_key(|number| !handler.free_registers.contains(number));
        let spilled = numbers[..2].iter().filter(|number| !handler.free_registers.contains(number));
        let mut probe = SiteProbe {
            record: Widths::of(numbers[0]),
            scratch: Widths::of(numbers[1]),
            spilled: spilled.map(|&number| Widths::of(number)).collect(),
            search: code.create_label(),
            elsewhere: code.create_label(),
            changed: code.create_label(),
            found: code.create_label(),
        };
        let SiteProbe { record, scratch, .. } = probe;
        for spilled in &probe.spilled {
            code.push(spilled.0)?;
        }
        // An empty slot holds 0, and the start of a block is never a key.
        code.mov(record.1, instruction.1)?;
        code.and(record.1, counters::SITE_MASK)?;
        code.mov(record.1, dword_ptr(record.0 + record.0 + counters::SITE_TABLE).gs())?;
        land(code, &mut probe.search)?;
        code.cmp(qword_ptr(record.0 + site::KEY).gs(), instruction.0)?;
        code.jne(probe.elsewhere)?;
        code.cmp(byte_ptr(record.0 + site::OPCODE).gs(), u32::from(self.number))?;
        code.jne(probe.elsewhere)?;
        if self.is_watched() {
            code.mov(scratch.0, qword_ptr(record.0 + site::SEEN).gs())?;
            code.mov(scratch.1, dword_ptr(scratch.0))?;
            code.cmp(scratch.1, dword_ptr(instruction.0))?;
            code.jne(probe.changed)?;
        }
        land(code, &mut probe.found)?;
        code.inc(qword_ptr(record.0 + site::COUNT).gs())?;
        if self.leaves() {
            code.mov(dword_ptr(block::CURRENT).gs(), block::OUTSIDE)?;
        } else {
            code.mov(dword_ptr(block::CURRENT).gs(), record.1)?;
        }
        code.mov(scratch.1, dword_ptr(block::PREVIOUS_ROW).gs())?;
        code.inc(qword_ptr(scratch.0 + (counters::PAIRS + 8 * u32::from(self.number))).gs())?;
        code.mov(dword_ptr(block::PREVIOUS_ROW).gs(), counters::pair_row(self.number))?;
        Ok(probe)
    }

    fn rare_paths(&self, code: &mut CodeAssembler, mut probe: SiteProbe) -> Result<()> {
        let (instruction, record, scratch) = (self.instruction()?, probe.record, probe.scratch);
        let mut ask = code.create_label();
        if self.is_watched() {
            // One plain miss since the last look. Anything else is the agent's to judge.
            land(code, &mut probe.changed)?;
            code.sub(scratch.1, u32::from(self.build.version().counter.miss_step()) << 16)?;
            code.cmp(scratch.1, dword_ptr(instruction.0))?;
            code.jne(ask)?;
            code.inc(qword_ptr(record.0 + site::MISSES).gs())?;
            code.mov(scratch.0, qword_ptr(record.0 + site::SEEN).gs())?;
            code.sub(dword_ptr(scratch.0), u32::from(self.build.version().counter.miss_step()) << 16)?;
            code.jmp(probe.found)?;
        }
        land(code, &mut probe.elsewhere)?;
        code.test(record.1, record.1)?;
        code.jz(ask)?;
        code.mov(record.1, dword_ptr(record.0 + site::NEXT).gs())?;
        code.jmp(probe.search)?;
        land(code, &mut ask)?;
        code.push(instruction.0)?;
        call_helper(code, help::SITE | u32::from(self.number))?;
        code.pop(record.0)?;
        Ok(code.jmp(probe.found)?)
    }

    fn tune(&self, code: &mut CodeAssembler, probe: Option<&SiteProbe>) -> Result<()> {
        let Tuning { when_new, ref rewrites, notes_expiry, asks, .. } = self.tuning;
        if when_new.is_none() && rewrites.is_empty() && !notes_expiry && !asks {
            return Ok(());
        }
        let instruction = self.instruction()?.0;
        let (counter, expired) = (word_ptr(instruction + 2), qword_ptr(block::EXPIRED).gs());
        let rewrite = |code: &mut CodeAssembler, (from, to): Rewrite| {
            code.cmp(counter, u32::from(from))?;
            if_equal(code, |code| {
                code.mov(counter, u32::from(to))?;
                // The change must not look like a miss.
                if let Some(SiteProbe { record, scratch, .. }) = probe.filter(|_| self.is_watched()) {
                    code.mov(scratch.0, qword_ptr(record.0 + site::SEEN).gs())?;
                    code.mov(word_ptr(scratch.0 + 2), u32::from(to))?;
                }
                Ok(())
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
            code.cmp(counter, u32::from(self.build.version().counter.firing_below()))?;
            code.jae(not_yet)?;
            code.push(instruction)?;
            call_helper(code, help::FIRING | u32::from(self.number))?;
            code.add(rsp, 8)?;
            land(code, &mut not_yet)?;
        }
        Ok(())
    }
}
