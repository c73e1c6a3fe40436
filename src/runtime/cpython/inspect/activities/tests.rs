//! Checks what is found without symbols against the symbols and the debug data of real builds.

use super::*;
use crate::native::tests::{nm, output};
use crate::runtime::cpython::inspect::{SYMBOLS, build_run_by};
use crate::runtimes::{DEBIAN_PYTHON, JIT_PYTHONS, PYTHONS, installed};
use crate::x86_64::handlers::successors;
use std::collections::BTreeMap;
use std::path::Path;
use std::process::Command;

/// A build, with the outline of a stripped copy.
struct Specimen {
    build: Build,
    outline: Outline,
    symbols: BTreeMap<String, u64>,
}

impl Specimen {
    fn of(version: &str) -> Self {
        let build = build_run_by(&installed(version).join("bin/python3")).unwrap();
        let folder = tempfile::tempdir().unwrap();
        let stripped = folder.path().join("python");
        output(Command::new("strip").arg(&build.path).arg("-o").arg(&stripped));
        let bytes = std::fs::read(stripped).unwrap();
        let outline = outline(&Image::parse(&bytes, &SYMBOLS).unwrap(), &build);
        Self { outline, symbols: nm(&[], Path::new(&build.path)), build }
    }

    /// The addresses of the functions whose names pass, with their copies and without their cold parts.
    fn entries(&self, wanted: impl Fn(&str) -> bool) -> Functions {
        let whole =
            self.symbols.iter().filter(|(symbol, _)| !symbol.contains(".cold") && !symbol.contains(".part"));
        whole
            .filter(|(symbol, _)| wanted(symbol.split('.').next().unwrap()))
            .map(|(_, &entry)| entry)
            .collect()
    }

    /// For each address, the functions that were inlined there, by the debug data.
    fn inlined_at(&self, addresses: impl Iterator<Item = u64>) -> Vec<String> {
        let addresses = addresses.map(|address| format!("{address:#x}"));
        let listing =
            output(Command::new("addr2line").args(["-aif", "-e", &self.build.path]).args(addresses));
        format!("\n{listing}").split("\n0x").skip(1).map(str::to_owned).collect()
    }
}

fn entries(activity: &Option<Activity>) -> Functions {
    activity.as_ref().unwrap().functions.iter().map(|function| function.entry).collect()
}

#[test]
fn a_stripped_build_gives_what_its_symbols_name() {
    for version in PYTHONS {
        let specimen = Specimen::of(version);
        let named = |names: &[&str]| specimen.entries(|name| names.contains(&name));
        let Outline { evaluation, gc, jit_compile, specialize, compile } = &specimen.outline;

        assert_eq!(entries(gc), named(&["gc_collect_main"]), "{version}");
        let compilers = named(&[
            "builtin_compile",
            "_symtable_symtable",
            "Py_CompileStringObject",
            "_PyParser_ASTFromString",
            "_PyPegen_run_parser",
            "_PyAST_Compile",
            "_PyArena_Free",
        ]);
        assert_eq!(entries(compile), compilers, "{version}");
        assert_eq!(
            entries(jit_compile),
            &named(&["_PyOptimizer_Optimize"]) | &named(&RECORDERS),
            "{version}"
        );
        assert_eq!(entries(jit_compile).is_empty(), !JIT_PYTHONS.contains(&version));
        let quickens = |name: &str| version == "3.11" && name == "_PyCode_Quicken";
        let specializers = specimen.entries(|name| name.starts_with("_Py_Specialize_") || quickens(name));
        assert_eq!(entries(specialize), specializers, "{version}");
        inlined_specializers_begin_only_at_the_places_given(&specimen);

        // Its declaration has ten parameters, and no other has more than six.
        let all = [gc, jit_compile, specialize, compile].into_iter().flatten();
        for function in all.flat_map(|activity| &activity.functions) {
            let has_ten = named(&["_PyJit_TryInitializeTracing"]).contains(&function.entry);
            assert_eq!(function.stack_words, if has_ten { 4 } else { 0 }, "{version}");
        }

        let evaluation = evaluation.as_ref().unwrap();
        let parts =
            specimen.symbols.iter().filter(|(symbol, _)| symbol.starts_with("_PyEval_EvalFrameDefault"));
        let starts = Functions::from_iter(evaluation.op_code.iter().map(|part| part.start));
        assert_eq!(starts, parts.map(|(_, &start)| start).collect(), "{version}");
        assert_eq!(evaluation.entry, specimen.symbols["_PyEval_EvalFrameDefault"]);
        assert!(evaluation.other_entries.is_empty(), "{version}");
        let data = output(Command::new("nm").arg(&specimen.build.path));
        let tables = data.lines().filter(|line| line.contains(" opcode_") && line.contains("_targets"));
        let tables: BTreeSet<u64> =
            tables.map(|line| u64::from_str_radix(&line[..16], 16).unwrap()).collect();
        assert_eq!(tables, evaluation.tables.iter().map(|table| table.address).collect(), "{version}");
    }
}

