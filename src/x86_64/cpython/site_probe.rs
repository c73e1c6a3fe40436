//! The part of a `--detail` stub that counts the instruction, the pair, and a miss since the last time.
//!
//! The count goes into a cache entry whose address follows from the instruction's alone, because a store whose
//! address must first be loaded costs about twice as much. [`cached`] says how entries and records add up.

use super::requests::call_helper;
use crate::shared::cpython::counters;
use crate::shared::cpython::{cached, head, help, site};
use crate::shared::layout::block;
use crate::x86_64::assembly::{Widths, land};
use crate::x86_64::handlers::Handler;
use iced_x86::code_asm::*;

pub struct SiteProbe {
    opcode: u8,
    /// What a miss takes off the counter, if the op's misses are watched for.
    miss_step: Option<u16>,
    instruction: Widths,
    /// Holds the low 16 bits of the instruction's address.
    index: Widths,
    scratch: Widths,
    /// Those two, where the handler needs their values.
    borrowed: Vec<Widths>,
    /// Holds the offset of a record, on the rare path alone.
    record: Widths,
    not_cached: CodeLabel,
    cached: CodeLabel,
}

impl SiteProbe {
    pub fn new(
        code: &mut CodeAssembler,
        opcode: u8,
        miss_step: Option<u16>,
        instruction: u8,
        handler: &Handler,
    ) -> Self {
        const RSP: u8 = 4;
        let is_free = |number: &u8| handler.free_registers.contains(number);
        let mut numbers: Vec<u8> = (0..16).filter(|number| ![RSP, instruction].contains(number)).collect();
        numbers.sort_by_key(|number| !is_free(number));
        Self {
            opcode,
            miss_step,
            instruction: Widths::of(instruction),
            index: Widths::of(numbers[0]),
            scratch: Widths::of(numbers[1]),
            borrowed: numbers[..2]
                .iter()
                .filter(|number| !is_free(number))
                .map(|&number| Widths::of(number))
                .collect(),
            record: Widths::of(numbers[2]),
            not_cached: code.create_label(),
            cached: code.create_label(),
        }
    }

    /// A field of the instruction's entry in the cache.
    fn entry(&self, field: u32) -> AsmMemoryOperand {
        ptr(self.index.full * 8 + (counters::SITE_CACHE + field)).gs()
    }

    /// Puts in `scratch` what tells this op at this instruction, with this counter if it is watched, from any other.
    fn make_tag(&self, code: &mut CodeAssembler) -> Result<(), IcedError> {
        let Self { instruction, scratch, .. } = *self;
        if self.miss_step.is_none() {
            return code.lea(scratch.full, ptr(instruction.full + u32::from(self.opcode)));
        }
        // An address has no top 16 bits, and the entry implies its low 16.
        code.mov(scratch.half, dword_ptr(instruction.full))?;
        code.ror(scratch.full, 16)?;
        code.xor(scratch.full, instruction.full)
    }

    /// The usual path. [`Self::give_back`] must follow.
    pub fn count(&mut self, code: &mut CodeAssembler) -> Result<(), IcedError> {
        let Self { opcode, instruction, index, scratch, .. } = *self;
        self.borrowed.iter().try_for_each(|register| code.push(register.full))?;
        code.movzx(index.half, instruction.quarter)?;
        self.make_tag(code)?;
        code.cmp(self.entry(cached::TAG), scratch.full)?;
        code.jne(self.not_cached)?;
        land(code, &mut self.cached)?;
        code.inc(qword_ptr(self.entry(cached::COUNT)))?;
        code.mov(scratch.half, dword_ptr(head::BENEATH).gs())?;
        code.inc(qword_ptr(scratch.full + (counters::PAIRS + 8 * u32::from(opcode))).gs())?;
        code.mov(qword_ptr(head::BENEATH).gs(), counters::pair_row(opcode) as i32)
    }

    /// Has the translator count for the instruction's record.
    pub fn set_account(&self, code: &mut CodeAssembler) -> Result<(), IcedError> {
        code.mov(self.scratch.half, self.entry(cached::RECORD))?;
        code.add(self.scratch.half, site::ACCOUNT)?;
        code.mov(qword_ptr(block::ACCOUNT).gs(), self.scratch.full)
    }

