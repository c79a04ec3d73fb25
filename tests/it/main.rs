//! Tests that run the binary. They are one program, so that it is linked once.

mod cli;
pub mod support;
