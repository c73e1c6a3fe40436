//! Requests about a thread's counters, which the host reads while the caller waits.

use crate::block::Block;
use crate::shared::messages::{Call, request};
use crate::shared::wire::Wire;
use crate::{link, memory};
use alloc::vec::Vec;
use core::sync::atomic::{AtomicBool, Ordering::Relaxed};

/// Whether the program has made a request, and so may have a region open.
static HAS_ASKED: AtomicBool = AtomicBool::new(false);

/// The host's reply to a request of the program's.
pub fn ask(about: Block, text: &[u8]) -> Option<Vec<u8>> {
    HAS_ASKED.store(true, Relaxed);
    let block = memory::with(|memory| memory.blocks.iter().position(|&block| block == about))??;
    Some(link::exchange(request::CALL, &Call { block, text: text.to_vec() }.to_bytes())?.bytes)
}

/// Says that a new thread is about to take over an ended one's block, and is in other regions than that one was.
pub fn hand_over(block: Block) {
    if HAS_ASKED.load(Relaxed) {
        ask(block, b"arrive");
    }
}
