//! Tells from its machine code how many of a function's arguments are on the stack.

use super::call_graph::{CallGraph, UnwindRange, closure};
use iced_x86::{Mnemonic, Register};

/// No function of a runtime has more. An address further out means that the code was misread.
const MOST_WORDS: u64 = 16;

/// The words above its return address that `function` uses, or that those it jumps to do.
/// That is unknown if it has variable arguments, or a frame that `.eh_frame` does not plainly describe.
pub fn stack_words(graph: &CallGraph<'_>, function: u64) -> Option<u8> {
    if !graph.is_function(function) {
        return None;
    }
    let mut words = 0;
    for sharing_its_stack in closure([function], usize::MAX, |function| graph.tail_callees(function)) {
        for part in graph.body(sharing_its_stack) {
            let usage = usage(graph, part)?;
            // A caller that jumps with variable arguments on the stack has stored them there, and that was counted.
            if usage.takes_address && sharing_its_stack == function {
                return None;
            }
            words = words.max(usage.words);
        }
    }
    (words <= MOST_WORDS).then_some(words as u8)
}

/// What some code does with the stack above its return address.
#[derive(Default)]
struct Usage {
    words: u64,
    takes_address: bool,
}

fn usage<'a>(graph: &CallGraph<'a>, part: &UnwindRange<'a>) -> Option<Usage> {
    let bases = graph.unwind.frame_bases(&part.description)?;
    let mut usage = Usage::default();
    for instruction in part.instructions() {
        let base = bases.get(bases.partition_point(|base| base.addresses.end <= instruction.ip()))?;
        let register = match base.register {
            gimli::X86_64::RSP => Register::RSP,
            gimli::X86_64::RBP => Register::RBP,
            _ => return None,
        };
        let above = instruction.memory_displacement64() as i64 - base.offset;
        if instruction.memory_base() != register || above < 0 || instruction.mnemonic() == Mnemonic::Nop {
            continue;
        }
        if instruction.mnemonic() == Mnemonic::Lea {
            usage.takes_address = true;
        } else {
            usage.words =
                usage.words.max((above as u64 + instruction.memory_size().size() as u64).div_ceil(8));
        }
    }
    Some(usage)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::native::tests::output;
    use std::process::Command;

    const SOURCE: &str = "
        #include <stdarg.h>
        #define SIX long a, long b, long c, long d, long e, long f
        void use(long, void *);
        long six(SIX) { long room[40]; use(a + b + c + d + e, room); return room[39] + f; }
        __attribute__((noinline)) long nine(SIX, long g, long h, long i) { use(g, 0); return a + h + i; }
        long passes_on(SIX, long g, long h, long i) { return nine(b, a, c, d, e, f, g, h, i); }
        long calls_nine(long a) { return nine(a, a, a, a, a, a, a, a, a); }
        void variable(long a, ...) { va_list rest; va_start(rest, a); use(a, rest); va_end(rest); }
    ";

    #[test]
    fn arguments_past_the_sixth_are_counted() {
        let folder = tempfile::tempdir().unwrap();
        std::fs::write(folder.path().join("words.c"), SOURCE).unwrap();
        for flag in ["-O0", "-fno-omit-frame-pointer", "-fomit-frame-pointer", "-fno-plt"] {
            let arguments = ["-O2", flag, "-shared", "-fPIC", "-s", "-o", "words.so", "words.c"];
            output(Command::new("cc").args(arguments).current_dir(&folder));
            let bytes = std::fs::read(folder.path().join("words.so")).unwrap();
            let graph = CallGraph::parse(&bytes).unwrap();
            let names = ["six", "nine", "passes_on", "calls_nine", "variable"];
            let words = names.map(|name| stack_words(&graph, graph.export(name).unwrap()));
            assert_eq!(words, [Some(0), Some(3), Some(3), Some(0), None], "{flag}");
        }
    }
}