    /// The stub has set the instruction's counter, which must not look like a miss.
    pub fn note_counter(&self, code: &mut CodeAssembler, counter: u16) -> Result<(), IcedError> {
        if self.miss_step.is_none() {
            return Ok(());
        }
        code.mov(self.scratch.half, self.entry(cached::RECORD))?;
        code.mov(self.scratch.full, qword_ptr(self.scratch.full + site::SEEN).gs())?;
        code.mov(word_ptr(self.scratch.full + 2), u32::from(counter))?;
        code.mov(qword_ptr(self.entry(cached::TAG)), 0)
    }

    pub fn give_back(&self, code: &mut CodeAssembler) -> Result<(), IcedError> {
        self.borrowed.iter().rev().try_for_each(|register| code.pop(register.full))
    }

    /// Finds the record, looks for a miss, and gives the record the entry. It goes after the rest of the stub.
    pub fn rare_path(mut self, code: &mut CodeAssembler) -> Result<(), IcedError> {
        let Self { opcode, instruction, record, scratch, .. } = self;
        let [mut search, mut next, mut ask, mut found] = [(); 4].map(|()| code.create_label());
        let field = |offset| ptr(record.full + offset).gs();
        land(code, &mut self.not_cached)?;
        code.push(record.full)?;
        code.mov(record.half, instruction.half)?;
        code.and(record.half, counters::SITE_MASK)?;
        code.mov(record.half, dword_ptr(record.full + record.full + counters::SITE_TABLE).gs())?;
        land(code, &mut search)?;
        code.test(record.half, record.half)?;
        code.jz(ask)?;
        code.cmp(field(site::KEY), instruction.full)?;
        code.jne(next)?;
        code.cmp(byte_ptr(field(site::OPCODE)), u32::from(opcode))?;
        code.jne(next)?;
        if let Some(step) = self.miss_step.map(|step| u32::from(step) << 16) {
            code.mov(scratch.full, field(site::SEEN))?;
            code.mov(scratch.half, dword_ptr(scratch.full))?;
            code.sub(scratch.half, dword_ptr(instruction.full))?;
            code.jz(found)?;
            // Anything but one plain miss is the agent's to judge.
            code.cmp(scratch.half, step)?;
            code.jne(ask)?;
            code.inc(qword_ptr(field(site::MISSES)))?;
            code.mov(scratch.full, field(site::SEEN))?;
            code.sub(dword_ptr(scratch.full), step)?;
        }
        land(code, &mut found)?;
        self.take_entry(code)?;
        self.make_tag(code)?;
        code.mov(self.entry(cached::TAG), scratch.full)?;
        code.pop(record.full)?;
        code.jmp(self.cached)?;
        land(code, &mut next)?;
        code.mov(record.half, field(site::NEXT))?;
        code.jmp(search)?;
        land(code, &mut ask)?;
        code.push(instruction.full)?;
        call_helper(code, help::SITE | u32::from(opcode))?;
        code.pop(record.full)?;
        code.jmp(found)
    }

    fn take_entry(&self, code: &mut CodeAssembler) -> Result<(), IcedError> {
        let Self { record, scratch, .. } = *self;
        let [mut vacant, mut done] = [(); 2].map(|()| code.create_label());
        let count = qword_ptr(record.full + site::COUNT).gs();
        code.cmp(self.entry(cached::RECORD), record.half)?;
        code.je(done)?;
        code.mov(scratch.full, self.entry(cached::COUNT))?;
        code.lea(scratch.full, ptr(scratch.full + scratch.full - 1))?;
        code.push(record.full)?;
        code.mov(record.half, self.entry(cached::RECORD))?;
        code.test(record.half, record.half)?;
        code.jz(vacant)?;
        code.add(count, scratch.full)?;
        land(code, &mut vacant)?;
        code.pop(record.full)?;
        code.mov(self.entry(cached::RECORD), record.half)?;
        code.sub(count, scratch.full)?;
        land(code, &mut done)
    }
}
