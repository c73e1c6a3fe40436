//! Works out, in the host, every change that the agent makes to a CPython process.

pub mod call_tree;
pub mod translation;
mod tuning;

use super::build::{Build, JitCode, LEAVES_INTERPRETER};
use super::outline::Evaluation;
use super::thresholds::{Thresholds, WARMUP};
use super::uops::Uop;
use super::versions::{self, JitLayout};
use crate::profile::Role;
use crate::runtime::Settings;
use crate::shared::cpython::{
    ARENA_SIZE, DETOUR_SIZE, DispatchStub, Greeting, HashSecret, JitPlan, JitSwitch, Objects, Pages, Patch,
    Plan, PlannedStencil, SiteRules, Startup, TreeRules, Warmup, function_digest, site_digest,
};
use crate::shared::layout::PAGE;
use crate::x86_64::cpython::probes::UopKind;
use crate::x86_64::cpython::stubs::{Assembled, FILLER, STUB_ALIGNMENT, Stub, jump};
use crate::x86_64::cpython::tree_probe::Interpreter;
use anyhow::{Context, Result, ensure};
use std::collections::{BTreeMap, BTreeSet};
use tuning::Tuner;

/// The stubs for an arena at one distance from the image.
pub struct Arena {
    code: Vec<u8>,
    /// In the order of their addresses.
    stubs: Vec<Placed>,
    /// The offset of a stub for each watched function.
    watched: BTreeMap<u64, u64>,
}

struct Placed {
    offset: u64,
    last_jump: u64,
    handler: u64,
    opcode: Option<u8>,
    /// The entries of dispatch tables that are to lead to it.
    entries: Vec<u64>,
}

impl Arena {
    /// Returns the code's offset.
    fn append(&mut self, code: Vec<u8>) -> u64 {
        let offset = self.code.len() as u64;
        self.code.extend(code);
        self.code.resize(self.code.len().next_multiple_of(STUB_ALIGNMENT), FILLER);
        offset
    }

    fn add(
        &mut self,
        Assembled { code, last_jump }: Assembled,
        handler: u64,
        opcode: Option<u8>,
        entries: Vec<u64>,
    ) {
        let offset = self.append(code);
        self.stubs.push(Placed { offset, last_jump: offset + last_jump, handler, opcode, entries });
    }
}

pub struct Planner<'a> {
    pub build: &'a Build,
    pub settings: &'a Settings,
    pub thresholds: &'a Thresholds,
    /// Where the handlers are, if the process is to be translated.
    pub translated: Option<&'a Evaluation>,
}

