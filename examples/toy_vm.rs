//! A small stack machine turns its own counters into a profile that every opcost command reads.
//!
//! ```sh
//! cargo run --example toy_vm -- 1000 toy.json
//! opcost report toy.json
//! ```

use opcost::analysis::{self, CostModel, Options};
use opcost::legacy::{Exit, Op, Profile, Recording, Run, Runtime, Tally, Tier};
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
    let mut recording = Recording { runtime, processes: Some(1), ..Recording::default() };
    for ((name, unit_cost), count) in KINDS.into_iter().zip(counters) {
        let tally = Tally { count, own_cost: Some(count * unit_cost), ..Tally::default() };
        recording.counts.ops.insert(Op::new(Tier::Bytecode, name), tally);
    }
    let run =
        Run { command: vec!["countdown".into()], exit: Some(Exit::Status(0)), repeats: 1, ..Run::default() };
    let profile = Profile { runs: vec![run], recordings: vec![recording] };
    profile.write(file)?;

    let options = Options { format: Format::Markdown, ..Options::default() };
    let report = analysis::report(&profile, &CostModel::default(), &options)?;
    Ok(render::write(&report, options.format, None, &mut std::io::stdout())?)
}
