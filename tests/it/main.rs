//! Tests of opcost as its users meet it. They are one program, which links once.

mod analysis;
mod architecture;
mod cpython;
mod exhaustion;
mod instructions;
mod portability;
mod pystats;
mod readme;
mod render;
mod sbcl;
mod stress;
mod support;
