//! The tables of schema 2. Each is a block of its own, which a reader that does not need it skips.

use crate::profile::call::Call;
use crate::profile::code::{Site, Trace};
use crate::profile::context::{Context, ContextKind};
use crate::profile::recording::{Breakdowns, Recording};
use crate::profile::table::{Id, Table};
use crate::profile::tallies::{Key, Pair, Step, Tallies};
use base64::prelude::{BASE64_STANDARD, Engine};
use serde::de::DeserializeOwned;
use std::io::{self, BufRead};

/// A block comes after those that its ids point into.
pub const NAMES: [&str; 12] = [
    "contexts",
    "by_op",
    "by_pair",
    "functions",
    "sites",
    "by_site",
    "traces",
    "by_step",
    "natives",
    "by_native",
    "calls",
    "by_call",
];
/// LZ4 cannot shrink anything further than this.
const LARGEST_RATIO: usize = 255;

pub fn encode(recording: &Recording, name: &str) -> io::Result<String> {
    let bytes = match name {
        "contexts" => postcard::to_stdvec(recording.contexts.items()),
        "functions" => postcard::to_stdvec(recording.functions.items()),
        "sites" => postcard::to_stdvec(recording.sites.items()),
        "traces" => postcard::to_stdvec(recording.traces.items()),
        "natives" => postcard::to_stdvec(recording.natives.items()),
        "calls" => postcard::to_stdvec(recording.calls.items()),
        "by_call" => Ok(recording.by_call.bytes().into()),
        "by_op" => Ok(recording.by_op.bytes().into()),
        "by_pair" => Ok(recording.by_pair.bytes().into()),
        "by_site" => Ok(recording.by_site.bytes().into()),
        "by_step" => Ok(recording.by_step.bytes().into()),
        _ => Ok(recording.by_native.bytes().into()),
    };
    Ok(BASE64_STANDARD.encode(lz4_flex::block::compress_prepend_size(&bytes.map_err(io::Error::other)?)))
}

/// The blocks that were parsed with the head, as after another tool laid the JSON out, then those on `lines`.
pub struct BlockReader<R> {
    pub parsed: std::vec::IntoIter<String>,
    pub lines: R,
}

impl<R: BufRead> BlockReader<R> {
    pub fn read(&mut self, into: &mut Recording, names: &[String], wanted: Breakdowns) -> Result<(), String> {
        into.has_unread_sites = into.breakdowns.sites && !wanted.sites;
        into.breakdowns.sites &= wanted.sites;
        into.breakdowns.pairs &= wanted.pairs;
        into.breakdowns.natives &= wanted.natives;
        into.breakdowns.calls &= wanted.calls;
        if !names.iter().any(|name| name == "by_op") {
            return Err("a recording has no `counts`".into());
        }
        for (index, name) in names.iter().enumerate() {
            let is_wanted = match name.as_str() {
                _ if names[..index].contains(name) => return Err(format!("it has two of `{name}`")),
                "contexts" | "by_op" => true,
                "by_pair" => wanted.pairs,
                "functions" => wanted.sites || into.breakdowns.calls,
                "calls" | "by_call" => wanted.calls,
                "sites" | "by_site" | "traces" | "by_step" => wanted.sites,
                "natives" | "by_native" => wanted.natives,
                _ => false,
            };
            if is_wanted {
                let sound = self.next().and_then(|bytes| decode(into, name, bytes));
                sound.ok_or_else(|| format!("its table `{name}` is cut short or altered"))?;
            } else if self.parsed.next().is_none() {
                self.lines.skip_until(b'\n').map_err(|error| error.to_string())?;
            }
        }
        Ok(())
    }

    fn next(&mut self) -> Option<Vec<u8>> {
        let mut text = self.parsed.next().unwrap_or_default();
        if text.is_empty() {
            self.lines.read_line(&mut text).ok()?;
        }
        let packed = BASE64_STANDARD.decode(text.trim().trim_matches([',', '"'])).ok()?;
        drop(text);
        let (size, packed) = lz4_flex::block::uncompressed_size(&packed).ok()?;
        lz4_flex::block::decompress(packed, Some(size).filter(|size| *size <= packed.len() * LARGEST_RATIO)?)
            .ok()
    }

    /// Checks that the file ends where its blocks do.
    pub fn finish(mut self) -> Result<(), String> {
        let mut rest = String::new();
        self.lines.read_to_string(&mut rest).map_err(|error| error.to_string())?;
        if rest.trim() == "]}" { Ok(()) } else { Err("it does not end where its tables do".into()) }
    }
}

/// Every id is checked here, so that none can be out of range later.
fn decode(into: &mut Recording, name: &str, bytes: Vec<u8>) -> Option<()> {
    let is_sound =
        |site: &Site| into.ops.has(site.op) && site.place.is_none_or(|at| into.functions.has(at.function));
    match name {
        "contexts" => {
            into.contexts = items(&bytes, |index, Context { parent, kind }| match parent {
                Some(parent) => parent.index() < index && *kind != ContextKind::Root,
                None => index == 0 && *kind == ContextKind::Root,
            })?;
            into.contexts.items().first()?;
        }
        "functions" => into.functions = items(&bytes, |_, _| true)?,
        "natives" => into.natives = items(&bytes, |_, _| true)?,
        "sites" => into.sites = items(&bytes, |_, site| is_sound(site))?,
        "traces" => {
            into.traces = items(&bytes, |_, trace: &Trace| trace.steps.iter().all(is_sound))?;
        }
        "by_op" => into.by_op = facts(into, bytes, |op: Option<_>| op.is_none_or(|op| into.ops.has(op)))?,
        "by_pair" => {
            into.by_pair =
                facts(into, bytes, |pair: Pair| into.ops.has(pair.first) && into.ops.has(pair.second))?;
        }
        "calls" => {
            into.calls = items(&bytes, |index, Call { parent, from, callee }| {
                let mut functions = from.map(|place| place.function).into_iter().chain(callee.function());
                parent.is_none_or(|parent| parent.index() < index)
                    && functions.all(|id| into.functions.has(id))
            })?;
        }
        "by_call" => into.by_call = facts(into, bytes, |call| into.calls.has(call))?,
        "by_site" => into.by_site = facts(into, bytes, |site| into.sites.has(site))?,
        "by_step" => {
            into.by_step = facts(into, bytes, |Step { trace, index }| {
                into.traces.has(trace) && (index == 0 || (index as usize) < into.traces[trace].steps.len())
            })?;
        }
        _ => into.by_native = facts(into, bytes, |native| into.natives.has(native))?,
    }
    Some(())
}

fn items<I, T: DeserializeOwned>(bytes: &[u8], is_sound: impl Fn(usize, &T) -> bool) -> Option<Table<I, T>> {
    let items: Vec<T> = postcard::from_bytes(bytes).ok()?;
    items.iter().enumerate().all(|(index, item)| is_sound(index, item)).then(|| items.into())
}

fn facts<K: Key>(recording: &Recording, bytes: Vec<u8>, is_sound: impl Fn(K) -> bool) -> Option<Tallies<K>> {
    Tallies::from_bytes(bytes, |context, key| recording.contexts.has(context) && is_sound(key))
}