/// Debug data is loose about a few moves and jumps, so this goes by calls and by stores of an opcode or counter.
fn inlined_specializers_begin_only_at_the_places_given(specimen: &Specimen) {
    let places = &specimen.outline.specialize.as_ref().unwrap().until_dispatch;
    let is_inlined =
        ["3.11", "3.12", "3.13"].iter().any(|minor| specimen.build.probe.version.starts_with(minor));
    assert_eq!(!places.is_empty(), is_inlined);
    if !is_inlined {
        return;
    }
    let bytes = std::fs::read(&specimen.build.path).unwrap();
    let image = Image::parse(&bytes, &SYMBOLS).unwrap();
    let op_code = &specimen.outline.evaluation.as_ref().unwrap().op_code;
    let decode = |address| Some(image.instruction(address)?.0);
    let next = |address| {
        let next = decode(address).into_iter().flat_map(|instruction| successors(&instruction));
        next.filter(|next| op_code.iter().any(|part| part.contains(next)) && !places.contains(next))
    };
    let handlers = Functions::from_iter(specimen.build.handlers.values().map(|handler| handler.address));
    let specializing = |reached: &BTreeSet<u64>| {
        let telling = reached.iter().filter_map(|&address| decode(address)).filter(|instruction| {
            let stores = instruction.op0_kind() == iced_x86::OpKind::Memory;
            instruction.is_call_near() || (stores && matches!(instruction.memory_size().size(), 1 | 2))
        });
        let functions = specimen.inlined_at(telling.map(|instruction| instruction.ip()));
        functions.iter().filter(|functions| functions.contains("_Py_Specialize_")).count()
    };
    assert_eq!(specializing(&closure(handlers.clone(), usize::MAX, next)), 0);
    let inside = closure(places.clone(), usize::MAX, next);
    assert!(specializing(&inside) > 50);
    assert!(inside.is_disjoint(&handlers));
}

#[test]
fn a_build_whose_messages_have_changed_gives_no_guess() {
    let build = build_run_by(&installed("3.14").join("bin/python3")).unwrap();
    let mut bytes = std::fs::read(&build.path).unwrap();
    for message in [CLEARING, GRAMMAR] {
        let places = Vec::from_iter(memchr::memmem::find_iter(&bytes, message));
        places.into_iter().for_each(|place| bytes[place] = b'?');
    }
    let outline = outline(&Image::parse(&bytes, &SYMBOLS).unwrap(), &build);
    assert!(outline.gc.is_none() && outline.compile.is_none() && outline.specialize.is_some());
}

#[test]
#[ignore = "needs Debian 12's Python"]
fn debians_build_has_every_activity() {
    let Outline { evaluation, gc, jit_compile, specialize, compile } =
        build_run_by(Path::new(DEBIAN_PYTHON)).unwrap().outline;
    assert!(evaluation.unwrap().other_entries.is_empty());
    assert_eq!([&gc, &jit_compile, &specialize, &compile].map(|one| entries(one).len()), [1, 0, 1, 7]);
    // One for each adaptive op.
    assert_eq!(specialize.unwrap().until_dispatch.len(), 11);
}
