//! Where CPython's fixed counters are in each thread's block.

use super::words::cached;
use crate::shared::layout::{PAGE, stretch};

const OPCODES: u32 = 256;
/// The table of site records has this many 32-bit slots.
const SITE_SLOTS: u32 = 1 << 18;

/// Modules that were compiled for want of a cached form.
pub const COMPILED: u32 = stretch::END;
/// Modules that pytest rewrote for want of a cached form.
pub const REWRITTEN: u32 = COMPILED + 8;
const FIRST_OPCODE: u32 = COMPILED + 64;

/// One counter for each opcode, without `--detail`.
pub const fn opcode(number: u8) -> u32 {
    FIRST_OPCODE + 8 * number as u32
}

/// The account of each opcode, likewise.
pub const fn opcode_account(number: u8) -> u32 {
    FIRST_OPCODE + 8 * OPCODES + 32 * number as u32
}

/// The opcode that a counter, or a word of an account, is for.
pub const fn opcode_at(counter: u32) -> u8 {
    let first_account = opcode_account(0);
    (if counter < first_account { (counter - FIRST_OPCODE) / 8 } else { (counter - first_account) / 32 })
        as u8
}

/// Where those end.
pub const OPCODES_END: u32 = FIRST_OPCODE + (8 + 32) * OPCODES;

/// With `--detail`, a table of pairs: a row for each first opcode, after one for "none yet".
pub const PAIRS: u32 = OPCODES_END;

/// With a line to spare, so that the columns of busy ops do not share one set of the processor's cache.
const ROW_SIZE: u32 = 8 * OPCODES + 64;

/// The offset of an opcode's row in that table, which also says that the op is running.
pub const fn pair_row(first: u8) -> u32 {
    (first as u32 + 1) * ROW_SIZE
}

/// The first and the second opcode of the pair that has this counter, which is past the row for "none yet".
pub const fn pair_at(counter: u32) -> [u8; 2] {
    let within = counter - PAIRS;
    [(within / ROW_SIZE - 1) as u8, (within % ROW_SIZE / 8) as u8]
}

/// With `--detail`, the cache in front of the site records.
pub const SITE_CACHE: u32 = (PAIRS + (OPCODES + 1) * ROW_SIZE).next_multiple_of(PAGE as u32);
/// The table behind it.
pub const SITE_TABLE: u32 = SITE_CACHE + cached::SIZE;
/// The bits of an instruction's address that index it.
pub const SITE_MASK: u32 = (SITE_SLOTS - 1) * 2;
/// Where it ends.
pub const SITE_TABLE_END: u32 = SITE_TABLE + 4 * SITE_SLOTS;

/// The cache's entry for the instruction at `address`.
pub const fn cache_entry(address: usize) -> u32 {
    SITE_CACHE + 8 * (address as u32 & 0xfffe)
}

/// The table's slot for the instruction at `address`.
pub const fn site_slot(address: usize) -> u32 {
    SITE_TABLE + 2 * (address as u32 & SITE_MASK)
}
