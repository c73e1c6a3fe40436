//! Exact counts and costs of every VM operation of a program.

pub mod analysis;

pub mod cli;

pub mod import;

pub mod profile;

pub mod pystats;

pub mod render;
