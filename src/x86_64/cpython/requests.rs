//! How a probe calls into the agent.

use crate::shared::cpython::head;
use iced_x86::code_asm::*;

/// Asks the agent for help. The result replaces the argument, which the caller has pushed and must pop.
pub fn call_helper(code: &mut CodeAssembler, request: u32) -> Result<(), IcedError> {
    code.push(request as i32)?;
    code.call(qword_ptr(head::HELPER).gs())
}
