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
mod block;
mod calls;
mod cpython;
mod exec;
mod heap;
mod link;
mod lock;
mod mapping;
mod memory;
mod natively;
mod pthread;
#[cfg(preloaded)]
mod rust_runtime;
#[cfg(preloaded)]
mod sanitizer;
mod sbcl;
mod shared;
mod startup;
mod stowaway;
mod sys;
mod syscalls;
mod threads;
mod translator;
mod x86_64;

#[cfg(preloaded)]
#[used]
#[unsafe(link_section = ".init_array")]
static ON_LOAD: unsafe extern "C" fn() = startup::on_load;

#[cfg(preloaded)]
#[used]
#[unsafe(link_section = ".fini_array")]
static ON_EXIT: extern "C" fn() = pthread::before_exit;

/// The configuration of every property test: the same cases each time.
#[cfg(test)]
fn seeded() -> proptest::test_runner::Config {
    let rng_seed = proptest::test_runner::RngSeed::Fixed(1);
    proptest::test_runner::Config { rng_seed, failure_persistence: None, ..Default::default() }
}
