//! Puts probes into each trace as the JIT emits it.

use super::in_force::PLAN;
use super::translation::{EmittedUop, mark_uop};
use super::withdrawal::remember_trace;
use crate::block::Block;
use crate::memory::{self, Memory};
use crate::natively::natively;
use crate::shared::cpython::{
    DETOUR_SIZE, Edge, JitPlan, LoggedUop, PlannedStencil, Probes, Template, head, hole, record, vm_fault,
};
use crate::shared::layout::account;
use crate::shared::wire::Wire;
use crate::sys::{self, peek, poke};
use crate::translator;
use crate::x86_64::code::{bypass_probes, counted_jump};
use alloc::boxed::Box;
use alloc::vec;
use alloc::vec::Vec;
use core::ops::Range;

/// The first 16 bytes of a `_PyUOpInstruction`.
#[derive(Clone, Copy)]
#[repr(C)]
struct Instruction {
    opcode_and_format: u16,
    oparg: u16,
    /// With jumps, the steps that a failed guard and an error go to; else one 32-bit number.
    targets: [u16; 2],
    operand: u64,
}

impl Instruction {
    fn uop(self) -> u16 {
        self.opcode_and_format & 0x3fff
    }

    fn has_exit_index(self) -> bool {
        self.opcode_and_format & 0x4000 != 0
    }

    fn has_jumps(self) -> bool {
        self.opcode_and_format & 0x8000 != 0
    }
}

/// The trace that a thread is compiling.
struct Compiling {
    steps: Vec<LoggedUop>,
    /// The address of the JIT's array of the steps' start addresses.
    starts: usize,
    next: usize,
    /// Room for detours that earlier steps did not need.
    room: Vec<usize>,
}

impl JitPlan {
    fn stencil(&self, uop: u16) -> Option<(&PlannedStencil, &Probes)> {
        let stencil = self.stencils.get(uop as usize)?.as_ref()?;
        Some((stencil, self.probes.get(stencil.probes)?))
    }

    /// Gives each step its counters.
    fn lay_out(&self, trace: &[Instruction], memory: &mut Memory) -> Option<Vec<LoggedUop>> {
        let accounts = trace.len() as u32 * account::SIZE;
        let accounts = translator::is_running().then(|| memory.reserve(accounts)).flatten();
        let mut counter_if = |wanted: bool| if wanted { memory.reserve(8).unwrap_or(head::SPARE) } else { 0 };
        let mut sources = vec![0u32; trace.len()];
        let mut steps = Vec::with_capacity(trace.len());
        for (index, &instruction) in trace.iter().enumerate() {
            let (_, probes) = self.stencil(instruction.uop())?;
            // Exits come last. Any other number is the top of the loop, or is left over from the bytecode offset.
            let [jump, error] = instruction.targets.map(|to| {
                let leaves = instruction.has_jumps() && to as usize > index;
                *sources.get_mut(to as usize).filter(|_| leaves)? += 1;
                Some(Edge { to, counter: 0 })
            });
            let [low, high] = instruction.targets.map(u32::from);
            steps.push(LoggedUop {
                uop: instruction.uop(),
                entry: counter_if(probes.before.has(hole::ENTRY)),
                after: counter_if(probes.after.has(hole::AFTER)),
                label: counter_if(self.places),
                account: accounts.map_or(0, |first| first + index as u32 * account::SIZE),
                jump,
                error,
                target: (self.places && !instruction.has_jumps()).then_some(high << 16 | low),
                operand: u32::try_from(instruction.operand).ok().filter(|_| self.places),
            });
        }
        let entries: Vec<u32> = steps.iter().map(|step| step.entry).collect();
        for step in &mut steps {
            let (_, probes) = self.stencil(step.uop)?;
            for (edge, counted) in
                [(&mut step.jump, probes.counts_jump), (&mut step.error, probes.counts_error)]
            {
                if let Some(Edge { to, counter }) = edge.as_mut().filter(|_| counted) {
                    // An exit that only this jump reaches counts it already.
                    let (entry, alone) = (entries[*to as usize], sources[*to as usize] == 1);
                    *counter = if alone && entry != 0 { entry } else { counter_if(true) };
                }
            }
        }
        Some(steps)
    }

