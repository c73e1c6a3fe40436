//! Compiles the agent, which the host embeds. Cargo's own way to do that needs a nightly compiler.

use std::env;
use std::path::PathBuf;
use std::process::Command;

fn main() {
    println!("cargo::rerun-if-changed=agent");
    println!("cargo::rustc-check-cfg=cfg(recording, preloaded)");
    let variable = |name| env::var(name).expect("Cargo sets it");
    if variable("CARGO_CFG_TARGET_OS") != "linux" || variable("CARGO_CFG_TARGET_ARCH") != "x86_64" {
        return;
    }
    println!("cargo::rustc-cfg=recording");
    let status = Command::new(variable("RUSTC"))
        .args(["agent/lib.rs", "--crate-name=opcost_agent", "--crate-type=cdylib", "--edition=2024"])
        .args(["--cfg=preloaded", "--target=x86_64-unknown-linux-gnu"])
        .args(["-Copt-level=2", "-Clto", "-Cpanic=abort", "-Cstrip=symbols"])
        // A cancelled thread unwinds through the C functions that the agent wraps.
        .arg("-Cforce-unwind-tables=yes")
        // With no libc to link against, its imports name no version, and so any glibc can give them. Before 2.34,
        // some are in these two libraries, which a program need not have loaded.
        .arg("-Clink-args=-Wl,--no-as-needed,-l:libdl.so.2,-l:libpthread.so.0,--as-needed")
        .arg("-o")
        .arg(PathBuf::from(variable("OUT_DIR")).join("agent.so"))
        .status()
        .expect("rustc runs");
    assert!(status.success(), "the agent did not compile");
}
