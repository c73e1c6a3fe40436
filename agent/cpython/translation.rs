//! Tells the translator where CPython's ops and activities are.

use super::trail;
use crate::memory;
use crate::shared::cpython::{ARENA_SIZE, Entrance, Prepaid, Span, Translation, counters, record};
use crate::shared::layout::activity;
use crate::shared::wire::Wire;
use crate::translator::{self, Accounts, Marks, Opening, Owner, Setup, Shortcut, usual_length};
use crate::x86_64::watching::{Follower, follow, follow_quickly, watch};
use alloc::vec::Vec;
use core::ops::Range;
use core::sync::atomic::{AtomicU8, Ordering::Relaxed};

const UNKNOWN: u8 = 0;
/// By uop: one more than the instructions that its count pays for.
static PREPAID: [AtomicU8; 1 << 14] = [const { AtomicU8::new(UNKNOWN) }; 1 << 14];

impl Span {
    fn range(&self) -> Range<usize> {
        self.start..self.end
    }
}

fn shortcut<F: Follower>() -> Shortcut {
    Shortcut {
        called: follow::<F> as *const () as usize,
        function: follow_quickly::<F> as *const () as usize,
    }
}

/// Returns the translation of each gate.
///
/// # Safety
/// The plan is for this process, and its stubs are in `arena`.
pub unsafe fn prepare(plan: &Translation, arena: usize, release_vm: fn()) -> Option<Vec<usize>> {
    let mut marks = Marks::default();
    plan.op_code.iter().for_each(|span| marks.set_owner(span.range(), Owner::Op(None)));
    marks.set_owner(arena..arena + ARENA_SIZE, Owner::Probe);
    let mut indices = 0..;
    for &Entrance { address, account, stack_words, stub } in &plan.scopes {
        let tag = account.unwrap_or(0) as usize;
        let watcher = stub.and_then(|stub| watch::<trail::Enter, trail::Leave>(indices.next()?, stub, tag));
        marks.set_opening(address, Opening::Scope { account, passes_words: stack_words > 0, watcher });
    }
    for &Entrance { address, account, .. } in &plan.interludes {
        marks.set_opening(address, Opening::Interlude(account.unwrap_or(activity::OUTSIDE)));
    }
    let op_code = plan.op_code.first()?.start..plan.op_code.last()?.end;
    let mut prepayments = Vec::new();
    for gate in &plan.gates {
        let opening =
            gate.opcode.map_or(Opening::Op { account: Some(activity::JIT_COMPILE), prepaid: 0 }, |opcode| {
                // SAFETY: the handlers are among the interpreter's code.
                let prepaid = unsafe { usual_length(gate.handler, op_code.clone()) };
                prepayments.push(Prepaid { is_uop: false, op: opcode.into(), instructions: prepaid as u16 });
                Opening::Op { account: (!plan.by_site).then(|| counters::opcode_account(opcode)), prepaid }
            });
        // A probe that asks for help would bank the prepayment before it has set the account.
        if plan.by_site && gate.opcode.is_some() {
            marks.set_opening(gate.stub, Opening::Op { account: None, prepaid: 0 });
            marks.set_opening(gate.last_jump, opening);
        } else {
            marks.set_opening(gate.stub, opening);
        }
    }
    memory::with(|memory| memory.log(record::PREPAID, &prepayments.to_bytes()));
    translator::prepare(Setup {
        accounts: Accounts {
            outside: activity::OUTSIDE,
            foreign_threads: activity::FOREIGN_THREADS,
            idle: activity::IDLE,
        },
        marks,
        shortcuts: [
            shortcut::<trail::Arrive>(),
            shortcut::<trail::Call>(),
            shortcut::<trail::Enter>(),
            shortcut::<trail::Leave>(),
        ]
        .into(),
        op_code: op_code.start,
        gates: &plan.gates.iter().map(|gate| gate.stub).collect::<Vec<_>>(),
        detail: plan.by_site,
        release_vm,
    })
}

/// The parts of one uop's code in a trace.
pub struct EmittedUop {
    pub uop: u16,
    pub account: u32,
    /// The stencil, between its probes.
    pub body: Range<usize>,
    pub whole: Range<usize>,
    /// Whether its probes may ask for help, before which all must be banked.
    pub asks: bool,
}

/// Marks a uop, and its detours.
///
/// # Safety
/// It has just been written, in memory that goes on after it. The caller runs natively.
pub unsafe fn mark_uop(
    EmittedUop { uop, account, body, whole, asks }: EmittedUop,
    detours: impl Iterator<Item = Range<usize>>,
) {
    let Some(known) = PREPAID.get(usize::from(uop)) else { return };
    if known.load(Relaxed) == UNKNOWN {
        // SAFETY: the caller's contract.
        let instructions = unsafe { usual_length(body.start, body.clone()) };
        let prepaid = alloc::vec![Prepaid { is_uop: true, op: uop, instructions: instructions as u16 }];
        memory::with(|memory| memory.log(record::PREPAID, &prepaid.to_bytes()));
        known.store(instructions as u8 + 1, Relaxed);
    }
    let prepaid = i16::from(known.load(Relaxed) - 1);
    translator::mark(|marks| {
        marks.set_owner(whole.start..body.start, Owner::Probe);
        marks.set_owner(body.clone(), Owner::Op(Some(account)));
        marks.set_owner(body.end..whole.end, Owner::Probe);
        let parts = [(whole.start..body.start, 0), (body.clone(), prepaid), (body.end..whole.end, 0)];
        let all = [(whole, prepaid)];
        for (part, prepaid) in
            if asks { &parts[..] } else { &all }.iter().filter(|(part, _)| !part.is_empty())
        {
            marks.set_opening(part.start, Opening::Op { account: Some(account), prepaid: *prepaid });
        }
        detours.for_each(|detour| marks.set_owner(detour, Owner::Probe));
    });
}