    /// # Safety
    /// The arguments are those of the `emit` call for a trace's first uop.
    unsafe fn begin(&self, code: usize, executor: usize, first: usize, state: usize) -> Option<Compiling> {
        const LONGEST_TRACE: u32 = 0x1_0000;
        const WORDS_BEFORE_STARTS: usize = 32;
        // SAFETY: the executor has `length` instructions. The state holds hundreds of words, the starts among them.
        let (trace, starts) = unsafe {
            let length =
                Some(peek::<u32>(executor + self.length)).filter(|&length| length < LONGEST_TRACE)?;
            let read = |index| {
                let instruction: Instruction = peek(first + index * self.stride);
                // Such an exit's data begins with the target that the instruction lost.
                let exit = instruction.has_exit_index().then(|| self.exit(executor, instruction, false));
                Instruction { targets: exit.map_or(instruction.targets, |exit| peek(exit)), ..instruction }
            };
            let trace: Vec<Instruction> = (0..length as usize).map(read).collect();
            let starts = (0..WORDS_BEFORE_STARTS)
                .map(|word| state + 8 * word)
                .find(|&at| peek::<usize>(at) == code)?;
            let mut expected = code;
            for (index, instruction) in trace.iter().enumerate() {
                let (stencil, probes) = self.stencil(instruction.uop())?;
                (peek::<usize>(starts + 8 * index) == expected).then_some(())?;
                expected += probes.before.code.len() + stencil.code_size + probes.after.code.len();
            }
            (trace, starts)
        };
        memory::with(|memory| {
            let start = memory.reserve(8)?;
            let steps = self.lay_out(&trace, memory)?;
            let end = memory.reserve(0)?;
            memory.log(record::TRACE, &[start.to_bytes(), end.to_bytes(), steps.to_bytes()].concat());
            Block::current()?.set(start, 1u64);
            Some(Compiling { steps, starts, next: 0, room: Vec::new() })
        })?
    }

    /// The address of the data of the exit that `instruction` takes.
    fn exit(&self, executor: usize, instruction: Instruction, in_oparg: bool) -> usize {
        const EXIT_SIZE: usize = 16;
        let index = if in_oparg { instruction.oparg } else { instruction.targets[0] };
        let by_index = |exits| executor + exits + EXIT_SIZE * index as usize;
        self.indexed_exits.map_or(instruction.operand as usize, by_index)
    }
}

/// # Safety
/// The template's bytes are writable at `at`.
unsafe fn write(template: &Template, at: usize, counters: [u32; 4], temperature: usize, call: [i32; 2]) {
    // SAFETY: the caller's contract; holes are within the template.
    unsafe {
        sys::poke_bytes(at, &template.code);
        for hole in &template.holes {
            match counters.get(hole.kind as usize) {
                Some(&counter) => poke(at + hole.at, if counter == 0 { head::SPARE } else { counter }),
                None if hole.kind == hole::TEMPERATURE => poke(at + hole.at, temperature),
                None => poke(at + hole.at, call[usize::from(hole.kind - hole::ARGUMENTS)]),
            }
        }
    }
}

/// Stands in for every stencil's `emit`. The plan has made each stencil larger by the size of its probes.
///
/// # Safety
/// Only the JIT calls it.
pub unsafe extern "C" fn emit(code: usize, data: usize, executor: usize, address: usize, state: usize) {
    let Some(jit) = PLAN.get().and_then(|plan| plan.jit.as_ref()) else { return };
    let arguments = Arguments { code, data, executor, address, state };
    // SAFETY: the JIT passes a live executor and instruction, and room for the enlarged stencil.
    unsafe {
        let Some(emission) = natively(|| Emission::begin(jit, arguments)) else { return };
        let body = code + emission.probes.before.code.len();
        sys::function::<extern "C" fn(usize, usize, usize, usize, usize)>(emission.stencil.emit)(
            body, data, executor, address, state,
        );
        natively(|| emission.finish(code));
    }
}

/// Those of an `emit` function.
#[derive(Clone, Copy)]
struct Arguments {
    code: usize,
    data: usize,
    executor: usize,
    /// That of the instruction.
    address: usize,
    state: usize,
}

/// One uop whose stencil is about to be written.
struct Emission {
    uop: u16,
    stencil: &'static PlannedStencil,
    probes: &'static Probes,
    counters: [u32; 4],
    account: u32,
    temperature: usize,
    /// What fills [`hole::ARGUMENTS`] and the next kind.
    call: [i32; 2],
    detours: Vec<Detour>,
    /// The trace's code and data, if this is its last uop.
    completed: Option<Range<usize>>,
}

/// A jump out of a trace that is counted on its way.
struct Detour {
    address: usize,
    /// The word of the JIT's array of starts that points at it for now, and what that held.
    start: usize,
    original: usize,
}

