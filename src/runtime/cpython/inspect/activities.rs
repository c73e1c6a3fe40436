//! Finds the code of the collector, the JIT compiler, the specializer and the source compiler.
//!
//! It uses only what stripping leaves: exports, unwind data, method tables and messages. Compilers inline
//! differently in every build, so each finding is confirmed by the calls that lead to it.

use super::evaluation;
use crate::runtime::cpython::build::Build;
use crate::runtime::cpython::outline::{Activity, EntryPoint, Outline};
use crate::x86_64::call_graph::{CallGraph, Functions, closure};
use crate::x86_64::cpython::patterns::Holder;
use crate::x86_64::cpython::specializing::{first_calls, sole_callee, when_zero};
use crate::x86_64::image::Image;
use crate::x86_64::stack_arguments::stack_words;
use std::collections::BTreeSet;

/// A message of a collection's outermost function.
const COLLECTING: &str = "gc: collecting generation";
/// A message of the step that frees garbage.
const CLEARING: &str = "in tp_clear of";
/// A message of the function that runs the parser.
const PARSING: &str = "error at start before reading any input";
/// A message of a rule of the grammar.
const GRAMMAR: &str = "expected an indented block";
/// Messages of the symbol table, the code generator and the assembler, which every version has,
/// and of the pass over the syntax tree, before 3.14 and since.
const STAGES: [&str; 5] = [
    "in function definition",
    "'return' outside function",
    "malformed control flow graph",
    "AST optimizer recursion depth",
    "in a 'finally' block",
];
const ESSENTIAL_STAGES: usize = 3;

/// The exports that record a trace on 3.15. Older versions project one inside `_PyOptimizer_Optimize`.
const RECORDERS: [&str; 3] =
    ["_PyJit_TryInitializeTracing", "_PyJit_translate_single_bytecode_to_trace", "_PyJit_FinalizeTracing"];

struct Finder<'a> {
    image: &'a Image<'a>,
    graph: &'a CallGraph<'a>,
    build: &'a Build,
    /// The functions that hold the handlers.
    handlers: Functions,
}

pub fn outline(image: &Image<'_>, build: &Build) -> Outline {
    let Some(graph) = CallGraph::parse(image.file) else { return Outline::default() };
    let Some((evaluation, handlers)) = evaluation::find(image, &graph, build.table, &build.probe.opcodes)
    else {
        return Outline::default();
    };
    let finder = Finder { image, graph: &graph, build, handlers };
    Outline {
        evaluation: Some(evaluation),
        gc: finder.gc(),
        jit_compile: finder.jit_compile(),
        specialize: finder.specialize(),
        compile: finder.compile(),
    }
}

