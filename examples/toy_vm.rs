//! A small stack machine turns its own counters into a profile that every opcost command reads.
//!
//! ```sh
//! cargo run --example toy_vm -- 1000 toy.json
//! opcost report toy.json
//! ```

use opcost::profile::{ContextId, Exit, Metric, Op, Profile, Recording, Run, Runtime, Tally, Tier};
use opcost::query::{self, CostModel, Options};
use opcost::render::{self, Format};

#[derive(Clone, Copy)]
enum Instruction {
    Push(u64),
    Dup,
    Subtract,
    JumpIfNotZero(usize),
}

/// Each kind of instruction, and the VM's own estimate of what it costs.
const KINDS: [(&str, u64); 4] = [("PUSH", 1), ("DUP", 1), ("SUBTRACT", 2), ("JUMP_IF_NOT_ZERO", 3)];

/// Runs `program`, and counts the executions of each kind of instruction.
fn run(program: &[Instruction]) -> Option<[u64; 4]> {
    let (mut counters, mut stack, mut next) = ([0; 4], Vec::new(), 0);
    while let Some(&instruction) = program.get(next) {
        next += 1;
        let kind = match instruction {
            Instruction::Push(value) => {
                stack.push(value);
                0
            }
            Instruction::Dup => {
                stack.push(*stack.last()?);
                1
            }
            Instruction::Subtract => {
                let (right, left) = (stack.pop()?, stack.pop()?);
                stack.push(left.saturating_sub(right));
                2
            }
            Instruction::JumpIfNotZero(target) => {
                next = if stack.pop()? == 0 { next } else { target };
                3
            }
        };
        counters[kind] += 1;
    }
    Some(counters)
}

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let arguments: Vec<_> = std::env::args().skip(1).collect();
    let [turns, file] = &arguments[..] else { return Err("usage: toy_vm TURNS FILE".into()) };
    use Instruction::{Dup, JumpIfNotZero, Push, Subtract};
    let counters =
        run(&[Push(turns.parse()?), Push(1), Subtract, Dup, JumpIfNotZero(1)]).ok_or("stack underflow")?;

    let runtime = Runtime { vm: "ToyVM".into(), version: "1.0".into(), ..Runtime::default() };
    let mut recording = Recording { processes: Some(1), ..Recording::new(runtime) };
    for ((name, unit_cost), count) in KINDS.into_iter().zip(counters) {
        let op = recording.ops.intern(Op::new(Tier::BYTECODE, name));
        recording.add(ContextId::ROOT, op, &Tally::count(count).with(Metric::OwnCost, count * unit_cost));
    }
    let run =
        Run { command: vec!["countdown".into()], exit: Some(Exit::Status(0)), repeats: 1, ..Run::default() };
    let profile = Profile { runs: vec![run], recordings: vec![recording] };
    profile.write(file)?;

    let (model, options) =
        (CostModel::default(), Options { medium: Format::Markdown.medium(), ..Options::default() });
    let report = query::report(&profile, &model, &options)?;
    Ok(render::write(&report, Format::Markdown, None, &mut std::io::stdout())?)
}
