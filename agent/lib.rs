//! The library that opcost preloads into every process of a run.
//!
//! It lives in other people's processes, so it only carries out the host's plan. It never prints, keeps no file
//! descriptor, takes no signal, and leaves the program running if the host is gone. It does without `std`, which
//! would load `libgcc_s` ahead of the program's own.

#![cfg_attr(preloaded, no_std)]
#![cfg_attr(not(preloaded), allow(dead_code, reason = "tests do not load it"))]
#![allow(unsafe_code, reason = "it patches the process that it is in")]

extern crate alloc;

mod api;
mod blocks;
mod cpython;
mod exec;
mod link;
mod lock;
mod memory;
#[cfg(preloaded)]
mod rust_runtime;
mod sbcl;
mod shared;
mod sys;
mod threads;

#[cfg(preloaded)]
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: extern "C" fn() = on_load;

#[cfg(preloaded)]
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = cpython::before_exit;

extern "C" fn on_load() {
    let _errno = sys::KeptErrno::new();
    exec::prepare();
    if link::session().is_some() {
        cpython::attach().or_else(sbcl::attach);
    }
}