impl Finder<'_> {
    fn activity(&self, functions: Functions, until_dispatch: BTreeSet<u64>) -> Option<Activity> {
        let function = |entry| Some(EntryPoint { entry, stack_words: stack_words(self.graph, entry)? });
        let functions = functions.into_iter().map(function).collect::<Option<_>>()?;
        Some(Activity { functions, until_dispatch: Vec::from_iter(until_dispatch) })
    }

    /// The functions that use a message which holds `text`.
    fn saying(&self, text: &str) -> Functions {
        // The message may begin a few words earlier, and the linker may have merged it with a longer one.
        let is_in_message = |address: &u64| self.image.string(*address).is_some_and(|all| all.contains(text));
        let starts = self.image.places_of(text).flat_map(|place| (0..=place).rev().take_while(is_in_message));
        self.graph.referrers(&Vec::from_iter(starts))
    }

    fn reaches(&self, from: u64, depth: usize, targets: &Functions) -> bool {
        !self.graph.below([from], depth).is_disjoint(targets)
    }

    fn handler(&self, name: &str) -> Option<u64> {
        let (number, _) = self.build.probe.opcodes.iter().find(|(_, opcode)| opcode.name == name)?;
        Some(self.build.handlers[number].address)
    }

    fn gc(&self) -> Option<Activity> {
        let (collectors, clearers) = (self.saying(COLLECTING), self.saying(CLEARING));
        let confirmed = self.reaches(self.graph.export("PyGC_Collect")?, 3, &collectors)
            && collectors.iter().all(|&collector| self.reaches(collector, 3, &clearers))
            && collectors.is_disjoint(&self.handlers);
        self.activity(confirmed.then_some(collectors)?, BTreeSet::new())
    }

    fn jit_compile(&self) -> Option<Activity> {
        let Some(optimize) = self.graph.export("_PyOptimizer_Optimize") else {
            return self.build.jit.is_none().then(Activity::default);
        };
        if !self.graph.below(self.handlers.iter().copied(), 2).contains(&optimize) {
            return None;
        }
        let mut functions = Functions::from([optimize]);
        functions.extend(RECORDERS.iter().filter_map(|name| self.graph.export(name)));
        // This handler runs before each op that is recorded, and calls the op's own small recorders.
        self.activity(functions, self.handler("TRACE_RECORD").into_iter().collect())
    }

    /// An op specializes when its counter is zero, and is then dispatched again.
    fn specialize(&self) -> Option<Activity> {
        if !self.build.specializes() {
            return Some(Activity::default());
        }
        let Holder::Register(pointer) = self.build.instruction_pointer? else { return None };
        let opcodes = &self.build.probe.opcodes;
        let places_in = |number| when_zero(self.image, self.build.handlers[number].address, pointer);
        let is_private = |callee: &u64| self.graph.callers(*callee).is_subset(&self.handlers);
        let has_adaptive_ops = self.build.version().adaptive_suffix.is_some();
        let mut functions = self.graph.exports_starting("_Py_Specialize_");
        let mut until_dispatch = BTreeSet::new();
        for (number, generic) in opcodes.iter().filter(|(_, opcode)| self.build.tries_to_specialize(opcode)) {
            let places = Some(places_in(number)).filter(|places| !places.is_empty())?;
            let specializers = places.iter().map(|&place| sole_callee(self.image, place).filter(is_private));
            if let Some(specializers) = specializers.collect::<Option<Functions>>() {
                functions.extend(specializers);
            } else if has_adaptive_ops {
                until_dispatch.extend(places);
            } else {
                // A miss runs on into the generic op, and may have its own copy of the test.
                let family = opcodes.iter().filter(|(_, opcode)| opcode.family == generic.family);
                until_dispatch.extend(family.flat_map(|(number, _)| places_in(number)));
            }
        }
        if has_adaptive_ops {
            functions.insert(self.quickener().filter(is_private)?);
        }
        self.activity(functions, until_dispatch)
    }

    /// What the two ops that warm code up call, and their quickened forms do not.
    fn quickener(&self) -> Option<u64> {
        let calls = |name| Some(first_calls(self.image, self.handler(name)?));
        let warming = &calls("RESUME")? & &calls("JUMP_BACKWARD")?;
        let warm = &calls("RESUME_QUICK")? | &calls("JUMP_BACKWARD_QUICK")?;
        let [quickener] = Vec::from_iter(&warming - &warm)[..] else { return None };
        Some(quickener)
    }

    fn compile(&self) -> Option<Activity> {
        let export = |name| self.graph.export(name);
        let generate = export("_PyAST_Compile")?;
        let runners = [export("PyRun_StringFlags")?, export("PyRun_FileExFlags")?];
        let mut backend = Functions::from([generate]);
        if !runners.iter().all(|&runner| self.reaches(runner, 4, &backend)) {
            backend.extend(self.inlined_stages(generate, runners)?);
        }

        // Whatever goes on from parsing to generating code may also run that code.
        let only_parses = |function: &u64| !self.reaches(*function, 2, &backend);
        let drivers: Functions = self.saying(PARSING).into_iter().map(|one| self.outermost(one)).collect();
        let grammar = self.saying(GRAMMAR);
        let confirmed =
            drivers.iter().all(|driver| only_parses(driver) && self.reaches(*driver, 8, &grammar))
                && runners.iter().all(|&runner| self.reaches(runner, 5, &drivers));
        if !confirmed {
            return None;
        }
        // These set the tokenizer up.
        let mut parsers: Functions = drivers.iter().flat_map(|&driver| self.graph.callers(driver)).collect();
        parsers.retain(|parser| only_parses(parser) && stack_words(self.graph, *parser) == Some(0));

        // These also convert syntax trees to objects and back.
        let mut methods: Functions =
            ["compile", "symtable"].iter().flat_map(|name| self.methods(name)).collect();
        methods.retain(|&method| self.reaches(method, 5, &drivers));
        let others = ["Py_CompileStringObject", "_PyArena_Free"].into_iter().filter_map(export);
        let functions = [backend, drivers, parsers, methods].into_iter().flatten().chain(others);
        self.activity(functions.collect(), BTreeSet::new())
    }

    /// Its only caller if it has just one, since another build would have inlined it there.
    fn outermost(&self, function: u64) -> u64 {
        let [caller] = Vec::from_iter(self.graph.callers(function))[..] else { return function };
        caller
    }

    /// The stages that `generate` is made of, where the code that runs source has its own copy of it.
    fn inlined_stages(&self, generate: u64, runners: [u64; 2]) -> Option<Functions> {
        let private =
            |function| self.graph.callees(function).filter(|&callee| !self.graph.is_exported(callee));
        let landmarks: Functions = STAGES.iter().flat_map(|text| self.saying(text)).collect();
        let mut stages = &closure([generate], 2, private) & &self.graph.below(runners, 3);
        stages.retain(|&stage| !closure([stage], 5, private).is_disjoint(&landmarks));
        let is_covered = |text: &&str| !closure(stages.clone(), 5, private).is_disjoint(&self.saying(text));
        STAGES[..ESSENTIAL_STAGES].iter().all(is_covered).then_some(stages)
    }

    /// The C functions that method tables list under this name.
    fn methods(&self, name: &str) -> Functions {
        let functions = self.image.pointers_to(name).into_iter().filter_map(|row| self.image.word(row + 8));
        functions.filter(|&function| self.graph.is_function(function)).collect()
    }
}

#[cfg(test)]
mod tests;
