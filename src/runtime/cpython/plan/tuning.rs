//! Turns thresholds into changes to instructions' counters.
//!
//! CPython's constants are compiled in, so a stub watches for the counter that they produce and replaces it.
//! The replacement has backoff bits with which counting down never meets the stock counter again.

use crate::profile::Role;
use crate::runtime::cpython::build::{Build, Opcode};
use crate::runtime::cpython::thresholds::{
    COOLDOWN, InForce, JUMP_BACKWARD, RESUME, SIDE_EXIT, Thresholds, WARMUP,
};
use crate::runtime::cpython::versions::CounterFormat;
use crate::x86_64::cpython::stubs::{Rewrite, Tuning};

pub struct Tuner<'a> {
    pub build: &'a Build,
    pub thresholds: &'a Thresholds,
    /// Whether the agent is asked before the specializer or the JIT fires.
    pub watches_sites: bool,
    /// Whether the agent has work to do when a cold function starts.
    pub watches_starts: bool,
}

impl Tuner<'_> {
    pub fn tune(&self, opcode: &Opcode) -> Tuning {
        let version = self.build.version();
        let format = &version.counter;
        let warmup = self.thresholds.changed(WARMUP).filter(|_| version.code_warmup.is_none());
        let announces = opcode.name == "RESUME" && self.watches_starts;
        let mut tuning = Tuning { announces, ..Tuning::default() };
        if self.build.tries_to_specialize(opcode) {
            tuning.asks = self.watches_sites;
            if let Some(InForce { stock, value }) = warmup {
                tuning.when_new = Some(Rewrite {
                    from: format.pack(stock.value, stock.backoff),
                    to: format.pack(value, 0),
                });
                tuning.rewrites.push(Rewrite { from: format.pack(0, 0), to: format.pack(0, stock.backoff) });
            }
        } else if self.build.role(opcode) == Some(Role::Specialized) {
            tuning.notes_expiry = warmup.is_some();
            tuning.rewrites = self
                .thresholds
                .changed(COOLDOWN)
                .map_or(Vec::new(), |cooldown| after_first_miss(format, cooldown));
        }
        if let Some(jit) = version.jit.as_ref().filter(|_| self.build.jit.is_some()) {
            let ops = [(Some(jit.loop_op), JUMP_BACKWARD), (jit.resume_op, RESUME)];
            if let Some((_, name)) = ops.iter().find(|(op, _)| *op == Some(opcode.name.as_str())) {
                tuning.asks = self.watches_sites;
                tuning
                    .rewrites
                    .extend(self.thresholds.changed(name).map(|in_force| after_events(format, in_force, 0)));
            }
        }
        tuning
    }

    /// The changes to an exit's temperature.
    pub fn side_exit(&self) -> Vec<Rewrite> {
        let version = self.build.version();
        let Some(in_force) = self.thresholds.changed(SIDE_EXIT) else { return Vec::new() };
        // An exit that is found by address may start afresh, and count one, within the uop that takes it.
        let restarts = version.jit.as_ref().is_some_and(|jit| jit.indexed_exits.is_none());
        let events: &[u32] = if restarts { &[1, 0] } else { &[0] };
        events.iter().map(|&events| after_events(&version.counter, in_force, events)).collect()
    }
}

/// 3.15's tracer takes a full cooldown to mean "has not missed", so the change waits for the first miss.
fn after_first_miss(format: &CounterFormat, InForce { stock, value }: InForce) -> Vec<Rewrite> {
    if format.plain_misses {
        return vec![Rewrite { from: stock.value as u16, to: value as u16 }];
    }
    let backoff = u16::from(value > stock.value);
    let lowered = Rewrite { from: format.pack(stock.value - 1, 0), to: format.pack(value - 1, backoff) };
    [lowered]
        .into_iter()
        .chain((backoff != 0).then(|| Rewrite { from: format.pack(0, backoff), to: format.pack(0, 0) }))
        .collect()
}

/// For a JIT counter that has counted `events` so far. The backoff is about what CPython would pair with the value.
fn after_events(format: &CounterFormat, InForce { stock, value }: InForce, events: u32) -> Rewrite {
    let backoff = (value.ilog2() as u16 + 1).min(format.max_backoff);
    let backoff = backoff - u16::from(backoff == stock.backoff && value > stock.value);
    Rewrite {
        from: format.pack(stock.value - events, stock.backoff),
        to: format.pack(value - events, backoff),
    }
}
