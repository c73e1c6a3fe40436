//! Pieces of machine code that stubs and probes share.

use iced_x86::Register;
use iced_x86::code_asm::*;

/// One general register, by width.
#[derive(Clone, Copy)]
pub struct Widths {
    pub full: AsmRegister64,
    pub half: AsmRegister32,
    pub quarter: AsmRegister16,
}

impl Widths {
    pub fn of(number: u8) -> Self {
        let number = u32::from(number);
        let registers = || {
            let (full, half) = (get_gpr64(Register::RAX + number)?, get_gpr32(Register::EAX + number)?);
            Some(Self { full, half, quarter: get_gpr16(Register::AX + number)? })
        };
        registers().expect("there are 16 general registers")
    }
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
pub fn land(code: &mut CodeAssembler, label: &mut CodeLabel) -> Result<(), IcedError> {
    code.set_label(label)?;
    code.zero_bytes()
}
