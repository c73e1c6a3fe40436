//! What a process's log has said so far.

use crate::runtime::Meanings;
use crate::shared::cpython::{LoggedCall, LoggedFrame, LoggedSite, Prepaid, call_node, record, site};
use crate::shared::wire::Wire;
use std::collections::HashMap;

/// What some reserved counters belong to.
pub enum Counted {
    Site {
        code: u32,
        offset: u32,
        opcode: u8,
    },
    /// An index in [`Logged::traces`].
    Trace(u32),
    /// An index in [`Logged::calls`].
    Call(u32),
}

/// The instructions that each execution of an op has paid for.
#[derive(Default)]
pub struct Prepayments {
    /// By opcode.
    bytecodes: Vec<u16>,
    /// By id.
    uops: Vec<u16>,
}

impl Prepayments {
    fn note(&mut self, Prepaid { is_uop, op, instructions }: Prepaid) {
        let all = if is_uop { &mut self.uops } else { &mut self.bytecodes };
        all.resize(all.len().max(usize::from(op) + 1), 0);
        all[usize::from(op)] = instructions;
    }

    /// `None` if the process is not translated.
    pub fn bytecode(&self, opcode: u8) -> Option<u16> {
        self.bytecodes.get(usize::from(opcode)).copied()
    }

    pub fn uop(&self, id: u16) -> u16 {
        self.uops.get(usize::from(id)).copied().unwrap_or(0)
    }
}

/// Long records are kept encoded: a forked child inherits many and runs few.
#[derive(Default)]
pub struct Logged {
    pub counted: Meanings<Counted>,
    /// Each `LoggedCode`, by its number less one.
    pub codes: Vec<Box<[u8]>>,
    /// Each trace's `LoggedUop`s.
    pub traces: Vec<Box<[u8]>>,
    /// The number of the code that was running at a uop, by the uop's label.
    pub frames: HashMap<u32, u32>,
    pub fired: Vec<LoggedSite>,
    pub prepaid: Prepayments,
    /// In the order of their counters.
    pub calls: Vec<LoggedCall>,
    pub builtins: Vec<String>,
    /// A digest of the secret of its hashes, if that was not as planned.
    pub other_secret: Option<u32>,
}

impl Logged {
    pub fn note(&mut self, kind: u32, mut bytes: &[u8]) -> Option<()> {
        match kind {
            record::CODE => self.codes.push(bytes.into()),
            record::SITE => {
                let LoggedSite { counter, code, offset, opcode } = Wire::from_bytes(bytes)?;
                self.counted.insert(
                    counter..counter.checked_add(site::SIZE)?,
                    Counted::Site { code, offset, opcode },
                );
            }
            record::TRACE => {
                let counters = u32::take(&mut bytes)?..u32::take(&mut bytes)?;
                self.counted.insert(counters, Counted::Trace(self.traces.len() as u32));
                self.traces.push(bytes.into());
            }
            record::CALL => {
                let call = LoggedCall::from_bytes(bytes)?;
                let counters = call.counters..call.counters.checked_add(call_node::SIZE)?;
                self.counted.insert(counters, Counted::Call(self.calls.len() as u32));
                self.calls.push(call);
            }
            record::BUILTIN => self.builtins.push(String::from_utf8_lossy(bytes).into()),
            record::FRAME => {
                let LoggedFrame { label, code } = Wire::from_bytes(bytes)?;
                self.frames.insert(label, code);
            }
            record::OTHER_SECRET => self.other_secret = Wire::from_bytes(bytes),
            record::FIRED => self.fired.push(Wire::from_bytes(bytes)?),
            record::PREPAID => Vec::from_bytes(bytes)?.into_iter().for_each(|op| self.prepaid.note(op)),
            _ => {}
        }
        Some(())
    }
}
