//! Decides what environment a program gets, and tells the host of one that will not be counted.

use super::Strings;
use super::environment::{self, Preloading};
use super::program::{Program, Welcome};
use crate::link::Outgoing;
use crate::natively::natively;
use crate::shared::messages::request;
use crate::sys::{self, strings};
use core::ffi::c_int;

/// How many of a program's arguments the host is told.
const ARGUMENTS_TOLD: usize = 8;

/// How the environment stands. One that is scrubbed, of a program that would not load the agent, is left alone.
///
/// # Safety
/// No other thread changes the program's name or the two lists, which may be bad pointers.
pub unsafe fn inspect(program: Program, arguments: Strings, environment: Strings) -> Option<Preloading> {
    // SAFETY: the caller's contract, and nothing is read until it is known to be there.
    natively(|| unsafe {
        sys::are_readable([program.name()], [arguments, environment]).then_some(())?;
        match environment::standing(environment)? {
            Preloading::Nested => drop(Outgoing::begin(request::NESTED)),
            Preloading::Preloads(mention) if program.welcome() == Welcome::Complaint => {
                return Some(Preloading::Unusable(Some(mention)));
            }
            Preloading::Preloads(_) => {}
            Preloading::Scrubbed if program.welcome() == Welcome::Loaded => {
                return Some(Preloading::Scrubbed);
            }
            Preloading::Scrubbed => report_escape(program, arguments),
            unusable @ Preloading::Unusable(_) => {
                report_escape(program, arguments);
                return Some(unusable);
            }
        }
        None
    })
}

/// # Safety
/// `inspect` found both readable.
unsafe fn report_escape(program: Program, arguments: Strings) {
    // SAFETY: the caller's contract.
    let (Some(path), arguments) = (unsafe { (program.path(), strings(arguments)) }) else { return };
    if let Some(out) = Outgoing::begin(request::ESCAPED) {
        let send = |word: &[u8]| out.send(word).and(out.send(&[0]));
        send(path.as_c_str().to_bytes())
            .and_then(|()| arguments.skip(1).take(ARGUMENTS_TOLD).try_for_each(send));
        // The host looks for a relative path in this process's folder.
        out.wait();
    }
}

/// Calls `start` with the environment that the program should get.
///
/// # Safety
/// As for [`inspect`].
pub unsafe fn launch(
    program: Program,
    arguments: Strings,
    environment: Strings,
    start: &dyn Fn(Strings) -> c_int,
) -> c_int {
    // SAFETY: the caller's contract, and `inspect` gives a standing only for a list that it could read.
    let changed = unsafe {
        match inspect(program, arguments, environment) {
            Some(Preloading::Scrubbed) => environment::with_agent(environment, start).or_else(|| {
                natively(|| report_escape(program, arguments));
                None
            }),
            Some(Preloading::Unusable(Some(mention))) => {
                environment::without_agent(environment, mention, start)
            }
            _ => None,
        }
    };
    changed.unwrap_or_else(|| start(environment))
}
