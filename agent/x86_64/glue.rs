//! The machine code that goes between the program's own instructions. It leaves every register as it found it,
//! the flags included, since no calling convention can be relied on.
//!
//! The stack holds the program's own return addresses, for whatever unwinds it. A call pushes one, then calls its
//! target's translation, which drops the second. A return looks up where that call was made and returns there,
//! so the processor predicts it.
//!
//! A lookup goes wherever the target's slot says. That is a landing, which checks that it is the right one.

use super::assembler::{Assembler, Link, distance};
use super::decode::{Bytes, Instruction, Vector15};
use super::local::{BORROWED, Field, R11, RCX, Register, field};
use super::processor::Processor;
use super::tables::{LARGEST_ADDEND, Tables, Transfer};
use crate::shared::layout::{account, stretch};

/// How many words of arguments on the stack a scope passes on.
pub const SCOPE_ARGUMENTS: i32 = 4;

/// A half of XMM15, and the word of an account that it is banked in.
#[derive(Clone, Copy, PartialEq)]
pub enum Lane {
    Own,
    Called,
}

/// Where an indirect transfer gets its target.
#[derive(Clone, Copy)]
pub enum Source<'a> {
    /// The operand of an instruction, which ends at `next`.
    Operand {
        instruction: &'a Instruction,
        bytes: &'a Bytes,
        next: usize,
    },
    Address(usize),
    /// The top of the stack, which then loses this many bytes more.
    Stack(u16),
}

#[derive(Clone, Copy)]
pub struct Glue {
    pub tables: &'static Tables,
    pub processor: Processor,
    /// Whether all that is counted goes to the thread's [`stretch`] too.
    pub keeps_stretch: bool,
}

impl Glue {
    /// The size of what [`Self::enter`] writes.
    pub const ENTER_SIZE: usize = 19;
    /// The size of what [`Self::landing`] writes.
    pub const LANDING_SIZE: usize = 33;
    /// That of each of the [`Self::miss_routines`].
    const MISS_SIZE: usize = 7;

    pub fn add(self, code: &mut Assembler, lane: Lane, amount: i16) {
        code.bytes([0xc5, 0x01, 0xd4, 0x3c, 0x25]); // vpaddq xmm15, xmm15, [addend]
        code.low(&self.tables.addends[lane as usize][(amount + LARGEST_ADDEND) as usize]);
    }

    pub fn add_to_counter(self, code: &mut Assembler, counter: u32, amount: i16) {
        code.store(field!(borrowed), RCX);
        code.load(RCX, Field(counter as i32));
        code.bytes([0x48, 0x8d, 0x89]); // lea rcx, [rcx + amount]
        code.number(amount.into());
        code.store(Field(counter as i32), RCX);
        code.load(RCX, field!(borrowed));
    }

    /// Shorter than [`Self::add_to_counter`], for where the flags are dead.
    pub fn add_changing_flags(self, code: &mut Assembler, counter: u32, amount: i16) {
        if let Ok(amount) = i8::try_from(amount) {
            code.on_field([0x48, 0x83], 0, Field(counter as i32));
            return code.bytes([amount as u8]);
        }
        code.on_field([0x48, 0x81], 0, Field(counter as i32));
        code.number(amount.into());
    }

    /// Adds to the current account's own instructions, where the flags are dead.
    pub fn add_to_current(self, code: &mut Assembler, amount: i16) {
        code.store(field!(borrowed), RCX);
        code.load(RCX, field!(account));
        code.bytes([0x65, 0x48, 0x81, 0x01]); // add qword gs:[rcx], amount
        code.number(amount.into());
        code.load(RCX, field!(borrowed));
    }

    pub fn set_account(self, code: &mut Assembler, account: u32) {
        code.set(field!(account), account as i32);
    }

    /// Empties XMM15 into the current account.
    pub fn bank(self, code: &mut Assembler) {
        code.store(field!(borrowed), RCX);
        self.bank_changing_rcx(code);
        code.load(RCX, field!(borrowed));
    }

