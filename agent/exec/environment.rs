//! What an environment has of the agent, and copies of it that have more or less.

use super::Strings;
use crate::link;
use crate::lock::Fixed;
use crate::stowaway::{MARKER, PRELOAD};
use crate::sys::{self, FileIdentity, Text, identity, strings};
use core::ffi::{CStr, c_char, c_int};
use core::ops::Range;

const SESSION: &[u8] = b"OPCOST_SESSION=";
/// A copy is made on the stack, which has room for this many variables.
const MOST_VARIABLES: usize = 4096;

/// The agent's own path, and the device and inode that it had.
static AGENT: Fixed<(&CStr, Option<FileIdentity>)> = Fixed::new();

pub fn prepare() {
    // SAFETY: a preloaded library is never unloaded.
    if let Some(own) = unsafe { sys::image_of(prepare as *const () as usize) } {
        AGENT.set((own.path, identity(own.path)));
    }
}

/// Where an environment names the agent.
pub struct Mention {
    /// The index of the variable.
    pub variable: usize,
    pub bytes: Range<usize>,
}

/// How an environment stands with the agent.
pub enum Preloading {
    Preloads(Mention),
    /// It belongs to another run.
    Nested,
    /// It lacks the agent or the session, and can be given them.
    Scrubbed,
    /// The loader could not use the agent.
    Unusable(Option<Mention>),
}

/// The variable that the loader goes by, and its index.
///
/// # Safety
/// `environment` is a list of C strings.
pub unsafe fn preload(environment: Strings) -> Option<(usize, &'static [u8])> {
    // SAFETY: the caller's contract.
    unsafe { strings(environment) }.enumerate().filter(|(_, entry)| entry.starts_with(PRELOAD)).last()
}

/// `None` outside a run.
///
/// # Safety
/// `environment` is a list of C strings.
pub unsafe fn standing(environment: Strings) -> Option<Preloading> {
    let (session, (agent, known)) = (link::session()?, AGENT.get()?);
    let name = agent.to_bytes();
    // SAFETY: the caller's contract.
    let (mut variables, preload) = unsafe { (strings(environment), preload(environment)) };
    let theirs = variables.find_map(|entry| entry.strip_prefix(SESSION));
    let mention = preload.and_then(|(index, entry)| {
        let start = entry.windows(name.len()).position(|window| window == name)?;
        Some(Mention { variable: index, bytes: start..start + name.len() })
    });
    Some(match (theirs, mention) {
        (Some(theirs), _) if theirs != session.variable => Preloading::Nested,
        (_, mention) if identity(agent) != *known => Preloading::Unusable(mention),
        (Some(_), Some(mention)) => Preloading::Preloads(mention),
        _ => Preloading::Scrubbed,
    })
}

/// The two variables that bring a program into the run, and that its agent takes away again.
///
/// # Safety
/// `environment` is a list of C strings.
pub unsafe fn stowaways(environment: Strings) -> Option<(Text<4096>, Text<128>)> {
    let (session, (agent, _)) = (link::session()?, AGENT.get()?);
    // SAFETY: the caller's contract.
    let (old, colon) = unsafe { preload(environment) }.map_or((PRELOAD, &b""[..]), |(_, old)| (old, b":"));
    Text::join(&[old, colon, agent.to_bytes()]).zip(Text::join(&[MARKER, &session.variable]))
}

/// Calls `start` with a copy of `environment` that preloads the agent, if there is room for one.
///
/// # Safety
/// `environment` is a list of C strings.
#[inline(never)]
pub unsafe fn with_agent(environment: Strings, start: &dyn Fn(Strings) -> c_int) -> Option<c_int> {
    // SAFETY: the caller's contract.
    unsafe {
        let (libraries, marker) = stowaways(environment)?;
        let index = preload(environment).map(|(index, _)| index);
        with_copy(environment, index, libraries.as_c_str(), Some(marker.as_c_str()), start)
    }
}

/// Likewise, with a copy that does not name it.
///
/// # Safety
/// `standing` found the mention in `environment`.
#[inline(never)]
pub unsafe fn without_agent(
    environment: Strings,
    Mention { variable: index, bytes }: Mention,
    start: &dyn Fn(Strings) -> c_int,
) -> Option<c_int> {
    // SAFETY: the caller's contract.
    unsafe {
        let old = strings(environment).nth(index)?;
        let new = Text::<4096>::join(&[&old[..bytes.start], b" ", &old[bytes.end..]])?;
        with_copy(environment, Some(index), new.as_c_str(), None, start)
    }
}

/// `libraries` takes the place of the variable at `index`, or else comes after them all. Then comes `last`.
///
/// # Safety
/// `environment` is a list of C strings.
unsafe fn with_copy(
    environment: Strings,
    index: Option<usize>,
    libraries: &CStr,
    last: Option<&CStr>,
    start: &dyn Fn(Strings) -> c_int,
) -> Option<c_int> {
    let mut copy = [core::ptr::null::<c_char>(); MOST_VARIABLES];
    // SAFETY: the caller's contract.
    let old = unsafe { strings(environment) }.map(|entry| entry.as_ptr().cast());
    let added = index.is_none().then_some(libraries).into_iter().chain(last).map(CStr::as_ptr);
    for (position, entry) in old.chain(added).enumerate() {
        *copy[..MOST_VARIABLES - 1].get_mut(position)? =
            if Some(position) == index { libraries.as_ptr() } else { entry };
    }
    Some(start(copy.as_ptr()))
}
