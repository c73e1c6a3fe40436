//! Counts the VOPs of all that an SBCL compiles while it runs.
//!
//! The Lisp in `lisp/` hooks the compiler, puts counters into its code and logs a description of each piece. All
//! that follows from the counters is worked out here.

mod flow;
mod forms;
mod harvest;
mod hooks;
mod logged;
mod record;

use super::{Attachment, Index, Newcomer, Reader, Rejection, Settings, Vm, counts_as_text};
use crate::profile::{ContextId, Op, OpFacts, Recording, Runtime, Tally};
use crate::shared::layout::block;
use std::collections::{BTreeMap, HashMap};
use std::rc::Rc;

/// Bytes of counters for each thread: about 16 million counters.
const ROOM: u32 = 1 << 28;

pub(crate) struct Sbcl {
    detail: bool,
    /// Why the settings are not for SBCL alone.
    refusal: Option<String>,
    builds: HashMap<String, Rc<SbclBuild>>,
}

impl Sbcl {
    pub fn new(settings: &Settings) -> Self {
        Self { detail: settings.detail, refusal: settings.refusal_by("SBCL"), builds: HashMap::new() }
    }
}

impl Vm for Sbcl {
    fn is_named(&self, file_name: &str) -> bool {
        file_name == "sbcl"
    }

    /// `greeting` is the runtime's `build_id`, which SBCL itself uses to match a core to its runtime.
    fn plan(&mut self, greeting: &[u8], process: &Newcomer<'_>) -> Result<Attachment, Rejection> {
        if let Some(why) = self.refusal.clone().filter(|_| process.is_command) {
            return Err(Rejection::Settings(why));
        }
        let id = format!("{:016x}", xxhash_rust::xxh3::xxh3_64(greeting));
        let form = process.folder.any().and_then(|cache| hooks::loading_form(cache, &id, self.detail)).map_err(|error| {
            Rejection::Build(format!(
                "SBCL ran uncounted, because opcost could not write to its cache ({error}); set XDG_CACHE_HOME"
            ))
        })?;
        let path = process.proc.join("exe").read_link().ok().map(|path| path.to_string_lossy().into_owned());
        let runtime = Runtime { vm: "SBCL".into(), build: Some(id.clone()), path, ..Runtime::default() };
        let reader = self
            .builds
            .entry(id)
            .or_insert_with(|| Rc::new(SbclBuild { runtime, detail: self.detail }))
            .clone();
        Ok(Attachment {
            reader,
            fixed_end: block::COUNTERS,
            room: ROOM,
            unread: 0..0,
            plan: form.into(),
            gaps: Vec::new(),
        })
    }
}

struct SbclBuild {
    /// All but its version, which only Lisp knows.
    runtime: Runtime,
    detail: bool,
}

impl Reader for SbclBuild {
    /// A VOP has no size of its own, and a program can define more of them.
    fn facts(&self) -> BTreeMap<Op, OpFacts> {
        BTreeMap::new()
    }

    fn is_sampled(&self) -> bool {
        self.detail
    }

    fn index(self: Rc<Self>) -> Box<dyn Index> {
        Box::new(harvest::ProcessIndex {
            runtime: self.runtime.clone(),
            detail: self.detail,
            logged: Default::default(),
        })
    }

    /// `active` asks nothing. `function` asks for a function's counts, and is followed by pairs of lines: a package,
    /// and the function's name as it is written there.
    fn answer(&self, request: &str, counts: &mut dyn FnMut() -> Option<Recording>) -> Option<String> {
        if request == "active" {
            return Some(String::new());
        }
        let mut lines = request.strip_prefix("function ")?.lines();
        let names: HashMap<&str, &str> = std::iter::from_fn(|| lines.next().zip(lines.next())).collect();
        let (recording, mut own) = (counts()?, BTreeMap::<_, Tally>::new());
        for fact in recording.by_site.iter().filter(|fact| fact.context == ContextId::ROOT) {
            let site = recording.sites[fact.key];
            let function = &recording.functions[site.place?.function];
            let name = function.package.as_deref().and_then(|package| names.get(package));
            if name.is_some_and(|name| is_part_of(&function.name, name)) {
                let total = own.entry(&recording.ops[site.op]).or_default();
                *total = total.plus(&fact.tally)?;
            }
        }
        Some(counts_as_text(own))
    }
}

/// Whether the function called `part` is the one called `whole`, or a method or a local function of it.
fn is_part_of(part: &str, whole: &str) -> bool {
    part == whole
        || part.ends_with(&format!(" :IN {whole})"))
        || part.starts_with(&format!("(SB-PCL::FAST-METHOD {whole} "))
}