    /// The same, where the current account is known.
    pub fn bank_in(self, code: &mut Assembler, account: u32) {
        self.add_to_stretch(code);
        code.add_to_xmm15(Field(account as i32));
        code.store_xmm15(Field(account as i32));
        code.bytes([0xc5, 0x79, 0xef, 0xf8]); // vpxor xmm15, xmm0, xmm0
    }

    fn add_to_stretch(self, code: &mut Assembler) {
        if self.keeps_stretch {
            code.store_xmm15(field!(parked));
            code.add_to_xmm15(Field(stretch::BANKED as i32));
            code.store_xmm15(Field(stretch::BANKED as i32));
            code.load_xmm15(field!(parked));
        }
    }

    fn bank_changing_rcx(self, code: &mut Assembler) {
        self.add_to_stretch(code);
        code.load(RCX, field!(account));
        code.bytes([0x65, 0xc5, 0x01, 0xd4, 0x39]); // vpaddq xmm15, xmm15, gs:[rcx]
        code.bytes([0x65, 0xc5, 0x7a, 0x7f, 0x39]); // vmovdqu gs:[rcx], xmm15
        code.bytes([0xc5, 0x79, 0xef, 0xf8]); // vpxor xmm15, xmm0, xmm0
    }

    /// Calls on the translator, which finds `exit` in the thread's [`Local`](super::local::Local).
    pub fn enter(self, code: &mut Assembler, exit: u32) {
        code.on_field([0xc7], 0, field!(exit));
        code.number(exit as i32);
        code.jump_through(&self.tables.enter);
    }

    pub fn borrow(self, code: &mut Assembler, registers: usize) {
        (0..registers).for_each(|index| code.store(field!(borrowed).word(index), BORROWED[index]));
    }

    pub fn give_back(self, code: &mut Assembler, registers: usize) {
        (0..registers).for_each(|index| code.load(BORROWED[index], field!(borrowed).word(index)));
    }

    /// Loads RCX, which has been borrowed.
    pub fn load_target(self, code: &mut Assembler, source: Source<'_>) {
        let (instruction, bytes, next) = match source {
            Source::Operand { instruction, bytes, next } => (instruction, bytes, next),
            Source::Address(address) => return code.load_address(RCX, address),
            Source::Stack(0) => return code.bytes([0x59]), // pop rcx
            Source::Stack(dropped) => {
                code.bytes([0x59]);
                return code.move_stack_pointer(dropped.into());
            }
        };
        let operand = instruction.relative.then(|| instruction.operand_address(bytes, next));
        let far = operand.filter(|&operand| !reaches(code, operand));
        far.into_iter().for_each(|operand| code.load_address(RCX, operand));
        code.first(usize::from(instruction.segment != 0), [instruction.segment]);
        code.first(instruction.short_addresses.into(), [0x67]);
        if far.is_some() {
            return code.bytes([0x48, 0x8b, 0x09]); // mov rcx, [rcx]
        }
        code.bytes([0x48 | instruction.rex & 3, 0x8b, bytes[instruction.modrm] & 0xc7 | RCX.0 << 3]);
        match operand {
            Some(operand) => code.relative(operand),
            None => {
                bytes[instruction.modrm + 1..instruction.length].iter().for_each(|&byte| code.bytes([byte]))
            }
        }
    }

    /// Keeps the target, which is in RCX, and leaves the number of its slot there.
    pub fn choose_slot(self, code: &mut Assembler) {
        code.store(field!(target), RCX);
        code.bytes([0xf2, 0x0f, 0x38, 0xf0, 0x0c, 0x25]); // crc32 ecx, byte [zero]
        code.low(&self.tables.zero);
        code.bytes([0x0f, 0xb7, 0xc9]); // movzx ecx, cx
    }

    /// An instruction of opcode FF whose operand is that slot.
    fn on_slot(self, code: &mut Assembler, extension: u8, transfer: Transfer) {
        code.bytes([0xff, extension << 3 | 4, 0xcd]); // [slots + 8 * rcx]
        code.low(&self.tables.lookups[transfer as usize].slots);
    }

