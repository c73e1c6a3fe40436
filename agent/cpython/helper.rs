//! The way from a probe into the agent, for what is too rare to do in the probe itself.

use super::in_force::PLAN;
use super::{sites, startup};
use crate::block::Block;
use crate::memory;
use crate::natively::natively;
use crate::shared::cpython::{head, help, marker};
use crate::shared::layout::block;
use crate::x86_64::code::{Helper, enter_helper};

/// What probes call.
pub fn address() -> usize {
    enter_helper::<ProbeHelper> as *const () as usize
}

struct ProbeHelper;

impl Helper for ProbeHelper {
    unsafe extern "C" fn serve(request: u32, argument: usize) -> usize {
        // SAFETY: the caller's contract.
        natively(|| unsafe { Self::help(request, argument) })
    }
}

impl ProbeHelper {
    /// # Safety
    /// As for [`Helper::serve`].
    unsafe fn help(request: u32, argument: usize) -> usize {
        let (Some(plan), Some(own)) = (PLAN.get(), Block::current()) else { return head::SPARE as usize };
        let (kind, opcode) = (request & !0xff, request as u8);
        // SAFETY: probes run in the evaluation loop.
        let running = unsafe { plan.objects.running() };
        if kind == help::RESUME {
            // SAFETY: as above.
            unsafe { startup::function_starts(plan, running) };
            return 0;
        }
        // The time that this takes is not the previous op's.
        let current: u32 = own.get(block::CURRENT);
        own.set(block::CURRENT, marker::IN_AGENT);
        let record = memory::with(|memory| {
            let mut tracker = sites::Tracker { plan, memory, block: own, running };
            match kind {
                // SAFETY: with these two requests, a stub passes the instruction that is about to run.
                help::SITE => return unsafe { tracker.site(argument, opcode) },
                // SAFETY: as above.
                help::FIRING => unsafe { tracker.firing(argument, opcode) },
                _ => tracker.frame(argument as u32),
            }
            0
        });
        own.set(block::CURRENT, current);
        record.unwrap_or(head::SPARE) as usize
    }
}