impl Planner<'_> {
    /// Whether the agent is asked before the specializer or the JIT fires.
    fn watches_sites(&self) -> bool {
        self.settings.log_sites || self.settings.only_sites.is_some()
    }

    /// What the stubs need for the call tree, if that is to be recorded.
    fn interpreter(&self) -> Option<Interpreter> {
        let build = Some(self.build).filter(|_| self.settings.detail && self.translated.is_some())?;
        Some(Interpreter {
            frame: build.frame_pointer?,
            stack: build.stack_pointer?,
            instruction: build.instruction_pointer?,
            object_type: self.past_header(versions::OBJECT_TYPE),
            function_type: *build.symbols.get("PyFunction_Type")?,
        })
    }

    fn tree_rules(&self, bias: u64) -> Result<TreeRules> {
        let version = self.build.version();
        let has_copy_index = self.build.probe.free_threaded && version.frame_copy.is_some();
        Ok(TreeRules {
            frame_previous: version.frame_previous,
            frame_instruction: versions::FRAME_INSTRUCTION,
            frame_owner: version.frame_owner + if has_copy_index { size_of::<u32>() } else { 0 },
            code_flags: self.past_header(versions::CODE_FLAGS),
            function_type: self.symbol("PyCFunction_Type", bias)?,
            method_type: self.symbol("PyCMethod_Type", bias)?,
            descriptor_type: self.symbol("PyMethodDescr_Type", bias)?,
        })
    }

    fn tuner(&self) -> Tuner<'_> {
        let Self { build, thresholds, .. } = *self;
        let watches_starts = self.startup(0) != Startup::default();
        Tuner { build, thresholds, watches_sites: self.watches_sites(), watches_starts }
    }

    /// Assembles the stubs for an arena whose address, relative to the image, is `address`.
    pub fn arena(&self, address: u64) -> Result<Arena> {
        let mut arena = Arena { code: Vec::new(), stubs: Vec::new(), watched: BTreeMap::new() };
        let (tuner, format) = (self.tuner(), &self.build.version().counter);
        for (&number, opcode) in &self.build.probe.opcodes {
            let stub = Stub {
                number,
                handler: &self.build.handlers[&number],
                instruction_pointer: self.build.instruction_pointer,
                miss_step: (self.build.role(opcode) == Some(Role::Specialized)).then(|| format.miss_step()),
                firing_below: format.firing_below(),
                tuning: tuner.tune(opcode),
                detail: self.settings.detail,
                translated: self.translated.is_some(),
                tree: self.interpreter().filter(|_| opcode.name != LEAVES_INTERPRETER),
                call: call_tree::call_shape(self.build.version(), &opcode.name),
            };
            let code = stub.assemble(address.wrapping_add(arena.code.len() as u64))?;
            arena.add(
                code,
                stub.handler.address,
                Some(number),
                vec![self.build.table + 8 * u64::from(number)],
            );
        }
        for (handler, entries) in self.uncounted_entries() {
            let code = jump(address.wrapping_add(arena.code.len() as u64), handler)?;
            arena.add(Assembled { code, last_jump: 0 }, handler, None, entries);
        }
        let evaluation = self.translated.filter(|_| self.interpreter().is_some());
        for function in
            evaluation.iter().flat_map(|evaluation| translation::watched(&self.build.outline, evaluation))
        {
            let offset = arena.append(jump(address.wrapping_add(arena.code.len() as u64), function)?);
            arena.watched.insert(function, offset);
        }
        ensure!(arena.code.len() <= ARENA_SIZE, "its stubs do not fit");
        Ok(arena)
    }

    pub fn plan(&self, arena: &Arena, process: &Greeting, secret: Option<Vec<u8>>) -> Result<Plan> {
        let Self { build, settings, .. } = *self;
        let bias = process.bias;
        let mut patches = Vec::new();
        let mut patch = |address: u64, expected, value| {
            patches.push(Patch { address: (bias + address) as usize, expected, value })
        };
        for stub in &arena.stubs {
            stub.entries
                .iter()
                .for_each(|&entry| patch(entry, bias + stub.handler, process.arena + stub.offset));
        }
        let objects = self.objects(bias)?;
        if settings.detail || self.watches_sites() {
            let dealloc = objects.code_type + self.past_header(versions::TYPE_DEALLOC);
            patch(dealloc as u64 - bias, bias + build.free_code, process.free_hook);
        }
        let jit = build.jit.as_ref().zip(build.version().jit.as_ref());
        let jit = jit.map(|(code, layout)| self.jit(code, layout, process, &mut patch)).transpose()?;
        let tree = self.interpreter().map(|_| self.tree_rules(bias)).transpose()?;
        let sealed = self.sealed_pages(&patches, bias);
        Ok(Plan {
            stubs: arena.code.clone(),
            patches,
            dispatches: arena.stubs.iter().map(|stub| stub.entries.len()).sum(),
            sealed,
            objects,
            sites: self.sites(),
            jit,
            startup: self.startup(bias),
            secret: secret
                .map(|bytes| self.symbol("_Py_HashSecret", bias).map(|address| HashSecret { address, bytes }))
                .transpose()?,
            translation: self.translated.map(|evaluation| {
                let gate = |stub: &Placed| DispatchStub {
                    stub: (process.arena + stub.offset) as usize,
                    last_jump: (process.arena + stub.last_jump) as usize,
                    handler: (bias + stub.handler) as usize,
                    opcode: stub.opcode,
                };
                let gates = arena.stubs.iter().map(gate).collect();
                let stubs = arena
                    .watched
                    .iter()
                    .map(|(&function, offset)| (function, (process.arena + offset) as usize));
                translation::plan(
                    &build.outline,
                    evaluation,
                    gates,
                    bias,
                    settings.detail,
                    tree,
                    &stubs.collect(),
                )
            }),
        })
    }

    /// The other entries of the dispatch tables, by where they lead. In a translated process all must have stubs.
    fn uncounted_entries(&self) -> BTreeMap<u64, Vec<u64>> {
        let mut by_handler: BTreeMap<u64, Vec<u64>> = BTreeMap::new();
        for table in self.translated.iter().flat_map(|evaluation| &evaluation.tables) {
            for (number, &handler) in (0..=u8::MAX).zip(&table.entries) {
                if table.address != self.build.table || !self.build.handlers.contains_key(&number) {
                    by_handler.entry(handler).or_default().push(table.address + 8 * u64::from(number));
                }
            }
        }
        by_handler
    }

    fn sealed_pages(&self, patches: &[Patch], bias: u64) -> Vec<Pages> {
        let pages: BTreeSet<usize> = patches.iter().map(|patch| patch.address / PAGE * PAGE).collect();
        let runs = self.build.sealed.iter().flat_map(|&(start, end, protection)| {
            let pages: Vec<usize> =
                pages.range((bias + start) as usize..(bias + end.max(start)) as usize).copied().collect();
            let run = |run: &[usize]| Pages {
                start: run[0],
                length: run.len() * PAGE,
                protection: protection as usize,
            };
            pages.chunk_by(|page, next| page + PAGE == *next).map(run).collect::<Vec<_>>()
        });
        runs.collect()
    }

    /// The offset of a field in this build, given its offset in one with the GIL.
    fn past_header(&self, offset: usize) -> usize {
        offset + self.build.probe.header_size - versions::OBJECT_HEADER
    }

    fn symbol(&self, name: &str, bias: u64) -> Result<usize> {
        let address = self.build.symbols.get(name).with_context(|| format!("it does not export {name}"))?;
        Ok((bias + address) as usize)
    }

    fn objects(&self, bias: u64) -> Result<Objects> {
        let (version, symbol) = (self.build.version(), |name| self.symbol(name, bias));
        Ok(Objects {
            get_thread_state: symbol("PyThreadState_GetUnchecked")
                .or_else(|_| symbol("_PyThreadState_UncheckedGet"))?,
            string_length: symbol("PyUnicode_GetLength")?,
            string_char: symbol("PyUnicode_ReadChar")?,
            bytes_size: symbol("PyBytes_Size")?,
            bytes_data: symbol("PyBytes_AsString")?,
            free_code: (bias + self.build.free_code) as usize,
            is_finalizing: symbol("_Py_IsFinalizing").unwrap_or(0),
            code_type: symbol("PyCode_Type")?,
            frame_path: version.frame_path.to_vec(),
            frame_code: version.frame_code,
            frame_copy: version.frame_copy.filter(|_| self.build.probe.free_threaded),
            object_type: self.past_header(versions::OBJECT_TYPE),
            first_line: self.past_header(version.first_line),
            file: self.past_header(versions::CODE_FILE),
            name: self.past_header(versions::CODE_NAME),
            line_table: self.past_header(versions::CODE_LINE_TABLE),
            bytecode: self.build.probe.code_size,
        })
    }

    fn sites(&self) -> SiteRules {
        let (opcodes, format) = (&self.build.probe.opcodes, &self.build.version().counter);
        let by_opcode = |test: &dyn Fn(&_) -> bool| {
            (0..=255).map(|number| opcodes.get(&number).is_some_and(test)).collect()
        };
        let allowed = self.settings.only_sites.as_ref().map(|sites| {
            let function = |site: &crate::runtime::SiteName| {
                function_digest(site.file.as_bytes(), site.function.as_bytes(), site.first_line)
            };
            let digests: BTreeSet<u64> =
                sites.iter().map(|site| site_digest(function(site), site.offset)).collect();
            digests.into_iter().collect()
        });
        SiteRules {
            watched: by_opcode(&|opcode| self.build.role(opcode) == Some(Role::Specialized)),
            frameless: by_opcode(&|opcode| opcode.name == LEAVES_INTERPRETER),
            miss_step: format.miss_step(),
            expiry: format.expiry(),
            // Two short of the greatest, which no threshold's rewrite mistakes for a fresh counter.
            held_back: format.pack(format.max_value() - 2, format.max_backoff),
            allowed,
        }
    }

    fn startup(&self, bias: u64) -> Startup {
        let warmup =
            self.build.version().code_warmup.zip(self.thresholds.changed(WARMUP)).map(|(field, warmup)| {
                let events_left = |value: u32| (value as u16 + 1).wrapping_neg();
                Warmup { field, stock: events_left(warmup.stock.value), wanted: events_left(warmup.value) }
            });
        let jit_switch =
            self.build.jit.as_ref().filter(|_| self.settings.jit == Some(true)).and_then(|jit| {
                Some(JitSwitch {
                    is_initialized: self.symbol("Py_IsInitialized", bias).ok()?,
                    ignores_environment: self.symbol("Py_IgnoreEnvironmentFlag", bias).ok()?,
                    interpreter: versions::THREAD_INTERPRETER,
                    flag: jit.flag.unwrap_or(0),
                    new_optimizer: self.symbol("_PyOptimizer_NewUOpOptimizer", bias).unwrap_or(0),
                    set_optimizer: self.symbol("_Py_SetTier2Optimizer", bias).unwrap_or(0),
                })
            });
        Startup { warmup, jit_switch }
    }

    fn jit(
        &self,
        code: &JitCode,
        layout: &JitLayout,
        process: &Greeting,
        patch: &mut impl FnMut(u64, u64, u64),
    ) -> Result<JitPlan> {
        let side_exit = self.tuner().side_exit();
        let mut jit = JitPlan {
            trace: versions::EXECUTOR_TRACE,
            length: layout.executor_length,
            stride: layout.instruction_strides[usize::from(self.build.pystats)],
            indexed_exits: layout.indexed_exits,
            temperature: layout.temperature,
            places: self.settings.detail,
            ..JitPlan::default()
        };
        let mut kinds = BTreeMap::new();
        for (&id, stencil) in
            code.stencils.iter().filter(|(_, stencil)| !Uop::new(&stencil.name).is_padding())
        {
            let uop = Uop::new(&stencil.name);
            let kind = UopKind {
                flow: uop.flow(),
                precedes_new_frame: uop.precedes_new_frame(),
                is_empty: stencil.code_size == 0,
                tells: self
                    .interpreter()
                    .and_then(|_| call_tree::telling(self.build.version(), layout, &stencil.name)),
            };
            let index = *kinds.entry(kind).or_insert(jit.probes.len());
            if index == jit.probes.len() {
                jit.probes.push(kind.probes(self.settings.detail, self.translated.is_none(), &side_exit)?);
            }
            let probes = &jit.probes[index];
            let (emit, code_size, data_size) =
                (process.bias + stencil.emit, stencil.code_size, stencil.data_size);
            let entry = code.table + u64::from(id) * layout.stencil_stride as u64;
            patch(entry, emit, process.emit_hook);
            patch(
                entry + 8,
                code_size,
                code_size + (probes.before.code.len() + probes.after.code.len()) as u64,
            );
            patch(entry + 16, data_size, data_size + (probes.detours * DETOUR_SIZE) as u64);
            jit.stencils.resize(id.into(), None);
            let (emit, code_size, data_size) = (emit as usize, code_size as usize, data_size as usize);
            jit.stencils.push(Some(PlannedStencil { emit, code_size, data_size, probes: index }));
        }
        Ok(jit)
    }
}