    pub fn go_through_slot(self, code: &mut Assembler, transfer: Transfer) {
        self.on_slot(code, if transfer == Transfer::Call { 2 } else { 4 }, transfer);
    }

    /// Goes on, with RCX given back, if the lookup was for `address`. `misses` are the [`Self::miss_routines`].
    pub fn landing(self, code: &mut Assembler, address: usize, transfer: Transfer, misses: usize) {
        let expected = i32::from(self.processor.has_fast_loop);
        code.on_field([0x8b], RCX.0, Field(field!(target).0 + 2));
        code.bytes([0x8d, 0x89]); // lea ecx, [rcx + distance]
        code.number(expected.wrapping_sub((address >> 16) as i32));
        // `loop` jumps into the midst of a long `nop`, so that the usual path takes no jump. `jrcxz` skips it.
        code.bytes(if self.processor.has_fast_loop {
            [0xe2, 3, 0x0f, 0x1f, 0x84, 0xe9]
        } else {
            [0xe3, 8, 0x0f, 0x1f, 0, 0xe9]
        });
        code.relative(misses + transfer as usize * Self::MISS_SIZE);
        self.give_back(code, 1);
    }

    /// Where landings go when the lookup was for another address, by [`Transfer`].
    pub fn miss_routines(self, code: &mut Assembler) {
        self.tables.miss.iter().for_each(|miss| code.jump_through(miss));
    }

    /// What starts the target of a call.
    pub fn drop_own_return_address(self, code: &mut Assembler) {
        code.move_stack_pointer(8);
    }

    /// Stands for `ret`.
    pub fn return_to_caller(self, code: &mut Assembler) {
        self.borrow(code, 1);
        self.load_target(code, Source::Stack(0));
        self.choose_slot(code);
        self.on_slot(code, 6, Transfer::Jump); // push
        code.bytes([0xc3]);
    }

    /// Calls what follows in a frame of its own, which keeps the current account. `return_address` describes that
    /// frame to unwinders.
    pub fn open_scope(
        self,
        code: &mut Assembler,
        account: Option<u32>,
        passes_words: bool,
        return_address: usize,
    ) {
        self.bank(code);
        code.on_field([0xff], 6, field!(account)); // push
        account.into_iter().for_each(|account| self.set_account(code, account));
        if passes_words {
            (0..SCOPE_ARGUMENTS)
                .for_each(|_| code.bytes([0xff, 0x74, 0x24, 8 * (SCOPE_ARGUMENTS as u8 + 1)]));
        } else {
            code.move_stack_pointer(-8 * SCOPE_ARGUMENTS);
        }
        code.push_address(return_address);
        // All scopes return to one address, so they must all be called from one place.
        let body = code.value_at_end(0usize);
        code.bytes([0xff, 0x35]); // push [body]
        code.relative(body);
        code.on_field([0x8f], 0, field!(target)); // pop
        code.jump_through_shared(&self.tables.open_scope);
        // SAFETY: the word was written just now, and nothing reads it yet.
        unsafe { (body as *mut usize).write_unaligned(code.here()) };
        self.drop_own_return_address(code);
    }

    /// The one place that scopes are called from. Returns the landing for their `return_address`.
    pub fn scope_routine(self, code: &mut Assembler, return_address: usize, misses: usize) -> usize {
        code.on_field([0xff], 2, field!(target)); // call
        let closing = code.here();
        self.landing(code, return_address, Transfer::Jump, misses);
        self.bank(code);
        code.move_stack_pointer(8 * SCOPE_ARGUMENTS);
        code.on_field([0x8f], 0, field!(account)); // pop
        self.return_to_caller(code);
        closing
    }

    /// Jumps to the thread's `departure`, as it is or with the program's own vector register.
    pub fn departure_routine(self, code: &mut Assembler, for_good: bool) {
        if for_good {
            self.move_vector(code, Vector15::Whole, 0x6f);
        }
        code.on_field([0xff], 4, field!(departure));
    }

