//! Requests about a thread's counters, which the host reads while the caller waits.

use crate::block::Block;
use crate::shared::messages::{Answer, ApiCall, request};
use crate::shared::wire::Wire;
use crate::{link, memory, sys};
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether the program has made a request, and so may have a region open.
static HAS_ASKED: AtomicBool = AtomicBool::new(false);

/// The host's reply to a request of the program's. The block is the caller's, or that of a thread that is gone.
pub fn ask(about: Block, text: &[u8]) -> Option<Vec<u8>> {
    HAS_ASKED.store(true, Relaxed);
    let call = ApiCall { block: index(about)?, text: text.to_vec() };
    // What a handler counted after the host had read the block would be cleared with the rest.
    let _held = sys::HeldSignals::new();
    let answer = Answer::from_bytes(&link::exchange(request::CALL, &call.to_bytes())?.bytes)?;
    if answer.clear {
        memory::with(|_| about.clear());
    }
    Some(answer.text)
}

fn index(wanted: Block) -> Option<usize> {
    memory::with(|memory| memory.blocks.iter().position(|&block| block == wanted))?
}

/// Has the host note the regions that the calling thread is in, before it can leave them, for the child to claim.
pub fn announce_fork() -> Option<u64> {
    let own = index(Block::current().filter(|_| HAS_ASKED.load(Relaxed))?)?;
    u64::from_bytes(&link::exchange(request::FORKING, &own.to_bytes())?.bytes)
}

/// Says that a new thread is about to take over an ended one's block, and is in other regions than that one was.
pub fn hand_over(block: Block) {
    if HAS_ASKED.load(Relaxed) {
        ask(block, b"arrive");
    }
}