impl Emission {
    /// # Safety
    /// The arguments are the JIT's. It emits a trace's uops in order on one thread, whose block owns the box
    /// between calls.
    unsafe fn begin(
        jit: &'static JitPlan,
        Arguments { code, data, executor, address, state }: Arguments,
    ) -> Option<Self> {
        // SAFETY: the caller's contract.
        unsafe {
            let instruction: Instruction = peek(address);
            let (stencil, probes) = jit.stencil(instruction.uop())?;
            let temperature =
                jit.exit(executor, instruction, probes.exit_in_oparg).wrapping_add(jit.temperature);
            let mut emission = Self {
                uop: instruction.uop(),
                stencil,
                probes,
                counters: [0; 4],
                account: 0,
                temperature,
                call: [-8 * i32::from(instruction.oparg), 0],
                detours: Vec::new(),
                completed: None,
            };
            let Some(block) = Block::current() else { return Some(emission) };
            let mut compiling = if peek::<usize>(executor + jit.trace) == address {
                jit.begin(code, executor, address, state).map(Box::new)
            } else {
                Some(block.get::<usize>(head::COMPILING) as *mut Compiling)
                    .filter(|raw| !raw.is_null())
                    .map(|raw| Box::from_raw(raw))
            };
            if compiling.as_deref_mut().and_then(|compiling| emission.take_step(compiling, data)).is_none() {
                memory::with(|memory| memory.fault(vm_fault::STRANGE_LAYOUT));
            }
            let unfinished = compiling.filter(|compiling| compiling.next < compiling.steps.len());
            block.set(head::COMPILING, unfinished.map_or(0, |compiling| Box::into_raw(compiling) as usize));
            Some(emission)
        }
    }

    /// # Safety
    /// `data` is where the uop's data goes, in the trace that is being compiled.
    unsafe fn take_step(
        &mut self,
        Compiling { steps, starts, next, room }: &mut Compiling,
        data: usize,
    ) -> Option<()> {
        let step = steps.get(*next)?;
        *next += 1;
        self.counters = [step.entry, step.after, step.label, steps.get(*next).map_or(0, |next| next.label)];
        self.account = step.account;
        let index = step.error.as_ref().and_then(|edge| steps[usize::from(edge.to)].operand);
        self.call[1] = index.map_or(0, |index| 2 * index as i32 + 1);
        room.extend(
            (0..self.probes.detours).map(|index| data + self.stencil.data_size + index * DETOUR_SIZE),
        );
        if *next == steps.len() {
            let end = data + self.stencil.data_size + self.probes.detours * DETOUR_SIZE;
            // SAFETY: the caller's contract; the array starts with the trace's own address.
            self.completed = Some(unsafe { peek(*starts) }..end);
        }
        for edge in step.jump.iter().chain(&step.error) {
            if edge.counter != 0 && edge.counter != steps[edge.to as usize].entry {
                // The stencil looks its jump up in the array, so for this one call it finds the detour there.
                let (address, start) = (room.pop()?, *starts + 8 * edge.to as usize);
                // SAFETY: the caller's contract; the array has a word for each step.
                unsafe {
                    let original = peek(start);
                    sys::poke_bytes(address, &counted_jump(address, edge.counter, original));
                    poke(start, address);
                    self.detours.push(Detour { address, start, original });
                }
            }
        }
        Some(())
    }

    /// # Safety
    /// The stencil has been written, after room for the first probe at `code`.
    unsafe fn finish(self, code: usize) {
        let Self { uop, stencil, probes, counters, account, temperature, call, detours, completed } = self;
        let body = code + probes.before.code.len()..code + probes.before.code.len() + stencil.code_size;
        // SAFETY: the caller's contract. A trace ends in a uop that is never reached.
        unsafe {
            write(&probes.before, code, counters, temperature, call);
            write(&probes.after, body.end, counters, temperature, call);
            detours.iter().rev().for_each(|detour| poke(detour.start, detour.original));
            let written = [code..body.start, body.end..body.end + probes.after.code.len()];
            if translator::is_running() {
                let account = if account == 0 { head::SPARE } else { account };
                let emitted = EmittedUop {
                    uop,
                    account,
                    asks: counters[usize::from(hole::LABEL)] != 0,
                    whole: code..body.end + probes.after.code.len(),
                    body,
                };
                mark_uop(emitted, detours.iter().map(|detour| detour.address..detour.address + DETOUR_SIZE));
            }
            completed.into_iter().for_each(|trace| remember_trace(trace));
            if Block::current().is_none() {
                written.into_iter().for_each(|probe| bypass_probes(probe));
            }
        }
    }
}