    /// Copies an instruction. Its relative operand, if it has one, must be within reach.
    pub fn copy(self, code: &mut Assembler, instruction: &Instruction, bytes: &Bytes, next: usize) {
        let mut copy = *bytes;
        if instruction.relative {
            let operand = instruction.operand_address(bytes, next);
            let distance = operand.wrapping_sub(code.here() + instruction.length) as u32;
            copy[instruction.modrm + 1..][..4].copy_from_slice(&distance.to_le_bytes());
        }
        code.first::<16>(instruction.length, *copy.first_chunk().unwrap_or(&[0; 16]));
    }

    /// Loads a relative operand's address into a register that the instruction does not name, and returns that.
    pub fn borrow_for_operand(
        self,
        code: &mut Assembler,
        instruction: &Instruction,
        bytes: &Bytes,
        next: usize,
    ) -> Register {
        let named = [bytes[instruction.modrm] >> 3 & 7, instruction.third_register & 7];
        // No instruction with such an operand uses these three without naming them.
        let low_bits = [6, 7, 5].into_iter().find(|bits| !named.contains(bits)).unwrap_or(5);
        let register = Register(low_bits | (instruction.rex & 1) << 3);
        code.store(field!(spare), register);
        code.load_address(register, instruction.operand_address(bytes, next));
        register
    }

    /// Copies an instruction whose operand's address is in `register`.
    pub fn copy_through(
        self,
        code: &mut Assembler,
        instruction: &Instruction,
        bytes: &Bytes,
        register: Register,
    ) {
        let mut copy = *bytes;
        copy[instruction.modrm] = bytes[instruction.modrm] & 0x38 | 0x80 | register.0 & 7;
        copy[instruction.modrm + 1..][..4].fill(0);
        self.copy(code, &Instruction { relative: false, ..*instruction }, &copy, 0);
    }

    pub fn give_back_for_operand(self, code: &mut Assembler, register: Register) {
        code.load(register, field!(spare));
    }

    /// `opcode` is that of a load or of a store.
    fn move_vector(self, code: &mut Assembler, part: Vector15, opcode: u8) {
        match (part, self.processor.has_wide_vectors) {
            (Vector15::Untouched, _) => {}
            (Vector15::Low128, _) => code.on_field([0xc5, 0x7a, opcode], 15, field!(vector)),
            (Vector15::Whole, false) => code.on_field([0xc5, 0x7e, opcode], 15, field!(vector)),
            (Vector15::Whole, true) => code.on_field([0x62, 0x71, 0xfe, 0x48, opcode], 15, field!(vector)),
        }
    }

    /// Puts the program's own value in vector register 15.
    pub fn lend_vector(self, code: &mut Assembler, part: Vector15) {
        if part != Vector15::Untouched {
            code.store_xmm15(field!(parked));
            self.move_vector(code, part, 0x6f);
        }
    }

    pub fn reclaim_vector(self, code: &mut Assembler, part: Vector15) {
        if part != Vector15::Untouched {
            self.move_vector(code, part, 0x7f);
            code.load_xmm15(field!(parked));
        }
    }

    /// Does to the program's own vector register 15 what `vzeroupper` does to the rest.
    pub fn clear_upper_half(self, code: &mut Assembler) {
        (2..if self.processor.has_wide_vectors { 8 } else { 4 })
            .for_each(|word| code.set(field!(vector).word(word), 0));
    }

    /// Adds RCX, shifted right, to a lane and perhaps a counter; or adds its complement, one less than its negative.
    pub fn add_repeats(self, code: &mut Assembler, lane: Lane, counter: u32, shift: u8, complement: bool) {
        let invert = |code: &mut Assembler| code.first(3 * usize::from(complement), [0x48, 0xf7, 0xd1]); // not rcx
        let load = |code: &mut Assembler| {
            invert(code);
            code.bytes([0xc4, 0x61, 0xf9, 0x6e, 0xf9]); // vmovq xmm15, rcx
            invert(code);
            code.bytes([0xc4, 0xc1, 0x01, 0x73, 0xd7, shift]); // vpsrlq xmm15, xmm15, shift
        };
        code.store_xmm15(field!(parked));
        if counter != 0 {
            code.on_field([0xc5, 0x7a, 0x7e], 15, Field(counter as i32)); // vmovq xmm15, counter
            code.store_xmm15(field!(borrowed));
            load(code);
            code.add_to_xmm15(field!(borrowed));
            code.on_field([0xc5, 0x79, 0xd6], 15, Field(counter as i32)); // vmovq counter, xmm15
        }
        load(code);
        code.first(6 * usize::from(lane == Lane::Called), [0xc4, 0xc1, 0x01, 0x73, 0xff, 8]); // vpslldq by 8
        code.add_to_xmm15(field!(parked));
    }

