//! Counting machine instructions: the translator leaves programs as they are, and counts them exactly.
//!
//! `OPCOST_TEST_EFFORT=100` makes the random tests a hundred times longer.

mod aside;
mod behaviour;
mod calls;
mod decoder;
mod exact;
mod figures;
mod generated;
mod generator;
mod random;
mod totals;
mod workshop;

fn effort() -> u64 {
    std::env::var("OPCOST_TEST_EFFORT").map_or(1, |effort| effort.parse().unwrap())
}
