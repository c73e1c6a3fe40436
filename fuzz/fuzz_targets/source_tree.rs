#![no_main]

use opcost::import::pystats::{Naming, SourceTree, parse};
use opcost::pystats::{Options, Subject, report};

const DUMP: &[u8] = b"opcode[1].specializable : 1
opcode[1].execution_count : 2
opcode[1].specialization.failure_kinds[9] : 1
opcode[1].pair_count[2] : 1
opcode[2].execution_count : 1
Calls via PyEval_EvalFrame[0] : 1
Object method cache dunder misses: 0
";

// One text stands for all five files: each is searched for lines of its own kind.
libfuzzer_sys::fuzz_target!(|text: &str| {
    let Ok(tree) = SourceTree::parse([text; 5]) else { return };
    if let Ok(stats) = parse("input".as_ref(), DUMP, &Naming::Source(tree)) {
        report(Subject::One(&stats), Options::default());
    }
});