    /// Jumps away if the translator must see the system call. Like the call, it changes RCX.
    pub fn divert_watched_call(self, code: &mut Assembler) -> Link {
        code.bytes([0x0f, 0xb7, 0xc8, 0x0f, 0xb6, 0x89]); // movzx ecx, ax; movzx ecx, byte [watched_calls + rcx]
        code.low(&self.tables.watched_calls);
        code.unless_rcx_is_zero(|code| code.jump(0))
    }

    /// Banks, since the call may never return, and counts it. Like the call, it changes RCX and R11.
    pub fn count_system_call(self, code: &mut Assembler) {
        self.bank_changing_rcx(code);
        code.bytes([0x65, 0x4c, 0x8b, 0x59, account::SYSTEM_CALLS as u8]); // mov r11, gs:[rcx + SYSTEM_CALLS]
        code.bytes([0x4d, 0x8d, 0x5b, 1]); // lea r11, [r11 + 1]
        code.bytes([0x65, 0x4c, 0x89, 0x59, account::SYSTEM_CALLS as u8]);
    }

    /// The kernel leaves the address after the call in RCX.
    pub fn after_system_call(self, code: &mut Assembler, next: usize) {
        code.load_address(RCX, next);
    }

    /// A copy of `loop` or `jrcxz` that reaches as far as a jump.
    pub fn short_branch(self, code: &mut Assembler, instruction: &Instruction, bytes: &Bytes) -> Link {
        code.first(instruction.short_addresses.into(), [0x67]);
        code.bytes([bytes[instruction.length - 2], 2]);
        code.skip(0xeb, |code| code.jump(0))
    }

    /// Jumps to `changed` unless `expected` is still at `address`. Two registers have been borrowed.
    pub fn check_bytes(self, code: &mut Assembler, address: usize, expected: &[u8], changed: usize) {
        code.load_address(R11, address);
        let mut start = 0;
        // Each load is aligned, since the program may have asked for a fault on any other. The JVM does.
        let fits =
            |start: usize, size| (address + start).is_multiple_of(size) && start + size <= expected.len();
        while let Some(size) = [4, 2, 1].into_iter().find(|&size| fits(start, size)) {
            let value =
                expected[start..][..size].iter().rfold(0, |high: i32, &low| high << 8 | i32::from(low));
            match size {
                4 => code.bytes([0x41, 0x8b, 0x4b, start as u8]), // mov ecx, [r11 + start]
                _ => code.bytes([0x41, 0x0f, 0xb5 + size as u8, 0x4b, start as u8]), // movzx
            }
            code.bytes([0x8d, 0x89]); // lea ecx, [rcx - value]
            code.number(value.wrapping_neg());
            code.unless_rcx_is_zero(|code| code.jump(changed));
            start += size;
        }
    }

    /// Puts the target of an indirect jump, untranslated, in the thread's `target`.
    pub fn peek_at_target(self, code: &mut Assembler, source: Source<'_>) {
        self.borrow(code, 1);
        self.load_target(code, source);
        code.store(field!(target), RCX);
        self.give_back(code, 1);
    }
}

/// Whether an instruction written now can name `address` by its distance.
pub fn reaches(code: &Assembler, address: usize) -> bool {
    const SLACK: usize = 256;
    distance(code.here(), address).and(distance(code.here() + SLACK, address)).is_some()
}
